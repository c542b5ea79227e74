//! What Radii says of a cluster that is the wrong one, lacks something, or is not there.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use super::gateways::gateway;
use super::ownership::secret;
use super::*;

/// A kubeconfig for a server on loopback that plays an empty cluster with no gateway controller.
/// It takes no write.
fn bare_cluster(shop: &Shop) -> PathBuf {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = kubeconfig(shop, listener.local_addr().unwrap().port());
    let kinds = |kinds: &[&str]| {
        let kind = |kind: &&str| {
            let namespaced = !["Namespace", "IngressClass"].contains(kind);
            json!({ "name": format!("{}s", kind.to_lowercase()), "singularName": "", "kind": kind,
                "namespaced": namespaced, "verbs": [] })
        };
        json!({ "groupVersion": "", "resources": kinds.iter().map(kind).collect::<Vec<_>>() })
    };
    let answer = move |path: &str| match path.split('?').next().unwrap() {
        "/api/v1/namespaces/kube-system" => Some(json!({ "metadata": { "uid": "bare" } })),
        "/api/v1" => Some(kinds(&["Namespace", "Secret", "Service", "ServiceAccount"])),
        "/apis/apps/v1" => Some(kinds(&["Deployment"])),
        "/apis/networking.k8s.io/v1" => Some(kinds(&["IngressClass"])),
        "/apis/networking.k8s.io/v1/ingressclasss" => Some(json!({ "metadata": {}, "items": [] })),
        _ => None,
    };
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let found =
                head.first().and_then(|line| answer(line.strip_prefix("GET ")?.split(' ').next()?));
            let status = if found.is_some() { 200 } else { 404 };
            let body = found
                .unwrap_or(json!({ "code": 404, "reason": "NotFound", "message": "not here" }));
            let _ = write!(stream, "HTTP/1.1 {status} -\r\nConnection: close\r\n\r\n{body}");
        }
    });
    config
}

fn kubeconfig(shop: &Shop, port: u16) -> PathBuf {
    let config = json!({
        "current-context": "elsewhere",
        "contexts": [{ "name": "elsewhere", "context": { "cluster": "elsewhere", "user": "nobody" } }],
        "clusters": [{ "name": "elsewhere", "cluster": { "server": format!("http://127.0.0.1:{port}") } }],
        "users": [{ "name": "nobody", "user": {} }],
    });
    shop.site.write("kubeconfig", &config.to_string())
}

#[test]
fn a_context_that_moved_loses_no_object() {
    let Some(shop) = Shop::new() else { return };
    shop.deploy(&secret("one"));
    let elsewhere = bare_cluster(&shop);
    for mut command in
        [shop.file("deploy", &secret("two")), shop.radii(&["app", "delete", "--yes"])]
    {
        let printed = shop.exits(1, command.env("KUBECONFIG", &elsewhere));
        assert_says(&printed, &["context `testbed`", "context `elsewhere`", "compute.context"]);
    }
    shop.delete();
    shop.site.assert_empty();
}

#[test]
fn a_cluster_that_is_gone_for_good_can_be_given_up() {
    let Some(shop) = Shop::new() else { return };
    shop.deploy(&secret("one"));
    let old = shop.get("namespace/kube-system")["metadata"]["uid"].as_str().unwrap().to_owned();
    let mut delete = shop.radii(&["app", "delete", "--yes"]);
    delete.env("KUBECONFIG", bare_cluster(&shop));
    assert_says(&shop.exits(1, &mut delete), &[&format!("RADII_KUBERNETES_REPLACED={old}")]);
    shop.exits(0, delete.env("RADII_KUBERNETES_REPLACED", old));
}

#[test]
fn the_environments_context_wins_over_the_current_one() {
    let Some(shop) = Shop::with("context: 'testbed'") else { return };
    let elsewhere = bare_cluster(&shop);
    let mut deploy = shop.file("deploy", &secret("one"));
    assert_says(
        &shop.exits(1, deploy.env("KUBECONFIG", &elsewhere)),
        &["no context `testbed`", "`elsewhere`"],
    );
    let both = std::env::join_paths([elsewhere, shop.cluster.kubeconfig()]).unwrap();
    shop.exits(0, deploy.env("KUBECONFIG", both));
    assert!(shop.has("secret/keys"));
}

#[test]
fn a_cluster_without_a_gateway_controller_is_told_what_to_install() {
    let Some(shop) = Shop::new() else { return };
    let mut deploy = shop.file("deploy", &(container("web", PORT, "") + &gateway("", "")));
    let printed = shop.exits(1, deploy.env("KUBECONFIG", bare_cluster(&shop)));
    assert_says(&printed, &["no Ingress controller", "install the Gateway API's CRDs"]);
}

#[test]
fn a_missing_or_broken_kubeconfig_is_named_and_not_quoted() {
    let Some(shop) = Shop::new() else { return };
    let mut deploy = shop.file("deploy", &secret("one"));
    deploy.env("KUBECONFIG", shop.site.folder().join("absent"));
    assert_says(&shop.exits(1, &mut deploy), &["no cluster is configured", "absent"]);

    deploy.env("KUBECONFIG", shop.site.write("broken", "users:\n- user: {token: hunter2\n"));
    assert_says(&shop.exits(1, &mut deploy), &["kubeconfig is not valid"]);
    shop.site.assert_never_shown("hunter2");
}

#[test]
fn inside_a_pod_it_acts_as_the_service_account() {
    let Some(shop) = Shop::new() else { return };
    shop.plant_namespace();
    let account = format!("--serviceaccount={}:default", shop.namespace);
    shop.kubectl(&["create", "rolebinding", "edit", "--clusterrole=edit", &account]);
    shop.run_program(
        "radii",
        Path::new(env!("CARGO_BIN_EXE_radii")),
        &["sleep", "3600"],
        json!({}),
    );
    let run = |command: &[&str]| shop.kubectl(&[&["exec", "radii", "--"], command].concat());
    shop.file("deploy", &container("web", SERVING, ""));
    let text = std::fs::read_to_string(shop.site.folder().join("shop.bicep")).unwrap();
    // As an argument, since containerd may cut an exec's input short.
    run(&["sh", "-ec", r#"printf %s "$0" >shop.bicep"#, &text]);

    let radii = |line: &str| run(&["sh", "-ec", &format!("/program {line} 2>&1")]);
    radii(&format!(
        "env create inside --platform kubernetes --set compute.namespace={} \
         --set compute.namespacePerApplication=false",
        shop.namespace
    ));
    assert_says(&radii("deploy shop.bicep -e inside -a shop"), &["web: created"]);
    assert_eq!(shop.page("web", "/healthz"), "ok");
    radii("env delete inside --yes");
    assert!(!shop.has("deployment/web"));
}
