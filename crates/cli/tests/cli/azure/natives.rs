//! `Microsoft.*` resources in Bicep.

use radii_fake_azure::{LOCATION, TENANT};
use serde_json::json;

use super::{Cloud, PORT};
use crate::conformance::assert_says;
use crate::sample::{container, resource};

const ACCOUNT: &str = "resource files 'Microsoft.Storage/storageAccounts@2025-06-01' = {
  name: 'files${uniqueString(resourceGroup().id)}'
  location: resourceGroup().location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  tags: { team: 'shop' }
}";

#[test]
fn a_native_is_made_read_and_listed_and_its_data_is_kept() {
    let Some(cloud) = Cloud::new("aca", "") else { return };
    cloud.plant("Microsoft.ManagedIdentity/userAssignedIdentities/theirs", json!({}));
    let env = ", env: { KEY: { value: files.listKeys().keys[0].value }, THEIRS: { value: theirs.properties.clientId } }";
    let shop = cloud.app(&[
        ACCOUNT,
        "resource theirs 'Microsoft.ManagedIdentity/userAssignedIdentities@2024-11-30' existing = { name: 'theirs' }",
        &container("web", env, ""),
        "output tenant string = subscription().tenantId",
    ]);
    assert_eq!(shop.deploy()["outputs"]["tenant"], TENANT);
    assert_eq!(shop.planned(), [""; 0]);
    let account = cloud.one("storageAccounts");
    assert_eq!(
        (&account["location"], &account["tags"]["team"]),
        (&json!(LOCATION), &json!("shop"))
    );
    let variables = &cloud.one("containerApps")["properties"]["template"]["containers"][0]["env"];
    assert!(
        variables[0]["secretRef"].is_string()
            && variables[1]["value"].as_str().unwrap().len() == 36,
        "{variables}"
    );
    cloud
        .site
        .assert_never_shown(cloud.one("vaults/secrets")["properties"]["value"].as_str().unwrap());

    assert_says(&cloud.site.exits(0, shop.app("delete").arg("--yes")), &["holds data"]);
    assert_eq!(cloud.one("storageAccounts")["id"], account["id"]);
    shop.deploy();
    shop.delete();
    assert_eq!(
        (cloud.all("storageAccounts").len(), cloud.all("userAssignedIdentities").len()),
        (0, 1)
    );
}

#[test]
fn another_api_version_updates_a_native_and_never_deletes_it() {
    let Some(cloud) = Cloud::new("aci", "") else { return };
    let cache = |version: &str| {
        let cache = format!(
            "resource cache 'Microsoft.Cache/redis@{version}' = {{ name: 'cache', location: 'eastus', properties: {{}} }}"
        );
        cloud.app(&[cache])
    };
    cache("2023-08-01").deploy();
    let plan = cloud.site.succeed(&mut cache("2024-11-01").command("plan"));
    assert_says(&plan, &[r#""action": "update""#, "Microsoft.Cache/redis@2024-11-01"]);
    cache("2024-11-01").deploy_with(&["--prune", "--delete-data"]);
    assert!(cloud.fake.requests().iter().all(|it| it.method != "DELETE"));
}

#[test]
fn a_name_that_a_gateways_url_gives_is_on_record_once_and_survives_a_prune() {
    let Some(cloud) = Cloud::new("aca", "") else { return };
    let identity = "param url string
        resource late 'Microsoft.ManagedIdentity/userAssignedIdentities@2024-11-30' = {
          name: 'late-${uniqueString(url)}'
          location: resourceGroup().location
        }";
    cloud.site.write("late.bicep", identity);
    let routes = "routes: [{ path: '/', destination: 'http://web-main:3000' }]";
    let shop = cloud.app(&[
        container("web", PORT, ""),
        resource("Applications.Core/gateways", "front", routes),
        "module late 'late.bicep' = { params: { url: front.properties.url } }".to_owned(),
    ]);
    shop.deploy();
    let deployed = cloud.inventory();
    assert_eq!(shop.planned(), [""; 0]);
    shop.deploy_with(&["--prune"]);
    assert_eq!(cloud.inventory(), deployed);
    assert_says(&format!("{deployed:?}").to_lowercase(), &["userassignedidentities/late-"]);
}
