//! Native objects: what a platform wants to exist, and the rules for changing each.

use std::fmt;

use radii_model::{ResourceId, Scope, Workload};
use radii_template::{Source, Value};
use serde::{Deserialize, Serialize};

/// An object's identity across revisions, unique in its environment.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectKey {
    /// Such as `docker/Container` or `apps/Deployment@v1`. Holds no space.
    pub type_name: String,
    pub name: String,
}

impl ObjectKey {
    /// The output that the engine adds to every object.
    pub const FINGERPRINT: &'static str = "$fingerprint";

    pub fn new(type_name: impl Into<String>, name: impl Into<String>) -> Self {
        Self { type_name: type_name.into(), name: name.into() }
    }

    /// Stands for one of the outputs that the driver returns from `put`.
    ///
    /// An object that holds it is sent after this one is, without waiting for it to be ready. It
    /// changes when the output does.
    pub fn output(&self, name: &str) -> Value {
        Value::reference(Source::Object(self.to_string()), [name])
    }

    /// Stands for a keyed hash of this object's body and settings: 32 hex digits that give no
    /// secret away. Put it into a workload to restart that when a secret changes.
    pub fn fingerprint(&self) -> Value {
        self.output(Self::FINGERPRINT)
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once(' ').map(|(type_name, name)| Self::new(type_name, name))
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.type_name, self.name)
    }
}

/// Stored with every instance, so a field added later needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NativeObject {
    pub key: ObjectKey,
    /// Its API's version, if the key leaves that out so that another version is the same object.
    #[serde(default)]
    pub version: Option<String>,
    /// Chooses the driver.
    pub api: String,
    /// The portable resource that it serves.
    ///
    /// If one of a resource's objects fails, the engine takes back the replacements of all of them.
    pub resource: ResourceId,
    /// The request that creates it, in the vendor's own field names.
    pub body: Value,
    /// What the driver needs besides, such as files to copy in. A change counts like a change to
    /// the body, under the path `settings`.
    pub settings: Value,
    /// How the driver tells that it is ready. A change to this alone makes no write.
    pub readiness: Value,
    /// Must be ready before this is sent, and are deleted after it. May be in the environment.
    pub after: Vec<ObjectKey>,
    /// Like `after`, but dropped where they form a cycle. For traffic.
    pub preferably_after: Vec<ObjectKey>,
    pub lifecycle: Lifecycle,
    /// Set if it runs the user's containers, so that it has logs.
    pub runs: Option<Runs>,
    /// Whether it opens the application to other machines.
    pub public: bool,
}

impl NativeObject {
    /// An object that is updated in place and waits for nothing.
    pub fn new(api: &str, key: ObjectKey, resource: &ResourceId, body: Value) -> Self {
        Self {
            key,
            version: None,
            api: api.to_owned(),
            resource: resource.clone(),
            body,
            settings: Value::Null,
            readiness: Value::Null,
            after: Vec::new(),
            preferably_after: Vec::new(),
            lifecycle: Lifecycle::default(),
            runs: None,
            public: false,
        }
    }

    /// As `render` and `plan` show it.
    pub fn type_name(&self) -> String {
        let name = &self.key.type_name;
        self.version.as_ref().map_or_else(|| name.clone(), |version| format!("{name}@{version}"))
    }
}

/// Paths are dotted, from the root of the body, and cover all that is under them. `*` is any key or
/// index. The path `*` alone covers the settings too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lifecycle {
    /// A change here replaces the object.
    pub immutable: Vec<String>,
    /// Never read back, so never compared with the live object.
    pub write_only: Vec<String>,
    /// Set at creation, then somebody else's, such as a count under an autoscaler. Never compared.
    pub external: Vec<String>,
    pub replacement: Replacement,
    /// Deleting or replacing it needs the user's word.
    pub holds_data: bool,
    /// An update in place gives it new outputs, as a rebuilt image has.
    pub update_changes_outputs: bool,
    /// An update in place stops it for a while.
    pub update_interrupts: bool,
    /// Somebody else's: `put` only reads it, ownership is not checked, and it is never deleted.
    pub borrowed: bool,
    /// It stands for many things, and [`crate::Driver::rehearse`] says which of them change.
    pub rehearsed: bool,
    /// Sending it runs a job, so it is not put again when its replacement fails.
    pub runs_once: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Replacement {
    /// The old instance is deleted first, after the same resource's stop-first objects that depend
    /// on it. If the new one fails, the engine puts the old ones again.
    #[default]
    StopFirst,
    /// The old instance is deleted once the new one is ready and all that depends on it has been
    /// sent and is ready. Both exist meanwhile, so their names must differ by
    /// [`crate::Instance::generation`].
    StartFirst,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runs {
    /// Their names in the model.
    pub containers: Vec<String>,
    /// Which replica this is, from 0, if it is exactly one.
    pub replica: Option<u32>,
}

impl Runs {
    /// Every replica of the workload's containers, with the init containers last.
    pub fn of(workload: &Workload) -> Self {
        let all = workload.containers.iter().chain(&workload.init_containers);
        Self { containers: all.map(|it| it.name.clone()).collect(), replica: None }
    }
}

/// Whose an object is. Platforms put [`Self::tags`] on every object that can carry them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    pub store: String,
    pub scope: Scope,
}

impl Owner {
    /// The tag whose value a driver reports in [`crate::Mark::Marked`].
    pub const MARK: &'static str = "radii.owner";

    /// `<store>-<hash of the scope>`: at most 40 lower-case letters, digits and a hyphen.
    pub fn mark(&self) -> String {
        format!("{}-{}", self.store, crate::naming::hash(&self.scope.key(), 12))
    }

    pub fn tags(&self, resource: &ResourceId) -> Vec<(&'static str, String)> {
        let tags = [
            (Self::MARK, Some(self.mark())),
            ("radii.environment", self.scope.environment().map(str::to_owned)),
            ("radii.application", self.scope.application().map(str::to_owned)),
            ("radii.resource", Some(resource.name().to_lowercase())),
        ];
        tags.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}
