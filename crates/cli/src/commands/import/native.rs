//! `import kubernetes|ecs|aci|aca|cloudrun`.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use radii_engine::Failure;

use super::Destination;
use crate::commands::Outcome;
use crate::context::Context;
use crate::input::{has_extension, read_text};

/// More than an import takes, so that it can say so.
const STDIN_LIMIT: u64 = 32 << 20;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Native {
    /// From manifests, or what `kubectl get -o yaml` prints
    #[command(alias = "k8s")]
    Kubernetes(Sources),
    /// From what `aws ecs describe-task-definition` and `describe-services` print
    Ecs(Sources),
    /// From what `az container show` prints
    Aci(Sources),
    /// From what `az containerapp show` prints
    Aca(Sources),
    /// From what `gcloud run services describe` prints
    Cloudrun(Sources),
}

#[derive(Args)]
pub struct Sources {
    /// JSON or YAML files, folders of them, or `-` for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

impl Native {
    pub fn run(self, context: &Context) -> Outcome {
        let (kind, Sources { files, destination }) = match self {
            Self::Kubernetes(sources) => ("kubernetes", sources),
            Self::Ecs(sources) => ("ecs", sources),
            Self::Aci(sources) => ("aci", sources),
            Self::Aca(sources) => ("aca", sources),
            Self::Cloudrun(sources) => ("cloudrun", sources),
        };
        let paths = files.iter().map(|it| listed(it)).collect::<Result<Vec<_>, _>>()?.concat();
        let texts = paths.iter().map(|it| read(it)).collect::<Result<Vec<_>, _>>()?;
        let application = context.globals.application.as_deref();
        application.map(radii_model::check_name).transpose()?;
        let imported =
            radii_import::native::import(context.catalog().platform(kind)?, &texts, application)?;
        destination.deliver(
            context,
            paths.first().map_or(Path::new(""), PathBuf::as_path),
            imported,
        )
    }
}

/// A folder stands for the documents directly in it.
fn listed(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    let Ok(entries) = std::fs::read_dir(path) else { return Ok(vec![path.to_owned()]) };
    let is_document =
        |it: &PathBuf| ["json", "yaml", "yml"].iter().any(|kind| has_extension(it, kind));
    let mut paths: Vec<_> = entries.flatten().map(|it| it.path()).filter(is_document).collect();
    paths.retain(|it| !it.ends_with("bicepconfig.json"));
    paths.sort();
    if paths.is_empty() {
        let message = format!("{} has no JSON or YAML file", path.display());
        return Err(Failure::new("file", message, "name the files"));
    }
    Ok(paths)
}

fn read(path: &Path) -> Result<(String, String), Failure> {
    if path != Path::new("-") {
        return Ok((path.to_string_lossy().into_owned(), read_text(path)?));
    }
    let (name, mut bytes) = ("standard input", Vec::new());
    std::io::stdin().take(STDIN_LIMIT).read_to_end(&mut bytes).map_err(|error| {
        Failure::new("file", format!("cannot read {name}: {error}"), "give a file")
    })?;
    Ok((name.to_owned(), radii_template::decode(name, &bytes)?))
}
