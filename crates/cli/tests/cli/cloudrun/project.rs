//! Logins, APIs, and the environment's network.

use radii_fake_google as fake;
use serde_json::json;

use super::{Cloud, PORT, container};
use crate::conformance::assert_says;
use crate::sample::long_resource;

#[test]
fn each_kind_of_login_is_used_and_a_bad_one_is_explained() {
    let Some(cloud) = Cloud::new("") else { return };
    let (site, shop) = (&cloud.site, cloud.app(&[container("web", PORT, "")]));
    let login_of = |plan: &mut std::process::Command| {
        site.succeed(plan);
        cloud.fake.requests().pop().unwrap().login
    };
    let with_file = |text: &[u8]| {
        std::fs::write(site.folder().join("login.json"), text).unwrap();
        let mut plan = shop.plain_command("plan");
        plan.env("GOOGLE_APPLICATION_CREDENTIALS", "login.json");
        plan
    };
    assert_eq!(login_of(&mut shop.command("plan")), "user");

    site.succeed(site.command("openssl").args(["genpkey", "-algorithm", "RSA", "-out", "key.pem"]));
    let private = std::fs::read_to_string(site.folder().join("key.pem")).unwrap();
    let key = json!({
        "type": "service_account", "project_id": fake::PROJECT, "client_email": fake::DEPLOYER,
        "private_key_id": "1", "private_key": private,
        "token_uri": cloud.fake.endpoint().replace("{api}", "oauth2/token"),
    });
    // As PowerShell saves it.
    let saved = format!("\u{feff}{key:#}").replace('\n', "\r\n");
    let saved: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(login_of(&mut with_file(&saved)), "key");
    let printed = cloud.site.exits(1, &mut with_file(&key.to_string().as_bytes()[..400]));
    assert_says(&printed, &["login.json", "not JSON", "gcloud auth application-default login"]);

    site.succeed(&mut site.radii(&[
        "credential",
        "register",
        "gcp",
        "key",
        "--key",
        &key.to_string(),
    ]));
    assert_eq!(login_of(&mut shop.command("plan")), "key");
    // The registry gets a token for the key. The build then fails, for want of a folder.
    let image =
        long_resource("Radius.Compute/containerImages", "built", "build: { source: './none' }");
    cloud.app(&[image]).fail();
    assert!(cloud.fake.exchanged_keys() > 0);
    cloud.app(&[container("web", PORT, "")]);
    site.succeed(shop.app("delete").arg("--yes"));
    let token = site.write("token", fake::OIDC_TOKEN);
    let pool = "projects/1/locations/global/workloadIdentityPools/ci/providers/ci";
    let mut register = site.radii(&["credential", "register", "gcp", "wi", "--provider", pool]);
    site.succeed(register.args(["--service-account", fake::DEPLOYER, "--token-file"]).arg(token));
    assert_eq!(login_of(&mut shop.command("plan")), "federated");
    site.assert_never_shown(private.lines().nth(1).unwrap());
}

#[test]
fn apis_that_are_off_are_named_together_before_anything_is_made() {
    let Some(cloud) = Cloud::new("") else { return };
    let shop =
        cloud.app(&[container("nightly", "", "extensions: { schedule: { cron: '0 3 * * *' } }")]);
    cloud.fake.set(|it| it.switched_off = vec!["run", "dns", "cloudscheduler", "redis"]);
    let printed = shop.fail();
    assert_says(&printed, &["gcloud services enable", "run.googleapis.com", "dns.googleapis.com"]);
    assert_says(&printed, &["cloudscheduler.googleapis.com", "--project radii-test"]);
    assert!(cloud.fake.resources().is_empty());

    // Without the API that lists them, the first call that fails says which.
    cloud.fake.set(|it| it.switched_off = vec!["serviceusage", "iam"]);
    assert_says(&shop.fail(), &["gcloud services enable iam.googleapis.com"]);
    cloud.fake.set(|it| (it.switched_off, it.quota_is_full) = (vec!["redis"], true));
    assert_says(&shop.fail(), &["NETWORKS", "more quota"]);
    // More than the engine's own retries would outlast.
    cloud
        .fake
        .set(|it| (it.quota_is_full, it.throttled_accounts, it.slow_accounts) = (false, 60, 3));
    shop.deploy();
}

#[test]
fn a_subnet_that_google_still_holds_stays_on_record_until_a_later_command() {
    let Some(cloud) = Cloud::new("") else { return };
    cloud.app(&[container("web", PORT, "")]).deploy();
    let delete = || cloud.site.radii(&["env", "delete", &cloud.site.environment, "--yes"]);
    let printed = cloud.site.printed(&delete().output().unwrap());
    assert_says(&printed, &["Subnetwork", "one or two hours"]);
    let left: Vec<_> = cloud.fake.resources().into_iter().map(|it| it.kind).collect();
    assert_eq!(left, ["compute/networks", "compute/subnetworks"]);

    cloud.fake.set(|it| it.subnets_are_free = true);
    cloud.site.succeed(&mut delete());
    assert!(cloud.fake.resources().is_empty());
}

#[test]
fn a_command_connects_once_and_waits_once_for_each_operation_of_compute() {
    let Some(cloud) = Cloud::new("") else { return };
    let shop = cloud.app(&[container("web", PORT, "")]);
    let calls = |end| cloud.fake.requests().iter().filter(|it| it.method.ends_with(end)).count();
    shop.planned();
    assert_eq!(calls("services.batchGet"), 1);

    cloud.fake.set(|it| it.operation_time = Some(std::time::Duration::from_millis(600)));
    shop.deploy();
    assert_eq!(["globalOperations.wait", "regionOperations.wait"].map(calls), [1, 1]);
}

#[test]
fn a_network_of_your_own_is_used_and_never_changed() {
    let Some(cloud) = Cloud::new("network: 'ours', subnet: 'apps', egress: 'all'") else { return };
    let subnet = "compute/compute/v1/projects/radii-test/regions/europe-west1/subnetworks/apps";
    cloud.fake.plant(subnet, json!({ "privateIpGoogleAccess": true }));
    cloud.site.deployment("peers").deploy();
    let web = cloud.of("run/services", "web").id;
    assert_eq!(cloud.fake.call(Some(&web), "GET", &cloud.fake.variables(&web)["PEER"]).0, 200);
    cloud.site.succeed(&mut cloud.site.radii(&["env", "delete", &cloud.site.environment, "--yes"]));
    assert!(cloud.fake.requests().iter().all(|it| !it.method.starts_with("compute")));
    assert_eq!(cloud.fake.resources().len(), 1);
}

#[test]
fn a_fresh_state_adopts_what_is_there_and_replaces_none_of_it() {
    let Some(cloud) = Cloud::new("") else { return };
    let shop = cloud.site.deployment("route");
    shop.deploy();
    let (url, calls) = (shop.url("gateway"), cloud.fake.requests().len());

    std::fs::remove_dir_all(cloud.site.home()).unwrap();
    let name = format!("name={}", cloud.site.environment);
    cloud.site.succeed(&mut cloud.site.radii(&["deploy", "environment.bicep", "-p", &name]));
    assert_says(&shop.fail(), &["another Radii state", "--adopt"]);
    shop.deploy_with(&["--adopt"]);
    assert_eq!((shop.url("gateway"), shop.planned()), (url, Vec::new()));
    let later = &cloud.fake.requests()[calls..];
    assert!(later.iter().all(|it| !it.method.ends_with("delete")), "{later:#?}");
    shop.delete();
    cloud.site.assert_empty();
}
