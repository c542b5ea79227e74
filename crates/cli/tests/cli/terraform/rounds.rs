//! Deploys that take several rounds, because the shape of a resource waits for a module's outputs.

use serde_json::{Value, json};

use super::{EXTENDERS, Shop};
use crate::conformance::{assert_says, assert_waited};
use crate::order::{after, job};
use crate::sample::{PRELUDE, resource};

const MODULE: &str = r#"output "result" { value = { values = { word = "late", count = 2 } } }"#;

/// A module `late` of these resources, which get the outputs of `own` as `word` and `count`.
fn late(shop: &Shop, resources: &str) -> String {
    let head = format!("{PRELUDE}param word string\nparam count int");
    shop.site.write("late.bicep", &format!("{head}\n{resources}"));
    "module late 'late.bicep' = { params: { environment: environment, application: application, \
     word: own.properties.word, count: own.properties.count } }"
        .to_owned()
}

fn if_late(resource: &str) -> String {
    resource.replacen("= { ", "= if (word == 'late') { ", 1)
}

fn history(shop: &Shop) -> Vec<Value> {
    let all = shop.json("app history");
    all.as_array().unwrap().iter().map(|it| it["status"].clone()).collect()
}

#[test]
fn a_dependency_holds_on_a_resource_whose_condition_or_loop_is_not_known_yet() {
    let Some(shop) = Shop::new(MODULE, "") else { return };
    let step = "= [for i in range(0, count): { name: 's${i}'";
    let inner = [
        if_late(&job("a")),
        job("step").replacen("= { name: 'step'", step, 1) + "]",
        after("a", &job("b")),
        after("step", &job("c")),
    ];
    let outer = [late(&shop, &inner.join("\n")), after("late", &job("d")), after("d", &job("e"))];
    shop.app("", &outer.join("\n"));
    let planned = shop.exits(0, "plan app.bicep");
    assert_says(&planned, &["`late.a` is not fully checked", "`e` is planned during the deploy"]);
    let printed = shop.exits(0, "deploy app.bicep");
    for (first, second) in [("a", "b"), ("s0", "c"), ("s1", "c"), ("a", "d"), ("d", "e")] {
        assert_waited(&printed, first, second);
    }
    assert_eq!(history(&shop), ["succeeded"]);
}

#[test]
fn a_resource_is_made_once_and_under_its_real_name() {
    let Some(shop) = Shop::new(MODULE, "") else { return };
    let named = job("unnamed").replacen("name: 'unnamed'", "name: '${word}-job'", 1);
    let user = job("user").replace("env: { ", "env: { PEER: { value: unnamed.id }, ");
    shop.app("", &late(&shop, &format!("{named}\n{user}")));
    let printed = shop.exits(0, "deploy app.bicep");
    assert!(!printed.contains("unnamed: creating"), "{printed}");
    assert_eq!(printed.matches("user: created").count(), 1, "{printed}");
    let listed = shop.json("resource list");
    let mut names: Vec<_> = listed.as_array().unwrap().iter().map(|it| &it["name"]).collect();
    names.sort_by_key(|it| it.to_string());
    assert_eq!(names, ["late-job", "own", "user"]);
    assert_eq!(shop.json("plan app.bicep")["changes"], json!([]));
}

#[test]
fn a_value_that_changes_reshapes_the_application_in_one_revision() {
    let Some(shop) = Shop::new(MODULE, "") else { return };
    let named = job("named").replacen("name: 'named'", "name: '${word}-job'", 1);
    shop.app("", &late(&shop, &named));
    shop.exits(0, "deploy app.bicep");
    shop.module(&MODULE.replace("late", "later"));
    let printed = shop.exits(0, "deploy app.bicep --prune");
    assert_says(&printed, &["later-job: created", "late-job: deleted"]);
    assert_eq!(history(&shop), ["succeeded", "succeeded"]);
}

#[test]
fn a_failure_in_a_later_round_goes_back_to_before_the_first() {
    let Some(shop) = Shop::new(MODULE, "") else { return };
    shop.site.write("app.bicep", &format!("{PRELUDE}{}", job("first")));
    shop.exits(0, "deploy app.bicep");

    let failing = if_late(&job("a").replace("value: '0'", "value: '7'"));
    shop.app("", &[job("first"), late(&shop, &failing), after("late", &job("b"))].join("\n"));
    let printed = shop.exits(1, "deploy app.bicep --rollback-on-failure");
    assert_says(&printed, &["a: failed", "revision 3 is revision 1 again"]);
    assert!(!printed.contains("b: creating"), "{printed}");
    assert_eq!(history(&shop), ["succeeded", "failed", "succeeded"]);
}

#[test]
fn a_long_chain_of_modules_is_one_revision() {
    let Some(shop) = Shop::new(MODULE, "") else { return };
    let step = "= [for i in range(0, 10): { name: 's${i}'";
    let steps = resource(EXTENDERS, "step", "").replacen("= { name: 'step'", step, 1);
    shop.app("", &format!("@batchSize(1)\n{steps}]"));
    let printed = shop.exits(0, "deploy app.bicep");
    (0..9).for_each(|it| assert_waited(&printed, &format!("s{it}"), &format!("s{}", it + 1)));
    assert_eq!(history(&shop), ["succeeded"]);
}
