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
    let kept = || {
        let (node, pods) = (release.get("Node", "node"), release.list_labelled("Pod", "workload-name=web"));
        let secret = release.get("Secret", &format!("{NAMESPACE}/valet-webhook-tls"));
        let pods = Vec::from_iter(pods.iter().map(|pod| (&pod["metadata"]["uid"], is_ready(pod))));
        json!([node["metadata"]["labels"], node["spec"]["taints"], pods, secret["data"]])
    };
    let (before, is_new) = (kept(), |pod: Value| pod["metadata"]["annotations"]["kube-valet.io/undo"].is_string());
    assert!(!is_new(release.dry_run(load::probe()).unwrap().object));

    // Given no values, Helm would keep the old ones.
    let values = json!({"image": {"tag": env!("CARGO_PKG_VERSION")}});
    under_load(&release, || release.replacing_webhook_pods(|| drop(release.helm("helm", "upgrade", &values))));
    assert!(is_new(release.dry_run(load::probe()).unwrap().object));

    // Only the new controller knows this kind. It finds the old release's pod where it should be.
    release.create(policy("all", json!({"action": "Evict", "afterSeconds": 0})));
    release.kubectl(&["wait", "--for=condition=Ready", "pep/all", "nag/pools", "cpar/web", "--timeout=2m"]).success();
    let status = release.get("PodEvictionPolicy", "all")["status"].take();
    assert_eq!([&status["misplaced"], &status["moved"]], [0, 0], "{status}");
    assert_eq!(kept(), before);
}
