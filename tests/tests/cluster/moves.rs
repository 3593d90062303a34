//! Moves of pods that really run.

use std::collections::BTreeSet;
use std::thread;

use serde_json::{Value, json};
use valet_tests::{Endpoint, PodBuilder, eventually, is_ready, namespace, node, pod, policy, rule, text};

use crate::release::Release;
use crate::sleeper;

/// One replica of the pod in a namespace of its own, under a policy of the same name.
fn run(release: &Release, name: &str, pod: PodBuilder, mut spec: Value) {
    release.create(namespace(name, &[]));
    release.create(pod.namespace(name).workload("Deployment", 1));
    release.kubectl(&["rollout", "status", "-n", name, "deployment/app", "--timeout=2m"]).success();
    let own = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    (spec["action"], spec["afterSeconds"], spec["namespaceSelector"]) = (json!("Evict"), json!(0), own);
    release.create(policy(name, spec));
    release.kubectl(&["wait", "--for=condition=Ready", &format!("pep/{name}"), "--timeout=2m"]).success();
}

fn clean_up(release: &Release, name: &str) {
    release.delete("PodEvictionPolicy", name);
    release.kubectl(&["delete", "namespace", name, "--wait=false"]).success();
}

fn live_pods(release: &Release, namespace: &str) -> Vec<Value> {
    let pods = release.list_in("Pod", namespace).into_iter();
    pods.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null()).collect()
}

fn only_pod(release: &Release, namespace: &str) -> String {
    eventually("one pod runs, in its ReplicaSet", || match &live_pods(release, namespace)[..] {
        [pod] if is_ready(pod) && pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet" => {
            Some(text(&pod["metadata"]["name"]).to_owned())
        }
        _ => None,
    })
}

fn wait_blocked(release: &Release, name: &str, reason: &str) {
    eventually(&format!("the pod is blocked as {reason}"), || {
        let status = release.get("PodEvictionPolicy", name)["status"].take();
        (status["blocked"][0]["reason"] == reason).then_some(()).ok_or(status)
    });
}

/// To a node that has no kubelet, so that the replacement never starts. It has the namespace's name: the controller manager
/// remembers a deleted node's last heartbeat, and would at once give up on another of the same name.
fn send_to_a_made_up_node(release: &Release, namespace: &str) {
    let scheduling = json!({"nodeSelector": {"disk": "ssd"}, "tolerations": [{"operator": "Exists"}]});
    release.apply(rule(namespace, "ssd", json!({"scheduling": scheduling})));
    release.create(node(namespace).label("disk", "ssd").taint("made-up", "", "NoSchedule"));
}

pub fn a_pod_whose_replacement_never_starts_is_given_back(release: &Release) {
    run(release, "undone", sleeper("app"), json!({"replacementTimeoutSeconds": 3}));
    let before = only_pod(release, "undone");
    release.create(rule("undone", "ssd", json!({"scheduling": {"nodeSelector": {"disk": "ssd"}}})));
    wait_blocked(release, "undone", "NoNode");
    send_to_a_made_up_node(release, "undone");
    wait_blocked(release, "undone", "Stopped");
    assert_eq!(only_pod(release, "undone"), before);
    clean_up(release, "undone");
    release.delete("Node", "undone");
}

/// `interruption` has to undo the move that is under way.
pub fn during_a_move(release: &Release, interruption: impl FnOnce()) {
    run(release, "interrupted", sleeper("app"), json!({}));
    let before = only_pod(release, "interrupted");
    send_to_a_made_up_node(release, "interrupted");
    eventually("the replacement exists", || {
        let status = release.get("PodEvictionPolicy", "interrupted")["status"].take();
        (live_pods(release, "interrupted").len() == 2).then_some(()).ok_or(status)
    });
    interruption();
    assert_eq!(only_pod(release, "interrupted"), before);
    clean_up(release, "interrupted");
    release.delete("Node", "interrupted");
}

pub fn a_client_of_one_replica_sees_no_failure_through_ten_moves_and_a_drain(release: &Release) {
    let server = json!({
        "name": "main", "image": "localhost/sleep:1", "command": ["busybox", "httpd", "-f", "-p", "8000", "-h", "/etc"],
        "readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1},
    });
    // The server takes no notice of SIGTERM, and so outlasts its endpoint.
    let tolerations = json!([{"key": "spare", "operator": "Exists"}]);
    let spec = json!({"containers": [server], "terminationGracePeriodSeconds": 3, "tolerations": tolerations});
    run(release, "served", pod("app").spec(spec), json!({"maxPerMinute": 60, "moveFor": ["Rules", "Drains"]}));
    release.kubectl(&["expose", "-n", "served", "deployment/app", "--port=8000"]).success();
    let address = release.get("Service", "served/app")["spec"]["clusterIP"].take();
    let ask = || Endpoint::new(&format!("http://{}:8000", text(&address))).get("/hostname").map(|reply| reply.body);
    eventually("the Service answers", ask);

    let (mut servers, mut requests, mut failures) = (BTreeSet::new(), 0, Vec::new());
    thread::scope(|scope| {
        let moves = scope.spawn(|| {
            (1..=10).for_each(|count| send_to_the_other_node(release, count));
            release.delete("PodAssignmentRule", "served/side");
            drain_its_node(release, "served");
            release.kubectl(&["uncordon", "node", "spare"]).success();
        });
        while !moves.is_finished() {
            requests += 1;
            match ask() {
                Ok(server) => drop(servers.insert(server)),
                Err(failure) => failures.push(failure.message),
            }
        }
    });
    println!("{requests} requests to {} pods, {} failed", servers.len(), failures.len());
    assert_eq!((failures, servers.len()), (Vec::new(), 12));
    clean_up(release, "served");
}

fn node_of_only_pod(release: &Release, namespace: &str) -> String {
    let pod = release.get("Pod", &format!("{namespace}/{}", only_pod(release, namespace)));
    text(&pod["spec"]["nodeName"]).to_owned()
}

fn send_to_the_other_node(release: &Release, moves: u32) {
    let other = if node_of_only_pod(release, "served") == "node" { "spare" } else { "node" };
    release.apply(rule("served", "side", json!({"scheduling": {"nodeSelector": {"kubernetes.io/hostname": other}}})));
    eventually(&format!("move {moves} is over"), || {
        let status = release.get("PodEvictionPolicy", "served")["status"].take();
        (status["moved"] == moves).then_some(()).ok_or(status)
    });
}

/// Of that pod alone, so that valet's own stay.
fn drain_its_node(release: &Release, namespace: &str) {
    let node = node_of_only_pod(release, namespace);
    let output = release.kubectl(&["drain", &node, "--pod-selector=workload-name=app", "--timeout=2m"]);
    assert!(output.code == 0 && output.stderr.contains("valet starts this pod's replacement first"), "{output:?}");
}

pub fn a_pod_with_nowhere_to_go_is_held_and_then_let_go(release: &Release) {
    run(release, "drained", sleeper("app"), json!({"moveFor": ["Drains"], "drainHoldSeconds": 8}));
    let before = only_pod(release, "drained");
    drain_its_node(release, "drained");
    release.kubectl(&["uncordon", "node"]).success();
    assert_ne!(only_pod(release, "drained"), before);
    clean_up(release, "drained");
}
