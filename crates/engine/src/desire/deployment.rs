//! Evaluates a file into an intent.

use std::path::PathBuf;

use radii_model::schema::{self, APPLICATIONS, CustomType, ENVIRONMENTS, Kind};
use radii_model::{ResourceId, Scope, read_environment};
use radii_template::{Diagnostic, Evaluation, Object, Template, Value, evaluate};
use serde::{Deserialize, Serialize};

use super::host::{Chance, TemplateHost};
use super::intent::Intent;
use super::place::place;
use super::recipes;
use super::target::Target;
use crate::state::Snapshot;

/// A compiled file, and how to deploy it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Deployment {
    pub template: Template,
    /// From compiling it. They are reported together with what the engine finds.
    pub diagnostics: Vec<Diagnostic>,
    pub parameters: Object,
    /// From the manifests beside it. A registered type of the same name wins.
    pub types: Vec<CustomType>,
    /// Only this deployment's resources are ever pruned by it.
    pub name: String,
    /// What the relative paths in the template's locations start from.
    pub directory: PathBuf,
    /// Replaces the `compute` of the file's environments.
    pub platform: Option<String>,
    pub prune: bool,
}

/// `primary` is what an earlier call found. Its notes hold the generated values.
pub(crate) fn intent(
    deployment: &Deployment,
    target: &Target,
    snapshot: &Snapshot,
    chance: Chance,
    primary: Option<&Scope>,
) -> Intent {
    let home = home(deployment, target, snapshot);
    let mut notes = primary.map(|scope| snapshot.stored(scope).notes.clone()).unwrap_or_default();
    let now = *notes.clocks.entry(deployment.name.to_lowercase()).or_insert(chance.now);
    let read = |head| read_environment(head, &snapshot.library, &mut Vec::new());
    let providers =
        snapshot.environments.get(&home).map(|head| read(head).providers).unwrap_or_default();
    let deployed = |id: &ResourceId| {
        if schema::resource_type(id.type_name())
            .is_some_and(|known| known.kind == Kind::Environment)
        {
            let head = snapshot.environments.get(&Scope::of_environment(id.group(), id.name()))?;
            let mut head = head.clone();
            head.set_property(
                "recipes",
                recipes::listed(&read_environment(&head, &snapshot.library, &mut Vec::new())),
            );
            return Some(head.body);
        }
        // An application's scope sorts after its environment's, and is asked first.
        snapshot.scopes.values().rev().find_map(|stored| stored.summary.resources.get(id).cloned())
    };
    let mut host = TemplateHost {
        group: &target.group,
        owner: &format!("deployment {}", deployment.name.to_lowercase()),
        kept: &mut notes.kept,
        chance: (!snapshot.is_offline()).then_some(Chance { now, ..chance }),
        providers: &providers,
        deployed: Some(&deployed),
        leans_on_outputs: false,
    };
    host.keep_name();
    let evaluation =
        evaluate(&deployment.template, &parameters(deployment, target, snapshot, &home), &mut host);

    let mut intent = place(deployment, target, snapshot, home, &evaluation, &mut host);
    intent.leans_on_outputs = host.leans_on_outputs;
    for (scope, overlay) in &mut intent.scopes {
        overlay.deployment = Some(deployment.name.clone());
        // What seems dropped may only be waiting for a value.
        overlay.prune = deployment.prune && evaluation.postponed.is_empty();
        overlay.notes = (Some(scope) == intent.primary.as_ref()).then(|| notes.clone());
    }
    let Evaluation { outputs, output_origins, postponed, diagnostics, .. } = evaluation;
    let origin = |name: &String| output_origins.get(name).cloned().unwrap_or_default();
    intent.outputs =
        outputs.into_iter().map(|(name, value)| (name.clone(), value, origin(&name))).collect();
    intent.diagnostics.splice(0..0, deployment.diagnostics.iter().cloned().chain(diagnostics));
    Intent { postponed, cause: format!("deploy {}", deployment.name), ..intent }
}

/// The stored environment that `--platform` picks when `-e` is absent, or else the target's.
fn home(deployment: &Deployment, target: &Target, snapshot: &Snapshot) -> Scope {
    let usual = target.environment_scope();
    let Some(kind) = deployment.platform.as_ref().filter(|_| target.environment.is_none()) else {
        return usual;
    };
    let fits = |head| {
        read_environment(head, &snapshot.library, &mut Vec::new()).kind.eq_ignore_ascii_case(kind)
    };
    let fitting = snapshot
        .environments
        .iter()
        .filter(|(scope, head)| scope.group() == usual.group() && fits(head));
    match fitting.collect::<Vec<_>>()[..] {
        [(only, _)] => only.clone(),
        _ => usual,
    }
}

/// Adds `environment` and `application`, and offline defers whatever else has no value.
fn parameters(
    deployment: &Deployment,
    target: &Target,
    snapshot: &Snapshot,
    home: &Scope,
) -> Object {
    let name = home.environment().unwrap_or_default();
    let stored = snapshot.environments.get(home).map(|head| head.id.clone());
    let environment = stored.unwrap_or_else(|| ResourceId::new(home.group(), ENVIRONMENTS, name));
    let application = target.application_id().or_else(|| placeholder_application(target, snapshot));
    let required = deployment.template.required_parameters();
    let mut values = deployment.parameters.clone();
    for name in deployment.template.parameter_names() {
        let supplied = match name {
            _ if values.keys().any(|given| given.eq_ignore_ascii_case(name)) => None,
            "environment" => Some(environment.to_string().into()),
            "application" if target.application.is_some() || required.contains(&name) => {
                application.as_ref().map(|id| id.to_string().into())
            }
            _ => (snapshot.is_offline() && required.contains(&name)).then(Value::unknown),
        };
        values.extend(supplied.map(|value| (name.to_owned(), value)));
    }
    values
}

fn placeholder_application(target: &Target, snapshot: &Snapshot) -> Option<ResourceId> {
    snapshot.is_offline().then(|| ResourceId::new(&target.group, APPLICATIONS, "app"))
}
