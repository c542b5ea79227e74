//! `check`, `render` and the graph of a file: what can be said without asking any platform.

use std::collections::BTreeSet;

use radii_model::graph::Graph;
use radii_template::{Diagnostic, Masked};
use serde::{Deserialize, Serialize};

use crate::desire::{Chance, Desired, Intent, intent};
use crate::state::Snapshot;
use crate::{Catalog, Deployment, Engine, Failure, Target};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Examination {
    pub diagnostics: Vec<Diagnostic>,
    pub objects: Vec<RenderedObject>,
    pub graph: Graph,
    /// The platforms of the environments that it goes to.
    pub platforms: BTreeSet<String>,
    /// The name and type of each resource that the file declares.
    pub resources: Vec<(String, String)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RenderedObject {
    pub resource: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub name: String,
    pub body: Masked,
    /// What the driver is told besides the request.
    #[serde(default, skip_serializing_if = "Masked::is_null")]
    pub settings: Masked,
}

impl Catalog {
    /// Needs no state and no network: a placeholder stands in for the environment.
    pub fn examine(&self, deployment: &Deployment, target: &Target) -> Examination {
        let (snapshot, chance) = (Snapshot::default(), Chance::new());
        let intent = intent(deployment, target, &snapshot, chance, None);
        Examination::of(&intent, Desired::new(self, &snapshot, &intent, chance))
    }
}

impl Engine {
    pub async fn examine(
        &self,
        deployment: &Deployment,
        target: &Target,
    ) -> Result<Examination, Failure> {
        let chance = Chance::new();
        let (snapshot, intent) = self
            .settle(&|snapshot, primary| Ok(intent(deployment, target, snapshot, chance, primary)))
            .await?;
        Ok(Examination::of(&intent, Desired::new(&self.catalog, &snapshot, &intent, chance)))
    }
}

impl Examination {
    fn of(intent: &Intent, desired: Desired) -> Self {
        let mut examination = Self { diagnostics: desired.diagnostics, ..Self::default() };
        for mut work in desired.works {
            examination.platforms.insert(work.environment.kind.clone());
            let objects = std::mem::take(&mut work.objects).into_iter();
            examination.objects.extend(objects.filter(|it| !it.lifecycle.borrowed).map(|object| {
                RenderedObject {
                    resource: work.declared(&object.resource).0.name().to_owned(),
                    type_name: object.type_name(),
                    name: object.key.name,
                    body: object.body.into(),
                    settings: object.settings.into(),
                }
            }));
            let declared =
                intent.scopes.get(&work.scope).into_iter().flat_map(|overlay| &overlay.declared);
            examination
                .resources
                .extend(declared.map(|it| (it.id.name().to_owned(), it.id.type_name().to_owned())));
            if intent.scopes.contains_key(&work.scope) {
                // An application's view of a shared resource has the edges into it.
                let graph = &mut examination.graph.resources;
                let ids: BTreeSet<_> =
                    work.graph.resources.iter().map(|it| it.id.clone()).collect();
                graph.retain(|it| !ids.contains(&it.id) || !it.connections.is_empty());
                graph.extend(work.graph.resources);
            }
        }
        examination
    }
}
