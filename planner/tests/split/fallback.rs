//! Subsets that take no pod.

use serde_json::{Value, json};
use valet_planner::split::Depth;

use crate::model::{Cluster, merged, records, spot_with_a_floor};

fn without_spot(split: Value) -> Cluster {
    let mut cluster = Cluster::new(merged(split, json!({"fallbackSeconds": 60, "retrySeconds": 600})));
    cluster.full.insert("spot".into());
    cluster
}

#[test]
fn waiting_pods_fall_back_after_their_time_and_new_ones_shun_the_subset() {
    let mut cluster = without_spot(spot_with_a_floor());
    assert_eq!(cluster.settle_at(10), [3, 7]);
    cluster.wait(59);
    assert_eq!(cluster.settle(), (0, 0));
    cluster.wait(1);
    assert_eq!(cluster.settle(), (7, 7));
    assert_eq!(cluster.settle_at(20), [20, 0]);
    assert_eq!(cluster.policies_look_again_at(), Some(cluster.now + jiff::SignedDuration::from_secs(600)));
}

#[test]
fn a_broken_subset_is_tried_with_one_pod_in_each_retry_and_with_all_once_that_is_bound() {
    let mut cluster = without_spot(spot_with_a_floor());
    cluster.settle_at(10);
    let mut tried = Vec::new();
    for minute in 1..=30 {
        cluster.wait(60);
        let waiting = cluster.settle_at(10 + 2 * minute)[1];
        tried.extend((waiting > 0 && minute > 1).then_some((minute, waiting)));
    }
    assert_eq!(tried, [(12, 1), (23, 1)]);

    cluster.full.clear();
    cluster.wait(600);
    assert_eq!(cluster.settle_at(75)[1], 1);
    assert_eq!(cluster.settle_at(80)[1], 6);
}

#[test]
fn pods_stay_when_no_other_subset_may_take_them() {
    let mut cluster = without_spot(json!({"subsets": [{"name": "spot", "weight": 1}, {"name": "reserved", "max": 2}]}));
    cluster.settle_at(5);
    for evictions in [2, 0, 0] {
        cluster.wait(700);
        assert_eq!((cluster.settle().1, cluster.counts()), (evictions, vec![3, 2]));
    }
}

#[test]
fn an_ordered_fallback_goes_on_to_the_third_subset() {
    let mut cluster =
        without_spot(json!({"subsets": [{"name": "spot", "weight": 1}, {"name": "second"}, {"name": "third"}]}));
    cluster.full.insert("second".into());
    for counts in [[4, 0, 0], [0, 4, 0], [0, 0, 4], [0, 0, 4]] {
        assert_eq!(cluster.settle_at(4), counts);
        cluster.wait(60);
    }
}

#[test]
fn without_fallback_seconds_a_pod_waits_for_its_subset() {
    let mut cluster = Cluster::new(spot_with_a_floor());
    cluster.full.insert("spot".into());
    cluster.settle_at(10);
    cluster.wait(100_000);
    assert_eq!((cluster.settle(), cluster.counts()), ((0, 0), vec![3, 7]));
}

#[test]
fn bare_pods_and_a_jobs_only_prefer_their_subset_and_are_never_evicted() {
    let job = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "j", "controller": true}]);
    for owners in [job, Value::Null] {
        let mut cluster = without_spot(json!({"subsets": [{"name": "spot", "weight": 1}, {"name": "on-demand"}]}));
        cluster.template["metadata"]["ownerReferences"] = owners;
        assert_eq!(cluster.settle_at(2), [2, 0]);
        assert!(cluster.pods.iter().all(|pod| pod["spec"]["nodeName"] == "on-demand"));

        cluster.full.insert("on-demand".into());
        cluster.settle_at(4);
        cluster.wait(100_000);
        assert_eq!(cluster.settle(), (0, 0));
    }
}

#[test]
fn a_pod_that_waits_for_its_victim_to_stop_does_not_fall_back() {
    let mut cluster = Cluster::new(merged(spot_with_a_floor(), json!({"fallbackSeconds": 5})));
    cluster.template["spec"]["priority"] = 100.into();
    cluster.full.insert("spot".into());
    cluster.settle_at(3);
    cluster.pods[2]["status"]["nominatedNodeName"] = "spot".into();
    let metadata =
        json!({"namespace": "other", "name": "victim", "uid": "victim", "deletionTimestamp": "2030-01-01T00:00:00Z"});
    let victim = json!({"metadata": metadata, "spec": {"nodeName": "spot"}});
    for (others, evictions) in [(vec![victim], 0), (Vec::new(), 1)] {
        let seen = records(&[cluster.pods.clone(), others].concat());
        cluster.plan(&seen, Depth::Everything, usize::MAX);
        cluster.wait(60);
        assert_eq!(cluster.plan(&seen, Depth::Everything, usize::MAX).1.len(), evictions);
    }
}
