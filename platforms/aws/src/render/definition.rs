//! A workload's task definition, with its log group, secret and roles.

use radii_model::{Application, Workload};
use radii_platform::body::{at, fix, list};
use radii_platform::{ObjectKey, Remarks, Replacement, merge};
use radii_template::{Diagnostic, Value, value};

use super::access::{Access, TASKS, allow};
use super::container::name;
use super::gateway::Front;
use super::patch::Options;
use super::service::NAME_LIMIT;
use super::size::Size;
use super::{Renderer, Tags, object};
use crate::directions::{Named, Watch};
use crate::kinds;

const MOST_CONTAINERS: usize = 10;
const LARGEST: usize = 65_536;
const PULL: [&str; 3] =
    ["ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"];
/// These take no resource.
const EXEC: [&str; 4] = [
    "ssmmessages:CreateControlChannel",
    "ssmmessages:CreateDataChannel",
    "ssmmessages:OpenControlChannel",
    "ssmmessages:OpenDataChannel",
];

pub struct Definition {
    pub key: ObjectKey,
    pub roles: [ObjectKey; 2],
    /// What must be ready before a task starts.
    pub after: Vec<ObjectKey>,
    pub watch: Watch,
}

impl Renderer<'_> {
    pub(super) fn definition(
        &mut self,
        application: &Application,
        workload: &Workload,
        options: &Options,
        front: &Front,
        has_proxy: bool,
    ) -> Definition {
        let (of, mut access) = (&workload.id, Access::default());
        let key = self.key(kinds::TASK_DEFINITION, &[of.name()], NAME_LIMIT);
        let logs = self.log_group(workload, &key.name);
        let probes = self.probes(workload, front);
        self.warn_of_idle_probe_fields(workload, true);

        // Each of those that run first waits for the one before it, and the others for the last.
        let mut containers = Vec::from_iter(self.file_writer(workload, &mut access));
        let mut waits = containers.last().and_then(|it| it.get("name")).cloned();
        for (index, container) in workload.all_containers().enumerate() {
            let (is_init, own) = (index < workload.init_containers.len(), name(&container.name));
            let mut written = self.container(application, workload, container, front, &mut access);
            let more = value!({
                "essential": !is_init,
                "dependsOn": list(waits.iter().map(|it| value!({ "containerName": it, "condition": "SUCCESS" }))),
                "healthCheck": probes.own.iter().find(|it| it.0 == own).map(|it| &it.1),
            });
            merge(&mut written, &more);
            containers.push(written);
            waits = if is_init { Some(own.into()) } else { waits };
        }
        // The main one first, as consoles and `exec` expect.
        let first = containers.len() - workload.containers.len();
        containers.rotate_left(first);
        containers.extend(probes.helpers);
        let log_options = value!({ "awslogs-group": &logs.name, "awslogs-region": self.region, "awslogs-stream-prefix": kinds::STREAM_PREFIX });
        for container in &mut containers {
            merge(
                container,
                &value!({ "logConfiguration": { "logDriver": "awslogs", "options": &log_options } }),
            );
        }

        let size = self.size(workload, has_proxy, options);
        let mut body = value!({
            "family": &key.name,
            "networkMode": "awsvpc",
            "requiresCompatibilities": [(if self.settings.is_on_ec2() { "EC2" } else { "FARGATE" })],
            "runtimePlatform": { "operatingSystemFamily": "LINUX", "cpuArchitecture": if self.settings.is_arm() { "ARM64" } else { "X86_64" } },
            "cpu": size.cpu.to_string(),
            "memory": size.memory.to_string(),
            "containerDefinitions": containers,
            "volumes": list(workload.volumes.iter().map(|it| self.volume(it, &mut access))),
            "tags": self.tags(Tags::Lower, of, None),
        });
        merge(&mut body, &options.definition);
        self.own_secret(workload, &access);
        let roles = self.roles(application, workload, options, &body, &logs, &access);
        let mut named = value!({ "taskRoleArn": roles[0].output("arn"), "executionRoleArn": roles[1].output("arn") });
        merge(&mut named, &body);

        let count =
            at(&named, "containerDefinitions").and_then(Value::as_array).map_or(0, Vec::len);
        if count > MOST_CONTAINERS || named.masked().to_string().len() > LARGEST {
            let why = "a task definition has at most 64 KiB and 10 containers, the helpers for probes and files included";
            self.refuse(why, "split the container", of, &workload.at);
        }
        let mut definition = object(key, of, named);
        fix(&mut definition, &["*"]);
        definition.lifecycle.replacement = Replacement::StartFirst;
        let key = self.add(definition);

        let all = workload.containers.iter().chain(&workload.init_containers);
        let watch = Watch {
            cluster: self.cluster_key().name,
            family: key.name.clone(),
            log_group: logs.name.clone(),
            containers: all
                .map(|it| Named { model: it.name.clone(), native: name(&it.name) })
                .collect(),
            probes: probes.titles,
            retries: 0,
        };
        let after = [access.after, self.ways_out(), vec![logs, self.cluster_key()], roles.to_vec()]
            .concat();
        Definition { key, roles, after, watch }
    }

    pub(super) fn log_group(&mut self, workload: &Workload, family: &str) -> ObjectKey {
        let key = ObjectKey::new(kinds::LOG_GROUP, format!("/radii/{family}"));
        let body =
            value!({ "logGroupName": &key.name, "tags": self.tags(Tags::Map, &workload.id, None) });
        let mut group = object(key, &workload.id, body);
        group.settings = value!({ "retentionInDays": self.settings.retention() });
        self.add(group)
    }

    fn size(&mut self, workload: &Workload, has_proxy: bool, options: &Options) -> Size {
        let main =
            workload.containers.iter().enumerate().map(|(index, it)| Size::of(it, index == 0));
        // ECS counts every container, whether or not it still runs.
        let all = main.chain(workload.init_containers.iter().map(|it| Size::of(it, false)));
        let needed = all.chain(has_proxy.then_some(Size::PROXY)).fold(Size::default(), Size::plus);
        let is_patched = ["cpu", "memory"].iter().all(|key| at(&options.definition, key).is_some());
        let mut written =
            workload.all_containers().flat_map(|it| it.limits.iter().chain(&it.requests));
        match (needed.sold(), written.next()) {
            _ if is_patched => {}
            (Some(Size { cpu, memory }), Some(written)) => {
                let proxy = if has_proxy { ", with room for Service Connect's proxy" } else { "" };
                let message = format!(
                    "the task is rounded up to {} vCPU and {memory} MiB{proxy}",
                    cpu as f64 / 1024.0
                );
                self.report(Diagnostic::note("adapted", message), &workload.id, &written.at);
            }
            (None, _) => {
                let hint = "ask for less, or set `cpu` and `memory` in `ecs` punch-through";
                self.refuse(
                    "its containers need more than 16 vCPU or 120 GiB together",
                    hint,
                    &workload.id,
                    &workload.at,
                );
            }
            _ => {}
        }
        needed.sold().unwrap_or(needed)
    }

    /// The role that its containers have, and the one with which ECS starts them.
    fn roles(
        &mut self,
        application: &Application,
        workload: &Workload,
        options: &Options,
        definition: &Value,
        logs: &ObjectKey,
        access: &Access,
    ) -> [ObjectKey; 2] {
        let exec = self.settings.allows_exec().then(|| allow(&EXEC, "*"));
        let own =
            access.statements.iter().chain(&exec).chain(&options.task_policy).cloned().collect();

        let streams = self.arn("logs", &format!("log-group:{}:log-stream:*", logs.name));
        let mut starting = vec![allow(&["logs:CreateLogStream", "logs:PutLogEvents"], streams)];
        let containers =
            at(definition, "containerDefinitions").and_then(Value::as_array).into_iter().flatten();
        let repositories: std::collections::BTreeSet<_> = containers
            .filter_map(|it| self.repository_arn(application, it.get("image")?))
            .collect();
        if !repositories.is_empty() {
            starting.extend([
                allow(&["ecr:GetAuthorizationToken"], "*"),
                allow(&PULL, Vec::from_iter(repositories)),
            ]);
        }
        if !access.secrets.is_empty() {
            // By name, since the ARN of a secret that is being updated is not known to a plan.
            let arns = access
                .secrets
                .iter()
                .map(|it| self.arn("secretsmanager", &format!("secret:{}-??????", it.name)));
            starting.push(allow(&["secretsmanager:GetSecretValue"], arns.collect::<Vec<_>>()));
        }
        starting.extend(options.execution_policy.iter().cloned());
        [
            self.role(&workload.id, "task", TASKS, own),
            self.role(&workload.id, "start", TASKS, starting),
        ]
    }
}
