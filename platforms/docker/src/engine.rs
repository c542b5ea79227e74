//! The connection to a Docker Engine, and its errors in our words.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use bollard::errors::Error;
use bollard::models::ImageInspect;
use radii_platform::net::{is_loopback, root_cause};
use radii_platform::{DriverError, naming};
use tokio::sync::{Mutex, OnceCell};

#[cfg(unix)]
const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
#[cfg(windows)]
const DEFAULT_HOST: &str = "npipe:////./pipe/docker_engine";
const GREETING_LIMIT: Duration = Duration::from_secs(10);
/// A stop answers only after its grace period, and a build after its upload. The caller of a driver
/// sets the real deadline.
const REQUEST_LIMIT: Duration = Duration::from_secs(3600);

/// Connects on first use.
#[derive(Default)]
pub(crate) struct LazyEngine(OnceCell<Engine>);

impl LazyEngine {
    pub(crate) async fn get(&self) -> Result<&Engine, DriverError> {
        self.0.get_or_try_init(Engine::connect).await
    }
}

pub(crate) struct Engine {
    pub api: bollard::Docker,
    /// Such as `linux/amd64`.
    pub platform: String,
    /// Whether it can run a container's command under an init process.
    pub has_init: bool,
    /// Whether its 127.0.0.1 is known not to be ours.
    pub is_remote: bool,
    /// By name. Many containers run one image, and it is asked about once.
    image_ids: Mutex<HashMap<String, Option<String>>>,
}

impl Engine {
    async fn connect() -> Result<Self, DriverError> {
        let host = std::env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty());
        let host = host.or_else(host_of_context).unwrap_or_else(|| DEFAULT_HOST.to_owned());
        let greeting = async {
            let api = bollard::Docker::connect_with_host(&host)?;
            // Asked only once, since the engine runs several programs to answer it.
            Ok::<_, Error>((api.version().await?, api))
        };
        let (version, api) = match tokio::time::timeout(GREETING_LIMIT, greeting).await {
            Ok(Ok(connected)) => connected,
            Ok(Err(error)) => return Err(no_engine(&host, &root_cause(&error))),
            Err(_) => return Err(no_engine(&host, "it did not reply in time")),
        };
        let address = reqwest::Url::parse(&host).ok().filter(|url| url.scheme() != "npipe");
        let name = address.as_ref().and_then(reqwest::Url::host_str);
        Ok(Self {
            api: versioned(api, version.api_version.as_deref()).with_timeout(REQUEST_LIMIT),
            platform: [version.os, version.arch].map(Option::unwrap_or_default).join("/"),
            has_init: version.components.iter().flatten().any(|it| it.name == "docker-init"),
            is_remote: name.is_some_and(|name| !is_loopback(name)),
            image_ids: Mutex::default(),
        })
    }

    pub(crate) async fn image(&self, name: &str) -> Result<Option<ImageInspect>, DriverError> {
        found(self.api.inspect_image(name).await)
    }

    /// The image that a name stood for when this command first asked.
    pub(crate) async fn first_image_id(&self, name: &str) -> Result<Option<String>, DriverError> {
        let mut known = self.image_ids.lock().await;
        if let Some(id) = known.get(name) {
            return Ok(id.clone());
        }
        let id = self.image(name).await?.and_then(|image| image.id);
        known.insert(name.to_owned(), id.clone());
        Ok(id)
    }
}

/// Speaks the older of the engine's API and the client's, which leaves it out of its paths.
fn versioned(api: bollard::Docker, of_engine: Option<&str>) -> bollard::Docker {
    let own = (api.client_version().major_version, api.client_version().minor_version);
    let numbers = |(major, minor): (&str, &str)| major.parse().ok().zip(minor.parse().ok());
    let of_engine = of_engine.and_then(|it| numbers(it.split_once('.')?));
    let (major, minor) = of_engine.map_or(own, |it| own.min(it));
    let prefix = format!("/v{major}.{minor}");
    api.with_request_modifier(move |mut request| {
        let mut parts = request.uri().clone().into_parts();
        let path = parts.path_and_query.filter(|path| !path.path().starts_with(&prefix));
        parts.path_and_query = path.and_then(|path| format!("{prefix}{path}").parse().ok());
        if parts.path_and_query.is_some()
            && let Ok(uri) = parts.try_into()
        {
            *request.uri_mut() = uri;
        }
        request
    })
}

/// The engine that `docker context use` chose, as Docker Desktop, Colima and rootless Docker do.
fn host_of_context() -> Option<String> {
    let folder = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".docker")))?;
    let text_at = |file: &str, pointer: &str| {
        let json: serde_json::Value =
            serde_json::from_slice(&std::fs::read(folder.join(file)).ok()?).ok()?;
        json.pointer(pointer)?.as_str().map(str::to_owned)
    };
    let chosen = std::env::var("DOCKER_CONTEXT").ok().filter(|name| !name.is_empty());
    let name = chosen.or_else(|| text_at("config.json", "/currentContext"))?;
    text_at(
        &format!("contexts/meta/{}/meta.json", naming::hash(&name, 64)),
        "/Endpoints/docker/Host",
    )
}

fn no_engine(host: &str, cause: &str) -> DriverError {
    DriverError::new(format!("no Docker Engine answers at {host}: {cause}")).hint(
        "start Docker or set DOCKER_HOST; to run the application without Docker, pass `-e host`",
    )
}

pub(crate) fn failure(error: Error) -> DriverError {
    match error {
        Error::DockerResponseServerError { message, .. }
        | Error::DockerStreamError { error: message } => {
            DriverError::new(format!("Docker says: {}", message.trim()))
        }
        Error::IOError { .. }
        | Error::HyperResponseError { .. }
        | Error::HyperLegacyError { .. }
        | Error::RequestTimeoutError => {
            let message = format!("the connection to Docker broke: {}", root_cause(&error));
            DriverError::new(message).hint("check that Docker is running").transient()
        }
        other => DriverError::new(format!("Docker could not be understood: {other}")),
    }
}

pub(crate) fn status(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// `None` where Docker has no such thing.
pub(crate) fn found<T>(result: Result<T, Error>) -> Result<Option<T>, DriverError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if status(&error) == Some(404) => Ok(None),
        Err(error) => Err(failure(error)),
    }
}

pub(crate) fn filter(kind: &str, value: String) -> Option<HashMap<String, Vec<String>>> {
    Some(HashMap::from([(kind.to_owned(), vec![value])]))
}
