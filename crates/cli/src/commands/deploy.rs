//! `plan` and `deploy`.

use std::collections::BTreeMap;

use clap::Args;
use radii_engine::{Control, DeployOptions, Deployed, Deployment, Failure};
use radii_template::Diagnostic;

use super::Outcome;
use crate::config::ConnectionKind;
use crate::context::{Context, Limits, variable};
use crate::exit;
use crate::input::FileArgs;
use crate::output::{self, Asks, BOLD, CYAN, Format, plan};
use crate::sources::Disk;

// What `plan`, `deploy` and `run` have in common. A doc comment would become their help.
#[derive(Args)]
pub struct DeploymentArgs {
    #[command(flatten)]
    pub file: FileArgs,
    /// The deployment's name, which says whose resources `--prune` removes [default: the file's stem]
    #[arg(long)]
    name: Option<String>,
    /// Put the file's environments on this platform, or pick the one environment that is on it
    #[arg(long, value_name = "KIND")]
    platform: Option<String>,
    /// Remove the resources that this deployment declared before and no longer does
    #[arg(long)]
    prune: bool,
    /// Take over objects of the same name that Radii did not make, or made from another state
    #[arg(long)]
    adopt: bool,
    /// Run the images that the application runs in that environment, and build none
    #[arg(long, value_name = "ENVIRONMENT")]
    images_from: Option<String>,
    #[command(flatten)]
    pub limits: Limits,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    deployment: DeploymentArgs,
    /// Exit with 3 if anything would change
    #[arg(long)]
    exit_code: bool,
}

#[derive(Args)]
pub struct Deploy {
    #[command(flatten)]
    deployment: DeploymentArgs,
    /// Return once everything is sent, without waiting for it to serve
    #[arg(long, conflicts_with = "rollback_on_failure")]
    no_wait: bool,
    /// If it fails, go back to the last revision that succeeded
    #[arg(long)]
    rollback_on_failure: bool,
}

impl DeploymentArgs {
    pub fn load(&self, context: &Context, disk: &Disk) -> Result<Deployment, Failure> {
        self.platform.iter().try_for_each(|kind| context.catalog().platform(kind).map(drop))?;
        let mut loaded = self.file.deployment(disk)?;
        let is_empty = loaded.template.resources.is_empty() && loaded.template.outputs.is_empty();
        if is_empty && !loaded.diagnostics.iter().any(Diagnostic::is_error) {
            let message = format!("{} declares nothing", self.file.file.display());
            let hint = "check that it is the right file, and was saved";
            loaded.diagnostics.push(Diagnostic::warning("empty", message).hint(hint));
        }
        let name = self.name.clone().unwrap_or(loaded.name);
        Ok(Deployment { name, platform: self.platform.clone(), prune: self.prune, ..loaded })
    }

    pub fn options(&self) -> DeployOptions {
        DeployOptions { images_from: self.images_from.clone(), rollback_on_failure: false }
    }

    pub fn control(&self, context: &Context) -> Control {
        Control { adopt: self.adopt, ..context.control(&self.limits, Asks::Never) }
    }
}

impl Plan {
    pub fn run(self, context: &Context) -> Outcome {
        let arguments = &self.deployment;
        let (deployment, target) = (arguments.load(context, &context.disk())?, context.target()?);
        let control = arguments.control(context);
        let plan = context.with_plane(async |plane| {
            plane.plan(&deployment, &target, &arguments.options(), &control).await
        })?;
        Ok(report_plan(context, &plan, self.exit_code))
    }
}

pub(super) fn report_plan(context: &Context, plan: &radii_engine::Plan, exit_code: bool) -> u8 {
    plan::show(context.globals.output, plan);
    if exit_code && !plan.is_empty() { exit::DIFFERENCES } else { exit::DONE }
}

impl Deploy {
    pub fn run(self, context: &Context) -> Outcome {
        let arguments = &self.deployment;
        let (deployment, target) = (arguments.load(context, &context.disk())?, context.target()?);
        let control = Control { wait: !self.no_wait, ..arguments.control(context) };
        let options =
            DeployOptions { rollback_on_failure: self.rollback_on_failure, ..arguments.options() };
        let deployed = context.with_plane(async |plane| {
            context.stop_gently();
            warn_of_a_passing_store(context, &plane).await?;
            plane.deploy(&deployment, &target, &options, &control, &mut BTreeMap::new()).await
        })?;
        report_deployed(context.globals.output, &deployed, control.wait);
        Ok(exit::DONE)
    }
}

/// A runner's home folder is usually gone after the job, and with it the record of what was made.
async fn warn_of_a_passing_store(
    context: &Context,
    plane: &radii_server::Plane,
) -> Result<(), Failure> {
    let radii_server::Plane::Local(engine) = plane else { return Ok(()) };
    let is_shared = context.connection()?.kind != ConnectionKind::Local
        || variable("RADII_DATABASE_URL").is_some();
    let is_ci = std::env::var("CI").is_ok_and(|value| value == "true" || value == "1");
    if is_ci
        && !is_shared
        && std::env::var_os("RADII_HOME").is_none()
        && !engine.has_objects().await?
    {
        let message = format!(
            "this looks like a CI job, and the state in {} is empty",
            context.home()?.display()
        );
        let hint = "use a `postgres` or `server` workspace, or keep that folder between jobs; else the next job will not own what this one makes";
        output::note(
            output::diagnostics(&[Diagnostic::warning("store", message).hint(hint)]).trim_end(),
        );
    }
    Ok(())
}

pub(super) fn report_deployed(format: Format, deployed: &Deployed, has_waited: bool) {
    output::show(format, deployed, |deployed| {
        let names: Vec<_> = deployed.applications.keys().map(ToString::to_string).collect();
        let of = if names.is_empty() { String::new() } else { format!(" of {}", names.join(", ")) };
        let verdict = match (deployed.plan.is_empty(), has_waited) {
            (_, false) => "Sent",
            (true, true) => "No changes:",
            (false, true) => "Deployed",
        };
        output::say(format_args!(
            "{}{BOLD}{verdict}{BOLD:#} revision {}{of}.",
            plan::kept(&deployed.kept),
            deployed.revision
        ));
        let width = deployed.endpoints.iter().map(|it| it.resource.len()).max().unwrap_or(0);
        for endpoint in &deployed.endpoints {
            output::say(format_args!(
                "  {:<width$}  {CYAN}{}{CYAN:#}",
                endpoint.resource, endpoint.url
            ));
        }
        for (name, value) in &deployed.outputs {
            output::say(format_args!("  {name} = {}", output::cell(Some(value))));
        }
    });
}
