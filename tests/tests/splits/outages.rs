//! No pod stays gated for lack of a controller or of its rights. These disturb a cluster, and so have their own.

use serde_json::{Value, json};
use valet_tests::{Cluster, Options, is_ready, text};

use crate::site::{Site, spot_with_a_floor};
use crate::{is_gated, subset_of};

fn splitting<'a>(cluster: &'a Cluster, name: &'static str) -> Site<'a> {
    let site = Site::on(cluster, name, &["on-demand", "spot", "outside"]);
    site.split(spot_with_a_floor(json!({})));
    site
}

/// Creates a Deployment while the controller is dead and its Lease still runs.
fn gate_three(site: &Site) -> Vec<Value> {
    site.create(site.pod("web").workload("Deployment", 3));
    site.eventually("three pods are gated", || {
        Some(site.pods("web")).filter(|pods| pods.iter().filter(|it| is_gated(it)).count() == 3)
    })
}

#[track_caller]
fn wait_ready_in_the_union(site: &Site, count: usize) {
    let pods = site.eventually(&format!("{count} pods are Ready"), || {
        Some(site.pods("web").into_iter().filter(is_ready).collect::<Vec<_>>()).filter(|pods| pods.len() == count)
    });
    assert!(pods.iter().all(|pod| subset_of(pod).is_empty() && crate::kind_of(pod) != "outside"), "{pods:?}");
}

#[test]
fn deployments_scale_up_without_a_controller_and_no_gate_outlasts_its_return_or_a_cleanup() {
    let cluster = Options::new().kubelets().start();
    let [waits, freed, ruleless, removed] =
        ["waits", "freed", "ruleless", "removed"].map(|name| splitting(&cluster, name));
    cluster.controller().kill();
    let [_, pods, _] = [&waits, &freed, &ruleless].map(gate_three);
    cluster.delete("PodAssignmentRule", &ruleless.path("split"));

    let explained = freed.ctl(&format!("explain {}", text(&pods[0]["metadata"]["name"]))).stdout;
    assert!(explained.contains("waits for the controller to give it a subset"), "{explained}");
    assert!(freed.ctl("ungate --dry-run").stdout.ends_with("Would lift the gate of 3 pods.\n"));
    assert!(freed.ctl("ungate").success().ends_with("Lifted the gate of 3 pods.\n"));
    wait_ready_in_the_union(&freed, 3);

    cluster.eventually("the Lease has expired", || cluster.webhook().metric("valet_webhook_gating", &[]) == Some(0.0));
    waits.scale("Deployment", "web", 5);
    wait_ready_in_the_union(&waits, 2);

    cluster.controller().start_again();
    wait_ready_in_the_union(&ruleless, 3);
    cluster.eventually("every pod is Ready", || cluster.list("Pod").iter().all(is_ready));
    waits.scale("Deployment", "web", 10);
    waits.wait_for("web", &[("on-demand", 3), ("spot", 7)]);

    cluster.controller().kill();
    gate_three(&removed);
    assert!(cluster.valetctl(&["cleanup", "--yes"]).success().contains("and 3 pods"));
    wait_ready_in_the_union(&removed, 3);
}

#[test]
fn without_the_rights_no_pod_is_gated_and_the_status_says_so() {
    let cluster = Options::new().kubelets().values(json!({"controller": {"movePods": false}})).start();
    let site = Site::on(&cluster, "rights", &["on-demand", "spot", "outside"]);
    site.create(site.rule(spot_with_a_floor(json!({}))));
    site.eventually("the status names the value", || {
        let condition = site.status()["conditions"][0].clone();
        condition["reason"] == "NoRights" && text(&condition["message"]).contains("controller.movePods")
    });
    site.sync_webhook();
    site.create(site.pod("web").workload("Deployment", 3));
    wait_ready_in_the_union(&site, 3);
}

#[test]
fn a_controller_that_holds_no_election_splits_too() {
    let cluster = Options::new().kubelets().controller_args(&["--leader-elect=false"]).start();
    let site = splitting(&cluster, "alone");
    site.create(site.pod("web").workload("Deployment", 10));
    site.wait_for("web", &[("on-demand", 3), ("spot", 7)]);
}
