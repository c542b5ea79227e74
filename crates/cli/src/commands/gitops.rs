//! `gitops`: follows git branches.

mod show;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use radii_bicep::Files;
use radii_engine::upkeep::Checkout;
use radii_engine::{Deleted, Engine, Failure, LoadedRecipe, RecipeRequest, RecipeSources};
use radii_gitops::{Change, Follower, Phase, Reader, Report, Settings, Source};
use radii_model::schema::CustomType;
use radii_template::Diagnostic;
use tokio_util::sync::CancellationToken;

use self::show::{described, show, table};
use super::Outcome;
use crate::config::ConnectionKind;
use crate::context::{Context, Limits};
use crate::input::read_text;
use crate::output::{self, Asks, Format, plan, printable};
use crate::sources::{Disk, is_file};
use crate::{exit, platforms};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Gitops {
    /// Follow a branch's radius-gitops-config.yaml, or change how it is followed
    Add(Box<Add>),
    /// List the followed repositories
    List,
    /// Say which commit runs, and what is wrong
    Status {
        /// The repository, as `gitops list` names it [default: all]
        name: Option<String>,
    },
    /// Make one pass now: deploy a new commit, prune, and repair drift
    Sync {
        /// The repository, as `gitops list` names it [default: all]
        name: Option<String>,
        /// Go on making passes, as `radii serve` does, until Ctrl-C
        #[arg(long, conflicts_with = "name")]
        watch: bool,
        /// How long to wait for another process's pass
        #[arg(long, default_value = "30m", value_parser = seconds)]
        timeout: u64,
    },
    /// Stop following a repository. What it deployed stays
    #[command(alias = "delete")]
    Remove {
        /// The repository, as `gitops list` names it
        name: String,
        /// Also delete what it deployed, except for data
        #[arg(long)]
        prune: bool,
    },
}

#[derive(clap::Args)]
pub struct Add {
    /// As for `git clone`
    url: String,
    /// What to call the repository [default: the last part of the URL]
    #[arg(long)]
    name: Option<String>,
    /// A branch or tag [default: the repository's default branch]
    #[arg(short, long)]
    branch: Option<String>,
    /// The folder that has the configuration file [default: the root]
    #[arg(long)]
    path: Option<String>,
    /// The time between passes
    #[arg(long, default_value = "1m", value_parser = seconds)]
    interval: u64,
    /// Give up on a file's deploy after this long
    #[arg(long, default_value = "10m", value_parser = seconds)]
    timeout: u64,
    /// NAME=TEXT or NAME=@FILE, for each file that has that parameter. It is stored encrypted
    #[arg(short, long = "parameters", alias = "parameter", value_name = "PARAMETER")]
    parameters: Vec<String>,
    /// Put the files' environments on this platform
    #[arg(long, value_name = "KIND")]
    platform: Option<String>,
    /// Read a password or token for an HTTPS repository from standard input
    #[arg(long)]
    password_stdin: bool,
}

fn seconds(text: &str) -> Result<u64, String> {
    let parsed =
        text.parse::<jiff::SignedDuration>().ok().and_then(|it| it.as_secs().try_into().ok());
    parsed
        .filter(|it| *it > 0)
        .ok_or_else(|| "write a number and a unit, such as 30s or 5m".to_owned())
}

impl Gitops {
    pub fn run(self, context: &Context) -> Outcome {
        let format = context.globals.output;
        match self {
            Self::Add(add) => add.run(context)?,
            Self::List => output::show(format, &reports(context, None)?, |all| table(all)),
            Self::Status { name } => {
                show(format, &reports(context, name.as_deref())?, name.is_some())
            }
            Self::Sync { watch: true, .. } => watch(context)?,
            Self::Sync { name, timeout, .. } => {
                let all = sync(context, name.as_deref(), Duration::from_secs(timeout))?;
                show(format, &all, name.is_some());
                let is_ready = all.iter().all(|it| it.status.phase == Phase::Ready);
                return Ok(if is_ready { exit::DONE } else { exit::FAILED });
            }
            Self::Remove { name, prune } => {
                let deleted = change(context, &Change::Remove { name: name.clone(), prune })?;
                output::show(format, &deleted, |deleted| {
                    let rest = match prune {
                        true => format!("Deleted {}.", output::counted(deleted.deleted, "object")),
                        false => "What it deployed stays.".to_owned(),
                    };
                    output::say(format_args!(
                        "{}No longer following `{name}`. {rest}",
                        plan::kept(&deleted.kept)
                    ));
                });
            }
        }
        Ok(exit::DONE)
    }
}

impl Add {
    fn run(self, context: &Context) -> Result<(), Failure> {
        let (target, mut url) = (context.target()?, self.url.trim().to_owned());
        if Checkout::is_local_address(&url) && !url.contains(':') {
            // A pass may be made from any folder.
            // On Windows a real path starts with `\\?\`, which git cannot read.
            let real = Path::new(&url).canonicalize().ok().filter(|_| cfg!(not(windows)));
            let whole = real.map_or_else(|| std::path::absolute(&url), Ok);
            url = whole.map_or(url, |it| it.to_string_lossy().into_owned());
        }
        let last =
            url.trim_end_matches(".git").trim_end_matches('/').rsplit(['/', ':', '@']).next();
        let name = self
            .name
            .unwrap_or_else(|| last.unwrap_or_default().trim_end_matches(".git").to_owned());
        let settings = Settings {
            path: self.path.unwrap_or_default(),
            group: context.globals.group.clone(),
            environment: String::new(),
            application: target.application.clone(),
            platform: self.platform,
            parameters: parameters(&self.parameters)?,
        };
        let (interval_seconds, timeout_seconds) = (self.interval, self.timeout);
        let mut source = Source {
            name: name.clone(),
            url,
            branch: self.branch,
            interval_seconds,
            timeout_seconds,
            settings,
        };
        if self.password_stdin {
            source.set_password(
                std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default().trim(),
            )?;
        }
        change(context, &Change::Add { source: Box::new(source), target })?;
        for report in reports(context, Some(&name))? {
            output::show(context.globals.output, &report, |it| {
                output::say(format_args!("Following {} as `{}`.", printable(&it.url), it.name));
                output::say(
                    "`radii serve` keeps it deployed, and `radii gitops sync` makes one pass.",
                );
            });
        }
        Ok(())
    }
}

fn parameters(arguments: &[String]) -> Result<BTreeMap<String, String>, Failure> {
    let parse = |argument: &String| {
        // The text is not repeated, since it may be a password that lost its name.
        let unnamed = || {
            Failure::new(
                "parameter",
                "a parameter has no name",
                "write `-p NAME=VALUE` or `-p NAME=@FILE`",
            )
        };
        let (name, text) = argument.split_once('=').ok_or_else(unnamed)?;
        let text = text
            .strip_prefix('@')
            .map_or_else(|| Ok(text.to_owned()), |path| read_text(Path::new(path)))?;
        Ok((name.to_owned(), text))
    };
    arguments.iter().map(parse).collect()
}

fn change(context: &Context, change: &Change) -> Result<Deleted, Failure> {
    let asks = if let Change::Remove { .. } = change { Asks::Always } else { Asks::Never };
    let control = context.control(&Limits::default(), asks);
    context.with_plane(async |plane| plane.gitops_change(change, &control).await)
}

/// All, or the one that is called `name`.
fn reports(context: &Context, name: Option<&str>) -> Result<Vec<Report>, Failure> {
    let mut all = context.with_plane(async |plane| plane.gitops_list().await)?;
    let Some(name) = name else { return Ok(all) };
    all.retain(|it| it.name.eq_ignore_ascii_case(name));
    if all.is_empty() {
        let message = format!("no repository is followed as `{name}`");
        return Err(Failure::new("not-found", message, "see `radii gitops list`"));
    }
    Ok(all)
}

fn sync(context: &Context, name: Option<&str>, timeout: Duration) -> Result<Vec<Report>, Failure> {
    let names: Vec<_> = reports(context, name)?.into_iter().map(|it| it.name).collect();
    if names.is_empty() {
        let hint = "add one with `radii gitops add URL`, or check the workspace";
        return Err(Failure::new("not-found", "no repository is followed", hint));
    }
    if context.connection()?.kind == ConnectionKind::Server {
        return sync_on_server(context, &names, timeout);
    }
    let follower = follower(context, timeout)?;
    context.with_engine(async |engine| {
        context.stop_gently();
        let mut all = Vec::new();
        for name in &names {
            all.push(follower.sync(&engine, name).await?);
        }
        Ok(all)
    })
}

/// The server's own loop makes the pass.
fn sync_on_server(
    context: &Context,
    names: &[String],
    timeout: Duration,
) -> Result<Vec<Report>, Failure> {
    names
        .iter()
        .try_for_each(|name| change(context, &Change::Wake { name: name.clone() }).map(drop))?;
    let start = std::time::Instant::now();
    while start.elapsed() < timeout {
        std::thread::sleep(Duration::from_millis(500));
        let mut all = reports(context, None)?;
        all.retain(|it| names.contains(&it.name));
        if !all.iter().any(|it| it.is_waiting) {
            return Ok(all);
        }
    }
    Err(Failure::new(
        "timeout",
        "the server has not finished the pass",
        "see `radii gitops status`",
    ))
}

fn follower(context: &Context, timeout: Duration) -> Result<Follower, Failure> {
    let control = context.control(&Limits { timeout, ..Limits::default() }, Asks::Never);
    Ok(Follower { home: context.home()?, reader: Box::new(context.disk()), control })
}

fn watch(context: &Context) -> Result<(), Failure> {
    let (follower, said) =
        (follower(context, Duration::ZERO)?, std::cell::RefCell::new(BTreeMap::new()));
    let tell = |result: Result<&Report, &Failure>| match result {
        Err(failure) => output::failure(failure, Format::Table),
        // Most passes find nothing, and say nothing.
        Ok(report) => {
            let text = described(report);
            if said.borrow_mut().insert(report.name.clone(), text.clone()).as_ref() != Some(&text) {
                output::show(context.globals.output, report, |_| output::say(text));
            }
        }
    };
    context.with_engine(async |engine| {
        context.stop_gently();
        let open = async || {
            let (catalog, store) = (engine.catalog().clone(), engine.store().clone());
            Engine::with_store(catalog, context.home()?, store, &platforms::FIRST_ENVIRONMENTS)
                .await
        };
        follower.watch(open, tell).await;
        Ok(())
    })
}

/// The loop of `radii serve`. It returns when it is cancelled.
pub async fn follow(
    open: impl AsyncFn() -> Result<Engine, Failure>,
    home: PathBuf,
    cancel: CancellationToken,
) {
    radii_gitops::follow(open, home.clone(), Box::new(Disk::new(Some(home))), cancel).await;
}

impl Reader for Disk {
    fn registry_module(&self, reference: &str) -> Result<Vec<u8>, String> {
        Files::registry_module(self, reference)
    }

    fn types(&self, path: &Path) -> Result<Vec<CustomType>, Vec<Diagnostic>> {
        crate::manifest::read(path)
    }
}

/// Like `inner`, but a recipe file that a followed repository registered is kept to that.
pub fn confined(inner: Arc<dyn RecipeSources>, home: Option<PathBuf>) -> Arc<dyn RecipeSources> {
    struct Confined(Arc<dyn RecipeSources>, Option<PathBuf>);

    impl RecipeSources for Confined {
        fn load(
            &self,
            request: &RecipeRequest<'_>,
        ) -> Result<Option<LoadedRecipe>, Vec<Diagnostic>> {
            // A caller of a server chooses its own folder's name.
            let is_ours =
                |it: &Checkout| self.1.as_ref().is_some_and(|home| it.root().starts_with(home));
            let checkout = Checkout::holding(request.folder).filter(is_ours);
            let Some(checkout) = checkout.filter(|_| is_file(request.source)) else {
                return self.0.load(request);
            };
            let path = request.folder.join(request.source);
            radii_gitops::compile_recipe(&checkout, &path, &Disk::new(self.1.clone())).map(Some)
        }
    }
    Arc::new(Confined(inner, home))
}
