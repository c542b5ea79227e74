//! `group`.

use clap::{Args, Subcommand};
use radii_engine::Failure;
use radii_model::{ResourceId, Scope};
use radii_server::Plane;

use super::{Outcome, report_absent, report_deleted};
use crate::context::{Context, Limits};
use crate::exit;
use crate::output::{self, Asks};

const COLUMNS: &[(&str, &str)] = &[("NAME", "/name"), ("ID", "/id")];

#[derive(Args)]
pub struct Named {
    /// The group [default: the workspace's]
    #[arg(value_name = "GROUP")]
    name: Option<String>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Group {
    /// Make a group. It starts without environments
    Create {
        /// The group
        name: String,
    },
    /// List the groups
    List,
    /// Show a group
    Show(Named),
    /// Make a group the workspace's default
    Switch(Named),
    /// Delete a group, with its environments and their applications
    Delete {
        /// The group
        name: String,
        #[command(flatten)]
        limits: Limits,
    },
}

impl Named {
    async fn find(self, context: &Context, plane: &Plane) -> Result<Scope, Failure> {
        plane.find_group(&self.name.map_or_else(|| context.target().map(|it| it.group), Ok)?).await
    }
}

impl Group {
    pub fn run(self, context: &Context) -> Outcome {
        context.with_plane(async |plane| self.run_with(context, &plane).await)
    }

    async fn run_with(self, context: &Context, plane: &Plane) -> Outcome {
        let format = context.globals.output;
        let scope = match self {
            Self::Create { name } => {
                plane
                    .create_group(&name, &context.control(&Limits::default(), Asks::Never))
                    .await?;
                Scope::of_group(&name)
            }
            Self::List => {
                output::listing(format, &plane.groups().await?, COLUMNS);
                return Ok(exit::DONE);
            }
            Self::Show(named) => named.find(context, plane).await?,
            Self::Switch(named) => {
                let scope = named.find(context, plane).await?;
                context.update_workspace(|workspace| {
                    workspace.scope = Some(ResourceId::of_group(scope.group()))
                })?;
                scope
            }
            Self::Delete { name, limits } => {
                let scope = match plane.find_group(&name).await {
                    Err(failure) if failure.has_code("group") => {
                        return Ok(report_absent(context, &failure));
                    }
                    found => found?,
                };
                context.stop_gently();
                let deleted = plane.delete(&scope, &context.control(&limits, Asks::Always)).await?;
                let what = if deleted.kept.is_empty() {
                    scope.to_string()
                } else {
                    format!("the contents of {scope}")
                };
                report_deleted(context, &deleted, what, "run this again with `--delete-data`");
                return Ok(exit::DONE);
            }
        };
        let is_it = |group: &serde_json::Value| {
            group["name"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(scope.group()))
        };
        output::single(
            format,
            plane.groups().await?.into_iter().find(is_it).unwrap_or_default(),
            COLUMNS,
        );
        Ok(exit::DONE)
    }
}
