//! Applies one scope, and records before and after which revision that is and how it ended.

use std::collections::{BTreeMap, BTreeSet};

use radii_model::{Declaration, Output};
use radii_store::{Batch, Shelf};
use radii_template::Value;

use super::converge::Round;
use super::survey::Observed;
use crate::apply::{Applied, Session, Start, apply};
use crate::desire::Work;
use crate::plan::Known;
use crate::state::{HEAD, Images, NOTES, Notes, Phase, Revision, SUMMARY, Stored, Summary};
use crate::{Engine, Failure, Outcome};

/// Older ones are dropped.
const REVISIONS_KEPT: u64 = 100;

impl Engine {
    pub(super) async fn deploy_scope(
        &self,
        session: &Session<'_>,
        round: &Round,
        work: &Work,
        observed: &Observed,
        outer: Known,
        may_delete_data: bool,
    ) -> Result<(Applied, u64, Summary), Failure> {
        let (scope, stored) = (&work.scope, round.snapshot.stored(&work.scope));
        let summarise = |known: &Known| {
            work.summary(round.desired.outer(work), &|it| {
                known.resolve(it).unwrap_or_else(|_| Value::unknown())
            })
        };
        let latest = Revision::latest(&self.store, scope).await?;
        let (mut revision, is_new) = next_revision(latest, work, observed.changes, round);

        let mut batch = desired_state(work, stored);
        if is_new {
            batch.put(scope, Shelf::Revisions, &Revision::name(revision.number), &revision);
            batch.remove(
                scope,
                Shelf::Revisions,
                &Revision::name(revision.number.saturating_sub(REVISIONS_KEPT)),
            );
            let mut known = outer.clone();
            known.extend(Known::of(&observed.ledger, &self.store));
            batch.put(scope, Shelf::Notes, SUMMARY, &summarise(&known));
        }
        session.write(batch).await?;

        let start = Start {
            ledger: observed.ledger.clone(),
            outer,
            revision: revision.number,
            may_delete_data,
        };
        let mut applied = apply(session, &observed.drivers, scope, Some(work), start).await;

        let summary = summarise(&applied.known);
        // Only a scope that the command declares something in is sure to be in its next round.
        let goes_on = round.intent.scopes.get(scope).is_some_and(|it| !it.declared.is_empty())
            && !round.is_last_for(work, summary != stored.summary);
        let outcome = match &applied.failure {
            Some(_) => Outcome::Failed,
            // Half of a definition is nothing to roll back to.
            None if goes_on => Outcome::Unfinished,
            None if applied.ledger.all().any(|held| held.record.phase == Phase::Sent) => {
                Outcome::Sent
            }
            None => Outcome::Succeeded,
        };
        let mut batch = Batch::default();
        if is_new || summary != stored.summary {
            batch.put(scope, Shelf::Notes, SUMMARY, &summary);
        }
        // A revision that once succeeded stays a good one to go back to.
        if is_new || ![outcome, Outcome::Succeeded].contains(&revision.outcome) {
            revision.outcome = outcome;
            revision.images =
                Images { recipes: work.recipe_digests.clone(), ..images(&applied, &summary) };
            batch.put(scope, Shelf::Revisions, &Revision::name(revision.number), &revision);
        }
        if applied.failure.is_none() && work.is_complete() && !work.notes.clocks.is_empty() {
            batch.put(
                scope,
                Shelf::Notes,
                NOTES,
                &Notes { clocks: BTreeMap::new(), ..work.notes.clone() },
            );
        }
        let written = session.write(batch).await;
        match applied.failure.take() {
            Some(failure) => {
                Err(Failure { state: what_runs(work, &applied, revision.number), ..failure })
            }
            None => written.map(|()| (applied, revision.number, summary)),
        }
    }
}

/// The latest revision goes on if it asked for the same and either never finished or still holds.
/// Any other is still to be written, and comes with `true`.
fn next_revision(
    latest: Option<Revision>,
    work: &Work,
    changes: bool,
    round: &Round,
) -> (Revision, bool) {
    let asks_the_same = |old: &Revision| {
        let pairs = old.resources.iter().zip(&work.resources);
        old.head.same_as(&work.head)
            && old.resources.len() == work.resources.len()
            && pairs.into_iter().all(|(old, new)| old.same_as(new))
    };
    let is_open = |old: &Revision| old.outcome == Outcome::Unfinished;
    let (number, started) = match latest {
        Some(old) if asks_the_same(&old) && (!changes || is_open(&old)) => return (old, false),
        // The same command, which knows more than in its last round.
        Some(old) if is_open(&old) && round.earlier.get(&work.scope) == Some(&old.number) => {
            (old.number, old.started)
        }
        old => (old.map_or(1, |it| it.number + 1), jiff::Timestamp::now()),
    };
    let revision = Revision {
        number,
        started,
        outcome: Outcome::Unfinished,
        cause: round.intent.cause.clone(),
        head: work.head.clone(),
        resources: work.resources.clone(),
        images: Images::default(),
    };
    (revision, true)
}

/// The writes that make the stored definitions those of `work`.
fn desired_state(work: &Work, stored: &Stored) -> Batch {
    let is_stored = |old: &Declaration, new: &Declaration| {
        old.same_as(new)
            && (&old.deployment, &old.folder, &old.at, &old.depends_on, &old.waits_for)
                == (&new.deployment, &new.folder, &new.at, &new.depends_on, &new.waits_for)
    };
    let mut batch = Batch::default();
    if !stored.head.as_ref().is_some_and(|old| is_stored(old, &work.head)) {
        batch.put(&work.scope, Shelf::Head, HEAD, &work.head);
    }
    let mut old: BTreeMap<_, _> = stored.resources.iter().map(|it| (&it.id, it)).collect();
    for new in work
        .resources
        .iter()
        .filter(|new| !old.remove(&new.id).is_some_and(|old| is_stored(old, new)))
    {
        batch.put(&work.scope, Shelf::Resources, new.id.key(), new);
    }
    old.keys().for_each(|id| batch.remove(&work.scope, Shelf::Resources, id.key()));
    batch
}

fn images(applied: &Applied, summary: &Summary) -> Images {
    let mut images = Images::default();
    for held in
        applied.ledger.all().filter(|held| held.is_serving() && !held.record.images.is_empty())
    {
        images
            .running
            .entry(held.record.instance.object.resource.clone())
            .or_default()
            .extend(held.record.images.clone());
    }
    let built = summary.outputs.iter().filter_map(|(id, it)| {
        Some((id.clone(), it.get(Output::ImageReference.key())?.as_str()?.to_owned()))
    });
    Images { built: built.collect(), ..images }
}

/// Which revision each workload runs, after a deploy that failed.
fn what_runs(work: &Work, applied: &Applied, revision: u64) -> Vec<String> {
    let workloads: BTreeSet<_> = work
        .objects
        .iter()
        .filter(|it| it.runs.is_some())
        .map(|it| work.declared(&it.resource).0)
        .collect();
    let mut by_resource: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for held in applied.ledger.all().filter(|held| held.record.instance.object.runs.is_some()) {
        let state = match held.record.phase {
            Phase::Sending if held.live.is_none() => {
                format!("may have started at revision {}", held.record.revision)
            }
            _ if held.live.is_none() => continue,
            Phase::Ready => format!("serves revision {}", held.record.revision),
            _ if held.record.served.is_some() => format!(
                "is not ready at revision {}; revision {} serves for as long as the platform keeps it",
                held.record.revision,
                held.record.served.unwrap_or_default()
            ),
            _ => format!("is not ready at revision {}", held.record.revision),
        };
        by_resource.entry(&held.record.declared).or_default().insert(state);
    }
    let lines = workloads.iter().map(|id| match by_resource.get(id) {
        Some(states) => {
            format!("`{}` {}", id.name(), Vec::from_iter(states.iter().cloned()).join(", and "))
        }
        None => format!("`{}` is not running", id.name()),
    });
    [format!("revision {revision} of {} failed", work.scope)].into_iter().chain(lines).collect()
}
