//! Whole applications, from their first deploy to their deletion.

use std::io::Write;
use std::process::Stdio;

use radii_testkit::{image, repository, shared};
use serde_json::json;

use super::{Azure, BOTH, Cloud, PORT, group_id};
use crate::conformance::{assert_says, was_put_back};
use crate::sample::{container, long_resource, older_container, resource};

#[test]
fn the_aci_application_of_radius_deploys_unchanged_and_leaves_only_what_was_there() {
    let Some(file) = shared("corpus/radius/corerp/cloud/corerp-aci.bicep") else { return };
    let Some(cloud) = Cloud::new("aci", "") else { return };
    cloud.plant("Microsoft.ManagedIdentity/userAssignedIdentities/theirs", json!({}));
    let before = cloud.inventory();
    // As with `rad`, `resourceGroup()` is that of the environment which the command is given.
    let deploy = || {
        cloud.site.succeed(cloud.site.radii(&["deploy", "-e", &cloud.site.environment]).arg(&file))
    };
    assert_says(&deploy(), &["gateway", ".cloudapp.azure.com"]);
    let groups = cloud.all("containerGroups");
    assert_eq!(groups.len(), 3);
    assert!(groups.iter().all(|it| it["identity"]["type"] == "SystemAssigned, UserAssigned"));
    let pool = &cloud.one("applicationGateways")["properties"]["backendAddressPools"][0];
    assert_eq!(pool["properties"]["backendAddresses"].as_array().unwrap().len(), 2);

    let deployed = cloud.inventory();
    deploy();
    assert_eq!(cloud.inventory(), deployed);
    cloud.delete_environment("aci-env");
    assert_eq!(cloud.inventory(), before);
}

#[test]
fn the_guestbook_deploys_unchanged_and_leaves_nothing() {
    for kind in BOTH {
        let Some(cloud) = Azure::find(kind).map(Cloud::on) else { return };
        let site = &cloud.site;
        let mut deploy =
            site.radii(&["deploy", "-e", &site.environment, "-p", "adminToken=open-sesame"]);
        deploy.args(["-p", &format!("rustImage={}", image("rust"))]);
        site.succeed(deploy.arg(repository().join("examples/guestbook/app.bicep")));
        let running: u32 = cloud.fake.resources().iter().map(|it| it.running).sum();
        assert_eq!((running, cloud.all("shares").len()), (2, 1));
        let holders = cloud
            .fake
            .resources()
            .into_iter()
            .filter(|it| it.body.to_string().contains("open-sesame"));
        let mut holders: Vec<_> = holders.map(|it| it.kind.to_lowercase()).collect();
        holders.retain(|it| it != "microsoft.containerinstance/containergroups");
        assert_eq!(holders, ["microsoft.keyvault/vaults/secrets"]);

        let deployed = cloud.inventory();
        site.succeed(&mut deploy);
        assert_eq!(cloud.inventory(), deployed);
        site.assert_never_shown("open-sesame");
        cloud.delete_environment(&site.environment);
        assert_eq!((cloud.inventory(), cloud.fake.deleted_vaults()), (vec![], vec![]));
    }
}

#[test]
fn a_dapr_sidecar_on_aci_is_refused_before_any_call() {
    let Some(cloud) = Cloud::new("aci", "") else { return };
    let dapr = ", extensions: [{ kind: 'daprSidecar', appId: 'web' }]";
    let printed = cloud
        .app(&[older_container("web", "", dapr).replace("environment: environment, ", "")])
        .fail();
    assert_says(&printed, &["Dapr", "Container Apps", "Kubernetes"]);
    assert_eq!(cloud.fake.requests().len(), 0);
}

#[test]
fn a_new_size_shows_as_a_replacement_and_failed_groups_do_not_pile_up() {
    let Some(cloud) = Cloud::new("aci", "") else { return };
    let web = |more: &str| cloud.app(&[container("web", more, "")]);
    web("").deploy();
    let plan =
        cloud.site.succeed(&mut web(", resources: { requests: { cpu: '2' } }").command("plan"));
    assert_says(&plan, &[r#""action": "replace""#, "resources.requests.cpu"]);

    web("").delete();
    for code in ["1", "2", "3"] {
        web(&format!(", env: {{ APP_EXIT: {{ value: '{code}' }} }}")).fail();
    }
    assert_eq!(cloud.all("containerGroups").len(), 1);
}

#[test]
fn ngroups_roll_behind_an_address_that_lasts() {
    let Some(cloud) = Cloud::new("aci", "defaults: { nGroups: true }") else { return };
    let shop = cloud.site.deployment("peers").with("replicas", 2);
    shop.deploy();
    let (records, profiles) = (cloud.all("privateDnsZones/A"), cloud.all("containerGroupProfiles"));
    assert_eq!(
        (records.len(), cloud.all("loadBalancers").len(), cloud.all("containerGroups").len()),
        (2, 2, 3)
    );
    // The copies have no search domain, so they get whole names.
    assert!(profiles.iter().all(|it| it.to_string().contains(".internal:3000")), "{profiles:#?}");

    let changed = shop.with("message", "second");
    changed.deploy();
    assert_eq!(changed.planned(), [""; 0]);
    assert_eq!(
        (cloud.all("privateDnsZones/A"), cloud.all("containerGroupProfiles").len()),
        (records, 2)
    );
    assert_eq!(
        cloud.all("containerGroups").iter().filter(|it| it.to_string().contains("second")).count(),
        2
    );
    assert_says(&cloud.site.succeed(&mut shop.resource("logs", "api")), &["app listening on"]);

    let broken = shop.with("apiVariables", json!({ "APP_EXIT": { "value": "9" } }));
    assert_says(&broken.fail(), &["api", "code 9"]);
    cloud.delete_environment(&cloud.site.environment);
    assert_eq!(cloud.inventory(), []);
}

#[test]
fn spot_confidential_and_windows_groups_are_taken() {
    let Some(cloud) = Cloud::new("aci", "location: 'eastus2'") else { return };
    let with = |name, options: &str| container(name, "", &format!(", platformOptions: {options}"));
    let shop = cloud.app(&[
        with("spot", "{ aci: { priority: 'Spot' } }"),
        with(
            "sealed",
            "{ sku: 'Confidential', confidentialComputeProperties: { ccePolicy: 'cG9saWN5' } }",
        ),
        with("windows", "{ aci: { osType: 'Windows' } }"),
    ]);
    shop.deploy();
    let groups = cloud.all("containerGroups");
    let of = |name| &groups.iter().find(|it| it["tags"]["radii.resource"] == name).unwrap()["properties"];
    assert!(of("spot")["subnetIds"].is_null() && of("windows")["dnsConfig"].is_null());
    assert_eq!(of("sealed")["confidentialComputeProperties"]["ccePolicy"], "cG9saWN5");
}

#[test]
fn an_existing_network_is_used_and_left_as_it_was() {
    let network = format!("{}/providers/Microsoft.Network/virtualNetworks/theirs", group_id());
    let Some(cloud) = Cloud::new("aci", &format!("subnet: '{network}/subnets/apps'")) else {
        return;
    };
    let address = cloud.plant("Microsoft.Network/publicIPAddresses/theirs", json!({}));
    let nat = json!({ "publicIpAddresses": [{ "id": address }] });
    let nat = cloud.plant("Microsoft.Network/natGateways/theirs", nat);
    cloud.plant(
        "Microsoft.Network/virtualNetworks/theirs",
        json!({ "addressSpace": { "addressPrefixes": ["10.1.0.0/16"] } }),
    );
    let delegation = json!({ "name": "aci", "properties": { "serviceName": "Microsoft.ContainerInstance/containerGroups" } });
    let subnet = json!({ "addressPrefix": "10.1.0.0/24", "natGateway": { "id": nat }, "delegations": [delegation] });
    cloud.plant("Microsoft.Network/virtualNetworks/theirs/subnets/apps", subnet);
    let before = cloud.inventory();

    assert_says(&cloud.site.deployment("route").fail(), &["compute.gatewaySubnet"]);
    cloud.site.deployment("peers").deploy();
    assert_eq!(cloud.one("virtualNetworkLinks")["properties"]["virtualNetwork"]["id"], network);
    cloud.delete_environment(&cloud.site.environment);
    assert_eq!(cloud.inventory(), before);
}

#[test]
fn an_existing_managed_environment_is_used_and_left_as_it_was() {
    let path = "Microsoft.App/managedEnvironments/theirs";
    let Some(cloud) =
        Cloud::new("aca", &format!("managedEnvironment: '{}/providers/{path}'", group_id()))
    else {
        return;
    };
    let shop = cloud.site.deployment("route");
    assert_says(&shop.fail(), &["does not have", "theirs"]);
    let profiles = json!([{ "name": "Consumption", "workloadProfileType": "Consumption" }]);
    cloud.plant(
        path,
        json!({ "environmentMode": "WorkloadProfiles", "workloadProfiles": profiles }),
    );
    let before = cloud.inventory();
    shop.deploy();
    cloud.delete_environment(&cloud.site.environment);
    assert_eq!(cloud.inventory(), before);
}

#[test]
fn schedules_scaling_dapr_and_a_log_workspace_are_taken_by_container_apps() {
    let path = "Microsoft.OperationalInsights/workspaces/logs";
    let Some(cloud) =
        Cloud::new("aca", &format!("logWorkspace: '{}/providers/{path}'", group_id()))
    else {
        return;
    };
    cloud.plant(path, json!({}));
    let scaling = ", extensions: { scaleToZero: {}, daprSidecar: { appId: 'web', appPort: 3000 } }, \
        autoScaling: { maxReplicas: 4, metrics: [{ kind: 'cpu', target: { averageUtilization: 60 } }] }";
    let ports = ", ports: { a: { containerPort: 3000 }, b: { containerPort: 80 } }";
    let shop = cloud.app(&[
        container("web", ports, scaling),
        container("report", "", ", extensions: { schedule: { cron: '0 3 * * *' } }"),
    ]);
    shop.deploy();
    assert_eq!(shop.planned(), [""; 0]);
    let app = &cloud.one("containerApps")["properties"];
    let scale = &app["template"]["scale"];
    assert_eq!((&scale["minReplicas"], &scale["maxReplicas"]), (&json!(0), &json!(4)));
    assert_eq!(scale["rules"][0]["custom"]["metadata"]["value"], "60");
    assert_eq!(app["configuration"]["dapr"]["appId"], "web");
    assert_eq!(
        cloud.one("jobs")["properties"]["configuration"]["scheduleTriggerConfig"]["cronExpression"],
        "0 3 * * *"
    );
    assert!(
        cloud.fake.requests().iter().all(|it| !it.path.ends_with("/start")),
        "a schedule ran at once"
    );
    assert_eq!(
        cloud.one("managedEnvironments")["properties"]["appLogsConfiguration"]["destination"],
        "log-analytics"
    );
}

#[test]
fn a_change_by_hand_is_drift_and_other_peoples_tags_stay() {
    let Some(cloud) = Cloud::new("aca", "") else { return };
    let shop = cloud.app(&[container("web", PORT, "")]);
    shop.deploy();
    let id = cloud.one("containerApps")["id"].as_str().unwrap().to_owned();
    cloud.fake.edit(&id, |it| it["tags"]["costCentre"] = "7".into());
    assert_eq!(shop.planned(), [""; 0]);

    cloud
        .fake
        .edit(&id, |it| it["properties"]["configuration"]["ingress"]["targetPort"] = 1.into());
    assert_says(&cloud.site.exits(3, shop.app("drift").arg("--exit-code")), &["targetPort"]);
    shop.deploy();
    let app = cloud.one("containerApps");
    assert_eq!(
        (&app["properties"]["configuration"]["ingress"]["targetPort"], &app["tags"]["costCentre"]),
        (&json!(3000), &json!("7"))
    );
}

#[test]
fn logs_and_a_shell_reach_a_container() {
    for kind in BOTH {
        let Some(cloud) = Cloud::new(kind, "") else { return };
        let shop = cloud.app(&[container("web", PORT, "")]);
        shop.deploy();
        assert_says(
            &cloud.site.succeed(&mut shop.resource("logs", "web")),
            &["app listening on 3000"],
        );

        let mut shell =
            shop.resource("exec", "web").args(["--", "sh"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut input = shell.stdin.take().unwrap();
        input.write_all(b"echo typed\nexit\n").unwrap();
        let output = shell.wait_with_output().unwrap();
        assert!(
            output.status.success() && cloud.site.printed(&output).contains("echo typed"),
            "{output:?}"
        );
        let printed =
            cloud.site.exits(1, shop.resource("exec", "web").args(["--", "sh", "-c", "echo a"]));
        assert_says(&printed, &["standard input"]);

        let ports = ["--port", "0", "--remote-port", "3000"];
        let printed = cloud.site.exits(1, shop.resource("expose", "web").args(ports));
        assert_says(&printed, &["can be forwarded", "give the container a gateway"]);
    }
}

#[test]
fn an_app_whose_only_port_is_a_sidecars_is_no_job_and_is_put_back_when_its_successor_fails() {
    let Some(cloud) = Cloud::new("aca", "") else { return };
    let web = |variables: &str| {
        let mount = "volumeMounts: [{ volumeName: 'data', mountPath: '/data' }]";
        let properties = format!(
            "restartPolicy: 'Never'
            containers: {{
              main: {{ image: image, env: {{ {variables} }}, {mount} }}
              front: {{ image: image{PORT} }}
            }}
            volumes: {{ data: {{ persistentVolume: {{ resourceId: data.id }} }} }}"
        );
        cloud.app(&[
            long_resource("Radius.Compute/containers", "web", &properties),
            resource("Radius.Compute/persistentVolumes", "data", "sizeInGib: 1"),
        ])
    };
    web("").deploy();
    let printed = cloud.site.exits(1, &mut web("APP_EXIT: { value: '7' }").plain_command("deploy"));
    assert!(was_put_back(&printed, "web"), "{printed}");
    assert!(!cloud.one("containerApps").to_string().contains("APP_EXIT"));
}
