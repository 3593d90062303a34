//! What must cause no write, and no plan.

use serde_json::json;
use valet_tests::Options;

use crate::site::*;

#[test]
fn a_restart_on_a_settled_cluster_writes_no_node_and_no_status() {
    let site = Site::alone("settled");
    site.create_all(["x1", "x2", "y1", "y2", "z1", "z2"].map(|name| site.node(name).zone(&name[..1])));
    site.create(site.pod("work").request("cpu", "1").on_node(&site.id("x1")));
    let pool =
        json!({"name": "p", "numDesired": 2, "mode": "LabelAndTaint", "spreadBy": "topology.kubernetes.io/zone"});
    site.set_group(json!({"assignments": [pool], "defaultAssignment": {"name": "rest", "schedulingMode": "PackLeft"}}));
    site.wait_reason("Satisfied");
    site.eventually("the pod is counted", || {
        site.labels("nag.packleft.scheduling.kube-valet.io/settled").contains("Use")
    });
    site.wait_caught_up();
    let state = || (site.versions(), site.get(GROUP, site.name));
    let before = state();

    site.controller().restart();
    let packed = [("node_assignment_group", site.name)];
    site.eventually("it has planned with pods", || {
        site.controller().metric("kubevalet_packleft_full_percent", &packed)
    });
    site.wait_caught_up();
    assert_eq!(state(), before);
}

#[test]
fn pods_are_watched_only_when_needed_and_neither_heartbeats_nor_idle_pod_updates_cause_a_plan() {
    // A cluster of its own, since anything else that happens would be planned for.
    let cluster = Options::new().without_webhook().start();
    let controller = cluster.controller();
    let plans = || controller.metric("valet_plans_total", &[]).unwrap();
    let pod = valet_tests::pod("work").request("cpu", "2").on_node("a");
    cluster.create_all([valet_tests::node("a").label("pool", "p").json(), pod.json()]);
    cluster.create(valet_tests::group("g", json!({"existingLabel": "pool", "assignments": [{"name": "p"}]})));
    wait_reason(&cluster, GROUP, "g", "Satisfied");
    assert_eq!(controller.metric("valet_watch_lists_total", &[("resource", "pods")]), None);

    cluster.create(valet_tests::group(
        "packed",
        json!({"defaultAssignment": {"name": "p", "schedulingMode": "PackLeft"}}),
    ));
    let wait_fullness = |expected: f64| {
        let fullness = || controller.metric("kubevalet_packleft_full_percent", &[]);
        cluster.eventually("the fullness is known", || equal(fullness(), Some(expected)));
    };
    wait_fullness(0.25);
    let before = plans();
    for beat in 0..100 {
        let time = format!("21{beat:02}-01-01T00:00:00Z");
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": time});
        cluster.patch_status("Node", "a", json!({"conditions": [ready]}));
        cluster.patch_status("Pod", "work", json!({"phase": "Running", "message": time}));
        cluster.patch("Pod", "work", json!({"metadata": {"labels": {"beat": beat.to_string()}}}));
    }
    // Both watches deliver in order: once these two changes show, all of the above has been seen.
    cluster.patch_status("Node", "a", json!({"allocatable": {"cpu": "4"}}));
    wait_fullness(0.5);
    cluster.delete("Pod", "work");
    wait_fullness(0.0);
    // One for each of those two, and up to two that follow the last write and may have come after `before`.
    assert!(plans() - before <= 4.0, "{} plans", plans() - before);
    assert!(controller.metric("valet_node_writes_total", &[]) <= Some(2.0));
}
