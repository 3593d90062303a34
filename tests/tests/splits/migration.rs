//! `examples/gradual-migration.yaml`, on a fleet that ran before it.

use serde_json::json;
use valet_tests::{is_ready, repository, with, yaml_documents};

use crate::kind_of;
use crate::site::Site;

#[test]
fn rising_weights_move_a_fleet_to_arm64_and_stop_at_a_workload_that_does_not_run_there() {
    let site = Site::new("fleet", &[]);
    let app = |name: &str, replicas| {
        let pod =
            site.pod(name).label("multi-arch", "true").spec(json!({"containers": [{"name": "main", "image": name}]}));
        pod.workload("Deployment", replicas)
    };
    site.create(site.node("amd64").label("kubernetes.io/arch", "amd64"));
    site.create_all([app("large", 10), app("small", 4), app("legacy", 10)]);
    for (name, replicas) in [("large", 10), ("small", 4), ("legacy", 10)] {
        site.wait_for(name, &[("amd64", replicas)]);
    }
    site.kubelets().break_image_on("legacy", &site.node_name("arm64"));
    site.create(site.node("arm64").label("kubernetes.io/arch", "arm64"));

    let example = std::fs::read_to_string(repository().join("examples/gradual-migration.yaml")).unwrap();
    let [mut rule, policy] = yaml_documents(&example).try_into().unwrap();
    site.apply(with(policy, json!({"spec": {"afterSeconds": 0, "maxPerMinute": 600, "replacementTimeoutSeconds": 6}})));
    for (weight, large, small) in [(0, 0, 0), (10, 1, 0), (50, 5, 2), (100, 10, 4)] {
        let subsets = &mut rule["spec"]["scheduling"]["split"]["subsets"];
        (subsets[0]["weight"], subsets[1]["weight"]) = ((100 - weight).into(), weight.into());
        site.apply(rule.clone());
        site.sync_webhook();
        site.wait_for("large", &[("amd64", 10 - large), ("arm64", large)]);
        site.wait_for("small", &[("amd64", 4 - small), ("arm64", small)]);
    }
    let status = site.eventually("the policy has stopped for one workload", || {
        let status = site.get("PodEvictionPolicy", "to-arm64")["status"].take();
        let blocked = &status["blocked"][0];
        (blocked["reason"] == "Stopped" && blocked["count"] == 10).then(|| status.clone()).ok_or(status)
    });
    assert_eq!(status["failedMoves"][0]["workload"], "deployment/legacy", "{status}");
    assert_eq!(site.pods("legacy").iter().filter(|pod| is_ready(pod) && kind_of(pod) == "amd64").count(), 10);
}
