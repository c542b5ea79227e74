//! Gateways and routes, on a real Traefik.

use std::net::{TcpListener, UdpSocket};
use std::time::Duration;

use radii_testkit::{eventually, http, image};

use super::{Bench, SERVING, port_of, workload};
use crate::conformance::assert_says;
use crate::sample::{PRELUDE, long_resource};

const PEM: &str = "param certificate string\n@secure()\nparam key string\n";

fn named(name: &str) -> String {
    workload(name, &format!("{SERVING}\nenv: {{ NAME: {{ value: '{name}' }} }}"), "")
}

fn route(name: &str, properties: &str, matches: &str, target: &str, port: u16) -> String {
    let to = format!("{{ resourceId: {target}.id, containerName: 'main', containerPort: {port} }}");
    let rules = format!("rules: [{{ matches: [{matches}], destinationContainer: {to} }}]");
    long_resource("Radius.Compute/routes", name, &format!("{properties}\n{rules}"))
}

fn older(properties: &str) -> String {
    let container = "container: { image: image, ports: { http: { containerPort: 3000 } } }";
    long_resource("Applications.Core/containers", "web", container)
        + &long_resource("Applications.Core/gateways", "gateway", properties)
}

#[test]
fn host_names_methods_headers_and_queries_choose_the_workload() {
    let Some(bench) = Bench::new() else { return };
    let conditions = "{ httpMethod: 'POST' }
        { httpHeaders: [{ name: 'X-Team', value: 'a`b\"{{c}}' }] }
        { httpQueryParams: [{ name: 'beta', value: 'yes' }] }";
    let file = [
        named("web"),
        named("api"),
        route("any", "", "{ httpPath: '/' }", "web", 3000),
        route("picky", "", &format!("\n{conditions}\n"), "api", 3000),
        route("hosted", "hostnames: ['api.shop.test', '*.wild.test']", "{}", "api", 3000),
    ];
    let shop = bench.site.inline(&file.concat());
    shop.deploy();
    let url = shop.url("any").unwrap();
    let port = port_of(&url);
    assert_eq!(url, format!("http://shop.localhost:{port}"));

    let ask = |method, query: &str, headers: &[(&str, &str)]| {
        let url = format!("http://127.0.0.1:{port}/env/NAME{query}");
        let answer = http::request(method, &url, headers, "").unwrap();
        // The stand-in reads a query as part of the variable's name, and logs what it was asked.
        if query.is_empty() { answer.ok().unwrap() } else { String::new() }
    };
    assert_eq!(ask("GET", "", &[]), "web");
    assert_eq!(ask("POST", "", &[]), "api");
    assert_eq!(ask("GET", "", &[("X-Team", "a`b\"{{c}}")]), "api");
    assert_eq!(ask("GET", "", &[("X-Team", "other")]), "web");
    for (host, name) in [("API.shop.test", "api"), ("a.wild.test", "api"), ("wild.test", "web")] {
        assert_eq!(ask("GET", "", &[("Host", host)]), name, "{host}");
    }
    ask("GET", "?beta=yes", &[]);
    assert_says(&bench.site.succeed(&mut shop.resource("logs", "api")), &["?beta=yes"]);

    // The same URLs from this machine and from a container.
    shop.assert_serves("hosted", "/env/NAME", "api");
    shop.assert_serves("api", &format!("/fetch?url={url}/env/NAME"), "web");
    shop.assert_serves("web", &format!("/fetch?url=http://api.shop.test:{port}/env/NAME"), "api");
}

#[test]
fn a_url_outlasts_a_restart_a_removal_and_a_delete() {
    let Some(bench) = Bench::new() else { return };
    let routes = "routes: [
        { path: '/', destination: 'http://web:3000', timeoutPolicy: { request: '2s' } }
    ]";
    let shop = bench.site.inline(&older(&format!("hostname: {{ prefix: 'www' }}\n{routes}")));
    shop.deploy();
    let url = shop.url("gateway").unwrap();
    assert!(url.starts_with("http://www.shop.localhost:"), "{url}");
    assert_eq!(bench.curl(&[&format!("{url}/healthz")]).unwrap(), "ok");
    assert_eq!(http::get(&format!("{url}/sleep/4000")).unwrap().status, 504);

    let proxy = bench.site.objects_of("gateway").pop().unwrap().name;
    bench.engine.run(&["restart", &proxy, &bench.container("web")]);
    eventually("it to serve again", || http::page(&format!("{url}/healthz")));
    assert_eq!(shop.planned(), [""; 0]);

    bench.engine.run(&["rm", "--force", &proxy]);
    for _ in 0..2 {
        shop.deploy();
        assert_eq!(http::page(&format!("{url}/healthz")).unwrap(), "ok");
        shop.delete();
    }
    bench.site.assert_empty();
}

#[test]
fn tls_ends_at_the_gateway_and_a_new_certificate_needs_no_restart() {
    let Some(bench) = Bench::new() else { return };
    let store = "type: 'certificate'
        data: { 'tls.crt': { value: certificate }, 'tls.key': { value: key } }";
    let gateway = "hostname: { fullyQualifiedHostname: 'shop.test' }
        tls: { certificateFrom: store.id, minimumProtocolVersion: '1.3' }
        routes: [{ path: '/', destination: 'http://web:3000' }]";
    let store = long_resource("Applications.Core/secretStores", "store", store);
    let shop = bench.site.inline(&[PEM, &store, &older(gateway)].concat());
    let fetch = |flags: &[&str]| {
        let port = port_of(&shop.url("gateway").unwrap()).to_owned();
        let (local, url) =
            (format!("shop.test:{port}:127.0.0.1"), format!("https://shop.test:{port}/echo"));
        bench.curl(&[&["--cacert", "shop.test.crt", "--resolve", &local, &url], flags].concat())
    };

    let mut objects = Vec::new();
    for _ in 0..2 {
        let (certificate, key) = bench.site.certificate("shop.test");
        shop.with("certificate", certificate).with("key", &*key).deploy();
        assert_says(&fetch(&[]).unwrap(), &["X-Forwarded-Proto: https"]);
        bench.site.assert_never_shown(key.lines().nth(1).unwrap());
        objects.push(bench.site.objects());
    }
    assert_eq!(objects[0], objects[1]);
    assert_says(&fetch(&["--tls-max", "1.2"]).unwrap_err(), &["protocol version"]);

    let (certificate, key) =
        (bench.site.certificate("a.test").0, bench.site.certificate("b.test").1);
    let mismatched = shop.with("certificate", certificate).with("key", key);
    assert_says(&mismatched.fail(), &["gateway", "another certificate's"]);
    fetch(&[]).unwrap();
}

#[test]
fn tls_passes_through_to_the_workload() {
    let Some(bench) = Bench::new() else { return };
    let (certificate, key) = bench.site.certificate("shop.test");
    let store = "data: {
        crt: { value: certificate }
        key: { value: key }
        'tls.yml': { value: string({ tls: { certificates: [{ certFile: '/tls/crt', keyFile: '/tls/key' }] } }) }
    }";
    // Only this server has the certificate.
    let server = format!(
        "image: '{}'
        args: [
          '--global.checkNewVersion=false'
          '--entryPoints.web.address=:8443'
          '--entryPoints.web.http.tls=true'
          '--ping.entryPoint=web'
          '--providers.file.filename=/tls/tls.yml'
        ]
        ports: {{ https: {{ containerPort: 8443 }} }}
        readinessProbe: {{ httpGet: {{ path: '/ping', port: 8443, scheme: 'https' }} }}
        volumeMounts: [{{ volumeName: 'tls', mountPath: '/tls' }}]",
        image("traefik")
    );
    let file = [
        PEM.to_owned(),
        long_resource("Radius.Security/secrets", "store", store),
        workload("web", &server, "volumes: { tls: { secretName: store.name } }"),
        route("gateway", "kind: 'TLS'\nhostnames: ['shop.test']", "{}", "web", 8443),
    ];
    let shop = bench.site.inline(&file.concat()).with("certificate", certificate).with("key", key);
    shop.deploy();

    let port = port_of(&shop.url("gateway").unwrap()).to_owned();
    let fetch = |host: &str, trust: &[&str]| {
        let (local, url) =
            (format!("{host}:{port}:127.0.0.1"), format!("https://{host}:{port}/ping"));
        bench.curl(&[&["--resolve", &local, &url], trust].concat())
    };
    assert_eq!(
        eventually("its certificate", || fetch("shop.test", &["--cacert", "shop.test.crt"])),
        "OK"
    );
    fetch("other.test", &["--insecure"]).unwrap_err();
}

#[test]
fn tcp_and_udp_routes_get_a_port_each() {
    let Some(bench) = Bench::new() else { return };
    let container = "image: image
        env: { APP_UDP: { value: '5353' } }
        ports: { http: { containerPort: 3000 }, dns: { containerPort: 5353, protocol: 'UDP' } }";
    let file = [
        workload("web", container, ""),
        route("stream", "kind: 'TCP'", "{}", "web", 3000),
        route("datagrams", "kind: 'UDP'", "{}", "web", 5353),
    ];
    let shop = bench.site.inline(&file.concat());
    shop.deploy();
    let address = |name| format!("127.0.0.1:{}", port_of(&shop.url(name).unwrap()));
    let instance = http::page(&format!("http://{}/instance", address("stream"))).unwrap();

    let (socket, mut answer) = (UdpSocket::bind("127.0.0.1:0").unwrap(), [0; 100]);
    socket.set_read_timeout(Some(Duration::from_secs(2))).unwrap();
    let length = eventually("an answer", || {
        socket.send_to(b"?", address("datagrams")).unwrap();
        socket.recv(&mut answer).map_err(|error| error.to_string())
    });
    assert_eq!(&answer[..length], instance.as_bytes());
}

#[test]
fn a_chosen_port_that_is_taken_is_named_and_works_once_it_is_free() {
    let Some(bench) = Bench::new() else { return };
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = holder.local_addr().unwrap().port();
    let environment = bench.site.folder().join("environment.bicep");
    let text = std::fs::read_to_string(&environment).unwrap();
    std::fs::write(&environment, text.replace("gateway: {", &format!("gateway: {{ port: {port},")))
        .unwrap();
    let name = format!("name={}", bench.site.environment);
    bench.site.succeed(bench.site.radii(&["deploy", "-p", &name]).arg(environment));

    let shop = bench.site.deployment("route");
    assert_says(&shop.fail(), &[&format!("port {port} on 127.0.0.1 is in use"), "gateway.port"]);
    drop(holder);
    shop.deploy();
    assert_eq!(http::page(&format!("http://127.0.0.1:{port}/env/OF_WEB")).unwrap(), "web");
    shop.delete();
    bench.site.assert_empty();
}

#[test]
fn a_name_that_comes_from_a_gateways_url_follows_it_in_the_same_deploy() {
    let Some(bench) = Bench::new() else { return };
    let name = "name: split(split(url, '//')[1], '.')[0]";
    let late = workload("late", "image: image", "").replacen("name: 'late'", name, 1);
    let head = format!("{PRELUDE}param image string\nparam url string");
    bench.site.write("late.bicep", &format!("{head}\n{late}"));
    let module = "module late 'late.bicep' = { params: { environment: environment, \
                  application: application, image: image, url: gateway.properties.url } }";
    for prefix in ["first", "second"] {
        let routes = "routes: [{ path: '/', destination: 'http://web:3000' }]";
        let gateway = older(&format!("hostname: {{ prefix: '{prefix}' }}\n{routes}"));
        let shop = bench.site.inline(&format!("{gateway}{module}"));
        shop.deploy_with(&["--prune"]);
        bench.site.assert_replicas(prefix, 1);
        assert_eq!(shop.planned(), [""; 0]);
    }
    bench.site.assert_replicas("first", 0);
}
