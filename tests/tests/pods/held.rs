//! What a developer with few rights can learn of a Pending pod, and an operator of pools and rules.

use valet_tests::{cluster_rule, group, namespace, pod};

use super::*;

fn held(cluster: &Cluster, namespace: &str) -> Vec<Value> {
    cluster.list_in("Event", namespace).into_iter().filter(|event| event["reason"] == "HeldByPlacement").collect()
}

/// Without the next step, which each must have.
fn messages(cluster: &Cluster, pod: &Value) -> Vec<String> {
    let own = held(cluster, text(&pod["metadata"]["namespace"]))
        .into_iter()
        .filter(|it| it["involvedObject"]["uid"] == pod["metadata"]["uid"]);
    let mut all = Vec::from_iter(own.map(|event| text(&event["message"]).split_once(". Next: ").unwrap().0.to_owned()));
    all.sort();
    all
}

fn to_pool(name: &str) -> Value {
    cluster_rule(
        name,
        json!({"targetLabels": {"app": name}, "scheduling": {"pools": [{"group": "work", "assignments": [name]}]}}),
    )
}

#[test]
fn a_held_pod_gets_one_event_for_each_cause_and_a_developer_can_read_why() {
    let cluster = cluster();
    cluster.create_all([node("a"), node("b")]);
    let with_size = |size: u32| group("work", json!({"assignments": [{"name": "gpu", "numDesired": size}]}));
    cluster.enact([with_size(0), to_pool("gpu")]);
    let [huge, lost] = [pod("huge").request("cpu", "9"), pod("lost").spec(json!({"nodeSelector": {"no": "such"}}))]
        .map(|it| cluster.create(it));
    let train = cluster.create(pod("train").label("app", "gpu").request("cpu", "5"));
    let empty = "cpar/gpu requires the pool work/gpu, which has no node";
    cluster.eventually("the pod has its Event", || messages(&cluster, &train) == [empty]);
    assert!(cluster.kubectl(&["describe", "pod", "train"]).success().contains(empty));

    cluster.kubectl(&["create", "rolebinding", "developer", "--clusterrole=edit", "--user=developer"]).success();
    let explained = cluster.eventually("the role is in force", || {
        Some(cluster.as_user("developer", &[]).valetctl(&["explain", "train"])).filter(|output| output.code != 2)
    });
    assert_eq!((explained.code, &*explained.stderr), (1, ""));
    for said in [
        &format!("Cause:     {empty}"),
        "Rules:     cpar/gpu",
        "work in (gpu)",
        "valet-reader",
        "nodes: which nodes fit",
    ] {
        assert!(explained.stdout.contains(said), "no {said} in {}", explained.stdout);
    }

    // A new leader does not repeat the Event, and a new cause gets another.
    cluster.controller().restart();
    let second = cluster.create(pod("second").label("app", "gpu").request("cpu", "5"));
    cluster.eventually("the new leader has judged the pods", || messages(&cluster, &second) == [empty]);
    assert_eq!(messages(&cluster, &train), [empty]);
    cluster.enact([with_size(1)]);
    let full = "nodes that it may use have too little cpu free; it is kept off other nodes by cpar/gpu";
    cluster.eventually("the pod that is left has its second Event", || {
        [&train, &second].iter().any(|it| messages(&cluster, it) == [empty, full])
    });
    assert_eq!([messages(&cluster, &huge), messages(&cluster, &lost)], [[""; 0]; 2]);
}

#[test]
fn a_burst_in_one_namespace_is_paced_and_delays_no_other() {
    let cluster = cluster();
    cluster.create(node("a"));
    cluster.create_all(["noisy", "quiet"].map(|name| namespace(name, &[])));
    cluster.enact([to_pool("gpu")]);
    cluster.create_all((0..150).map(|number| pod(&format!("p{number}")).namespace("noisy").label("app", "gpu")));
    cluster.create(pod("p").namespace("quiet").label("app", "gpu"));
    cluster.eventually("the quiet namespace has its Event", || held(&cluster, "quiet").len() == 1);
    let mut by_second = std::collections::HashMap::<_, usize>::new();
    let noisy = held(&cluster, "noisy");
    noisy.iter().for_each(|event| *by_second.entry(text(&event["firstTimestamp"])).or_default() += 1);
    assert!(noisy.len() < 150 && by_second.values().all(|count| *count <= 10), "{by_second:?}");
}

#[test]
fn the_reader_role_is_enough_for_every_report_and_a_nightly_rule_is_told_from_a_dead_one() {
    let cluster = cluster();
    cluster.create_all([node("a"), node("b")]);
    let pools = json!([{"name": "nightly", "numDesired": 1}, {"name": "dead", "numDesired": 0}, {"name": "full", "numDesired": 1}]);
    cluster.enact([group("work", json!({"assignments": pools})), to_pool("nightly"), to_pool("dead"), to_pool("full")]);
    let created = cluster.create(pod("report").label("app", "nightly"))["metadata"]["creationTimestamp"].take();
    cluster.eventually("the match is recorded", || {
        cluster.get("ClusterPodAssignmentRule", "nightly")["status"]["lastMatchTime"] == created
    });
    cluster.delete("Pod", "report");
    for name in ["first", "second"] {
        cluster.place(pod(name).label("app", "full").request("cpu", "5").request("memory", "1Gi"));
    }

    cluster
        .kubectl(&["create", "clusterrolebinding", "reader", "--clusterrole=valet-reader", "--user=reader"])
        .success();
    let reader = cluster.as_user("reader", &[]);
    let read = |command: &str| {
        let output = reader.valetctl(&Vec::from_iter(command.split(' ').chain(["-o", "json"])));
        (output.code < 2 && output.stderr.is_empty()).then(|| output.json()).ok_or(output)
    };
    let rules = cluster.eventually("the role is in force", || read("rule report"))["rules"].take();
    assert_eq!([&rules[0]["lastMatched"], &rules[2]["lastMatched"]], [&Value::Null, &created], "{rules}");
    let occupant = json!({
        "group": "work", "pool": "full", "namespace": "default",
        "pods": 1, "daemonPods": 0, "waiting": 1, "cpuMillis": 5000, "memoryMebibytes": 1024,
    });
    assert_eq!(read("group report pods").unwrap()["occupants"], json!([occupant]));
    for command in ["explain second", "drift", "plan --enforce", "group report nags", "group report nodes"] {
        read(command).unwrap();
    }
    assert_eq!(reader.try_delete("Pod", "first").unwrap_err().code, 403);
}
