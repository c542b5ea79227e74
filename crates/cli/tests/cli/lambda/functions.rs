//! Functions that run, and what calls them.

use std::io::{BufRead, BufReader};

use radii_testkit::eventually;
use serde_json::{Value, json};

use super::{Cloud, PORT};
use crate::conformance::assert_says;
use crate::conformance::targets::ecs::REGION;
use crate::order::after;
use crate::sample::{container, older_container, resource};

#[test]
fn a_peer_is_open_only_to_its_callers_and_the_network_goes_when_none_is_left() {
    let Some(cloud) = Cloud::on_lambda("") else { return };
    let calling = |name, peer| {
        let env = format!("{PORT}, env: {{ PEER: {{ value: 'http://{peer}-main:3000' }} }}");
        container(name, &env, "")
    };
    let shop =
        cloud.app(&[calling("web", "api"), calling("api", "vault"), container("vault", PORT, "")]);
    assert_eq!(shop.deploy()["endpoints"], json!([]));
    shop.assert_reaches("web", "PEER", "/healthz", "ok");
    shop.assert_reaches("api", "PEER", "/healthz", "ok");
    let vault = shop.page("api", "/env/PEER").unwrap();
    assert!(vault.starts_with("http://internal-"), "{vault}");
    let refused = shop.call("web", "GET", &format!("/fetch?url={vault}/healthz"), "").unwrap_err();
    assert_says(&refused, &["502"]);
    let kinds = || cloud.site.objects().into_iter().map(|it| it.kind).collect::<Vec<_>>().join(" ");
    assert!(kinds().contains("ec2:vpc") && kinds().contains("nat-gateway"), "{}", kinds());

    let alone = cloud.app(&["web", "api", "vault"].map(|it| container(it, PORT, "")));
    alone.deploy_with(&["--prune"]);
    alone.assert_serves("web", "/healthz", "ok");
    assert!(!kinds().contains("ec2:") && !kinds().contains("elbv2:"), "{}", kinds());
    assert_eq!(cloud.ask("ListVersionsByFunction", "web")["Versions"].as_array().unwrap().len(), 2);
}

#[test]
fn a_secret_needs_a_key_of_the_environments_own() {
    let Some(cloud) = Cloud::on_lambda("") else { return };
    let shop = cloud.site.deployment("secret-variable").with("password", "hush-hush");
    assert_says(&shop.fail(), &["`STORED` is secret", "compute.kmsKey", "ECS"]);
    assert_eq!(cloud.site.objects(), []);
}

#[test]
fn a_schedule_posts_to_the_function_whose_log_is_read_and_whose_patch_is_taken_back() {
    let Some(cloud) = Cloud::on_lambda("") else { return };
    let inner = format!(
        "{PORT}, env: {{ AWS_LWA_PASS_THROUGH_PATH: {{ value: '/file/tmp/run' }} }}, \
         workingDir: '/tmp'"
    );
    let outer = ", extensions: { schedule: { cron: '30 2 * * 1-5' } }, platformOptions: { lambda: { \
         ReservedConcurrentExecutions: 2, Description: 'nightly', \
         policy: [{ Effect: 'Allow', Action: 's3:GetObject', Resource: '*' }] } }";
    let shop = cloud.app(&[container("report", &inner, outer)]);
    shop.deploy();
    shop.assert_serves("report", "/cwd", "/tmp");
    let inventory = cloud.account.inventory();
    let schedule = inventory.iter().find(|it| it["kind"] == "scheduler:schedule").unwrap();
    let fire = json!({ "name": schedule["name"], "region": REGION });
    assert_eq!(cloud.account.front("POST", "fire", &fire).unwrap()["statusCode"], 200);
    assert_says(&shop.page("report", "/file/tmp/run").unwrap(), &["scheduledTime"]);
    let logs = |flags: &[&str]| cloud.site.succeed(shop.resource("logs", "report").args(flags));
    eventually("the last request's line", || match logs(&["--tail", "1"]) {
        line if line.contains("GET /file/tmp/run") && line.lines().count() == 1 => Ok(()),
        other => Err(other),
    });
    let mut following = shop.resource("logs", "report").arg("--follow").spawn().unwrap();
    let mut lines = BufReader::new(following.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|it| it.contains("POST /file/tmp/run")));
    shop.page("report", "/echo/later");
    let later: Vec<_> = lines.by_ref().take_while(|it| !it.contains("/echo/later")).collect();
    assert!(later.len() == 1 && later[0].contains("GET /file/tmp/run"), "{later:?}");
    following.kill().unwrap();
    following.wait().unwrap();
    let function = cloud.ask("GetFunction", "report");
    assert_eq!(function["Concurrency"]["ReservedConcurrentExecutions"], 2);
    assert!(json!(cloud.account.requests()).to_string().contains("s3:GetObject"));

    let change =
        json!({ "FunctionName": function["Configuration"]["FunctionName"], "MemorySize": 999 });
    cloud.account.call("lambda", "UpdateFunctionConfiguration", change);
    assert_eq!(shop.planned(), ["report"]);

    let plain = cloud.app(&[container("report", PORT, "")]);
    plain.deploy_with(&["--prune"]);
    plain.assert_serves("report", "/cwd", "/");
    let function = cloud.ask("GetFunction", "report");
    let own = &function["Configuration"];
    assert_eq!(
        json!([function["Concurrency"], own["Description"], own["MemorySize"], own["Timeout"]]),
        json!([null, "", 512, 900])
    );
    assert!(cloud.account.inventory().iter().all(|it| it["kind"] != "scheduler:schedule"));
    assert_eq!(plain.planned(), [""; 0]);

    cloud.site.succeed(&mut plain.app("rollback"));
    plain.assert_serves("report", "/cwd", "/tmp");
}

#[test]
fn routes_follow_the_file_and_one_added_by_hand_is_drift() {
    let Some(cloud) = Cloud::on_lambda("") else { return };
    let routed = |matches: &str| {
        let to = "{ resourceId: web.id, containerName: 'main', containerPort: 3000 }";
        let rules = format!("rules: [{{ matches: [{matches}], destinationContainer: {to} }}]");
        cloud.app(&[container("web", PORT, ""), resource("Radius.Compute/routes", "door", &rules)])
    };
    let shop = routed("{ httpPath: '/echo', httpMethod: 'GET' }");
    shop.deploy();
    assert!(shop.url("door").unwrap().starts_with("https://"));
    assert_says(&shop.page("door", "/echo/a?b=c").unwrap(), &["GET /echo/a?b=c"]);
    assert_says(&shop.call("door", "POST", "/echo", "").unwrap_err(), &["404"]);

    let call = |operation, input: Value| cloud.account.call("apigatewayv2", operation, input);
    let api = call("GetApis", json!({}))["Items"][0]["ApiId"].take();
    call("CreateRoute", json!({ "ApiId": api, "RouteKey": "GET /theirs" }));
    assert_eq!(shop.planned(), ["door"]);

    let shop = routed("{ httpPath: '/healthz' }");
    shop.deploy();
    shop.assert_serves("door", "/healthz", "ok");
    let routes = call("GetRoutes", json!({ "ApiId": api }))["Items"].take();
    let keys: Vec<_> = routes.as_array().unwrap().iter().map(|it| &it["RouteKey"]).collect();
    assert_eq!(keys, ["ANY /healthz", "ANY /healthz/{proxy+}"]);
}

#[test]
fn a_host_name_gets_its_certificate_and_closes_the_name_that_aws_made() {
    let Some(cloud) = Cloud::on_lambda("") else { return };
    let store =
        "type: 'certificate', data: { 'tls.crt': { value: chain }, 'tls.key': { value: key } }";
    let door = "routes: [{ path: '/', destination: 'http://web:3000' }], \
                hostname: { fullyQualifiedHostname: 'shop.example.com' }";
    let secured = |tls: &str| {
        let (chain, key) = cloud.site.certificate("shop.example.com");
        let resources = [
            "param chain string\n@secure()\nparam key string".to_owned(),
            older_container("web", PORT, ""),
            resource("Applications.Core/secretStores", "store", store),
            resource("Applications.Core/gateways", "door", &format!("{door}{tls}")),
        ];
        cloud.app(&resources).with("chain", chain).with("key", key)
    };
    assert_says(&secured("").fail(), &["needs a certificate"]);
    let call = |operation, input: Value| cloud.account.call("apigatewayv2", operation, input);
    let named = || json!({ "DomainName": "shop.example.com" });
    // The second time with a new certificate.
    for _ in 0..2 {
        let shop = secured(", tls: { certificateFrom: store.id }");
        shop.deploy();
        assert_eq!(shop.url("door").unwrap(), "https://shop.example.com");
        assert_eq!(shop.planned(), [""; 0]);
        let mut certificates = cloud.site.objects();
        certificates.retain(|it| it.kind == "acm:certificate");
        let used =
            call("GetDomainName", named())["DomainNameConfigurations"][0]["CertificateArn"].take();
        assert_eq!(json!([used]), certificates.into_iter().map(|it| it.name).collect::<Value>());
    }
    let api = call("GetApis", json!({}))["Items"][0].take();
    assert_eq!(api["DisableExecuteApiEndpoint"], true);
    assert_eq!(call("GetApiMappings", named())["Items"][0]["ApiId"], api["ApiId"]);
    secured("").delete();
    cloud.site.assert_empty();
}

#[test]
fn in_your_own_network_the_role_outlasts_the_functions_interfaces() {
    let Some(cloud) = Cloud::on_lambda("") else { return };
    let ec2 = |operation, input| cloud.account.call("ec2", operation, input);
    let subnet = ec2("DescribeSubnets", json!({}))["Subnets"][0]["SubnetId"].take();
    let group = ec2("DescribeSecurityGroups", json!({}))["SecurityGroups"][0]["GroupId"].take();
    let network =
        format!("{{ SubnetIds: [{subnet}], SecurityGroupIds: [{group}] }}").replace('"', "'");
    let patch = format!(", platformOptions: {{ lambda: {{ VpcConfig: {network} }} }}");
    let shop = cloud.app(&[container("web", PORT, &patch)]);
    shop.deploy();
    let name = cloud.account.function_of("shop", "web").unwrap();
    let interface =
        json!({ "SubnetId": subnet, "Description": format!("AWS Lambda VPC ENI-{name}-1") });
    let id =
        ec2("CreateNetworkInterface", interface)["NetworkInterface"]["NetworkInterfaceId"].take();

    let output = shop.app("delete").arg("--yes").output().unwrap();
    assert_says(&cloud.site.printed(&output), &["Lambda still needs it"]);
    assert_eq!(cloud.site.objects().iter().map(|it| &it.kind).collect::<Vec<_>>(), ["iam:role"]);
    ec2("DeleteNetworkInterface", json!({ "NetworkInterfaceId": id }));
    shop.delete();
    cloud.site.assert_empty();
}

#[test]
fn a_function_waits_for_the_one_that_it_depends_on() {
    let Some(cloud) = Cloud::on_lambda("") else { return };
    let shop = cloud.app(&[container("api", PORT, ""), after("api", &container("web", PORT, ""))]);
    let printed = cloud.site.exits(0, &mut shop.plain_command("deploy"));
    let (before, _) = printed.split_once("web: creating AWS.Lambda/Function ").unwrap();
    assert_says(before, &["api: created AWS.Lambda/Function "]);
}
