//! How workloads find each other: through Service Connect, or else by names in private DNS.

use radii_model::{Application, Container, Port, Protocol, Restart, Scope, Workload};
use radii_platform::body::{fix, list};
use radii_platform::{Address, ObjectKey, naming};
use radii_template::{Value, value};

use super::{Renderer, Tags, object};
use crate::kinds;

/// Each service is told of all others, and a namespace has a quota.
const MOST_CONNECTED: usize = 100;

pub enum Discovery {
    /// No service has a port.
    None,
    Connect {
        namespace: ObjectKey,
        /// Each service with ports: the step that announces it, and its addresses.
        peers: Vec<(ObjectKey, Vec<String>)>,
    },
    Dns(ObjectKey),
}

pub fn has_ports(workload: &Workload) -> bool {
    workload.containers.iter().any(|it| !it.ports.is_empty())
}

/// One that has ports runs as a service, even if it may end.
pub fn is_job(workload: &Workload) -> bool {
    workload.schedule.is_some()
        || (workload.restart_policy() != Restart::Always && !has_ports(workload))
}

/// Service Connect serves no job, no UDP, and no caller from another namespace.
fn uses_dns(application: &Application) -> bool {
    let needs_dns = |it: &Workload| {
        (is_job(it) && it.callees(application).next().is_some())
            || it.containers.iter().flat_map(|it| &it.ports).any(|it| it.protocol == Protocol::Udp)
    };
    application.scope.application().is_none()
        || application.workloads.len() > MOST_CONNECTED
        || application.workloads.iter().any(needs_dns)
}

fn zone(scope: &Scope) -> String {
    format!("{}.internal", naming::scoped(scope, &[], 63))
}

fn label(workload: &Workload) -> String {
    naming::label(workload.id.name(), 63)
}

/// A container's ports, each of its own once. ECS gives each a single alias.
pub fn distinct_ports(container: &Container) -> impl Iterator<Item = &Port> {
    let same =
        |a: &Port, b: &Port| (a.container_port, a.protocol) == (b.container_port, b.protocol);
    let numbered = container.ports.iter().enumerate();
    numbered
        .filter(move |(index, it)| !container.ports[..*index].iter().any(|other| same(it, other)))
        .map(|it| it.1)
}

pub fn port_name(workload: &Workload, container: &Container, port: &Port) -> String {
    let number = format!("{}-{:?}", port.container_port, port.protocol);
    naming::joined(&[workload.id.name(), &container.name, &number], 63)
}

pub fn address(
    home: &Application,
    workload: &Workload,
    container: &Container,
    port: &Port,
) -> Option<Address> {
    let (host, number) = match uses_dns(home) {
        true => (format!("{}.{}", label(workload), zone(&home.scope)), port.container_port),
        false => {
            let alias =
                distinct_ports(container).find(|it| it.container_port == port.container_port)?.port;
            (container.host_name.clone(), Some(alias).filter(|it| *it != port.port)?)
        }
    };
    Some(Address { scheme: None, host: host.into(), port: number.into() })
}

impl Renderer<'_> {
    pub(super) fn discovery(&mut self, application: &Application) -> Discovery {
        let serving = || application.workloads.iter().filter(|it| has_ports(it) && !is_job(it));
        if serving().next().is_none() {
            return Discovery::None;
        }
        let (of, tags) = (&application.id, self.tags(Tags::Upper, &application.id, None));
        if uses_dns(application) {
            let key = ObjectKey::new(kinds::DNS_NAMESPACE, zone(self.scope));
            let mut namespace = object(
                key,
                of,
                value!({ "Name": zone(self.scope), "Vpc": self.vpc(), "Tags": tags }),
            );
            fix(&mut namespace, &["Vpc"]);
            return Discovery::Dns(self.add(namespace));
        }
        let key = self.key(kinds::HTTP_NAMESPACE, &[], 63);
        let namespace =
            self.add(object(key.clone(), of, value!({ "Name": key.name, "Tags": tags })));
        let peer = |workload: &Workload| {
            let aliases = workload.containers.iter().flat_map(|it| {
                distinct_ports(it).map(|port| format!("{}:{}", it.host_name, port.port))
            });
            (self.announcement_key(workload), aliases.collect())
        };
        Discovery::Connect { namespace, peers: serving().map(peer).collect() }
    }

    pub(super) fn announcement_key(&self, workload: &Workload) -> ObjectKey {
        self.key(kinds::ANNOUNCEMENT, &[workload.id.name()], super::service::NAME_LIMIT)
    }

    /// The fields of a service that make it known, and let it find others.
    pub(super) fn registration(&mut self, workload: &Workload, discovery: &Discovery) -> Value {
        match discovery {
            Discovery::Connect { namespace, .. } => {
                let services = workload.containers.iter().flat_map(|container| {
                    distinct_ports(container).map(|port| {
                        let alias = value!({ "dnsName": &container.host_name, "port": port.port });
                        // Callers keep the endpoints of their last deployment, so it follows the alias alone.
                        let endpoint = naming::joined(&[&container.host_name, &port.port.to_string()], 63);
                        value!({ "portName": port_name(workload, container, port), "discoveryName": endpoint, "clientAliases": [alias] })
                    })
                });
                let connect = value!({ "enabled": true, "namespace": namespace.output("arn"), "services": list(services) });
                value!({ "serviceConnectConfiguration": connect })
            }
            Discovery::Dns(namespace) if has_ports(workload) => {
                let body = value!({
                    "Name": label(workload),
                    "NamespaceId": namespace.output("id"),
                    "DnsConfig": { "RoutingPolicy": "MULTIVALUE", "DnsRecords": [{ "Type": "A", "TTL": 5 }] },
                    // So that ECS keeps a task out of the answers until it is healthy.
                    "HealthCheckCustomConfig": { "FailureThreshold": 1 },
                    "Tags": self.tags(Tags::Upper, &workload.id, None),
                });
                let key = ObjectKey::new(
                    kinds::DNS_SERVICE,
                    format!("{}.{}", label(workload), namespace.name),
                );
                let mut name = object(key, &workload.id, body);
                fix(&mut name, &["NamespaceId"]);
                value!({ "serviceRegistries": [{ "registryArn": self.add(name).output("arn") }] })
            }
            _ => value!({}),
        }
    }
}
