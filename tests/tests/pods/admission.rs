//! Where valet meets the API server's own admission.

use valet_tests::{cluster_rule, group, namespace, pod};

use super::*;

#[test]
fn audits_are_recorded_and_counted_and_change_no_placement() {
    let cluster = cluster();
    cluster.create(node("gpu").label("pool", "gpu"));
    cluster
        .create(group("trial", json!({"existingLabel": "pool", "assignments": [{"name": "gpu", "access": "Audit"}]})));
    cluster.create(cluster_rule("trial", json!({"action": "Audit", "scheduling": {"nodeSelector": {"no": "node"}}})));
    cluster.sync_webhook();
    let counted = || {
        ["cpar", "nag"].map(|kind| {
            cluster
                .webhook()
                .metric("valet_webhook_audit_matches_total", &[("kind", kind), ("name", "trial")])
                .unwrap_or(0.0)
        })
    };
    let before = counted();
    assert_eq!(cluster.place(pod("p")).as_deref(), Some("gpu"));
    let pod = cluster.get("Pod", "p");
    assert_eq!((annotation(&pod, "audit"), annotation(&pod, "rules")), ("cpar/trial,nag/trial", ""));
    assert_eq!(counted(), before.map(|count| count + 1.0));
}

#[test]
fn a_conflict_reaches_the_user_as_a_warning_or_a_refusal() {
    let cluster = cluster();
    cluster.create(cluster_rule("zone", json!({"scheduling": requiring(json!([label_in("zone", "a")]))})));
    cluster.sync_webhook();
    let contrary = pod("p").spec(json!({"nodeSelector": {"zone": "b"}}));
    let admitted = cluster.dry_run(contrary.clone()).unwrap();
    assert_eq!(admitted.warnings, ["valet: cpar/zone: no node can satisfy all that is required of zone"]);
    assert!(annotation(&admitted.object, "placement").starts_with("unsatisfiable"));

    cluster.patch("ClusterPodAssignmentRule", "zone", json!({"spec": {"onConflict": "Deny"}}));
    cluster.sync_webhook();
    let refused = cluster.dry_run(contrary).unwrap_err();
    assert!(
        refused.code == 403 && refused.message.contains("cpar/zone") && refused.message.ends_with("zone"),
        "{refused}"
    );
}

#[test]
fn a_runtime_class_survives_an_overwrite_and_an_enforced_clash_is_refused() {
    let cluster = cluster();
    let placement =
        json!({"nodeSelector": {"sandbox": "yes"}, "tolerations": [{"key": "sandbox", "operator": "Exists"}]});
    cluster.apply(json!({"kind": "RuntimeClass", "apiVersion": "node.k8s.io/v1", "metadata": {"name": "sandbox"}, "handler": "runsc", "scheduling": placement}));
    cluster.create(node("boxed").label("sandbox", "yes").label("disk", "ssd").taint("sandbox", "", "NoSchedule"));
    let scheduling = json!({"mergeStrategy": "OverwriteAll", "nodeSelector": {"sandbox": "no", "disk": "ssd"}, "tolerations": [{"key": "x"}]});
    cluster.create(cluster_rule("plain", json!({"scheduling": scheduling})));
    cluster.sync_webhook();
    let boxed = pod("p").spec(json!({"runtimeClassName": "sandbox"}));
    assert_eq!(cluster.place(boxed.clone()).as_deref(), Some("boxed"));
    assert_eq!(cluster.get("Pod", "p")["spec"]["nodeSelector"], json!({"sandbox": "yes", "disk": "ssd"}));

    cluster.patch("ClusterPodAssignmentRule", "plain", json!({"spec": {"enforced": true}}));
    cluster.sync_webhook();
    assert!(cluster.dry_run(boxed).unwrap_err().message.contains("cpar/plain enforces the nodeSelector sandbox=no"));
}

#[test]
fn an_overwrite_leaves_a_daemon_set_one_pod_on_each_node() {
    let cluster = cluster();
    cluster.create_all(["d1", "d2"].map(worker));
    let mut scheduling = requiring(json!([{"matchExpressions": [{"key": WORKER, "operator": "Exists"}]}]));
    scheduling["mergeStrategy"] = "OverwriteAll".into();
    cluster.create(cluster_rule("daemons", json!({"targetOwnerKinds": ["DaemonSet"], "scheduling": scheduling})));
    cluster.create(cluster_rule("others", json!({"scheduling": {"nodeSelector": {"no": "node"}}})));
    cluster.sync_webhook();
    cluster.create(pod("agent").workload("DaemonSet", 0));
    assert_eq!(cluster.nodes_of("agent", 2), ["d1", "d2"]);
    for pod in cluster.list("Pod") {
        assert_eq!(annotation(&pod, "rules"), "cpar/daemons");
        assert!(
            annotation(&pod, "placement").ends_with(&format!("metadata.name in ({})", node_of(&pod).unwrap())),
            "{pod}"
        );
    }
}

#[test]
fn a_namespace_without_the_label_that_a_rule_needs_has_its_pods_refused() {
    let cluster = cluster();
    let scheduling = json!({"nodeSelectorFromNamespace": {"zone": "home-zone"}});
    cluster.create(cluster_rule("home", json!({"targetLabels": {"app": "web"}, "scheduling": scheduling})));
    cluster.sync_webhook();
    cluster.create(namespace("homeless", &[]));
    let refused = cluster.dry_run(pod("p").namespace("homeless").label("app", "web")).unwrap_err();
    assert!(refused.message.contains("cpar/home needs the label home-zone on the namespace homeless"), "{refused}");
}

#[test]
fn a_pod_that_is_like_an_earlier_one_is_counted_and_follows_every_change() {
    let cluster = cluster();
    cluster.create(namespace("like", &[("disk", "ssd")]));
    let scheduling = json!({"nodeSelector": {"zone": "a"}, "nodeSelectorFromNamespace": {"disk": "disk"}});
    cluster.create(cluster_rule("like", json!({"targetLabels": {"like": "yes"}, "scheduling": scheduling})));
    cluster.sync_webhook();
    let selector = |name| {
        let admitted = cluster.dry_run(pod(name).namespace("like").label("like", "yes"));
        admitted.map(|mut it| it.object["spec"]["nodeSelector"].take()).unwrap_or_default()
    };
    let matches = || cluster.webhook().metric("valet_webhook_rule_matches_total", &[("name", "like")]).unwrap();
    let (first, before) = (selector("first"), matches());
    let all = [first, selector("second"), selector("third")];
    assert_eq!(all, [(); 3].map(|()| json!({"zone": "a", "disk": "ssd"})));
    assert_eq!(matches(), before + 2.0);

    cluster.patch("Namespace", "like", json!({"metadata": {"labels": {"disk": "hdd"}}}));
    cluster.eventually("the namespace's label counts", || selector("later")["disk"] == "hdd");
    cluster.patch("ClusterPodAssignmentRule", "like", json!({"spec": {"scheduling": {"nodeSelector": {"zone": "b"}}}}));
    cluster.eventually("the edit counts", || selector("later")["zone"] == "b");
}
