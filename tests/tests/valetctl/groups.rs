//! `group` and `rule`.

use serde_json::json;
use valet_tests::{Options, group, node, pod};

use crate::{column, empty_cluster, pool, send};

#[test]
fn what_is_created_places_pods_and_shows_in_the_reports() {
    let cluster = empty_cluster();
    cluster.create_all([
        node("a").zone("east").label("node-role.kubernetes.io/worker", "").label("disk", "ssd"),
        node("b")
            .label("failure-domain.beta.kubernetes.io/zone", "west")
            .label("kubernetes.io/role", "infra")
            .label("disk", "ssd"),
        node("c").label("node-role.kubernetes.io/master", ""),
    ]);
    let created = cluster.ctl("group create work -t disk=ssd jobs:1:LabelAndTaint rest:DEFAULT").success();
    assert_eq!(created, "nodeassignmentgroup.assignments.kube-valet.io/work created\n");
    assert!(cluster.ctl("group create work jobs:1").failure().contains("already exists"));
    cluster.ctl("rule create batch require -t app=batch -A work/jobs").success();
    let misspelt = cluster.ctl("rule create local prefer -n default -t app=other -A work/job");
    assert!(misspelt.code == 0 && misspelt.stderr.contains("did you mean jobs?"), "{misspelt:?}");
    cluster.enact([]);
    cluster.create(pod("batch").label("app", "batch").request("cpu", "4"));
    assert_eq!(cluster.wait_bound("default/batch"), "a");

    assert_eq!(
        cluster.ctl("group report nags work").success(),
        "GROUP   POOL   SIZE   AVAILABLE   TAINT        ACCESS   FULL              NODES
work    jobs   1/1    1           NoSchedule   Open     █████░░░░░  50%   a
work    rest   1/1    1           -            Open     ░░░░░░░░░░   0%   b
"
    );
    assert_eq!(
        cluster.ctl("group report nodes").success(),
        "NODE   ROLE            ZONE   AVAILABLE   FULL              POOLS
a      worker          east   yes         █████░░░░░  50%   work/jobs
b      infra           west   yes         ░░░░░░░░░░   0%   work/rest
c      control-plane   -      yes         ░░░░░░░░░░   0%   -
"
    );
    assert!(cluster.ctl("group report nodes a z").failure().contains("there is no node \"z\""));
    let rules = &cluster.ctl("rule report -o json").json()["rules"];
    assert_eq!(
        ["name", "pods", "state"].map(|field| column(rules, field)),
        [json!(["cpar/batch", "par/local"]), json!([1, 0]), json!(["Valid", "UnknownPool"])]
    );
}

#[test]
fn every_program_says_the_same_of_a_rule_that_names_an_invalid_group() {
    const PROBLEM: &str = r#"spec.scheduling.pools[0].group: the NodeAssignmentGroup "g" is invalid; fix it"#;
    let cluster = Options::new().without_validate().start();
    cluster.create(group("g", json!({"targetLabels": {"no key": "a"}, "assignments": [{"name": "a"}]})));
    let rule = cluster.create(send("web", pool("g", "a")));
    cluster.eventually("the controller names the group", || {
        cluster.get("ClusterPodAssignmentRule", "web")["status"]["conditions"][0]["message"] == PROBLEM
    });
    let report = &cluster.valetctl(&["assignment", "report", "-o", "json"]).json()["rules"][0];
    assert_eq!([&report["state"], &report["problems"]], [&json!("UnknownPool"), &json!([PROBLEM])]);

    cluster.sync_webhook();
    let kind = json!({"group": "assignments.kube-valet.io", "kind": "ClusterPodAssignmentRule"});
    let request = json!({"uid": "1", "kind": kind, "operation": "CREATE", "object": rule});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let answer = cluster.webhook().https().post("/validate", review.to_string()).unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&answer.body).unwrap()["response"]["warnings"],
        json!([PROBLEM])
    );
}
