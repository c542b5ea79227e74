//! From an intent to the objects that should exist. Pure: it reads only a [`Snapshot`].

mod deployment;
mod fit;
mod host;
mod intent;
mod place;
mod recipes;
mod sequence;
mod target;
mod work;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

pub use deployment::Deployment;
pub(crate) use deployment::intent;
pub(crate) use host::Chance;
pub(crate) use intent::{Intent, Overlay};
use radii_model::{Declaration, Environment, Scope, check_library_item, read_environment, schema};
use radii_platform::Platform;
use radii_template::{Diagnostic, Location, Value};
pub use recipes::{LoadedRecipe, RecipeRequest, RecipeSources};
pub(crate) use recipes::{listed as listed_recipes, template as recipe_template};
pub use target::Target;
pub(crate) use target::no_environment;
pub(crate) use work::Work;

use crate::Catalog;
use crate::state::Snapshot;

pub(crate) struct Desired {
    /// Each environment comes just before its applications.
    pub works: Vec<Work>,
    /// In the order of their lines, each once.
    pub diagnostics: Vec<Diagnostic>,
}

impl Desired {
    pub fn new(catalog: &Catalog, snapshot: &Snapshot, intent: &Intent, chance: Chance) -> Self {
        let mut desired = Self { works: Vec::new(), diagnostics: intent.diagnostics.clone() };
        intent.library.iter().for_each(|item| check_library_item(item, &mut desired.diagnostics));
        let library: Vec<_> = intent.library.iter().chain(&snapshot.library).cloned().collect();
        for scope in intent.scopes.keys().map(Scope::environment_scope).collect::<BTreeSet<_>>() {
            let declared = intent.scopes.get(&scope).and_then(|overlay| overlay.head.as_ref());
            let Some(head) = declared.or_else(|| snapshot.environments.get(&scope)) else {
                desired.diagnostics.push(no_environment(snapshot, &scope));
                continue;
            };
            desired.add_environment(catalog, snapshot, intent, chance, head, &library);
        }
        desired.check_uses(snapshot, intent);
        desired.diagnostics.extend(sequence::across_scopes(&desired.works));
        desired.tidy(snapshot, intent);
        desired
    }

    /// The work of an application's environment.
    pub fn outer(&self, work: &Work) -> Option<&Work> {
        let scope = work.scope.environment_scope();
        self.works.iter().find(|it| it.scope == scope && work.scope != scope)
    }

    fn add_environment(
        &mut self,
        catalog: &Catalog,
        snapshot: &Snapshot,
        intent: &Intent,
        chance: Chance,
        head: &Declaration,
        library: &[Declaration],
    ) {
        let mut environment = read_environment(head, library, &mut self.diagnostics);
        let platform = match catalog.platform_of(&environment) {
            Ok(platform) => platform,
            Err(diagnostic) => return self.diagnostics.push(diagnostic),
        };
        if snapshot.is_offline() && environment.settings.is_empty() {
            environment.settings = platform.placeholder_settings();
        }
        self.diagnostics.extend(conform_settings(platform, &mut environment));
        if let Some(old) =
            snapshot.environments.get(&environment.scope).filter(|old| !old.same_as(head))
        {
            let is_occupied = snapshot.occupied.contains(&environment.scope);
            let old = read_environment(old, library, &mut Vec::new());
            let refusal = moved(platform, &old, &environment).filter(|_| is_occupied);
            self.diagnostics.extend(refusal.map(|it| head.blame(it)));
        }

        self.diagnostics.extend(recipes::prepare(&mut environment, intent, snapshot));
        let environment = Arc::new(environment);
        let scope = &environment.scope;
        let applications =
            intent.scopes.iter().filter(|(it, _)| it.environment_scope() == *scope && *it != scope);
        let has_errors = intent.diagnostics.iter().any(Diagnostic::is_error);
        let assumed =
            if snapshot.is_offline() || has_errors { intent.assumed() } else { HashSet::new() };
        let mut setting = work::Setting {
            platform,
            sources: &*catalog.recipes,
            snapshot,
            chance,
            environment: &environment,
            outer: None,
            is_needed: applications.clone().any(|(_, overlay)| !overlay.declared.is_empty()),
            assumed: &assumed,
            is_unsure: !intent.postponed.is_empty(),
        };
        let untouched = Overlay::default();
        let overlay = intent.scopes.get(scope).unwrap_or(&untouched);
        let mut found = Vec::new();
        let outer = Work::new(
            &setting,
            scope,
            head.clone(),
            overlay.over(snapshot.stored(scope)),
            &mut found,
        );
        // Remarks on shared resources are for whoever deploys those.
        self.diagnostics.extend(
            found.into_iter().filter(|it| it.is_error() || intent.scopes.contains_key(scope)),
        );

        setting.outer = Some(&outer);
        let mut works = Vec::new();
        for (scope, overlay) in applications {
            let stored = snapshot.stored(scope);
            let Some(head) = overlay.head.clone().or_else(|| stored.head.clone()) else { continue };
            works.push(Work::new(
                &setting,
                scope,
                head,
                overlay.over(stored),
                &mut self.diagnostics,
            ));
        }
        self.works.push(outer);
        self.works.extend(works);
    }

    /// What the file reads must exist, and what it removes must be of no use to others.
    fn check_uses(&mut self, snapshot: &Snapshot, intent: &Intent) {
        for (_, value, origin) in &intent.outputs {
            let faults =
                self.works.iter().rev().map(|work| work.resolve(None, value, &Value::clone).err());
            if let Some(Some(cause)) = faults.collect::<Vec<_>>().into_iter().find(Option::is_some)
            {
                let hint = "correct the name, or use `.?` if it may be absent";
                self.diagnostics
                    .push(Diagnostic::error("BCP053", cause).hint(hint).at(origin.location()));
            }
        }
        for work in self.works.iter().filter(|work| work.scope.application().is_none()) {
            let stored = snapshot.stored(&work.scope).resources.iter();
            for gone in stored.filter(|old| work.linked.node(old.id.key()).is_none()) {
                let users = snapshot.scopes.iter().filter(|(scope, stored)| {
                    let is_shown = stored.summary.graph.resources.iter().any(|it| it.id == gone.id);
                    let is_untouched =
                        scope.application().is_some() && !intent.scopes.contains_key(scope);
                    is_untouched
                        && scope.environment_scope() == work.scope
                        && is_shown
                        && !stored.summary.resources.contains_key(&gone.id)
                });
                self.diagnostics.extend(users.map(|(scope, _)| {
                    let in_use = Diagnostic::error(
                        "in-use",
                        format!("`{}` is still used by {scope}", gone.id.name()),
                    );
                    in_use.hint("deploy that application without it first").resource(gone.id.name())
                }));
            }
        }
    }

    fn tidy(&mut self, snapshot: &Snapshot, intent: &Intent) {
        // After an error, whatever is unknown is unknown because of it.
        if !self.diagnostics.iter().any(Diagnostic::is_error) {
            let when = if snapshot.is_offline() {
                "without the environment and its parameters"
            } else {
                "until other resources are deployed"
            };
            let note = |name: &str, at: &Location| {
                let message =
                    format!("`{name}` is not fully checked: it cannot be worked out {when}");
                Diagnostic::note("unchecked", message).at(at.clone()).resource(name)
            };
            self.diagnostics
                .extend(intent.postponed.iter().map(|it| note(&it.symbol, &it.location)));
            for work in self.works.iter().filter(|work| !work.environment.simulated) {
                let declared =
                    work.linked.waiting.iter().filter(|(id, _)| work.linked.declared(id) == *id);
                self.diagnostics.extend(declared.map(|(id, at)| note(id.name(), at)));
                if !snapshot.is_offline() {
                    self.diagnostics.extend(sequence::held_back(work));
                }
            }
        }
        for diagnostic in &mut self.diagnostics {
            diagnostic.location.take_if(|at| at.file.is_empty());
        }
        let place =
            |it: &Diagnostic| it.location.as_ref().map(|at| (at.file.clone(), at.line, at.column));
        self.diagnostics.sort_by_key(place);
        let mut seen = HashSet::new();
        self.diagnostics
            .retain(|it| seen.insert((place(it), it.message.clone(), it.resource.clone())));
    }
}

/// Checks the platform's own settings, and leaves them in its spelling.
pub(crate) fn conform_settings(
    platform: &dyn Platform,
    environment: &mut Environment,
) -> Vec<Diagnostic> {
    let (given, origin) =
        (Value::Object(environment.settings.clone()), &environment.settings_origin);
    let mut found = Vec::new();
    let checked = schema::conform(&platform.settings(), &given, origin, "compute", &mut found);
    environment.settings = checked.as_object().cloned().unwrap_or_default();
    environment.settings.retain(|_, value| value.is_known());
    found
        .into_iter()
        .map(|it| it.resource(environment.id.name()).platform(platform.kind()))
        .collect()
}

/// Why an environment that has objects cannot become `new`: they would be out of reach.
fn moved(platform: &dyn Platform, old: &Environment, new: &Environment) -> Option<Diagnostic> {
    let setting =
        |it: &Environment, key: &str| Value::Object(it.settings.clone()).get(key).cloned();
    let (before, after) = (&old.providers, &new.providers);
    let account = |it: &radii_model::Providers| {
        it.azure.as_ref().map(|it| (it.subscription.clone(), it.resource_group.clone()))
    };
    let fixed = [
        ("platform", old.kind != new.kind),
        ("`simulated`", old.simulated != new.simulated),
        ("Azure provider", before.azure.is_some() && account(before) != account(after)),
        ("AWS provider", before.aws.is_some() && before.aws != after.aws),
        ("Google provider", before.gcp.is_some() && before.gcp != after.gcp),
        ("Kubernetes provider", before.kubernetes != after.kubernetes),
    ];
    let mut settings = platform.placement_settings().iter();
    let what = match fixed.into_iter().find(|(_, has_changed)| *has_changed) {
        Some((what, _)) => what.to_owned(),
        None => format!("`{}`", settings.find(|key| setting(old, key) != setting(new, key))?),
    };
    let message = format!("the {what} of {} cannot change while it has objects", new.scope);
    Some(
        Diagnostic::error("occupied", message)
            .hint("make a new environment, or delete this one first"),
    )
}
