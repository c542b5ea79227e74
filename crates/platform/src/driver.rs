//! The I/O for one API.
//!
//! Any call may be cut off at any `.await`, by a time limit or by the death of the process, and may
//! be made again with the same [`Instance`]. The engine retries [`DriverError::transient`] errors,
//! and masks the instance's secrets in all text that a driver returns.

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use radii_template::{Value, value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::NativeObject;

pub type Outputs = serde_json::Map<String, serde_json::Value>;

/// One may serve a command's work on an environment and on that environment's applications.
#[async_trait]
pub trait Driver: Send + Sync {
    /// Called once, before anything else: is the API there, and is it the right one?
    async fn connect(&self) -> Result<(), DriverError>;

    /// Reads exactly this instance: by its outputs or, if a `put` was cut off, by its name or token.
    async fn read(&self, instance: &Instance) -> Result<Option<Live>, DriverError>;

    /// Reads whatever stands in the place of an object that we have no record of.
    async fn find(&self, instance: &Instance) -> Result<Option<Live>, DriverError> {
        self.read(instance).await
    }

    /// What `put` would do within an object that is [`crate::Lifecycle::rehearsed`]. Changes nothing.
    async fn rehearse(&self, _instance: &Instance) -> Result<Rehearsal, DriverError> {
        Ok(Rehearsal::default())
    }

    /// Slow work that disturbs nothing, such as pulling an image. Comes before every `put`, and
    /// before the old instance is stopped.
    async fn prepare(&self, _instance: &Instance, _: &dyn Progress) -> Result<(), DriverError> {
        Ok(())
    }

    /// Creates the instance, or updates it if `previous` is what was last sent for it. Returns once
    /// its outputs exist. Repeating it with the same token makes nothing twice.
    async fn put(
        &self,
        instance: &Instance,
        previous: Option<&Instance>,
        progress: &dyn Progress,
    ) -> Result<Outputs, DriverError>;

    /// Returns once the instance serves, or fails at the first conclusive sign that it will not,
    /// with the platform's reason and the last log lines. The engine sets the deadline.
    async fn wait(&self, _instance: &Instance, _: &dyn Progress) -> Result<(), DriverError> {
        Ok(())
    }

    /// The last log lines or events, for when the deadline passed in `wait`.
    async fn explain(&self, _instance: &Instance) -> Vec<String> {
        Vec::new()
    }

    /// What a ready instance's containers run, by their names in the model, as references that
    /// cannot move (`repository@sha256:…`). Rollback and promotion deploy these. Leave out an image
    /// that has no such reference.
    async fn images(&self, _instance: &Instance) -> BTreeMap<String, String> {
        BTreeMap::new()
    }

    /// The engine has just read the instance and found it ours; its outputs are those of that read.
    async fn delete(&self, instance: &Instance, _: &dyn Progress) -> Result<Deletion, DriverError>;

    /// With `follow`, returns when the instance is gone.
    async fn logs(
        &self,
        instance: &Instance,
        _request: &LogRequest,
        _sink: LogSink<'_>,
    ) -> Result<(), DriverError> {
        Err(DriverError::new(format!("{} has no logs", instance.object.key)))
    }

    /// Returns the command's exit code.
    async fn exec(&self, instance: &Instance, _request: ExecRequest) -> Result<i32, DriverError> {
        Err(DriverError::new(format!("no command can be run in {}", instance.object.key)))
    }

    /// Opens one connection to a container's own port.
    async fn dial(&self, instance: &Instance, _port: u16) -> Result<Box<dyn Duplex>, DriverError> {
        Err(DriverError::new(format!("no port of {} can be forwarded", instance.object.key))
            .hint("give the container a gateway, or call it from inside its network"))
    }
}

/// One incarnation of a native object. Nothing in it is deferred.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub object: NativeObject,
    /// From 1; each replacement has a higher one.
    pub generation: u64,
    /// For idempotency: 32 hex digits, journalled before the call and new for each distinct write.
    pub token: String,
    /// The value of our ownership tag.
    pub mark: String,
    /// From the last `put` or adoption; empty before. May hold secrets.
    pub outputs: Outputs,
}

impl Instance {
    /// An output by which a driver says, with `false`, that an object which may hold data has none.
    pub const HOLDS_DATA: &'static str = "$holdsData";

    /// An output that says when a rehearsed object was last sent, in milliseconds since 1970. A
    /// command does not rehearse what it has sent itself, since some modules never settle.
    pub const SENT_AT: &'static str = "$sentAt";

    /// One that has not been sent yet, with a new token.
    pub fn new(object: NativeObject, generation: u64, mark: &str) -> Self {
        let token = uuid::Uuid::new_v4().simple().to_string();
        Self { object, generation, token, mark: mark.to_owned(), outputs: Outputs::new() }
    }

    /// The body, with its secrets in the clear.
    pub fn body<T: DeserializeOwned>(&self) -> Result<T, DriverError> {
        self.typed(&self.object.body)
    }

    pub fn settings<T: DeserializeOwned>(&self) -> Result<T, DriverError> {
        self.record(&self.object.settings)
    }

    pub fn readiness<T: DeserializeOwned>(&self) -> Result<T, DriverError> {
        self.record(&self.object.readiness)
    }

    /// What a platform left unset reads as a record with no fields.
    fn record<T: DeserializeOwned>(&self, value: &Value) -> Result<T, DriverError> {
        if value.is_null() { self.typed(&value!({})) } else { self.typed(value) }
    }

    pub fn output_text(&self, name: &str) -> Option<&str> {
        self.outputs.get(name)?.as_str()
    }

    fn typed<T: DeserializeOwned>(&self, value: &Value) -> Result<T, DriverError> {
        let refuse = |cause: &dyn fmt::Display| {
            DriverError::new(format!("{} is not well formed: {cause}", self.object.key))
                .hint("check the punch-through of its resource")
        };
        let json = value.reveal().ok_or_else(|| refuse(&"a value is not known yet"))?;
        serde_json::from_value(json).map_err(|error| refuse(&error))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rehearsal {
    /// One line for each, such as "create aws_s3_bucket.files".
    pub changes: Vec<String>,
    pub destroys_data: bool,
}

/// An object as the API shows it now.
#[derive(Clone, Debug)]
pub struct Live {
    pub mark: Mark,
    /// As `put` would return them.
    pub outputs: Outputs,
    /// In the shape of the request, if it can change under us. The engine compares the fields that
    /// it sent and no others; lists of objects with a `name` are matched by it.
    pub body: Option<serde_json::Value>,
    /// Other reasons to send it again, such as "its sources changed". An immutable object is
    /// replaced.
    pub stale: Vec<String>,
    pub health: Health,
}

impl Live {
    /// Healthy, and with nothing to compare.
    pub fn new(mark: Mark, outputs: Outputs) -> Self {
        Self { mark, outputs, body: None, stale: Vec::new(), health: Health::Ready }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// The value of its [`crate::Owner::MARK`] tag.
    Marked(String),
    /// It could carry the tag, and does not.
    Unmarked,
    /// Its API has no tags.
    Unmarkable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// Serving, or finished as it should.
    Ready,
    /// Not now, but the platform is still trying. A deploy waits for it.
    Unready(String),
    /// It will not recover by itself. A deploy sends it again, or replaces it if it is immutable.
    Stopped(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Deletion {
    Done,
    /// Not possible yet, for this reason. It stays on record, and a later command tries again.
    Pending(String),
}

#[async_trait]
pub trait Progress: Send + Sync {
    /// What is being done or waited for now, in a few words.
    fn status(&self, text: &str);

    /// Something that the user should know although the call succeeds.
    fn warn(&self, text: &str);

    /// Whether the user has allowed this command to destroy data.
    fn may_delete_data(&self) -> bool {
        false
    }

    /// Puts outputs on record now, so that they outlive a call that fails or is cut off.
    async fn keep(&self, _instance: &Instance, _outputs: &Outputs) -> Result<(), DriverError> {
        Ok(())
    }

    /// Returns when the call should end. One on a rehearsed object then gets time to do so.
    async fn stopping(&self) {
        std::future::pending().await
    }
}

/// For a call whose progress nobody watches.
pub struct Quiet;

impl Progress for Quiet {
    fn status(&self, _: &str) {}

    fn warn(&self, _: &str) {}
}

pub type LogSink<'a> = &'a (dyn Fn(LogLine) + Send + Sync);

#[derive(Clone, Debug, Default)]
pub struct LogRequest {
    /// One of the object's containers; `None` means all.
    pub container: Option<String>,
    /// For an object that runs several replicas; `None` means all.
    pub replica: Option<u32>,
    pub follow: bool,
    /// Start this many lines before the end.
    pub tail: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    pub container: String,
    pub replica: u32,
    /// Without its line end.
    pub text: String,
}

pub struct ExecRequest {
    pub container: String,
    pub replica: Option<u32>,
    pub command: Vec<String>,
    /// Columns and rows, if the command gets a terminal.
    pub terminal: Option<(u16, u16)>,
    pub stdin: Box<dyn AsyncRead + Send + Unpin>,
    pub stdout: Box<dyn AsyncWrite + Send + Unpin>,
    pub stderr: Box<dyn AsyncWrite + Send + Unpin>,
}

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DriverError {
    /// The cause, in lower case. The engine says which resource and what it was doing.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
    /// The last lines of the log, oldest first.
    pub logs: Vec<String>,
    /// Trying again may help.
    pub transient: bool,
}

impl DriverError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, logs: Vec::new(), transient: false }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn logs(self, logs: Vec<String>) -> Self {
        Self { logs, ..self }
    }

    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for DriverError {}
