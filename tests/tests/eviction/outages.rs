//! Evictions while some part of valet, or of its set-up, is broken. These disturb a cluster, and so have their own.

use std::sync::Mutex;

use jiff::Timestamp;
use serde_json::{Value, json};
use valet_tests::{Cluster, Options, Program, render_chart, workload_of};

use crate::site::Site;
use crate::{POLICY, text};

fn alone(test: impl FnOnce(&Cluster)) {
    static CLUSTER: Mutex<Option<Cluster>> = Mutex::new(None);
    let mut held = CLUSTER.lock().unwrap();
    // A test that fails takes the cluster with it.
    let cluster = held.take().unwrap_or_else(|| Options::new().kubelets().start());
    if let Err(panic) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(&cluster))) {
        drop(held);
        std::panic::resume_unwind(panic);
    }
    cluster.kubectl(&["delete", "pep", "--all"]).success();
    *held = Some(cluster);
}

#[test]
fn nothing_is_evicted_unless_the_api_server_reaches_the_webhook_for_the_pod() {
    alone(|cluster| {
        let site = Site::on(cluster, "unreachable");
        let observer = site.run([site.pod("web").workload("Deployment", 2)], 2);
        site.evict(json!({}));
        site.wait_status("Settled", &[]);
        let edit = |kind: &str, fields: Value| {
            let mut webhooks = site.get(kind, "valet")["webhooks"].take();
            let before = webhooks.clone();
            valet_tests::merge(&mut webhooks[0], fields);
            site.patch(kind, "valet", json!({"webhooks": webhooks}));
            move |site: &Site, kind: &str| drop(site.patch(kind, "valet", json!({"webhooks": before})))
        };
        let says = |reason: &str, words: &str| {
            site.eventually(words, || {
                text(&site.assert_blocked(&observer, &[(reason, 2)])["blocked"][0]["message"]).contains(words)
            });
        };
        let (mutating, validating) = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration");

        site.webhook().kill();
        site.patch("Node", &site.id("old"), json!({"metadata": {"labels": {"disk": "none"}}}));
        site.patch("Node", &site.id("new"), json!({"metadata": {"labels": {"disk": "hdd"}}}));
        says("WebhookUnavailable", "failed calling webhook");

        let restore = edit(validating, json!({"failurePolicy": "Ignore"}));
        says("WebhookUnavailable", "was not called");
        let register = edit(mutating, json!({"rules": []}));
        restore(&site, validating);
        site.webhook().start_again();
        says("WebhookUnavailable", "is not registered for pods");

        let rules =
            json!([{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}]);
        drop(edit(mutating, json!({"rules": rules, "namespaceSelector": {"matchLabels": {"edited": "by-hand"}}})));
        says("OutOfScope", "selectors leave the pod out");

        register(&site, mutating);
        site.assert_moves(&observer, 2);
    });
}

#[test]
fn nothing_is_evicted_without_the_rights_or_while_a_list_is_missing() {
    alone(|cluster| {
        let site = Site::on(cluster, "rights");
        let observer = site.run([site.pod("web").workload("Deployment", 2)], 2);
        site.send_to("ssd");
        let rules = |values: Value| {
            let is_it = |it: &Value| it["kind"] == "ClusterRole" && it["metadata"]["name"] == "valet-controller";
            render_chart(&values).into_iter().find(is_it).unwrap()["rules"].take()
        };
        let grant = |rules: Value| drop(site.patch("ClusterRole", "valet-controller", json!({"rules": rules})));

        grant(rules(json!({"controller": {"movePods": false}})));
        site.controller().restart();
        site.evict(json!({}));
        let status = site.assert_blocked(&observer, &[]);
        assert!(text(&status["conditions"][0]["message"]).contains("controller.movePods"), "{status}");

        let all = rules(json!({}));
        grant(all.as_array().unwrap().iter().filter(|rule| rule["apiGroups"][0] != "policy").cloned().collect());
        site.eventually("the status names what cannot be listed", || {
            text(&site.assert_blocked(&observer, &[])["conditions"][0]["message"]).contains("list poddisruptionbudgets")
        });

        grant(all);
        site.assert_moves(&observer, 2);
    });
}

#[test]
fn another_webhook_that_undoes_the_affinity_is_found_out_by_the_dry_run_or_else_by_one_move() {
    alone(|cluster| {
        let site = Site::on(cluster, "undone");
        site.patch(
            "Node",
            &site.id("new"),
            json!({"spec": {"taints": [{"key": "last", "effect": "PreferNoSchedule"}]}}),
        );
        let observer = site.run([site.pod("web").workload("Deployment", 3)], 3);
        let other = site.other_webhook(&[json!({"op": "add", "path": "/spec/affinity", "value": {}})]);
        site.send_to("ssd");
        site.evict(json!({}));
        site.assert_blocked(&observer, &[("WouldReturn", 3)]);
        drop(other);

        // This one leaves a dry run's pod as it is.
        let ungated = json!({"op": "add", "path": "/spec/schedulingGates", "value": []});
        let other = site.other_webhook_when(
            "!request.dryRun",
            &[json!({"op": "add", "path": "/spec/affinity", "value": {}}), ungated],
        );
        site.send_to("sdd");
        site.send_to("ssd");
        let status = site.wait_status("Blocked", &[("Stopped", 3)]);
        assert_eq!(status["failedMoves"][0]["failure"], "MisplacedAgain");

        // The stop is in the status, so a new leader keeps it.
        site.controller().restart();
        let stopped =
            || site.controller().metric("valet_blocked_pods", &[("policy", site.name), ("reason", "Stopped")]);
        site.eventually("the new leader has judged the pods", || stopped() == Some(3.0));
        observer.assert_never_short(&["web"]);

        drop(other);
        site.evict(json!({"maxFailures": 5}));
        assert_eq!(site.wait_status("Settled", &[])["moved"], 3);
    });
}

#[test]
fn after_kill_9_the_next_leader_keeps_the_pace_and_one_pod_for_each_workload() {
    let cluster = Options::new().kubelets().controllers(2).start();
    let site = Site::on(&cluster, "killed");
    let slow = site.pod("a-slow").spec(json!({"containers": [{"name": "main", "image": "slow/app"}]}));
    let observer = site.run([slow.workload("StatefulSet", 2), site.pod("quick").workload("Deployment", 4)], 6);
    site.kubelets().break_image("slow/app");
    site.send_to("ssd");
    site.evict(json!({"maxPerMinute": 3}));
    let status = || site.get(POLICY, site.name)["status"].take();
    site.eventually("the pace is spent, and one move is under way", || status()["moved"] == 2);
    let (first_move, leads) =
        (status()["recentMoves"][0]["time"].take(), |it: &Program| it.metric("valet_leader", &[]) == Some(1.0));
    let (leader, next): (Vec<_>, Vec<_>) = site.controllers().into_iter().partition(leads);
    leader[0].kill();

    next[0].wait_until("leads", || leads(&next[0]));
    site.eventually("the next leader moves a pod", || observer.removed().len() > 3);
    let since_first = Timestamp::now().duration_since(text(&first_move).parse().unwrap());
    assert!(since_first.as_secs() >= 59, "the fourth move came {since_first:#} after the first");
    site.eventually("the quick workload has moved", || status()["moved"] == 4);
    let slow = observer.removed().iter().filter(|pod| workload_of(pod) == "killed/a-slow").count();
    assert_eq!((slow, &status()["activeMoves"][0]["workload"]), (1, &json!("statefulset/a-slow")));

    site.kubelets().mend_image("slow/app");
    site.assert_moves(&observer, 6);
    observer.assert_no_outage();
}
