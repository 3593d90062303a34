//! What `drift` and `plan` say, and that following it does no harm.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use valet_tests::{bound_claim, cluster_rule, group};

use crate::site::Site;
use crate::{budget, operate, operators_pods, text, wait_ready, with, with_claims};

/// One field of each workload in a section of a report, by the workload.
fn by_owner<'a>(section: &'a Value, pointer: &str) -> BTreeMap<&'a str, &'a str> {
    section.as_array().unwrap().iter().map(|it| (text(&it["owner"]), it.pointer(pointer).map_or("", text))).collect()
}

fn cron_job(site: &Site, name: &str) -> Value {
    let spec = json!({"schedule": "0 3 29 2 *", "jobTemplate": {"spec": site.pod(name).workload("Job", 1)["spec"]}});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"namespace": site.name, "name": name}, "spec": spec})
}

#[test]
fn following_the_advice_moves_what_may_move_without_an_outage() {
    let site = Site::new("advice");
    let two = |name, kind| site.pod(name).workload(kind, 2);
    let recreate = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let objects = [
        two("rolling", "Deployment"),
        with(two("recreated", "Deployment"), recreate.clone()),
        with(site.pod("lone").workload("Deployment", 1), recreate),
        two("paused", "Deployment"),
        with(
            two("hasty", "Deployment"),
            json!({"spec": {"replicas": 3, "strategy": {"rollingUpdate": {"maxUnavailable": 2}}}}),
        ),
        with(two("db", "StatefulSet"), json!({"spec": {"updateStrategy": {"type": "OnDelete"}}})),
        two("job", "Job"),
        budget(site.name, "db", 1),
        budget(site.name, "hasty", 2),
    ];
    let _operator = operate(&site, operators_pods(&site, site.pod("operated"), 2));
    let observer = site.run(objects, 16);
    site.patch("Deployment", &site.path("paused"), json!({"spec": {"paused": true}}));
    site.send_to("ssd");

    let expected = BTreeMap::from([
        (
            "configmap/operated",
            "# valet does not know the pod's controller, and no PodDisruptionBudget selects the pod: add one, then run: valetctl -n advice evict configmap/operated",
        ),
        ("deployment/hasty", "valetctl -n advice evict deployment/hasty"),
        (
            "deployment/lone",
            "# it is the only replica, and spec.strategy stops the old pod before the new one is Ready: set spec.strategy to RollingUpdate with a maxSurge above 0, or accept an outage with: valetctl -n advice evict deployment/lone --single-replica Evict",
        ),
        ("deployment/paused", "valetctl -n advice evict deployment/paused"),
        ("deployment/recreated", "valetctl -n advice evict deployment/recreated"),
        ("deployment/rolling", "kubectl -n advice rollout restart deployment/rolling"),
        (
            "job/job",
            "# a Job's pod would lose its work, and count as a failure: let it finish, or run: valetctl -n advice evict job/job --include Jobs",
        ),
        ("statefulset/db", "valetctl -n advice evict statefulset/db"),
    ]);
    site.eventually("the advice is as expected", || {
        let drift = site.ctl("drift -o json").json();
        let advice = by_owner(&drift["misplaced"], "/restart");
        (advice == expected).then_some(()).ok_or(format!("{advice:#?}"))
    });
    std::thread::scope(|scope| {
        for line in expected.values() {
            scope.spawn(|| site.shell(site.dir(), &format!("exec <<< y\n{}", *line)).success());
        }
    });
    site.kubectl(&["-n", site.name, "rollout", "status", "deployment/rolling"]).success();
    wait_ready(&site, site.name, 16);
    let left = site.ctl("drift -o json").json();
    assert_eq!(
        Vec::from_iter(by_owner(&left["misplaced"], "").into_keys()),
        ["configmap/operated", "deployment/lone", "job/job"]
    );
    observer.assert_no_outage();
}

#[test]
fn a_typo_is_an_error_for_running_pending_and_idle_workloads_and_lack_of_room_is_not() {
    let site = Site::new("typo");
    site.run(
        [
            site.pod("web").workload("Deployment", 2),
            site.pod("zero").workload("Deployment", 0),
            cron_job(&site, "nightly"),
        ],
        2,
    );
    let plan = |disk| site.valetctl_with_input(&["plan", "-f", "-", "-o", "json"], &site.rule(disk).to_string());
    let right = plan("ssd").json();
    assert_eq!((&right["misplaced"][0]["obstacle"], &right["idle"]), (&Value::Null, &json!([])));

    let wrong = plan("sdd").json();
    let cause = "a replacement would fit no node: no node matches node affinity disk in (sdd), from par/disk";
    assert_eq!(wrong["misplaced"][0]["obstacle"], json!({"reason": "NoNode", "message": cause, "deadEnd": true}));
    assert_eq!(wrong["misplaced"][0]["restart"], "# none would help: mend the rule or the pool first");
    assert_eq!(
        by_owner(&wrong["idle"], "/obstacle/message"),
        [("cronjob/nightly", cause), ("deployment/zero", cause)].into()
    );

    site.send_to("sdd");
    site.kubectl(&["-n", site.name, "delete", "pods", "--all"]).success();
    site.eventually("the new pods exist", || site.list_in("Pod", site.name).len() == 2);
    let drift = site.ctl("drift");
    let summary = "2 pods: 0 misplaced, 0 held by an outdated rule, 2 Pending because of the rules, 2 idle workloads with nowhere to go\n";
    assert!(drift.code == 1 && drift.stdout.ends_with(summary) && drift.stdout.contains(cause), "{drift:?}");

    site.delete("Deployment", &site.path("web"));
    wait_ready(&site, site.name, 0);
    assert_eq!(site.ctl("drift").code, 1, "the idle workloads alone are a finding");
    site.send_to("ssd");
    assert_eq!(plan("sdd").code, 1);
    site.create(site.pod("huge").request("cpu", "100"));
    assert_eq!(site.ctl("drift").success(), "1 pod: 0 misplaced, 0 held by an outdated rule\n");
}

#[test]
fn a_pool_that_loses_the_only_node_of_a_volume_is_an_error_before_and_after() {
    let site = Site::new("zone");
    let pools = |disk: &str| {
        let pool = json!({"name": "p", "numDesired": 1, "releaseNodes": "Now", "targetSelector": {"matchLabels": {"disk": disk}}});
        group(site.name, json!({"targetLabels": {"site": site.name}, "assignments": [pool]}))
    };
    site.apply(pools("hdd"));
    site.apply(valet_tests::rule(
        site.name,
        "disk",
        json!({"scheduling": {"pools": [{"group": site.name, "assignments": ["p"]}]}}),
    ));
    site.sync_webhook();
    site.create_all(bound_claim(site.name, "data-db-0", ("disk", "hdd")));
    site.run([with_claims(site.pod("db").workload("StatefulSet", 1))], 1);

    let message = "no node that a replacement may use can reach its volume zone-data-db-0";
    let obstacle = json!({"reason": "Volume", "message": message, "deadEnd": true});
    let plan = site.valetctl_with_input(&["plan", "-f", "-", "-o", "json"], &pools("ssd").to_string()).json();
    assert_eq!(plan["misplaced"][0]["obstacle"], obstacle);
    assert!(text(&plan["misplaced"][0]["restart"]).starts_with("# none"));

    let deletion = site.ctl("plan --delete nag/zone -o json");
    let moves = deletion.json()["moves"].take();
    let own = moves.as_array().unwrap().iter().find(|planned| planned["group"] == "zone").unwrap();
    assert_eq!((deletion.code, &own["node"]), (1, &json!("zone-old")));
    assert_eq!(deletion.json()["misplaced"][0]["obstacle"]["reason"], "NoNode");
    assert_eq!(site.ctl("plan --delete par/disk").code, 0);
    assert!(site.ctl("plan --delete par/other").failure().contains("there is no par/other in the namespace zone"));

    site.apply(pools("ssd"));
    site.eventually("the pod is misplaced", || {
        site.ctl("drift -o json").json()["misplaced"][0]["obstacle"] == obstacle
    });
    site.delete("Pod", &site.path("db-0"));
    site.eventually("its successor is listed", || {
        site.ctl("drift -o json").json()["pending"][0]["obstacle"] == obstacle
    });
    assert_eq!(site.ctl("drift").code, 1);
}

#[test]
fn enforce_shows_what_audited_rules_and_pools_would_misplace_and_a_daemon_set_is_not_told_to_restart() {
    let site = Site::new("enforce");
    site.delete("PodAssignmentRule", &site.path("disk"));
    site.sync_webhook();
    let on_old = json!({"nodeSelector": {"disk": "hdd"}});
    site.run(
        [
            site.pod("agent").workload("DaemonSet", 0),
            site.pod("web").label("audited", "yes").spec(on_old).workload("Deployment", 2),
        ],
        4,
    );
    let pool = json!({"name": "vip", "access": "Audit"});
    site.create(group(
        site.name,
        json!({"targetLabels": {"site": site.name, "disk": "ssd"}, "defaultAssignment": pool}),
    ));
    let scheduling = json!({"nodeSelector": {"disk": "ssd"}, "pools": [{"group": site.name, "assignments": ["vip"]}]});
    site.create(cluster_rule(
        site.name,
        json!({"action": "Audit", "targetLabels": {"audited": "yes"}, "scheduling": scheduling}),
    ));
    site.kubectl(&["wait", "--for=condition=Ready", "nag/enforce"]).success();
    assert_eq!(site.ctl("drift").code, 0);

    let expected = BTreeMap::from([
        (
            "daemonset/agent",
            "# none, since its new pods would stay Pending: add enforce to spec.daemonSetNamespaces of nag/enforce, or keep it off those nodes in spec.template",
        ),
        ("deployment/web", "kubectl -n enforce rollout restart deployment/web"),
    ]);
    for command in ["drift --enforce -o json", "plan --enforce -o json"] {
        let output = site.ctl(command);
        assert_eq!((output.code, by_owner(&output.json()["misplaced"], "/restart")), (1, expected.clone()));
    }
}

#[test]
fn no_rollout_is_advised_for_a_pod_that_is_opted_out_or_has_local_data() {
    let site = Site::new("wishes");
    let scratch = site.pod("scratch").spec(json!({"volumes": [{"name": "tmp", "emptyDir": {}}]}));
    let marked = site.pod("marked").annotation("karpenter.sh/do-not-disrupt", "true");
    let mesh = scratch.clone().annotation("cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes", "tmp");
    let mesh = mesh.with(json!({"metadata": {"name": "mesh"}}));
    let observer = site.run([scratch, marked, mesh].map(|pod| pod.workload("Deployment", 2)), 6);
    site.send_to("ssd");
    site.eventually("only the mesh's pods may be rolled", || {
        let drift = site.ctl("drift -o json").json();
        let advice = by_owner(&drift["misplaced"], "/restart");
        let is_right = advice["deployment/scratch"].ends_with("--include LocalStorage")
            && advice["deployment/marked"].ends_with("--include OptedOut")
            && advice["deployment/mesh"].contains("rollout restart");
        is_right.then_some(()).ok_or(format!("{advice:#?}"))
    });
    site.evict(json!({}));
    assert_eq!(site.wait_status("Blocked", &[("LocalStorage", 2), ("OptedOut", 2)])["moved"], 2);
    observer.assert_never_short(&["mesh"]);
}
