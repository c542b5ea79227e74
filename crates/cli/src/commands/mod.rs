//! The commands, one file for each noun.

mod access;
mod app;
mod bicep;
mod check;
mod compare;
mod credential;
mod dashboard;
mod deploy;
mod doctor;
mod env;
pub mod gitops;
mod group;
mod import;
mod init;
mod recipe;
mod resource;
mod resource_type;
mod run;
mod serve;
mod state;
mod workspace;

use clap::{CommandFactory, Subcommand};
use radii_engine::{Deleted, Failure};

use crate::context::Context;
use crate::exit;
use crate::output::{self, Format, counted, plan};

/// A command's exit code, or why it failed.
type Outcome = Result<u8, Failure>;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Write a first app.bicep
    Init(init::Init),
    /// Write Bicep for an application that exists already
    #[command(subcommand)]
    Import(import::Import),
    /// Say which platforms a file fits, and what each costs
    Compare(compare::Compare),
    /// Check that an environment can be deployed to
    Doctor(doctor::Doctor),
    /// Say what is wrong with a file, and what each platform makes of it
    Check(check::Check),
    /// Print the native objects that a file becomes
    Render(check::Render),
    /// Say what a deploy would change
    Plan(deploy::Plan),
    /// Deploy a file, and wait until it serves
    Deploy(deploy::Deploy),
    /// Deploy a file and follow its logs; Ctrl-C takes it down again
    Run(run::Run),
    /// Look at, roll back and delete applications
    #[command(subcommand, visible_alias = "application")]
    App(app::App),
    /// Look at, reach into and delete single resources
    #[command(subcommand)]
    Resource(resource::Resource),
    /// Manage environments, each of which is one platform
    #[command(subcommand, visible_alias = "environment")]
    Env(env::Env),
    /// Manage an environment's recipes
    #[command(subcommand)]
    Recipe(recipe::Recipe),
    /// Look at and delete recipe packs
    #[command(subcommand)]
    RecipePack(recipe::RecipePack),
    /// Manage custom resource types
    #[command(subcommand, visible_alias = "rt")]
    ResourceType(resource_type::ResourceType),
    /// Manage the stored logins to clouds
    #[command(subcommand)]
    Credential(credential::Credential),
    /// Manage resource groups
    #[command(subcommand)]
    Group(group::Group),
    /// Manage workspaces, which say where the state is, and hold a default group and environment
    #[command(subcommand)]
    Workspace(workspace::Workspace),
    /// Run the API and the dashboard for a team
    Serve(serve::Serve),
    /// Manage who may use a server, and see what they did
    #[command(subcommand)]
    Access(access::Access),
    /// Show environments, applications and their graphs in a browser
    Dashboard(dashboard::Dashboard),
    /// Deploy what a git branch says
    #[command(subcommand)]
    Gitops(gitops::Gitops),
    /// Back up, move and re-key the store
    #[command(subcommand)]
    State(state::State),
    /// Compile, evaluate and publish Bicep
    #[command(subcommand)]
    Bicep(bicep::Bicep),
    /// Print the version, and the platforms in this build
    Version {
        /// Accepted as in `rad`. There is no other component to ask
        #[arg(long, hide = true)]
        cli: bool,
    },
    /// Print a completion script for a shell
    Completion {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Outcome {
        let only = match (context.globals.output, &self) {
            (Format::Table | Format::Json, _)
            | (Format::Mermaid | Format::Dot, Self::App(app::App::Graph { .. }))
            | (Format::Sarif, Self::Check(_))
            | (Format::Markdown, Self::Plan(_)) => None,
            (Format::Mermaid | Format::Dot, _) => Some("app graph"),
            (Format::Sarif, _) => Some("check"),
            (Format::Markdown, _) => Some("plan"),
        };
        if let Some(only) = only {
            let message = format!("only `radii {only}` has that form of output");
            crate::Cli::command().error(clap::error::ErrorKind::InvalidValue, message).exit();
        }
        match self {
            Self::Init(command) => command.run(context),
            Self::Import(command) => command.run(context),
            Self::Compare(command) => command.run(context),
            Self::Doctor(command) => command.run(context),
            Self::Check(command) => command.run(context),
            Self::Render(command) => command.run(context),
            Self::Plan(command) => command.run(context),
            Self::Deploy(command) => command.run(context),
            Self::Run(command) => command.run(context),
            Self::App(command) => command.run(context),
            Self::Resource(command) => command.run(context),
            Self::Env(command) => command.run(context),
            Self::Recipe(command) => command.run(context),
            Self::RecipePack(command) => command.run(context),
            Self::ResourceType(command) => command.run(context),
            Self::Credential(command) => command.run(context),
            Self::Group(command) => command.run(context),
            Self::Workspace(command) => command.run(context),
            Self::Serve(command) => command.run(context),
            Self::Access(command) => command.run(context),
            Self::Dashboard(command) => command.run(context),
            Self::Gitops(command) => command.run(context),
            Self::State(command) => command.run(context),
            Self::Bicep(command) => command.run(context),
            Self::Version { .. } => {
                let version = env!("CARGO_PKG_VERSION");
                let kinds: Vec<_> =
                    crate::platforms::all().iter().map(|platform| platform.kind()).collect();
                let shown = serde_json::json!({ "version": version, "platforms": kinds });
                output::show(context.globals.output, &shown, |_| {
                    output::say(format_args!("radii {version} ({})", kinds.join(", ")))
                });
                Ok(exit::DONE)
            }
            Self::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "radii", &mut script);
                output::say(String::from_utf8_lossy(&script).trim_end());
                Ok(exit::DONE)
            }
        }
    }
}

/// `what` is the thing that was deleted. `again` is the command that would take the rest.
fn report_deleted(context: &Context, deleted: &Deleted, what: impl std::fmt::Display, again: &str) {
    output::show(context.globals.output, deleted, |deleted| {
        let objects = counted(deleted.deleted, "object");
        if deleted.kept.is_empty() {
            return output::say(format_args!("Deleted {what} ({objects})."));
        }
        output::say(format_args!(
            "Deleted {what} ({objects}), except:\n{}",
            plan::kept(&deleted.kept).trim_end()
        ));
        output::say(format_args!("These stay on record. To destroy them too: {again}"));
    });
}

/// Deleting what is not there succeeds, so that a delete that was cut off can be repeated.
fn report_absent(context: &Context, failure: &Failure) -> u8 {
    for diagnostic in &failure.diagnostics {
        output::note(format_args!("Nothing to delete: {}.", diagnostic.message));
    }
    output::show(context.globals.output, &Deleted::default(), |_| ());
    exit::DONE
}
