//! A team tunes the platform's split, or overrides it and is told what that drops.

use serde_json::json;
use valet_tests::{rule, text, with};

use crate::site::{Site, spot_with_a_floor, subset};

const WEIGHTS: &str = "kube-valet.io/weights";

#[test]
fn an_annotation_changes_the_weights_and_nothing_else_and_a_faulty_one_gets_a_warning() {
    let site = Site::new("tuned", &["on-demand", "spot"]);
    site.split(spot_with_a_floor(json!({"tunable": true})));
    let tuned = |name, weights| site.pod(name).annotation(WEIGHTS, weights);
    for (name, weights, on_demand) in
        [("even", "on-demand=50, spot=50", 5), ("cheap", "on-demand=0", 2), ("typo", "sopt=1", 3)]
    {
        site.create(tuned(name, weights).workload("Deployment", 10));
        site.wait_for(name, &[("on-demand", on_demand), ("spot", 10 - on_demand)]);
    }
    let warning = |weights| site.dry_run(tuned("probe", weights)).unwrap().warnings.concat();
    for (weights, words) in [
        ("sopt=1", "has no subset"),
        ("spot=-1", "whole number"),
        ("spot", "whole number"),
        ("spot=1,spot=2", "twice"),
        ("spot=0,on-demand=0", "every weight would be 0"),
    ] {
        assert!(warning(weights).contains(words), "{weights}: {}", warning(weights));
    }
    assert_eq!(warning("spot=1"), "");
    site.split(spot_with_a_floor(json!({})));
    assert!(warning("spot=1").contains("does not have tunable: true"));
}

#[test]
fn a_rule_that_loses_its_split_says_so_in_plan_in_its_status_and_in_explain() {
    let site = Site::new("loses", &["on-demand", "spot"]);
    site.split(spot_with_a_floor(json!({"fallbackSeconds": 300})));
    site.create(site.pod("web").workload("Deployment", 4));
    let pods = site.wait_for("web", &[("on-demand", 2), ("spot", 2)]);
    let own = json!({"subsets": [subset("mine", json!({"nodeSelector": {"kind": "on-demand"}, "weight": 1}))]});
    let team = rule(site.name, "team", json!({"priority": 5, "scheduling": {"split": own}}));
    let drops = "which drops its fallbackSeconds: 300, min: 2 of on-demand";
    let plan = site.valetctl_with_input(&["plan", "-f", "-"], &team.to_string()).stdout;
    assert!(plan.contains(&format!("overrides the split of par/split, {drops}")), "{plan}");

    site.create(team);
    let lost = site.eventually("the status says so", || site.status()["overridden"].get(0).cloned());
    assert_eq!(
        [&lost["workload"], &lost["by"], &lost["drops"][1]],
        ["deployment/web", "par/team", "min: 2 of on-demand"]
    );
    let explained = site.ctl(&format!("explain {}", text(&pods[0]["metadata"]["name"]))).stdout;
    assert!(explained.contains(&format!("loses its split to par/team, {drops}")), "{explained}");
}

#[test]
fn plan_says_that_a_rule_would_override_a_workloads_own_node_selector() {
    let site = Site::new("overrode", &["on-demand", "other"]);
    let own = |name| site.pod(name).spec(json!({"nodeSelector": {"kind": "on-demand"}}));
    site.create_all([own("web").workload("Deployment", 1), own("idle").workload("Deployment", 0)]);
    site.wait_for("web", &[("on-demand", 1)]);
    let change = with(
        site.rule(json!(null)),
        json!({"spec": {"scheduling": {"split": null, "nodeSelector": {"kind": "other"}}}}),
    );
    let plan = site.valetctl_with_input(&["plan", "-f", "-", "-o", "json"], &change.to_string()).json();
    let overridden = |name| json!({"namespace": site.name, "owner": format!("deployment/{name}"), "value": "nodeSelector kind=on-demand"});
    assert_eq!(plan["overridden"], json!([overridden("idle"), overridden("web")]));
}
