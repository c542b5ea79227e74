//! Whole applications, from their first deploy to their deletion.

use std::collections::BTreeSet;

use radii_testkit::{image, repository};
use serde_json::{Value, json};

use super::{Account, Cloud, PORT};
use crate::conformance::{assert_says, was_put_back};
use crate::sample::{container, older_container, resource};

/// The plan's types, and what the inventory calls them.
const PROMISES: [(&str, &str); 14] = [
    ("AWS.EC2/VPC", "ec2:vpc"),
    ("AWS.EC2/Subnet", "ec2:subnet"),
    ("AWS.EC2/SecurityGroup", "ec2:security-group"),
    ("AWS.ECS/Cluster", "ecs:cluster"),
    ("AWS.ECS/Service", "ecs:service"),
    ("AWS.ECS/TaskDefinition", "ecs:task-definition"),
    ("AWS.IAM/Role", "iam:role"),
    ("AWS.SecretsManager/Secret", "secretsmanager:secret"),
    ("AWS.Logs/LogGroup", "logs:log-group"),
    ("AWS.ECR/Repository", "ecr:repository"),
    ("AWS.EFS/FileSystem", "efs:file-system"),
    ("AWS.ServiceDiscovery/HttpNamespace", "servicediscovery:namespace"),
    ("AWS.ElasticLoadBalancingV2/LoadBalancer", "elbv2:load-balancer"),
    ("AWS.ElasticLoadBalancingV2/TargetGroup", "elbv2:target-group"),
];

#[test]
fn the_guestbook_deploys_unchanged_as_planned_and_leaves_nothing() {
    let Some(cloud) = Cloud::new("") else { return };
    let site = &cloud.site;
    let run = |verb: &str| -> Value {
        let mut command = site.radii(&[
            verb,
            "-e",
            &site.environment,
            "-o",
            "json",
            "-p",
            "adminToken=open-sesame",
        ]);
        command.args(["-p", &format!("rustImage={}", image("rust"))]);
        serde_json::from_str(
            &site.succeed(command.arg(repository().join("examples/guestbook/app.bicep"))),
        )
        .unwrap()
    };
    let plan = run("plan");
    assert_eq!(cloud.writes(), [Value::Null; 0]);
    let url = run("deploy")["endpoints"][0]["url"].as_str().unwrap().to_owned();

    let inventory = cloud.account.survey(site);
    for (planned, found) in PROMISES {
        let changes = plan["changes"].as_array().unwrap().iter().filter(|it| it["type"] == planned);
        let promised: BTreeSet<_> = changes.map(|it| it["name"].as_str().unwrap()).collect();
        let name = |it: &'_ Value| {
            let name = it["tags"]["Name"].as_str().or(it["name"].as_str()).unwrap();
            name.split(':').next().unwrap().to_owned()
        };
        let held: BTreeSet<_> =
            inventory.iter().filter(|it| it["kind"] == found).map(name).collect();
        assert!(
            !promised.is_empty() && held.iter().eq(&promised),
            "{planned}: {promised:?}, and {held:?}"
        );
    }
    assert_eq!(cloud.through(&url, "POST", "/", "Ada was here"), "Thank you\n");
    assert_eq!(cloud.through(&url, "GET", "/", ""), "Ada was here\n");
    let holders =
        cloud.account.requests().into_iter().filter(|it| it.to_string().contains("open-sesame"));
    assert_eq!(holders.map(|it| it["operation"].clone()).collect::<Vec<_>>(), ["CreateSecret"]);
    site.assert_never_shown("open-sesame");

    let writes = cloud.writes();
    run("deploy");
    assert_eq!(cloud.writes(), writes);
    cloud.delete_environment();
    cloud.assert_account_is_empty();
}

#[test]
fn ministack_alone_runs_an_application_behind_a_load_balancer() {
    let Some(account) = Account::plain() else { return };
    let cloud = Cloud::in_account(&account, "");
    let env = ", env: { MESSAGE: { value: message }, KEY: { valueFrom: { secretRef: { source: keys.id, key: 'own' } } } }";
    let shop = cloud.app(&[
        "param message string",
        &resource("Applications.Core/secretStores", "keys", "data: { own: { value: 'hush' } }"),
        &resource(
            "Applications.Core/gateways",
            "gateway",
            "routes: [{ path: '/', destination: 'http://web:3000' }]",
        ),
        &older_container("web", &format!("{PORT}{env}"), ""),
    ]);
    for message in ["first", "second"] {
        let shop = shop.with("message", message);
        shop.deploy();
        shop.assert_serves("gateway", "/env/MESSAGE", message);
        shop.assert_serves("gateway", "/env/KEY", "hush");
        assert_eq!(shop.planned(), [""; 0]);
    }
    let kinds: Vec<_> = account.survey(&cloud.site).iter().map(|it| it["kind"].clone()).collect();
    for kind in ["ecs:service", "ecs:task-definition", "elbv2:load-balancer"] {
        assert_eq!(kinds.iter().filter(|it| *it == kind).count(), 1, "{kind}");
    }
    cloud.delete_environment();
    cloud.assert_account_is_empty();
}

#[test]
fn a_count_that_autoscaling_set_is_left_alone() {
    let Some(cloud) = Cloud::new("") else { return };
    let scaling = ", autoScaling: { maxReplicas: 4, metrics: [{ kind: 'cpu', target: { averageUtilization: 60 } }] }";
    let web = |message: &str| {
        cloud.app(&[container(
            "web",
            &format!(", env: {{ MESSAGE: {{ value: '{message}' }} }}"),
            scaling,
        )])
    };
    web("first").deploy();
    assert_eq!(cloud.sent("RegisterScalableTarget")[0]["MaxCapacity"], 4);
    assert_eq!(cloud.sent("PutScalingPolicy").len(), 1);
    let (cluster, service) = cloud.account.service_of("web");
    cloud.account.call(
        "ecs",
        "UpdateService",
        json!({ "cluster": cluster, "service": service, "desiredCount": 2 }),
    );
    cloud.site.assert_replicas("web", 2);

    let writes = cloud.writes();
    web("first").deploy();
    assert_eq!(cloud.writes(), writes);
    web("second").deploy();
    assert_eq!(cloud.service("web")["desiredCount"], 2);
    cloud.delete_environment();
    cloud.assert_account_is_empty();
}

#[test]
fn long_and_nearly_equal_names_in_two_environments_do_not_collide() {
    const NAMES: [&str; 2] = [
        "the-storefront-for-the-northern-and-western-regions-number-1",
        "the-storefront-for-the-northern-and-western-regions-number-2",
    ];
    let Some(account) = Account::new() else { return };
    let clouds = [(); 2].map(|()| Cloud::in_account(&account, ""));
    let shop = |cloud: usize, name: usize| {
        let message = format!("{cloud} {name}");
        clouds[cloud].site.deployment("route").named(NAMES[name]).with("message", message)
    };
    let places = [(0, 0), (0, 1), (1, 0)];
    let urls = places.map(|(cloud, name)| {
        shop(cloud, name).deploy()["endpoints"][0]["url"].as_str().unwrap().to_owned()
    });
    assert_eq!(clouds[0].all("ecs:service").len(), 6);

    shop(0, 0).delete();
    for ((cloud, name), url) in places.into_iter().zip(urls).skip(1) {
        assert_eq!(clouds[0].through(&url, "GET", "/env/OF_API", ""), format!("{cloud} {name}"));
        assert_eq!(shop(cloud, name).planned(), [""; 0]);
    }
    clouds.iter().for_each(Cloud::delete_environment);
    clouds[0].assert_account_is_empty();
}

#[test]
fn private_subnets_spot_and_a_schedule_are_made_and_removed() {
    let Some(cloud) =
        Cloud::new("network: { private: true }\ncapacity: 'spot'\nlogRetentionDays: 7")
    else {
        return;
    };
    let schedule = ", extensions: { schedule: { cron: '0 3 * * 1', timeZone: 'Europe/Paris' } }";
    let shop = cloud.app(&[container("web", PORT, ""), container("report", "", schedule)]);
    shop.deploy();
    assert_eq!(shop.planned(), [""; 0]);
    let service = cloud.service("web");
    assert_eq!(
        service["networkConfiguration"]["awsvpcConfiguration"]["assignPublicIp"],
        "DISABLED"
    );
    assert_eq!(service["capacityProviderStrategy"][0]["capacityProvider"], "FARGATE_SPOT");
    assert_eq!((cloud.sent("CreateNatGateway").len(), cloud.sent("RunTask").len()), (1, 0));
    assert_eq!(cloud.sent("CreateSchedule")[0]["ScheduleExpression"], "cron(0 3 ? * MON *)");
    assert_eq!(cloud.sent("PutRetentionPolicy")[0]["retentionInDays"], 7);
    assert_says(&cloud.site.succeed(&mut shop.resource("logs", "web")), &["app listening on 3000"]);
    cloud.delete_environment();
    cloud.assert_account_is_empty();
}

#[test]
fn an_existing_cluster_and_network_are_used_and_left_as_they_were() {
    let Some(account) = Account::new() else { return };
    account.call("ecs", "CreateCluster", json!({ "clusterName": "theirs" }));
    let vpc =
        account.call("ec2", "CreateVpc", json!({ "CidrBlock": "10.1.0.0/16" }))["Vpc"]["VpcId"]
            .clone();
    let subnet =
        account.call("ec2", "CreateSubnet", json!({ "VpcId": vpc, "CidrBlock": "10.1.0.0/24" }));
    let network = format!("network: {{ vpc: {vpc}, subnets: [{}] }}", subnet["Subnet"]["SubnetId"]);
    let cloud =
        Cloud::in_account(&account, &format!("cluster: 'theirs'\n{}", network.replace('"', "'")));
    let before = account.inventory();

    assert_says(&cloud.site.deployment("route").fail(), &["subnets in two zones"]);
    cloud.app(&[container("web", PORT, "")]).deploy();
    assert_eq!(account.service_of("web").0, "theirs");
    cloud.delete_environment();
    assert_eq!(account.inventory(), before);
}

#[test]
fn a_job_with_a_probe_is_still_a_job_and_does_not_run_again_when_its_successor_fails() {
    let Some(cloud) = Cloud::new("") else { return };
    let job = |code: u8| {
        let inner = format!(
            ", readinessProbe: {{ exec: {{ command: ['true'] }} }}, env: {{ APP_EXIT: {{ value: '{code}' }} }}"
        );
        cloud.app(&[container("job", &inner, ", restartPolicy: 'Never'")])
    };
    job(0).deploy();
    let printed = cloud.site.exits(1, &mut job(7).plain_command("deploy"));
    assert!(!was_put_back(&printed, "job"), "{printed}");
    assert_eq!(cloud.sent("RunTask").len(), 2);
}
