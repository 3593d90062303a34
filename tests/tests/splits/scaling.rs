//! Each kind of workload keeps its split as it grows and shrinks.

use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;
use valet_tests::{Options, Program, bound_claim, text, with, with_claims};

use crate::history::History;
use crate::site::{Site, spot_with_a_floor};
use crate::{kind_of, subset_of};

const KINDS: [&str; 3] = ["on-demand", "spot", "outside"];

/// Of [`spot_with_a_floor`]: 30% to the nearest pod and at least two, and all that are above the most on spot.
fn expected(replicas: usize) -> [(&'static str, usize); 2] {
    let on_demand = ((3 * replicas + 5) / 10).max(2).max(replicas.saturating_sub(50)).min(replicas);
    [("on-demand", on_demand), ("spot", replicas - on_demand)]
}

/// With a rollout in the middle of every tenth, and the leader killed in the middle of one.
fn scale_at_random(scalings: usize) {
    let cluster = Options::new().kubelets().webhooks(2).controllers(2).start();
    let site = Site::on(&cluster, "random", &KINDS);
    site.split(spot_with_a_floor(json!({})));
    let (history, mut random) = (History::start(&site), StdRng::seed_from_u64(14));
    site.create(site.pod("web").workload("Deployment", 0));
    let revision_of = |pod: &serde_json::Value| pod["metadata"]["labels"]["revision"].clone();
    for step in 1..=scalings {
        if step == scalings / 2 {
            let leads = |it: &Program| it.metric("valet_leader", &[]) == Some(1.0);
            site.scale("Deployment", "web", 1);
            site.wait_for("web", &expected(1));
            site.scale("Deployment", "web", 100);
            site.eventually("some pods have their subset", || {
                site.pods("web").iter().filter(|it| subset_of(it) == "spot").count() > 0
            });
            site.controllers().into_iter().find(leads).unwrap().kill();
            site.wait_for("web", &expected(100));
        }
        let (replicas, revision) = (random.random_range(1..=100), json!((step / 10).to_string()));
        if step % 10 == 0 || step == 1 {
            let template = json!({"metadata": {"labels": {"revision": revision}}});
            site.patch("Deployment", &site.path("web"), json!({"spec": {"template": template}}));
            site.eventually("the rollout has begun", || {
                step == 1 || site.pods("web").iter().any(|it| revision_of(it) == revision)
            });
        }
        site.scale("Deployment", "web", replicas);
        site.eventually("the Deployment has its replicas", || {
            let deployment = site.get("Deployment", &site.path("web"));
            let status = &deployment["status"];
            status["observedGeneration"] == deployment["metadata"]["generation"]
                && ["replicas", "updatedReplicas", "readyReplicas"].iter().all(|count| status[count] == replicas)
        });
        site.wait_for("web", &expected(replicas));
    }
    history.assert_each_was_written_once();
    println!("{} pods in {scalings} scalings", history.seen().pods.len());
}

#[test]
fn a_deployment_is_on_its_split_after_random_scalings_rollouts_and_the_leaders_death() {
    scale_at_random(20);
}

#[test]
#[ignore = "takes minutes"]
fn a_deployment_is_on_its_split_after_each_of_200_random_scalings() {
    scale_at_random(200);
}

#[test]
fn a_stateful_sets_pod_has_the_subset_of_its_ordinal_through_scalings_and_a_rollout() {
    let site = Site::new("ordinals", &KINDS);
    site.split(spot_with_a_floor(json!({})));
    let (history, mut random) = (History::start(&site), StdRng::seed_from_u64(1));
    site.create(with(site.pod("db").workload("StatefulSet", 0), json!({"spec": {"podManagementPolicy": "Parallel"}})));
    for replicas in (0..6).map(|_| random.random_range(1..=20)).chain([6]) {
        site.scale("StatefulSet", "db", replicas);
        site.wait_for("db", &expected(replicas));
    }
    site.patch(
        "StatefulSet",
        &site.path("db"),
        json!({"spec": {"template": {"metadata": {"labels": {"new": "yes"}}}}}),
    );
    site.eventually("the rollout is over", || {
        site.pods("db").iter().all(|pod| pod["metadata"]["labels"]["new"] == "yes")
    });
    site.wait_for("db", &expected(6));

    history.assert_each_was_written_once();
    for (pod, _) in history.seen().pods.values().filter(|(pod, _)| !kind_of(pod).is_empty()) {
        let ordinal: usize = text(&pod["metadata"]["name"]).trim_start_matches("db-").parse().unwrap();
        let is_on_demand = expected(ordinal + 1)[0] != expected(ordinal)[0];
        assert_eq!(kind_of(pod), if is_on_demand { "on-demand" } else { "spot" }, "db-{ordinal}");
    }
}

#[test]
fn a_bound_volume_overrules_the_ordinal_and_is_no_drift() {
    let site = Site::new("volumes", &KINDS);
    site.split(spot_with_a_floor(json!({})));
    let claim = |(ordinal, kind)| {
        bound_claim(site.name, &format!("data-db-{ordinal}"), ("kubernetes.io/hostname", &site.node_name(kind)))
    };
    site.create_all(["on-demand", "on-demand", "on-demand", "spot"].into_iter().enumerate().flat_map(claim));
    site.create(with_claims(site.pod("db").workload("StatefulSet", 4)));
    site.wait_for("db", &[("on-demand", 3), ("spot", 1)]);
    site.ctl("drift").success();
}

#[test]
fn explain_plan_drift_and_the_status_show_the_split() {
    let site = Site::new("shown", &KINDS);
    site.split(spot_with_a_floor(json!({})));
    site.create(site.pod("web").workload("Deployment", 10));
    let pods = site.wait_for("web", &expected(10));
    let spot = pods.iter().find(|pod| kind_of(pod) == "spot").unwrap();
    let placement = text(&spot["metadata"]["annotations"]["kube-valet.io/placement"]);
    assert!(
        placement.starts_with("subset: spot\nsplit by par/split: on-demand (weight 30, min 2), spot"),
        "{placement}"
    );
    let explained = site.ctl(&format!("explain {}", text(&spot["metadata"]["name"]))).success();
    for words in ["it is in spot", "deployment/web has on-demand 3/3, spot 7/7"] {
        assert!(explained.contains(words), "{explained}");
    }

    let mut even = spot_with_a_floor(json!({}));
    even["subsets"][1]["weight"] = 30.into();
    let planned = site.valetctl_with_input(&["plan", "-f", "-"], &site.rule(even.clone()).to_string()).stdout;
    for words in ["on-demand 3/5, spot 7/5", "2 running pods left misplaced", "valetctl"] {
        assert!(planned.contains(words), "{planned}");
    }
    site.split(even);
    let off =
        json!([{"namespace": "shown", "workload": "deployment/web", "pods": 2, "subsets": "on-demand 3/5, spot 7/5"}]);
    site.eventually("the status lists the workload", || site.status()["offSplit"] == off);
    assert!(site.ctl("drift").stdout.contains("wants it in the subset on-demand, not in spot"));
    site.ctl("evict deployment/web --yes").success();
    site.wait_for("web", &[("on-demand", 5), ("spot", 5)]);
    site.eventually("the status lists none", || site.status()["offSplit"].is_null());
}
