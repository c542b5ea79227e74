//! What the engine keeps in the store. These are the format on disk: a field added later needs a
//! default, and none may change its meaning.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use radii_model::graph::Graph;
use radii_model::schema::CustomType;
use radii_model::{Declaration, ResourceId, Scope};
use radii_platform::{Instance, Mark, NativeObject, ObjectKey};
use radii_store::{Shelf, Store, StoreError};
use radii_template::{Location, Object, Source, Value};
use serde::{Deserialize, Serialize};

pub(crate) const HEAD: &str = "head";
pub(crate) const NOTES: &str = "notes";
pub(crate) const SUMMARY: &str = "summary";

/// One instance of a native object. It is written before the call that makes it, so whatever
/// exists on a platform is on record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub instance: Instance,
    pub phase: Phase,
    /// As it was rendered, if it referred to other objects.
    pub unresolved: Option<NativeObject>,
    /// The resource that the user declared, which may have made this one's by a recipe.
    pub declared: ResourceId,
    pub at: Location,
    /// The revision that last sent it.
    pub revision: u64,
    /// The last revision at which it was ready, if it has been updated in place since.
    pub served: Option<u64>,
    /// What its containers run, by digest.
    pub images: BTreeMap<String, String>,
    /// The mark that it had when it was adopted, which some objects cannot shed.
    pub adopted: Option<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    /// The call may or may not have reached the platform.
    Sending,
    /// The platform turned the call down, perhaps after doing a part of it.
    Refused,
    Sent,
    Ready,
    /// Sent, and did not become ready.
    Failed,
    Deleting,
}

impl Record {
    pub fn key(&self) -> &ObjectKey {
        &self.instance.object.key
    }

    /// Its name on the shelf.
    pub fn name(&self) -> String {
        format!("{} {:020}", self.key(), self.instance.generation)
    }

    pub fn holds_data(&self) -> bool {
        self.instance.object.lifecycle.holds_data
            && self.instance.outputs.get(Instance::HOLDS_DATA).is_none_or(|it| it != false)
    }

    pub fn rendered(&self) -> &NativeObject {
        self.unresolved.as_ref().unwrap_or(&self.instance.object)
    }
}

/// The objects whose outputs an object holds.
pub(crate) fn referenced(object: &NativeObject) -> BTreeSet<ObjectKey> {
    let references =
        [&object.body, &object.settings, &object.readiness].into_iter().flat_map(Value::references);
    references
        .filter_map(|reference| match &reference.source {
            Source::Object(key) => ObjectKey::parse(key),
            _ => None,
        })
        .collect()
}

/// The objects that an object cannot do without.
pub(crate) fn needed(object: &NativeObject) -> BTreeSet<ObjectKey> {
    referenced(object).into_iter().chain(object.after.iter().cloned()).collect()
}

/// Desired state besides the resources.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Notes {
    /// Generated once and the same ever after, such as `newGuid()` defaults.
    pub kept: BTreeMap<String, String>,
    /// What `utcNow()` reads until the deploy that set it has succeeded, by deployment.
    pub clocks: BTreeMap<String, Timestamp>,
    /// Set by a rollback or promotion, until the resource is deployed from its file again.
    pub pins: Images,
    /// The recipe of each resource that has one, without its version.
    pub recipes: BTreeMap<ResourceId, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Images {
    /// By workload, then by container.
    pub running: BTreeMap<ResourceId, BTreeMap<String, String>>,
    /// By image resource.
    pub built: BTreeMap<ResourceId, String>,
    /// The digests of recipes, by their sources.
    pub recipes: BTreeMap<String, String>,
}

/// The linked scope as of its last deploy, so that looking at it needs no source or recipe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Summary {
    /// Each declared resource as Radius's API would return it.
    pub resources: BTreeMap<ResourceId, Value>,
    /// What the platform supplied.
    pub outputs: BTreeMap<ResourceId, Object>,
    pub graph: Graph,
    pub endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub resource: String,
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub number: u64,
    pub started: Timestamp,
    pub outcome: Outcome,
    /// Such as `deploy app` or `rollback to 3`.
    pub cause: String,
    pub head: Declaration,
    pub resources: Vec<Declaration>,
    pub images: Images,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Still running, killed, or left with resources that wait for a value.
    Unfinished,
    /// Everything was sent, and nobody waited for it.
    Sent,
    Succeeded,
    Failed,
}

impl Revision {
    pub fn name(number: u64) -> String {
        format!("{number:020}")
    }

    pub async fn latest(store: &Store, scope: &Scope) -> Result<Option<Self>, StoreError> {
        match store.names(scope, Shelf::Revisions).await?.last() {
            Some(name) => store.get(scope, Shelf::Revisions, name).await,
            None => Ok(None),
        }
    }
}

/// Everything of one environment or application but its revisions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stored {
    pub head: Option<Declaration>,
    pub resources: Vec<Declaration>,
    /// By key, oldest generation first.
    pub records: Vec<Record>,
    pub notes: Notes,
    pub summary: Summary,
}

impl Stored {
    pub async fn load(store: &Store, scope: &Scope) -> Result<Self, StoreError> {
        Ok(Self {
            head: store.get(scope, Shelf::Head, HEAD).await?,
            resources: store.list(scope, Shelf::Resources).await?,
            records: store.list(scope, Shelf::Objects).await?,
            notes: store.get(scope, Shelf::Notes, NOTES).await?.unwrap_or_default(),
            summary: store.get(scope, Shelf::Notes, SUMMARY).await?.unwrap_or_default(),
        })
    }
}

/// A reading of the store, from which planning works without I/O.
#[derive(Debug, Default)]
pub(crate) struct Snapshot {
    /// The store's id. `None` offline, where nothing else is known either.
    pub store: Option<String>,
    /// Every group and environment, and those of the applications that were asked for.
    pub existing: BTreeSet<Scope>,
    /// The environments that were asked for and have objects, of their own or of an application.
    pub occupied: BTreeSet<Scope>,
    pub environments: BTreeMap<Scope, Declaration>,
    /// Recipe packs and settings.
    pub library: Vec<Declaration>,
    pub types: Vec<CustomType>,
    /// Only the scopes that were asked for.
    pub scopes: BTreeMap<Scope, Stored>,
}

impl Snapshot {
    pub async fn load(store: &Store, wanted: &BTreeSet<Scope>) -> Result<Self, StoreError> {
        let mut snapshot = Self { store: Some(store.id().to_owned()), ..Self::default() };
        snapshot.types = store.list(&Scope::root(), Shelf::Resources).await?;
        for scope in store.outer_scopes(Shelf::Head).await? {
            if scope.environment().is_none() {
                snapshot.library.extend(store.list(&scope, Shelf::Resources).await?);
            } else {
                let head = store.get(&scope, Shelf::Head, HEAD).await?;
                snapshot.environments.extend(head.map(|head| (scope.clone(), head)));
            }
            snapshot.existing.insert(scope);
        }
        for scope in wanted {
            let stored = Stored::load(store, scope).await?;
            snapshot.existing.extend(stored.head.is_some().then(|| scope.clone()));
            if scope.application().is_none() && store.has_within(scope, Shelf::Objects).await? {
                snapshot.occupied.insert(scope.clone());
            }
            snapshot.scopes.insert(scope.clone(), stored);
        }
        Ok(snapshot)
    }

    pub fn is_offline(&self) -> bool {
        self.store.is_none()
    }

    /// Empty for a scope that was not asked for.
    pub fn stored(&self, scope: &Scope) -> &Stored {
        static NOTHING: std::sync::LazyLock<Stored> = std::sync::LazyLock::new(Stored::default);
        self.scopes.get(scope).unwrap_or(&NOTHING)
    }
}
