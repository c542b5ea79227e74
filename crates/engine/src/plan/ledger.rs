//! What a scope holds, and the outputs of its objects as far as they are known.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use radii_model::descend;
use radii_platform::{Instance, NativeObject, ObjectKey};
use radii_store::Store;
use radii_template::{Lookup, Object, Reference, Source, Value};

use super::decide::Held;
use crate::desire::Work;
use crate::state::{Phase, needed};

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    /// Oldest generation first.
    pub held: BTreeMap<ObjectKey, Vec<Held>>,
}

/// What goes and what stays of the instances that are no longer wanted.
#[derive(Default)]
pub(crate) struct Surplus {
    pub doomed: Vec<Held>,
    /// They hold data, or something that stays needs them.
    pub kept: Vec<Held>,
}

impl Ledger {
    pub fn of(&self, key: &ObjectKey) -> &[Held] {
        self.held.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn all(&self) -> impl Iterator<Item = &Held> {
        self.held.values().flatten()
    }

    pub fn set(&mut self, held: Held) {
        let instances = self.held.entry(held.record.key().clone()).or_default();
        instances.retain(|it| it.generation() != held.generation());
        instances.push(held);
        instances.sort_by_key(Held::generation);
    }

    pub fn remove(&mut self, key: &ObjectKey, generation: u64) {
        self.held.entry(key.clone()).or_default().retain(|it| it.generation() != generation);
    }

    /// The instances of objects that `work` does not render. Without `work`, all of them.
    pub fn unwanted(&self, work: Option<&Work>, may_delete_data: bool) -> Surplus {
        let wanted: BTreeSet<_> =
            work.iter().flat_map(|work| &work.objects).map(|object| &object.key).collect();
        let is_spared = |held: &Held| {
            // A pinned image is not rendered, and is needed all the same.
            work.is_some_and(|work| {
                !work.is_complete() || work.notes.pins.built.contains_key(&held.record.declared)
            })
        };
        let unwanted =
            self.all().filter(|held| !wanted.contains(held.record.key()) && !is_spared(held));
        let (mut kept, mut doomed): (Vec<_>, Vec<_>) = unwanted.cloned().partition(|held| {
            let has_data = held.holds_data() && held.live.is_some();
            has_data && !may_delete_data && held.record.phase != Phase::Deleting
        });
        let mut checked = 0;
        while let Some(held) = kept.get(checked) {
            let needs = needed(held.record.rendered());
            kept.extend(
                doomed.extract_if(.., |it| needs.contains(it.record.key())).collect::<Vec<_>>(),
            );
            checked += 1;
        }
        Surplus { doomed, kept }
    }
}

/// The outputs of objects, by key. One that is missing is not known yet.
#[derive(Clone, Debug, Default)]
pub(crate) struct Known(HashMap<ObjectKey, Facts>);

#[derive(Clone, Debug)]
struct Facts {
    outputs: Option<Value>,
    fingerprint: Arc<Fingerprint>,
}

/// Lazy, since few objects' fingerprints are ever asked for.
type Fingerprint = LazyLock<Option<String>, Box<dyn FnOnce() -> Option<String> + Send>>;

impl Known {
    /// Takes each object's newest instance that serves, or else its newest.
    pub fn of(ledger: &Ledger, store: &Store) -> Self {
        let mut known = Self::default();
        let current = ledger.held.values().filter_map(|it| {
            it.iter().filter(|it| it.live.is_some()).max_by_key(|it| it.is_serving())
        });
        current.map(Held::instance).for_each(|it| known.learn(&it.object, Some(&it), store));
        known
    }

    /// `instance` is the one whose outputs the object will have, if that can be said.
    pub fn learn(&mut self, object: &NativeObject, instance: Option<&Instance>, store: &Store) {
        let outputs = instance.map(|it| {
            Value::Object(
                it.outputs
                    .iter()
                    .map(|(key, it)| (key.clone(), it.clone().into()))
                    .collect::<Object>(),
            )
        });
        let (content, store) =
            (Value::Array(vec![object.body.clone(), object.settings.clone()]), store.clone());
        let fingerprint = Arc::new(Fingerprint::new(Box::new(move || {
            let mut json = content.reveal()?;
            json.sort_all_objects();
            Some(store.fingerprint(json.to_string().as_bytes()))
        })));
        self.0.insert(object.key.clone(), Facts { outputs, fingerprint });
    }

    pub fn forget(&mut self, key: &ObjectKey) {
        self.0.remove(key);
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn resolve(&self, value: &Value) -> Result<Value, String> {
        value.resolve(&mut |reference| self.lookup(reference).unwrap_or(Lookup::Pending))
    }

    pub fn resolve_object<'a>(
        &self,
        object: &'a NativeObject,
    ) -> Result<Cow<'a, NativeObject>, String> {
        let mut resolved = Cow::Borrowed(object);
        if !object.body.is_known() {
            resolved.to_mut().body = self.resolve(&object.body)?;
        }
        if !object.settings.is_known() {
            resolved.to_mut().settings = self.resolve(&object.settings)?;
        }
        if !object.readiness.is_known() {
            resolved.to_mut().readiness = self.resolve(&object.readiness)?;
        }
        Ok(resolved)
    }

    fn lookup(&self, reference: &Reference) -> Option<Lookup> {
        let Source::Object(text) = &reference.source else { return None };
        let facts = self.0.get(&ObjectKey::parse(text)?)?;
        if reference.path == [ObjectKey::FINGERPRINT] {
            return Some(Lookup::Found(facts.fingerprint.as_deref()?.into()));
        }
        Some(match descend(facts.outputs.as_ref()?, &reference.path) {
            Ok(value) => Lookup::Found(value),
            Err(cause) => Lookup::Absent(format!("the {text} {cause}")),
        })
    }
}
