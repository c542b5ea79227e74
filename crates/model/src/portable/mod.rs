//! The portable model: what platforms render. Nothing here shows which generation of Radius's
//! types it was read from.
//!
//! A [`Value`] in the model is text (or a number, where the field says so) that may be secret or
//! deferred. Put it into a native body as it is; the engine resolves it before the body is sent.

mod environment;
mod gateway;
mod workload;

use std::path::PathBuf;

pub use environment::*;
pub use gateway::*;
use indexmap::IndexMap;
use radii_template::{Location, Object, Origin, Reference, Source, Value};
pub use workload::*;

use crate::{ResourceId, Scope};

/// Something that the user wrote, and where.
#[derive(Clone, Debug, PartialEq)]
pub struct Written<T> {
    pub value: T,
    pub at: Location,
}

/// Everything in one scope: an application, or the resources that an environment's applications
/// share.
#[derive(Clone, Debug)]
pub struct Application {
    pub scope: Scope,
    /// The application, or the environment when these are its shared resources.
    pub id: ResourceId,
    pub at: Location,
    pub extensions: Vec<Extension>,
    pub workloads: Vec<Workload>,
    pub gateways: Vec<Gateway>,
    pub secrets: Vec<SecretStore>,
    pub volumes: Vec<PersistentVolume>,
    pub images: Vec<Image>,
    pub dapr_components: Vec<DaprComponent>,
    pub natives: Vec<NativeResource>,
}

impl Application {
    pub fn empty(scope: Scope, id: ResourceId) -> Self {
        Self {
            scope,
            id,
            at: Location::default(),
            extensions: Vec::new(),
            workloads: Vec::new(),
            gateways: Vec::new(),
            secrets: Vec::new(),
            volumes: Vec::new(),
            images: Vec::new(),
            dapr_components: Vec::new(),
            natives: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        let counts = [
            self.workloads.len(),
            self.gateways.len(),
            self.secrets.len(),
            self.volumes.len(),
            self.images.len(),
            self.dapr_components.len(),
            self.natives.len(),
        ];
        counts == [0; 7]
    }
}

/// A resource in the same scope as the one that names it, or in its environment's.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ScopedId {
    pub scope: Scope,
    pub id: ResourceId,
}

/// An extension meant for one platform, such as `kubernetesMetadata`. The others ignore it.
#[derive(Clone, Debug)]
pub struct Extension {
    pub kind: String,
    pub settings: Object,
    pub at: Location,
}

#[derive(Clone, Debug)]
pub struct SecretStore {
    pub id: ResourceId,
    pub at: Location,
    /// Whether it holds `tls.crt` and `tls.key`.
    pub is_certificate: bool,
    pub entries: IndexMap<String, SecretEntry>,
    /// A secret that the platform already holds, as `[namespace/]name`. Entries without a value
    /// are expected there.
    pub existing: Option<Written<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SecretEntry {
    Text(Value),
    /// Bytes, which need not be text.
    Base64(Value),
    /// Held by the store's `existing` secret.
    Existing,
}

impl SecretEntry {
    /// The content in base64, if we have it.
    pub fn base64(&self) -> Option<Value> {
        match self {
            Self::Text(text) => Value::call("base64", vec![text.clone()]).ok(),
            Self::Base64(encoded) => Some(encoded.clone()),
            Self::Existing => None,
        }
    }

    /// The content as text, if we have it.
    pub fn text(&self) -> Option<Value> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::Base64(encoded) => Value::call("base64ToString", vec![encoded.clone()]).ok(),
            Self::Existing => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct PersistentVolume {
    pub id: ResourceId,
    pub at: Location,
    pub size_gib: Written<u32>,
    /// The widest access that a workload asks for, or that the volume allows if it says.
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    ReadOnlyMany,
    /// A single writer: an update must stop the old workload before it starts the new one.
    ReadWriteOnce,
    ReadWriteMany,
}

/// An image to build. The platform supplies its [`Output::ImageReference`].
#[derive(Clone, Debug)]
pub struct Image {
    pub id: ResourceId,
    pub at: Location,
    pub source: ImageSource,
    /// Relative to the source.
    pub dockerfile: String,
    /// The stage to build, if not the last.
    pub target: Option<String>,
    pub args: Object,
    /// Such as `linux/amd64`. Empty means whatever the platform runs.
    pub platforms: Option<Written<Vec<String>>>,
    pub tag: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ImageSource {
    /// An absolute path.
    Folder(PathBuf),
    /// The URL may hold a secret.
    Git { url: Value, folder: Option<String>, reference: Option<String> },
}

/// For every Dapr sidecar of its scope, and of the applications in it.
#[derive(Clone, Debug)]
pub struct DaprComponent {
    pub id: ResourceId,
    pub at: Location,
    /// By which applications ask for it, in lower case.
    pub name: String,
    /// Such as `state.redis`.
    pub type_name: String,
    pub version: String,
    pub metadata: IndexMap<String, DaprSetting>,
    /// The component that holds the secrets which `metadata` names.
    pub secret_store: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DaprSetting {
    Value(Value),
    Stored { secret: String, key: String },
}

/// A vendor's own resource written in Bicep, such as `apps/Deployment@v1`.
#[derive(Clone, Debug)]
pub struct NativeResource {
    pub id: ResourceId,
    pub origin: Origin,
    /// The id by which templates refer to it. For an Azure resource, that is its id in Azure.
    pub alias: String,
    /// The Bicep extension that it belongs to: `kubernetes`, `aws`, `gcp` or `az`.
    pub extension: String,
    pub extension_config: Value,
    pub type_name: String,
    pub api_version: String,
    pub body: Value,
    /// Only read, never written or deleted.
    pub existing: bool,
    /// Resources of this scope that must be ready first.
    pub after: Vec<ResourceId>,
}

/// A property of a resource that only its platform can supply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// A gateway's `scheme://host[:port]`.
    Url,
    /// A gateway's host name.
    Hostname,
    /// A gateway's port, a number.
    Port,
    ImageReference,
    /// A native resource as its API returns it.
    Live,
    /// What a native resource's `list*` functions return, by their names. Secret.
    Listed,
}

impl Output {
    /// First in the path of a reference that waits for the platform.
    pub const ROOT: &'static str = "outputs";

    pub fn key(self) -> &'static str {
        match self {
            Self::Url => "url",
            Self::Hostname => "hostname",
            Self::Port => "port",
            Self::ImageReference => "imageReference",
            Self::Live => "live",
            Self::Listed => "listed",
        }
    }

    /// Stands for this output of a resource until its platform has rendered it.
    pub fn of(self, id: &ResourceId) -> Value {
        Value::reference(Source::Resource(id.to_string()), [Self::ROOT, self.key()])
    }

    /// The resource, and the path within its outputs, that a reference made by [`Self::of`] means.
    pub fn named_by(reference: &Reference) -> Option<(ResourceId, &[String])> {
        let Source::Resource(id) = &reference.source else { return None };
        let (root, path) = reference.path.split_first()?;
        (root == Self::ROOT).then_some((ResourceId::parse(id)?, path))
    }
}
