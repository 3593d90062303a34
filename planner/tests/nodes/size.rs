//! How many nodes a pool gets, and what the status says of that.

use serde_json::json;

use crate::story::*;

#[test]
fn the_size_is_the_larger_of_number_and_percentage_but_no_more_than_the_maximum() {
    for (num, percent, max, size) in [
        (0, 0, 9, 0),
        (2, 0, 9, 2),
        (0, 1, 9, 1),
        (0, 49, 9, 4),
        (3, 20, 9, 3),
        (1, 20, 9, 2),
        (5, 90, 3, 3),
        (5, 0, 0, 0),
    ] {
        let pool = json!([{"name": "p", "numDesired": num, "percentDesired": percent, "maxDesired": max}]);
        assert_eq!(cluster(pools(pool), nodes("abcdefghij")).moves().len(), size, "{num} {percent}% {max}");
    }
}

#[test]
fn capacity_takes_only_nodes_that_add_to_what_is_missing() {
    let group = pools(json!([{"name": "p", "numDesired": 1, "capacityDesired": {"example.com/gpu": "8"}}]));
    let gpus = ["b", "c", "d"].map(|name| node(name).offering("example.com/gpu", "4"));
    assert_eq!(cluster(group, nodes("a").into_iter().chain(gpus)).moves(), ["b>p Short", "c>p Short"]);
}

#[test]
fn capacity_is_exact_to_the_last_unit() {
    let wanting = |cpu| cluster(pools(json!([{"name": "p", "capacityDesired": {"cpu": cpu}}])), nodes("abc"));
    assert_eq!(wanting("20").moves().len(), 2);
    assert_eq!(wanting("20000000001n").moves().len(), 3);
}

#[test]
fn a_large_newcomer_makes_small_members_surplus() {
    let group = pools(json!([{"name": "p", "capacityDesired": {"cpu": 64}}]));
    let nodes = [node("a").in_pool("p"), node("b"), node("c").offering("cpu", "64")];
    assert_eq!(cluster(group, nodes).moves(), ["a> Surplus", "c>p Short"]);
}

#[test]
fn a_pool_at_its_maximum_is_not_short_of_capacity() {
    let group = pools(json!([{"name": "p", "capacityDesired": {"cpu": "64"}, "maxDesired": 1}]));
    let plan = cluster(group, [node("a").in_pool("p"), node("b")]).plan(0);
    assert_eq!((plan.writes.len(), reason(&plan)), (0, "Satisfied"));
}

#[test]
fn the_status_follows_the_pools_from_moving_to_short() {
    let assignments = json!([{"name": "p", "numDesired": 1}, {"name": "q", "numDesired": 3}]);
    let group = pools(assignments).set("spec.defaultAssignment.name", "rest");
    let mut cluster = cluster(group, [node("a"), node("b"), node("c").cordoned()]);
    let first = cluster.step(0);
    assert_eq!((reason(&first), &*first.groups[0].status.summary), ("Moving", "p=0/1,q=0/3,rest=0/1"));

    let status = cluster.step(5).groups.remove(0).status;
    assert_eq!(
        json!(status),
        json!({
            "observedGeneration": 3, "numMatched": 3, "heedsAutoscalers": true, "summary": "p=1/1,q=1/3,rest=1/1",
            "assignments": [
                {"name": "p", "desired": 1, "current": 1, "available": 1},
                {"name": "q", "desired": 3, "current": 1, "available": 1},
                {"name": "rest", "desired": 1, "current": 1, "available": 0},
            ],
            "conditions": [{
                "type": "Ready", "status": "False", "reason": "NotEnoughNodes", "message": "q can have 1 of 3 nodes",
                "lastTransitionTime": at(0), "observedGeneration": 3,
            }],
        })
    );
    assert_eq!(cluster.plan(500).groups[0].status, status);
}

#[test]
fn a_group_with_an_existing_label_is_counted_and_never_written() {
    let group = pools(json!([{"name": "gpu"}])).set("spec.existingLabel", "pool");
    let nodes = [
        node("a").label("pool", "gpu"),
        node("b").label("pool", "gpu").cordoned(),
        node("c").label("pool", "x"),
        node("d"),
    ];
    let cluster = cluster(group.clone(), nodes.clone());
    let plan = cluster.plan(0);
    let status = &plan.groups[0].status;
    assert_eq!((status.num_matched, &*status.summary, status.assignments[0].available), (3, "gpu=2/2", 1));
    assert_eq!((plan.writes.len(), reason(&plan), cluster.groups[0].finalizers_to_hold()), (0, "Satisfied", None));

    let deleted = crate::story::cluster(group.set("metadata.deletionTimestamp", json!(at(0))), nodes).plan(0);
    assert!(deleted.writes.is_empty() && deleted.groups[0].finished);
}

#[test]
fn a_pool_is_as_full_as_its_scarcest_resource() {
    let gpus = ["a", "b"].map(|name| node(name).in_pool("p").offering("example.com/gpu", "6"));
    let training = |node| pod("1").set("spec.overhead", json!({"example.com/gpu": "6"})).on(node);
    let plan = cluster(pools(json!([{"name": "p", "numDesired": 2}])), gpus).running(["a", "b"].map(training)).plan(0);
    let scarcest = &plan.groups[0].fullness[0].scarcest;
    assert_eq!((&*scarcest.resource, scarcest.fullness.ratio()), ("example.com/gpu", 1.0));
}
