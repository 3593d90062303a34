//! Whoever would refuse a replacement or an eviction, no workload loses a pod for it.

use serde_json::{Value, json};
use valet_tests::Observer;

use crate::site::Site;
use crate::{POLICY, deny_unless, text, with};

/// A Deployment and a StatefulSet of two pods each.
fn run_both(site: &Site) -> Observer {
    let sized = |name| site.pod(name).request("cpu", "1");
    site.run([sized("web").workload("Deployment", 2), sized("db").workload("StatefulSet", 2)], 4)
}

fn core_object(site: &Site, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": site.name, "name": "limits"}, "spec": spec})
}

fn set_quota(site: &Site, pods: &str) {
    site.apply(core_object(site, "ResourceQuota", json!({"hard": {"pods": pods}})));
    site.eventually("the quota has been counted", || {
        let status = site.get("ResourceQuota", &site.path("limits"))["status"].take();
        status["hard"]["pods"] == pods && status["used"]["pods"].is_string()
    });
}

#[track_caller]
fn assert_refused(name: &'static str, words: &str, refuse: impl FnOnce(&Site)) {
    let site = Site::new(name);
    run_both(&site);
    refuse(&site);
    site.eventually("new pods are refused", || site.dry_run(site.pod("probe").request("cpu", "1")).is_err());
    let observer = Observer::start(&site, Some(name));
    site.send_to("ssd");
    site.evict(json!({}));
    let status = site.assert_blocked(&observer, &[("ReplacementRefused", 4)]);
    assert!(text(&status["blocked"][0]["message"]).contains(words), "{status}");
    assert_eq!(site.pod_names().len(), 4);
}

#[test]
fn pod_security_would_refuse_the_replacement() {
    assert_refused("security", "violates PodSecurity", |site| {
        site.patch(
            "Namespace",
            site.name,
            json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
        );
    });
}

#[test]
fn a_lowered_quota_would_refuse_the_replacement() {
    assert_refused("lowered", "exceeded quota", |site| set_quota(site, "2"));
}

#[test]
fn a_limit_range_would_refuse_the_replacement() {
    assert_refused("limited", "cpu", |site| {
        site.create(core_object(
            site,
            "LimitRange",
            json!({"limits": [{"type": "Container", "max": {"cpu": "500m"}}]}),
        ));
    });
}

#[test]
fn an_admission_policy_would_refuse_the_replacement() {
    assert_refused("banned", "not during the sale", |site| deny_unless(site, "pods", "false"));
}

#[test]
fn under_a_full_quota_pods_are_evicted_first_and_an_only_replica_stays() {
    let site = Site::new("full-quota");
    let observer = site.run([site.pod("web").workload("Deployment", 2), site.pod("one").workload("Deployment", 1)], 3);
    set_quota(&site, "3");
    site.send_to("ssd");
    site.evict(json!({}));
    let status = site.wait_status("Blocked", &[("SingleReplica", 1)]);
    assert!(status["moved"] == 2 && text(&status["blocked"][0]["message"]).contains("a quota"), "{status}");
    observer.assert_no_outage();
}

#[test]
fn deployments_take_turns_at_a_quota_with_room_for_one_more_pod() {
    let site = Site::new("one-more");
    let observer = site.run(["a", "b"].map(|name| site.pod(name).workload("Deployment", 1)), 2);
    set_quota(&site, "3");
    site.send_to("ssd");
    site.evict(json!({}));
    site.assert_moves(&observer, 2);
    observer.assert_never_short(&["a", "b"]);
}

#[test]
fn a_refusal_that_no_dry_run_shows_fails_the_move_at_once() {
    let site = Site::new("late-refusal");
    let observer = run_both(&site);
    deny_unless(&site, "pods", "request.dryRun");
    site.send_to("ssd");
    site.evict(json!({"maxFailures": 2}));
    let status = site.wait_status("Halted", &[("Stopped", 3)]);
    let failed = status["failedMoves"].as_array().unwrap();
    assert!(
        failed.iter().all(|record| record["failure"] == "Refused") && status.to_string().contains("sale"),
        "{status}"
    );
    site.eventually("an Event says so", || site.events("MoveFailed").concat().contains("not during the sale"));
    site.eventually("the pod is given back", || site.replaced_pods().is_empty());
    observer.assert_never_short(&["web"]);
    observer.assert_no_outage();
}

#[test]
fn an_old_pod_that_may_not_be_evicted_is_given_back() {
    let site = Site::new("kept");
    let observer = site.run([site.pod("web").workload("Deployment", 2)], 2);
    let before = site.pod_names();
    deny_unless(&site, "pods/eviction", "false");
    site.send_to("ssd");
    site.evict(json!({}));
    site.wait_status("Blocked", &[("EvictionRefused", 2)]);
    site.wait_undone(&before);
    observer.assert_never_short(&["web"]);
}

#[test]
fn an_eviction_that_another_webhook_refuses_uses_the_pace() {
    let site = Site::new("paced");
    let observer = site.run(["a", "b", "c", "d", "e"].map(|name| site.pod(name).workload("StatefulSet", 2)), 10);
    let refuser = site.eviction_refuser(site.name);
    site.send_to("ssd");
    site.evict(json!({"maxPerMinute": 1}));
    site.wait_status("Moving", &[("EvictionRefused", 2)]);
    // The pause after the refusal is over, and the minute is not.
    let status = site.wait_status("Moving", &[]);
    assert_eq!((refuser.asks(), &status["recentMoves"][0]["count"], observer.removed().len()), (1, &json!(1), 0));
}

#[test]
fn a_replacement_never_preempts_a_bystander() {
    let site = Site::new("preempts");
    site.create(json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": site.name}, "value": 1000}));
    site.create(site.pod(&site.id("bystander")).namespace("kube-system").request("cpu", "8").on_node(&site.id("new")));
    let high = site.pod("web").request("cpu", "1").spec(json!({"priorityClassName": site.name}));
    let observer = site.run([high.workload("Deployment", 2)], 2);
    site.send_to("ssd");
    site.evict(json!({"requireRoom": false}));
    site.assert_blocked(&observer, &[("WouldPreempt", 2)]);
}

#[test]
fn the_replica_sets_of_one_rollout_never_lose_a_pod_at_once() {
    let site = Site::new("canary");
    let rollout = site
        .create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": site.name, "name": "app"}}));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "app", "uid": rollout["metadata"]["uid"], "controller": true});
    let revision = |name: &str| {
        let own = json!({"selector": {"matchLabels": {"revision": name}}, "template": {"metadata": {"labels": {"revision": name}}}});
        with(
            site.pod("app").workload("ReplicaSet", 2),
            json!({"metadata": {"name": name, "ownerReferences": [owner]}, "spec": own}),
        )
    };
    let observer = site.run(["stable", "canary"].map(revision), 4);
    site.send_to("ssd");
    site.evict(json!({}));
    site.assert_moves(&observer, 4);
    assert_eq!(observer.fewest_ready("canary/app"), 3);
    assert_eq!(site.get(POLICY, site.name)["status"]["failedMoves"], Value::Null);
}
