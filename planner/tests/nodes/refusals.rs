//! Nodes that refuse writes.

use serde_json::json;
use valet_planner::pools::NodeWrite;

use crate::story::*;

fn sized(num: u32) -> Object {
    pools(json!([{"name": "p", "numDesired": num}]))
}

fn refusing(mut cluster: Cluster, names: &str) -> Cluster {
    names.chars().for_each(|name| _ = cluster.unwritable.failed(&name.to_string(), at(0)));
    cluster
}

fn names(writes: &[NodeWrite]) -> String {
    writes.iter().map(|write| &*write.node).collect()
}

#[test]
fn another_node_takes_the_place_and_the_status_names_the_one_that_refuses() {
    let mut cluster = refusing(cluster(sized(1), nodes("abc")), "a");
    assert_eq!(made(&cluster.step(0)), ["b>p Short"]);
    let later = cluster.step(5);
    assert_eq!((later.writes.len(), message(&later)), (0, "every pool has its nodes; refusing writes: a"));
    assert_eq!(later.again_at, Some(at(61)), "when it is forgotten");
}

#[test]
fn a_higher_pool_takes_from_a_lower_rather_than_wait_for_a_node_that_refuses() {
    let group = pools(json!([{"name": "top", "numDesired": 1}, {"name": "p", "numDesired": 1}]));
    let plan = refusing(cluster(group, [node("a"), node("b").in_pool("p")]), "a").plan(0);
    assert_eq!(names(&plan.writes), "b");
}

#[test]
fn in_a_shrink_the_others_leave_and_get_all_of_the_pace() {
    let members = || nodes("abcdef").into_iter().map(|node| node.in_pool("p"));
    for (size, now) in [(2, 0), (2, 30), (0, 0), (0, 30)] {
        let group = sized(size).set("spec.maxMovesPerMinute", 4);
        assert_eq!(names(&refusing(cluster(group, members()), "ab").plan(now).writes), "cdef", "{size} at {now}");
    }
}

#[test]
fn a_member_is_given_up_only_after_its_replacement_was_written() {
    let failing = || cluster(sized(1), [node("a").in_pool("p").cordoned(), node("b")]);
    let mut plan = failing().plan(0);
    let first = plan.next_writes(&[]);
    assert_eq!(names(&first), "b");
    assert_eq!(names(&plan.clone().next_writes(&first)), "");
    assert_eq!(names(&plan.next_writes(&[])), "a");

    assert_eq!(names(&refusing(failing(), "b").plan(0).writes), "");
    assert_eq!(names(&refusing(failing(), "b").plan(1).writes), "b");
}
