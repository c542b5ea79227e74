//! A workload: containers that are placed, started and replaced together.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use radii_template::{Location, Object, Origin, Value};

use super::{Access, Application, Extension, ScopedId, SecretEntry, Written};
use crate::ResourceId;

#[derive(Clone, Debug)]
pub struct Workload {
    pub id: ResourceId,
    pub at: Location,
    /// The absolute path of the folder whose file declared it.
    pub folder: PathBuf,
    /// Never empty. The first is the main one; all share one network address and `localhost`.
    pub containers: Vec<Container>,
    /// Run to completion, in order, before the others start.
    pub init_containers: Vec<Container>,
    pub volumes: Vec<Volume>,
    /// `None` means one, or whatever a scaler has set since.
    pub replicas: Option<Written<u32>>,
    pub autoscaling: Option<Written<Autoscaling>>,
    /// `None` means [`Restart::Always`].
    pub restart: Option<Written<Restart>>,
    pub schedule: Option<Written<Schedule>>,
    pub scale_to_zero: Option<Location>,
    pub dapr: Option<Written<Dapr>>,
    /// Radius's `identity` block.
    pub identity: Option<Written<Object>>,
    pub grants: Vec<Written<Grant>>,
    /// The workloads that it talks to, directly or as the makings of a datastore. May form cycles.
    pub calls: Vec<ScopedId>,
    /// The application's, then its own: later ones win.
    pub punch_through: Vec<PunchThrough>,
    pub extensions: Vec<Extension>,
}

impl Workload {
    pub fn replica_count(&self) -> u32 {
        self.replicas.as_ref().map_or(1, |replicas| replicas.value)
    }

    pub fn restart_policy(&self) -> Restart {
        self.restart.as_ref().map_or(Restart::Always, |restart| restart.value)
    }

    /// Whether a deploy runs it to its end, on a platform that keeps any restart policy as written.
    pub fn runs_once(&self) -> bool {
        let serves = |it: &Container| !it.ports.is_empty() || it.readiness.is_some();
        self.restart_policy() != Restart::Always
            && self.schedule.is_none()
            && !self.containers.first().is_some_and(serves)
    }

    /// Whether an update must stop the old containers before it starts the new ones.
    pub fn has_single_writer_volume(&self) -> bool {
        self.volumes.iter().any(|volume| {
            matches!(volume.source, VolumeSource::Persistent { access: Access::ReadWriteOnce, .. })
        })
    }

    /// The resources of its application that had better be ready first: those that it calls, and
    /// every native, since it may use one by its name alone, which leaves no reference.
    pub fn needs<'a>(
        &'a self,
        application: &'a Application,
    ) -> impl Iterator<Item = &'a ResourceId> {
        self.callees(application).chain(application.natives.iter().map(|it| &it.id))
    }

    /// The workloads of its own application that it calls.
    pub fn callees<'a>(
        &'a self,
        application: &'a Application,
    ) -> impl Iterator<Item = &'a ResourceId> {
        self.calls.iter().filter(|it| it.scope == application.scope).map(|it| &it.id)
    }

    /// Init containers first.
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }
}

#[derive(Clone, Debug)]
pub struct Container {
    /// Unique in its workload, as written.
    pub name: String,
    pub at: Location,
    /// The name by which peers reach its ports, in lower case.
    pub host_name: String,
    pub image: Value,
    pub pull: Option<Written<Pull>>,
    /// Replaces the image's entry point, and drops its default arguments.
    pub command: Option<Written<Vec<Value>>>,
    /// Replaces the image's default arguments.
    pub args: Option<Written<Vec<Value>>>,
    pub working_dir: Option<Written<Value>>,
    /// Complete: connection variables are in, names are unique, and `$(NAME)` is expanded unless
    /// `NAME` is a [`Setting::Existing`].
    pub env: Vec<Variable>,
    pub ports: Vec<Port>,
    pub requests: Option<Written<Size>>,
    pub limits: Option<Written<Size>>,
    pub readiness: Option<Written<Probe>>,
    pub liveness: Option<Written<Probe>>,
    pub mounts: Vec<Mount>,
}

impl Container {
    /// For platforms that reserve what they cap: each limit, or else the request.
    pub fn reserved_size(&self) -> Size {
        let written = || [&self.limits, &self.requests].into_iter().flatten();
        Size {
            millicores: written().find_map(|it| it.value.millicores),
            memory_mib: written().find_map(|it| it.value.memory_mib),
        }
    }

    /// Where its size is written, or would be.
    pub fn size_at(&self) -> &Location {
        self.limits.as_ref().or(self.requests.as_ref()).map_or(&self.at, |it| &it.at)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pull {
    Always,
    IfNotPresent,
    Never,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    pub setting: Setting,
    pub at: Location,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    /// Text. If it has a secret, it belongs in the platform's secret store.
    Value(Value),
    /// A key of one of our secret stores, and its text.
    Stored { store: ScopedId, key: String, value: Value },
    /// A key of a secret that the platform already holds.
    Existing { secret: String, key: String },
}

impl Setting {
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Value(value) | Self::Stored { value, .. } => Some(value),
            Self::Existing { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub name: String,
    pub at: Location,
    /// What the process listens on.
    pub container_port: u16,
    /// What peers call.
    pub port: u16,
    pub protocol: Protocol,
    /// Such as `http` or `redis`, for the URLs that are shown.
    pub scheme: Option<String>,
}

impl Port {
    pub fn is_http2(&self) -> bool {
        self.name.eq_ignore_ascii_case("grpc")
    }

    /// The scheme to show in an endpoint's URL.
    pub fn url_scheme(&self) -> &str {
        match (&self.scheme, self.protocol, self.name.as_str()) {
            (Some(scheme), ..) => scheme,
            (None, Protocol::Udp, _) => "udp",
            (None, _, name @ ("https" | "tcp" | "grpc" | "redis" | "postgresql")) => name,
            (None, ..) => "http",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
}

impl Protocol {
    /// In lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub millicores: Option<u32>,
    pub memory_mib: Option<u32>,
}

/// Defaults are filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub check: Check,
    pub initial_delay: Duration,
    pub period: Duration,
    pub timeout: Duration,
    pub failure_threshold: u32,
    pub success_threshold: u32,
    pub termination_grace: Option<Duration>,
}

impl Probe {
    /// How long after its start a container that still fails this probe has failed for good.
    pub fn patience(&self) -> Duration {
        const LEAST: Duration = Duration::from_secs(5);
        let tries = self.failure_threshold.saturating_add(self.success_threshold.saturating_sub(1));
        self.initial_delay.saturating_add(self.period.saturating_mul(tries).max(LEAST))
    }
}

/// Ports are the container's own, and need not be among its declared ones.
#[derive(Clone, Debug, PartialEq)]
pub enum Check {
    /// Passes on a status from 200 to 399. Certificates are not verified.
    Http {
        port: u16,
        path: String,
        https: bool,
        headers: Object,
    },
    Tcp {
        port: u16,
    },
    Exec {
        command: Vec<Value>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    /// The name of one of the workload's volumes.
    pub volume: String,
    pub path: String,
    pub at: Location,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    pub name: String,
    pub at: Location,
    pub source: VolumeSource,
}

#[derive(Clone, Debug, PartialEq)]
pub enum VolumeSource {
    /// Empty at the start, shared by one replica's containers, and gone with them.
    Scratch {
        memory: bool,
    },
    Persistent {
        volume: ScopedId,
        access: Access,
    },
    /// One file for each key of one of our secret stores.
    Secret {
        store: ScopedId,
        entries: IndexMap<String, SecretEntry>,
    },
    /// One file for each key of a secret that the platform already holds.
    ExistingSecret {
        secret: String,
    },
    /// Radius's `azure.com.keyvault` volume, with its properties.
    KeyVault {
        properties: Object,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restart {
    Always,
    OnFailure,
    Never,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Autoscaling {
    /// The least is the workload's `replicas`.
    pub max_replicas: u32,
    pub metrics: Vec<Metric>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub kind: MetricKind,
    pub target: MetricTarget,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MetricKind {
    Cpu,
    Memory,
    Custom(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MetricTarget {
    /// Per cent of the request.
    AverageUtilization(u32),
    AverageValue(u32),
    Value(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    /// Five fields.
    pub cron: String,
    pub time_zone: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dapr {
    pub app_id: String,
    pub app_port: Option<u16>,
    pub config: Option<String>,
    pub protocol: Option<String>,
}

/// Cloud roles that a connection asks for on its source.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub target: Value,
    pub kind: String,
    pub roles: Vec<String>,
}

/// `runtimes` or `platformOptions`, keyed by the platform's kind.
#[derive(Clone, Debug)]
pub struct PunchThrough {
    pub options: Object,
    pub origin: Origin,
}
