//! A split never stalls a rollout, and what a workload has learned outlasts its revision.

use serde_json::{Value, json};
use valet_tests::{Options, text, with};

use crate::history::History;
use crate::site::{Site, spot_with_a_floor, subset};
use crate::{is_gated, subset_of};

fn capped(firm: u32) -> Value {
    json!({"subsets": [subset("firm", json!({"min": firm, "max": firm})), subset("cheap", json!({"weight": 1}))]})
}

#[test]
fn a_rollout_ends_on_its_split_where_the_old_revision_fills_a_subsets_nodes() {
    for (name, firm, replicas) in [("full-floor", 2, 3), ("full-floors", 3, 10)] {
        let site = Site::new(name, &["firm", "cheap"]);
        site.patch_status("Node", &site.node_name("firm"), json!({"allocatable": {"cpu": format!("{}m", 250 * firm)}}));
        site.split(capped(firm));
        site.create(site.pod("web").request("cpu", "250m").workload("Deployment", replicas));
        let expected = [("firm", firm as usize), ("cheap", (replicas - firm) as usize)];
        site.wait_for("web", &expected);
        for image in ["second", "third"] {
            site.roll("web", image);
            site.wait_for("web", &expected);
        }
    }
}

#[test]
fn a_rollout_ends_where_every_pod_belongs_in_the_full_subset_and_a_policy_brings_the_last_one_back() {
    let site = Site::new("all-full", &["firm", "cheap"]);
    site.patch_status("Node", &site.node_name("firm"), json!({"allocatable": {"cpu": "500m"}}));
    site.split(capped(2));
    site.evict(json!({}));
    site.create(site.pod("web").request("cpu", "250m").workload("Deployment", 2));
    site.wait_for("web", &[("firm", 2)]);
    site.roll("web", "second");
    site.wait_for("web", &[("firm", 2)]);
}

#[test]
fn the_revisions_of_any_owner_share_what_they_shun() {
    let site = Site::new("argo", &["on-demand"]);
    site.split(spot_with_a_floor(json!({"fallbackSeconds": 1})));
    let rollout = site
        .create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": site.name, "name": "app"}}));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "app", "uid": rollout["metadata"]["uid"], "controller": true});
    let revision =
        |name: &str| with(site.pod(name).workload("ReplicaSet", 4), json!({"metadata": {"ownerReferences": [owner]}}));
    site.create(revision("stable"));
    site.wait_for("stable", &[("on-demand", 4)]);
    let history = History::start(&site);
    site.create(revision("canary"));
    site.wait_for("canary", &[("on-demand", 4)]);
    assert!(history.seen().pods.values().all(|(pod, _)| subset_of(pod) != "spot"));
    site.eventually("the status names the owner", || site.status()["shunned"][0]["workload"] == "configmap/app");
}

#[test]
fn a_stateful_sets_floor_begins_at_its_first_ordinal() {
    let site = Site::new("late-ordinals", &["on-demand", "spot"]);
    site.split(spot_with_a_floor(json!({})));
    site.create(with(site.pod("db").workload("StatefulSet", 3), json!({"spec": {"ordinals": {"start": 16_383}}})));
    let pods = site.wait_for("db", &[("on-demand", 2), ("spot", 1)]);
    assert_eq!(Vec::from_iter(pods.iter().map(subset_of)), ["on-demand", "on-demand", "spot"]);
}

#[test]
fn no_other_admission_plugin_keeps_a_pod_gated_through_valets_own_policy() {
    let cluster =
        Options::new().kubelets().api_server_args(&["--enable-admission-plugins=ExtendedResourceToleration"]).start();
    let site = Site::on(&cluster, "plugins", &["spot"]);
    site.create(site.node("on-demand").allocatable("example.com/gpu", "8"));
    site.split(spot_with_a_floor(json!({})));
    site.patch(
        "PodAssignmentRule",
        &site.path("split"),
        json!({"spec": {"scheduling": {"mergeStrategy": "OverwriteAll"}}}),
    );
    site.sync_webhook();
    let _other = site.other_webhook_when("request.operation == 'UPDATE'", &[]);
    site.create(site.pod("gpu").request("example.com/gpu", "1").workload("Deployment", 1));
    let pod = site.wait_for("gpu", &[("on-demand", 1)]).remove(0);
    assert!(
        !is_gated(&pod) && text(&pod["metadata"]["labels"]["second"]) == "yes" && subset_of(&pod) == "on-demand",
        "{pod}"
    );
    assert!(pod["spec"]["tolerations"].to_string().contains("example.com/gpu"), "{pod}");
}
