//! What every command starts from: the common flags, the home folder, the workspace and the engine.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use radii_engine::{Catalog, Control, Engine, Failure, Target};
use radii_server::{Client, Login, Plane};
use radii_store::Store;
use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

use crate::config::{Config, Connection, ConnectionKind, Workspace};
use crate::output::{Asks, Format, Terminal};
use crate::sources::Disk;
use crate::{output, platforms};

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Globals {
    /// The environment, by name or id
    #[arg(short, long, global = true, value_name = "NAME")]
    pub environment: Option<String>,
    /// The application, by name or id
    #[arg(short, long, global = true, value_name = "NAME")]
    pub application: Option<String>,
    /// The resource group
    #[arg(short, long, global = true, value_name = "NAME")]
    pub group: Option<String>,
    /// The workspace, which supplies the default group and environment
    #[arg(short, long, global = true, value_name = "NAME")]
    pub workspace: Option<String>,
    /// The form of the result
    #[arg(short, long, global = true, value_enum, ignore_case = true, default_value_t)]
    pub output: Format,
    /// Do not ask before deleting or rolling back. It never destroys data
    #[arg(short, long, global = true)]
    pub yes: bool,
    /// The workspaces file [default: RADII_HOME/config.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

// The flags of a command that changes things. A doc comment would become its help.
#[derive(Args, Clone)]
pub struct Limits {
    /// Give up after this long, such as 90s or 10m
    #[arg(long, default_value = "10m", value_parser = duration)]
    pub timeout: Duration,
    /// Take the place of a command that is stuck, instead of waiting for it
    #[arg(long, alias = "force")]
    pub take_over: bool,
    /// Allow volumes and databases to be destroyed
    #[arg(long)]
    pub delete_data: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(600), take_over: false, delete_data: false }
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    let parsed =
        text.parse::<jiff::SignedDuration>().ok().and_then(|it| Duration::try_from(it).ok());
    parsed.ok_or_else(|| "write a number and a unit, such as 90s, 10m or 1h30m".to_owned())
}

pub struct Context {
    pub globals: Globals,
    /// Cancelled by Ctrl-C, once an engine is running.
    pub cancel: CancellationToken,
}

impl Context {
    pub fn new(globals: Globals) -> Self {
        Self { globals, cancel: CancellationToken::new() }
    }

    pub fn home(&self) -> Result<PathBuf, Failure> {
        let named =
            std::env::var_os("RADII_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let home = named
            .or_else(|| Some(std::env::home_dir()?.join(".radii")))
            .and_then(|it| std::path::absolute(it).ok());
        home.ok_or_else(|| {
            Failure::new("home", "there is no home folder to keep the state in", "set RADII_HOME")
        })
    }

    pub fn config_path(&self) -> Result<PathBuf, Failure> {
        self.globals.config.clone().map_or_else(|| Ok(self.home()?.join("config.yaml")), Ok)
    }

    pub fn config(&self) -> Result<Config, Failure> {
        Config::load(&self.config_path()?)
    }

    /// Changes the workspace in use, and saves it.
    pub fn update_workspace(&self, change: impl FnOnce(&mut Workspace)) -> Result<(), Failure> {
        let mut config = self.config()?;
        let name = config.find(self.globals.workspace.as_deref())?;
        change(config.workspaces.items.entry(name).or_default());
        config.save(&self.config_path()?)
    }

    pub fn target(&self) -> Result<Target, Failure> {
        let config = self.config()?;
        let name = config.find(self.globals.workspace.as_deref())?;
        let workspace = config.workspaces.items.get(&name).cloned().unwrap_or_default();
        let mut default_environment = workspace.environment();
        if self.globals.group.is_some() {
            // The workspace's environment by name, in the group that was asked for.
            default_environment = default_environment.rsplit('/').next().unwrap_or_default();
        }
        Ok(self.target_in(workspace.group(), default_environment))
    }

    /// For commands that read neither configuration nor state.
    pub fn offline_target(&self) -> Target {
        self.target_in("default", "default")
    }

    fn target_in(&self, group: &str, default_environment: &str) -> Target {
        Target {
            group: self.globals.group.clone().unwrap_or_else(|| group.to_owned()),
            environment: self.globals.environment.clone(),
            default_environment: default_environment.to_owned(),
            application: self.globals.application.clone(),
        }
    }

    pub fn disk(&self) -> Disk {
        Disk::new(self.home().ok())
    }

    pub fn catalog(&self) -> Catalog {
        let recipes = crate::commands::gitops::confined(Arc::new(self.disk()), self.home().ok());
        Catalog { platforms: platforms::all(), recipes }
    }

    pub fn control(&self, limits: &Limits, asks: Asks) -> Control {
        let user = ["USER", "USERNAME"]
            .iter()
            .find_map(|name| std::env::var(name).ok())
            .unwrap_or_else(|| "someone".into());
        let now = jiff::Timestamp::now().strftime("%F %T UTC");
        Control {
            observer: Arc::new(Terminal::new(asks, self.globals.yes)),
            cancel: self.cancel.clone(),
            timeout: limits.timeout,
            holder: format!("{user} (process {}, since {now})", std::process::id()),
            adopt: false,
            delete_data: limits.delete_data,
            wait: true,
            take_over: limits.take_over,
        }
    }

    /// That of the workspace in use.
    pub fn connection(&self) -> Result<Connection, Failure> {
        let mut config = self.config()?;
        let name = config.find(self.globals.workspace.as_deref())?;
        Ok(config.workspaces.items.remove(&name).unwrap_or_default().connection)
    }

    /// `RADII_DATABASE_URL` takes the place of the store of any workspace but a server's.
    pub async fn open_store(&self) -> Result<Store, Failure> {
        let (connection, key) = (self.connection()?, variable("RADII_STATE_KEY"));
        let store = match (connection.kind, variable("RADII_DATABASE_URL")) {
            (ConnectionKind::Server, _) => {
                let message =
                    "this command works on the store itself, and the workspace is a server";
                let hint = "run it where the server runs, or choose another workspace with `-w`";
                return Err(Failure::new("workspace", message, hint));
            }
            (_, Some(url)) => Store::connect(&url, key.as_deref()).await,
            (ConnectionKind::Postgres, None) => {
                Store::connect(connection.address()?, key.as_deref()).await
            }
            (ConnectionKind::Local, None) => Store::open(&self.home()?, key.as_deref()).await,
        };
        Ok(store?)
    }

    pub async fn open_engine(&self, catalog: Catalog) -> Result<Engine, Failure> {
        let (home, store) = (self.home()?, self.open_store().await?);
        Engine::with_store(catalog, home, store, &platforms::FIRST_ENVIRONMENTS).await
    }

    /// Opens the store and runs `work` with it.
    pub fn with_engine<T>(
        &self,
        work: impl AsyncFnOnce(Rc<Engine>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        block_on(async {
            let engine = Rc::new(self.open_engine(self.catalog()).await?);
            let result = work(engine.clone()).await;
            engine.close().await;
            result
        })
    }

    /// Runs `work` with the workspace's engine, whether that is here or on a server.
    pub fn with_plane<T>(
        &self,
        work: impl AsyncFnOnce(Rc<Plane>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let connection = self.connection()?;
        if connection.kind != ConnectionKind::Server {
            return self
                .with_engine(async |it| work(Rc::new(Plane::Local(Engine::clone(&it)))).await);
        }
        block_on(async {
            let (url, authorities) = (connection.address()?, connection.ca_file.as_deref());
            work(Rc::new(Plane::Remote(Client::new(url, authorities, Login::from_variables()?)?)))
                .await
        })
    }

    /// From here on the first Ctrl-C cancels the command, and the second ends the process.
    pub fn stop_gently(&self) {
        let cancel = self.cancel.clone();
        tokio::spawn(async move {
            stop_signal().await;
            output::note("stopping; press Ctrl-C again to quit at once");
            cancel.cancel();
            stop_signal().await;
            std::process::exit(crate::exit::FAILED.into());
        });
    }
}

/// An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|it| !it.is_empty())
}

fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = runtime()?;
    let result = tokio::task::LocalSet::new().block_on(&runtime, work);
    // A read of standard input may still be waiting for a line that never comes.
    runtime.shutdown_background();
    result
}

pub fn runtime() -> Result<Runtime, Failure> {
    runtime_with(|it| it.worker_threads(2))
}

pub fn runtime_with(adjust: impl FnOnce(&mut Builder) -> &mut Builder) -> Result<Runtime, Failure> {
    // An error only means that it is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let built = adjust(Builder::new_multi_thread().enable_all()).build();
    built.map_err(|error| {
        Failure::new(
            "system",
            format!("cannot start: {error}"),
            "check the limits on threads and open files",
        )
    })
}

pub async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        return tokio::select! {
            Ok(()) = tokio::signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
