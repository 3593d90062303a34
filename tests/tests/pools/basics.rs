//! Applying, reading and deleting groups, and the status of rules.

use serde_json::{Value, json};
use valet_api::keys::{FINALIZER, PACK_LEFT_FINALIZER, PROTECTED_NODE_LABEL};
use valet_tests::{cluster_rule, group, rule};

use crate::site::*;

fn tainted_pool(num: u32) -> Value {
    json!({"assignments": [{"name": "p", "numDesired": num, "mode": "LabelAndTaint"}]})
}

#[test]
fn a_group_labels_and_taints_its_nodes_and_kubectl_shows_it() {
    let site = Site::new("shown");
    site.create(site.node("0").label(PROTECTED_NODE_LABEL, "true"));
    site.add_nodes("abcde");
    let effects = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
    let pool =
        |(name, effect)| json!({"name": name, "percentDesired": 1, "mode": "LabelAndTaint", "taintEffect": effect});
    let pools = Vec::from_iter(["p", "q", "r"].into_iter().zip(effects).map(pool));
    site.set_group(json!({"assignments": pools, "defaultAssignment": {"name": "rest"}}));

    site.kubectl(&["wait", "--for=condition=Ready", "--timeout=120s", "nag/shown"]).success();
    assert_eq!(site.labels(&site.key()), "- p q r rest rest");
    let expected = ["p:NoSchedule", "q:PreferNoSchedule", "r:NoExecute"].map(|it| format!("{}={it}", site.key()));
    assert_eq!(Vec::from_iter(site.nodes().iter().flat_map(taints)), expected);

    let table = site.kubectl(&["get", "nag", "shown"]).success();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(5).collect()).collect();
    assert_eq!(rows[0], ["NAME", "MATCHED", "POOLS", "READY", "REASON"]);
    assert_eq!(rows[1], ["shown", "5", "p=1/1,q=1/1,r=1/1,rest=2/2", "True", "Satisfied"]);
    site.eventually("each move is an Event", || equal(site.events().len(), 5));
    let described = site.kubectl(&["describe", "nag", "shown"]).success();
    assert!(described.contains("Moved shown-a from <none> to p: the pool was short"), "{described}");
    let size = [("group", "shown"), ("assignment", "rest"), ("state", "current")];
    site.eventually("the size is a metric", || equal(site.controller().metric("valet_pool_nodes", &size), Some(2.0)));
}

#[test]
fn a_large_batch_costs_one_write_a_node_and_one_event() {
    let site = Site::new("batch");
    site.create_all((0..60).map(|at| site.node(&at.to_string())));
    let recording = site.record();
    let mut spec = tainted_pool(20);
    spec["defaultAssignment"] = json!({"name": "rest", "schedulingMode": "PackLeft"});
    site.set_group(spec);
    site.wait_reason("Satisfied");
    assert_eq!(recording.states().len(), 60);
    let summary = "Moved 60 nodes: 40 from <none> to rest (no other pool needs the node), \
                   20 from <none> to p (the pool was short)";
    site.eventually("the batch is summed up", || equal(site.events(), [summary]));
}

#[test]
fn deleting_a_group_cleans_its_nodes_first_and_nothing_else() {
    let site = Site::new("deleted");
    let orphan = "nag.assignments.kube-valet.io/no-such-group";
    let before = site.create(site.node("a").label(orphan, "x").taint(orphan, "x", "NoSchedule"));
    let mut inherited = group(site.name, tainted_pool(1));
    inherited["spec"]["targetLabels"] = json!({"site": site.name});
    inherited["spec"]["assignments"][0]["schedulingMode"] = json!("PackLeft");
    inherited["metadata"]["finalizers"] = json!([PACK_LEFT_FINALIZER]);
    site.create(inherited);
    site.wait_pools("p");
    assert_eq!(site.get(GROUP, site.name)["metadata"]["finalizers"], json!([FINALIZER]));

    site.kubectl(&["delete", "--timeout=120s", "nag", site.name]).success();
    let after = &site.nodes()[0];
    assert_eq!((&after["metadata"]["labels"], &after["spec"]), (&before["metadata"]["labels"], &before["spec"]));
}

#[test]
fn a_paused_group_only_reports_and_an_orphaning_one_leaves_its_marks() {
    let site = Site::new("paused");
    site.add_nodes("ab");
    let mut spec = tainted_pool(1);
    spec["paused"] = json!(true);
    site.set_group(spec);
    assert_eq!(site.wait_reason("Paused")["summary"], "p=0/1");
    site.wait_caught_up();
    assert_eq!(site.labels(&site.key()), "- -");

    site.patch(GROUP, site.name, json!({"spec": {"paused": false, "deletionPolicy": "Orphan"}}));
    site.wait_pools("p -");
    site.kubectl(&["delete", "--timeout=120s", "nag", site.name]).success();
    site.wait_caught_up();
    assert_eq!((site.labels(&site.key()), taints(&site.nodes()[0]).len()), ("p -".to_owned(), 1));
}

#[test]
fn a_label_or_taint_that_someone_else_changes_is_set_right() {
    let site = Site::new("tampered");
    site.add_nodes("a");
    site.set_group(tainted_pool(1));
    site.wait_pools("p");
    let right = vec![format!("{}=p:NoSchedule", site.key())];
    for change in [json!({"spec": {"taints": null}}), json!({"metadata": {"labels": {site.key(): "other"}}})] {
        site.patch("Node", &site.id("a"), change);
        site.wait_pools("p");
        site.eventually("the taint is back", || equal(taints(&site.nodes()[0]), right.clone()));
    }
}

#[test]
fn an_invalid_group_says_why_and_leaves_its_nodes_while_others_work() {
    let site = Site::new("invalid");
    site.add_nodes("ab");
    site.set_group(tainted_pool(1));
    site.wait_pools("p -");
    // Only the validator sees this fault, and no webhook runs here.
    site.set_group(json!({"assignments": [{"name": "q", "numDesired": 2, "spreadBy": site.key()}]}));
    let status = site.wait_reason("Invalid");
    assert!(status["conditions"][0]["message"].as_str().unwrap().contains("spec.assignments[0].spreadBy"), "{status}");

    site.set_named_group("invalid-neighbour", tainted_pool(2));
    site.wait_labels("nag.assignments.kube-valet.io/invalid-neighbour", "p p");
    assert_eq!(site.labels(&site.key()), "p -");
}

#[test]
fn a_group_with_an_existing_label_follows_it_and_writes_no_node() {
    let site = Site::new("existing");
    site.create_all([site.node("a").label("example.com/pool", "gpu"), site.node("b")]);
    let recording = site.record();
    site.set_group(
        json!({"existingLabel": "example.com/pool", "assignments": [{"name": "gpu", "access": "Exclusive"}]}),
    );
    assert_eq!(site.wait_reason("Satisfied")["summary"], "gpu=1/1");
    site.patch("Node", &site.id("b"), json!({"metadata": {"labels": {"example.com/pool": "gpu"}}}));
    site.eventually("the pool has grown", || equal(site.wait_reason("Satisfied")["summary"].take(), "gpu=2/2"));

    assert_eq!(site.get(GROUP, site.name)["metadata"]["finalizers"], Value::Null);
    site.delete(GROUP, site.name);
    site.wait_caught_up();
    assert_eq!(recording.states().len(), 1, "the only write is the test's own");
}

#[test]
fn a_rules_status_tells_whether_it_is_valid_and_its_pools_exist() {
    let site = Site::new("ruled");
    let message = |kind, name, reason| wait_reason(&site, kind, name, reason)["conditions"][0]["message"].to_string();
    let spec = json!({"scheduling": {"pools": [{"group": site.name, "assignments": ["p"]}]}});
    site.create(cluster_rule("ruled", spec.clone()));
    site.create(rule("default", "ruled", spec));
    let kinds = ["ClusterPodAssignmentRule", "PodAssignmentRule"];
    for kind in kinds {
        assert!(message(kind, "ruled", "UnknownPool").contains("spec.scheduling.pools[0].group"));
    }
    site.set_group(tainted_pool(0));
    for kind in kinds {
        assert_eq!(wait_reason(&site, kind, "ruled", "Valid")["conditions"][0]["status"], "True");
    }
    site.patch(kinds[1], "ruled", json!({"spec": {"scheduling": {"nodeSelector": {"not a key": "x"}}}}));
    assert!(message(kinds[1], "ruled", "Invalid").contains("spec.scheduling.nodeSelector"));
    site.delete(GROUP, site.name);
    message(kinds[0], "ruled", "UnknownPool");
}
