//! One container of a pod.

use radii_model::{
    Access, Check, Container, Probe, Protocol, Pull, Setting, Size, VolumeSource, Workload, Written,
};
use radii_platform::Remarks;
use radii_platform::body::seconds;
use radii_template::{Location, Value, value};

use super::literal::{Texts, Vault};
use super::{Renderer, list};
use crate::names;

impl Renderer<'_> {
    pub(super) fn container(
        &mut self,
        workload: &Workload,
        container: &Container,
        vault: &mut Vault,
    ) -> Value {
        let name = names::label(&container.name);
        let held = container.env.iter().filter(|it| matches!(it.setting, Setting::Existing { .. }));
        let open = held.map(|variable| variable.name.as_str()).collect();
        let is_main = workload.containers.first().is_some_and(|main| main.name == container.name);
        let prefix = if is_main { String::new() } else { format!("{name}.") };
        let mut texts = Texts::new(vault, prefix, open);

        let (mut sources, mut variables) = (Vec::new(), Vec::new());
        for variable in &container.env {
            match &variable.setting {
                Setting::Value(value) => variables.push(texts.variable(&variable.name, value)),
                // A copy, so that the pods restart for the keys that they use and for no others.
                Setting::Stored { value, .. } => {
                    variables.push(texts.secret_variable(&variable.name, value));
                }
                Setting::Existing { secret, key } => {
                    let secret = self.local_secret(secret, workload, &variable.at);
                    let source = value!({ "secretKeyRef": { "name": secret, "key": key } });
                    sources.push(value!({ "name": &variable.name, "valueFrom": source }));
                }
            }
        }
        let [command, args] = [&container.command, &container.args]
            .map(|words| list(words.iter().flat_map(|it| &it.value).map(|word| texts.word(word))));
        let [readiness, liveness] = [(&container.readiness, false), (&container.liveness, true)]
            .map(|(probe, kills)| {
                probe.as_ref().map(|probe| self.probe(workload, probe, kills, &mut texts))
            });
        let pull = container.pull.as_ref().map(|pull| match pull.value {
            Pull::Always => "Always",
            Pull::IfNotPresent => "IfNotPresent",
            Pull::Never => "Never",
        });
        let resources = (container.requests.is_some() || container.limits.is_some()).then(
            || value!({ "requests": size(&container.requests), "limits": size(&container.limits) }),
        );
        value!({
            "name": name,
            "image": &container.image,
            "imagePullPolicy": pull,
            "command": command,
            "args": args,
            "workingDir": container.working_dir.as_ref().map(|folder| &folder.value),
            "env": list(sources.into_iter().chain(texts.carriers).chain(variables)),
            "ports": ports(container),
            "resources": resources,
            "readinessProbe": readiness,
            "livenessProbe": liveness,
            "volumeMounts": mounts(workload, container),
        })
    }

    /// The name of a Secret that is written `[namespace/]name`, and that a pod must read.
    pub(super) fn local_secret(&mut self, written: &str, by: &Workload, at: &Location) -> String {
        let (namespace, name) = names::split(written, &self.namespace);
        let name = name.to_owned();
        if namespace != self.namespace {
            let message =
                format!("a pod in namespace `{}` cannot read Secret `{written}`", self.namespace);
            let hint = "copy the Secret to that namespace, or read it as an `existing` \
                        `core/Secret@v1` and pass its value";
            self.refuse(message, hint, &by.id, at);
        }
        name
    }

    fn probe(
        &mut self,
        workload: &Workload,
        Written { value: probe, at }: &Written<Probe>,
        kills: bool,
        texts: &mut Texts<'_>,
    ) -> Value {
        let (kind, check) = match &probe.check {
            Check::Tcp { port } => ("tcpSocket", value!({ "port": *port })),
            Check::Exec { command } => {
                ("exec", value!({ "command": texts.probe_command(command) }))
            }
            Check::Http { port, path, https, headers } => {
                if headers.values().any(Value::has_secret) {
                    let message = "a probe's header cannot come from a Secret, so this one would \
                                   show in the pod's description";
                    let hint = "probe a path that needs no secret, or use an `exec` probe";
                    self.refuse(message, hint, &workload.id, at);
                }
                let headers = headers.iter().filter(|(_, value)| !value.has_secret());
                let headers = headers.map(|(name, value)| value!({ "name": name, "value": value }));
                let scheme = https.then_some("HTTPS");
                let check = value!({
                    "path": path, "port": *port, "scheme": scheme, "httpHeaders": list(headers),
                });
                ("httpGet", check)
            }
        };
        // Kubernetes takes a grace period only where a probe kills, and one success only there.
        let grace = probe.termination_grace.filter(|_| kills).map(|grace| seconds(grace).max(1));
        let successes = if kills { 1 } else { probe.success_threshold.max(1) };
        value!({
            kind: check,
            "initialDelaySeconds": Some(seconds(probe.initial_delay)).filter(|delay| *delay > 0),
            "periodSeconds": seconds(probe.period).max(1),
            "timeoutSeconds": seconds(probe.timeout).max(1),
            "failureThreshold": probe.failure_threshold.max(1),
            "successThreshold": successes,
            "terminationGracePeriodSeconds": grace,
        })
    }
}

pub(super) fn protocol(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Tcp => "TCP",
        Protocol::Udp => "UDP",
    }
}

fn ports(container: &Container) -> Value {
    let ports = container.ports.iter().map(|port| (port.container_port, port.protocol));
    let distinct: indexmap::IndexSet<_> = ports.collect();
    let entry = |(port, kind)| value!({ "containerPort": port, "protocol": protocol(kind) });
    list(distinct.into_iter().map(entry))
}

fn mounts(workload: &Workload, container: &Container) -> Value {
    list(container.mounts.iter().map(|mount| {
        let volume = workload.volumes.iter().find(|volume| volume.name == mount.volume);
        let read_only = volume.is_some_and(|volume| match &volume.source {
            VolumeSource::Persistent { access, .. } => *access == Access::ReadOnlyMany,
            source => !matches!(source, VolumeSource::Scratch { .. }),
        });
        value!({
            "name": names::label(&mount.volume),
            "mountPath": &mount.path,
            "readOnly": read_only.then_some(true),
        })
    }))
}

fn size(size: &Option<Written<Size>>) -> Option<Value> {
    let Size { millicores, memory_mib } = size.as_ref()?.value;
    Some(value!({
        "cpu": millicores.map(|count| format!("{count}m")),
        "memory": memory_mib.map(|count| format!("{count}Mi")),
    }))
}
