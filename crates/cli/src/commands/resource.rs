//! `resource`.

use std::io::IsTerminal;
use std::rc::Rc;

use clap::{Args, Subcommand};
use radii_engine::{Failure, ResourceName, WorkloadLog};
use radii_model::{ResourceId, Scope};
use radii_platform::{ExecRequest, LogRequest};
use radii_server::Plane;
use tokio::net::TcpListener;

use super::{Outcome, report_absent, report_deleted};
use crate::context::{Context, Limits};
use crate::exit;
use crate::output::{self, Asks, CYAN, Format};

const COLUMNS: &[(&str, &str)] = &[
    ("NAME", "/name"),
    ("TYPE", "/type"),
    ("APPLICATION", "/application"),
    ("ENVIRONMENT", "/environment"),
    ("STATE", "/properties/provisioningState"),
];

#[derive(Args)]
pub struct Named {
    /// The resource's name, after its type if that is needed: `web`, or `containers web`
    #[arg(value_name = "[TYPE] NAME", required = true, num_args = 1..=2, action = clap::ArgAction::Set)]
    words: Vec<String>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Resource {
    /// List resources: of an application, an environment, or the whole group
    List {
        /// Only this type, whole or its last part
        #[arg(value_name = "TYPE")]
        type_name: Option<String>,
    },
    /// Show a resource's properties, with secrets masked
    Show(Named),
    /// Print the log of a container, or of what a datastore's recipe runs
    Logs {
        #[command(flatten)]
        named: Named,
        /// Keep printing new lines
        #[arg(short, long)]
        follow: bool,
        /// Start this many lines before the end
        #[arg(long, value_name = "LINES")]
        tail: Option<u32>,
        /// Only this container
        #[arg(long)]
        container: Option<String>,
        /// Only this replica, counted from 0
        #[arg(long)]
        replica: Option<u32>,
    },
    /// Run a command in a container, and exit with its code
    Exec {
        #[command(flatten)]
        named: Named,
        /// The container [default: the main one]
        #[arg(long)]
        container: Option<String>,
        /// The replica, counted from 0
        #[arg(long)]
        replica: Option<u32>,
        /// The command, after `--`
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Forward a port of this machine to a container
    Expose {
        #[command(flatten)]
        named: Named,
        /// The port on 127.0.0.1; 0 picks a free one
        #[arg(long)]
        port: u16,
        /// The container's own port [default: the same as --port]
        #[arg(long, required_if_eq("port", "0"))]
        remote_port: Option<u16>,
        /// The replica, counted from 0
        #[arg(long)]
        replica: Option<u32>,
    },
    /// Delete a resource that nothing uses
    Delete {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        limits: Limits,
    },
}

impl Named {
    async fn find(
        &self,
        context: &Context,
        plane: &Plane,
    ) -> Result<(Scope, ResourceId, serde_json::Value), Failure> {
        let mut words = self.words.iter().rev().cloned();
        let wanted =
            ResourceName { name: words.next().unwrap_or_default(), type_name: words.next() };
        plane.find_resource(&context.target()?, &wanted).await
    }
}

impl Resource {
    pub fn run(self, context: &Context) -> Outcome {
        context.with_plane(async |plane| self.run_with(context, plane).await)
    }

    async fn run_with(self, context: &Context, plane: Rc<Plane>) -> Outcome {
        let format = context.globals.output;
        match self {
            Self::List { type_name } => {
                let all = plane.resources(&context.target()?).await?.into_iter();
                let chosen = all.filter(|(_, id, _)| {
                    type_name.as_ref().is_none_or(|wanted| ResourceName::is_type(wanted, id))
                });
                output::listing(format, &chosen.map(|(.., shown)| shown).collect(), COLUMNS);
            }
            Self::Show(named) => {
                let (.., shown) = named.find(context, &plane).await?;
                output::single(format, shown.clone(), COLUMNS);
                if format != Format::Json {
                    output::say(format_args!("\n{:#}", shown["properties"]));
                }
            }
            Self::Logs { named, follow, tail, container, replica } => {
                let (scope, id, _) = named.find(context, &plane).await?;
                let request = LogRequest { container, replica, follow, tail };
                let print = |log: WorkloadLog| {
                    match format {
                        Format::Json => output::verbatim(
                            serde_json::json!({ "container": log.line.container, "replica": log.line.replica, "text": log.line.text }),
                        ),
                        _ => print_log(&log, false),
                    }
                    if output::is_closed() {
                        context.cancel.cancel();
                    }
                };
                context
                    .cancel
                    .run_until_cancelled(plane.logs(&scope, &id, &request, &print))
                    .await
                    .transpose()?;
            }
            Self::Exec { named, container, replica, command } => {
                let (scope, id, _) = named.find(context, &plane).await?;
                let is_interactive =
                    std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
                let terminal = crossterm::terminal::size()
                    .ok()
                    .filter(|_| is_interactive && crossterm::terminal::enable_raw_mode().is_ok());
                let (stdin, stdout, stderr) = (
                    Box::new(tokio::io::stdin()),
                    Box::new(tokio::io::stdout()),
                    Box::new(tokio::io::stderr()),
                );
                let request = ExecRequest {
                    container: container.unwrap_or_default(),
                    replica,
                    command,
                    terminal,
                    stdin,
                    stdout,
                    stderr,
                };
                let code = plane.exec(&scope, &id, request).await;
                let _ = crossterm::terminal::disable_raw_mode();
                return Ok(u8::try_from(code?).unwrap_or(exit::FAILED));
            }
            Self::Expose { named, port, remote_port, replica } => {
                let (scope, id, _) = named.find(context, &plane).await?;
                context.stop_gently();
                let forwarding = expose(
                    format,
                    plane,
                    Rc::new((scope, id)),
                    replica,
                    port,
                    remote_port.unwrap_or(port),
                );
                context.cancel.run_until_cancelled(forwarding).await.transpose()?;
            }
            Self::Delete { named, limits } => {
                let (scope, id, _) = match named.find(context, &plane).await {
                    Err(failure) if failure.has_code("not-found") => {
                        return Ok(report_absent(context, &failure));
                    }
                    found => found?,
                };
                context.stop_gently();
                let deleted = plane
                    .delete_resource(&scope, &id, &context.control(&limits, Asks::Always))
                    .await?;
                report_deleted(
                    context,
                    &deleted,
                    format_args!("`{}`", id.name()),
                    "deploy or delete its application with `--delete-data`",
                );
            }
        }
        Ok(exit::DONE)
    }
}

/// A line is labelled only as far as is needed to tell it from the others.
pub(super) fn print_log(log: &WorkloadLog, names_resource: bool) {
    let WorkloadLog { resource, is_one_of_several, line } = log;
    let text = output::printable(&line.text);
    let label = match (names_resource, is_one_of_several) {
        (false, false) => return output::say(text),
        (true, false) => resource.clone(),
        (false, true) => format!("{}.{}", line.container, line.replica),
        (true, true) => format!("{resource}/{}.{}", line.container, line.replica),
    };
    output::say(format_args!("{CYAN}{label} |{CYAN:#} {text}"));
}

async fn expose(
    format: Format,
    plane: Rc<Plane>,
    resource: Rc<(Scope, ResourceId)>,
    replica: Option<u32>,
    port: u16,
    remote: u16,
) -> Result<(), Failure> {
    let failed = |error| {
        Failure::new(
            "port",
            format!("cannot listen on 127.0.0.1:{port}: {error}"),
            "choose another with `--port`",
        )
    };
    let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    // A port that cannot be reached is better refused now than at the first request.
    drop(plane.dial(&resource.0, &resource.1, replica, remote).await?);
    match format {
        Format::Json => output::verbatim(
            serde_json::json!({ "address": address.to_string(), "remotePort": remote }),
        ),
        _ => output::say(format_args!(
            "Forwarding {address} to port {remote} of `{}`. Ctrl-C stops.",
            resource.1.name()
        )),
    }
    loop {
        let (mut near, _) = listener.accept().await.map_err(failed)?;
        let (plane, resource) = (plane.clone(), resource.clone());
        tokio::task::spawn_local(async move {
            match plane.dial(&resource.0, &resource.1, replica, remote).await {
                // Either side may hang up at any time.
                Ok(mut far) => drop(tokio::io::copy_bidirectional(&mut near, &mut far).await),
                Err(failure) => output::note(output::diagnostics(&failure.diagnostics).trim_end()),
            }
        });
    }
}
