//! A release's life on a cluster with a kubelet, containers and Services: `make test-cluster`.

mod load;
mod moves;
mod release;
mod upgrade;

use serde_json::{Value, json};
use valet_tests::{
    Authority, Endpoint, NAMESPACE, cluster_rule, eventually, group, is_ready, namespace, pod, policy, rule, text,
};

use crate::load::{mutated, under_load};
use crate::release::Release;

const POOL_KEY: &str = "nag.assignments.kube-valet.io/pools";

#[test]
#[ignore = "needs the cluster of `make test-cluster`"]
fn a_release_is_installed_survives_and_is_uninstalled() {
    let release = Release::connect();
    let step = |name: &str, step: fn(&Release)| {
        let start = std::time::Instant::now();
        step(&release);
        println!("ok: {name} ({:.1?})", start.elapsed());
    };
    step("install", install);
    step("a Deployment's pod runs, mutated", a_deployments_pod_runs_mutated);
    step("the kubelet fails a forbidden pod with nodeName", the_kubelet_fails_a_forbidden_pod);
    step("a restarted kubelet and a pod whose label has moved", a_restarted_kubelet_meets_a_pod_without_its_label);
    step("a move that fails is undone", moves::a_pod_whose_replacement_never_starts_is_given_back);
    step(
        "ten moves of a Service's only pod",
        moves::a_client_of_one_replica_sees_no_failure_through_ten_moves_and_a_drain,
    );
    step("a drain with nowhere to go", moves::a_pod_with_nowhere_to_go_is_held_and_then_let_go);
    step("the page is read through its Service", the_page_is_read_through_its_service);
    step("rolling restart under load", a_rolling_restart_loses_no_pod);
    step("every webhook pod deleted", the_webhook_comes_back_by_itself);
    step("upgrade under load", an_upgrade_loses_no_pod_and_brings_the_crds);
    step("the way out of an outage, and back", deleting_the_configuration_lets_pods_through_until_an_upgrade);
    step("uninstall", uninstalling_leaves_crds_and_nodes);
    step("install again, with Helm 3 and an existing Secret", helm_3_installs_with_an_existing_secret);
}

fn sleeper(name: &str) -> valet_tests::PodBuilder {
    pod(name).spec(json!({"containers": [{"name": "main", "image": "localhost/sleep:1"}]}))
}

fn install(release: &Release) {
    release.create(namespace(NAMESPACE, &[("pod-security.kubernetes.io/enforce", "restricted")]));
    let notes = release.helm("helm", "install", &json!({"web": {"enabled": true}}));
    assert!(notes.contains("kubectl delete mutatingwebhookconfiguration valet"), "{notes}");
    let version = release.kubectl(&["exec", "-n", NAMESPACE, "deploy/valet-controller", "--", "valetctl", "--version"]);
    assert!(version.success().contains(env!("CARGO_PKG_VERSION")));
}

fn a_deployments_pod_runs_mutated(release: &Release) {
    let assignments =
        json!([{"name": "web", "numDesired": 1, "mode": "LabelAndTaint", "taintEffect": "PreferNoSchedule"}]);
    // The Service's rules reach the node a moment after its pods are ready.
    eventually("a group is accepted", || release.try_apply(group("pools", json!({"assignments": assignments}))));
    let scheduling = json!({"pools": [{"group": "pools", "assignments": ["web"]}]});
    release.create(cluster_rule("web", json!({"targetLabels": {"app": "web"}, "scheduling": scheduling})));
    release.kubectl(&["wait", "--for=condition=Ready", "nag/pools", "cpar/web", "--timeout=2m"]).success();
    release.wait_mutating();

    release.create(sleeper("web").label("app", "web").workload("Deployment", 1));
    release.kubectl(&["rollout", "status", "deployment/web", "--timeout=2m"]).success();
    let described = release.kubectl(&["describe", "pod", "--selector=app=web"]).success();
    let (affinity, toleration) = (format!("requires: {POOL_KEY} in (web)"), format!("{POOL_KEY}=web"));
    for expected in ["Running", "kube-valet.io/rules: cpar/web", &affinity, &toleration] {
        assert!(described.contains(expected), "no {expected} in {described}");
    }
}

fn the_kubelet_fails_a_forbidden_pod(release: &Release) {
    let scheduling = json!({"pools": [{"group": "pools", "assignments": ["web"], "placement": "Forbid"}]});
    let spec = json!({"enforced": true, "targetLabels": {"app": "batch"}, "scheduling": scheduling});
    release.create(cluster_rule("keep-out", spec));
    let pinned = sleeper("pinned").label("app", "batch").on_node("node");
    eventually("the rule applies", || !release.dry_run(pinned.clone()).unwrap().warnings.is_empty());

    release.create_all([pinned, sleeper("allowed").on_node("node")]);
    let settled = |name| {
        eventually("the kubelet has decided", || {
            Some(release.get("Pod", name)["status"].take()).filter(|status| status["phase"] != "Pending")
        })
    };
    let status = settled("pinned");
    assert_eq!((&status["phase"], &status["reason"]), (&json!("Failed"), &json!("NodeAffinity")));
    assert_eq!(settled("allowed")["phase"], "Running");
}

fn a_restarted_kubelet_meets_a_pod_without_its_label(release: &Release) {
    const KEY: &str = "nag.assignments.kube-valet.io/moving";
    let with_size = |size: u32| {
        let pool = json!({"name": "p", "numDesired": size, "releaseNodes": "Now"});
        release.apply(group("moving", json!({"assignments": [pool]})));
    };
    let status = |name| release.get("Pod", name)["status"].take();
    with_size(1);
    let tied = |name| sleeper(name).spec(json!({"nodeSelector": {KEY: "p"}}));
    release.create_all([tied("tied"), sleeper("untied")]);
    release.kubectl(&["wait", "--for=condition=Ready", "pod/tied", "pod/untied", "--timeout=2m"]).success();

    with_size(0);
    eventually("the label has gone", || release.get("Node", "node")["metadata"]["labels"][KEY].is_null());
    // The kubelet has seen that once it refuses a new pod for it.
    release.create(tied("late").on_node("node"));
    eventually("the kubelet knows", || status("late")["phase"] != "Pending");
    assert_eq!(status("tied")["phase"], "Running");

    release.restart_kubelet();
    let failed =
        eventually("the new kubelet has judged the pod", || Some(status("tied")).filter(|it| it["phase"] != "Running"));
    assert_eq!((&failed["phase"], &failed["reason"]), (&json!("Failed"), &json!("NodeAffinity")));
    let untied = status("untied");
    assert_eq!((&untied["phase"], &untied["containerStatuses"][0]["restartCount"]), (&json!("Running"), &json!(0)));
    release.delete("NodeAssignmentGroup", "moving");
    release.wait_mutating();
}

fn the_page_is_read_through_its_service(release: &Release) {
    let address = release.get("Service", &format!("{NAMESPACE}/valet-web"))["spec"]["clusterIP"].take();
    let page = Endpoint::new(&format!("http://{}", text(&address)));
    assert_eq!(eventually("the Service answers", || page.get("/")).code, 401);
    let bearer = format!("Bearer {}", release.token_of(NAMESPACE, "valet-web"));
    let map = page.send_with("GET", "/groups/pools", &[("authorization", &bearer)], "").unwrap();
    assert!(map.code == 200 && map.body.contains(r#"href="/nodes/node""#), "{map:?}");
}

fn a_rolling_restart_loses_no_pod(release: &Release) {
    under_load(release, || {
        release.replacing_webhook_pods(|| {
            release.kubectl(&["rollout", "restart", "-n", NAMESPACE, "deployment/valet-webhook"]).success();
        });
    });
}

fn the_webhook_comes_back_by_itself(release: &Release) {
    release.replacing_webhook_pods(|| {
        // The cordon holds the outage still. The new pods are created during it, and wait.
        release.kubectl(&["cordon", "node"]).success();
        let old = release.webhook_pods();
        for name in &old {
            release.delete("Pod", &format!("{NAMESPACE}/{name}"));
        }
        eventually("pods in scope are refused", || {
            release.dry_run(pod("in-scope")).is_err_and(|failure| failure.message.contains("failed calling webhook"))
        });
        release.create(sleeper("system").namespace("kube-system"));
        eventually("new webhook pods exist", || release.webhook_pods().difference(&old).count() == 2);
        release.kubectl(&["uncordon", "node"]).success();
    });
    release.wait_mutating();
}

fn next_values() -> Value {
    json!({"webhook": {"port": 10443, "bypassNamespaces": "^kube-public$"}, "controller": {"replicaCount": 1}})
}

fn an_upgrade_loses_no_pod_and_brings_the_crds(release: &Release) {
    let crd = "podassignmentrules.assignments.kube-valet.io";
    let short_names = || release.get("CustomResourceDefinition", crd)["spec"]["names"]["shortNames"].take();
    let next = release.chart_with("files/crds.yaml", |crds| crds.replacen("- pars\n", "- pars\n    - newer\n", 1));
    assert_eq!(short_names(), json!(["par", "pars"]));

    under_load(release, || {
        release.replacing_webhook_pods(|| drop(release.helm_chart("helm", "upgrade", &next, &next_values())));
    });
    assert_eq!(short_names(), json!(["par", "pars", "newer"]));
    assert!(!mutated(&release.dry_run(load::probe().namespace("kube-public")).unwrap().object));
}

fn deleting_the_configuration_lets_pods_through_until_an_upgrade(release: &Release) {
    release.delete("MutatingWebhookConfiguration", "valet");
    eventually("pods pass unmutated", || !mutated(&release.dry_run(load::probe()).unwrap().object));
    release.helm("helm", "upgrade", &next_values());
    release.wait_mutating();
}

fn uninstalling_leaves_crds_and_nodes(release: &Release) {
    let pool_marks = || {
        let node = release.get("Node", "node");
        (node["metadata"]["labels"][POOL_KEY].clone(), node["spec"]["taints"].clone())
    };
    let marks = (json!("web"), json!([{"key": POOL_KEY, "value": "web", "effect": "PreferNoSchedule"}]));
    assert_eq!(pool_marks(), marks);

    moves::during_a_move(release, || release.uninstall("helm"));
    assert_eq!(pool_marks(), marks);
    assert_eq!(release.list("CustomResourceDefinition").len(), 4);
    assert_eq!(release.list("ClusterPodAssignmentRule").len(), 2);
    assert_eq!(release.list("NodeAssignmentGroup").len(), 1);
    assert!(!mutated(&release.dry_run(load::probe()).unwrap().object));
    release.create(rule(
        "default",
        "later",
        json!({"targetLabels": {"a": "b"}, "scheduling": {"nodeSelector": {"a": "b"}}}),
    ));
}

fn helm_3_installs_with_an_existing_secret(release: &Release) {
    let authority = Authority::generate();
    let identity = authority.issue(&["valet-webhook.valet-system.svc"]);
    release.create(json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
        "metadata": {"name": "mine", "namespace": NAMESPACE},
        "stringData": {"tls.crt": identity.cert, "tls.key": identity.key},
    }));
    release.patch(
        "Namespace",
        NAMESPACE,
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": Value::Null}}}),
    );
    let tls = json!({"mode": "existingSecret", "secretName": "mine", "caBundle": authority.pem()});
    release.helm("helm3", "install", &json!({"webhook": {"tls": tls, "hostNetwork": true, "replicaCount": 1}}));
    release.wait_mutating();

    release.delete("NodeAssignmentGroup", "pools");
    eventually("the controller has cleaned the node", || {
        release.get("Node", "node")["metadata"]["labels"][POOL_KEY].is_null()
    });
    release.uninstall("helm3");
}
