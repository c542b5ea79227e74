//! `workspace`.

use std::path::PathBuf;

use clap::Subcommand;
use radii_engine::Failure;
use radii_model::{ResourceId, check_name};
use radii_server::Client;
use serde_json::json;

use super::Outcome;
use crate::config::{self, Config, Connection, ConnectionKind};
use crate::context::Context;
use crate::{exit, output};

const COLUMNS: &[(&str, &str)] = &[
    ("NAME", "/name"),
    ("KIND", "/connection/kind"),
    ("GROUP", "/group"),
    ("ENVIRONMENT", "/environment"),
    ("CURRENT", "/current"),
];

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Workspace {
    /// Make a workspace with the group of -g and the environment of -e, and switch to it
    Create {
        /// Its name, after its kind if that is not `local`: `staging`, `server team` or `postgres ci`
        #[arg(value_name = "[KIND] NAME", required = true, num_args = 1..=2, action = clap::ArgAction::Set)]
        words: Vec<String>,
        /// The server's address, or the database's without its password
        #[arg(long)]
        url: Option<String>,
        /// A PEM file of the authorities that may vouch for the server [default: the system's]
        #[arg(long, value_name = "FILE")]
        ca_file: Option<PathBuf>,
        /// Replace one of the same name
        #[arg(short, long)]
        force: bool,
    },
    /// List the workspaces
    List,
    /// Show a workspace
    Show {
        /// The workspace [default: the one in use]
        name: Option<String>,
    },
    /// Make a workspace the default
    Switch {
        /// The workspace
        name: String,
    },
    /// Forget a workspace. Nothing that it points at is touched
    Delete {
        /// The workspace
        name: String,
    },
}

impl Workspace {
    pub fn run(self, context: &Context) -> Outcome {
        let (format, path) = (context.globals.output, context.config_path()?);
        let mut config = context.config()?;
        let name = match self {
            Self::Create { words, url, ca_file, force } => {
                let kind = if let [kind, _] = &words[..] { kind } else { "local" };
                let (connection, name) = (connection(kind, url, ca_file)?, words.last().cloned());
                let name =
                    create(context, &mut config, name.unwrap_or_default(), connection, force)?;
                config.save(&path)?;
                name
            }
            Self::List => {
                let rows =
                    config.workspaces.items.keys().map(|name| described(&config, name)).collect();
                output::listing(format, &rows, COLUMNS);
                return Ok(exit::DONE);
            }
            Self::Show { name } => {
                config.find(name.as_deref().or(context.globals.workspace.as_deref()))?
            }
            Self::Switch { name } => {
                let name = config.find(Some(&name))?;
                config.workspaces.default = Some(name.clone());
                config.save(&path)?;
                name
            }
            Self::Delete { name } => {
                let name = config.find(Some(&name))?;
                config.workspaces.items.remove(&name);
                if config.find(None).is_err() {
                    config.workspaces.default = Some(config::FIRST_WORKSPACE.to_owned());
                    config.workspaces.items.entry(config::FIRST_WORKSPACE.to_owned()).or_default();
                }
                config.save(&path)?;
                output::show(format, &json!({ "deleted": name }), |_| {
                    output::say(format_args!("Deleted workspace `{name}`."))
                });
                return Ok(exit::DONE);
            }
        };
        output::single(format, described(&config, &name), COLUMNS);
        Ok(exit::DONE)
    }
}

fn connection(
    kind: &str,
    url: Option<String>,
    ca_file: Option<PathBuf>,
) -> Result<Connection, Failure> {
    let refuse = |message: &str, hint: &str| Err(Failure::new("workspace", message, hint));
    let Ok(kind) = serde_json::from_value(kind.to_lowercase().into()) else {
        let hint = "the kinds are `local`, `postgres` and `server`; a cluster is an environment: `radii env create NAME --platform kubernetes`";
        return refuse(&format!("there are no workspaces of kind `{kind}`"), hint);
    };
    match (kind, &url) {
        (ConnectionKind::Local | ConnectionKind::Postgres, _) if ca_file.is_some() => {
            return refuse(
                "only a `server` workspace has `--ca-file`",
                "a database's URL takes `?sslrootcert=FILE`",
            );
        }
        (ConnectionKind::Local, None) => {}
        (ConnectionKind::Local, Some(_)) => {
            return refuse(
                "a `local` workspace has no `--url`",
                "put `server` or `postgres` before its name",
            );
        }
        (_, None) => {
            return refuse("that kind of workspace needs an address", "give it with `--url`");
        }
        (ConnectionKind::Server, Some(url)) => {
            if Client::is_exposed(&Client::check_url(url)?) {
                output::note(
                    "warning: without https, tokens and secrets cross the network in the clear",
                );
            }
        }
        (ConnectionKind::Postgres, Some(url)) => {
            let Some(rest) =
                ["postgres://", "postgresql://"].iter().find_map(|it| url.strip_prefix(it))
            else {
                return refuse(
                    "that is not a database's address",
                    "write it as postgres://USER@HOST/DATABASE",
                );
            };
            if rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
                || rest.contains("password=")
            {
                let hint = "leave it out, and use PGPASSWORD, ~/.pgpass or RADII_DATABASE_URL";
                return refuse("the password would be saved in the clear", hint);
            }
        }
    }
    let ca_file = ca_file.map(|path| std::path::absolute(&path).unwrap_or(path));
    Ok(Connection { kind, url, ca_file })
}

fn create(
    context: &Context,
    config: &mut Config,
    name: String,
    connection: Connection,
    force: bool,
) -> Result<String, Failure> {
    check_name(&name)?;
    if let Ok(old) = config.find(Some(&name)) {
        if !force {
            return Err(Failure::new(
                "workspace",
                format!("workspace `{old}` already exists"),
                "replace it with `--force`",
            ));
        }
        config.workspaces.items.remove(&old);
    }
    let scope = context.globals.group.as_deref().map(ResourceId::of_group);
    let workspace =
        config::Workspace { scope, environment: context.globals.environment.clone(), connection };
    config.workspaces.items.insert(name.clone(), workspace);
    config.workspaces.default = Some(name.clone());
    Ok(name)
}

fn described(config: &Config, name: &str) -> serde_json::Value {
    let workspace = config.workspaces.items.get(name).cloned().unwrap_or_default();
    json!({
        "name": name,
        "connection": workspace.connection,
        "group": workspace.group(),
        "environment": workspace.environment().rsplit('/').next(),
        "current": config.find(None).is_ok_and(|current| current == name),
    })
}
