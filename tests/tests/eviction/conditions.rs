//! Each condition of a move holds the pods back, and they go once it is met.

use serde_json::{Value, json};
use valet_client::MoveOutcome;
use valet_planner::cluster::Pod;
use valet_planner::moves::{self, DryRunAnswer, EvictionMemory, EvictionView, Move, Policy};
use valet_tests::{block_on, bound_claim, cluster_rule, group, policy};

use crate::site::Site;
use crate::{POLICY, apart, budget, deny_unless, operate, operators_pods, text, wait_ready, with, with_claims};

fn web(site: &Site, replicas: u32) -> Value {
    site.pod("web").request("cpu", "1").workload("Deployment", replicas)
}

#[test]
fn a_policy_only_audits_until_it_is_told_to_evict_and_each_move_is_an_event() {
    let site = Site::new("audit");
    let observer = site.run([web(&site, 2)], 2);
    site.send_to("ssd");
    let own = json!({"matchLabels": {"kubernetes.io/metadata.name": site.name}});
    let stored = site.create(policy(site.name, json!({"namespaceSelector": own})));
    assert_eq!((&stored["spec"]["action"], &stored["spec"]["afterSeconds"]), (&json!("Audit"), &json!(120)));
    site.eventually("both pods are counted", || site.wait_status("Audit", &[])["misplaced"] == 2);
    assert!(observer.removed().is_empty());

    site.evict(json!({}));
    site.assert_moves(&observer, 2);
    observer.assert_never_short(&["web"]);
    assert_eq!(site.get("Deployment", &site.path("web"))["metadata"]["generation"], 1);
    assert_eq!(site.nodes_in_use(), ["new".to_owned()].into());
    let events = site.list_in("Event", site.name).into_iter().filter(|event| event["reason"] == "MovedByPlacement");
    let mut events =
        Vec::from_iter(events.map(|it| (text(&it["involvedObject"]["kind"]).to_owned(), it["message"].clone())));
    events.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(Vec::from_iter(events.iter().map(|(kind, _)| kind)), ["Deployment", "Deployment", "Pod", "Pod"]);
    let expected = "(Rules) on audit-old for par/disk: it fails node affinity disk in (ssd), from par/disk";
    assert!(
        text(&events[0].1).starts_with("pep/audit evicted web-") && text(&events[0].1).ends_with(expected),
        "{events:?}"
    );
    let moved = || site.controller().metric("valet_moved_pods_total", &[("policy", site.name)]);
    site.eventually("the metric follows the status", || moved() == Some(2.0));
    assert!(site.kubectl(&["get", "pep", site.name]).success().contains("Settled"));
}

#[test]
fn nothing_is_evicted_from_a_namespace_for_which_the_webhook_is_not_called() {
    let site = Site::new("scope");
    let observer = site.run([web(&site, 2)], 2);
    site.patch("Namespace", site.name, json!({"metadata": {"labels": {"kube-valet.io/ignore": "true"}}}));
    let pool = json!({"name": "other", "mode": "LabelAndTaint"});
    site.create(group(
        site.name,
        json!({"targetLabels": {"site": site.name, "disk": "hdd"}, "defaultAssignment": pool}),
    ));
    site.evict(json!({}));
    site.assert_blocked(&observer, &[("OutOfScope", 2)]);
}

/// Plans as the controller would, from the cluster as it is now.
pub fn planned_move(site: &Site) -> Move {
    let (client, namespace) = (site.valet_client(), site.name);
    let policy = Policy::compile("test", &json!({"action": "Evict", "afterSeconds": 0}));
    let mut memory = EvictionMemory::default();
    site.eventually("a move is due", || {
        let client = client.clone();
        let (state, webhook) = block_on(async move {
            let (mut state, _) = client.rules(Some(namespace)).await.unwrap();
            client.load_rest(&mut state, Some(namespace)).await.unwrap();
            (state, client.probe_webhook(namespace).await)
        });
        let wanted = |pod: &Pod| pod.class.namespace == namespace;
        let view = EvictionView::new(&state, jiff::Timestamp::now());
        for dry_run in moves::plan(view, &[&policy], &wanted, &webhook, &mut memory).dry_runs {
            memory.answered(&dry_run, DryRunAnswer::NotAllowed, view.now);
        }
        moves::plan(view, &[&policy], &wanted, &webhook, &mut memory).policies[0].moves.pop()
    })
}

#[test]
fn a_move_is_not_made_if_the_pod_its_node_or_its_workload_has_changed_since_the_plan() {
    let site = Site::new("stale");
    let observer = site.run([site.pod("db").workload("StatefulSet", 2)], 2);
    site.send_to("ssd");
    let make = |planned: Move| {
        let client = site.valet_client();
        block_on(async move { client.move_pod(&planned, "a test").await })
    };
    let label = |disk: &str| drop(site.patch("Node", &site.id("old"), json!({"metadata": {"labels": {"disk": disk}}})));
    let scale =
        |replicas: u32| drop(site.patch("StatefulSet", &site.path("db"), json!({"spec": {"replicas": replicas}})));

    let planned = planned_move(&site);
    label("ssd");
    assert!(matches!(make(planned.clone()), MoveOutcome::Outdated));
    label("hdd");
    scale(3);
    assert!(matches!(make(planned), MoveOutcome::Outdated));
    assert!(observer.removed().is_empty());

    // The successor has the name of the pod that was to be moved.
    let planned = planned_move(&site);
    site.delete("Pod", &site.path(&planned.pod.name));
    wait_ready(&site, site.name, 3);
    assert!(matches!(make(planned), MoveOutcome::Outdated));
    assert!(matches!(make(planned_move(&site)), MoveOutcome::Made));
    site.eventually("the deletion and one eviction are seen", || observer.removed().len() == 2);
}

#[test]
fn nothing_is_evicted_whose_replacement_would_be_refused_or_would_come_back() {
    let site = Site::new("refused");
    let pinned = site.pod("pinned").on_node(&site.id("old")).workload("Deployment", 2);
    let observer = site.run([site.pod("web").label("needs", "label").workload("Deployment", 2), pinned], 4);
    site.send_to("ssd");
    let scheduling = json!({"nodeSelectorFromNamespace": {"team": "no-such-label"}});
    site.create(cluster_rule(site.name, json!({"targetLabels": {"needs": "label"}, "scheduling": scheduling})));
    let on_ssd = json!({"nodeSelector": {"disk": "ssd"}});
    let enforced = json!({"enforced": true, "targetLabels": {"workload-name": "pinned"}, "scheduling": on_ssd});
    site.create(cluster_rule("pinned", enforced));
    site.evict(json!({}));
    site.assert_blocked(&observer, &[("ReplacementRefused", 2), ("WouldReturn", 2)]);
}

#[test]
fn nothing_is_evicted_whose_replacement_fits_no_node() {
    let site = Site::new("fit");
    site.create_all(["data-db-0", "data-db-1"].into_iter().flat_map(|it| bound_claim(site.name, it, ("disk", "hdd"))));
    let observer = site.run([web(&site, 2), with_claims(site.pod("db").workload("StatefulSet", 2))], 4);
    site.send_to("sdd");
    site.evict(json!({}));
    site.assert_blocked(&observer, &[("NoNode", 4)]);

    let taint = |taints: Value| drop(site.patch("Node", &site.id("new"), json!({"spec": {"taints": taints}})));
    taint(json!([{"key": "foreign", "effect": "NoSchedule"}]));
    site.send_to("ssd");
    site.evict(json!({"maxFailures": 4}));
    site.assert_blocked(&observer, &[("NoNode", 4)]);

    let filler = site.pod("filler").namespace("kube-system").request("cpu", "7500m").on_node(&site.id("new"));
    site.create(filler);
    site.eventually("the filler runs", || valet_tests::is_ready(&site.get("Pod", "kube-system/filler")));
    taint(Value::Null);
    site.assert_blocked(&observer, &[("NoRoom", 2), ("Volume", 2)]);

    site.delete("Pod", "kube-system/filler");
    site.eventually("web has moved", || site.wait_status("Blocked", &[("Volume", 2)])["moved"] == 2);
    observer.assert_no_outage();
}

#[test]
fn moves_under_way_count_toward_room_and_anti_affinity() {
    let site = Site::new("counted");
    site.create(site.node("older", "hdd"));
    let big = |name| site.pod(name).request("cpu", "3").workload("Deployment", 2);
    let apart = site.pod("apart").spec(apart("apart", "kubernetes.io/hostname")).workload("Deployment", 2);
    site.patch_status("Node", &site.id("new"), json!({"allocatable": {"cpu": "4"}}));
    let observer = site.run([big("one"), big("two"), apart], 6);
    site.send_to("ssd");
    site.evict(json!({}));
    // The new node has room for one big pod, and takes one pod that wants to be apart.
    assert_eq!(site.wait_status("Blocked", &[("NoRoom", 4)])["moved"], 2);
    wait_ready(&site, site.name, 6);
    assert_eq!(observer.removed().len(), 2);
}

#[test]
fn a_node_that_an_elastic_pool_may_take_counts_as_room_and_pack_left_is_no_obstacle() {
    let site = Site::new("elastic");
    site.create(site.node("newer", "ssd"));
    let observer = site.run([site.pod("web").request("cpu", "3").workload("Deployment", 2)], 2);
    for name in ["new", "newer"] {
        site.patch_status("Node", &site.id(name), json!({"allocatable": {"cpu": "4"}}));
    }
    let pool = json!({"name": "p", "numDesired": 0, "maxDesired": 2, "elastic": {}, "schedulingMode": "PackLeft"});
    site.create(group(site.name, json!({"targetLabels": {"site": site.name, "disk": "ssd"}, "assignments": [pool]})));
    let scheduling = json!({"pools": [{"group": site.name, "assignments": ["p"]}]});
    site.apply(valet_tests::rule(site.name, "disk", json!({"scheduling": scheduling})));
    site.evict(json!({}));
    site.assert_moves(&observer, 2);
    assert_eq!(site.nodes_in_use(), ["new", "newer"].map(String::from).into());
}

#[test]
fn under_idle_a_leaving_node_is_emptied_and_then_leaves_its_pool() {
    empty_a_leaving_node(Site::new("leaving"), Some("Idle"), |site| site.evict(json!({})));
}

#[test]
fn by_default_a_policy_frees_a_leaving_node() {
    empty_a_leaving_node(Site::new("freed"), None, |site| site.evict(json!({})));
}

#[test]
fn by_default_valetctl_evict_frees_a_leaving_node() {
    empty_a_leaving_node(Site::new("by-hand"), None, |site| drop(site.ctl("evict --yes deployment/web").success()));
}

fn empty_a_leaving_node(site: Site, release: Option<&str>, evict: fn(&Site)) {
    let key = format!("nag.assignments.kube-valet.io/{}", site.name);
    let pools = |disk: &str| {
        let mut pool = json!({"name": "p", "numDesired": 1, "targetSelector": {"matchLabels": {"disk": disk}}});
        if let Some(release) = release {
            pool["releaseNodes"] = release.into();
        }
        site.apply(group(site.name, json!({"targetLabels": {"site": site.name}, "assignments": [pool]})));
    };
    pools("hdd");
    let scheduling = json!({"pools": [{"group": site.name, "assignments": ["p"]}]});
    site.apply(valet_tests::rule(site.name, "disk", json!({"scheduling": scheduling})));
    site.sync_webhook();
    let observer = site.run([web(&site, 2)], 2);
    pools("ssd");
    let old = || site.get("Node", &site.id("old"));
    site.eventually("the node is leaving", || old()["spec"]["taints"].is_array());
    evict(&site);
    site.eventually("the node has left", || old()["metadata"]["labels"][&key].is_null());
    wait_ready(&site, site.name, 2);
    assert_eq!((site.nodes_in_use(), observer.removed().len()), (["new".to_owned()].into(), 2));
    observer.assert_no_outage();
}

#[test]
fn nothing_is_evicted_from_a_workload_that_is_short_or_rolling_out() {
    let site = Site::new("steady");
    let image = |name: &str| json!({"containers": [{"name": "main", "image": name}]});
    let on_delete = json!({"spec": {"updateStrategy": {"type": "OnDelete"}}});
    let short = site.pod("short").spec(image("steady/short")).workload("Deployment", 2);
    let observer = site.run([short, with(site.pod("db").workload("StatefulSet", 2), on_delete)], 4);
    site.kubelets().break_image("steady/short");
    site.patch("Deployment", &site.path("short"), json!({"spec": {"replicas": 3}}));
    // An eviction would bring this template to the StatefulSet, which its owner has not asked for yet.
    site.patch("StatefulSet", &site.path("db"), json!({"spec": {"template": {"spec": image("steady/next")}}}));
    site.eventually("the third pod exists", || site.list_in("Pod", site.name).len() == 5);
    site.send_to("ssd");
    site.evict(json!({}));
    site.assert_blocked(&observer, &[("NotWhole", 3), ("RollingOut", 2)]);

    site.kubelets().mend_image("steady/short");
    site.eventually("short has moved", || site.wait_status("Blocked", &[("RollingOut", 2)])["moved"] == 3);
    observer.assert_no_outage();
}

#[test]
fn nothing_is_evicted_that_the_eviction_api_would_refuse() {
    let site = Site::new("budget");
    let second = with(budget(site.name, "twice", 1), json!({"metadata": {"name": "again"}}));
    let twice = site.pod("twice").workload("Deployment", 2);
    let db = site.pod("db").workload("StatefulSet", 2);
    let observer = site.run([db, budget(site.name, "db", 2), twice, budget(site.name, "twice", 1), second], 4);
    site.send_to("ssd");
    site.evict(json!({}));
    site.assert_blocked(&observer, &[("DisruptionBudget", 2), ("SeveralBudgets", 2)]);

    site.apply(budget(site.name, "db", 1));
    site.delete("PodDisruptionBudget", &site.path("again"));
    site.assert_moves(&observer, 4);
    observer.assert_no_outage();
}

#[test]
fn a_refusal_by_the_api_server_is_in_the_status_and_uses_none_of_the_pace() {
    let site = Site::new("denied");
    let observer = site.run([site.pod("db").workload("StatefulSet", 2)], 2);
    deny_unless(&site, "pods/eviction", "false");
    site.send_to("ssd");
    site.evict(json!({}));
    let status = site.assert_blocked(&observer, &[("EvictionRefused", 2)]);
    assert!(text(&status["blocked"][0]["message"]).contains("not during the sale"), "{status}");
}

#[test]
fn protected_pods_stay_unless_they_are_included() {
    let site = Site::new("protected");
    let two = |pod: valet_tests::PodBuilder| pod.workload("Deployment", 2);
    let objects = [
        site.pod("bare").json(),
        two(site.pod("critical").spec(json!({"priorityClassName": "system-cluster-critical"}))),
        two(site.pod("disk").spec(json!({"volumes": [{"name": "a", "hostPath": {"path": "/a"}}]}))),
        two(site.pod("marked").annotation("kube-valet.io/do-not-evict", "true")),
        site.pod("job").workload("Job", 2),
        with(site.pod("fragile").workload("Job", 2), json!({"spec": {"backoffLimit": 0}})),
    ];
    let _operator = operate(&site, operators_pods(&site, site.pod("operated"), 2));
    let observer = site.run(objects, 13);
    site.send_to("ssd");
    site.evict(json!({}));
    let never = [("BarePod", 1), ("SystemCritical", 2)];
    site.assert_blocked(
        &observer,
        &[&never[..], &[("LocalStorage", 2), ("OptedOut", 2), ("Job", 4), ("NoBudget", 2)]].concat(),
    );

    site.create(budget(site.name, "operated", 1));
    site.evict(json!({"include": ["LocalStorage", "Jobs", "OptedOut"]}));
    let left = [&never[..], &[("JobWouldFail", 2)]].concat();
    assert_eq!(site.wait_status("Blocked", &left)["moved"], 8);
    observer.assert_no_outage();
}

#[test]
fn a_single_replica_is_moved_only_if_its_old_pod_can_serve_meanwhile() {
    let site = Site::new("single");
    site.create_all(bound_claim(site.name, "data", ("site", site.name)));
    let one = |name| site.pod(name).workload("Deployment", 1);
    let claim = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let objects = [
        one("rolled"),
        with(one("recreated"), json!({"spec": {"strategy": {"type": "Recreate"}}})),
        with(
            one("no-surge"),
            json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "25%"}}}}),
        ),
        site.pod("claimed").spec(claim).workload("Deployment", 1),
        site.pod("db").workload("StatefulSet", 1),
        budget(site.name, "rolled", 1),
    ];
    let observer = site.run(objects, 5);
    site.send_to("ssd");
    site.evict(json!({"singleReplica": "Skip"}));
    site.assert_blocked(&observer, &[("SingleReplica", 5)]);

    site.evict(json!({}));
    assert_eq!(site.wait_status("Blocked", &[("SingleReplica", 4)])["moved"], 1);
    observer.assert_no_outage();

    site.evict(json!({"singleReplica": "Evict"}));
    site.assert_moves(&observer, 5);
}

#[test]
fn nothing_is_evicted_outside_the_windows() {
    let site = Site::new("window");
    let observer = site.run([web(&site, 2)], 2);
    site.send_to("ssd");
    // Tokyo has no summer time.
    let in_hours = |hours: i64| {
        (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(9 + hours)).strftime("%H:%M").to_string()
    };
    let window =
        |from, to| json!({"windows": [{"from": in_hours(from), "to": in_hours(to), "timeZone": "Asia/Tokyo"}]});
    site.evict(window(2, -2));
    site.assert_blocked(&observer, &[("OutsideWindow", 2)]);
    site.evict(window(-2, 2));
    site.assert_moves(&observer, 2);

    let unknown = site.try_patch(
        POLICY,
        site.name,
        json!({"spec": {"windows": [{"from": "01:00", "to": "02:00", "timeZone": "CEST"}]}}),
    );
    assert!(unknown.unwrap_err().message.contains(r#"spec.windows[0].timeZone: "CEST" is not a time zone"#));
}

#[test]
fn pods_held_by_a_mended_rule_are_freed_together() {
    let site = Site::new("held");
    site.send_to("sdd");
    site.create(web(&site, 3));
    site.eventually("three pods are unschedulable", || {
        site.list_in("Pod", site.name)
            .iter()
            .filter(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
            .count()
            == 3
    });
    let observer = valet_tests::Observer::start(&site, Some(site.name));
    site.evict(json!({}));
    site.send_to("ssd");
    site.assert_moves(&observer, 3);
    wait_ready(&site, site.name, 3);
}

#[test]
fn what_a_tenant_writes_on_a_pod_does_not_keep_it_in_an_exclusive_pool() {
    let site = Site::new("forged");
    site.delete("PodAssignmentRule", &site.path("disk"));
    site.patch("Node", &site.id("new"), json!({"spec": {"unschedulable": true}}));
    site.sync_webhook();
    let observer = site.run([web(&site, 2)], 2);
    site.patch("Node", &site.id("new"), json!({"spec": {"unschedulable": false}}));
    let annotations = json!({"kube-valet.io/rules": "nag/forged,cpar/grant", "kube-valet.io/undo": "{}"});
    for pod in site.list_in("Pod", site.name) {
        site.patch(
            "Pod",
            &site.path(text(&pod["metadata"]["name"])),
            json!({"metadata": {"annotations": annotations}}),
        );
    }
    let pool = json!({"name": "other", "access": "Exclusive"});
    site.create(group(
        site.name,
        json!({"targetLabels": {"site": site.name, "disk": "hdd"}, "defaultAssignment": pool}),
    ));
    site.evict(json!({}));
    site.assert_moves(&observer, 2);
    assert_eq!(site.nodes_in_use(), ["new".to_owned()].into());
}
