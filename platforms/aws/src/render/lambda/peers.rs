//! Calls between functions: an internal load balancer with a port for each that is called.
//!
//! Lambda's own ways in are public or need signed HTTPS, which an ordinary container does not
//! send. So a caller joins a VPC, and a security group opens to it the ports of those it calls.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use radii_model::{Application, Port, Protocol, ResourceId, Workload};
use radii_platform::body::fix;
use radii_platform::{Address, Context, ObjectKey, Remarks, naming};
use radii_template::{Diagnostic, Value, value};

use super::{LONGEST_RUN, Links};
use crate::kinds;
use crate::render::network::{Opening, group_name};
use crate::render::{Renderer, Tags, object};

const MOST_LISTENERS: usize = 50;
/// The default quota of a security group.
const USUAL_RULES: usize = 60;
const FIRST_PORT: u16 = 10_000;
const PORTS: u16 = 20_000;

/// The load balancer's port for each workload that is called. It comes from the name, so that it
/// stays as others come and go.
fn ports(application: &Application) -> BTreeMap<&ResourceId, u16> {
    let called: BTreeSet<_> =
        application.workloads.iter().flat_map(|it| it.callees(application)).collect();
    let mut all = BTreeMap::new();
    for id in called.into_iter().take(MOST_LISTENERS + 1) {
        let hash = naming::hash(&id.name().to_lowercase(), 4);
        let first = FIRST_PORT + u16::from_str_radix(&hash, 16).unwrap_or_default() % PORTS;
        let free = (first..u16::MAX).find(|port| all.values().all(|it| it != port));
        all.insert(id, free.unwrap_or(first));
    }
    all
}

pub fn address(context: &Context<'_>, workload: &Workload, port: &Port) -> Address {
    let (host, port) = match ports(context.own).get(&workload.id) {
        Some(port) => {
            (Renderer::for_functions(context, context.own).relay_key().output("host"), *port)
        }
        // Nothing else names it.
        None => ("127.0.0.1".into(), port.container_port),
    };
    Address { scheme: None, host, port: port.into() }
}

impl Renderer<'_> {
    fn relay_key(&self) -> ObjectKey {
        // Its name must not start with `internal-`, as an application's may.
        let name = naming::scoped(self.scope, &["peers"], 26);
        ObjectKey::new(kinds::LOAD_BALANCER, format!("radii-{name}"))
    }

    /// Whether the load balancer's address is in its variables or arguments, if only as its own.
    fn names_relay(&self, workload: &Workload) -> bool {
        let host = self.relay_key().output("host");
        let host = host.references();
        workload.containers.iter().any(|it| {
            let words = it.command.iter().chain(&it.args).flat_map(|it| &it.value);
            let mut texts = it.env.iter().filter_map(|it| it.setting.value()).chain(words);
            texts.any(|it| it.references().iter().any(|it| host.contains(it)))
        })
    }

    pub(super) fn peers(
        &mut self,
        application: &Application,
        links: &mut HashMap<ResourceId, Links>,
    ) {
        for workload in &application.workloads {
            if let Some(it) = workload.calls.iter().find(|it| it.scope != application.scope) {
                let why = format!(
                    "`{}` is the environment's, and a function calls only those of its own application",
                    it.id.name()
                );
                self.refuse(
                    why,
                    "move it into the application, or use ECS",
                    &workload.id,
                    &workload.at,
                );
            }
        }
        let (of, ports) = (&application.id, ports(application));
        if ports.is_empty() {
            return;
        }
        if ports.len() > MOST_LISTENERS {
            let why = "at most 50 functions of an application can be called by others";
            self.refuse(why, "split the application, or use ECS", of, &application.at);
        }
        self.network();
        let mut openings = Vec::new();
        for workload in &application.workloads {
            if workload.calls.is_empty() && !self.names_relay(workload) {
                continue;
            }
            let group = self.caller(workload, links.entry(workload.id.clone()).or_default());
            let called = workload.calls.iter().map(|it| &it.id).chain([&workload.id]);
            let open = |port: &u16| Opening(Protocol::Tcp, *port, group.clone());
            openings.extend(called.filter_map(|it| ports.get(it)).map(open));
        }
        if openings.len() > USUAL_RULES {
            let message = format!("its calls need {} rules in one security group", openings.len());
            let warning = Diagnostic::warning("adapted", message);
            self.report(
                warning.hint("AWS allows 60, unless you ask for more"),
                of,
                &application.at,
            );
        }
        let group = ObjectKey::new(kinds::SECURITY_GROUP, group_name(self.scope, &["peers"]));
        let body = value!({
            "Name": self.relay_key().name,
            "Type": "application",
            "Scheme": "internal",
            "Subnets": self.subnets(false),
            "SecurityGroups": [self.security_group(group, of, openings)],
            "Tags": self.tags(Tags::Upper, of, None),
        });
        let mut relay = object(self.relay_key(), of, body);
        let attributes = value!({ "idle_timeout.timeout_seconds": LONGEST_RUN.to_string() });
        relay.settings = value!({ "attributes": attributes });
        self.add(relay);
        for (callee, port) in ports {
            self.callee(callee, port, links.entry(callee.clone()).or_default());
        }
    }

    /// Puts it into the network, and returns its security group.
    fn caller(&mut self, workload: &Workload, links: &mut Links) -> Value {
        let of = &workload.id;
        let name = group_name(self.scope, &[of.name(), "function"]);
        let mut group = self.group(ObjectKey::new(kinds::SECURITY_GROUP, name), of, Vec::new());
        // Lambda removes its network interfaces with the role's rights, so that must outlast them.
        group.after.push(self.role_key(of, "function"));
        let group = self.add(group).output("id");
        links.network =
            Some(value!({ "SubnetIds": self.subnets(false), "SecurityGroupIds": [&group] }));
        links.after = self.ways_out();
        if self.has_own_network() {
            let (what, hint) = match self.settings.is_private() {
                true => (
                    "reaches the internet by a NAT gateway, which is billed by the hour",
                    "if it needs no internet, set `compute.network.internet` to false",
                ),
                false => (
                    "reaches neither the internet nor AWS's APIs",
                    "if it needs them, set `compute.network.internet` to true",
                ),
            };
            let message = format!("`{}` calls a peer, so it runs in a VPC and {what}", of.name());
            self.report(Diagnostic::warning("adapted", message).hint(hint), of, &workload.at);
        }
        group
    }

    fn callee(&mut self, of: &ResourceId, port: u16, links: &mut Links) {
        let (key, tags) = (
            self.key(kinds::TARGET_GROUP, &[of.name(), "function"], 32),
            self.tags(Tags::Upper, of, None),
        );
        let body = value!({ "Name": &key.name, "TargetType": "lambda", "Tags": &tags });
        let mut group = object(key, of, body);
        // Or else only the last of a repeated header or query key would pass.
        group.settings = value!({ "attributes": { "lambda.multi_value_headers.enabled": "true" } });
        let group = self.add(group);
        links.admit("peers", "elasticloadbalancing.amazonaws.com", group.output("arn"));

        let body = value!({ "TargetGroupArn": group.output("arn"), "Targets": [{ "Id": self.alias_arn(of) }] });
        let mut target = object(ObjectKey::new(kinds::TARGET, &group.name), of, body);
        target.after.push(self.alias_key(of));
        self.add(target);

        let relay = self.relay_key();
        let body = value!({
            "LoadBalancerArn": relay.output("arn"),
            "Port": port,
            "Protocol": "HTTP",
            "DefaultActions": [{ "Type": "forward", "TargetGroupArn": group.output("arn") }],
            "Tags": tags,
        });
        let key = ObjectKey::new(kinds::LISTENER, format!("{}:{port}", relay.name));
        let mut listener = object(key, of, body);
        fix(&mut listener, &["LoadBalancerArn"]);
        listener.after.push(relay);
        self.add(listener);
    }
}
