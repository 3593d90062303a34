use serde_json::json;
use valet_tests::{group, node, pod};

use crate::{column, empty_cluster, name, send};

fn disk(kind: &str) -> serde_json::Value {
    json!({"nodeSelector": {"disk": kind}})
}

#[test]
fn a_changed_rule_misplaces_running_pods_and_nothing_else_does() {
    let cluster = empty_cluster();
    cluster.create_all([node("hdd").label("disk", "hdd").label("own", "x"), node("ssd").label("disk", "ssd")]);
    let mut if_unset = send("choosy", disk("ssd"));
    if_unset["spec"]["scheduling"]["mergeStrategy"] = "IfUnset".into();
    cluster.enact([send("web", disk("hdd")), send("freed", disk("hdd")), if_unset]);
    cluster.create(pod("web").label("app", "web").workload("StatefulSet", 1));
    cluster.create(pod("agent").label("app", "web").workload("DaemonSet", 0));
    cluster.create_all([
        pod("bare").label("app", "web"),
        pod("pinned").label("app", "web").on_node("hdd"),
        pod("freed").label("app", "freed"),
        pod("choosy").label("app", "choosy").spec(disk("hdd")),
        pod("own").spec(json!({"nodeSelector": {"own": "x"}})),
    ]);
    cluster.eventually("all eight pods are bound", || {
        cluster.list("Pod").iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count() == 8
    });
    assert_eq!(cluster.ctl("drift").success(), "8 pods: 0 misplaced, 0 held by an outdated rule\n");

    cluster.patch_status("Pod", "web-0", json!({"phase": "Running"}));
    cluster.delete("ClusterPodAssignmentRule", "freed");
    cluster.patch("Node", "hdd", json!({"metadata": {"labels": {"own": null}}, "spec": {"unschedulable": true}}));
    cluster.enact([send("web", disk("ssd"))]);
    let output = cluster.ctl("drift -o json");
    let misplaced = &output.json()["misplaced"];
    assert_eq!((output.code, column(misplaced, "owner")), (1, json!(["pod/bare", "statefulset/web"])));
    let stray = json!({"name": "web-0", "node": "hdd", "reasons": ["fails nodeSelector disk=ssd, from cpar/web"]});
    assert_eq!(misplaced[1]["pods"], json!([stray]));
    let advice = misplaced[1]["restart"].as_str().unwrap();
    assert!(advice.starts_with("# it is the only replica") && advice.ends_with("--single-replica Evict"), "{advice}");
    assert_eq!(cluster.ctl("drift -n kube-public").code, 0);
}

#[test]
fn a_pool_that_closes_misplaces_the_pods_in_it() {
    let cluster = empty_cluster();
    cluster.create(node("a"));
    cluster.enact([]);
    cluster.create(pod("guest"));
    cluster.wait_bound("default/guest");
    for (pool, reason) in [
        (json!({"name": "vip", "access": "Exclusive"}), "is in an exclusive pool of nag/g"),
        (
            json!({"name": "vip", "mode": "LabelAndTaint"}),
            "does not tolerate nag.assignments.kube-valet.io/g=vip:NoSchedule",
        ),
    ] {
        cluster.enact([group("g", json!({"defaultAssignment": pool}))]);
        assert_eq!(cluster.ctl("drift -o json").json()["misplaced"][0]["pods"][0]["reasons"], json!([reason]));
    }
}

#[test]
fn pending_pods_held_by_an_outdated_rule_are_freed_by_the_command_given() {
    let cluster = empty_cluster();
    cluster.create(node("a").label("disk", "ssd").label("own", "x"));
    let apps = ["changed", "gone", "handed", "hopeless", "waiting"];
    cluster.enact(apps.map(|app| {
        send(app, if app == "handed" { json!({"schedulerName": "absent-scheduler"}) } else { disk("tape") })
    }));
    for app in apps {
        let own = json!({"nodeSelector": {"own": if app == "hopeless" { "y" } else { "x" }}});
        cluster.create(pod(app).label("app", app).spec(own).workload("Deployment", 1));
        cluster.pods_of(app, 1);
    }
    let stranded = cluster.ctl("drift -o json");
    let owners = json!(["deployment/changed", "deployment/gone", "deployment/waiting"]);
    assert_eq!((stranded.code, column(&stranded.json()["pending"], "owner")), (1, owners));
    assert_eq!(stranded.json()["held"], json!([]));
    let handed = cluster.ctl(&format!("explain {}", name(&cluster.pods_of("handed", 1)[0]))).stdout;
    assert!(handed.contains("absent-scheduler has said nothing of the pod"), "{handed}");

    ["gone", "handed", "hopeless"].iter().for_each(|app| cluster.delete("ClusterPodAssignmentRule", app));
    cluster.enact([send("changed", disk("ssd"))]);
    let held = &cluster.ctl("drift -o json").json()["held"];
    assert_eq!(column(held, "owner"), json!(["deployment/changed", "deployment/gone", "deployment/handed"]));
    assert_eq!(held[1]["pods"][0]["reasons"], json!(["cpar/gone is gone"]));
    let explained = cluster.ctl(&format!("explain {}", name(&cluster.pods_of("gone", 1)[0]))).stdout;
    assert!(
        explained.contains("disk=tape, from an outdated rule") && explained.contains("rollout restart"),
        "{explained}"
    );

    for flock in held.as_array().unwrap() {
        cluster.kubectl(&flock["restart"].as_str().unwrap().split(' ').skip(1).collect::<Vec<_>>()).success();
    }
    cluster.eventually("three new pods are bound", || {
        cluster.list("Pod").iter().filter(|pod| pod["spec"]["nodeName"] == "a").count() == 3
    });
}

#[test]
fn what_a_runtime_class_or_the_daemon_set_controller_adds_is_not_taken_for_a_rules() {
    const KEY: &str = "nag.assignments.kube-valet.io/g";
    let cluster = empty_cluster();
    cluster.create_all([node("a").label("sandbox", "yes").label("disk", "ssd"), node("b").label("disk", "ssd")]);
    let pool = json!({"name": "sandbox", "mode": "LabelAndTaint"});
    let mut rule = send("web", disk("ssd"));
    rule["spec"]["targetOwnerKinds"] = json!(["ReplicaSet", "DaemonSet"]);
    cluster.enact([group("g", json!({"targetLabels": {"sandbox": "yes"}, "defaultAssignment": pool})), rule.clone()]);
    let scheduling = json!({"nodeSelector": {"sandbox": "yes"}, "tolerations": [{"key": KEY, "operator": "Exists"}]});
    let class = json!({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "sandbox"},
        "handler": "sandbox", "scheduling": scheduling,
    });
    cluster.kubectl_with_input(&["apply", "-f", "-"], &class.to_string()).success();
    cluster
        .create(pod("web").label("app", "web").spec(json!({"runtimeClassName": "sandbox"})).workload("Deployment", 1));
    cluster.create(pod("agent").label("app", "web").workload("DaemonSet", 0));
    let [web, agent] = ["web", "agent"].map(|workload| name(&cluster.pods_of(workload, 1)[0]).to_owned());
    assert_eq!([&web, &agent].map(|pod| cluster.wait_bound(&format!("default/{pod}"))), ["a", "b"]);

    // The toleration is the RuntimeClass's, whatever becomes of the rule.
    rule["spec"]["priority"] = 1.into();
    for edit in [vec![], vec![rule]] {
        cluster.enact(edit);
        assert_eq!(cluster.ctl("drift").success(), "2 pods: 0 misplaced, 0 held by an outdated rule\n");
    }
    let authors = |pod| column(&cluster.ctl(&format!("explain {pod} -o json")).json()["pods"][0]["excluded"], "from");
    assert_eq!(authors(&web), json!(["a RuntimeClass or another webhook"]));
    assert_eq!(authors(&agent), json!(["the DaemonSet controller", "nag/g"]));
}
