//! The one way that desired state changes: lease, plan, ask, record, apply. Deploying, rolling
//! back and removing a resource differ only in their intent.

use std::collections::BTreeMap;

use radii_model::Scope;
use radii_store::{Batch, Hold, Shelf};
use radii_template::{Diagnostic, Value};
use serde::{Deserialize, Serialize};

use super::data_loss::may_delete_data;
use super::survey::{Intend, Survey};
use crate::apply::{Session, interrupted};
use crate::desire::{Chance, Desired, Intent, Work};
use crate::plan::Known;
use crate::state::{NOTES, Snapshot};
use crate::{Control, Endpoint, Engine, Event, Failure, Kept, Plan};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Deployed {
    /// Of the first application, or else of the environment.
    pub revision: u64,
    /// Secrets are masked.
    pub outputs: serde_json::Map<String, serde_json::Value>,
    pub endpoints: Vec<Endpoint>,
    /// What stays although it is no longer wanted.
    pub kept: Vec<Kept>,
    /// The applications that it reached, and whether it made each.
    #[serde(skip)]
    pub applications: BTreeMap<Scope, bool>,
    /// As it stood before anything was changed.
    #[serde(skip)]
    pub plan: Plan,
}

/// Everything worked out under the lease.
pub(super) struct Round {
    pub snapshot: Snapshot,
    pub intent: Intent,
    pub desired: Desired,
    pub survey: Survey,
    /// The revisions that the same command's last round worked on.
    pub earlier: BTreeMap<Scope, u64>,
}

impl Round {
    /// Whether a scope needs no further round. `has_learnt` says that this one changed a summary.
    pub fn is_last_for(&self, work: &Work, has_learnt: bool) -> bool {
        let leans_on_outputs = work.leans_on_outputs || self.intent.leans_on_outputs;
        work.is_complete() && !(leans_on_outputs && has_learnt)
    }

    fn waiting(&self) -> usize {
        let works = self.desired.works.iter();
        self.intent.postponed.len() + works.map(|it| it.waiting.len()).sum::<usize>()
    }
}

impl Engine {
    /// `touched` learns the applications that it set out to change, also when it fails.
    pub(crate) async fn converge(
        &self,
        intend: &Intend<'_>,
        chance: Chance,
        control: &Control,
        touched: &mut BTreeMap<Scope, bool>,
    ) -> Result<Deployed, Failure> {
        /// Only those count after which no fewer resources wait for a value than before.
        const MOST_ROUNDS: usize = 10;
        let (mut session, mut round) = tokio::select! {
            prepared = self.prepare(intend, chance, control) => prepared?,
            () = control.cancel.cancelled() => return Err(interrupted()),
        };
        let mut deployed = Deployed { plan: round.survey.plan.clone(), ..Deployed::default() };
        deployed
            .plan
            .diagnostics
            .iter()
            .cloned()
            .for_each(|it| control.observer.event(Event::Diagnostic(it)));
        if !control.observer.approve(&deployed.plan) {
            return Err(Failure::new(
                "declined",
                "nothing was changed",
                "answer yes, or add `--yes`",
            ));
        }
        let mut rounds = 0;
        while rounds < MOST_ROUNDS {
            let may_delete_data = may_delete_data(&round, control)?;
            for work in round.desired.works.iter().filter(|work| work.scope.application().is_some())
            {
                touched
                    .entry(work.scope.clone())
                    .or_insert(round.snapshot.stored(&work.scope).head.is_none());
            }
            let (has_learnt, earlier) =
                self.carry_out(&session, &round, may_delete_data, &mut deployed).await?;
            let waits = round.desired.diagnostics.iter().filter(|it| it.code == "unchecked");
            if round.desired.works.iter().all(|work| round.is_last_for(work, has_learnt)) {
                return Ok(Deployed { applications: touched.clone(), ..deployed });
            }
            if !has_learnt {
                let stuck = |it: &Diagnostic| Diagnostic {
                    severity: radii_template::Severity::Error,
                    ..it.clone()
                };
                let hint = "a name, condition, loop or port cannot depend on a value that only this resource's own deploy brings";
                // One with a hint of its own was held back in case a module's outputs changed.
                let faults: Vec<_> =
                    waits.clone().filter(|it| it.hint.is_some()).map(stuck).collect();
                let unexplained = || waits.map(|it| stuck(it).hint(hint)).collect();
                return Err(Some(faults)
                    .filter(|it| !it.is_empty())
                    .unwrap_or_else(unexplained)
                    .into());
            }
            drop(session);
            let waited = round.waiting();
            (session, round) = self.prepare(intend, chance, control).await?;
            round.earlier = earlier;
            rounds += usize::from(round.waiting() >= waited);
        }
        Err(Failure::new(
            "limit",
            format!("the deploy did not settle in {MOST_ROUNDS} rounds"),
            "look for resources whose shape depends on each other's values",
        ))
    }

    async fn prepare<'a>(
        &'a self,
        intend: &Intend<'_>,
        chance: Chance,
        control: &'a Control,
    ) -> Result<(Session<'a>, Round), Failure> {
        let deadline = control.deadline();
        let (snapshot, intent) = self.settle(intend).await?;
        if intent.diagnostics.iter().any(Diagnostic::is_error) {
            // Bad input is refused at once, without waiting for anybody's lease.
            return Err(Desired::new(&self.catalog, &snapshot, &intent, chance).diagnostics.into());
        }
        let mut holds = holds(&snapshot, &intent);
        loop {
            let session =
                Session::open(self, control, holds.clone().into_iter().collect(), deadline).await?;
            let (snapshot, intent) = self.settle(intend).await?;
            let desired = Desired::new(&self.catalog, &snapshot, &intent, chance);
            Failure::check(&desired.diagnostics)?;
            if let Some(group) = holds
                .keys()
                .find(|scope| scope.environment().is_none() && !snapshot.existing.contains(scope))
            {
                return Err(super::find::no_group(group));
            }
            // An environment's first use is sure to change it, which needs no survey to find out.
            let first_use = desired.works.iter().find(|work| {
                !work.objects.is_empty()
                    && snapshot.stored(&work.scope).records.is_empty()
                    && !session.holds_alone(&work.scope)
            });
            if let Some(work) = first_use {
                holds.insert(work.scope.clone(), Hold::Exclusive);
                continue;
            }
            let survey = self
                .survey(&snapshot, &intent, &desired, control.adopt, control.delete_data)
                .await?;
            Failure::check(&survey.plan.diagnostics)?;

            let changing = desired
                .works
                .iter()
                .zip(&survey.scopes)
                .filter(|(_, it)| it.changes || it.is_unsettled);
            let needed = self::holds(&snapshot, &intent)
                .into_iter()
                .chain(changing.map(|(work, _)| (work.scope.clone(), Hold::Exclusive)));
            let missing: Vec<_> =
                needed.filter(|(scope, hold)| holds.get(scope) < Some(hold)).collect();
            if missing.is_empty() {
                let earlier = BTreeMap::new();
                return Ok((session, Round { snapshot, intent, desired, survey, earlier }));
            }
            holds.extend(missing);
        }
    }

    /// Says whether any summary changed, so that another round could get further, and which
    /// revisions it worked on.
    async fn carry_out(
        &self,
        session: &Session<'_>,
        round: &Round,
        may_delete_data: bool,
        deployed: &mut Deployed,
    ) -> Result<(bool, BTreeMap<Scope, u64>), Failure> {
        let Round { snapshot, intent, desired, survey, .. } = round;
        let mut batch = Batch::default();
        for item in library_changes(snapshot, intent) {
            batch.put(&Scope::of_group(item.id.group()), Shelf::Resources, item.id.key(), item);
        }
        // Generated values are stored before anything that uses them is made.
        for work in desired.works.iter().filter(|work| session.holds_alone(&work.scope)) {
            if work.notes != snapshot.stored(&work.scope).notes {
                batch.put(&work.scope, Shelf::Notes, NOTES, &work.notes);
            }
        }
        session.write(batch).await?;

        let (mut outer, mut has_learnt, mut revisions) = (Known::default(), false, BTreeMap::new());
        deployed.endpoints.clear();
        deployed.kept.clear();
        let mut outputs = intent.outputs.clone();
        for (work, observed) in desired.works.iter().zip(&survey.scopes) {
            let is_environment = work.scope.application().is_none();
            let known = if session.holds_alone(&work.scope) {
                let base = if is_environment { Known::default() } else { outer.clone() };
                let may_delete_data = may_delete_data && !work.environment.protected;
                let (applied, revision, summary) = self
                    .deploy_scope(session, round, work, observed, base, may_delete_data)
                    .await?;
                revisions.insert(work.scope.clone(), revision);
                has_learnt |= summary != snapshot.stored(&work.scope).summary;
                deployed.endpoints.extend(summary.endpoints);
                let mut leftovers = Plan::default();
                leftovers.add_surplus(
                    &work.scope,
                    &applied.ledger.unwanted(Some(work), may_delete_data),
                );
                deployed.kept.extend(leftovers.kept.into_iter().chain(applied.pending));
                if intent.primary.as_ref() == Some(&work.scope) {
                    deployed.revision = revision;
                }
                applied.known
            } else {
                Known::of(&observed.ledger, &self.store)
            };
            for (_, value, _) in &mut outputs {
                let resolved = work.resolve(desired.outer(work), value, &|it| {
                    known.resolve(it).unwrap_or_else(|_| Value::unknown())
                });
                *value = resolved.unwrap_or_else(|_| Value::unknown());
            }
            if is_environment {
                session.share(&work.scope).await?;
                outer = known;
            }
        }
        deployed.outputs =
            outputs.into_iter().map(|(name, value, _)| (name, value.masked())).collect();
        Ok((has_learnt, revisions))
    }
}

impl Session<'_> {
    fn holds_alone(&self, scope: &Scope) -> bool {
        self.holds.contains(&(scope.clone(), Hold::Exclusive))
    }
}

/// An environment is held alone only if something of its own is declared or changes.
fn holds(snapshot: &Snapshot, intent: &Intent) -> BTreeMap<Scope, Hold> {
    let mut holds = BTreeMap::new();
    for (scope, overlay) in &intent.scopes {
        holds.extend([(Scope::of_group(scope.group()), Hold::Shared)]);
        holds.entry(scope.environment_scope()).or_insert(Hold::Shared);
        let is_restated = scope.application().is_none()
            && overlay.declared.is_empty()
            && intent.primary.as_ref() != Some(scope);
        if !is_restated {
            holds.insert(scope.clone(), Hold::Exclusive);
        }
    }
    for item in library_changes(snapshot, intent) {
        holds.insert(Scope::of_group(item.id.group()), Hold::Exclusive);
    }
    holds
}

/// A pack's folder counts too, since its recipe files are read from there.
fn library_changes<'a>(
    snapshot: &Snapshot,
    intent: &'a Intent,
) -> impl Iterator<Item = &'a radii_model::Declaration> {
    intent.library.iter().filter(|new| {
        !snapshot.library.iter().any(|old| old.same_as(new) && old.folder == new.folder)
    })
}
