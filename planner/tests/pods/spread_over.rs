//! `spreadOver`.

use super::*;

fn spreading() -> World {
    injecting(json!({"spreadOver": [{"topologyKey": "zone"}]}))
}

#[test]
fn it_selects_by_the_label_that_a_controller_gives_to_one_revision() {
    let labels = [
        ("ReplicaSet", "pod-template-hash"),
        ("ReplicaSet", "rollouts-pod-template-hash"),
        ("StatefulSet", "controller-revision-hash"),
        ("Job", "batch.kubernetes.io/controller-uid"),
    ];
    for (kind, key) in labels {
        let pod = merged(owned_by(kind, bare_pod()), json!({"metadata": {"labels": {key: "x1"}}}));
        let admitted = spreading().admit(&pod);
        let expected = json!([{
            "topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway", "nodeTaintsPolicy": "Honor",
            "labelSelector": {"matchLabels": {key: "x1"}},
        }]);
        assert_eq!(admitted["spec"]["topologySpreadConstraints"], expected);
        assert_eq!(admitted["metadata"]["labels"], pod["metadata"]["labels"]);
    }
}

#[test]
fn the_pods_of_any_other_owner_get_a_label_to_select_by_whatever_its_name() {
    for name in ["nightly".to_owned(), "x".repeat(200)] {
        let owner = json!({"apiVersion": "example.com/v1", "kind": "Workflow", "name": name, "controller": true});
        let admitted = spreading().admit(&json!({"metadata": {"ownerReferences": [owner]}, "spec": {}}));
        let labels = &admitted["metadata"]["labels"];
        let value = labels["kube-valet.io/owner"].as_str().unwrap();
        assert!(value == "workflow.nightly" || (name.len() > 63 && value.len() == 16), "{value}");
        assert_eq!(admitted["spec"]["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"], *labels);
    }
}

#[test]
fn a_bare_pod_has_nothing_to_spread_from() {
    assert_eq!(spreading().admit(&bare_pod())["spec"], json!({}));
}
