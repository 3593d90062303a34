//! Which subset each pod gets.

use serde_json::{Value, json};
use valet_planner::catalog::{RuleId, Source};
use valet_planner::split::{Depth, WriteFailure};

use crate::model::{COST, Cluster, is_gated, merged, records, spot_with_a_floor, subset_of};

#[test]
fn the_floor_is_filled_first_and_the_split_holds_on_the_way_up_and_down() {
    let mut cluster = Cluster::new(spot_with_a_floor());
    let sizes = [(1, [1, 0]), (2, [2, 0]), (3, [2, 1]), (10, [3, 7]), (20, [6, 14]), (100, [50, 50])];
    for (replicas, counts) in sizes.iter().chain(sizes.iter().rev()) {
        assert_eq!(cluster.settle_at(*replicas), counts, "of {replicas}");
    }
}

#[test]
fn subsets_of_weight_zero_take_the_rest_in_order_and_beyond_every_max_a_pod_gets_the_union() {
    let subsets =
        json!([{"name": "c", "max": 2}, {"name": "a", "weight": 1, "max": 3}, {"name": "b", "min": 1, "max": 2}]);
    let mut cluster = Cluster::new(json!({"subsets": subsets}));
    cluster.settle_at(8);
    cluster.scale(8);
    assert_eq!(Vec::from_iter(cluster.pods.iter().map(subset_of)), ["b", "a", "a", "a", "c", "c", "b", ""]);
    assert!(!cluster.pods.iter().any(is_gated));
}

#[test]
fn a_tie_goes_to_the_earlier_subset() {
    let mut cluster = Cluster::new(json!({"subsets": [{"name": "b", "weight": 1}, {"name": "a", "weight": 1}]}));
    assert_eq!(cluster.settle_at(3), [2, 1]);
}

#[test]
fn a_subset_that_the_pods_own_constraints_rule_out_is_skipped() {
    let mut cluster = Cluster::new(spot_with_a_floor());
    cluster.template["spec"]["nodeSelector"] = json!({"kind": "spot"});
    assert_eq!(cluster.settle_at(4), [0, 4]);
}

#[test]
fn a_cost_that_the_pod_brought_is_kept() {
    let mut cluster = Cluster::new(spot_with_a_floor());
    cluster.template["metadata"]["annotations"] = json!({COST: "-7"});
    assert_eq!(cluster.settle_at(10), [3, 7]);
    assert!(cluster.pods.iter().all(|pod| pod["metadata"]["annotations"][COST] == "-7"));
}

#[test]
fn each_revision_is_split_by_itself() {
    let mut cluster = Cluster::new(spot_with_a_floor());
    cluster.settle_at(3);
    cluster.template["metadata"]["ownerReferences"][0]["uid"] = "next".into();
    assert_eq!(cluster.settle_at(6), [4, 2]);
}

#[test]
fn a_stateful_sets_pod_has_the_slot_of_its_ordinal_whatever_others_exist() {
    let mut cluster = Cluster::new(spot_with_a_floor());
    cluster.template["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet".into();
    for ordinal in ["2", "1", "3"] {
        cluster.create(json!({"metadata": {"labels": {"apps.kubernetes.io/pod-index": ordinal}}}));
    }
    assert!(cluster.plan(&records(&cluster.pods), Depth::Gates, 9).0.is_empty(), "they wait for their StatefulSet");
    cluster.wait(2);
    let (writes, _) = cluster.plan(&records(&cluster.pods), Depth::Gates, 9);
    assert_eq!(Vec::from_iter(writes.iter().flat_map(|it| &it.subset)), ["spot", "on-demand", "spot"]);
}

#[test]
fn no_slot_is_worked_out_for_an_ordinal_that_is_far_beyond_the_number_of_pods() {
    let mut cluster = Cluster::new(spot_with_a_floor());
    cluster.template["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet".into();
    cluster.create(json!({"metadata": {"labels": {"apps.kubernetes.io/pod-index": "16383"}}}));
    cluster.settle();
    cluster.wait(2);
    cluster.settle();
    assert_eq!(
        (cluster.counts(), &cluster.pods[0]["metadata"]["annotations"]["kube-valet.io/slot"]),
        (vec![1, 0], &json!("1"))
    );
}

#[test]
fn after_a_change_of_weights_scaling_down_approaches_the_new_split() {
    let weights = |a, b| json!({"subsets": [{"name": "a", "weight": a}, {"name": "b", "weight": b}]});
    let mut cluster = Cluster::new(weights(1, 1));
    assert_eq!(cluster.settle_at(12), [6, 6]);
    cluster.set_split(weights(1, 3));
    assert_eq!(cluster.settle_at(12), [6, 6]);
    assert_eq!(cluster.settle_at(8), [2, 6]);
    assert_eq!(cluster.settle_at(16), [4, 12]);
}

#[test]
fn a_gate_is_lifted_when_its_rule_has_gone_or_is_invalid() {
    let rule = Source::Rule(RuleId::new(None, "split"));
    for spec in [None, Some(json!({"scheduling": {"split": {"subsets": []}}}))] {
        let mut cluster = Cluster::new(spot_with_a_floor());
        cluster.scale(1);
        match spec {
            Some(spec) => cluster.catalog.apply(&rule, &spec),
            None => cluster.catalog.delete(&rule),
        }
        assert_eq!(cluster.settle(), (0, 0), "the rule may only be late");
        cluster.wait(2);
        assert_eq!(cluster.settle(), (1, 0));
        assert_eq!((is_gated(&cluster.pods[0]), subset_of(&cluster.pods[0])), (false, ""));
    }
}

#[test]
fn a_pod_that_may_not_be_narrowed_has_its_gate_lifted_all_the_same() {
    let mut cluster = Cluster::new(spot_with_a_floor());
    cluster.scale(1);
    let (writes, _) = cluster.plan(&records(&cluster.pods), Depth::Gates, 9);
    cluster.memory.failed(&writes[0], WriteFailure::Refused, cluster.now);
    cluster.settle();
    assert_eq!((is_gated(&cluster.pods[0]), &cluster.pods[0]["spec"]["nodeSelector"]), (false, &Value::Null));
}

#[test]
fn a_forged_label_does_not_change_where_a_bound_pod_counts() {
    let mut cluster = Cluster::new(spot_with_a_floor());
    cluster.settle_at(3);
    let spot = cluster.pods.iter().position(|pod| subset_of(pod) == "spot").unwrap();
    let forged =
        merged(cluster.pods[spot].clone(), json!({"metadata": {"labels": {"kube-valet.io/subset": "on-demand"}}}));
    cluster.pods[spot] = forged;
    cluster.settle_at(10);
    assert_eq!(cluster.pods.iter().filter(|pod| pod["spec"]["nodeName"] == "on-demand").count(), 3);
}
