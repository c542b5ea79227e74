//! `serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use radii_engine::{
    Catalog, Confinement, Engine, Failure, Grant, Grants, Guard, LoadedRecipe, RecipeRequest,
    RecipeSources, Role,
};
use radii_server::{Client, Server, Settings, Tls};
use radii_template::Diagnostic;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, LocalSet};
use tokio_util::sync::CancellationToken;

use super::{Outcome, gitops};
use crate::context::{Context, runtime_with, stop_signal};
use crate::output::{self, Format};
use crate::{exit, sources};

#[derive(Args)]
pub struct Serve {
    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7443", env = "RADII_LISTEN")]
    listen: SocketAddr,
    /// A PEM certificate chain. It is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key", env = "RADII_TLS_CERT")]
    tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert", env = "RADII_TLS_KEY")]
    tls_key: Option<PathBuf>,
    /// Listen beyond loopback without TLS, behind a proxy that has it
    #[arg(long, conflicts_with = "tls_cert")]
    plain_http: bool,
    /// The address by which clients reach it, if a proxy changes the scheme or host
    #[arg(long, value_name = "URL", env = "RADII_PUBLIC_URL")]
    public_url: Option<String>,
    /// Also take a token as /token/TOKEN in front of the path, for `rad`, which sends no header
    #[arg(long)]
    token_in_path: bool,
    /// Let templates use the server's own machine, which they otherwise cannot
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    allow: Vec<Leave>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Leave {
    /// Run workloads as its processes
    Process,
    /// Read its files: recipes, build folders and kubeconfigs
    Files,
    /// Build images from https git sources, on its Docker Engine
    Builds,
    /// Run Terraform recipes, which may do all that the server may
    Terraform,
}

/// Recipes from registries only.
struct WithoutFiles(Arc<dyn RecipeSources>);

impl RecipeSources for WithoutFiles {
    fn load(&self, request: &RecipeRequest<'_>) -> Result<Option<LoadedRecipe>, Vec<Diagnostic>> {
        if sources::is_file(request.source) {
            let what = format!("read the recipe `{}` from its own files", request.source);
            let instead = "publish it with `radii bicep publish` and name it in the registry";
            return Err(Confinement::refusal(&what, "files", instead).diagnostics);
        }
        self.0.load(request)
    }
}

impl Serve {
    pub fn run(self, context: &Context) -> Outcome {
        if !self.listen.ip().is_loopback() && self.tls_cert.is_none() && !self.plain_http {
            let message = format!(
                "on {}, tokens and secrets would cross the network in the clear",
                self.listen
            );
            let hint =
                "give `--tls-cert` and `--tls-key`, or `--plain-http` behind a proxy that has TLS";
            return Err(Failure::new("tls", message, hint));
        }
        self.public_url.iter().try_for_each(|it| Client::check_url(it).map(drop))?;
        let runtime = runtime_with(|it| it.thread_stack_size(radii_server::STACK_SIZE))?;
        let served = runtime.block_on(self.serve(context));
        runtime.shutdown_background();
        served.map(|()| exit::DONE)
    }

    fn confinement(&self) -> Confinement {
        let allows = |it| self.allow.contains(&it);
        Confinement {
            runs_processes: allows(Leave::Process),
            reads_files: allows(Leave::Files),
            builds_images: allows(Leave::Builds),
            runs_terraform: allows(Leave::Terraform),
        }
    }

    async fn serve(self, context: &Context) -> Result<(), Failure> {
        let confinement = Arc::new(self.confinement());
        let tls = self
            .tls_cert
            .zip(self.tls_key)
            .map(|(chain, key)| Tls::load(chain, key))
            .transpose()?;
        let (Catalog { platforms, mut recipes }, home) = (context.catalog(), context.home()?);
        if !confinement.reads_files {
            recipes = gitops::confined(Arc::new(WithoutFiles(recipes)), Some(home.clone()));
        }
        let engine = context.open_engine(Catalog { platforms, recipes }).await?;
        let failed = |error| {
            let message = format!("cannot listen on {}: {error}", self.listen);
            Failure::new("port", message, "choose another address with `--listen`")
        };
        let listener = TcpListener::bind(self.listen).await.map_err(failed)?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().map_err(failed)?);

        radii_server::log_as_json();
        let stop = context.cancel.clone();
        tokio::spawn(async move {
            stop_signal().await;
            stop.cancel();
            stop_signal().await;
            std::process::exit(exit::FAILED.into());
        });
        match context.globals.output {
            Format::Json => output::verbatim(serde_json::json!({ "url": url })),
            _ => output::say(format_args!(
                "Listening on {url}. `radii access token create` makes a token for it."
            )),
        }
        let following = follow(engine.clone(), confinement.clone(), home, context.cancel.clone());
        let settings = Settings {
            confinement,
            tls,
            public_url: self.public_url,
            token_in_path: self.token_in_path,
        };
        Server::new(engine.clone(), settings, context.cancel.clone()).serve(listener).await;
        let _ = following.await;
        engine.close().await;
        Ok(())
    }
}

/// GitOps deploys as an operator, and is kept from the machine like any other.
fn follow(
    engine: Engine,
    confinement: Arc<Confinement>,
    home: PathBuf,
    stop: CancellationToken,
) -> JoinHandle<()> {
    let guard =
        Arc::new(Guard { grants: Grants(vec![Grant::everywhere(Role::Operator)]), confinement });
    tokio::task::spawn_blocking(move || {
        let open = async || engine.guarded(guard.clone()).await;
        Handle::current().block_on(LocalSet::new().run_until(gitops::follow(open, home, stop)));
    })
}
