//! `check` and `render`.

use std::collections::{BTreeMap, HashSet};

use clap::Args;
use radii_engine::{Deployment, Examination, Failure, RenderedObject};
use radii_template::{Diagnostic, Severity};
use serde_json::json;

use super::Outcome;
use crate::context::Context;
use crate::input::FileArgs;
use crate::output::{self, Format, counted};
use crate::{exit, platforms};

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    file: FileArgs,
    /// Check for this platform, or for `all`, whatever the file's environments say
    #[arg(long, value_name = "KIND")]
    platform: Option<String>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    file: FileArgs,
    /// Render for this platform, whatever the file's environments say
    #[arg(long, value_name = "KIND")]
    platform: Option<String>,
}

/// Uses the store only if an environment was named.
pub(super) fn examine(context: &Context, deployment: &Deployment) -> Result<Examination, Failure> {
    let catalog = context.catalog();
    deployment.platform.iter().try_for_each(|kind| catalog.platform(kind).map(drop))?;
    match context.globals.environment {
        Some(_) => {
            context.with_plane(async |plane| plane.examine(deployment, &context.target()?).await)
        }
        None => Ok(catalog.examine(deployment, &context.offline_target())),
    }
}

impl Check {
    pub fn run(self, context: &Context) -> Outcome {
        let mut deployment = self.file.deployment(&context.disk())?;
        let is_matrix = self.platform.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case("all"));
        if is_matrix && context.globals.environment.is_some() {
            return Err(Failure::new(
                "usage",
                "an environment has one platform",
                "leave out `-e` or `--platform all`",
            ));
        }
        let kinds = match is_matrix {
            true => {
                platforms::all().iter().map(|platform| Some(platform.kind().to_owned())).collect()
            }
            false => vec![self.platform],
        };
        let mut columns = Vec::new();
        for kind in kinds {
            deployment.platform.clone_from(&kind);
            columns.push((kind.unwrap_or_default(), examine(context, &deployment)?));
        }

        let mut seen = HashSet::new();
        let found = columns.iter().flat_map(|(_, examination)| &examination.diagnostics);
        let mut diagnostics: Vec<_> =
            found.filter(|it| seen.insert(format!("{it:?}"))).cloned().collect();
        if is_matrix {
            diagnostics.retain(|it| it.code != "platform" || it.severity != Severity::Note);
        }
        let count = |severity| diagnostics.iter().filter(|it| it.severity == severity).count();
        let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
        let rows = matrix(&columns);
        if context.globals.output == Format::Sarif {
            output::json(&output::sarif::log(&diagnostics, &self.file.file));
        } else if context.globals.output == Format::Json {
            let fit = |cells: &[&str]| {
                columns
                    .iter()
                    .zip(cells)
                    .map(|((kind, _), cell)| (kind.clone(), json!(cell)))
                    .collect::<serde_json::Map<_, _>>()
            };
            let rows = rows.iter().map(|(name, kind, cells)| json!({ "resource": name, "type": kind, "platforms": fit(cells) }));
            output::json(&match is_matrix {
                true => json!({ "diagnostics": diagnostics, "matrix": rows.collect::<Vec<_>>() }),
                false => json!({ "diagnostics": diagnostics }),
            });
        } else {
            if is_matrix {
                let header: Vec<_> = ["RESOURCE", "TYPE"]
                    .into_iter()
                    .chain(columns.iter().map(|(kind, _)| kind.as_str()))
                    .collect();
                output::table(
                    &header,
                    rows.iter().map(|(name, kind, cells)| {
                        [*name, *kind].iter().chain(cells).map(|it| it.to_string()).collect()
                    }),
                );
                output::say("");
            }
            let kinds: Vec<_> =
                columns.iter().flat_map(|(_, it)| &it.platforms).map(String::as_str).collect();
            let on =
                if kinds.is_empty() { String::new() } else { format!(" on {}", kinds.join(", ")) };
            let summary = format!(
                "{}, {}, {}",
                counted(errors, "error"),
                counted(warnings, "warning"),
                counted(count(Severity::Note), "note")
            );
            output::say(format_args!(
                "{}{}{on}: {summary}.",
                output::diagnostics(&diagnostics),
                self.file.file.display()
            ));
        }
        Ok(if errors > 0 || (self.strict && warnings > 0) { exit::FAILED } else { exit::DONE })
    }
}

/// Each resource's name and type, and how it fits each platform.
fn matrix(columns: &[(String, Examination)]) -> Vec<(&str, &str, Vec<&'static str>)> {
    let rank = |it: &Diagnostic| match (it.severity, it.code.as_str()) {
        (Severity::Error, "unsupported") => (4, "unsupported"),
        (Severity::Error, _) => (3, "error"),
        (_, "unchecked" | "recipe") => (2, "unchecked"),
        (_, "adapted" | "address") => (1, "adapted"),
        _ => (0, "native"),
    };
    let worst = columns.iter().map(|(_, examination)| {
        let mut worst = std::collections::HashMap::new();
        for diagnostic in &examination.diagnostics {
            let known = worst.entry(diagnostic.resource.as_deref()).or_insert(rank(diagnostic));
            *known = rank(diagnostic).max(*known);
        }
        // After an error, what nothing was said of may simply not have been looked at.
        let is_broken =
            examination.diagnostics.iter().any(|it| it.is_error() && it.platform.is_none());
        (worst, if is_broken { (2, "unchecked") } else { (0, "native") })
    });
    let worst: Vec<_> = worst.collect();
    let resources = columns.first().into_iter().flat_map(|(_, examination)| &examination.resources);
    let cells = |name: &str| {
        worst
            .iter()
            .map(|(found, least)| found.get(&Some(name)).map_or(*least, |it| *it.max(least)).1)
            .collect()
    };
    resources.map(|(name, kind)| (name.as_str(), kind.as_str(), cells(name))).collect()
}

impl Render {
    pub fn run(self, context: &Context) -> Outcome {
        let deployment =
            Deployment { platform: self.platform, ..self.file.deployment(&context.disk())? };
        let Examination { diagnostics, objects, .. } = examine(context, &deployment)?;
        Failure::check(&diagnostics)?;
        if !diagnostics.is_empty() {
            output::note(output::diagnostics(&diagnostics).trim_end());
        }
        output::show(context.globals.output, &BTreeMap::from([("objects", &objects)]), |_| {
            // Many objects a call, and never all of a large application in memory twice.
            for some in objects.chunks(64) {
                output::verbatim(some.iter().map(document).collect::<Vec<_>>().join("\n"));
            }
        });
        // The process is about to end, which frees them faster.
        std::mem::forget(objects);
        Ok(exit::DONE)
    }
}

/// JSON is YAML too, and leaves no doubt about what is text.
fn document(object: &RenderedObject) -> String {
    let RenderedObject { resource, type_name, name, body, .. } = object;
    let heading = output::printable(&format!("{resource}: {type_name} {name}")).replace('\n', " ");
    format!("---\n# {heading}\n{}", serde_json::to_string_pretty(body).unwrap_or_default())
}
