//! Deploys the files of a commit, alone or together.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use radii_model::{ResourceId, Scope};
use radii_store::{Batch, Hold, Shelf};

use crate::apply::Session;
use crate::desire::{Chance, Intent, Overlay, intent};
use crate::state::{NOTES, Notes, Snapshot};
use crate::{Control, Deployed, Deployment, Engine, Failure, Plan, Target};

/// One file, ready to deploy.
pub struct Unit {
    pub deployment: Deployment,
    pub target: Target,
}

/// Files that are deployed in one step.
pub struct Files<'a> {
    pub units: &'a [Unit],
    /// What `utcNow()` reads, so that the same files give the same plan.
    pub now: Timestamp,
    /// In the scopes that they reach, what deployments whose names start so declared earlier goes,
    /// once the rest is ready.
    pub pruning: Option<&'a str>,
}

/// What a set of files declares.
#[derive(Default)]
pub struct Declared {
    pub(super) resources: BTreeSet<(Scope, ResourceId)>,
    /// The environments and applications that they declare or put something in.
    pub(super) scopes: BTreeSet<Scope>,
    /// Whether a part of them could not be evaluated, so that the rest proves nothing.
    pub(super) is_unsure: bool,
}

impl Declared {
    pub fn has(&self, name: &str) -> bool {
        self.resources.iter().any(|(_, id)| id.name().eq_ignore_ascii_case(name))
    }
}

impl Files<'_> {
    fn chance(&self) -> Chance {
        Chance { now: self.now, ..Chance::new() }
    }

    /// Where two files declare the same thing, the later wins, as it would in two deploys.
    fn intent(&self, snapshot: &Snapshot, chance: Chance, primaries: &[Option<Scope>]) -> Intent {
        let (mut whole, mut names) = (Intent::default(), Vec::new());
        for (Unit { deployment, target }, primary) in self.units.iter().zip(primaries) {
            let part = intent(deployment, target, snapshot, chance, primary.as_ref());
            names.push(deployment.name.as_str());
            whole.primary = whole.primary.or(part.primary);
            whole.library.retain(|old| !part.library.iter().any(|new| new.id == old.id));
            whole.library.extend(part.library);
            whole.existing.extend(part.existing);
            whole.sought.extend(part.sought);
            whole.postponed.extend(part.postponed);
            whole.leans_on_outputs |= part.leans_on_outputs;
            whole.diagnostics.extend(part.diagnostics);
            for (scope, overlay) in part.scopes {
                merge(whole.scopes.entry(scope).or_default(), overlay);
            }
        }
        for (scope, overlay) in whole.scopes.iter_mut().filter(|_| whole.postponed.is_empty()) {
            let Some(prefix) = self.pruning else { break };
            let declared: BTreeSet<_> = overlay.declared.iter().map(|it| &it.id).collect();
            let ours = snapshot
                .stored(scope)
                .resources
                .iter()
                .filter(|it| it.deployment.starts_with(prefix));
            overlay.removed =
                ours.map(|it| it.id.clone()).filter(|it| !declared.contains(it)).collect();
        }
        Intent { cause: format!("deploy {}", names.join(", ")), ..whole }
    }
}

fn merge(whole: &mut Overlay, part: Overlay) {
    whole.head = part.head.or(whole.head.take());
    whole.deployment = part.deployment;
    // To read a resource is not to give it up.
    let owned: BTreeSet<_> =
        whole.declared.iter().filter(|it| !it.is_borrowed()).map(|it| it.id.clone()).collect();
    whole.declared.extend(
        part.declared.into_iter().filter(|it| !it.is_borrowed() || !owned.contains(&it.id)),
    );
    match (&mut whole.notes, part.notes) {
        (Some(notes), Some(more)) => {
            notes.kept.extend(more.kept);
            notes.clocks.extend(more.clocks);
        }
        (notes, more) => *notes = notes.take().or(more),
    }
}

impl Engine {
    pub fn home(&self) -> &std::path::Path {
        &self.machine.home
    }

    /// Whether it may read files that a caller names. In a server it may not, unless allowed.
    pub fn reads_own_files(&self) -> bool {
        self.guard.as_ref().is_none_or(|guard| guard.confinement.reads_files)
    }

    pub async fn plan_files(&self, files: &Files<'_>, control: &Control) -> Result<Plan, Failure> {
        let (chance, primaries) = (files.chance(), self.primaries(files).await?);
        let intend = |snapshot: &_, _: Option<&_>| Ok(files.intent(snapshot, chance, &primaries));
        self.preview(&intend, chance, control).await
    }

    pub async fn deploy_files(
        &self,
        files: &Files<'_>,
        control: &Control,
    ) -> Result<Deployed, Failure> {
        let (chance, primaries) = (files.chance(), self.primaries(files).await?);
        for scope in primaries.iter().flatten().collect::<BTreeSet<_>>() {
            self.forget_clocks(files, scope, control).await?;
        }
        let intend = |snapshot: &_, _: Option<&_>| Ok(files.intent(snapshot, chance, &primaries));
        self.converge(&intend, chance, control, &mut BTreeMap::new()).await
    }

    /// It is complete only once they have been deployed.
    pub async fn declared(&self, files: &Files<'_>) -> Result<Declared, Failure> {
        let mut declared = Declared::default();
        for unit in files.units {
            let intent = self.intent_of(unit, files.chance()).await?;
            Failure::check(&intent.diagnostics)?;
            declared.is_unsure |= !intent.postponed.is_empty();
            let library =
                intent.library.into_iter().map(|it| (Scope::of_group(it.id.group()), it.id));
            declared.resources.extend(library);
            for (scope, overlay) in intent.scopes {
                declared
                    .resources
                    .extend(overlay.declared.into_iter().map(|it| (scope.clone(), it.id)));
                declared.scopes.extend([scope.environment_scope(), scope]);
            }
        }
        Ok(declared)
    }

    /// A deploy that failed leaves its `utcNow()` for the next, which may be of another commit.
    async fn forget_clocks(
        &self,
        files: &Files<'_>,
        scope: &Scope,
        control: &Control,
    ) -> Result<(), Failure> {
        let corrected = async || -> Result<Option<Notes>, Failure> {
            let mut notes: Notes =
                self.store.get(scope, Shelf::Notes, NOTES).await?.unwrap_or_default();
            let is_ours =
                |name: &str| files.units.iter().any(|it| it.deployment.name.to_lowercase() == name);
            let before = notes.clocks.len();
            notes.clocks.retain(|name, time| *time == files.now || !is_ours(name));
            Ok((notes.clocks.len() < before).then_some(notes))
        };
        if corrected().await?.is_none() {
            return Ok(());
        }
        let holds = vec![(scope.clone(), Hold::Exclusive)];
        let session = Session::open(self, control, holds, control.deadline()).await?;
        let mut batch = Batch::default();
        corrected().await?.iter().for_each(|notes| batch.put(scope, Shelf::Notes, NOTES, notes));
        session.write(batch).await
    }

    /// Where each file keeps its generated values.
    async fn primaries(&self, files: &Files<'_>) -> Result<Vec<Option<Scope>>, Failure> {
        let mut primaries = Vec::new();
        for unit in files.units {
            primaries.push(self.intent_of(unit, files.chance()).await?.primary);
        }
        Ok(primaries)
    }

    async fn intent_of(&self, unit: &Unit, chance: Chance) -> Result<Intent, Failure> {
        let Unit { deployment, target } = unit;
        let intend = |snapshot: &_, primary: Option<&_>| {
            Ok(intent(deployment, target, snapshot, chance, primary))
        };
        Ok(self.settle(&intend).await?.1)
    }
}
