//! Reads `extensions`, and punch-through.

use radii_template::{Diagnostic, nearest};

use super::field::Field;
use crate::{Dapr, Extension, PunchThrough, Schedule, Workload};

const FOR_WORKLOADS: [&str; 4] = ["manualScaling", "daprSidecar", "schedule", "scaleToZero"];

/// Every `compute.kind` that a file may address, whether or not this build has it.
const KINDS: [&str; 8] =
    ["process", "docker", "kubernetes", "aci", "ecs", "aca", "cloudrun", "lambda"];

/// Both spellings: a list of objects with a `kind`, and an object keyed by kind.
fn by_kind<'a>(extensions: &Field<'a>) -> Vec<(String, Field<'a>)> {
    let listed = extensions.items().into_iter().filter_map(|it| Some((it.get("kind").text()?, it)));
    listed.chain(extensions.entries().into_iter().map(|(kind, it)| (kind.to_owned(), it))).collect()
}

pub(super) fn for_platforms(extensions: &Field<'_>, on_workload: bool) -> Vec<Extension> {
    let mut found = Vec::new();
    for (kind, field) in by_kind(extensions) {
        let hint = match kind.as_str() {
            // Radius stores this one, and never reads it either.
            "aci" => "set `compute.resourceGroup` on the environment",
            "kubernetesNamespace" if on_workload => "move it to the application",
            kind if FOR_WORKLOADS.contains(&kind) && on_workload => continue,
            kind if FOR_WORKLOADS.contains(&kind) => "move it to a container",
            _ => {
                let mut settings =
                    field.plain().and_then(|it| it.as_object().cloned()).unwrap_or_default();
                settings.shift_remove("kind");
                found.push(Extension { kind, settings, at: field.at() });
                continue;
            }
        };
        let message = format!("the extension `{kind}` has no effect here");
        field.report(Diagnostic::warning("unused", message).hint(hint));
    }
    found
}

pub(super) fn apply(extensions: &Field<'_>, workload: &mut Workload) {
    workload.extensions = for_platforms(extensions, true);
    for (kind, field) in by_kind(extensions) {
        match kind.as_str() {
            "manualScaling" => {
                let replicas = field.get("replicas");
                workload.replicas = replicas.number().map(|count| replicas.written(count));
            }
            "daprSidecar" => {
                workload.dapr =
                    Some(
                        field.written(Dapr {
                            app_id: field
                                .get("appId")
                                .text()
                                .unwrap_or_else(|| workload.id.name().to_owned()),
                            app_port: field.get("appPort").number(),
                            config: field.get("config").text(),
                            protocol: field.get("protocol").text(),
                        }),
                    );
            }
            "schedule" => workload.schedule = schedule(&field).map(|it| field.written(it)),
            "scaleToZero" => workload.scale_to_zero = Some(field.at()),
            _ => {}
        }
    }
}

fn schedule(field: &Field<'_>) -> Option<Schedule> {
    let written = field.get("cron");
    let text = written.text()?;
    let fields: Vec<_> = text.split_whitespace().collect();
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || "*,-/?".contains(letter);
    if fields.len() != 5 || !fields.concat().chars().all(allowed) {
        let hint = "give minute, hour, day, month and weekday, as in '30 2 * * 1-5'";
        return written.refuse("schedule", format!("'{text}' is not a cron schedule"), hint);
    }
    Some(Schedule { cron: fields.join(" "), time_zone: field.get("timeZone").text() })
}

pub(super) fn punch_through(properties: &Field<'_>) -> Option<PunchThrough> {
    let field = properties.given("runtimes").or_else(|| properties.given("platformOptions"))?;
    for (key, entry) in field.entries() {
        // Radius's own recipe for Container Instances reads these two without a kind around them.
        let mut known = KINDS.iter().chain(&["sku", "confidentialComputeProperties"]);
        if !known.any(|kind| kind.eq_ignore_ascii_case(key)) {
            let hint = match nearest(key, KINDS) {
                Some(kind) => format!("did you mean `{kind}`?"),
                None => format!("put it under one of {}", KINDS.join(", ")),
            };
            let message = format!("`{key}` is not a platform, so nothing reads it");
            entry.report(Diagnostic::warning("unused", message).hint(hint));
        }
    }
    Some(PunchThrough { options: field.value().as_object()?.clone(), origin: field.origin })
}
