//! An eviction from a node that is being drained waits for the pod's replacement, and every other passes.

use serde_json::{Value, json};
use valet_tests::{Cluster, Observer, Options, bound_claim};

use crate::site::Site;
use crate::{POLICY, deny_unless, name_of, strict_budget, text, wait_ready, with};

/// Runs the workloads on the node `old`, with no rule, under a policy for drains.
pub fn run(site: &Site, objects: impl IntoIterator<Item = Value>, pods: usize, spec: Value) -> Observer {
    let observer = site.run(objects, pods);
    site.delete("PodAssignmentRule", &site.path("disk"));
    site.evict(with(json!({"moveFor": ["Drains"]}), spec));
    site.eventually("the policy has a status", || site.get(POLICY, site.name)["status"].is_object());
    site.sync_webhook();
    site.webhook().wait_until("knows of a leader", || site.webhook().metric("valet_webhook_gating", &[]) == Some(1.0));
    observer
}

fn cordon(site: &Site, node: &str, is_cordoned: bool) {
    site.patch("Node", &site.id(node), json!({"spec": {"unschedulable": is_cordoned}}));
}

fn pod_of(site: &Site, workload: &str) -> String {
    site.pod_names().into_iter().find(|name| name.starts_with(&format!("{workload}-"))).unwrap()
}

/// Whether valet holds it. Any other refusal fails the test.
#[track_caller]
fn is_held(site: &Site, pod: &str) -> bool {
    let Err(failure) = site.ask_to_evict(pod, json!({})) else { return false };
    assert!(failure.code == 429 && failure.message.contains("valet starts this pod's replacement first"), "{failure}");
    true
}

/// One pod whose replacement will never be Ready, on a cordoned node. Returns its name.
fn stuck(site: &Site, spec: Value) -> (String, Observer) {
    let observer = run(site, [site.fragile_pod("web").workload("Deployment", 1)], 1, spec);
    site.kubelets().break_image(&site.path("web"));
    cordon(site, "old", true);
    (pod_of(site, "web"), observer)
}

#[test]
fn kubectl_drain_takes_no_pod_before_its_replacement_is_available_whatever_a_policy_would_wait_for() {
    let site = Site::new("drain");
    let wishes = site
        .pod("wishes")
        .annotation("kube-valet.io/do-not-evict", "true")
        .spec(json!({"volumes": [{"name": "a", "emptyDir": {}}]}));
    let slow = with(site.pod("slow").workload("Deployment", 1), json!({"spec": {"minReadySeconds": 3}}));
    let objects = [
        site.pod("one").workload("Deployment", 1),
        strict_budget(site.name, "one"),
        wishes.workload("Deployment", 2),
        slow,
    ];
    let shut = json!([{"days": ["Mon"], "from": "00:00", "to": "00:01", "timeZone": "Pacific/Kiritimati"}]);
    let observer = run(&site, objects, 4, json!({"afterSeconds": 9999, "maxPerMinute": 1, "windows": shut}));
    let output = site.kubectl(&["drain", &site.id("old"), "--delete-emptydir-data", "--timeout=2m"]);
    assert!(output.code == 0 && output.stderr.contains("valet starts this pod's replacement first"), "{output:?}");
    observer.assert_never_short(&["one", "wishes", "slow"]);
    assert_eq!(site.nodes_in_use(), ["new".to_owned()].into());
    site.eventually("the moves are counted", || site.wait_status("Settled", &[])["moved"] == 4);
    assert!(site.events("MovedByPlacement").iter().all(|message| message.contains("(Drains) on drain-old")));
}

#[test]
fn an_eviction_from_a_node_that_nobody_drains_passes_and_a_cordon_alone_moves_nothing() {
    let site = Site::new("undrained");
    let observer = run(&site, [site.pod("web").workload("Deployment", 2)], 2, json!({}));
    assert!(!is_held(&site, &pod_of(&site, "web")));
    wait_ready(&site, site.name, 2);
    cordon(&site, "old", true);
    let pod = site.list_in("Pod", site.name).into_iter().find(|pod| pod["spec"]["nodeName"] == site.id("old")).unwrap();
    site.ask_to_evict(name_of(&pod), json!({"deleteOptions": {"dryRun": ["All"]}})).unwrap();
    site.kubectl(&["drain", &site.id("old"), "--dry-run=server"]).success();
    site.evict(json!({"moveFor": ["Drains"], "maxFailures": 9}));
    assert_eq!(site.wait_status("Settled", &[])["moved"], 0);
    assert_eq!(observer.removed().len(), 1);
    assert!(!site.get("ConfigMap", "valet-system/valet-drains")["data"].to_string().contains(site.name));
}

#[test]
fn an_eviction_passes_at_once_for_a_pod_that_cannot_be_replaced_first() {
    let site = Site::new("no-surge");
    site.create_all(bound_claim(site.name, "data", ("site", site.name)));
    let claim = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let one = |name| site.pod(name).workload("Deployment", 1);
    let objects = [
        site.pod("db").workload("StatefulSet", 1),
        with(one("recreated"), json!({"spec": {"strategy": {"type": "Recreate"}}})),
        site.pod("claimed").spec(claim).workload("Deployment", 1),
        one("sick"),
        one("refused"),
    ];
    run(&site, objects, 5, json!({}));
    site.patch_status(
        "Pod",
        &site.path(&pod_of(&site, "sick")),
        json!({"conditions": [{"type": "Ready", "status": "False"}]}),
    );
    cordon(&site, "old", true);
    deny_unless(&site, "pods", "object.metadata.?labels.orValue({})[?'workload-name'].orValue('refused') != 'refused'");
    for workload in ["db", "recreated", "sick"] {
        assert!(!is_held(&site, &pod_of(&site, workload)), "{workload}");
    }
    // For these the webhook waits a moment for the controller, and a busy machine may need a second ask.
    for pod in ["claimed", "refused"].map(|workload| pod_of(&site, workload)) {
        site.eventually("the eviction passes", || !is_held(&site, &pod));
    }
    assert_eq!(site.events("MovedByPlacement"), Vec::<String>::new());
}

#[test]
fn an_eviction_passes_at_once_on_a_node_that_has_no_time() {
    let notice =
        json!({"spec": {"taints": [{"key": "aws-node-termination-handler/spot-itn", "effect": "NoSchedule"}]}});
    let site = Site::new("notice");
    let (pod, _) = stuck(&site, json!({}));
    site.patch("Node", &site.id("old"), notice);
    assert!(!is_held(&site, &pod));

    let site = Site::new("not-ready");
    let (pod, _) = stuck(&site, json!({}));
    site.patch_status("Node", &site.id("old"), valet_tests::node("").ready(false).json()["status"].take());
    assert!(!is_held(&site, &pod));
}

#[test]
fn under_audit_an_eviction_passes_and_the_status_counts_what_would_be_replaced() {
    let site = Site::new("drain-audit");
    let (pod, _) = stuck(&site, json!({"action": "Audit"}));
    site.eventually("the pod is counted", || {
        site.wait_status("Audit", &[])["reasons"] == json!([{"reason": "Drains", "count": 1}])
    });
    assert!(!is_held(&site, &pod));
}

#[test]
fn no_tenant_holds_a_node_beyond_its_time() {
    let site = Site::new("hold");
    let (pod, _) = stuck(&site, json!({"drainHoldSeconds": 6}));
    assert!(is_held(&site, &pod));
    site.eventually("the move has begun", || site.replaced_pods().len() == 1);
    let forged = json!({"kube-valet.io/replaced": "{\"time\": \"2100-01-01T00:00:00Z\"}", "karpenter.sh/do-not-disrupt": "true"});
    site.patch(
        "Pod",
        &site.path(&pod),
        json!({"metadata": {"annotations": forged, "labels": {"pod-template-hash": "x"}}}),
    );
    site.eventually("the eviction passes", || !is_held(&site, &pod));

    let site = Site::new("hold-over");
    let (pod, _) = stuck(&site, json!({"drainHoldSeconds": 2}));
    site.create(
        site.pod("late")
            .spec(json!({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"disk": "hdd"}}))
            .workload("Deployment", 1),
    );
    assert!(is_held(&site, &pod));
    site.eventually("the eviction passes", || !is_held(&site, &pod));
    assert!(!is_held(&site, &pod_of(&site, "late")), "the time is the node's, and not each pod's");
}

#[test]
fn a_spot_node_is_held_for_thirty_seconds_at_most_and_an_autoscalers_taint_is_a_drain() {
    let site = Site::new("spot");
    let (pod, _) = stuck(&site, json!({"drainHoldSeconds": 3600}));
    let spec = json!({"unschedulable": false, "taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]});
    site.patch(
        "Node",
        &site.id("old"),
        json!({"metadata": {"labels": {"karpenter.sh/capacity-type": "spot"}}, "spec": spec}),
    );
    let message = site.ask_to_evict(&pod, json!({})).unwrap_err().message;
    let seconds: u32 = message.trim_end_matches(" s").rsplit(' ').next().unwrap().parse().unwrap();
    assert!((20..=31).contains(&seconds), "{message}");
}

#[test]
fn a_pending_replacement_is_waited_for_and_max_surge_bounds_the_moves() {
    let site = Site::new("no-spare");
    let observer = run(&site, [site.pod("web").workload("Deployment", 3)], 3, json!({}));
    ["old", "new"].into_iter().for_each(|node| cordon(&site, node, true));
    let mut pods = Vec::from_iter(site.pod_names());
    assert!(pods.iter().all(|pod| is_held(&site, pod)));
    let status = site.eventually("all are counted", || {
        Some(site.wait_status("Moving", &[])).filter(|it| it["reasons"][0]["count"] == 3)
    });
    site.eventually("one replacement is unschedulable", || {
        site.list_in("Pod", site.name)
            .iter()
            .filter(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
            .count()
            == 1
    });
    assert_eq!((&status["moving"], site.replaced_pods().len()), (&json!(1), 1));
    site.create(site.node("added", "ssd"));
    site.eventually("every eviction has passed", || {
        pods.retain(|pod| is_held(&site, pod));
        pods.is_empty()
    });
    observer.assert_never_short(&["web"]);
}

#[test]
fn a_move_that_fails_lets_the_eviction_pass_and_halts_nothing() {
    let site = Site::new("drain-fails");
    let (pod, _) = stuck(&site, json!({"replacementTimeoutSeconds": 2, "maxFailures": 1}));
    assert!(is_held(&site, &pod));
    site.eventually("the eviction passes", || !is_held(&site, &pod));
    assert_eq!(site.wait_status("Settled", &[])["failedMoves"], Value::Null);
    site.eventually("an Event says why", || site.events("MoveFailed").concat().contains("did not get Ready in time"));
}

#[test]
fn an_uncordon_undoes_the_move() {
    let site = Site::new("uncordon");
    let (pod, observer) = stuck(&site, json!({}));
    assert!(is_held(&site, &pod));
    site.eventually("the replacement exists", || site.pod_names().len() == 2);
    cordon(&site, "old", false);
    site.wait_undone(&[pod].into());
    observer.assert_never_short(&["web"]);
    site.eventually("the record has gone", || {
        !site.get("ConfigMap", "valet-system/valet-drains")["data"].to_string().contains(site.name)
    });
}

#[test]
fn valet_evicts_nothing_for_an_asker_that_gives_up() {
    let site = Site::new("gives-up");
    let observer = run(&site, [site.pod("web").workload("Deployment", 1)], 1, json!({}));
    cordon(&site, "old", true);
    let pod = pod_of(&site, "web");
    assert!(is_held(&site, &pod));
    wait_ready(&site, site.name, 2);
    site.wait_undone(&[pod].into());
    observer.assert_never_short(&["web"]);
}

#[test]
fn an_eviction_passes_while_any_part_of_valet_is_missing() {
    let cluster: Cluster = Options::new().kubelets().start();
    let site = Site::on(&cluster, "parts");
    let names = ["held", "unrecorded", "leaderless", "down"];
    run(&site, names.map(|name| site.fragile_pod(name).workload("Deployment", 1)), 4, json!({}));
    names.iter().for_each(|name| site.kubelets().break_image(&site.path(name)));
    let [held, unrecorded, leaderless, down] = names.map(|name| pod_of(&site, name));
    cordon(&site, "old", true);
    assert!(is_held(&site, &held));

    site.patch("ConfigMap", "valet-system/valet-drains", json!({"immutable": true}));
    assert!(!is_held(&site, &unrecorded));
    site.delete("ConfigMap", "valet-system/valet-drains");
    site.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "valet-system", "name": "valet-drains"}}));
    assert!(is_held(&site, &held));

    site.controller().stop();
    site.webhook().wait_until("knows of no leader", || site.webhook().metric("valet_webhook_gating", &[]) == Some(0.0));
    assert!(!is_held(&site, &leaderless));
    site.webhook().kill();
    assert!(!is_held(&site, &down));

    let webhooks = site.get("ValidatingWebhookConfiguration", "valet")["webhooks"].take();
    let own =
        webhooks.as_array().unwrap().iter().find(|webhook| text(&webhook["name"]).starts_with("evictions")).unwrap();
    assert!(
        own["namespaceSelector"]["matchExpressions"][0]["values"].as_array().unwrap().contains(&json!("valet-system"))
    );
}

#[test]
fn valets_own_eviction_from_a_cordoned_node_passes() {
    let site = Site::new("own");
    let observer = site.run([site.pod("web").workload("Deployment", 1)], 1);
    cordon(&site, "old", true);
    site.send_to("ssd");
    site.evict(json!({"moveFor": ["Rules", "Drains"]}));
    site.assert_moves(&observer, 1);
    assert!(site.events("MovedByPlacement").iter().all(|message| message.contains("(Rules)")));
}

#[test]
fn a_replacement_spares_an_empty_node_while_an_autoscaler_removes_its_own() {
    let site = Site::new("shrinks");
    run(&site, [site.pod("web").workload("Deployment", 1)], 1, json!({}));
    let pod = pod_of(&site, "web");
    site.create_all([
        site.node("empty", "ssd").json(),
        site.pod("other").request("cpu", "4").on_node(&site.id("new")).json(),
    ]);
    wait_ready(&site, site.name, 2);
    let taint = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"});
    site.patch("Node", &site.id("old"), json!({"spec": {"taints": [taint]}}));
    site.eventually("the eviction passes", || !is_held(&site, &pod));
    assert_eq!(site.nodes_in_use(), ["new".to_owned()].into());
}
