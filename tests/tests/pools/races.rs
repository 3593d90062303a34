//! The controller among other writers.

use serde_json::{Value, json};
use valet_api::keys::assignment_key;

use crate::site::*;

/// As a well-behaved controller would: by the version that it read.
fn add_taint(site: &Site, node: &str, key: &str) {
    site.eventually("the taint is added", || {
        let mut read = site.get("Node", node);
        let mut taints = read["spec"]["taints"].as_array().cloned().unwrap_or_default();
        taints.push(json!({"key": key, "effect": "PreferNoSchedule"}));
        let version = read["metadata"]["resourceVersion"].take();
        site.try_patch("Node", node, json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}}))
    });
}

fn pool(num: usize, effect: &str) -> Value {
    let pool = json!({"name": "p", "numDesired": num, "mode": "LabelAndTaint", "taintEffect": effect});
    json!({"maxMovesPerMinute": 0, "assignments": [pool]})
}

#[test]
fn a_taint_that_another_controller_adds_at_the_same_moment_is_never_lost() {
    let site = Site::alone("contended");
    site.add_nodes("abc");
    let conflicts = || site.controller().metric("valet_node_writes_total", &[("outcome", "conflict")]).unwrap();
    let (start, mut added) = (conflicts(), 0);
    site.eventually("the two have collided several times", || {
        std::thread::scope(|scope| {
            scope.spawn(|| site.set_group(pool(3, ["NoSchedule", "PreferNoSchedule"][added / 10 % 2])));
            for node in ["a", "b", "c"].map(|name| site.id(name)) {
                let site = &site;
                scope.spawn(move || (added..added + 10).for_each(|at| add_taint(site, &node, &format!("other/t{at}"))));
            }
        });
        added += 10;
        conflicts() >= start + 3.0
    });
    site.wait_reason("Satisfied");
    for node in site.nodes() {
        let (ours, theirs): (Vec<_>, Vec<_>) = taints(&node).into_iter().partition(|it| it.starts_with(&site.key()));
        assert_eq!((ours.len(), theirs.len()), (1, added));
    }
}

#[test]
fn a_pool_never_has_more_nodes_than_it_wants_while_better_ones_keep_arriving() {
    let site = Site::new("arriving");
    let recording = site.record();
    site.set_group(pool(12, "NoSchedule"));
    site.wait_reason("NotEnoughNodes");
    // Each newcomer sorts first, so a plan from a cache that lacks the last write would pick it too.
    for name in (10..50).rev() {
        site.create(site.node(&name.to_string()));
    }
    site.wait_reason("Satisfied");
    site.wait_caught_up();
    let states = recording.states();
    assert_eq!(states.iter().map(|nodes| members(nodes, &site.key(), "p")).max(), Some(12));
    assert_eq!(states.len(), 40 + 12);
}

#[test]
fn two_groups_on_the_same_nodes_never_undo_each_others_writes() {
    let site = Site::new("shared");
    site.add_nodes("abcdef");
    let recording = site.record();
    let groups = ["shared-one", "shared-two"];
    std::thread::scope(|scope| {
        for name in groups {
            let site = &site;
            scope.spawn(move || {
                for size in 1..=6 {
                    site.set_named_group(name, pool(size, "NoSchedule"));
                    wait_reason(site, GROUP, name, "Satisfied");
                }
            });
        }
    });
    let states = recording.states();
    for key in groups.map(assignment_key) {
        let taint = format!("{key}=p:NoSchedule");
        assert!(states.iter().flatten().all(|node| label(node, &key).is_some() == taints(node).contains(&taint)));
        let sizes: Vec<_> = states.iter().map(|nodes| members(nodes, &key, "p")).collect();
        assert!(sizes.is_sorted() && sizes.last() == Some(&6), "{sizes:?}");
    }
}
