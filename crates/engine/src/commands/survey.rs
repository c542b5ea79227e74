//! Reads the store and the platform, and works out the plan for an intent.

use std::borrow::Cow;
use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use radii_model::Scope;
use radii_platform::{Instance, NativeObject, Owner};
use radii_store::Shelf;
use radii_template::Diagnostic;

use crate::apply::{Drivers, IntoFailure, PARALLEL, foreign, rehearse};
use crate::desire::{Desired, Intent, Work};
use crate::plan::{Known, Ledger, Verdict, decide};
use crate::state::{Phase, Snapshot, Stored};
use crate::{Action, Engine, Failure, Plan, ResourceChange};

/// States a command's intent from a snapshot, and from the primary scope that it last found.
pub(crate) type Intend<'a> =
    dyn Fn(&Snapshot, Option<&Scope>) -> Result<Intent, Failure> + Sync + 'a;

/// One scope as it is now.
pub(super) struct Observed {
    pub drivers: Drivers,
    pub ledger: Ledger,
    /// Whether anything of it would be written.
    pub changes: bool,
    /// Whether something that others build on is still to be read, or to be seen ready.
    pub is_unsettled: bool,
}

pub(super) struct Survey {
    /// In step with the desired works.
    pub scopes: Vec<Observed>,
    pub plan: Plan,
}

impl Engine {
    /// Which scopes an intent reaches is known only from stating it, and stating it needs those
    /// scopes' state. So this goes round until the two agree.
    pub(crate) async fn settle(&self, intend: &Intend<'_>) -> Result<(Snapshot, Intent), Failure> {
        const MOST_ROUNDS: usize = 6;
        let (mut wanted, mut primary) = (BTreeSet::new(), None);
        for _ in 0..MOST_ROUNDS {
            let mut snapshot = Snapshot::load(&self.store, &wanted).await?;
            let mut intent = self.state_intent(intend, &mut snapshot, primary.as_ref())?;
            let mut reach = intent.reach(&snapshot);
            // Removing a shared resource concerns every application beside it.
            let removes = intent.scopes.iter().filter(|(scope, it)| {
                scope.application().is_none() && (it.prune || !it.removed.is_empty())
            });
            for (scope, _) in removes {
                let all = self.store.scopes(Shelf::Head).await?;
                reach.extend(all.into_iter().filter(|it| it.environment_scope() == *scope));
            }
            if reach.is_subset(&wanted) && intent.primary == primary {
                self.guard
                    .iter()
                    .try_for_each(|guard| guard.check(&self.catalog, &snapshot, &mut intent))?;
                return Ok((snapshot, intent));
            }
            wanted.extend(reach);
            primary = intent.primary;
        }
        Err(Failure::new(
            "name",
            "the application's name changes each time it is worked out",
            "give it a name that does not depend on generated values",
        ))
    }

    pub(super) async fn survey(
        &self,
        snapshot: &Snapshot,
        intent: &Intent,
        desired: &Desired,
        adopt: bool,
        delete_data: bool,
    ) -> Result<Survey, Failure> {
        let mut survey = Survey {
            scopes: Vec::new(),
            plan: Plan { diagnostics: desired.diagnostics.clone(), ..Plan::default() },
        };
        let replaced =
            snapshot.library.iter().filter(|old| intent.library.iter().any(|new| new.id == old.id));
        survey.plan.add_resources(replaced, intent.library.iter());
        let mut outer = Known::default();
        for work in &desired.works {
            crate::upkeep::keep_to_checkouts(&self.catalog, work)?;
            let stored = snapshot.stored(&work.scope);
            self.check_work(work, desired.outer(work))?;
            // An application follows its environment, or another application in it.
            let beside = survey.scopes.last().filter(|_| work.scope.application().is_some());
            let beside = beside.map(|it| &it.drivers);
            let drivers = self.drivers(work, desired.outer(work), stored, beside).await?;
            let mut ledger = drivers.observe(&stored.records).await?;
            let plan = &mut survey.plan;
            let before = (plan.changes.len(), plan.resources.len());

            let mut known =
                if work.scope.application().is_some() { outer.clone() } else { Known::default() };
            let rehearsals = rehearse(&self.store, work, &drivers, &mut ledger, &known).await?;
            let created = plan.add_objects(work, &ledger, &mut known, &self.store);
            plan.add_rehearsals(&rehearsals);
            let mut surplus =
                ledger.unwanted(Some(work), delete_data && !work.environment.protected);
            plan.add_switched(work, &mut surplus);
            plan.add_surplus(&work.scope, &surplus);
            plan.add_resources(
                stored.head.iter().chain(&stored.resources),
                [&work.head].into_iter().chain(&work.resources),
            );
            plan.dropped.extend(work.left.iter().map(|id| ResourceChange::new(Action::Delete, id)));
            let changes = before != (plan.changes.len(), plan.resources.len());
            if adopt {
                let owner = Owner { store: self.store.id().to_owned(), scope: work.scope.clone() };
                let own = &mut plan.changes[before.0..];
                crate::advice::show_takeovers(&drivers, &created, &owner.mark(), own).await?;
            }
            plan.diagnostics.extend(self.obstacles(work, &drivers, &ledger, created, adopt).await?);

            if work.scope.application().is_none() {
                outer = known;
            }
            let is_unsettled = work.objects.iter().any(|object| {
                let held = ledger.of(&object.key);
                match object.lifecycle.borrowed {
                    true => decide(object, held).verdict != Verdict::Keep,
                    false => {
                        object.runs.is_none()
                            && held.iter().any(|it| it.record.phase == Phase::Sent)
                    }
                }
            });
            survey.scopes.push(Observed { drivers, ledger, changes, is_unsettled });
        }
        Ok(survey)
    }

    async fn drivers(
        &self,
        work: &Work,
        outer: Option<&Work>,
        stored: &Stored,
        beside: Option<&Drivers>,
    ) -> Result<Drivers, Failure> {
        let objects =
            work.objects.iter().chain(stored.records.iter().map(|record| &record.instance.object));
        self.confine(&work.environment, objects.clone())?;
        let declared = [Some(work), outer].into_iter().flatten().flat_map(|work| &work.resources);
        let values = declared.map(|it| &it.body);
        Drivers::connect(self, &work.environment, objects, values, beside).await
    }

    /// Other people's objects in the place of those to be created. An object whose body is not
    /// known yet is looked for just before it is sent.
    async fn obstacles(
        &self,
        work: &Work,
        drivers: &Drivers,
        ledger: &Ledger,
        created: Vec<Cow<'_, NativeObject>>,
        adopt: bool,
    ) -> Result<Vec<Diagnostic>, Failure> {
        let mark = &Owner { store: self.store.id().to_owned(), scope: work.scope.clone() }.mark();
        let looks: Vec<_> = created
            .into_iter()
            .filter(|object| object.body.is_known())
            .filter(|object| ledger.of(&object.key).iter().all(|held| held.live.is_none()))
            .map(|object| async move {
                let (id, at) = work.declared(&object.resource);
                let instance = Instance::new(object.into_owned(), 1, mark);
                let key = &instance.object.key;
                let found = drivers.find(&instance).await;
                let live = found.map_err(|it| {
                    it.into_failure(
                        drivers,
                        &format!("cannot look for the {key}: "),
                        Some((id.name(), &at)),
                    )
                })?;
                let refusal = live.and_then(|live| foreign(key, &live, mark));
                let remark = refusal.map(|it| {
                    if adopt {
                        Diagnostic::warning(
                            "adopted",
                            format!("the {key} exists, and is taken over"),
                        )
                    } else {
                        it
                    }
                });
                Ok(remark.map(|it| it.at(at).resource(id.name())))
            })
            .collect();
        let results: Vec<Result<_, Failure>> =
            stream::iter(looks).buffered(PARALLEL).collect().await;
        results.into_iter().filter_map(Result::transpose).collect()
    }
}
