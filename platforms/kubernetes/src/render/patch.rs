//! Punch-through: brings each way of writing it into the one shape that `deny` is checked against.
//!
//! That shape is a Deployment's or a Job's, with two more keys: `service`, and `base` for the
//! other objects of a base manifest.

use std::cell::RefCell;

use radii_model::{Environment, Restart, Workload};
use radii_platform::Patch;
use radii_template::{Diagnostic, Object, Origin, Value, value};

use super::merge::{self, entry, take};
use super::{base, fields};

pub const POD: [&str; 3] = ["spec", "template", "spec"];
const SPECS: [&str; 3] = ["DeploymentSpec", "JobSpec", "CronJobSpec"];
const KEYS: [&str; 5] = ["base", "pod", "service", "metadata", "spec"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Deployment,
    Job,
    CronJob,
}

impl Kind {
    pub fn of(workload: &Workload) -> Self {
        match workload.restart_policy() {
            _ if workload.schedule.is_some() => Self::CronJob,
            Restart::Always => Self::Deployment,
            Restart::OnFailure | Restart::Never => Self::Job,
        }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Deployment => "apps/Deployment@v1",
            Self::Job => "batch/Job@v1",
            Self::CronJob => "batch/CronJob@v1",
        }
    }

    fn has(self, field: &str) -> bool {
        match self {
            Self::Deployment => fields::has("DeploymentSpec", field),
            // A Job makes its own selector.
            _ if field == "selector" => false,
            Self::Job => fields::has("JobSpec", field),
            Self::CronJob => fields::has("JobSpec", field) || fields::has("CronJobSpec", field),
        }
    }
}

pub struct Patches {
    pub workload: Value,
    pub service: Option<Value>,
    pub base_service: Option<Value>,
    pub account: Option<Value>,
    /// Secrets and ConfigMaps.
    pub companions: Vec<Value>,
    pub diagnostics: Vec<Diagnostic>,
}

/// `written` is the workload's object as the file describes it.
pub fn of(environment: &Environment, workload: &Workload, kind: Kind, written: &Value) -> Patches {
    let mut environment = environment.clone();
    environment.deny = environment.deny.iter().flat_map(|path| denied_paths(path)).collect();
    let warnings = RefCell::new(Vec::new());
    let layered = |finish: &dyn Fn(&mut Value)| {
        warnings.take();
        Patch::over(
            &environment,
            workload,
            written,
            merge::subtract,
            &|value: Value, origin: &Origin| {
                let mut layer = Layer { origin, kind, warnings: &mut warnings.borrow_mut(), value };
                let mut normalised = layer.normalise(workload, written)?;
                finish(&mut normalised);
                Ok(normalised)
            },
        )
    };
    // Any layer may add a container, and every layer's `*` must cover it.
    let mut whole = written.clone();
    merge::over(&mut whole, &layered(&|_| ()).value);
    let Patch { mut value, mut diagnostics, .. } = layered(&|layer| spell_out_stars(layer, &whole));
    diagnostics.extend(warnings.take().into_iter().map(|it| it.resource(workload.id.name())));

    let mut base = take(&mut value, "base").unwrap_or_default();
    let companions = take(&mut base, "companions").and_then(|it| it.as_object().cloned());
    Patches {
        service: take(&mut value, "service").filter(|service| !service.is_null()),
        base_service: take(&mut base, "service"),
        account: take(&mut base, "account"),
        companions: companions.unwrap_or_default().into_iter().map(|(_, it)| it).collect(),
        workload: if value.is_null() { Value::Object(Object::new()) } else { value },
        diagnostics,
    }
}

/// Repeats the patch of the container named `*` for each container of `whole`.
fn spell_out_stars(layer: &mut Value, whole: &Value) {
    let is_star = |item: &Value| item.get("name").and_then(Value::as_str) == Some("*");
    for list in ["containers", "initContainers"] {
        let path = [POD.as_slice(), &[list]].concat();
        let items = |of: &Value| merge::at(of, &path).and_then(Value::as_array).cloned();
        let (stars, named): (Vec<_>, Vec<_>) =
            items(layer).into_iter().flatten().partition(is_star);
        let Some(star) = stars.last() else { continue };
        let every = items(whole).into_iter().flatten().filter(|it| !is_star(it)).map(|container| {
            let mut patch = star.clone();
            *entry(&mut patch, &["name"]) = container.get("name").cloned().unwrap_or_default();
            patch
        });
        let mut spelt: Value = every.collect();
        if !named.is_empty() {
            radii_platform::merge(&mut spelt, &named.into());
        }
        match spelt.as_array().is_some_and(Vec::is_empty) {
            true => drop(take(entry(layer, &POD), list)),
            false => *entry(layer, &path) = spelt,
        }
    }
}

/// A denied path that names no field would guard nothing.
pub fn check_deny(environment: &Environment) -> Vec<Diagnostic> {
    let at = environment.settings_origin.child("deny").location();
    let guards = |path: &String| {
        denied_paths(path).iter().any(|path| match path.split('.').collect::<Vec<_>>()[..] {
            ["spec", "template", "spec", field, ..] => {
                field == "*" || fields::has("PodSpec", field)
            }
            ["spec", field, ..] => field == "*" || is_spec_field(field),
            [first, ..] => first == "*" || KEYS.contains(&first),
            [] => false,
        })
    };
    let warn = |path| {
        Diagnostic::warning("unknown-field", format!("the denied path `{path}` names no field"))
            .hint("write it like `pod.hostNetwork`, `spec.replicas` or `service.spec.type`")
            .at(at.clone())
    };
    environment.deny.iter().filter(|path| !guards(path)).map(warn).collect()
}

fn denied_paths(written: &str) -> Vec<String> {
    let pod = POD.join(".");
    let path = written.replacen("spec.jobTemplate.spec", "spec", 1);
    let (first, rest) = path.split_once('.').unwrap_or((&path, ""));
    let field = rest.split('.').next().unwrap_or_default();
    match first {
        "pod" => vec![path.replacen("pod", &pod, 1)],
        "spec" if is_pod_field(field) => vec![format!("{pod}.{rest}")],
        "service" => vec![format!("base.{path}"), path.clone()],
        _ => vec![path.clone()],
    }
}

fn is_spec_field(field: &str) -> bool {
    SPECS.iter().any(|spec| fields::has(spec, field))
}

fn is_pod_field(field: &str) -> bool {
    fields::has("PodSpec", field) && !is_spec_field(field)
}

struct Layer<'a> {
    value: Value,
    origin: &'a Origin,
    kind: Kind,
    warnings: &'a mut Vec<Diagnostic>,
}

impl Layer<'_> {
    fn normalise(&mut self, workload: &Workload, written: &Value) -> Result<Value, Diagnostic> {
        let mut result = Value::Object(Object::new());
        if let Some(text) = take(&mut self.value, "base").filter(|text| !text.is_null()) {
            let at = self.origin.child("base").location();
            let read = base::read(&text, workload.id.name()).map_err(|it| it.at(at.clone()))?;
            self.warnings.extend(read.warnings.into_iter().map(|it| it.at(at.clone())));
            if let Some(mut deployment) = read.deployment {
                self.check("base", &["Deployment"], &deployment);
                merge::subtract(&mut deployment, written);
                result = deployment;
            }
            *entry(&mut result, &["base"]) = read.others;
        }
        // Directives must reach the last merge, so the parts of a layer join as layers do.
        let mut add = |part: Value| radii_platform::merge(&mut result, &part);
        if let Some(metadata) = self.section("metadata", &["ObjectMeta"])? {
            let fixed = ["name", "namespace"].into_iter().find(|key| metadata.get(key).is_some());
            if let Some(key) = fixed {
                let hint = "rename the resource, or use the `kubernetesNamespace` extension";
                return Err(self.error("metadata", format!("`metadata.{key}` is fixed"), hint));
            }
            let mut of_pods = metadata.as_object().cloned().unwrap_or_default();
            of_pods.retain(|key, _| key == "labels" || key == "annotations");
            add(value!({ "metadata": metadata, "spec": { "template": { "metadata": of_pods } } }));
        }
        let specs = [SPECS.as_slice(), &["PodSpec"]].concat();
        if let Some(mut spec) = self.section("spec", &specs)? {
            if let Some(mut job) = take(&mut spec, "jobTemplate") {
                let inner = take(&mut job, "spec").filter(|inner| inner.as_object().is_some());
                inner.iter().for_each(|inner| radii_platform::merge(&mut spec, inner));
                if job.as_object().is_none_or(|rest| !rest.is_empty()) {
                    *entry(&mut spec, &["jobTemplate"]) = job;
                }
            }
            // Radius's newer types write a pod's fields here.
            let fields = spec.as_object().cloned().unwrap_or_default().into_iter();
            let (pod, own): (Object, Object) = fields.partition(|(key, _)| is_pod_field(key));
            add(value!({ "spec": own }));
            if !pod.is_empty() {
                add(value!({ "spec": { "template": { "spec": pod } } }));
            }
        }
        if let Some(pod) = self.section("pod", &["PodSpec"])? {
            add(value!({ "spec": { "template": { "spec": pod } } }));
        }
        if let Some(service) = self.section("service", &["Service"])? {
            add(value!({ "service": service }));
        }
        let rest = self.value.as_object().into_iter().flatten();
        for (key, _) in rest.filter(|(_, value)| !value.is_null()) {
            let hint = match radii_template::nearest(key, KEYS) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("put it under one of `{}`", KEYS.join("`, `")),
            };
            let message = format!("Kubernetes punch-through has no key `{key}`; it is left out");
            let warning = Diagnostic::warning("unknown-field", message).hint(hint);
            self.warnings.push(warning.at(self.origin.child(key).location()));
        }
        self.drop_other_kinds(&mut result);
        Ok(result)
    }

    fn section(&mut self, key: &str, types: &[&str]) -> Result<Option<Value>, Diagnostic> {
        let Some(section) = take(&mut self.value, key).filter(|it| !it.is_null()) else {
            return Ok(None);
        };
        if section.as_object().is_none() {
            let message = format!("`{key}` is {}, not an object", section.kind());
            return Err(self.error(key, message, "write it as `{ field: value }`"));
        }
        self.check(key, types, &section);
        Ok(Some(section))
    }

    fn check(&mut self, key: &str, types: &[&str], value: &Value) {
        for fields::Unknown { path, nearest } in fields::unknown(types, value) {
            let origin = path.iter().fold(self.origin.child(key), |at, key| at.child(key));
            let message = format!("Kubernetes has no field `{key}.{}`", path.join("."));
            let hint = match nearest {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "it is sent as written, and only a newer cluster may take it".to_owned(),
            };
            let warning = Diagnostic::warning("unknown-field", message).hint(hint);
            self.warnings.push(warning.at(origin.location()));
        }
    }

    /// An environment's defaults serve Deployments and jobs alike.
    fn drop_other_kinds(&mut self, layer: &mut Value) {
        let Value::Object(layer) = layer else { return };
        let Some(Value::Object(spec)) = layer.get_mut("spec") else { return };
        spec.retain(|field, _| {
            let fits = self.kind.has(field) || !is_spec_field(field);
            if !fits {
                let message = format!("`spec.{field}` does not apply to a {:?}", self.kind);
                self.warnings.push(Diagnostic::note("ignored", message).at(self.origin.location()));
            }
            fits
        });
    }

    fn error(&self, key: &str, message: String, hint: &str) -> Diagnostic {
        Diagnostic::error("punch-through", message).hint(hint).at(self.origin.child(key).location())
    }
}
