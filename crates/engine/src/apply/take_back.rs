//! After a failure, leaves each resource running one revision: the new one if it and all that
//! depends on it got there, else the one that served before.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use radii_platform::{NativeObject, ObjectKey};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Pass, Run};
use crate::Failure;
use crate::plan::{Held, Known, Ledger};
use crate::state::{Phase, needed, referenced};

/// Taking back has time of its own, since running out of time is one of the reasons for it.
const TIME_LIMIT: Duration = Duration::from_secs(180);

impl Run<'_> {
    pub(super) async fn take_back(
        &self,
        objects: &[NativeObject],
        before: &Ledger,
    ) -> Result<(), Failure> {
        let pass = Pass { halt: CancellationToken::new(), deadline: Instant::now() + TIME_LIMIT };
        let losers = self.losers(objects);
        self.remove_all(losers, &pass).await?;
        let earlier = self.to_put_back(objects, before);
        self.send_all(&earlier, &pass).await
    }

    /// Of each object that has an old and a new instance side by side, the one that goes.
    fn losers(&self, objects: &[NativeObject]) -> Vec<Held> {
        let state = self.state();
        let unfinished = objects.iter().filter(|object| !state.done.contains(&object.key));
        let mut unsettled: BTreeSet<_> =
            unfinished.clone().map(|object| &object.resource).collect();
        let owners: BTreeMap<_, _> =
            objects.iter().map(|object| (&object.key, &object.resource)).collect();
        let pairs: BTreeMap<&ObjectKey, (&Held, &[Held])> = objects
            .iter()
            .filter(|object| {
                state.written.contains(&object.key) || state.current.contains_key(&object.key)
            })
            .filter_map(|object| {
                let (new, older) = state.ledger.of(&object.key).split_last()?;
                let is_new =
                    state.current.get(&object.key).is_none_or(|it| *it == new.generation());
                (is_new && older.iter().any(Held::is_serving))
                    .then_some((&object.key, (new, older)))
            })
            .collect();
        // An object that did not follow still points at the old instances of what it needs.
        for key in unfinished.flat_map(needed).filter(|key| pairs.contains_key(key)) {
            unsettled.extend(owners.get(&key).copied());
        }
        // One that did follow points at the new ones, and then both must stay.
        let is_taken_back =
            |it: &NativeObject| pairs.contains_key(&it.key) && unsettled.contains(&it.resource);
        let (mut resources_in_use, mut objects_in_use) = (BTreeSet::new(), BTreeSet::new());
        for follower in
            objects.iter().filter(|it| state.written.contains(&it.key) && !is_taken_back(it))
        {
            let was_stopped = state.stopped.iter().any(|it| *it.key() == follower.key);
            for key in referenced(follower) {
                match owners.get(&key) {
                    Some(&owner) if *owner != follower.resource => {
                        _ = resources_in_use.insert(owner)
                    }
                    // Within one resource, only what was changed in place goes on pointing at them.
                    _ if !was_stopped => _ = objects_in_use.insert(key),
                    _ => {}
                }
            }
        }

        let mut losers = Vec::new();
        for (key, (new, older)) in pairs {
            if !unsettled.contains(owners[key]) {
                losers.extend(older.iter().cloned());
            } else if !resources_in_use.contains(owners[key])
                && !objects_in_use.contains(key)
                && new.record.phase != Phase::Sending
            {
                // One whose call was cut off stays on record, since the call may still land.
                losers.push(new.clone());
            }
        }
        losers
    }

    /// The objects as they were, for the resources that were stopped and did not come up again, and
    /// for whatever still points at an instance that is gone.
    fn to_put_back(&self, objects: &[NativeObject], before: &Ledger) -> Vec<NativeObject> {
        let mut state = self.state();
        let unfinished = objects.iter().filter(|object| !state.done.contains(&object.key));
        let failed: BTreeSet<_> = unfinished.map(|object| object.resource.clone()).collect();
        let wanted: BTreeSet<_> = objects.iter().map(|object| &object.key).collect();
        let stopped = std::mem::take(&mut state.stopped);
        let mut earlier: BTreeMap<ObjectKey, NativeObject> = stopped
            .iter()
            .filter(|it| {
                wanted.contains(it.key())
                    && failed.contains(&it.instance.object.resource)
                    && !it.instance.object.lifecycle.holds_data
            })
            .map(|record| (record.key().clone(), record.rendered().clone()))
            .collect();
        let gone: BTreeSet<_> = stopped.iter().map(|record| record.key().clone()).collect();
        for held in before
            .all()
            .filter(|held| held.is_serving() && !state.written.contains(held.record.key()))
        {
            let object = held.record.rendered();
            if wanted.contains(&object.key) && !referenced(object).is_disjoint(&gone) {
                earlier.entry(object.key.clone()).or_insert_with(|| object.clone());
            }
        }

        earlier.retain(|_, object| !object.lifecycle.runs_once);

        // They get the outputs that they had, such as the image before it was rebuilt.
        let mut known = Known::of(before, &self.session.engine.store);
        gone.iter().for_each(|key| known.forget(key));
        state.known.extend(known);
        for key in earlier.keys() {
            state.current.remove(key);
        }
        let revisions = before.all().filter(|held| earlier.contains_key(held.record.key()));
        state.restoring =
            revisions.map(|held| (held.record.key().clone(), held.record.revision)).collect();
        earlier.into_values().collect()
    }
}
