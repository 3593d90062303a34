//! From the last release to this one: `make test-upgrade`.

use std::path::PathBuf;

use super::*;

#[test]
#[ignore = "needs the cluster and the build of `make test-upgrade`"]
fn the_last_release_is_upgraded_while_pods_are_created() {
    let release = Release::connect();
    let chart = PathBuf::from(std::env::var_os("VALET_RELEASED").expect("the release's folder")).join("charts/valet");
    release.create(namespace(NAMESPACE, &[]));
    release.helm_chart("helm", "install", &chart, &json!({"image": {"tag": "released"}}));
    a_deployments_pod_runs_mutated(&release);
    a_split_deployment_runs(&release);
    release.create(policy("all", json!({"action": "Evict", "afterSeconds": 0})));
    wait_ready(&release);
    let before = stored(&release);

    // Given no values, Helm would keep the old ones.
    let values = json!({"image": {"tag": env!("CARGO_PKG_VERSION")}});
    under_load(&release, || release.replacing_webhook_pods(|| drop(release.helm("helm", "upgrade", &values))));

    // Only the new servers know this field. They find the old release's pods where they should be.
    release.patch("PodEvictionPolicy", "all", json!({"spec": {"moveFor": ["Rules", "Spread"]}}));
    release.kubectl(&["wait", "--for=jsonpath={.status.observedGeneration}=2", "pep/all", "--timeout=2m"]).success();
    wait_ready(&release);
    let status = release.get("PodEvictionPolicy", "all")["status"].take();
    assert_eq!([&status["misplaced"], &status["moved"]], [0, 0], "{status}");
    assert_eq!(stored(&release), before);

    // They go on from the old release's slots.
    release.kubectl(&["scale", "deployment/split", "--replicas=4"]).success();
    assert_eq!(subsets(&release), ["a", "a", "b", "b"]);
}

fn a_split_deployment_runs(release: &Release) {
    let subset = |name| json!({"name": name, "nodeSelector": {"kubernetes.io/os": "linux"}, "weight": 1});
    let scheduling = json!({"split": {"subsets": [subset("a"), subset("b")]}});
    release.create(cluster_rule("split", json!({"targetLabels": {"app": "split"}, "scheduling": scheduling})));
    eventually("the webhook knows the rule", || {
        release
            .dry_run(sleeper("probe").label("app", "split"))
            .is_ok_and(|pod| pod.object["spec"]["affinity"].is_object())
    });
    release.create(sleeper("split").label("app", "split").workload("Deployment", 2));
    assert_eq!(subsets(release), ["a", "b"]);
}

/// Of the split Deployment's pods, once they all run.
fn subsets(release: &Release) -> Vec<String> {
    release.kubectl(&["rollout", "status", "deployment/split", "--timeout=2m"]).success();
    let subset = |pod: &Value| text(&pod["metadata"]["labels"]["kube-valet.io/subset"]).to_owned();
    let mut subsets = Vec::from_iter(release.list_labelled("Pod", "workload-name=split").iter().map(subset));
    subsets.sort();
    subsets
}

fn wait_ready(release: &Release) {
    release
        .kubectl(&["wait", "--for=condition=Ready", "pep/all", "nag/pools", "cpar/web", "cpar/split", "--timeout=2m"])
        .success();
}

/// What the release has written to the node, to the pods and to its Secret.
fn stored(release: &Release) -> Value {
    let (node, pods) = (release.get("Node", "node"), release.list_labelled("Pod", "workload-name in (web,split)"));
    let secret = release.get("Secret", &format!("{NAMESPACE}/valet-webhook-tls"));
    let of_pod = |pod: &Value| {
        json!([pod["metadata"]["uid"], pod["metadata"]["labels"], pod["metadata"]["annotations"], is_ready(pod)])
    };
    assert_eq!(pods.len(), 3);
    json!([node["metadata"]["labels"], node["spec"]["taints"], Vec::from_iter(pods.iter().map(of_pod)), secret["data"]])
}
