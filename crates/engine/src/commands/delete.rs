//! Deletes a resource, an application, an environment or a group.

use std::collections::{BTreeMap, BTreeSet};

use radii_model::graph::Direction;
use radii_model::{ResourceId, Scope};
use radii_store::{Batch, Hold, Shelf};
use serde::{Deserialize, Serialize};

use crate::apply::{Drivers, Session, Start, apply};
use crate::desire::{Chance, Intent, Overlay};
use crate::plan::Known;
use crate::state::{SUMMARY, Snapshot, Stored};
use crate::{Control, Engine, Failure, Kept, Plan};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Deleted {
    /// How many objects went.
    pub deleted: usize,
    /// What stays on record: data, and deletions that the platform could not finish yet.
    pub kept: Vec<Kept>,
}

impl Engine {
    pub async fn delete_resource(
        &self,
        scope: &Scope,
        id: &ResourceId,
        control: &Control,
    ) -> Result<Deleted, Failure> {
        let intend = |snapshot: &Snapshot, _: Option<&_>| {
            let shown =
                snapshot.stored(scope).summary.graph.resources.iter().filter(|it| it.id == *id);
            let users: Vec<_> = shown
                .flat_map(|it| &it.connections)
                .filter(|it| it.direction == Direction::Inbound)
                .map(|it| format!("`{}`", it.id.name()))
                .collect();
            if !users.is_empty() {
                let message = format!("`{}` is still used by {}", id.name(), users.join(" and "));
                return Err(Failure::new(
                    "in-use",
                    message,
                    "delete those first, or deploy them without it",
                ));
            }
            let overlay = Overlay { removed: [id.clone()].into(), ..Overlay::default() };
            Ok(Intent::of(scope, overlay, format!("delete {}", id.name())))
        };
        self.refuse_if_protected(scope, control).await?;
        let deployed = self.converge(&intend, Chance::new(), control, &mut BTreeMap::new()).await?;
        let deleted = deployed
            .plan
            .changes
            .iter()
            .filter(|change| change.action == crate::Action::Delete)
            .count();
        Ok(Deleted { deleted, kept: deployed.kept })
    }

    /// Deletes a scope and all that is in it. An environment or group stays while anything in it
    /// does, since that could not be reached without it.
    pub async fn delete(&self, scope: &Scope, control: &Control) -> Result<Deleted, Failure> {
        let mut holds = BTreeMap::from([
            (Scope::of_group(scope.group()), Hold::Shared),
            (scope.environment_scope(), Hold::Shared),
        ]);
        holds.insert(scope.clone(), Hold::Exclusive);
        let session =
            Session::open(self, control, holds.into_iter().collect(), control.deadline()).await?;

        let mut inside = BTreeSet::new();
        for shelf in [Shelf::Head, Shelf::Objects, Shelf::Notes] {
            if scope.application().is_some() {
                inside.extend((self.store.count(scope, shelf).await? > 0).then(|| scope.clone()));
                continue;
            }
            inside.extend(
                self.store
                    .scopes(shelf)
                    .await?
                    .into_iter()
                    .filter(|it| scope.contains(it) && it.environment().is_some()),
            );
        }
        // Applications sort after their environment, and go before it.
        let mut parts = Vec::new();
        for part in inside.into_iter().rev() {
            let stored = Stored::load(&self.store, &part).await?;
            let Ok((_, environment)) = self.environment(&part).await else {
                parts.push((part, stored, None));
                continue;
            };
            let objects = stored.records.iter().map(|record| &record.instance.object);
            if !stored.records.is_empty() {
                self.confine(&environment, objects.clone())?;
            }
            let drivers = Drivers::connect(
                self,
                &environment,
                objects,
                stored.resources.iter().map(|it| &it.body),
                None,
            )
            .await?;
            let ledger = drivers.observe(&stored.records).await?;
            parts.push((part, stored, Some((drivers, ledger, environment.protected))));
        }
        let plan = |delete_data: bool| {
            let mut plan = Plan::default();
            for (part, stored, observed) in &parts {
                plan.add_resources(stored.head.iter().chain(&stored.resources), [].into_iter());
                observed.iter().for_each(|(_, ledger, protected)| {
                    plan.add_surplus(part, &ledger.unwanted(None, delete_data && !protected))
                });
            }
            plan
        };
        let data: Vec<_> = plan(true)
            .changes
            .iter()
            .filter(|it| it.data_loss)
            .map(|it| format!("{} {}", it.type_name, it.name))
            .collect();
        if control.delete_data && !plan(true).kept.is_empty() {
            return Err(protected(scope));
        }
        if !control.observer.approve(&plan(control.delete_data)) {
            return Err(Failure::new(
                "declined",
                "nothing was deleted",
                "answer yes, or add `--yes`",
            ));
        }
        let delete_data =
            control.delete_data || (!data.is_empty() && control.observer.may_delete_data(&data));

        let mut deleted = Deleted::default();
        let mut occupied = BTreeSet::new();
        for (part, _, observed) in parts {
            // Nothing of an environment's own may go while an application's objects stand on it.
            if occupied.contains(&part) {
                continue;
            }
            let mut is_empty = true;
            if let Some((drivers, ledger, protected)) = observed {
                let may_delete_data = delete_data && !protected;
                let before = ledger
                    .all()
                    .filter(|held| {
                        held.live.is_some() && !held.record.instance.object.lifecycle.borrowed
                    })
                    .count();
                let applied = apply(
                    &session,
                    &drivers,
                    &part,
                    None,
                    Start { ledger, outer: Known::default(), revision: 0, may_delete_data },
                )
                .await;
                if let Some(failure) = applied.failure {
                    return Err(failure);
                }
                let mut leftovers = Plan::default();
                leftovers.add_surplus(&part, &applied.ledger.unwanted(None, may_delete_data));
                deleted.kept.extend(leftovers.kept.into_iter().chain(applied.pending));
                deleted.deleted += before.saturating_sub(applied.ledger.all().count());
                is_empty = applied.ledger.all().next().is_none();
            }
            if !is_empty {
                occupied.insert(part.environment_scope());
            }
            session.write(forgetting(&part, is_empty)).await?;
        }
        if scope.environment().is_none() && occupied.is_empty() {
            session.write(forgetting(scope, true)).await?;
        }
        Ok(deleted)
    }

    async fn refuse_if_protected(&self, scope: &Scope, control: &Control) -> Result<(), Failure> {
        let (_, environment) = self.environment(scope).await?;
        if environment.protected && control.delete_data {
            Err(protected(&environment.scope))
        } else {
            Ok(())
        }
    }
}

fn protected(scope: &Scope) -> Failure {
    let message = format!("the data of {scope} is protected by its environment");
    Failure::new(
        "protected",
        message,
        "leave out `--delete-data`, or turn `protected` off on the environment first",
    )
}

/// While objects stay, so do the generated values, such as the password of a database that was
/// kept, and so does an environment itself.
fn forgetting(scope: &Scope, is_empty: bool) -> Batch {
    let mut batch = Batch::default();
    batch.clear(scope, Shelf::Resources);
    batch.clear(scope, Shelf::Revisions);
    batch.remove(scope, Shelf::Notes, SUMMARY);
    if is_empty {
        batch.clear(scope, Shelf::Notes);
    }
    if is_empty || scope.application().is_some() {
        batch.clear(scope, Shelf::Head);
    }
    batch
}
