//! Faults in a file are refused before anything is made, all in one run.

use crate::sample::{container, older_container, places, resource};
use crate::support::Radii;

const PORT: &str = ", ports: { http: { containerPort: 80 } }";

fn route_to(port: u16) -> String {
    let target = format!("resourceId: web.id, containerName: 'main', containerPort: {port}");
    let rules = format!("rules: [{{ matches: [], destinationContainer: {{ {target} }} }}]");
    resource("Radius.Compute/routes", "gateway", &rules)
}

#[test]
fn every_kind_of_fault_is_reported_in_one_run_with_its_line_and_next_step() {
    let radii = Radii::new();
    let nowhere =
        "/planes/radius/local/resourceGroups/default/providers/Radius.Data/redisCaches/no";
    radii.write_app(&[
        "var broken = (1 +",
        "param needed string",
        &resource("Radius.Compute/containrs", "misspelt", ""),
        &container("typo", ", comand: ['x']", ""),
        &container("loose", "", &format!(", connections: {{ db: {{ source: '{nowhere}' }} }}")),
        &container("web", PORT, ""),
        &route_to(81),
        "var chicken = egg",
        "var egg = chicken",
    ]);
    for environment in ["host", "local"] {
        let mut deploy = radii.command(&["deploy", "app.bicep", "-a", "shop", "-o", "json"]);
        // Nothing listens there, so a call to the platform would be another error.
        deploy.args(["-e", environment]).env("DOCKER_HOST", "unix:///nonexistent");
        let report = crate::support::Ran::of(&mut deploy).exits(1).json();
        let all = report["diagnostics"].as_array().unwrap().iter();
        let errors: Vec<_> = all
            .filter(|it| it["severity"] == "error" && it["platform"].is_null())
            .cloned()
            .collect();
        let lines: Vec<_> = places(&errors).into_iter().map(|(line, _)| line).collect();
        assert_eq!(lines[..7], [4, 5, 6, 7, 8, 10, 11], "{errors:#?}");
        for error in &errors {
            assert_eq!(error["file"], "app.bicep");
            assert!(error["hint"].as_str().is_some_and(|hint| !hint.is_empty()), "{error}");
        }
        assert!(errors[2]["hint"].as_str().unwrap().contains("Radius.Compute/containers"));
        assert_eq!(errors[3]["hint"], "did you mean `command`?");
        assert_eq!(errors[5]["message"], "container `main` has no port 81");
    }
    assert_eq!(radii.json(&["app", "list"]), serde_json::json!([]));
}

#[test]
fn a_cycle_of_values_is_found_across_the_files_of_an_application() {
    let radii = Radii::new();
    let kind = "Applications.Core/extenders";
    let declare = |name: &str, other: &str, value: &str| {
        radii.write_app(&[
            resource(kind, name, &format!("resourceProvisioning: 'manual', value: {value}")),
            format!("resource other '{kind}@2023-10-01-preview' existing = {{ name: '{other}' }}"),
        ]);
    };
    let deploy = |name| ["deploy", "app.bicep", "-e", "host", "-a", "farm", "--name", name];
    declare("egg", "chicken", "'first'");
    radii.succeed(&deploy("one"));
    declare("chicken", "egg", "other.properties.value");
    radii.succeed(&deploy("two"));
    declare("egg", "chicken", "other.properties.value");
    assert_eq!(places(&radii.errors(&deploy("one"))), [(4, "cycle")]);
}

#[test]
fn traffic_may_form_a_cycle() {
    let radii = Radii::new();
    let calls = |peer: &str| format!(", connections: {{ peer: {{ source: 'http://{peer}:80' }} }}");
    radii.write_app(&[
        older_container("ping", PORT, &calls("pong")),
        older_container("pong", PORT, &calls("ping")),
    ]);
    assert_eq!(places(&radii.diagnostics(&[])), []);
}

#[test]
fn an_unknown_property_is_a_warning_only_where_a_recipe_may_know_it() {
    let radii = Radii::new();
    radii.write_app(&[resource("Radius.Data/redisCaches", "cache", "evictionPolicy: 'lru'")]);
    let found = radii.diagnostics(&[]);
    assert_eq!((places(&found), &found[0]["severity"]), (vec![(4, "BCP037")], &"warning".into()));
    radii.succeed(&["check", "app.bicep"]);
    radii.run(&["check", "app.bicep", "--strict"]).exits(1);
}

#[test]
fn a_secret_cannot_be_a_name_or_a_tag() {
    let radii = Radii::new();
    let named = container("web", "", "").replace("name: 'web'", "name: word");
    let tagged = container("api", "", "").replace("name: 'api'", "name: 'api', tags: { a: word }");
    radii.write_app(&["@secure()", "param word string", &named, &tagged]);
    let ran = radii.run(&["check", "app.bicep", "-p", "word=hunter2", "-o", "json"]).exits(1);
    assert!(!ran.stdout.contains("hunter2") && !ran.stderr.contains("hunter2"), "{ran:?}");
    let errors = radii.errors(&["check", "app.bicep", "-p", "word=hunter2"]);
    assert_eq!(places(&errors).iter().map(|(line, _)| *line).collect::<Vec<_>>(), [6, 7]);
}

#[test]
fn a_property_that_cannot_take_effect_is_never_dropped_in_silence() {
    let radii = Radii::new();
    let route = "routes: [{ destination: 'http://web:80', enableWebsockets: false }]";
    let init = "containers: { main: { image: 'a' }, first: { image: 'a', initContainer: true, \
                ports: { http: { containerPort: 1 } } } }";
    radii.write_app(&[
        older_container("web", PORT, ", runtimes: { kubernets: {} }"),
        resource("Applications.Core/gateways", "gateway", route),
        resource("Radius.Compute/containers", "job", init),
    ]);
    let found = radii.diagnostics(&[]);
    let unused: Vec<_> = places(&found).into_iter().filter(|(_, code)| *code == "unused").collect();
    assert_eq!(unused, [(4, "unused"), (5, "unused"), (6, "unused")], "{found:#?}");
}

#[test]
fn deploying_a_file_that_declares_nothing_is_warned_of() {
    let radii = Radii::new();
    radii.write("blank.bicep", "");
    let said = radii.run(&["deploy", "blank.bicep", "-e", "host", "-a", "shop"]).exits(0).stderr;
    assert!(said.contains("warning[empty]: blank.bicep declares nothing"), "{said}");
}

#[test]
fn wrong_usage_exits_with_2() {
    let radii = Radii::new();
    for arguments in [&["deploy"][..], &["nonsense"], &["app", "list", "-o", "dot"]] {
        assert_eq!(radii.run(arguments).exits(2).stdout, "");
    }
}
