//! No move loses a volume or fails a Job.

use serde_json::json;
use valet_client::MoveOutcome;
use valet_tests::{Observer, block_on, bound_claim};

use crate::conditions::planned_move;
use crate::site::Site;
use crate::{POLICY, text, with, with_claims};

/// Runs the StatefulSet `db`, whose two volumes every node of the site can reach.
fn run_database(site: &Site) -> Observer {
    let claims = ["data-db-0", "data-db-1"].map(|claim| bound_claim(site.name, claim, ("site", site.name)));
    site.create_all(claims.into_iter().flatten());
    site.run([with_claims(site.pod("db").workload("StatefulSet", 2))], 2)
}

fn begin_to_delete(site: &Site, claim: &str) {
    site.kubectl(&["-n", site.name, "delete", "pvc", claim, "--wait=false"]).success();
}

#[test]
fn a_pod_whose_claim_is_being_deleted_stays_and_no_rollout_is_advised() {
    let site = Site::new("claim");
    let observer = run_database(&site);
    begin_to_delete(&site, "data-db-0");
    site.send_to("ssd");
    let advice = site.ctl("drift").stdout;
    assert!(advice.contains("evict statefulset/db") && !advice.contains("rollout restart"), "{advice}");

    site.evict(json!({}));
    let status = site.wait_status("Blocked", &[("Volume", 1)]);
    assert!(text(&status["blocked"][0]["message"]).contains("its claim data-db-0 is being deleted"), "{status}");
    assert_eq!((&status["moved"], observer.removed().len()), (&json!(1), 1));
    assert_eq!(site.get("Pod", &site.path("db-0"))["spec"]["nodeName"], site.id("old"));
}

#[test]
fn a_claim_that_is_deleted_between_the_plan_and_the_move_stops_the_move() {
    let site = Site::new("late-claim");
    let observer = run_database(&site);
    site.send_to("ssd");
    let (planned, client) = (planned_move(&site), site.valet_client());
    begin_to_delete(&site, &format!("data-{}", planned.pod.name));
    assert!(matches!(block_on(async move { client.move_pod(&planned, "a test").await }), MoveOutcome::Outdated));
    assert!(observer.removed().is_empty());
}

#[test]
fn the_pending_pods_of_a_job_are_evicted_only_as_far_as_the_job_survives() {
    let site = Site::new("failures");
    site.send_to("sdd");
    site.create(with(site.pod("batch").workload("Job", 10), json!({"spec": {"backoffLimit": 2}})));
    site.eventually("ten pods are unschedulable", || {
        let pods = site.list_in("Pod", site.name);
        pods.iter().filter(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable").count() == 10
    });
    site.send_to("ssd");
    site.evict(json!({"include": ["Jobs"]}));
    let job = || site.get("Job", &site.path("batch"))["status"].take();
    site.eventually("the Job has counted the evictions", || job()["failed"].as_u64() >= Some(2));
    assert_eq!((&job()["failed"], &job()["conditions"]), (&json!(2), &json!(null)));
    site.eventually("the other pods stay", || {
        let blocked = site.get(POLICY, site.name)["status"]["blocked"][0].clone();
        (blocked["reason"] == "JobWouldFail" && blocked["count"] == 8).then_some(()).ok_or(blocked)
    });
}
