//! A move that goes wrong is undone if it can be, and stops its workload.

use serde_json::json;
use valet_tests::group;

use crate::site::Site;
use crate::{POLICY, strict_budget, text, wait_ready};

#[test]
fn replacements_that_never_get_ready_halt_the_policy_until_they_recover() {
    let site = Site::new("bad-image");
    let app = |name| {
        site.pod(name).spec(json!({"containers": [{"name": "main", "image": "gone/app"}]})).workload("StatefulSet", 2)
    };
    let observer = site.run([app("a"), app("b"), site.pod("sound").label("late", "yes").workload("Deployment", 2)], 6);
    site.kubelets().break_image("gone/app");
    site.send_to("ssd");
    let early = json!({"matchExpressions": [{"key": "late", "operator": "DoesNotExist"}]});
    site.evict(json!({"targetSelector": early, "maxFailures": 2, "replacementTimeoutSeconds": 3}));
    site.wait_status("Halted", &[("Stopped", 2)]);

    // The sound workload comes under the policy only now, and without an edit of the policy.
    for pod in site.list_labelled("Pod", "late=yes") {
        site.patch("Pod", &site.path(text(&pod["metadata"]["name"])), json!({"metadata": {"labels": {"late": null}}}));
    }
    let status = site.wait_status("Halted", &[("Stopped", 2), ("Halted", 2)]);
    let message = "halted in bad-image until these recover or the spec is edited: bad-image/statefulset/";
    assert!(text(&status["conditions"][0]["message"]).starts_with(message), "{status}");
    assert_eq!(observer.removed().len(), 2);
    assert!(
        site.kubectl(&["describe", "-n", site.name, "statefulset/a"]).success().contains("did not get Ready in time")
    );

    site.kubelets().mend_image("gone/app");
    assert_eq!(site.wait_status("Settled", &[])["moved"], 4);
    observer.assert_no_outage();
}

#[test]
fn without_room_one_pod_goes_on_trial_for_an_autoscaler() {
    let site = Site::new("trial");
    let observer = site.run([site.pod("web").workload("StatefulSet", 3)], 3);
    site.create(group(site.name, json!({"existingLabel": "trial.test/pool", "assignments": [{"name": "spot"}]})));
    let scheduling = json!({"pools": [{"group": site.name, "assignments": ["spot"]}]});
    site.apply(valet_tests::rule(site.name, "disk", json!({"scheduling": scheduling})));
    site.evict(json!({}));
    site.assert_blocked(&observer, &[("EmptyPool", 3)]);
    let drift = site.ctl("drift -o json").json();
    assert_eq!(drift["misplaced"][0]["obstacle"]["deadEnd"], false);

    site.evict(json!({"requireRoom": false, "replacementTimeoutSeconds": 3}));
    site.wait_status("Blocked", &[("Stopped", 2)]);
    assert_eq!(observer.removed().len(), 1);
    site.create(site.node("spot", "ssd").label("trial.test/pool", "spot"));
    site.wait_status("Settled", &[]);
    observer.assert_no_outage();
}

#[test]
fn a_replacement_that_never_gets_ready_goes_and_the_old_pod_is_given_back() {
    let site = Site::new("never-ready");
    let observer = site.run([site.fragile_pod("web").workload("Deployment", 1), strict_budget(site.name, "web")], 1);
    let (before, old) = (site.pod_names(), site.list_in("Pod", site.name).remove(0));
    site.kubelets().break_image(&site.path("web"));
    site.send_to("ssd");
    site.evict(json!({"replacementTimeoutSeconds": 3}));
    let status = site.wait_status("Blocked", &[("Stopped", 1)]);
    assert_eq!((&status["failedMoves"][0]["failure"], &status["moved"]), (&json!("NotReady"), &json!(0)));
    site.wait_undone(&before);
    let back = site.list_in("Pod", site.name).remove(0);
    for field in ["labels", "annotations", "ownerReferences"] {
        assert_eq!(back["metadata"][field], old["metadata"][field]);
    }
    site.kubelets().mend_image(&site.path("web"));
    site.evict(json!({}));
    site.wait_status("Settled", &[]);
    observer.assert_never_short(&["web"]);
}

#[test]
fn a_replacement_that_the_scheduler_cannot_place_fails_at_once_in_its_words() {
    let site = Site::new("unplaceable");
    // Its gate keeps the replacement from the scheduler until its node is gone.
    let observer = site.run([site.pod("web").workload("Deployment", 1)], 1);
    let before = site.pod_names();
    site.send_to("ssd");
    let _holder = site.other_webhook_for(
        site.name,
        &[json!({"op": "add", "path": "/spec/schedulingGates", "value": [{"name": "a.test/wait"}]})],
    );
    site.evict(json!({}));
    let new = site.eventually("the replacement exists", || site.pod_names().difference(&before).next().cloned());
    site.patch("Node", &site.id("new"), json!({"spec": {"unschedulable": true}}));
    site.patch("Pod", &site.path(&new), json!({"spec": {"schedulingGates": null}}));
    let failed = site.wait_status("Blocked", &[("Stopped", 1)])["failedMoves"][0].take();
    assert!(
        failed["failure"] == "Unschedulable" && text(&failed["message"]).contains("nodes are available"),
        "{failed}"
    );
    site.eventually("an Event says so", || site.events("MoveFailed").concat().contains("nodes are available"));
    site.wait_undone(&before);
    observer.assert_never_short(&["web"]);
}

#[test]
fn while_spot_is_sold_out_no_pod_is_lost_and_a_fallback_is_no_move() {
    let site = Site::new("sold-out");
    let subsets = json!([
        {"name": "firm", "nodeSelector": {"disk": "hdd"}, "min": 1}, {"name": "spot", "nodeSelector": {"disk": "spot"}, "weight": 1},
    ]);
    let split = json!({"subsets": subsets, "fallbackSeconds": 1, "retrySeconds": 2});
    site.apply(valet_tests::rule(site.name, "disk", json!({"scheduling": {"split": split}})));
    site.sync_webhook();
    let observer = site.run([site.pod("web").workload("Deployment", 3)], 3);
    let before = site.pod_names();
    site.evict(json!({"requireRoom": false}));
    let status = site.eventually("the move has failed", || {
        Some(site.get(POLICY, site.name)["status"].take()).filter(|status| status["failedMoves"].is_array())
    });
    assert_eq!((&status["failedMoves"][0]["failure"], &status["moved"]), (&json!("NoBetter"), &json!(0)), "{status}");
    site.wait_undone(&before);
    observer.assert_never_short(&["web"]);
}

#[test]
fn a_pod_that_never_started_needs_no_whole_workload() {
    let site = Site::new("never-started");
    site.kubelets().withhold_image_on(&site.path("web"), &site.id("old"));
    site.create(site.fragile_pod("web").workload("Deployment", 2));
    site.eventually("both pods are bound", || {
        site.list_in("Pod", site.name).iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count() == 2
    });
    site.send_to("ssd");
    site.evict(json!({}));
    wait_ready(&site, site.name, 2);
}
