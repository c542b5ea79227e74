//! A workload as a service, a worker pool or a job.

use radii_model::{Application, Port, Protocol, Restart, Schedule, Workload};
use radii_platform::body::{at, drop_nulls, fix, list, says, seconds};
use radii_platform::{Listener, ObjectKey, Remarks, Runs, merge};
use radii_template::{Value, value};

use super::access::Access;
use super::{Renderer, container, gateway, live, patch};
use crate::kinds::{self, Kind};

/// Ports on which nobody speaks HTTP.
const OTHER_PROTOCOLS: [(u16, &str); 12] = [
    (1433, "SQL Server"),
    (1521, "Oracle"),
    (1883, "MQTT"),
    (3306, "MySQL"),
    (4222, "NATS"),
    (5432, "PostgreSQL"),
    (5672, "AMQP"),
    (6379, "Redis"),
    (7687, "Bolt"),
    (9092, "Kafka"),
    (11211, "Memcached"),
    (27017, "MongoDB"),
];
const USUAL_REQUEST_SECONDS: i64 = 300;
const LONGEST_REQUEST_SECONDS: i64 = 3600;
/// Cloud Run would end a task after ten minutes, and the model has no limit.
const JOB_TIMEOUT: &str = "86400s";

impl Renderer<'_> {
    pub(super) fn workload(
        &mut self,
        application: &Application,
        workload: &Workload,
        listeners: &[Listener<'_>],
    ) {
        let (of, kind) = (&workload.id, self.kind_of(workload));
        let mut access = self.access(application, workload);
        let mut fields = value!({ "template": self.template(kind, workload, &mut access) });
        if *kind == kinds::JOB {
            merge(&mut fields, &self.job(workload));
        } else {
            merge(&mut fields, &self.scale(workload, *kind == kinds::SERVICE));
        }
        if *kind == kinds::SERVICE {
            merge(&mut fields, &self.service(workload, listeners));
        }
        drop_nulls(&mut fields);
        merge(&mut fields, &self.punch_through(kind, workload));
        if fields.has_secret() && !uses_secret_arguments(workload) {
            let why = "a secret would be in a field that anyone who may read the service can read";
            self.refuse(why, "pass it in the container's own `env`", of, &workload.at);
        }
        if *kind == kinds::JOB {
            patch::lower_task_fields(&mut fields);
        }

        let mut object = self.object(kind, &self.workload_name(of), of, fields);
        let is_open = at(&object.body, "ingress").is_none()
            || says(&object.body, "ingress", "INGRESS_TRAFFIC_ALL");
        object.public = *kind == kinds::SERVICE && is_open;
        let containers = workload.containers.iter().map(|it| it.name.clone()).collect();
        object.runs = Some(Runs { containers, replica: None });
        object.after.clone_from(&access.after);
        object.after.push(access.account.clone());
        if *kind == kinds::JOB {
            let starts_at_once = workload.schedule.is_none();
            merge(&mut object.settings, &value!({ "startsAtOnce": starts_at_once }));
            object.lifecycle.runs_once = starts_at_once;
        } else if workload.has_single_writer_volume() {
            // A new revision would start before the old one stops.
            fix(&mut object, &["template"]);
        }
        let key = self.add(object);
        if let Some(schedule) = &workload.schedule {
            self.schedule(&key, &schedule.value, &mut access);
        }
    }

    fn kind_of(&mut self, workload: &Workload) -> &'static Kind {
        let of = &workload.id;
        let mut ports = workload.containers.iter().filter_map(|it| it.ports.first());
        let (port, may_end) = (ports.next(), workload.restart_policy() != Restart::Always);
        if let Some(second) = ports.next() {
            let hint =
                "remove the sidecar's `ports`; the other containers still reach it at `localhost`";
            self.refuse("a service has one port, on one of its containers", hint, of, &second.at);
        }
        let Some(port) = port else {
            let is_job = may_end || workload.schedule.is_some();
            return if is_job { &kinds::JOB } else { &kinds::WORKER_POOL };
        };
        if let Some(protocol) = other_protocol(port) {
            let why = format!(
                "port {} speaks {protocol}, and Cloud Run receives only plain HTTP",
                port.container_port
            );
            let hint = "for a datastore, declare its type and add the recipe pack `built-in/gcp`; \
                        otherwise use Kubernetes, or name the port `http` if it speaks that";
            self.refuse(why, hint, of, &port.at);
        }
        if port.is_http2() {
            let what = "it is called on port 443 with TLS, which a gRPC client must be told to use";
            self.warn(
                what,
                "check that its callers do not ask for a plain-text channel",
                of,
                &port.at,
            );
        }
        if workload.schedule.is_some() {
            self.refuse(
                "a scheduled job has no port",
                "remove `ports`, or `schedule`",
                of,
                &port.at,
            );
            return &kinds::JOB;
        }
        if let Some(restart) = workload.restart.as_ref().filter(|_| may_end) {
            let what = "it has a port, so it runs as a service and is restarted after any exit";
            self.warn(what, "remove its ports to make it a job", of, &restart.at);
        }
        &kinds::SERVICE
    }

    fn template(&mut self, kind: &Kind, workload: &Workload, access: &mut Access) -> Value {
        let sizes = workload.containers.iter().map(container::size);
        let (cpus, memory) =
            sizes.fold((0, 0), |all, it| (all.0 + u64::from(it.0), all.1 + u64::from(it.1)));
        if cpus > 8 || memory > 32 * 1024 {
            let why =
                "its containers need more than 8 CPU or 32 GiB together, at one CPU or more each";
            self.refuse(why, "ask for less, or use Kubernetes", &workload.id, &workload.at);
        }
        let sleeps = workload.scale_to_zero.is_some();
        let containers =
            list(workload.containers.iter().map(|it| self.container(kind, it, sleeps, access)));
        // Cloud Run refuses a volume that nothing mounts.
        let mounts = || workload.containers.iter().flat_map(|it| &it.mounts);
        let mounted =
            workload.volumes.iter().filter(|it| mounts().any(|mount| mount.volume == it.name));
        let volumes: Vec<_> = mounted.filter_map(|it| self.volume(it, access)).collect();
        let mounts_bucket = volumes.iter().any(|it| at(it, "gcs").is_some());
        let generation =
            (mounts_bucket && *kind == kinds::SERVICE).then_some("EXECUTION_ENVIRONMENT_GEN2");
        value!({
            // An account that was made again has the same address, and needs a new revision.
            "annotations": { "radii-account": live(&access.account, "uniqueId") },
            "serviceAccount": &access.email,
            "vpcAccess": self.vpc_access(),
            "executionEnvironment": generation,
            "containers": containers,
            "volumes": list(volumes),
        })
    }

    /// An unchanged application sends no identity token, so the network alone guards a service.
    fn service(&mut self, workload: &Workload, listeners: &[Listener<'_>]) -> Value {
        let leads_here =
            |it: &&Listener<'_>| it.routes().iter().any(|it| it.target.workload == workload.id);
        let public: Vec<_> =
            listeners.iter().filter(leads_here).filter(|it| !gateway::is_internal(it)).collect();
        let ingress = match public.iter().any(|it| gateway::is_direct(it)) {
            true => "INGRESS_TRAFFIC_ALL",
            false if public.is_empty() => "INGRESS_TRAFFIC_INTERNAL_ONLY",
            false => "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER",
        };
        let routes = listeners
            .iter()
            .flat_map(Listener::routes)
            .filter(|it| it.target.workload == workload.id);
        let has_other_callers = self.called.contains(&workload.id)
            || self.scope.application().is_none()
            || routes.clone().any(|it| it.timeout.is_none() && it.backend_timeout.is_none());
        let least = if has_other_callers { USUAL_REQUEST_SECONDS } else { 0 };
        // There are no retries, so one try is the whole request. Zero stands for no limit.
        let limits = routes.filter_map(|it| it.backend_timeout.as_ref().or(it.timeout.as_ref()));
        let length =
            |it: &std::time::Duration| Some(seconds(*it)).filter(|it| *it > 0).unwrap_or(i64::MAX);
        let longest = limits.max_by_key(|it| length(&it.value));
        if let Some(limit) = longest.filter(|it| length(&it.value) > LONGEST_REQUEST_SECONDS) {
            let hint = "ask for an hour or less, move the work into a job, or use Kubernetes";
            self.refuse(
                "Cloud Run ends every request after an hour",
                hint,
                &workload.id,
                &limit.at,
            );
        }
        value!({
            "ingress": ingress,
            "invokerIamDisabled": true,
            "traffic": [{ "type": "TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST", "percent": 100 }],
            "template": { "timeout": longest.map(|it| format!("{}s", seconds(it.value).max(least))) },
        })
    }

    fn job(&mut self, workload: &Workload) -> Value {
        let count = workload.replica_count();
        if workload.autoscaling.is_some() || workload.scale_to_zero.is_some() || count == 0 {
            let why = "a job has at least one replica, and no scaling";
            self.refuse(why, "remove that, or run it as a service", &workload.id, &workload.at);
        }
        let retries = if workload.restart_policy() == Restart::Never { 0 } else { 3 };
        value!({ "template": { "taskCount": count, "maxRetries": retries, "timeout": JOB_TIMEOUT } })
    }

    fn schedule(&mut self, job: &ObjectKey, schedule: &Schedule, access: &mut Access) {
        self.grant(&kinds::JOB_BINDING, &job.name, job, "roles/run.invoker", access);
        let uri =
            format!("https://run.googleapis.com/v2/{}:run", self.path(&kinds::JOB, &job.name));
        let body = value!({
            "schedule": &schedule.cron,
            "timeZone": schedule.time_zone.as_deref().unwrap_or("Etc/UTC"),
            "httpTarget": { "uri": uri, "httpMethod": "POST", "oauthToken": { "serviceAccountEmail": &access.email } },
        });
        let object = self.object(&kinds::SCHEDULE, &job.name, &access.workload, body);
        self.add_after(object, &Vec::from_iter(access.after.last()));
    }
}

/// The capability table has refused those already.
fn uses_secret_arguments(workload: &Workload) -> bool {
    let words = workload.containers.iter().flat_map(|it| it.command.iter().chain(&it.args));
    words.flat_map(|it| &it.value).any(Value::has_secret)
}

fn other_protocol(port: &Port) -> Option<String> {
    let is_web =
        |name: &str| ["http", "ws", "grpc", "h2c"].iter().any(|it| name.eq_ignore_ascii_case(it));
    if port.protocol == Protocol::Udp {
        return None;
    }
    if !is_web(port.url_scheme()) {
        return Some(port.url_scheme().to_owned());
    }
    let known = OTHER_PROTOCOLS.iter().find(|(number, _)| *number == port.container_port);
    known.filter(|_| port.scheme.is_none() && !is_web(&port.name)).map(|it| it.1.to_owned())
}
