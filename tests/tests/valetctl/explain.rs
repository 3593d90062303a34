use serde_json::{Value, json};
use valet_tests::{LockedCluster, group, namespace, node, pod};

use crate::{column, empty_cluster, pool, send};

/// The one cause that `explain` gives for a pod that the real scheduler has turned down, and gives ahead too.
#[track_caller]
fn cause(cluster: &LockedCluster, pod: impl Into<Value>, kind: &str) -> String {
    let pod = pod.into();
    let foreseen = cluster.ctl_with("explain -f - -o json", &pod).json();
    cluster.create(pod.clone());
    cluster.wait_unschedulable(crate::name(&pod));
    let output = cluster.ctl(&format!("explain {} -o json", crate::name(&pod)));
    let found = &output.json()["pods"][0];
    assert_eq!((output.code, column(&found["causes"], "kind")), (1, json!([kind])), "{found:#}");
    assert_eq!(foreseen["pods"][0]["causes"], found["causes"]);
    found["causes"][0]["message"].as_str().unwrap().into()
}

#[test]
fn the_true_cause_of_a_pending_pod_is_named() {
    let cluster = empty_cluster();
    cluster.create_all([
        node("plain").zone("a"),
        node("tainted").zone("a").label("disk", "ssd").taint("maintenance", "soon", "NoSchedule"),
        node("reserved").zone("b"),
        node("cordoned").zone("c").cordoned(),
    ]);
    let pools = json!([{"name": "vip", "numDesired": 1, "access": "Exclusive"}, {"name": "spare"}]);
    let in_zone = |zone| json!({"nodeSelector": {"topology.kubernetes.io/zone": zone}});
    let arm =
        json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "arch", "operator": "In", "values": ["arm"]}]}]});
    cluster.enact([
        group("g", json!({"targetLabels": {"topology.kubernetes.io/zone": "b"}, "assignments": pools})),
        send("arm", json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": arm}}})),
        send("spare", pool("g", "spare")),
        send("ssd", json!({"nodeSelector": {"disk": "ssd"}})),
    ]);
    let app = |app| pod(app).label("app", app);

    assert_eq!(cause(&cluster, app("arm"), "Affinity"), "no node matches node affinity arch in (arm), from cpar/arm");
    assert_eq!(cause(&cluster, app("spare"), "EmptyPool"), "cpar/spare requires the pool g/spare, which has no node");
    assert!(cause(&cluster, app("ssd"), "Taint").contains("maintenance=soon:NoSchedule"));
    assert!(cause(&cluster, pod("intruder").spec(in_zone("b")), "ExclusivePool").contains("nag/g"));
    assert!(cause(&cluster, pod("late").spec(in_zone("c")), "Taint").contains("unschedulable"));
    assert!(cause(&cluster, pod("lost").spec(in_zone("z")), "Affinity").ends_with("from the pod's own spec"));

    let ssd = &cluster.ctl("explain ssd -o json").json()["pods"][0];
    let widest = json!({"by": "nodeSelector disk=ssd", "from": "cpar/ssd", "nodes": ["cordoned", "plain", "reserved"]});
    assert_eq!(ssd["excluded"][0], widest);
    assert_eq!(column(&ssd["rules"], "state"), json!(["Missed", "Missed", "Applied", "Applied"]));
    assert_eq!(ssd["rules"][0]["details"], json!(["the pod's labels do not match app in (arm)"]));
    assert_eq!(ssd["rules"][2]["details"], json!(["nodeSelector: disk=ssd"]));

    cluster.create(pod("huge").request("cpu", "1000"));
    cluster.wait_unschedulable("huge");
    let huge = cluster.ctl("explain pod/huge");
    assert!(huge.stdout.contains("none in labels or taints") && huge.stdout.contains("Insufficient cpu"), "{huge:?}");
}

#[test]
fn a_pod_older_than_a_rule_or_out_of_scope_is_told_so() {
    let cluster = empty_cluster();
    cluster.create(node("a").label("disk", "ssd"));
    cluster.apply(namespace("ignored", &[("kube-valet.io/ignore", "")]));
    cluster.enact([]);
    let created = cluster.create(pod("old").label("app", "web"))["metadata"]["creationTimestamp"].clone();
    cluster.wait_bound("default/old");
    cluster.eventually("the server's clock has left that second", || {
        cluster.dry_run(pod("probe")).unwrap().object["metadata"]["creationTimestamp"] != created
    });
    cluster.enact([send("web", json!({"nodeSelector": {"disk": "ssd"}}))]);

    let old = cluster.ctl("explain old").success();
    assert!(old.starts_with("pod/old in default is on a\n") && old.contains("the pod predates the rule"), "{old}");
    let ignored = cluster.create(pod("new").namespace("ignored").label("app", "web"));
    assert_eq!(ignored["spec"]["nodeSelector"], Value::Null);
    let found = &cluster.ctl("explain new -n ignored -o json").json()["pods"][0];
    assert_eq!([&found["outOfScope"], &found["rules"]], [&json!("it has the label kube-valet.io/ignore"), &json!([])]);
    assert!(cluster.ctl("explain nobody").failure().contains("there is no pod nobody in the namespace default"));
}

#[test]
fn a_node_that_pack_left_has_closed_is_no_lasting_cause() {
    let cluster = empty_cluster();
    cluster.create_all([node("a").label("disk", "ssd"), node("b"), node("c")]);
    cluster.enact([group("g", json!({"defaultAssignment": {"name": "all", "schedulingMode": "PackLeft"}}))]);
    cluster.eventually("a is closed", || cluster.get("Node", "a")["spec"]["taints"][0]["value"] == "Deny");
    let picky = pod("picky").spec(json!({"nodeSelector": {"disk": "ssd"}})).json();
    let foreseen = cluster.ctl_with("explain -f -", &picky).success();
    assert!(foreseen.starts_with("pod/picky in default would wait for a node to be opened"), "{foreseen}");
    cluster.create(picky);
    assert_eq!(cluster.wait_bound("default/picky"), "a");
}
