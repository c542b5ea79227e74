//! A workload as a Deployment, Job or CronJob, with the objects that only it uses.

use radii_model::{
    Autoscaling, MetricKind, MetricTarget, Protocol, Restart, SecretEntry, Workload, Written,
};
use radii_platform::body::drop_nulls;
use radii_platform::{NativeObject, ObjectKey, Remarks, Runs, naming};
use radii_template::{Diagnostic, Object, Value, value};

use super::literal::{Texts, Vault};
use super::merge::{self, at, entry, fill};
use super::patch::{self, Kind, POD};
use super::storage::{Needs, SECRET};
use super::{Renderer, list, metadata, native};
use crate::directions::{Directions, Readiness, written};
use crate::names::{self, LABEL_LIMIT};

/// How long a container without a probe must stay up.
const SETTLING_SECONDS: i32 = 3;
/// How long a pod that is told to stop still serves, while proxies learn that it is going.
const DRAIN_SECONDS: i32 = 5;
/// Kubernetes adds eleven characters to name each run.
const CRON_JOB_NAME_LIMIT: usize = 52;
const JOB_RETRIES: i32 = 3;
const ACCOUNT: &str = "core/ServiceAccount@v1";

impl Renderer<'_> {
    pub(super) fn workload(&mut self, workload: &Workload) {
        let id = &workload.id;
        let kind = Kind::of(workload);
        let limit = if kind == Kind::CronJob { CRON_JOB_NAME_LIMIT } else { LABEL_LIMIT };
        let name = naming::label(id.name(), limit);
        let mut vault = Vault { name: self.vault_name(workload), entries: Object::new() };
        let mut needs = Needs::default();
        self.check_metadata(id, &workload.extensions);
        self.warn_of_idle_probe_fields(workload, true);

        let fields = self.as_written(workload, kind, &mut vault, &mut needs);
        let mut object = self.object(kind.type_name(), &name, id, fields);
        drop_nulls(&mut object.body);
        let mut patch = patch::of(self.context.environment, workload, kind, &object.body);
        self.rendered.diagnostics.append(&mut patch.diagnostics);
        merge::over(&mut object.body, &patch.workload);
        self.reclaim(&mut object.body, &name, id);
        let labels = entry(&mut object.body, &["spec", "template", "metadata", "labels"]);
        merge::over(labels, &self.selector(id));

        let pod = entry(&mut object.body, &POD);
        self.account(workload, pod, patch.account.as_ref(), &mut needs);
        move_patched_secrets(pod, &mut vault);
        restrict(pod);
        self.secrets(workload, vault, &patch.companions, &mut needs);
        if object.body.has_secret() {
            let message = "a secret would show in the pod's description";
            let hint = "pass secrets only in `env`, `command`, `args` and `exec` probes";
            self.refuse(message, hint, id, &workload.at);
        }
        if !needs.watched.is_empty() {
            let path = ["spec", "template", "metadata", "annotations", "radii.secrets"];
            let fingerprints = needs.watched.iter().map(ObjectKey::fingerprint);
            *entry(&mut object.body, &path) = Value::concat(fingerprints);
        }
        object.after.extend(needs.objects.into_iter().chain(needs.watched));
        object.preferably_after = self.natives_named_in(&object.body);
        let services = self.services(workload, patch.base_service.as_ref(), patch.service.as_ref());
        object.preferably_after.extend(services.iter().cloned());

        describe(&mut object, workload, kind);
        match kind {
            Kind::Deployment => roll(&mut object, workload, !services.is_empty()),
            Kind::Job | Kind::CronJob => run(&mut object, workload, kind),
        }
        self.add(object, &workload.at);
        workload.autoscaling.iter().for_each(|it| self.autoscaler(workload, kind, &name, it));
    }

    /// What the file itself asks for. A CronJob has the shape of a Job until [`run`].
    fn as_written(
        &mut self,
        workload: &Workload,
        kind: Kind,
        vault: &mut Vault,
        needs: &mut Needs,
    ) -> Value {
        let [init, main] = [&workload.init_containers, &workload.containers]
            .map(|all| list(all.iter().map(|it| self.container(workload, it, vault))));
        let volumes = list(workload.volumes.iter().map(|it| self.volume(workload, it, needs)));
        let own = metadata::extended(&workload.extensions);
        let mut pod_metadata = self.pod_metadata(&workload.id);
        if let Some(sidecar) = &workload.dapr {
            merge::over(
                &mut pod_metadata,
                &super::dapr::annotations(&sidecar.value, self.dapr_reads_secrets()),
            );
            needs.watched.extend(self.dapr_keys());
        }
        merge::over(&mut pod_metadata, &own);
        let restart = match workload.restart_policy() {
            _ if kind == Kind::Deployment => None,
            Restart::Never => Some("Never"),
            Restart::Always | Restart::OnFailure => Some("OnFailure"),
        };
        let pod = value!({
            "initContainers": init,
            "containers": main,
            "volumes": volumes,
            "restartPolicy": restart,
            "imagePullSecrets": self.pull_secret(workload, needs),
        });

        let replicas = workload.replicas.as_ref().map(|replicas| replicas.value);
        let schedule = workload.schedule.as_ref().map(|schedule| &schedule.value);
        let mut spec = match kind {
            Kind::Deployment => value!({
                "replicas": replicas.filter(|_| workload.autoscaling.is_none()),
                "selector": { "matchLabels": self.selector(&workload.id) },
            }),
            Kind::Job | Kind::CronJob => value!({
                "schedule": schedule.map(|it| &it.cron),
                "timeZone": schedule.map(|it| it.time_zone.as_deref().unwrap_or("Etc/UTC")),
                "completions": replicas,
                "parallelism": replicas,
            }),
        };
        *entry(&mut spec, &["template"]) = value!({ "metadata": pod_metadata, "spec": pod });
        value!({ "metadata": own, "spec": spec })
    }

    /// The workload's own name, as in Radius, unless another Secret has that.
    fn vault_name(&self, workload: &Workload) -> String {
        let name = names::label(workload.id.name());
        let in_namespace = self.namespace == self.settings.namespace;
        let shared = self.context.shared.secrets.iter().filter(|_| in_namespace);
        let mut stores = self.application.secrets.iter().chain(shared);
        let mut natives = self.application.natives.iter();
        let taken = stores.any(|store| names::subdomain(store.id.name()) == name)
            || natives.any(|it| native::kind(it) == "Secret" && native::name(it) == Some(&name))
            || workload.all_containers().flat_map(|it| &it.env).any(|variable| {
                matches!(&variable.setting, radii_model::Setting::Existing { secret, .. }
                    if names::split(secret, "").1 == name)
            });
        if taken { naming::joined(&[&name, "env"], LABEL_LIMIT) } else { name }
    }

    fn account(&mut self, of: &Workload, pod: &mut Value, base: Option<&Value>, needs: &mut Needs) {
        // Every namespace has its own `default`.
        let name = match names::label(of.id.name()) {
            name if name == "default" => naming::joined(&[&name], LABEL_LIMIT),
            name => name,
        };
        fill(pod, &["serviceAccountName"], &name);
        if base.is_none() && at(pod, &["serviceAccountName"]) != Some(&Value::from(&name)) {
            return;
        }
        // An account from `base` is there to be used.
        let has_token = of.dapr.is_some() && self.dapr_reads_secrets();
        let fields = base.cloned().unwrap_or(value!({ "automountServiceAccountToken": has_token }));
        if has_token {
            needs.objects.extend(self.let_dapr_read_secrets(of, &name));
        }
        let mut object = self.object(ACCOUNT, &name, &of.id, fields);
        self.reclaim(&mut object.body, &name, &of.id);
        needs.objects.push(self.add(object, &of.at));
    }

    /// The workload's own Secret, and the Secrets and ConfigMaps of its `base`.
    fn secrets(&mut self, of: &Workload, vault: Vault, companions: &[Value], needs: &mut Needs) {
        if !vault.entries.is_empty() {
            let entries = vault.entries.into_iter().map(|(key, it)| (key, SecretEntry::Text(it)));
            let secret = self.secret(&vault.name, &of.id, "Opaque", &entries.collect());
            needs.watched.push(self.add(secret, &of.at));
        }
        for companion in companions {
            let is_secret = companion.get("kind").and_then(Value::as_str) == Some("Secret");
            let type_name = if is_secret { SECRET } else { "core/ConfigMap@v1" };
            let name = at(companion, &["metadata", "name"]).and_then(Value::as_str).unwrap_or("");
            let mut object = self.object(type_name, name, &of.id, companion.clone());
            self.reclaim(&mut object.body, name, &of.id);
            native::protect_data(&mut object);
            needs.watched.push(self.add(object, &of.at));
        }
    }

    fn autoscaler(&mut self, of: &Workload, kind: Kind, name: &str, asked: &Written<Autoscaling>) {
        if kind != Kind::Deployment {
            let hint = "remove the autoscaling, or let the container run for ever";
            return self.refuse("a job cannot be autoscaled", hint, &of.id, &asked.at);
        }
        let Autoscaling { max_replicas, metrics } = &asked.value;
        for metric in metrics.iter().filter(|it| lacks_request(of, it)) {
            let message = format!(
                "scaling by {} utilisation needs a request for it on every container",
                if metric.kind == MetricKind::Cpu { "CPU" } else { "memory" },
            );
            let hint = "set `resources.requests`, unless the namespace has defaults for it";
            self.report(Diagnostic::warning("autoscaling", message).hint(hint), &of.id, &asked.at);
        }
        let spec = value!({
            "scaleTargetRef": { "apiVersion": "apps/v1", "kind": "Deployment", "name": name },
            "minReplicas": of.replica_count().max(1),
            "maxReplicas": *max_replicas,
            "metrics": list(metrics.iter().map(metric)),
        });
        let type_name = "autoscaling/HorizontalPodAutoscaler@v2";
        let mut object = self.object(type_name, name, &of.id, value!({ "spec": spec }));
        object.preferably_after.push(self.key(kind.type_name(), name));
        self.add(object, &asked.at);
    }
}

/// Tells the engine and the driver what runs here.
fn describe(object: &mut NativeObject, workload: &Workload, kind: Kind) {
    let pod = at(&object.body, &POD).cloned().unwrap_or_default();
    let in_pod = |key| at(&pod, &[key]).and_then(Value::as_array).into_iter().flatten();
    let name = |container: &Value| container.get("name")?.as_str().map(str::to_owned);
    let mut runs = Runs::of(workload);
    let is_added =
        |name: &String| workload.all_containers().all(|it| names::label(&it.name) != *name);
    runs.containers.extend(native::containers(&pod).into_iter().filter(is_added));
    object.runs = Some(runs);
    object.lifecycle.runs_once = workload.runs_once();

    let unprobed = in_pod("containers").filter(|it| it.get("readinessProbe").is_none());
    let unprobed_ports = unprobed.filter_map(name).filter_map(|name| {
        let container = workload.containers.iter().find(|it| names::label(&it.name) == name)?;
        let tcp = container.ports.iter().filter(|port| port.protocol == Protocol::Tcp);
        let ports: indexmap::IndexSet<u16> = tcp.map(|port| port.container_port).collect();
        (!ports.is_empty()).then(|| (name, ports.into_iter().collect()))
    });
    object.settings = written(&Directions {
        unprobed_ports: unprobed_ports.collect(),
        least_replicas: workload.autoscaling.as_ref().map(|_| workload.replica_count().max(1)),
        ..Directions::default()
    });
    let serves =
        workload.containers.iter().any(|it| it.readiness.is_some() || !it.ports.is_empty());
    object.readiness = written(&Readiness {
        may_serve: kind == Kind::Job && serves,
        needs_dapr: workload.dapr.is_some(),
        ..Readiness::default()
    });
}

/// Makes an update lose no request, or else keeps a volume to one writer.
fn roll(object: &mut NativeObject, workload: &Workload, is_called: bool) {
    let spec = entry(&mut object.body, &["spec"]);
    let strategy = if workload.has_single_writer_volume() { "Recreate" } else { "RollingUpdate" };
    fill(spec, &["strategy", "type"], strategy);
    let rolls = at(spec, &["strategy", "type"]) == Some(&"RollingUpdate".into());
    if rolls {
        fill(spec, &["strategy", "rollingUpdate", "maxSurge"], "25%");
        let surges = at(spec, &["strategy", "rollingUpdate", "maxSurge"]) != Some(&0.into());
        fill(spec, &["strategy", "rollingUpdate", "maxUnavailable"], i32::from(!surges));
    }
    let mut is_probed = true;
    let pod = entry(spec, &["template", "spec"]);
    let grace = at(pod, &["terminationGracePeriodSeconds"]).and_then(Value::as_i64);
    let drains = rolls && is_called && grace.is_none_or(|grace| grace > DRAIN_SECONDS.into());
    for container in merge::items(pod, "containers") {
        is_probed &= container.get("readinessProbe").is_some();
        if drains {
            let pause = value!({ "sleep": { "seconds": DRAIN_SECONDS } });
            fill(container, &["lifecycle", "preStop"], pause);
        }
    }
    if !is_probed {
        fill(spec, &["minReadySeconds"], SETTLING_SECONDS);
    }
    if workload.autoscaling.is_some() {
        merge::take(spec, "replicas");
    }
    object.lifecycle.immutable = vec!["spec.selector".to_owned()];
    object.lifecycle.update_interrupts = !rolls;
}

fn run(object: &mut NativeObject, workload: &Workload, kind: Kind) {
    let spec = entry(&mut object.body, &["spec"]);
    let retries = if workload.restart_policy() == Restart::Never { 0 } else { JOB_RETRIES };
    fill(spec, &["backoffLimit"], retries);
    if kind == Kind::Job {
        object.lifecycle.immutable = vec!["*".to_owned()];
        return;
    }
    let fields = std::mem::take(spec).as_object().cloned().unwrap_or_default();
    let (own, job): (Object, Object) =
        fields.into_iter().partition(|(key, _)| super::fields::has("CronJobSpec", key));
    *spec = Value::Object(own);
    fill(spec, &["concurrencyPolicy"], "Forbid");
    *entry(spec, &["jobTemplate", "spec"]) = Value::Object(job);
}

/// Takes away the rights that few images need. It names no user, which OpenShift would refuse.
fn restrict(pod: &mut Value) {
    fill(pod, &["enableServiceLinks"], false);
    if at(pod, &["hostNetwork"]) == Some(&true.into()) {
        fill(pod, &["dnsPolicy"], "ClusterFirstWithHostNet");
    }
    if at(pod, &["os", "name"]) == Some(&"windows".into()) {
        return;
    }
    fill(pod, &["securityContext", "seccompProfile"], value!({ "type": "RuntimeDefault" }));
    for key in ["initContainers", "containers"] {
        for container in merge::items(pod, key) {
            let asks_more = at(container, &["securityContext", "privileged"]) == Some(&true.into())
                || at(container, &["securityContext", "capabilities", "add"]).is_some();
            if !asks_more {
                fill(container, &["securityContext", "allowPrivilegeEscalation"], false);
                fill(container, &["securityContext", "capabilities", "drop"], vec!["NET_RAW"]);
            }
        }
    }
}

/// A variable that punch-through sets to a secret goes to the Secret like any other.
fn move_patched_secrets(pod: &mut Value, vault: &mut Vault) {
    let name = |of: &Value| of.get("name").map(Value::to_string).unwrap_or_default();
    for key in ["initContainers", "containers"] {
        for container in merge::items(pod, key) {
            let mut texts = Texts::new(vault, format!("{}.", name(container)), Vec::new());
            for variable in merge::items(container, "env") {
                if let Some(secret) = variable.get("value").filter(|it| it.has_secret()) {
                    *variable = texts.secret_variable(&name(variable), secret);
                }
            }
        }
    }
}

fn lacks_request(workload: &Workload, metric: &radii_model::Metric) -> bool {
    let lacks = |container: &radii_model::Container| {
        // A limit stands in for a missing request.
        let mut sizes = container.requests.iter().chain(&container.limits).map(|it| it.value);
        match metric.kind {
            MetricKind::Cpu => sizes.all(|size| size.millicores.is_none()),
            MetricKind::Memory => sizes.all(|size| size.memory_mib.is_none()),
            MetricKind::Custom(_) => false,
        }
    };
    matches!(metric.target, MetricTarget::AverageUtilization(_))
        && workload.containers.iter().any(lacks)
}

fn metric(metric: &radii_model::Metric) -> Value {
    let target = match metric.target {
        MetricTarget::AverageUtilization(percent) => {
            value!({ "type": "Utilization", "averageUtilization": percent })
        }
        MetricTarget::AverageValue(amount) => {
            value!({ "type": "AverageValue", "averageValue": amount.to_string() })
        }
        MetricTarget::Value(amount) => value!({ "type": "Value", "value": amount.to_string() }),
    };
    let resource = |name: &str| value!({ "type": "Resource", "resource": { "name": name, "target": &target } });
    match &metric.kind {
        MetricKind::Cpu => resource("cpu"),
        MetricKind::Memory => resource("memory"),
        MetricKind::Custom(name) => value!({
            "type": "External", "external": { "metric": { "name": name }, "target": target },
        }),
    }
}
