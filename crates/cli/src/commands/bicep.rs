//! `bicep`: the compiler and the evaluator by themselves.

pub(super) mod extension;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use radii_engine::Failure;
use radii_template::{Diagnostic, Severity, Template, Value, evaluate, survey, try_write_template};
use serde_json::json;

use super::Outcome;
use crate::context::Context;
use crate::input::{FileArgs, Loaded, has_extension};
use crate::registry::{self, Registry};
use crate::sources::Disk;
use crate::{exit, output};

#[derive(Args)]
pub struct Destination {
    /// Print the result instead of writing it beside the file
    #[arg(long, conflicts_with = "outfile")]
    stdout: bool,
    /// Write the result here
    #[arg(long, value_name = "FILE")]
    outfile: Option<PathBuf>,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Bicep {
    /// Compile a Bicep file to ARM JSON
    Build {
        /// A .bicep file
        file: PathBuf,
        #[command(flatten)]
        destination: Destination,
    },
    /// Compile a .bicepparam file to an ARM parameter file
    BuildParams {
        /// A .bicepparam file
        file: PathBuf,
        #[command(flatten)]
        destination: Destination,
    },
    /// Print the resources and outputs of a Bicep file or ARM template, as JSON
    Eval(FileArgs),
    /// Compile a module or recipe, and push it to an OCI registry
    Publish {
        /// The module or recipe
        #[arg(short, long)]
        file: PathBuf,
        /// br:HOST/PATH:TAG
        #[arg(long)]
        target: String,
        /// The registry has no TLS. A loopback address is taken to have none anyway
        #[arg(long)]
        plain_http: bool,
    },
    /// Write the resource types as a package, so that editors can complete them
    PublishExtension(extension::PublishExtension),
    /// Fetch a file's registry modules into the cache
    Restore {
        /// The file that names the modules
        file: PathBuf,
        /// Also those that are there already, since a tag may have moved
        #[arg(long)]
        force: bool,
    },
}

impl Bicep {
    pub fn run(self, context: &Context) -> Outcome {
        let disk = context.disk();
        match self {
            Self::Build { file, destination } => {
                destination.write(context, &disk, &file, &build(&disk, &file)?)?
            }
            Self::BuildParams { file, destination } => {
                if !has_extension(&file, "bicepparam") {
                    let message = format!("{} is not a .bicepparam file", file.display());
                    return Err(Failure::new("file", message, "use `radii bicep build`"));
                }
                let compiled = radii_bicep::build_parameters(&file, &disk);
                report(&compiled.diagnostics)?;
                destination.write(context, &disk, &file, &compiled.json)?;
            }
            Self::Eval(file) => eval(file.load(&disk)?)?,
            Self::PublishExtension(command) => command.run(context)?,
            Self::Restore { file, force } => {
                let file = FileArgs { file, parameters: Vec::new() };
                report(&file.load(&disk.refreshing(force))?.diagnostics)?;
                output::show(context.globals.output, &json!({ "restored": file.file }), |_| {
                    output::note(format_args!("Restored the modules of {}.", file.file.display()))
                });
            }
            Self::Publish { file, target, plain_http } => {
                let usage = "write the target as br:HOST/PATH:TAG";
                let reference = target
                    .strip_prefix("br:")
                    .ok_or_else(|| Failure::new("usage", "the target lacks `br:`", usage))?;
                let template = format!("{:#}", build(&disk, &file)?).into_bytes();
                let digest = Registry::new(context.home().ok())
                    .publish(reference, plain_http, &registry::MODULE, template)
                    .map_err(|cause| unpublished(reference, &cause))?;
                output::show(
                    context.globals.output,
                    &json!({ "target": reference, "digest": digest }),
                    |_| {
                        output::say(format_args!("Published {reference} ({digest})."));
                    },
                );
            }
        }
        Ok(exit::DONE)
    }
}

fn unpublished(reference: &str, cause: &str) -> Failure {
    let hint = "check the address and `--plain-http`; for a private registry, run `docker login`";
    Failure::new("registry", format!("cannot publish to `{reference}`: {cause}"), hint)
}

/// Fails on an error, and prints anything less.
fn report(diagnostics: &[Diagnostic]) -> Result<(), Failure> {
    Failure::check(diagnostics)?;
    if !diagnostics.is_empty() {
        output::note(output::diagnostics(diagnostics).trim_end());
    }
    Ok(())
}

fn build(disk: &Disk, file: &Path) -> Result<serde_json::Value, Failure> {
    if has_extension(file, "bicepparam") {
        let message = format!("{} is a parameter file", file.display());
        return Err(Failure::new("file", message, "use `radii bicep build-params`"));
    }
    let radii_bicep::Compilation { template, mut diagnostics, .. } =
        radii_bicep::compile(file, disk);
    diagnostics.extend(check_bodies(&template));
    report(&diagnostics)?;
    Ok(try_write_template(&template)?)
}

/// Bodies are checked as they evaluate: with the defaults, and then with no parameter known, to
/// reach those that the defaults leave out. The evaluator's own faults belong to a deploy.
fn check_bodies(template: &Template) -> Vec<Diagnostic> {
    let defaults = deferred(template, Default::default());
    let first = evaluate(template, &defaults, &mut radii_template::Offline);
    let is_all = first.postponed.is_empty() && defaults.len() == template.parameters.len();
    let second = (!is_all).then(|| survey(template));
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for evaluation in [first].into_iter().chain(second) {
        let stops = evaluation.diagnostics.into_iter().filter(|it| it.code == "limit-exceeded");
        let unchecked = stops.map(|stop| Diagnostic {
            severity: Severity::Warning,
            message: format!("resource bodies are not checked: {}", stop.message),
            ..stop
        });
        let faults = evaluation.resources.iter().flat_map(radii_model::check_body).chain(unchecked);
        found.extend(faults.filter(|it| seen.insert((it.location.clone(), it.message.clone()))));
    }
    found
}

/// Defers the parameters that have no value.
fn deferred(template: &Template, mut parameters: radii_template::Object) -> radii_template::Object {
    for name in template.required_parameters() {
        if parameters.keys().all(|given| !given.eq_ignore_ascii_case(name)) {
            parameters.insert(name.to_owned(), Value::unknown());
        }
    }
    parameters
}

fn eval(Loaded { template, parameters, mut diagnostics, .. }: Loaded) -> Result<(), Failure> {
    let evaluation =
        evaluate(&template, &deferred(&template, parameters), &mut radii_template::Offline);
    diagnostics.extend(evaluation.diagnostics.iter().cloned());
    for postponed in &evaluation.postponed {
        let message = format!(
            "`{}` is left out: its condition or loop is not known before a deploy",
            postponed.symbol
        );
        diagnostics.push(Diagnostic::note("unchecked", message).at(postponed.location.clone()));
    }
    report(&diagnostics)?;
    let resources = evaluation.resources.iter().filter(|resource| !resource.existing).map(|resource| {
        json!({
            "type": format!("{}@{}", resource.resource_type, resource.api_version),
            "name": if resource.name_known { &resource.name } else { radii_template::DEFERRED_TEXT },
            "body": radii_model::masked_body(resource, &evaluation.resolve_declared(&resource.body)),
            "dependsOn": resource.depends_on,
        })
    });
    let outputs = evaluation.resolve_declared(&evaluation.outputs.clone().into()).masked();
    output::json(&json!({ "resources": resources.collect::<Vec<_>>(), "outputs": outputs }));
    Ok(())
}

impl Destination {
    fn write(
        self,
        context: &Context,
        disk: &Disk,
        source: &Path,
        result: &serde_json::Value,
    ) -> Result<(), Failure> {
        if self.stdout {
            output::json(result);
            return Ok(());
        }
        let path = self.outfile.unwrap_or_else(|| source.with_extension("json"));
        let is_source = |real: PathBuf| {
            disk.asked().iter().any(|read| read.canonicalize().is_ok_and(|read| read == real))
        };
        if path.canonicalize().is_ok_and(is_source) {
            return Err(Failure::new(
                "file",
                format!("the result would replace {}, which it is made from", path.display()),
                "use `--stdout` or `--outfile`",
            ));
        }
        let written = std::fs::write(&path, format!("{result:#}\n"));
        written.map_err(|error| {
            Failure::new(
                "file",
                format!("cannot write {}: {error}", path.display()),
                "use `--stdout` or `--outfile`",
            )
        })?;
        output::show(context.globals.output, &json!({ "written": path }), |_| {
            output::note(format_args!("Wrote {}.", path.display()))
        });
        Ok(())
    }
}
