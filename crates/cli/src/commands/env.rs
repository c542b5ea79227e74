//! `env`.

use clap::{Args, Subcommand};
use radii_engine::{EnvironmentChange, Failure, Target};
use radii_model::Scope;
use radii_platform::body::nested;
use radii_platform::merge;
use radii_server::Plane;
use radii_template::{Value, value};

use super::{Outcome, report_absent, report_deleted};
use crate::context::{Context, Limits};
use crate::exit;
use crate::output::{self, Asks};

const COLUMNS: &[(&str, &str)] =
    &[("NAME", "/name"), ("PLATFORM", "/platform"), ("PROTECTED", "/properties/protected")];

#[derive(Args)]
pub struct Named {
    /// The environment [default: the workspace's]
    #[arg(value_name = "ENVIRONMENT")]
    name: Option<String>,
}

#[derive(Args)]
pub struct Settings {
    /// The platform; `radii version` lists them [default: docker, or kubernetes with a namespace]
    #[arg(long, value_name = "KIND")]
    platform: Option<String>,
    /// The Kubernetes namespace that its applications share
    #[arg(short = 'n', long, alias = "namespace", value_name = "NAME")]
    kubernetes_namespace: Option<String>,
    /// The Azure subscription
    #[arg(long, value_name = "ID")]
    azure_subscription_id: Option<String>,
    /// The Azure resource group
    #[arg(long, value_name = "NAME")]
    azure_resource_group: Option<String>,
    /// The AWS account
    #[arg(long, value_name = "ID")]
    aws_account_id: Option<String>,
    /// The AWS region
    #[arg(long, value_name = "REGION")]
    aws_region: Option<String>,
    /// The Google Cloud project
    #[arg(long, value_name = "ID")]
    gcp_project: Option<String>,
    /// The Google Cloud region
    #[arg(long, value_name = "REGION")]
    gcp_region: Option<String>,
    /// Recipe packs, by name or id
    #[arg(long, value_delimiter = ',', value_name = "PACKS")]
    recipe_packs: Option<Vec<String>>,
    /// Never destroy data here
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    protected: Option<bool>,
    /// Any other property, such as compute.gateway.image=traefik:v3. Quote a key that holds a dot.
    /// The value is JSON, or else text; null removes the property
    #[arg(long, value_name = "PATH=VALUE", value_parser = assignment)]
    set: Vec<Value>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Env {
    /// Make an environment. Nothing is made on its platform until an application needs it
    Create {
        /// The environment
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Change an environment. Its applications follow at their next deploy
    Update {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        settings: Settings,
        /// Remove the Azure provider
        #[arg(long)]
        clear_azure: bool,
        /// Remove the AWS provider
        #[arg(long)]
        clear_aws: bool,
        /// Remove the Kubernetes provider
        #[arg(long)]
        clear_kubernetes: bool,
    },
    /// List the group's environments
    List,
    /// Show an environment, with the recipes that it has
    Show(Named),
    /// Make an environment the workspace's default
    Switch(Named),
    /// Delete an environment and its applications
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
            .find_environment(&Target {
                environment: self.name.clone().or(target.environment),
                ..target
            })
            .await
    }
}

impl Env {
    pub fn run(self, context: &Context) -> Outcome {
        context.with_plane(async |plane| self.run_with(context, &plane).await)
    }

    async fn run_with(self, context: &Context, plane: &Plane) -> Outcome {
        let format = context.globals.output;
        let control = context.control(&Limits::default(), Asks::Never);
        let scope = match self {
            Self::Create { name, settings } => {
                let change = EnvironmentChange {
                    is_new: true,
                    properties: settings.properties(),
                    replaced: Vec::new(),
                };
                plane.change_environment(&context.target()?.group, &name, &change, &control).await?
            }
            Self::Update { named, settings, clear_azure, clear_aws, clear_kubernetes } => {
                let mut properties = settings.properties();
                let cleared =
                    [("azure", clear_azure), ("aws", clear_aws), ("kubernetes", clear_kubernetes)];
                for (provider, _) in cleared.iter().filter(|(_, is_cleared)| *is_cleared) {
                    merge(&mut properties, &nested(&["providers", provider], Value::Null));
                }
                let scope = named.find(context, plane).await?;
                let change = EnvironmentChange { is_new: false, properties, replaced: Vec::new() };
                plane
                    .change_environment(
                        scope.group(),
                        scope.environment().unwrap_or_default(),
                        &change,
                        &control,
                    )
                    .await?
            }
            Self::List => {
                output::listing(
                    format,
                    &plane.environments(&context.target()?.group).await?,
                    COLUMNS,
                );
                return Ok(exit::DONE);
            }
            Self::Show(named) => {
                let shown = plane.show_environment(&named.find(context, plane).await?).await?;
                output::show(format, &shown, |shown| {
                    output::single(format, shown.clone(), COLUMNS);
                    output::say(format_args!("\n{:#}", shown["properties"]));
                });
                return Ok(exit::DONE);
            }
            Self::Switch(named) => {
                let scope = named.find(context, plane).await?;
                let id = plane.show_environment(&scope).await?["id"].as_str().map(str::to_owned);
                context.update_workspace(|workspace| workspace.environment = id)?;
                scope
            }
            Self::Delete { named, limits } => {
                let scope = match named.find(context, plane).await {
                    Err(failure) if failure.has_code("environment") => {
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
        output::single(format, plane.show_environment(&scope).await?, COLUMNS);
        Ok(exit::DONE)
    }
}

impl Settings {
    fn properties(self) -> Value {
        let flags: [(&[&str], Value); 10] = [
            (&["compute", "kind"], self.platform.into()),
            (&["providers", "kubernetes", "namespace"], self.kubernetes_namespace.into()),
            (&["providers", "azure", "subscriptionId"], self.azure_subscription_id.into()),
            (&["providers", "azure", "resourceGroupName"], self.azure_resource_group.into()),
            (&["providers", "aws", "accountId"], self.aws_account_id.into()),
            (&["providers", "aws", "region"], self.aws_region.into()),
            (&["providers", "gcp", "project"], self.gcp_project.into()),
            (&["providers", "gcp", "region"], self.gcp_region.into()),
            (&["recipePacks"], self.recipe_packs.into()),
            (&["protected"], self.protected.into()),
        ];
        let given = flags
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(path, value)| nested(path, value));
        let mut properties = value!({});
        given.chain(self.set).for_each(|patch| merge(&mut properties, &patch));
        properties
    }
}

/// `a."b.c".d=VALUE` as the object that sets it.
fn assignment(text: &str) -> Result<Value, String> {
    const DEEPEST: usize = 32;
    let (mut rest, value) = text.split_once('=').ok_or("write it as PATH=VALUE")?;
    let mut path = Vec::new();
    while !rest.is_empty() {
        let (key, tail) = match rest.chars().next().filter(|first| "\"'".contains(*first)) {
            Some(quote) => rest[1..].split_once(quote).ok_or("a quote is not closed")?,
            None => rest.split_once('.').unwrap_or((rest, "")),
        };
        path.push(key);
        rest = tail.trim_start_matches('.');
    }
    if path.is_empty() || path.len() > DEEPEST {
        return Err(format!("the path needs from 1 to {DEEPEST} keys"));
    }
    Ok(nested(
        &path,
        serde_json::from_str::<serde_json::Value>(value).map_or_else(|_| value.into(), Value::from),
    ))
}
