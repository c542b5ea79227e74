//! A workload's replicas.
//!
//! A replica is one object however many containers it has, because they start, become ready and
//! are replaced together.

use std::time::Duration;

use radii_model::{
    Application, Check, Container, Probe, Protocol, Pull, Restart, Scope, VolumeSource, Workload,
    Written,
};
use radii_platform::{Endpoint, NativeObject, ObjectKey, Rendered, Replacement, Runs, images};
use radii_template::{Diagnostic, Object, Value, value};

use super::{Site, key, network_key, proxy, punch_through, qualified_host, request, volume_key};
use crate::objects::{API, CONTAINER, published};

pub(super) fn render(site: &Site<'_>, workload: &Workload, rendered: &mut Rendered) {
    let Some((main, sidecars)) = workload.containers.split_first() else { return };
    let patch = punch_through::of(site, workload, &mut rendered.diagnostics);
    let volumes = own_volumes(workload, &mut rendered.diagnostics);
    let forwarded = is_forwarded(site, workload);
    let restart = workload.restart_policy();
    let network = network_key(site.scope());
    let shared_networks = shared_networks(site, workload);

    for (replica, key) in (0..).zip(replica_keys(site.scope(), workload)) {
        let labels = site.labels(&key, &workload.id);
        let create = |container, restart| request::container(workload, container, restart, &labels);

        let mut body = create(main, restart);
        let aliases = if forwarded { Vec::new() } else { host_names(site.scope(), workload) };
        request::join(&mut body, &network.name, aliases);
        for port in workload.containers.iter().flat_map(published_ports) {
            request::publish(&mut body, &port);
        }
        punch_through::apply(&mut body, &patch, &labels);

        let init = workload.init_containers.iter().map(|container| {
            let mut created = create(container, Restart::Never);
            request::join(&mut created, &network.name, Vec::new());
            part(workload, container, created)
        });
        let sidecars = sidecars.iter().map(|it| part(workload, it, create(it, restart)));
        let mut object = NativeObject::new(API, key.clone(), &workload.id, body);
        object.settings = value!({
            "main": part(workload, main, Value::Null),
            "init": init.collect::<Value>(),
            "sidecars": sidecars.collect::<Value>(),
            "networks": shared_networks.iter().map(|key| Value::from(&key.name)).collect::<Value>(),
            "volumes": volumes.clone(),
        });
        object.readiness = checks(site, workload);
        object.after =
            [vec![network.clone()], shared_networks.clone(), kept_volumes(workload)].concat();
        object.preferably_after = callees(site, workload);
        object.lifecycle.immutable = vec!["*".to_owned()];
        object.lifecycle.runs_once = workload.runs_once();
        if !workload.has_single_writer_volume() {
            object.lifecycle.replacement = Replacement::StartFirst;
        }
        object.runs = Some(Runs { replica: Some(replica), ..Runs::of(workload) });
        rendered.objects.push(object);
        rendered.endpoints.extend(endpoints(workload, &key));
    }
    if forwarded {
        proxy::forwarder(site, workload, rendered);
    }
}

pub(super) fn replica_keys(scope: &Scope, workload: &Workload) -> Vec<ObjectKey> {
    let name = workload.id.name();
    let of = |replica: u32| match replica {
        0 => key(CONTAINER, scope, &[name]),
        _ => key(CONTAINER, scope, &[name, &replica.to_string()]),
    };
    (0..workload.replica_count()).map(of).collect()
}

pub(super) fn host_names(scope: &Scope, workload: &Workload) -> Vec<String> {
    let names = workload.containers.iter().map(|container| &container.host_name);
    let mut names: Vec<_> =
        names.flat_map(|name| [name.clone(), qualified_host(scope, name)]).collect();
    names.sort();
    names.dedup();
    names
}

/// Whether peers reach it through a proxy, which then holds its names.
fn is_forwarded(site: &Site<'_>, workload: &Workload) -> bool {
    let always = site.setting(&["proxyPeers"]) == Some(Value::Bool(true));
    let mut ports = workload.containers.iter().flat_map(|container| &container.ports);
    ports.any(|port| always || port.port != port.container_port)
}

fn published_ports(container: &Container) -> Vec<String> {
    let probes = container.readiness.iter().chain(&container.liveness);
    let probed = probes.filter_map(|probe| match probe.value.check {
        Check::Http { port, .. } | Check::Tcp { port } => Some((port, Protocol::Tcp)),
        Check::Exec { .. } => None,
    });
    let declared = container.ports.iter().map(|port| (port.container_port, port.protocol));
    declared.chain(probed).map(|(port, protocol)| request::port_name(port, protocol)).collect()
}

fn endpoints(workload: &Workload, replica: &ObjectKey) -> impl Iterator<Item = Endpoint> {
    workload.containers.iter().flat_map(|container| &container.ports).map(|port| {
        let number = published(&request::port_name(port.container_port, port.protocol));
        let origin = format!("{}://127.0.0.1:", port.url_scheme());
        let url = Value::concat([origin.into(), replica.output(&number)]);
        Endpoint { resource: workload.id.clone(), url }
    })
}

fn part(workload: &Workload, container: &Container, request: Value) -> Value {
    let pull = match container.pull.as_ref().map(|pull| pull.value) {
        Some(Pull::Always) => "always",
        Some(Pull::Never) => "never",
        Some(Pull::IfNotPresent) | None => "ifNotPresent",
    };
    let files = container.mounts.iter().filter_map(|mount| {
        let volume = workload.volumes.iter().find(|volume| volume.name == mount.volume)?;
        let VolumeSource::Secret { entries, .. } = &volume.source else { return None };
        let files = entries.iter().filter_map(|(name, it)| Some((name.clone(), it.base64()?)));
        Some((mount.path.clone(), Value::Object(files.collect())))
    });
    let files: Object = files.collect();
    value!({ "name": &container.name, "request": request, "pull": pull, "files": files })
}

fn own_volumes(workload: &Workload, diagnostics: &mut Vec<Diagnostic>) -> Object {
    let mut own = Object::new();
    for volume in &workload.volumes {
        let mut init_mounts = workload.init_containers.iter().flat_map(|init| &init.mounts);
        let kind = match &volume.source {
            // Docker drops a volume in memory whenever no running container has it mounted.
            VolumeSource::Scratch { memory: true }
                if init_mounts.any(|mount| mount.volume == volume.name) =>
            {
                let message = format!(
                    "volume `{}` is on disk: in memory, it would lose what an init container wrote",
                    volume.name
                );
                let warning = Diagnostic::warning("adapted", message).at(volume.at.clone());
                diagnostics.push(warning.resource(workload.id.name()));
                "disk"
            }
            VolumeSource::Scratch { memory: true } => "memory",
            VolumeSource::Scratch { memory: false } => "disk",
            VolumeSource::Secret { entries, .. } => {
                let is_path =
                    |name: &&String| name.contains('/') || ["", ".", ".."].contains(&&***name);
                for name in entries.keys().filter(is_path) {
                    let message = format!("the secret's key `{name}` cannot be a file's name");
                    let error = Diagnostic::error("secret-file", message).at(volume.at.clone());
                    diagnostics.push(error.hint("rename the key").resource(workload.id.name()));
                }
                "files"
            }
            _ => continue,
        };
        own.insert(request::own_volume(&volume.name), kind.into());
    }
    own
}

fn kept_volumes(workload: &Workload) -> Vec<ObjectKey> {
    let kept = workload.volumes.iter().filter_map(|volume| match &volume.source {
        VolumeSource::Persistent { volume, .. } => Some(volume_key(&volume.scope, &volume.id)),
        _ => None,
    });
    kept.collect()
}

/// The workloads that it calls, each with the application or environment that holds it.
fn called<'a>(
    site: &'a Site<'_>,
    workload: &'a Workload,
) -> impl Iterator<Item = (&'a Application, &'a Workload)> {
    workload.calls.iter().filter_map(|callee| {
        let homes = [site.application, site.context.shared];
        let home = homes.into_iter().find(|home| home.scope == callee.scope)?;
        Some((home, home.workloads.iter().find(|other| other.id == callee.id)?))
    })
}

fn shared_networks(site: &Site<'_>, workload: &Workload) -> Vec<ObjectKey> {
    let shared = called(site, workload).find(|(home, _)| home.scope != *site.scope());
    shared.map(|(home, _)| network_key(&home.scope)).into_iter().collect()
}

fn callees(site: &Site<'_>, workload: &Workload) -> Vec<ObjectKey> {
    let others = called(site, workload).filter(|(_, callee)| !std::ptr::eq(*callee, workload));
    let keys = others.flat_map(|(home, callee)| {
        let forwarder =
            is_forwarded(site, callee).then(|| proxy::forwarder_routes(&home.scope, callee));
        replica_keys(&home.scope, callee).into_iter().chain(forwarder)
    });
    keys.collect()
}

fn checks(site: &Site<'_>, workload: &Workload) -> Value {
    let restart = workload.restart_policy();
    let init = workload.init_containers.iter().map(|it| (it, radii_probe::completion(restart)));
    let others = workload.containers.iter().map(|it| (it, radii_probe::readiness(it, restart)));
    let ready: Object = init.chain(others).map(|(it, check)| (it.name.clone(), check)).collect();
    let alive: Object = workload
        .containers
        .iter()
        .filter_map(|it| Some((it.name.clone(), liveness(it)?)))
        .collect();
    let registry = images::registry(site.context.environment);
    let login = registry.zip(images::login(site.context, site.application));
    let login = login.map(|((prefix, _), (username, password))| {
        let host = prefix.split('/').next().unwrap_or_default();
        value!({ "host": host, "username": username, "password": password })
    });
    value!({ "ready": ready, "alive": alive, "login": login })
}

/// The liveness probe as a short readiness check, since somebody waits for its answer.
fn liveness(container: &Container) -> Option<Value> {
    let Written { value: probe, at } = container.liveness.clone()?;
    let after = i64::try_from(probe.patience().as_secs()).unwrap_or(i64::MAX);
    let (initial_delay, period) = (Duration::ZERO, Duration::ZERO);
    let brief = Probe { initial_delay, period, success_threshold: 1, ..probe };
    let probed = Container { readiness: Some(Written { value: brief, at }), ..container.clone() };
    Some(
        value!({ "afterSeconds": after, "check": radii_probe::readiness(&probed, Restart::Never) }),
    )
}
