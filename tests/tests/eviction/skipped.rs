//! Pods that the chart's `webhook.objectSelector` leaves out.

use serde_json::{Value, json};
use valet_tests::{Options, group, pod, render_chart};

use crate::site::Site;
use crate::{text, with};

const WHY: &str = "its labels do not match managed in (yes) in webhook.objectSelector";

#[test]
fn a_skipped_pod_gets_no_rule_is_not_moved_and_needs_no_webhook() {
    let values = json!({"webhook": {"objectSelector": {"matchLabels": {"managed": "yes"}}}});
    let cluster = Options::new().kubelets().values(values.clone()).start();
    let site = Site::on(&cluster, "skip");
    let [managed, free] = [site.pod("managed").label("managed", "yes"), site.pod("free")];
    let pinned = free.clone().spec(json!({"nodeSelector": {"disk": "hdd"}}));
    let observer = site.run([managed.clone(), pinned].map(|pod| pod.workload("Deployment", 2)), 4);
    let name_of_free = || {
        let mut names = site.list_in("Pod", site.name).into_iter().map(|pod| text(&pod["metadata"]["name"]).to_owned());
        names.find(|name| name.starts_with("free")).unwrap()
    };
    assert!(
        site.ctl(&format!("explain {}", name_of_free())).success().contains(&format!("not called for this pod: {WHY}"))
    );

    let says = |kind: &str, name: &str, words: &str| {
        site.eventually(&format!("{name} says {words}"), || {
            let message = site.get(kind, name)["status"]["conditions"][0]["message"].clone();
            message.as_str().is_some_and(|it| it.ends_with(words)).then_some(()).ok_or(message.to_string())
        });
    };
    says("PodAssignmentRule", "skip/disk", "those that fail managed in (yes) in webhook.objectSelector");
    site.apply(with(site.rule("hdd"), json!({"spec": {"targetLabels": {"managed": "yes"}}})));
    says("PodAssignmentRule", "skip/disk", "the rule is valid");
    let pools = json!([{"name": "a", "access": "Exclusive"}]);
    site.create(group("closed", json!({"existingLabel": "tenant", "assignments": pools})));
    says("NodeAssignmentGroup", "closed", "do not keep out pods that fail managed in (yes) in webhook.objectSelector");

    let mutate = |pod: &valet_tests::PodBuilder| {
        let is_needed = |it: &Value| it["kind"] == "MutatingWebhookConfiguration";
        let objects = render_chart(&values).into_iter().filter(is_needed).chain([site.rule("ssd"), pod.clone().json()]);
        site.valetctl_with_input(&["mutate", "-f", "-", "--diff"], &String::from_iter(objects.map(|it| it.to_string())))
    };
    let [changed, unchanged] = [&managed, &free].map(mutate);
    assert!(changed.stdout.contains("ssd") && !unchanged.stdout.contains("ssd"), "{}", changed.stdout);
    assert!(unchanged.stderr.contains(WHY), "{}", unchanged.stderr);

    site.send_to("ssd");
    let drift = site.ctl("drift").stdout;
    assert!(drift.contains("deployment/managed") && !drift.contains("deployment/free"), "{drift}");
    site.evict(json!({}));
    site.assert_moves(&observer, 2);
    assert!(observer.removed().iter().all(|pod| pod["metadata"]["labels"]["managed"] == "yes"));

    site.webhook().kill();
    site.create(pod("during-the-outage"));
    assert!(site.dry_run(managed).unwrap_err().message.contains("failed calling webhook"));
}
