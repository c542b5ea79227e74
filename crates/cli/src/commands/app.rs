//! `app`.

use std::path::Path;

use clap::{Args, Subcommand};
use radii_engine::{ApplicationStatus, Deployment, Failure, Target};
use radii_model::Scope;
use radii_server::Plane;

use super::deploy::{report_deployed, report_plan};
use super::{Outcome, report_deleted};
use crate::context::{Context, Limits};
use crate::exit;
use crate::input::{FileArgs, has_extension};
use crate::output::{self, Asks, BOLD, CYAN};

const COLUMNS: &[(&str, &str)] = &[
    ("NAME", "/name"),
    ("ENVIRONMENT", "/environment"),
    ("REVISION", "/revision"),
    ("STATE", "/properties/provisioningState"),
];

#[derive(Args)]
pub struct Named {
    /// The application; it may be left out if there is only one
    #[arg(value_name = "APP")]
    name: Option<String>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum App {
    /// List the applications of the group, or of one environment
    List,
    /// Show an application's definition
    Show(Named),
    /// Ask the platform how each resource is doing
    Status(Named),
    /// Show what uses what, in a deployed application or in a file
    Graph {
        /// An application, or a .bicep, .bicepparam or .json file
        #[arg(value_name = "APP|FILE")]
        name: Option<String>,
        /// Parameters for a file, as for `deploy`
        #[arg(short, long = "parameters", value_name = "PARAMETER")]
        parameters: Vec<String>,
    },
    /// List the revisions
    History(Named),
    /// Deploy an earlier revision's definition and images again. Data stays as it is
    Rollback {
        #[command(flatten)]
        named: Named,
        /// The revision [default: the last that succeeded before the latest]
        #[arg(long, value_name = "REVISION")]
        to: Option<u64>,
        /// Keep today's secrets instead of that revision's
        #[arg(long)]
        keep_secrets: bool,
        #[command(flatten)]
        limits: Limits,
    },
    /// Say how the platform differs from what was deployed. A deploy repairs it
    Drift {
        #[command(flatten)]
        named: Named,
        /// Exit with 3 if it differs
        #[arg(long)]
        exit_code: bool,
    },
    /// Delete an application and its objects. Data stays unless you say otherwise
    Delete {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        limits: Limits,
    },
}

impl Named {
    async fn find(&self, context: &Context, plane: &Plane) -> Result<Scope, Failure> {
        let target = context.target()?;
        plane
            .find_application(&Target {
                application: self.name.clone().or(target.application),
                ..target
            })
            .await
    }
}

impl App {
    pub fn run(self, context: &Context) -> Outcome {
        if let Self::Graph { name: Some(name), parameters } = &self
            && ["bicep", "bicepparam", "json"]
                .iter()
                .any(|extension| has_extension(Path::new(name), extension))
        {
            let file = FileArgs { file: name.into(), parameters: parameters.clone() };
            return graph_of_file(context, &file.deployment(&context.disk())?);
        }
        context.with_plane(async |plane| self.run_with(context, &plane).await)
    }

    async fn run_with(self, context: &Context, plane: &Plane) -> Outcome {
        let format = context.globals.output;
        match self {
            Self::List => {
                let target = context.target()?;
                output::listing(format, &plane.list_applications(&target).await?, COLUMNS);
                for scope in plane.leftovers(&target).await? {
                    output::note(format_args!(
                        "The deleted {scope} still has objects. To destroy them: {} --delete-data",
                        delete_command(&scope)
                    ));
                }
            }
            Self::Show(named) => output::single(
                format,
                plane.show_application(&named.find(context, plane).await?).await?,
                COLUMNS,
            ),
            Self::Status(named) => output::show(
                format,
                &plane.status(&named.find(context, plane).await?).await?,
                print_status,
            ),
            Self::Graph { name, .. } => output::graph::print(
                &plane.graph(&Named { name }.find(context, plane).await?).await?,
                format,
            ),
            Self::History(named) => {
                let history = plane.history(&named.find(context, plane).await?).await?;
                let rows = history.iter().map(|it| {
                    let mut row = serde_json::json!(it);
                    if format != output::Format::Json {
                        row["started"] = format!("{:.0}", it.started).into();
                    }
                    row
                });
                let rows = rows.collect();
                output::listing(
                    format,
                    &rows,
                    &[
                        ("REVISION", "/revision"),
                        ("STARTED", "/started"),
                        ("STATUS", "/status"),
                        ("CAUSE", "/cause"),
                    ],
                );
            }
            Self::Rollback { named, to, keep_secrets, limits } => {
                context.stop_gently();
                let control = context.control(&limits, Asks::OnTerminal);
                report_deployed(
                    format,
                    &plane
                        .rollback(&named.find(context, plane).await?, to, keep_secrets, &control)
                        .await?,
                    true,
                );
            }
            Self::Drift { named, exit_code } => {
                let control = context.control(&Limits::default(), Asks::Never);
                return Ok(report_plan(
                    context,
                    &plane.drift(&named.find(context, plane).await?, &control).await?,
                    exit_code,
                ));
            }
            Self::Delete { named, limits } => {
                let scope = match named.find(context, plane).await {
                    // As in `rad`, so that a delete can be repeated.
                    Err(failure)
                        if failure.has_code("not-found")
                            && named.name.is_some() | context.globals.application.is_some() =>
                    {
                        return Ok(super::report_absent(context, &failure));
                    }
                    found => found?,
                };
                context.stop_gently();
                let deleted = plane.delete(&scope, &context.control(&limits, Asks::Always)).await?;
                report_deleted(
                    context,
                    &deleted,
                    &scope,
                    &format!("{} --delete-data", delete_command(&scope)),
                );
            }
        }
        Ok(exit::DONE)
    }
}

pub(super) fn delete_command(scope: &Scope) -> String {
    let group =
        if scope.group() == "default" { String::new() } else { format!(" -g {}", scope.group()) };
    format!(
        "radii app delete {} -e {}{group}",
        scope.application().unwrap_or_default(),
        scope.environment().unwrap_or_default()
    )
}

/// What a platform makes of the file does not matter to its graph.
fn graph_of_file(context: &Context, deployment: &Deployment) -> Outcome {
    let mut examination = super::check::examine(context, deployment)?;
    examination.diagnostics.retain(|it| it.platform.is_none());
    Failure::check(&examination.diagnostics)?;
    output::graph::print(&examination.graph, context.globals.output);
    Ok(exit::DONE)
}

fn print_status(status: &ApplicationStatus) {
    let revision = match status.revision {
        Some(number) => {
            format!("revision {number} {}", output::cell(Some(&serde_json::json!(status.status))))
        }
        None => "deleted, except for what follows".to_owned(),
    };
    output::say(format_args!(
        "{BOLD}{}{BOLD:#} in {} ({}): {revision}\n",
        status.name, status.environment, status.platform
    ));
    let rows = status.resources.iter().map(|it| {
        vec![
            it.name.clone(),
            it.type_name.clone(),
            it.objects.len().to_string(),
            output::printable(&it.state),
        ]
    });
    output::table(&["RESOURCE", "TYPE", "OBJECTS", "STATE"], rows);
    for (index, endpoint) in status.endpoints.iter().enumerate() {
        output::say(format_args!(
            "{}{}  {CYAN}{}{CYAN:#}",
            if index == 0 { "\n" } else { "" },
            endpoint.resource,
            endpoint.url
        ));
    }
}
