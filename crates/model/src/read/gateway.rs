//! Reads `Applications.Core/gateways` and `Radius.Compute/routes`.

use std::cmp::Reverse;
use std::time::Duration;

use indexmap::IndexMap;
use radii_template::{Diagnostic, Value, nearest};

use super::field::Field;
use super::reader::{Named, Reader};
use crate::schema::{Generation, Kind};
use crate::{
    Container, Declaration, Gateway, Port, Protocol, Route, ScopedId, Target, Termination, Traffic,
    Workload, Written,
};

impl Reader<'_> {
    pub(super) fn gateway(
        &mut self,
        declaration: &Declaration,
        properties: &Field<'_>,
    ) -> Option<Gateway> {
        let mut gateway = Gateway {
            id: declaration.id.clone(),
            at: declaration.at.clone(),
            traffic: Traffic::Http,
            shares_listener: false,
            internal: properties.given("internal").filter(Field::flag).map(|it| it.at()),
            hostnames: None,
            hostname_prefix: None,
            termination: None,
            routes: Vec::new(),
        };
        let list = match self.generation {
            Generation::Older => self.older_gateway(properties, &mut gateway),
            Generation::Newer => self.newer_routes(properties, &mut gateway),
        };
        if list.items().is_empty() {
            return list.refuse(
                "incomplete",
                "there are no routes",
                "add one, or remove the resource",
            );
        }
        if gateway.traffic != Traffic::Http && gateway.routes.len() > 1 {
            let message =
                "traffic that is not HTTP has no paths, so it can have only one destination";
            return list.refuse(
                "route",
                message,
                "keep one route, and make a gateway for each other",
            );
        }
        gateway.routes.sort_by_key(|it| {
            Reverse((it.path.len(), it.method.is_some(), it.headers.len(), it.query.len()))
        });
        Some(gateway).filter(|gateway| !gateway.routes.is_empty())
    }

    fn older_gateway<'f>(&mut self, properties: &Field<'f>, gateway: &mut Gateway) -> Field<'f> {
        let (hostname, tls) = (properties.get("hostname"), properties.get("tls"));
        let (full, prefix) = (hostname.get("fullyQualifiedHostname"), hostname.get("prefix"));
        gateway.hostnames = host(&full).map(|name| full.written(vec![name]));
        gateway.hostname_prefix = host(&prefix).map(|name| prefix.written(name));
        let passthrough = tls.get("sslPassthrough").flag();
        match tls.given("certificateFrom") {
            Some(store) if passthrough => {
                let message = "TLS cannot both end at the gateway and pass through it";
                store.refuse::<()>("tls", message, "remove `certificateFrom` or `sslPassthrough`");
            }
            Some(store) => {
                gateway.termination = self.termination(&store, &tls).map(|it| store.written(it))
            }
            None => {
                if let Some(version) = tls.given("minimumProtocolVersion") {
                    let message = "a minimum TLS version needs TLS to end at the gateway";
                    version.refuse::<()>("tls", message, "add `certificateFrom`, or remove this");
                }
            }
        }
        if passthrough {
            gateway.traffic = Traffic::Tls;
        }
        let list = properties.get("routes");
        gateway.routes =
            list.items().iter().filter_map(|it| self.older_route(it, passthrough)).collect();
        list
    }

    fn termination(&mut self, field: &Field<'_>, tls: &Field<'_>) -> Option<Termination> {
        let Named::Ours(id, store) = self.secret_store(field)? else {
            return field.refuse(
                "dangling",
                "`certificateFrom` names no secret store",
                "give the store's `.id`",
            );
        };
        let (Some(chain), Some(key)) = (store.entries.get("tls.crt"), store.entries.get("tls.key"))
        else {
            let message = format!("secret `{}` holds no certificate", id.id.name());
            return field.refuse("tls", message, "give it the keys `tls.crt` and `tls.key`");
        };
        let pem = match chain.text().zip(key.text()) {
            Some((chain, key)) => {
                Some((pem(chain, "tls.crt", field)?, pem(key, "tls.key", field)?))
            }
            None => None,
        };
        Some(Termination {
            store: id,
            pem,
            needs_tls_1_3: tls.get("minimumProtocolVersion").is("1.3"),
        })
    }

    fn older_route(&mut self, field: &Field<'_>, passthrough: bool) -> Option<Route> {
        let policy = field.get("timeoutPolicy");
        let (timeout, backend_timeout) =
            (duration(&policy.get("request")), duration(&policy.get("backendRequest")));
        if let (Some(whole), Some(one)) = (&timeout, &backend_timeout)
            && one.value > whole.value
        {
            let message = "`backendRequest` is longer than `request`, of which it is a part";
            policy.get("backendRequest").refuse::<()>(
                "timeout",
                message,
                "shorten it, or lengthen `request`",
            );
        }
        let http_only =
            ["path", "replacePrefix", "timeoutPolicy"].iter().find_map(|key| field.given(key));
        if let Some(unusable) = http_only.filter(|_| passthrough) {
            let message = "the gateway cannot see into traffic that it passes through";
            return unusable.refuse("tls", message, "remove this, or end TLS at the gateway");
        }
        if let Some(switch) = field.given("enableWebsockets").filter(|it| !it.flag()) {
            let note = Diagnostic::note("unused", "this does not keep WebSockets from a route");
            switch.report(note.hint("refuse them in the container, if that matters"));
        }
        let replacement = field.given("replacePrefix");
        let path = path(&field.get("path"));
        Some(Route {
            replace_prefix: replacement.and_then(|it| Some(it.written(self::path(&it)?))),
            timeout,
            backend_timeout,
            ..route(field, self.older_target(field, passthrough)?, path?)
        })
    }

    fn older_target(&mut self, route: &Field<'_>, passthrough: bool) -> Option<Target> {
        let example = "write a container's name and port, as in 'http://web:8080'";
        let Some(field) = route.given("destination") else {
            return route.refuse("incomplete", "the route lacks `destination`", example);
        };
        let text = field.text()?;
        let url = url::Url::parse(&text).ok();
        let url = url.filter(|url| ["http", "https"].contains(&url.scheme()) && url.path() == "/");
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host_str()?))) else {
            return field.refuse("route", format!("'{text}' is not a destination"), example);
        };
        let Some((workload, container)) = self.peers.get(host).map(|at| at.within(self.workloads))
        else {
            if self.is_unsure {
                return field.wait();
            }
            let hint = match nearest(host, self.peers.keys().map(String::as_str)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "declare that container in this application".to_owned(),
            };
            return field.refuse(
                "dangling",
                format!("no container of this application is called `{host}`"),
                hint,
            );
        };
        let https = url.scheme() == "https" && !passthrough;
        let number = url.port_or_known_default()?;
        let target =
            self.target(&field, workload, container, (number, Protocol::Tcp), |port| port.port)?;
        Some(Target { https, ..target })
    }

    fn newer_routes<'f>(&mut self, properties: &Field<'f>, gateway: &mut Gateway) -> Field<'f> {
        gateway.traffic = match properties.get("kind").text().as_deref() {
            Some("TLS") => Traffic::Tls,
            Some("TCP") => Traffic::Tcp,
            Some("UDP") => Traffic::Udp,
            _ => Traffic::Http,
        };
        gateway.shares_listener = gateway.traffic == Traffic::Http;
        let names = properties.get("hostnames");
        let hostnames: Vec<_> = names.items().iter().filter_map(host).collect();
        if !hostnames.is_empty() {
            if matches!(gateway.traffic, Traffic::Tcp | Traffic::Udp) {
                names.refuse::<()>(
                    "route",
                    "TCP and UDP traffic carries no host name",
                    "remove `hostnames`",
                );
            }
            gateway.hostnames = Some(names.written(hostnames));
        }
        let list = properties.get("rules");
        for rule in list.items() {
            let Some(target) =
                self.newer_target(&rule.get("destinationContainer"), gateway.traffic)
            else {
                continue;
            };
            let mut matches = rule.get("matches").items();
            if matches.is_empty() {
                matches.push(rule.get("matches"));
            }
            gateway.routes.extend(
                matches.iter().filter_map(|it| newer_route(it, target.clone(), gateway.traffic)),
            );
        }
        list
    }

    fn newer_target(&mut self, field: &Field<'_>, traffic: Traffic) -> Option<Target> {
        let (source, named, number) =
            (field.get("resourceId"), field.get("containerName"), field.get("containerPort"));
        let node = self.resource(&source, &[Kind::Workload], "a container")?;
        let Some(workload) = self.workload_at.get(&node.id).and_then(|at| self.workloads.get(*at))
        else {
            return source.wait();
        };
        let name = named.text()?;
        let Some(container) =
            workload.containers.iter().find(|it| it.name.eq_ignore_ascii_case(&name))
        else {
            let names: Vec<_> = workload.containers.iter().map(|it| it.name.as_str()).collect();
            let message = format!("`{}` has no container '{name}'", workload.id.name());
            return named.refuse("dangling", message, format!("it has: {}", names.join(", ")));
        };
        let protocol = if traffic == Traffic::Udp { Protocol::Udp } else { Protocol::Tcp };
        self.target(&number, workload, container, (number.number()?, protocol), |port| {
            port.container_port
        })
    }

    fn target(
        &mut self,
        field: &Field<'_>,
        workload: &Workload,
        container: &Container,
        (number, protocol): (u16, Protocol),
        number_of: fn(&Port) -> u16,
    ) -> Option<Target> {
        self.edges.push(ScopedId { scope: self.scope.clone(), id: workload.id.clone() });
        if self.waiting.contains_key(&workload.id) {
            return field.wait();
        }
        let usable = || container.ports.iter().filter(|port| port.protocol == protocol);
        let Some(port) = usable().find(|port| number_of(port) == number) else {
            let declared: Vec<_> = usable().map(|port| number_of(port).to_string()).collect();
            let hint = match &declared[..] {
                [] => "declare it under the container's `ports`".to_owned(),
                _ => format!(
                    "use {}, or declare it under the container's `ports`",
                    declared.join(" or ")
                ),
            };
            return field.refuse(
                "dangling",
                format!("container `{}` has no port {number}", container.name),
                hint,
            );
        };
        Some(Target {
            workload: workload.id.clone(),
            container: container.name.clone(),
            host_name: container.host_name.clone(),
            port: port.port,
            container_port: port.container_port,
            https: false,
            http2: port.is_http2(),
        })
    }
}

fn route(field: &Field<'_>, target: Target, path: String) -> Route {
    Route {
        at: field.at(),
        path,
        whole_segments: false,
        method: None,
        headers: IndexMap::new(),
        query: IndexMap::new(),
        replace_prefix: None,
        timeout: None,
        backend_timeout: None,
        target,
    }
}

fn newer_route(field: &Field<'_>, target: Target, traffic: Traffic) -> Option<Route> {
    if let Some((key, unusable)) = field.entries().first().filter(|_| traffic != Traffic::Http) {
        return unusable.refuse(
            "route",
            format!("`{key}` needs a route of kind 'HTTP'"),
            "remove it",
        );
    }
    let pairs = |key| {
        let items = field.get(key).items().into_iter();
        items.filter_map(|it| it.get("name").text().zip(it.get("value").text())).collect()
    };
    let path = path(&field.get("httpPath"))?;
    let path = format!("/{}", path.trim_matches('/'));
    Some(Route {
        whole_segments: true,
        method: field.get("httpMethod").text(),
        headers: pairs("httpHeaders"),
        query: pairs("httpQueryParams"),
        ..route(field, target, path)
    })
}

fn path(field: &Field<'_>) -> Option<String> {
    let text = field.text().unwrap_or_default();
    let path = Some(text.trim()).filter(|path| !path.is_empty()).unwrap_or("/");
    let unfit =
        |letter: char| letter.is_whitespace() || letter.is_control() || "?#".contains(letter);
    if !path.starts_with('/') || path.contains(unfit) {
        let hint = "start it with `/`, and leave out spaces, `?` and `#`";
        return field.refuse("route", format!("'{}' is not a path", path.escape_debug()), hint);
    }
    Some(path.to_owned())
}

fn host(field: &Field<'_>) -> Option<String> {
    let name = field.text()?.to_lowercase();
    let is_label = |label: &str| {
        let allowed = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        allowed && (1..=63).contains(&label.len()) && label.trim_matches('-') == label
    };
    if name.len() <= 253 && name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label) {
        return Some(name);
    }
    let hint = "write labels of letters, digits and `-`, joined by dots, with no scheme or port";
    field.refuse("route", format!("'{}' is not a host name", name.escape_debug()), hint)
}

/// Zero means no limit, as it does in the Gateway API.
fn duration(field: &Field<'_>) -> Option<Written<Duration>> {
    let text = field.text()?;
    match text.parse::<jiff::SignedDuration>().ok().and_then(|it| Duration::try_from(it).ok()) {
        Some(duration) => (!duration.is_zero()).then(|| field.written(duration)),
        None => field.refuse(
            "timeout",
            format!("'{text}' is not a duration"),
            "write it as in '500ms', '30s' or '1h30m'",
        ),
    }
}

/// Radius's documents ask for base64 here, and its code takes PEM. Both are in use.
fn pem(value: Value, key: &str, field: &Field<'_>) -> Option<Value> {
    let is_pem =
        |value: &Value| value.exposed().as_str().is_none_or(|text| text.contains("-----BEGIN "));
    if is_pem(&value) {
        return Some(value);
    }
    let decoded = Value::call("base64ToString", vec![value]).ok().filter(is_pem);
    decoded.or_else(|| {
        field.refuse(
            "tls",
            format!("`{key}` is not in PEM format"),
            "give the text that starts with -----BEGIN",
        )
    })
}
