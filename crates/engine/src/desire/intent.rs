//! What a command wants changed, scope by scope.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use radii_model::{Declaration, ResourceId, Scope};
use radii_template::{Diagnostic, Origin, Postponed, Value};

use crate::state::{Images, Notes, Snapshot, Stored};

#[derive(Default)]
pub(crate) struct Intent {
    /// Environments and applications.
    pub scopes: BTreeMap<Scope, Overlay>,
    /// Recipe packs and settings.
    pub library: Vec<Declaration>,
    /// The scope whose revision and outputs stand for the whole command.
    pub primary: Option<Scope>,
    pub outputs: Vec<(String, Value, Origin)>,
    /// Lower-case ids that a file calls `existing`, with the line of each.
    pub existing: Vec<(ResourceId, Origin)>,
    /// The applications that a file only names, whether or not they were found.
    pub sought: BTreeSet<Scope>,
    pub postponed: Vec<Postponed>,
    /// A name, condition or loop of its file came from the last deploy's outputs.
    pub leans_on_outputs: bool,
    pub diagnostics: Vec<Diagnostic>,
    /// For the history.
    pub cause: String,
}

/// Laid over what a scope has stored.
#[derive(Default)]
pub(crate) struct Overlay {
    pub head: Option<Declaration>,
    pub declared: Vec<Declaration>,
    pub removed: BTreeSet<ResourceId>,
    /// What this deployment declared before and no longer does is listed, or removed if `prune`.
    pub deployment: Option<String>,
    pub prune: bool,
    /// Takes the place of the stored notes.
    pub notes: Option<Notes>,
    /// Takes the place of the stored pins.
    pub pins: Option<Images>,
}

/// A scope's desired state with an overlay on it.
pub(crate) struct Union {
    /// In order of id.
    pub resources: Vec<Declaration>,
    /// Dropped from their file, and staying.
    pub left: Vec<ResourceId>,
    pub notes: Notes,
}

impl Intent {
    pub fn of(scope: &Scope, overlay: Overlay, cause: String) -> Self {
        Self {
            scopes: [(scope.clone(), overlay)].into(),
            primary: Some(scope.clone()),
            cause,
            ..Self::default()
        }
    }

    /// The scopes whose state is needed: those that it changes or names, their environments, and
    /// any that may hold a secret of those environments' recipes.
    pub fn reach(&self, snapshot: &Snapshot) -> BTreeSet<Scope> {
        let mut reach: BTreeSet<_> = self
            .scopes
            .keys()
            .flat_map(|scope| [scope.environment_scope(), scope.clone()])
            .collect();
        let declared = self.scopes.values().filter_map(|it| it.head.as_ref());
        let mut heads = declared.chain(reach.iter().filter_map(|it| snapshot.environments.get(it)));
        let settings = ["recipeConfig", "terraformSettings", "bicepSettings"];
        if heads.any(|head| settings.iter().any(|key| head.property(key).is_some())) {
            reach.extend(snapshot.environments.keys().cloned());
        }
        reach.extend(self.sought.iter().cloned());
        reach
    }

    pub fn assumed(&self) -> HashSet<String> {
        self.existing.iter().map(|(id, _)| id.key().to_owned()).collect()
    }
}

impl Overlay {
    pub fn over(&self, stored: &Stored) -> Union {
        let mut resources: BTreeMap<&ResourceId, &Declaration> =
            self.declared.iter().map(|it| (&it.id, it)).collect();
        let mut left = Vec::new();
        for old in stored.resources.iter().filter(|old| !self.removed.contains(&old.id)) {
            if let Some(new) = resources.get_mut(&old.id) {
                // To read a resource is not to give it up.
                if new.is_borrowed() && !old.is_borrowed() {
                    *new = old;
                }
                continue;
            }
            let is_dropped = self
                .deployment
                .as_ref()
                .is_some_and(|name| name.eq_ignore_ascii_case(&old.deployment));
            // A resource that was only ever read has nothing to keep.
            if is_dropped && (self.prune || old.is_borrowed()) {
                continue;
            }
            left.extend(is_dropped.then(|| old.id.clone()));
            resources.insert(&old.id, old);
        }

        let mut notes = self.notes.clone().unwrap_or_else(|| stored.notes.clone());
        let stays_pinned = |id: &ResourceId| resources.get(id).is_some_and(|it| !it.is_fresh());
        notes.pins.running.retain(|id, _| stays_pinned(id));
        notes.pins.built.retain(|id, _| stays_pinned(id));
        notes.pins.recipes.retain(|_, _| self.deployment.is_none());
        notes.recipes.retain(|id, _| resources.contains_key(id));
        if let Some(pins) = &self.pins {
            notes.pins = pins.clone();
        }
        Union { resources: resources.into_values().cloned().collect(), left, notes }
    }
}
