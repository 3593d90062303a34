//! What becomes of moves once they are recorded.

use serde_json::json;

use crate::model::{Cluster, deployment, surging};

#[test]
fn a_move_that_was_recorded_and_never_made_is_made_later_and_is_no_failure() {
    let mut cluster = Cluster::misplaced([deployment("a/web", 2)]);
    cluster.set_policy("all", json!({"replacementTimeoutSeconds": 1}));
    cluster.plan();
    cluster.wait(2);
    assert_eq!(cluster.plan().policies[0].moves.len(), 1);
    cluster.memory = Default::default();
    cluster.wait(30);
    assert_eq!((cluster.moves().len(), cluster.status("all").moving), (0, 1));
    cluster.wait(10);
    assert_eq!(cluster.round(), ["a/web"]);
    assert_eq!((cluster.status("all").moved, cluster.status("all").failed_moves.len()), (0, 0));
}

#[test]
fn a_quotas_refusal_fails_a_move_at_its_timeout_and_any_other_at_once() {
    for (answer, is_patient) in [("pods \"web\" is forbidden: exceeded quota: all", true), ("not today", false)] {
        let mut cluster = Cluster::misplaced([surging("a/web", 1)]);
        cluster.set_policy("all", json!({"replacementTimeoutSeconds": 30}));
        assert_eq!(cluster.moves(), ["a/web"]);
        cluster.workloads[0].refusal = Some(answer);
        cluster.wait(20);
        cluster.round();
        assert_eq!(cluster.status("all").failed_moves.is_empty(), is_patient, "{answer}");
        cluster.wait(20);
        cluster.round();
        assert_eq!(json!(cluster.status("all").failed_moves)[0]["failure"], "Refused", "{answer}");
    }
}

#[test]
fn failures_halt_a_namespace_then_all_and_an_edit_lifts_both() {
    let paths = ["a/1", "a/2", "b/1", "b/2", "c/1"];
    let mut cluster = Cluster::misplaced(paths.map(|path| deployment(path, 9)));
    let spec = json!({"maxFailures": 2, "replacementTimeoutSeconds": 30});
    cluster.set_policy("all", spec.clone());
    let mut fail = |workloads: [usize; 2]| {
        workloads.into_iter().for_each(|at| cluster.workloads[at].is_broken = true);
        for _ in 0..2 {
            cluster.moves();
            cluster.catch_up();
            cluster.wait(40);
        }
        (cluster.moves(), cluster.status("all").conditions[0].message.clone())
    };
    let (moves, message) = fail([0, 1]);
    assert_eq!(moves, ["c/1", "b/1", "b/2"]);
    assert!(message.starts_with("halted in a until"), "{message}");
    let (moves, message) = fail([2, 3]);
    assert!(moves.is_empty() && message.starts_with("halted everywhere until"), "{moves:?}: {message}");

    cluster.set_policy("all", spec);
    assert_eq!(cluster.moves(), ["c/1"], "the others are still short of a pod");
    assert!(cluster.summary("all").ends_with("NotWhole"), "{}", cluster.summary("all"));
}

#[test]
fn a_replacement_that_a_later_change_misplaces_is_no_failure() {
    let changes: [fn(&mut Cluster); 2] = [|it| it.send_to("hdd"), |it| it.set_disk(1, "hdd")];
    for change in changes {
        let machines = [("hdd", "a", 9), ("ssd", "a", 9), ("ssd", "a", 8)];
        let mut cluster = Cluster::new(&machines).misplacing([deployment("a/web", 2)]);
        cluster.set_policy("all", json!({}));
        assert_eq!(cluster.moves(), ["a/web"]);
        cluster.catch_up();
        change(&mut cluster);
        assert!(cluster.settle() > 0);
        assert_eq!(cluster.summary("all"), "Settled");
    }
}

#[test]
fn a_workload_that_is_scaled_to_zero_ends_its_move_and_its_failure() {
    for has_failed in [false, true] {
        let mut cluster = Cluster::misplaced([deployment("a/web", 2)]);
        cluster.workloads[0].is_broken = true;
        cluster.set_policy("all", json!({"replacementTimeoutSeconds": 30}));
        cluster.moves();
        cluster.catch_up();
        cluster.wait(if has_failed { 40 } else { 0 });
        cluster.round();
        assert_eq!(cluster.summary("all"), if has_failed { "Blocked: 1 Stopped" } else { "Moving" });
        cluster.workloads[0].replicas = 0;
        cluster.catch_up();
        cluster.round();
        assert_eq!(cluster.summary("all"), "Settled");
    }
}

#[test]
fn a_move_that_keeps_failing_is_undone_each_time_and_tried_ever_more_rarely_up_to_a_day() {
    let mut cluster = Cluster::misplaced([surging("a/web", 1)]);
    cluster.workloads[0].is_broken = true;
    cluster.set_policy("all", json!({"replacementTimeoutSeconds": 1, "maxFailures": 1}));
    let mut waits = Vec::new();
    for _ in 0..14 {
        assert_eq!(cluster.moves(), ["a/web"]);
        cluster.catch_up();
        cluster.wait(5);
        cluster.round();
        cluster.catch_up();
        assert_eq!((cluster.round().len(), cluster.pods.len(), cluster.ready(0)), (0, 1, 1));
        assert_eq!(cluster.summary("all"), "Halted: 1 Stopped");
        let retry_time: jiff::Timestamp =
            cluster.status("all").failed_moves[0].retry_time.as_ref().unwrap().parse().unwrap();
        waits.push(retry_time.duration_since(cluster.now).as_secs());
        cluster.now = retry_time;
        cluster.wait(-1);
    }
    assert_eq!((&waits[..4], &waits[11..]), (&[30, 60, 120, 240][..], &[61_440, 86_400, 86_400][..]));
    cluster.workloads[0].is_broken = false;
    cluster.settle();
    assert_eq!((cluster.summary("all"), cluster.status("all").moved), ("Settled".into(), 1));
}

#[test]
fn without_require_room_no_more_moves_wait_for_a_node_than_may_fail() {
    let workloads = ["a/1", "a/2", "b/1", "b/2"].map(|path| surging(path, 1));
    let mut cluster = Cluster::new(&[("hdd", "a", 9), ("ssd", "a", 0)]).misplacing(workloads);
    cluster.set_policy("all", json!({"requireRoom": false, "maxFailures": 2}));
    assert_eq!(cluster.moves(), ["a/1", "b/1"]);
    cluster.catch_up();
    assert_eq!((cluster.moves().len(), cluster.status("all").moving), (0, 2));
}
