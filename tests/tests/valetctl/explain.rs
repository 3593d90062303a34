use serde_json::{Value, json};
use valet_tests::{LockedCluster, bound_claim, group, namespace, node, pod};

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
        send("typo", pool("g", "sparre")),
        send("gone", pool("gone", "a")),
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
    assert_eq!(column(&ssd["rules"], "state"), json!(["Missed", "Missed", "Missed", "Applied", "Missed", "Applied"]));
    assert_eq!(ssd["rules"][0]["details"], json!(["the pod's labels do not match app in (arm)"]));
    assert_eq!(ssd["rules"][3]["details"], json!(["nodeSelector: disk=ssd"]));

    assert!(cause(&cluster, app("typo"), "UnknownPool").ends_with("the pool sparre, which nag/g does not have"));
    assert!(cause(&cluster, app("gone"), "UnknownPool").ends_with("a pool of nag/gone, which does not exist"));
}

#[test]
fn the_schedulers_cause_is_named_where_labels_and_taints_leave_a_node() {
    let cluster = empty_cluster();
    cluster.create_all([node("a").label("disk", "ssd"), node("b").zone("b")]);
    cluster.enact([send("db", json!({"nodeSelector": {"disk": "ssd"}}))]);
    bound_claim("default", "far", ("topology.kubernetes.io/zone", "b"))
        .into_iter()
        .for_each(|it| drop(cluster.apply(it)));
    let claiming = |name: &str| json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]});
    let port = json!({"containers": [{"name": "a", "image": "a", "ports": [{"containerPort": 80, "hostPort": 80}]}]});
    cluster.create(pod("first").label("app", "db").spec(port.clone()));
    cluster.wait_bound("default/first");
    let narrowed = "; it is kept off other nodes by cpar/db";
    for (pod, kind, message) in [
        (pod("huge").request("cpu", "1000"), "Room", "nodes that it may use have too little cpu free".to_owned()),
        (
            pod("far").spec(claiming("far")),
            "Volume",
            format!("nodes that it may use cannot reach its volume{narrowed}"),
        ),
        (
            pod("unbound").spec(claiming("none")),
            "Volume",
            "a volume of the pod is missing, unbound or in use, or cannot be attached".into(),
        ),
        (pod("second").spec(port), "OtherPods", format!("its host ports are taken on nodes that it may use{narrowed}")),
        (
            pod("gated").spec(json!({"schedulingGates": [{"name": "a.io/quota"}]})),
            "Gate",
            "it waits at the scheduling gate a.io/quota, which is not valet's".into(),
        ),
    ] {
        let name = crate::name(&cluster.create(pod.label("app", "db"))).to_owned();
        let explain = || Some(cluster.ctl(&format!("explain {name} -o json")).json()["pods"][0]["causes"].take());
        let causes = cluster.eventually("the scheduler has spoken", || explain().filter(|causes| *causes != json!([])));
        assert_eq!(json!([causes[0]["kind"], causes[0]["message"], causes[1]]), json!([kind, message, null]));
        assert!(causes[0]["next"].is_string(), "{causes}");
        let text = cluster.ctl(&format!("explain {name}")).stdout;
        assert!(text.contains(&message) && !text.contains("they fit"), "{text}");
    }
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

#[test]
fn a_workload_is_told_how_many_of_its_replicas_fit_and_the_scheduler_agrees() {
    let cluster = empty_cluster();
    cluster.create_all([node("a"), node("b")]);
    cluster.enact([]);
    let huge = cluster.ctl_with("explain -f -", &pod("huge").request("cpu", "64").json());
    assert!(huge.code == 1 && huge.stdout.contains("would stay Pending"), "{huge:?}");
    assert!(huge.stdout.contains("less than 64 of cpu free"), "{huge:?}");

    let web = |replicas| pod("web").request("cpu", "3").workload("Deployment", replicas);
    assert!(cluster.ctl_with("explain -f -", &web(4)).success().contains("4 of 4 fit"));
    let output = cluster.ctl_with("explain -f - -o json", &web(6));
    let found = &output.json()["pods"][0];
    assert_eq!((output.code, &found["replicas"]["fit"], &found["schedulable"]), (1, &json!(4), &json!(["a", "b"])));
    cluster.create(web(6));
    cluster.eventually("four are bound, and two are unschedulable", || {
        let pods = cluster.list("Pod");
        let stuck = pods.iter().filter(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable").count();
        (pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count(), stuck) == (4, 2)
    });
    cluster.delete("Deployment", "web");

    let other =
        cluster.ctl_with("explain -f - -o json", &pod("p").spec(json!({"schedulerName": "other"})).json()).json();
    assert_eq!([&other["pods"][0]["schedulable"], &other["pods"][0]["unknown"]], [&json!([]), &json!(["a", "b"])]);
}

#[test]
fn a_claim_and_a_class_among_the_files_count_as_applied() {
    let cluster = empty_cluster();
    cluster.create_all([node("a").zone("a"), node("b").zone("b")]);
    cluster.enact([]);
    let zone = json!({"key": "topology.kubernetes.io/zone", "values": ["b"]});
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "zonal"}, "provisioner": "example.com",
        "volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": [{"matchLabelExpressions": [zone]}],
    });
    let spec = json!({"storageClassName": "zonal", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "new"}, "spec": spec});
    let user =
        pod("db").spec(json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "new"}}]})).json();
    assert!(cluster.ctl_with("explain -f -", &user).stdout.contains("the claim new does not exist"));
    let found = cluster.ctl_with("explain -f - -o json", &crate::list([user, class, claim])).json();
    assert_eq!(found["pods"][0]["schedulable"], json!(["b"]));
}
