//! Most of a group's nodes are not Ready at once.

use serde_json::json;

use crate::story::*;

/// The pool `top` has the first ten of a hundred nodes, and `low` the next ten.
fn hundred(state: impl Fn(i64, Object) -> Object) -> Vec<Object> {
    let numbered = |number: i64| {
        let node = node(&format!("n{number:02}")).set("metadata.creationTimestamp", json!(at(-9999)));
        state(number, ["top", "low"].get(number as usize / 10).into_iter().fold(node, |node, pool| node.in_pool(pool)))
    };
    (0..100).map(numbered).collect()
}

fn two_pools() -> Object {
    pools(json!([{"name": "top", "numDesired": 10}, {"name": "low", "numDesired": 10}]))
}

#[test]
fn nodes_that_come_back_within_the_grace_of_each_other_move_nothing() {
    for (length, spacing) in [(130, 0.1), (130, 1.1), (7200, 1.1)] {
        // The members come back last.
        let back_at = |number: i64| length + ((99 - number) as f64 * spacing) as i64;
        for now in (0..length).step_by(100).chain(length..length + 250) {
            let state = |number, node: Object| {
                if now < back_at(number) { node.not_ready_since(0) } else { node.ready_since(back_at(number)) }
            };
            assert_eq!(cluster(two_pools(), hundred(state)).plan(now).writes, [], "{length} s, at {now}");
        }
    }
}

#[test]
fn a_member_that_does_not_come_back_is_replaced_a_grace_after_the_others_did() {
    let state = |number, node: Object| if number == 0 { node.not_ready_since(0) } else { node.ready_since(130) };
    let cluster = cluster(two_pools(), hundred(state));
    assert_eq!((cluster.plan(249).writes.len(), cluster.plan(249).again_at), (0, Some(at(250))));
    assert_eq!(made(&cluster.plan(250)), ["n00> NotReady", "n20>top Short"]);
}

#[test]
fn new_nodes_are_not_taken_for_ones_that_came_back() {
    let state = |number, node: Object| match number {
        0 => node.not_ready_since(0),
        1..30 => node,
        _ => node.set("metadata.creationTimestamp", json!(at(50))).ready_since(100),
    };
    assert_eq!(made(&cluster(two_pools(), hundred(state)).plan(120)), ["n00> NotReady", "n20>top Short"]);
}

#[test]
fn nodes_that_died_long_ago_delay_no_failover() {
    let state = |number, node: Object| match number {
        0 => node.not_ready_since(0),
        1..30 => node,
        _ => node.not_ready_since(-5000),
    };
    assert_eq!(made(&cluster(two_pools(), hundred(state)).plan(120)), ["n00> NotReady", "n20>top Short"]);
}

#[test]
fn in_a_long_outage_free_nodes_stand_in_and_are_given_up_afterwards() {
    let is_up = |number: i64| number == 10 || number >= 97;
    let mut cluster =
        cluster(two_pools(), hundred(|number, node| if is_up(number) { node } else { node.not_ready_since(0) }));
    let before = cluster.labels(KEY);
    assert_eq!(made(&cluster.step(719)), NOTHING);
    assert_eq!(made(&cluster.step(720)), ["n97>top Short", "n98>top Short", "n99>top Short"]);

    let back = hundred(|_, node| node.ready_since(5000)).into_iter().zip(0..).filter(|(_, number)| !is_up(*number));
    back.for_each(|(node, number)| cluster.nodes[number as usize] = node.view());
    cluster.step(5001);
    assert_eq!(cluster.labels(KEY), before);
}
