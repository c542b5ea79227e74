//! `import`.

pub(super) mod compose;
mod native;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use radii_engine::Failure;
use radii_import::Imported;
use serde_json::json;

use super::Outcome;
use crate::context::Context;
use crate::{exit, output};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Import {
    /// From a Compose file
    Compose {
        #[command(flatten)]
        project: compose::Project,
        #[command(flatten)]
        destination: Destination,
    },
    #[command(flatten)]
    Native(native::Native),
}

#[derive(Args)]
pub struct Destination {
    /// Print the Bicep instead of writing it
    #[arg(long, conflicts_with_all = ["outfile", "force"])]
    stdout: bool,
    /// Write the Bicep here [default: app.bicep, beside what is imported]
    #[arg(long, value_name = "FILE")]
    outfile: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

impl Import {
    pub fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Compose { project, destination } => {
                let files = project.files()?;
                let imported = project.import(context, &files, &destination.path(&files[0]))?;
                destination.deliver(context, &files[0], imported)
            }
            Self::Native(command) => command.run(context),
        }
    }
}

impl Destination {
    fn path(&self, source: &Path) -> PathBuf {
        self.outfile.clone().unwrap_or_else(|| source.with_file_name("app.bicep"))
    }

    /// Prints or writes the Bicep that was made from the file `source`, and what there is to say.
    fn deliver(self, context: &Context, source: &Path, imported: Imported) -> Outcome {
        let Imported { bicep, diagnostics } = imported;
        let path = self.path(source);
        let result = if self.stdout {
            json!({ "bicep": bicep, "diagnostics": diagnostics })
        } else {
            self.write(&path, &bicep)?;
            json!({ "written": path, "diagnostics": diagnostics })
        };
        output::show(context.globals.output, &result, |_| {
            if !diagnostics.is_empty() {
                output::note(output::diagnostics(&diagnostics).trim_end());
            }
            match self.stdout {
                true => output::verbatim(bicep.trim_end()),
                false => {
                    output::say(format_args!("Wrote {0}.\nNext: radii check {0}", path.display()))
                }
            }
        });
        Ok(exit::DONE)
    }

    fn write(&self, path: &Path, bicep: &str) -> Result<(), Failure> {
        if !crate::input::has_extension(path, "bicep") {
            let message = format!("{} is not a .bicep file", path.display());
            return Err(Failure::new(
                "usage",
                message,
                "give `--outfile` a name that ends in .bicep",
            ));
        }
        let file =
            if self.force { std::fs::File::create(path) } else { std::fs::File::create_new(path) };
        file.and_then(|mut file| file.write_all(bicep.as_bytes())).map_err(|error| {
            let (cause, hint) = match error.kind() {
                ErrorKind::AlreadyExists => {
                    ("it exists".to_owned(), "use `--force`, `--outfile` or `--stdout`")
                }
                _ => (error.to_string(), "use `--outfile` or `--stdout`"),
            };
            Failure::new("file", format!("cannot write {}: {cause}", path.display()), hint)
        })
    }
}
