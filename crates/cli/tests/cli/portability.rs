//! `check --platform`, and punch-through under an environment's rules.

use serde_json::{Value, json};

use crate::sample::{container, older_container, places, resource};
use crate::support::Radii;

fn docker_body(radii: &Radii, flags: &[&str]) -> Value {
    let rendered = radii.json(&[&["render", "app.bicep", "-a", "shop"], flags].concat());
    let mut objects = rendered["objects"].as_array().unwrap().iter();
    objects.find(|it| it["type"] == "docker/Container").unwrap()["body"].clone()
}

#[test]
fn the_matrix_has_a_cell_for_each_resource_and_platform_and_each_refusal_an_alternative() {
    let radii = Radii::new();
    radii.write_app(&[
        container("web", "", ", platformOptions: { process: { command: ['true'] } }"),
        resource("Radius.Compute/persistentVolumes", "disk", "sizeInGib: 1"),
    ]);
    let report =
        radii.run(&["check", "app.bicep", "--platform", "all", "-o", "json"]).exits(1).json();
    let row = |name: &str| {
        let mut rows = report["matrix"].as_array().unwrap().iter();
        rows.find(|it| it["resource"] == name).unwrap()["platforms"].clone()
    };
    let kinds = radii.json(&["version"])["platforms"].clone();
    assert_eq!(json!(row("web").as_object().unwrap().keys().collect::<Vec<_>>()), kinds);
    assert_eq!(row("web")["kubernetes"], "native");
    assert_eq!(row("web")["process"], "adapted");
    assert_eq!(row("disk")["process"], "unsupported");

    let mut all = report["diagnostics"].as_array().unwrap().iter();
    let refusal =
        all.find(|it| it["code"] == "unsupported" && it["platform"] == "process").unwrap();
    assert_eq!((&refusal["line"], &refusal["resource"]), (&json!(5), &json!("disk")));
    assert!(refusal["hint"].as_str().unwrap().contains("Docker"), "{refusal}");

    let text = radii.run(&["check", "app.bicep", "--platform", "all"]).stdout;
    assert!(text.starts_with("RESOURCE") && text.contains("app.bicep:5:"), "{text}");
    assert!(!radii.home().exists(), "it needs no state");
}

#[test]
fn what_cannot_be_examined_offline_is_unchecked_and_never_fitting() {
    let radii = Radii::new();
    radii.write_app(&["param count int", &container("web", "", ", replicas: count")]);
    let report = radii.run(&["check", "app.bicep", "--platform", "all", "-o", "json"]).json();
    assert_eq!(report["matrix"][0]["platforms"]["docker"], "unchecked");
}

#[test]
fn a_field_of_a_probe_that_a_platform_cannot_use_is_warned_of() {
    let radii = Radii::new();
    let probed = |name, kind, field| {
        let probe = format!("{kind}Probe: {{ httpGet: {{ port: 80, path: '/' }}, {field}: 3 }}");
        container(name, &format!(", ports: {{ http: {{ containerPort: 80 }} }}, {probe}"), "")
    };
    radii.write_app(&[
        probed("a", "readiness", "terminationGracePeriodSeconds"),
        probed("b", "liveness", "successThreshold"),
        probed("c", "liveness", "terminationGracePeriodSeconds"),
        probed("d", "readiness", "successThreshold"),
    ]);
    let lines = [("kubernetes", 4..=5), ("ecs", 4..=5), ("aca", 4..=5), ("aci", 4..=6)];
    for (platform, lines) in lines {
        let mut found = radii.diagnostics(&["--platform", platform]);
        found.retain(|it| it["code"] == "ignored");
        assert_eq!(places(&found), Vec::from_iter(lines.map(|it| (it, "ignored"))), "{platform}");
    }
}

#[test]
fn an_extension_that_nothing_reads_is_warned_of() {
    let radii = Radii::new();
    let with = |name, extension| older_container(name, "", &format!(", extensions: [{extension}]"));
    radii.write_app(&[
        with("a", "{ kind: 'kubernetesNamespace', namespace: 'other' }"),
        with("b", "{ kind: 'aci', resourceGroup: 'other' }"),
        with("c", "{ kind: 'kubernetesMetadata', labels: { team: 'shop' } }"),
    ]);
    assert_eq!(places(&radii.diagnostics(&[])), [(4, "unused"), (5, "unused")]);
}

#[test]
fn a_database_image_without_a_volume_is_warned_of() {
    let radii = Radii::new();
    radii.write_app(&[
        container("db", "", "").replace("example:1", "docker.io/library/postgres:17")
    ]);
    assert_eq!(places(&radii.diagnostics(&[])), [(4, "no-volume")]);
}

#[test]
fn punch_through_lies_between_the_environments_defaults_and_overrides() {
    let radii = Radii::new();
    radii.succeed(&[
        "env",
        "create",
        "ruled",
        "--set=compute.kind=docker",
        r#"--set=compute.defaults={"User":"1","StopSignal":"SIGINT"}"#,
        "--set=compute.overrides.HostConfig.ShmSize=64",
        r#"--set=compute.deny=["HostConfig.Privileged"]"#,
    ]);
    let patched = |patch: &str| {
        let options = format!(", platformOptions: {{ docker: {patch}, ecs: {{ anything: 1 }} }}");
        radii.write_app(&[container("web", "", &options)]);
    };

    patched("{ User: '2', HostConfig: { ShmSize: 32 } }");
    let body = docker_body(&radii, &["-e", "ruled"]);
    assert_eq!(
        [&body["User"], &body["StopSignal"], &body["HostConfig"]["ShmSize"]],
        [&json!("2"), &json!("SIGINT"), &json!(64)]
    );
    assert_eq!(places(&radii.diagnostics(&["-e", "ruled", "-a", "shop"])), [(4, "overridden")]);

    patched("{ hostconfig: { privileged: true } }");
    let errors = radii.errors(&["check", "app.bicep", "-e", "ruled", "-a", "shop"]);
    assert_eq!(places(&errors), [(4, "denied")]);
}

#[test]
fn the_platform_flag_moves_a_files_own_environment_and_says_so() {
    let radii = Radii::new();
    let environment = "resource env 'Applications.Core/environments@2023-10-01-preview' = { \
        name: 'own', properties: { compute: { kind: 'kubernetes', namespace: 'own' } } }";
    let web = container("web", "", "").replace("environment: environment", "environment: env.id");
    radii.write_app(&[environment, &web]);
    assert_eq!(docker_body(&radii, &["--platform", "docker"])["Image"], "example:1");
    assert_eq!(places(&radii.diagnostics(&["--platform", "docker"])), [(4, "platform")]);
}

#[test]
fn a_simulated_environment_stores_resources_and_makes_nothing() {
    let radii = Radii::new();
    radii.succeed(&["env", "create", "dry", "--platform=kubernetes", "--set=simulated=true"]);
    radii.write_app(&[
        resource("Radius.Data/redisCaches", "cache", ""),
        container("web", "", ", connections: { cache: { source: cache.id } }"),
    ]);
    // There is no kubeconfig, so any call to a cluster would fail.
    assert_eq!(radii.json(&["deploy", "app.bicep", "-e", "dry", "-a", "shop"])["revision"], 1);
    let listed = radii.json(&["resource", "list", "-e", "dry"]);
    assert_eq!(listed.as_array().unwrap().len(), 2);
    assert_eq!(listed[0]["properties"]["status"]["outputResources"], json!([]));
    radii.succeed(&["env", "delete", "dry", "--yes"]);
    assert_eq!(radii.json(&["app", "list"]), json!([]));
}
