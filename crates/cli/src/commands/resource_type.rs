//! `resource-type`.

use std::path::PathBuf;

use clap::Subcommand;
use radii_engine::Failure;
use radii_model::schema::{self, CustomType};
use radii_server::Plane;
use serde_json::{Value as Json, json};

use super::{Outcome, report_absent};
use crate::context::{Context, Limits};
use crate::output::{self, Asks};
use crate::{exit, manifest};

const COLUMNS: &[(&str, &str)] =
    &[("TYPE", "/name"), ("VERSIONS", "/versions"), ("BUILT IN", "/builtIn")];

// Not deferred, since its own `--yes` must be there before the common one is handed down.
#[derive(Subcommand)]
pub enum ResourceType {
    /// Register the types of a manifest, or new versions of them
    Create {
        /// Only this one of its types
        name: Option<String>,
        /// The manifest
        #[arg(short = 'f', long = "from-file", value_name = "FILE")]
        file: PathBuf,
    },
    /// List the built-in and the registered types
    List,
    /// Show a type; a registered one with its schemas
    Show {
        /// The type, such as Radius.Data/redisCaches
        name: String,
    },
    /// Forget a registered type. Its resources stay
    Delete {
        /// The type, such as Acme.Mail/senders
        name: String,
        /// Accepted as in `rad`. Nothing is asked
        #[arg(short, long, hide = true)]
        yes: bool,
    },
}

fn described(custom: &CustomType) -> Json {
    let mut shown = json!(custom);
    let versions: Vec<_> =
        shown["apiVersions"].as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
    (shown["versions"], shown["builtIn"]) = (versions.join(", ").into(), false.into());
    shown
}

fn unknown(name: &str, hint: &str) -> Failure {
    Failure::new("not-found", format!("there is no custom type `{name}`"), hint)
}

impl ResourceType {
    pub fn run(self, context: &Context) -> Outcome {
        context.with_plane(async |plane| self.run_with(context, &plane).await)
    }

    async fn run_with(self, context: &Context, plane: &Plane) -> Outcome {
        let (format, control) =
            (context.globals.output, context.control(&Limits::default(), Asks::Never));
        let registered = plane.resource_types().await?;
        let built_in = schema::resource_types().iter();
        let built_in = built_in
            .map(|it| json!({ "name": it.name, "versions": it.api_version(), "builtIn": true }));
        let mut all = built_in.chain(registered.iter().map(described));
        match self {
            Self::Create { name, file } => {
                let mut types = manifest::read(&file)?;
                if let Some(name) = name {
                    let ending = format!("/{}", name.to_lowercase());
                    types.retain(|it| format!("/{}", it.name.to_lowercase()).ends_with(&ending));
                    types.first().ok_or_else(|| {
                        unknown(&name, "name one of the manifest's, or none for all")
                    })?;
                }
                plane.register_types(&types, &control).await?;
                output::listing(format, &types.iter().map(described).collect(), COLUMNS);
            }
            Self::List => output::listing(format, &all.collect(), COLUMNS),
            Self::Show { name } => {
                let found = all.find(|it| {
                    it["name"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(&name))
                });
                let shown =
                    found.ok_or_else(|| unknown(&name, "see `radii resource-type list`"))?;
                output::show(format, &shown, |shown| {
                    output::single(format, shown.clone(), COLUMNS);
                    shown
                        .get("apiVersions")
                        .into_iter()
                        .for_each(|it| output::say(format_args!("\n{it:#}")));
                });
            }
            Self::Delete { name, .. } => {
                if schema::resource_type(&name).is_some() {
                    return Err(Failure::new(
                        "built-in",
                        format!("`{name}` is built in"),
                        "delete only custom types",
                    ));
                }
                let Some(found) = registered.iter().find(|it| it.name.eq_ignore_ascii_case(&name))
                else {
                    return Ok(report_absent(context, &unknown(&name, "")));
                };
                plane.unregister_type(&name, &control).await?;
                output::show(format, &described(found), |_| {
                    output::say(format_args!("Deleted `{}`.", found.name))
                });
            }
        }
        Ok(exit::DONE)
    }
}
