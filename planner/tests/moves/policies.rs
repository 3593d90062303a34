//! What a policy's fields do.

use serde_json::{Value, json};
use valet_planner::cluster::Kind;

use crate::model::{Cluster, Workload, deployment, workload};

const NONE: [&str; 0] = [];

fn app(name: &str) -> Value {
    json!({"targetSelector": {"matchLabels": {"app": name}}})
}

#[test]
fn a_pod_waits_after_seconds_from_when_it_was_last_found_misplaced() {
    let mut cluster = Cluster::misplaced([deployment("a/web", 2)]);
    cluster.set_policy("all", json!({"afterSeconds": 100}));
    let began = cluster.now;
    assert_eq!(cluster.plan().again_at.unwrap().duration_since(began).as_secs(), 100);
    cluster.wait(90);
    for disk in ["hdd", "ssd"] {
        cluster.send_to(disk);
        assert_eq!(cluster.round(), NONE);
    }
    cluster.wait(99);
    assert_eq!((cluster.round(), cluster.summary("all")), (vec![], "Moving".into()));
    cluster.wait(1);
    assert_eq!(cluster.round(), ["a/web"]);
}

#[test]
fn a_window_follows_its_zones_clock_and_belongs_to_the_day_on_which_it_opens() {
    let night = json!({"days": ["Fri"], "from": "22:00", "to": "02:00", "timeZone": "Europe/Berlin"});
    let sunday = json!({"days": ["Sun"], "from": "00:00", "to": "24:00"});
    for (time, is_open) in [
        ("2026-01-09T20:59:00Z", false),
        ("2026-01-09T21:00:00Z", true),
        ("2026-01-10T00:59:00Z", true),
        ("2026-01-10T01:00:00Z", false),
        // The small hours of Friday belong to Thursday.
        ("2026-01-09T00:30:00Z", false),
        ("2026-07-10T20:00:00Z", true),
        ("2026-07-11T00:00:00Z", false),
        ("2026-01-11T23:59:00Z", true),
        ("2026-01-12T00:00:00Z", false),
    ] {
        let mut cluster = Cluster::misplaced([deployment("a/web", 2)]);
        cluster.set_policy("all", json!({"windows": [night, sunday]}));
        cluster.now = time.parse().unwrap();
        assert_eq!(cluster.moves().len(), usize::from(is_open), "{time}");
        assert_eq!(cluster.summary("all"), if is_open { "Moving" } else { "Blocked: 2 OutsideWindow" }, "{time}");
    }
}

#[test]
fn namespaces_take_turns_at_the_pace_whoever_leads() {
    let paths = ["a/1", "a/2", "a/3", "a/4", "b/1", "c/1"];
    let mut cluster = Cluster::misplaced(paths.map(|path| deployment(path, 2)));
    cluster.set_policy("all", json!({"maxPerMinute": 2}));
    let mut minutes = Vec::new();
    for _ in 0..3 {
        minutes.push(cluster.moves().join(" "));
        cluster.catch_up();
        cluster.memory = Default::default();
        cluster.wait(50);
        assert_eq!(cluster.moves(), NONE);
        cluster.wait(10);
    }
    assert_eq!(minutes, ["a/1 b/1", "c/1 a/1", "b/1 c/1"]);
}

#[test]
fn the_first_policy_by_name_decides_even_if_it_audits_or_is_invalid() {
    let mut cluster = Cluster::misplaced(["a/db", "a/queue", "a/web"].map(|path| deployment(path, 2)));
    let (mut audits, mut invalid) = (app("db"), app("queue"));
    audits["action"] = "Audit".into();
    invalid["windows"] = json!([{"from": "01:00", "to": "02:00", "timeZone": "Europe/Berln"}]);
    cluster.set_policy("a", audits);
    cluster.set_policy("b", invalid);
    cluster.set_policy("c", json!({}));
    assert_eq!(cluster.moves(), ["a/web"]);
    assert_eq!(["a", "b", "c"].map(|name| cluster.summary(name)), ["Audit", "Invalid", "Moving"]);
    assert_eq!(["a", "b", "c"].map(|name| cluster.status(name).misplaced), [2, 2, 2]);
    assert!(cluster.status("b").conditions[0].message.contains("\"Europe/Berln\" is not a time zone"));
}

#[test]
fn a_jobs_pod_is_moved_only_if_the_job_survives_it() {
    let on = |action, what: Value| {
        let key = if what.is_array() { "onPodConditions" } else { "onExitCodes" };
        json!({"action": action, key: what})
    };
    let (evicted, killed) = (json!([{"type": "DisruptionTarget"}]), json!({"operator": "In", "values": [137]}));
    for (limit, failed, rules, survives) in [
        (1, 0, vec![], true),
        (1, 1, vec![], false),
        (0, 0, vec![], false),
        (0, 0, vec![on("Ignore", evicted.clone())], true),
        (0, 0, vec![on("Count", killed.clone()), on("Ignore", evicted.clone())], false),
        (6, 0, vec![on("FailJob", evicted.clone())], false),
        (6, 0, vec![on("FailJob", killed.clone()), on("Ignore", evicted.clone())], false),
        (6, 0, vec![on("Ignore", evicted.clone()), on("FailJob", killed.clone())], true),
        (6, 0, vec![on("FailJob", json!({"operator": "In", "values": [42]}))], true),
        (6, 0, vec![on("FailIndex", json!({"operator": "NotIn", "values": [0, 42]}))], false),
    ] {
        let spec = json!({"backoffLimit": limit, "podFailurePolicy": {"rules": rules}});
        let owner = json!({"spec": spec, "status": {"failed": failed}});
        let mut cluster = Cluster::misplaced([Workload { owner, ..workload("a/batch", "Job", 2) }]);
        cluster.set_policy("all", json!({"include": ["Jobs"]}));
        cluster.moves();
        assert_eq!(cluster.summary("all"), if survives { "Moving" } else { "Blocked: 2 JobWouldFail" }, "{spec}");
    }
}

#[test]
fn pending_pods_of_a_job_go_together_only_as_far_as_it_has_failures_left() {
    let uncounted = json!({"failed": 1, "terminating": 1, "uncountedTerminatedPods": {"failed": ["uid"]}});
    for (status, moves) in [(json!({}), 6), (json!({"failed": 4}), 2), (uncounted, 3)] {
        let mut cluster = Cluster::new(&[("ssd", "a", 100)]);
        cluster.workloads.push(Workload { owner: json!({"status": status}), ..workload("a/batch", "Job", 10) });
        cluster.catch_up();
        cluster.wait(10);
        cluster.send_to("ssd");
        cluster.set_policy("all", json!({"include": ["Jobs"]}));
        assert_eq!(cluster.moves().len(), moves, "{status}");
        assert_eq!(cluster.moves(), NONE, "the Job has not counted these yet");
    }
}

#[test]
fn a_pod_stays_unless_its_claim_outlasts_it() {
    let owned = json!({"ownerReferences": [{"kind": "Pod", "uid": "db-1"}]});
    for (metadata, blocked) in [
        (json!({}), None),
        (json!({"deletionTimestamp": "2026-01-05T12:00:00Z"}), Some((2, "its claim data is being deleted"))),
        (json!({"name": "another"}), Some((2, "one of its claims is gone"))),
        (owned, Some((1, "the pod owns its claim data"))),
    ] {
        let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
        let mut cluster = Cluster::misplaced([deployment("a/db", 2).with_pod_spec(volumes)]);
        let bound = json!({"pv.kubernetes.io/bind-completed": "yes"});
        let mut claim = json!({"metadata": {"namespace": "a", "name": "data", "annotations": bound}, "spec": {"volumeName": "nfs"}});
        json_patch::merge(&mut claim["metadata"], &metadata);
        cluster.add(Kind::PersistentVolumeClaim, claim);
        cluster.add(
            Kind::PersistentVolume,
            json!({"metadata": {"name": "nfs"}, "spec": {"accessModes": ["ReadWriteMany"]}}),
        );
        cluster.set_policy("all", json!({}));
        let (stay, cause) = blocked.unwrap_or_default();
        assert_eq!(cluster.settle(), 2 - stay, "{metadata}");
        for blocked in &cluster.status("all").blocked {
            assert!(blocked.reason == "Volume" && blocked.message.starts_with(cause), "{blocked:?}");
        }
    }
}

#[test]
fn other_tools_marks_opt_a_pod_out_or_say_that_its_local_storage_may_go() {
    let autoscaler = |key: &str| format!("cluster-autoscaler.kubernetes.io/{key}");
    let (plain, scratch) =
        (json!({}), json!({"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "emptyDir": {}}]}));
    for (key, value, spec, blocked) in [
        ("karpenter.sh/do-not-evict".to_owned(), "true", &plain, "OptedOut"),
        ("descheduler.alpha.kubernetes.io/prefer-no-eviction".into(), "", &plain, "OptedOut"),
        ("karpenter.sh/do-not-disrupt".into(), "1h30m", &plain, "OptedOut"),
        ("karpenter.sh/do-not-disrupt".into(), "soon", &plain, "OptedOut"),
        ("karpenter.sh/do-not-disrupt".into(), "5s", &plain, ""),
        (autoscaler("safe-to-evict"), "true", &scratch, ""),
        (autoscaler("safe-to-evict-local-volumes"), "a,b", &scratch, ""),
        (autoscaler("safe-to-evict-local-volumes"), "a", &scratch, "LocalStorage"),
    ] {
        let mut cluster = Cluster::misplaced([deployment("a/web", 2).with_pod_spec(spec.clone())]);
        cluster.pods.iter_mut().for_each(|pod| pod.edit(json!({"metadata": {"annotations": {&key: value}}})));
        cluster.set_policy("all", json!({}));
        cluster.moves();
        let expected = if blocked.is_empty() { "Moving".into() } else { format!("Blocked: 2 {blocked}") };
        assert_eq!(cluster.summary("all"), expected, "{key}: {value}");
    }
}
