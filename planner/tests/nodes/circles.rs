//! Groups that select nodes by each other's labels.

use serde_json::json;
use valet_planner::catalog::{Catalog, Proposal, Source};

use crate::story::*;

const OTHER_KEY: &str = "nag.assignments.kube-valet.io/h";

fn selecting(key: &str, operator: &str) -> Object {
    let selector = json!({"matchExpressions": [{"key": key, "operator": operator}]});
    group(json!({"targetSelector": selector, "defaultAssignment": {"name": "p"}}))
}

#[test]
fn groups_that_shun_each_others_nodes_settle_in_one_write_and_the_earlier_name_wins() {
    let nodes = [node("a"), node("b").in_pool("p").label(OTHER_KEY, "p"), node("c").label(OTHER_KEY, "p")];
    let mut cluster = cluster(selecting(OTHER_KEY, "DoesNotExist"), nodes).and("h", selecting(KEY, "DoesNotExist"));
    assert_eq!(cluster.step(0).writes.len(), 2);
    assert_eq!([cluster.labels(KEY), cluster.labels(OTHER_KEY)], ["p p -", "- - p"]);
    let settled = cluster.step(1);
    assert_eq!((settled.writes.len(), reason(&settled)), (0, "Satisfied"));
}

#[test]
fn groups_that_cannot_settle_both_stop_and_a_third_goes_on() {
    let third = pools(json!([{"name": "q", "numDesired": 1}]));
    let cluster =
        cluster(selecting(OTHER_KEY, "DoesNotExist"), nodes("a")).and("h", selecting(KEY, "Exists")).and("i", third);
    let plan = cluster.plan(0);
    assert_eq!(made(&plan), ["a>q Short"]);
    assert_eq!(
        Vec::from_iter(plan.groups.iter().map(|it| &*it.status.conditions[0].reason)),
        ["Unstable", "Unstable", "Moving"]
    );
    assert!(message(&plan).starts_with("this group and h select nodes by each other's labels"));
}

#[test]
fn a_group_that_closes_a_circle_is_warned_of_and_a_chain_is_not() {
    let mut catalog = Catalog::default();
    let source = |name: &str| Source::Group(name.into());
    catalog.apply(&source("g"), &selecting(OTHER_KEY, "Exists").0["spec"]);
    catalog.apply(&source("h"), &selecting("nag.assignments.kube-valet.io/i", "Exists").0["spec"]);
    let warnings = |key| Proposal::new(&source("i"), &selecting(key, "Exists").0["spec"]).against(&catalog).warnings;
    assert_eq!(warnings("worker"), []);
    assert!(warnings(KEY)[0].message.starts_with("the groups g, h, i select nodes by each other's labels"));
}
