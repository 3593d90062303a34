//! Clusters where valet is not, or no longer, installed, and users who may not see everything.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;
use valet_tests::{Options, group, merge, node, valetctl};

use crate::{column, empty_cluster};

#[test]
fn cleanup_takes_only_what_is_valets_and_needs_no_crd() {
    const MEMBER: &str = "nag.assignments.kube-valet.io/g";
    const PACKED: &str = "nag.packleft.scheduling.kube-valet.io/g";
    let cluster = Options::new().without_webhook().without_controller().start();
    let theirs = node("a")
        .label("nags.kube-valet.io/protected", "true")
        .taint("example.com/other", "x", "NoExecute")
        .taint("status-taint.cluster-autoscaler.kubernetes.io/other", "Deny", "NoSchedule");
    let both = (theirs.clone().label(MEMBER, "x").label(PACKED, "Deny").taint(MEMBER, "x", "NoSchedule")).taint(
        "status-taint.cluster-autoscaler.kubernetes.io/g",
        "Deny",
        "NoSchedule",
    );
    let marked = cluster.create(both);
    // More than a page, with a marked node on the last.
    cluster.create_all((0..500).map(|n| node(&format!("b{n}"))).chain([node("z").label(MEMBER, "x")]));
    let mut held = group("g", json!({}));
    let finalizers = ["nag.finalizer.kube-valet.io", "example.com/keep", "packleft.nag.finalizer.kube-valet.io"];
    merge(&mut held, json!({"metadata": {"finalizers": finalizers}}));
    cluster.create(held);

    assert!(cluster.valetctl(&["cleanup"]).failure().contains("pass --yes"));
    assert_eq!(cluster.valetctl_with_input(&["cleanup"], "n\n").code, 1);
    let listed = cluster.valetctl(&["cleanup", "--dry-run", "--yes", "-o", "json"]).json();
    assert_eq!(column(&listed["objects"], "name"), json!(["a", "z", "g"]));
    assert_eq!(cluster.get("Node", "a"), marked);

    // Someone else adds a taint while the question is open.
    let mut asking = valetctl();
    asking.env_clear().arg("cleanup").arg("-c").arg(cluster.kubeconfig()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut asking = asking.stderr(Stdio::null()).spawn().unwrap();
    let mut printed = BufReader::new(asking.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(printed.next().unwrap().starts_with("OBJECT"));
    cluster.kubectl(&["taint", "node", "a", "late:NoSchedule"]).success();
    asking.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert_eq!(printed.last().unwrap(), "Cleaned 2 nodes and 1 group.");
    assert!(asking.wait().unwrap().success());

    let (mut clean, theirs) = (cluster.get("Node", "a"), theirs.json());
    assert_eq!(clean["spec"]["taints"].as_array_mut().unwrap().remove(0)["key"], "late");
    assert_eq!(clean["metadata"]["labels"], theirs["metadata"]["labels"]);
    assert_eq!(clean["spec"]["taints"], theirs["spec"]["taints"]);
    assert_eq!(cluster.get("NodeAssignmentGroup", "g")["metadata"]["finalizers"], json!(["example.com/keep"]));

    cluster.patch("NodeAssignmentGroup", "g", json!({"metadata": {"finalizers": null}}));
    cluster.kubectl(&["delete", "crd", "--all"]).success();
    cluster.eventually("the missing CRDs are named", || {
        cluster.valetctl(&["drift"]).stderr.contains("CRDs are not installed")
    });
    cluster.patch("Node", "z", json!({"metadata": {"labels": {MEMBER: "x"}}}));
    cluster.valetctl(&["cleanup", "--yes"]).success();
    assert!(cluster.list_labelled("Node", MEMBER).is_empty());
}

#[test]
fn a_missing_right_is_named() {
    let cluster = empty_cluster();
    let output = cluster.as_user("visitor", &[]).valetctl(&["drift"]);
    assert_eq!((output.code, output.stderr.lines().count()), (2, 1));
    assert!(
        output.stderr.starts_with("error: you lack the right to list nodeassignmentgroups: User \"visitor\""),
        "{output:?}"
    );
}

#[test]
fn cleanup_warns_of_a_controller_that_still_runs() {
    let cluster = empty_cluster();
    cluster.create(node("a"));
    cluster.enact([group("g", json!({"defaultAssignment": {"name": "all"}}))]);
    assert!(cluster.ctl("cleanup --dry-run").stderr.contains("a controller seems to run in valet-system"));
}
