//! Every recipe, with the workloads of its test, on a cluster of tainted, cordoned and zoneless nodes.

use valet_planner::cluster::KARPENTER_NODE_POOL;
use valet_tests::{recipes, with, yaml};

use super::*;

/// For each kind of node that a recipe asks for, usable ones in two zones and in none. The third zone has no usable node.
fn nodes(of_karpenter: bool) -> Vec<NodeBuilder> {
    let kinds = [("amd64", "on-demand"), ("arm64", "spot"), ("amd64", "reserved")].into_iter().enumerate();
    let of_kind = kinds.flat_map(|(kind, (arch, capacity))| {
        let new = |name: &str| {
            let mut labels = json!({
                "kubernetes.io/arch": arch, "beta.kubernetes.io/arch": arch, "karpenter.sh/capacity-type": capacity,
                "env": "prod", "example.com/gvisor": "true",
            });
            if of_karpenter {
                labels[KARPENTER_NODE_POOL] = if kind == 0 { "gpu" } else { "general" }.into();
            }
            worker(&format!("{name}-{kind}"))
                .with(json!({"metadata": {"labels": labels}}))
                .allocatable("nvidia.com/gpu", "1")
        };
        [
            // The names that sort first, so that no tie favours a usable node.
            new("a-tainted").zone("c").taint("dedicated", "others", "NoSchedule"),
            new("a-cordoned").zone("c").cordoned().taint("node.kubernetes.io/unschedulable", "", "NoSchedule"),
            new("usable-a").zone("a"),
            new("usable-b").zone("b"),
            new("usable-zoneless"),
        ]
    });
    of_kind.collect()
}

/// As a backup tool would create it again.
fn saved(pod: &Value, keeps_node: bool) -> Value {
    let [labels, annotations, namespace] = ["labels", "annotations", "namespace"].map(|it| &pod["metadata"][it]);
    let metadata = json!({"name": "restored", "namespace": namespace, "labels": labels, "annotations": annotations});
    let copy = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]});
    if keeps_node { copy } else { with(copy, json!({"spec": {"nodeName": null}})) }
}

#[test]
fn every_recipe_places_its_pods_on_an_untidy_cluster_and_they_can_be_restored_from_a_backup() {
    for recipe in recipes() {
        let (cluster, name) = (cluster(), recipe.file_name().unwrap().to_str().unwrap());
        let test = yaml(&std::fs::read_to_string(recipe.with_extension("test.yaml")).unwrap());
        cluster.create_all(nodes(std::fs::read_to_string(&recipe).unwrap().contains(KARPENTER_NODE_POOL)));
        for entry in test["rules"].as_array().unwrap() {
            match entry.as_str() {
                Some(file) => cluster.apply_example(file),
                None if entry["kind"] == "Namespace" => drop(cluster.apply(entry.clone())),
                None => {}
            }
        }
        cluster.sync_webhook();
        let placed = test["cases"].as_array().unwrap().iter().filter(|case| case["expect"]["fits"].is_array());
        // No driver here would serve a claim.
        let workloads = placed.map(|case| &case["workload"]).filter(|it| it["spec"]["resourceClaims"].is_null());
        let count: u64 = workloads.map(|it| cluster.create(it.clone())["spec"]["replicas"].as_u64().unwrap_or(1)).sum();
        assert!(count > 0, "the test of {name} places no pod");

        let pods = cluster.eventually(&format!("the {count} pods of {name} are bound"), || {
            let pods = cluster.list("Pod");
            let nodes: Vec<_> = pods.iter().map(node_of).collect();
            if nodes.iter().flatten().count() as u64 == count { Ok(pods) } else { Err(nodes) }
        });
        for (pod, keeps_node) in pods.iter().flat_map(|pod| [(pod, false), (pod, true)]) {
            let restored =
                cluster.dry_run(saved(pod, keeps_node)).unwrap_or_else(|error| panic!("{name}: {error}")).object;
            let fields = "nodeSelector affinity tolerations topologySpreadConstraints priority runtimeClassName";
            for field in fields.split(' ') {
                assert_eq!(restored["spec"][field], pod["spec"][field], "{field} under {name}");
            }
        }
    }
}
