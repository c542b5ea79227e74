//! Asks the platform how an application is doing.

use std::collections::BTreeMap;

use radii_model::{ResourceId, Scope};
use radii_platform::Health;
use serde::{Deserialize, Serialize};

use crate::apply::Drivers;
use crate::state::{Phase, Revision, Stored};
use crate::{Endpoint, Engine, Failure, Outcome};

#[derive(Debug, Serialize, Deserialize)]
pub struct ApplicationStatus {
    pub name: String,
    pub environment: String,
    pub platform: String,
    /// `None` once it is deleted and only kept objects remain.
    pub revision: Option<u64>,
    pub status: Option<Outcome>,
    pub ready: bool,
    pub resources: Vec<ResourceStatus>,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ResourceStatus {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub ready: bool,
    /// `ready`, or the state of its first object that is not.
    pub state: String,
    pub objects: Vec<ObjectStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ObjectStatus {
    #[serde(rename = "type")]
    pub type_name: String,
    pub name: String,
    /// The revision that last sent it.
    pub revision: u64,
    pub state: String,
}

const READY: &str = "ready";

impl Engine {
    pub async fn status(&self, scope: &Scope) -> Result<ApplicationStatus, Failure> {
        let (stored, drivers, platform) = self.open_scope(scope).await?;
        let ledger = drivers.observe(&stored.records).await?;
        let mut objects: BTreeMap<&ResourceId, Vec<ObjectStatus>> =
            stored.resources.iter().map(|it| (&it.id, Vec::new())).collect();
        for held in ledger.all() {
            let state = match (held.live.as_ref().map(|live| &live.health), held.record.phase) {
                (None, _) => "missing".to_owned(),
                (_, Phase::Deleting) => "being deleted".to_owned(),
                (Some(Health::Unready(why)), _) => format!("not ready: {}", drivers.mask(why)),
                (Some(Health::Stopped(why)), _) => format!("stopped: {}", drivers.mask(why)),
                (Some(Health::Ready), Phase::Ready | Phase::Sent) => READY.to_owned(),
                (Some(Health::Ready), _) => "not ready: its last deploy did not finish".to_owned(),
            };
            let key = held.record.key();
            let status = ObjectStatus {
                type_name: key.type_name.clone(),
                name: key.name.clone(),
                revision: held.record.revision,
                state,
            };
            objects.entry(&held.record.declared).or_default().push(status);
        }
        let revision = Revision::latest(&self.store, scope).await?;
        let has_succeeded = revision
            .as_ref()
            .is_some_and(|it| matches!(it.outcome, Outcome::Succeeded | Outcome::Sent));
        let resources: Vec<_> = objects
            .into_iter()
            .map(|(id, objects)| {
                let is_workload = stored.resources.iter().any(|it| {
                    it.id == *id && it.kind() == Some(radii_model::schema::Kind::Workload)
                });
                let absent = (objects.is_empty() && is_workload && !has_succeeded)
                    .then(|| "not deployed".to_owned());
                let trouble = absent.or_else(|| {
                    objects.iter().map(|it| it.state.clone()).find(|state| state != READY)
                });
                let (name, type_name) = (id.name().to_owned(), id.type_name().to_owned());
                ResourceStatus {
                    name,
                    type_name,
                    ready: trouble.is_none(),
                    state: trouble.unwrap_or_else(|| READY.to_owned()),
                    objects,
                }
            })
            .collect();
        Ok(ApplicationStatus {
            name: stored
                .head
                .as_ref()
                .map_or(scope.application().unwrap_or_default(), |head| head.id.name())
                .to_owned(),
            environment: scope.environment().unwrap_or_default().to_owned(),
            platform,
            revision: revision.as_ref().map(|it| it.number),
            status: revision.as_ref().map(|it| it.outcome),
            ready: stored.head.is_some() && resources.iter().all(|resource| resource.ready),
            resources,
            endpoints: stored.summary.endpoints.clone(),
        })
    }

    /// A scope's state, its drivers, and its platform's kind.
    pub(super) async fn open_scope(
        &self,
        scope: &Scope,
    ) -> Result<(Stored, Drivers, String), Failure> {
        let (_, environment) = self.environment(scope).await?;
        let stored = Stored::load(&self.store, scope).await?;
        let objects = stored.records.iter().map(|record| &record.instance.object);
        if !stored.records.is_empty() {
            self.confine(&environment, objects.clone())?;
        }
        let values =
            stored.resources.iter().map(|it| &it.body).chain(stored.summary.resources.values());
        let drivers = Drivers::connect(self, &environment, objects, values, None).await?;
        Ok((stored, drivers, environment.kind))
    }
}
