//! Carries a plan out: sends objects in parallel, each as soon as what it needs is there.
//!
//! Every call is preceded by a record of it, so a command may die anywhere. The next one finds the
//! record, reads the platform and carries on; there is no separate recovery.

mod drivers;
mod ownership;
mod rehearse;
mod remove;
mod reporter;
mod send;
mod session;
mod take_back;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use drivers::{Drivers, IntoFailure, PARALLEL};
use futures::future::join_all;
pub(crate) use ownership::foreign;
use radii_model::{ResourceId, Scope};
use radii_platform::{Instance, NativeObject, ObjectKey, Owner};
use radii_store::{Batch, Shelf};
pub(crate) use rehearse::rehearse;
pub(crate) use session::{Session, interrupted};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::Failure;
use crate::desire::Work;
use crate::plan::{Held, Kept, Known, Ledger, order};
use crate::state::Record;

/// Applies one scope.
pub(crate) struct Run<'a> {
    session: &'a Session<'a>,
    drivers: &'a Drivers,
    mark: String,
    scope: &'a Scope,
    /// `None` when the scope is being deleted.
    work: Option<&'a Work>,
    revision: u64,
    may_delete_data: bool,
    slots: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ledger: Ledger,
    known: Known,
    /// The generation that each wanted object has now.
    current: HashMap<ObjectKey, u64>,
    /// The highest generation that each object has had, deleted ones included.
    highest: HashMap<ObjectKey, u64>,
    /// The objects that this run has written to.
    written: BTreeSet<ObjectKey>,
    /// The objects that are as wanted, and ready.
    done: BTreeSet<ObjectKey>,
    /// Instances that served until this run deleted them to make room.
    stopped: Vec<Record>,
    /// Held while a resource's old instances are stopped, so that each is stopped once.
    stopping: HashMap<ResourceId, std::sync::Arc<tokio::sync::Mutex<()>>>,
    /// The objects that are being put back, and the revisions that they are of.
    restoring: HashMap<ObjectKey, u64>,
    pending: Vec<Kept>,
}

/// One sweep over a set of objects.
struct Pass {
    /// Set at the first failure, and on request. Nothing new starts after it.
    halt: CancellationToken,
    deadline: Instant,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Reached {
    Nothing,
    Sent,
    Ready,
    /// Sorts last, so that any wait ends.
    GaveUp,
}

/// How a run ended, whether or not it succeeded.
pub(crate) struct Applied {
    pub ledger: Ledger,
    pub known: Known,
    /// Deletions that the platform cannot finish yet.
    pub pending: Vec<Kept>,
    pub failure: Option<Failure>,
}

pub(crate) struct Start {
    pub ledger: Ledger,
    /// The outputs of the environment's objects.
    pub outer: Known,
    pub revision: u64,
    pub may_delete_data: bool,
}

pub(crate) async fn apply(
    session: &Session<'_>,
    drivers: &Drivers,
    scope: &Scope,
    work: Option<&Work>,
    start: Start,
) -> Applied {
    let Start { ledger, outer, revision, may_delete_data } = start;
    let highest = ledger.all().map(|held| (held.record.key().clone(), held.generation())).collect();
    let before = ledger.clone();
    let run = Run {
        session,
        drivers,
        mark: Owner { store: session.engine.store.id().to_owned(), scope: scope.clone() }.mark(),
        scope,
        work,
        revision,
        may_delete_data,
        slots: Semaphore::new(PARALLEL),
        state: Mutex::new(State { ledger, known: outer.clone(), highest, ..State::default() }),
    };
    let result = tokio::select! {
        result = run.converge(&before) => result,
        failure = session.replaced() => Err(failure),
    };
    let State { ledger, pending, .. } = std::mem::take(&mut *run.state());
    let mut known = outer;
    known.extend(Known::of(&ledger, &session.engine.store));
    Applied { ledger, known, pending, failure: result.err() }
}

impl Run<'_> {
    async fn converge(&self, before: &Ledger) -> Result<(), Failure> {
        let objects = self.work.map_or(&[][..], |work| &work.objects);
        let pass = Pass {
            halt: self.session.control.cancel.child_token(),
            deadline: self.session.deadline,
        };
        if let Err(mut failure) = self.send_all(objects, &pass).await {
            if let Err(further) = self.take_back(objects, before).await {
                failure.absorb(further);
            }
            return Err(failure);
        }
        let doomed = {
            let state = self.state();
            let is_old = |held: &&Held| {
                state.current.get(held.record.key()).is_some_and(|it| *it != held.generation())
            };
            let old = state.ledger.all().filter(is_old).cloned();
            old.chain(state.ledger.unwanted(self.work, self.may_delete_data).doomed).collect()
        };
        self.remove_all(doomed, &pass).await
    }

    async fn send_all(&self, objects: &[NativeObject], pass: &Pass) -> Result<(), Failure> {
        let waits = order::waits(objects);
        let signals: Vec<_> =
            objects.iter().map(|_| watch::Sender::new(Reached::Nothing)).collect();
        let relied_on: BTreeSet<_> = waits.iter().flat_map(|it| &it.ready).collect();
        let tasks = objects.iter().zip(&waits).enumerate().map(|(index, (object, waits))| {
            let is_awaited = self.work.is_some_and(|work| work.awaited.contains(&object.key));
            let (signals, is_relied_on) = (&signals, is_awaited || relied_on.contains(&index));
            async move {
                let needs = [
                    (&waits.sent, Reached::Sent),
                    (&waits.ready, Reached::Ready),
                    (&waits.preferred, Reached::Ready),
                ];
                let mut result = Err(Failure::default());
                if all_reach(signals, &needs).await && !pass.halt.is_cancelled() {
                    result = self.send(object, is_relied_on, &signals[index], pass).await;
                }
                signals[index].send_replace(if result.is_ok() {
                    Reached::Ready
                } else {
                    Reached::GaveUp
                });
                result.inspect_err(|_| pass.halt.cancel())
            }
        });
        gather(join_all(tasks).await)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn record(&self, held: &Held) -> Result<(), Failure> {
        let mut batch = Batch::default();
        batch.put(self.scope, Shelf::Objects, &held.record.name(), &held.record);
        self.session.write(batch).await?;
        self.state().ledger.set(held.clone());
        Ok(())
    }

    /// An instance as it is on record now, with whatever its driver has kept meanwhile.
    fn current(&self, instance: &Instance) -> Option<Held> {
        let state = self.state();
        state
            .ledger
            .of(&instance.object.key)
            .iter()
            .find(|it| it.generation() == instance.generation)
            .cloned()
    }
}

async fn all_reach(signals: &[watch::Sender<Reached>], needs: &[(&Vec<usize>, Reached)]) -> bool {
    for (index, level) in
        needs.iter().flat_map(|(indexes, level)| indexes.iter().map(move |index| (*index, *level)))
    {
        let reached =
            signals[index].subscribe().wait_for(|reached| *reached >= level).await.map(|it| *it);
        if !reached.is_ok_and(|reached| reached != Reached::GaveUp) {
            return false;
        }
    }
    true
}

/// A task that only gave up has an empty failure. If all are empty, the user stopped the command.
fn gather(results: Vec<Result<(), Failure>>) -> Result<(), Failure> {
    let whole = results.into_iter().filter_map(Result::err).reduce(|mut whole, part| {
        whole.absorb(part);
        whole
    });
    match whole {
        None => Ok(()),
        Some(failure) if failure.diagnostics.is_empty() => Err(interrupted()),
        Some(failure) => Err(failure),
    }
}

/// In a debug build, `RADII_FAIL_AT=N` kills the process the Nth time it gets here: before or after
/// a platform call or a write to the store. Tests walk N upwards.
fn fail_point() {
    #[cfg(debug_assertions)]
    {
        use std::sync::LazyLock;
        use std::sync::atomic::{AtomicU64, Ordering};
        static AT: LazyLock<Option<u64>> =
            LazyLock::new(|| std::env::var("RADII_FAIL_AT").ok()?.parse().ok());
        static PASSED: AtomicU64 = AtomicU64::new(0);
        if *AT == Some(PASSED.fetch_add(1, Ordering::Relaxed) + 1) {
            std::process::abort();
        }
    }
}
