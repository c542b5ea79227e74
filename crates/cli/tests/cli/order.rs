//! `dependsOn` and batches. The engine keeps them alike for every platform, so they run on real
//! processes, and the conformance suite's job has the plain case.

use radii_testkit::app_binary;

use crate::conformance::targets::process::Process;
use crate::conformance::{Site, assert_says, assert_waited};
use crate::sample::{PRELUDE, container, places, resource};
use crate::support::Radii;

const EXTENDERS: &str = "Applications.Core/extenders";
const PASSED_ON: &str = "params: { environment: environment, application: application }";

fn process(name: &str, inner: &str, outer: &str) -> String {
    let program = app_binary().display();
    let command = format!("platformOptions: {{ process: {{ command: ['{program}'] }} }}");
    container(name, inner, &format!("{outer}, {command}"))
}

pub fn job(name: &str) -> String {
    let env = ", env: { APP_DELAY_MS: { value: '300' }, APP_EXIT: { value: '0' } }";
    process(name, env, ", restartPolicy: 'Never'")
}

fn server(name: &str, peer: &str) -> String {
    let inner = format!(
        ", ports: {{ http: {{ containerPort: 80 }} }}, env: {{ PEER: {{ value: '{peer}' }} }}"
    );
    process(name, &inner, "")
}

pub fn after(symbols: &str, resource: &str) -> String {
    resource.replacen("= { ", &format!("= {{ dependsOn: [{symbols}], "), 1)
}

fn deployed(site: &Site, resources: &[String], flags: &[&str]) -> String {
    site.exits(0, site.inline(&resources.join("\n")).plain_command("deploy").args(flags))
}

#[test]
fn a_dependency_holds_through_modules_batches_and_resources_without_objects() {
    let site = Site::new(Box::new(Process));
    site.write("first.bicep", &format!("{PRELUDE}{}\n{}", job("a"), job("b")));
    site.write("second.bicep", &format!("{PRELUDE}{}", job("c")));
    let step =
        job("step").replacen("= { name: 'step'", "= [for i in range(0, 2): { name: 's${i}'", 1);
    let resources = [
        format!("module first 'first.bicep' = {{ {PASSED_ON} }}"),
        after("first", &format!("module second 'second.bicep' = {{ {PASSED_ON} }}")),
        after("second", &resource(EXTENDERS, "mark", "resourceProvisioning: 'manual'")),
        after("mark", &job("d")),
        format!("@batchSize(1)\n{step}]"),
    ];
    let printed = deployed(&site, &resources, &[]);
    for (first, second) in [("a", "c"), ("b", "c"), ("c", "d"), ("s0", "s1")] {
        assert_waited(&printed, first, second);
    }
}

#[test]
fn a_dependency_holds_in_arm_json() {
    let site = Site::new(Box::new(Process));
    site.write("app.bicep", &format!("{PRELUDE}{}\n{}", job("a"), after("a", &job("b"))));
    site.succeed(&mut site.radii(&["bicep", "build", "app.bicep"]));
    let deploy = ["deploy", "app.json", "-e", &site.environment, "-a", "shop"];
    assert_waited(&site.exits(0, &mut site.radii(&deploy)), "a", "b");
}

#[test]
fn what_a_recipe_makes_waits_and_is_waited_for() {
    let site = Site::new(Box::new(Process));
    let own = "var environment = context.environment.id\nvar application = context.application.id";
    let made = job("made").replacen("name: 'made'", "name: '${context.resource.name}-job'", 1);
    site.write("own.bicep", &format!("extension radius\nparam context object\n{own}\n{made}"));
    let register = ["recipe", "register", "default", "--template-path", "own.bicep"];
    site.succeed(site.radii(&register).args([
        "--resource-type",
        EXTENDERS,
        "-e",
        &site.environment,
    ]));

    let resources =
        [job("a"), after("a", &resource(EXTENDERS, "own", "")), after("own", &job("b"))];
    let printed = deployed(&site, &resources, &[]);
    assert_waited(&printed, "a", "own");
    assert_waited(&printed, "own", "b");
}

#[test]
fn a_dependency_wins_over_calls_and_over_no_wait() {
    let site = Site::new(Box::new(Process));
    let resources = [server("api", "http://web-main:80"), after("api", &server("web", ""))];
    assert_waited(&deployed(&site, &resources, &[]), "api", "web");

    let failing = job("a").replace("value: '0'", "value: '7'");
    let shop = site.inline(&format!("{failing}\n{}", after("a", &job("b"))));
    let printed = site.exits(1, shop.plain_command("deploy").arg("--no-wait"));
    assert_says(&printed, &["a: failed"]);
    assert!(!printed.contains("b: creating"), "{printed}");
}

#[test]
fn peers_that_only_refer_to_each_other_start_together() {
    let site = Site::new(Box::new(Process));
    let resources = [
        server("api", "http://web-main:80"),
        server("web", "http://${api.properties.hosts.main}:80"),
    ];
    let printed = deployed(&site, &resources, &[]);
    let first_ready = printed.find("api: created").min(printed.find("web: created")).unwrap();
    assert_says(&printed[..first_ready], &["api: creating", "web: creating"]);
}

#[test]
fn an_order_that_cannot_be_kept_is_reported() {
    let radii = Radii::new();
    let said = |resources: &[String]| {
        radii.write_app(resources);
        let mut all = radii.diagnostics(&["--platform", "docker"]);
        all.retain(|it| it["code"] == "order" || it["severity"] == "error");
        all
    };
    let web = container("web", ", ports: { http: { containerPort: 80 } }", "");
    let shared = resource("Radius.Security/secrets", "shared", "data: { key: { value: 'x' } }")
        .replace("application: application, ", "");
    assert_eq!(places(&said(&[shared.clone(), after("shared", &web)])), []);
    let found = said(&[after("web", &shared), web.clone()]);
    assert_eq!(places(&found), [(4, "order")]);
    assert_says(&found[0].to_string(), &["`shared` cannot wait for `web`", "deployed later"]);

    let head = |name: &str| {
        let own = resource("Applications.Core/applications", name, "");
        own.replace(", application: application", "")
    };
    let of_zoo = web.replace("application: application", "application: zoo.id");
    let found = said(&[after("web", &head("ark")), head("zoo"), of_zoo]);
    assert_eq!(places(&found), [(4, "order")]);
    assert_says(&found[0].to_string(), &["`ark` cannot wait for `web`", "deployed later"]);

    let routes = "routes: [{ path: '/', destination: 'http://web-main:80' }]";
    let gateway = resource("Applications.Core/gateways", "front", routes);
    assert_eq!(places(&said(&[web.clone(), after("web", &gateway)])), []);
    let found = said(&[gateway, after("front", &web)]);
    assert_eq!(places(&found), [(5, "order")]);
    assert_says(&found[0].to_string(), &["`web` cannot wait for `front`"]);
}
