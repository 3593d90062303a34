//! A move that goes wrong is the last of its workload.

use serde_json::json;
use valet_tests::group;

use crate::site::Site;
use crate::text;

#[test]
fn replacements_that_never_get_ready_halt_the_policy_until_they_recover() {
    let site = Site::new("bad-image");
    let app = |name| {
        site.pod(name).spec(json!({"containers": [{"name": "main", "image": "gone/app"}]})).workload("Deployment", 2)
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
    let message = "halted in bad-image until these recover or the spec is edited: bad-image/deployment/";
    assert!(text(&status["conditions"][0]["message"]).starts_with(message), "{status}");
    assert_eq!(observer.removed().len(), 2);
    assert!(
        site.kubectl(&["describe", "-n", site.name, "deployment/a"]).success().contains("did not get Ready in time")
    );

    site.kubelets().mend_image("gone/app");
    assert_eq!(site.wait_status("Settled", &[])["moved"], 4);
    observer.assert_no_outage();
}

#[test]
fn without_room_one_pod_goes_on_trial_for_an_autoscaler() {
    let site = Site::new("trial");
    let observer = site.run([site.pod("web").workload("Deployment", 3)], 3);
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
