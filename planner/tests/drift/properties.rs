//! For any pod and any two sets of rules, the verdict agrees with really creating the pod again.

use valet_planner::arbitrary::{GROUP, Generator, NAMESPACE_LABEL, NODES};
use valet_planner::scheduler::Fit;
use valet_planner::validation::RuleKind;

use super::*;

#[test]
fn a_pod_is_misplaced_exactly_where_todays_rules_would_keep_a_new_one_off() {
    // How often a pod was allowed on its node, and how often it was not.
    let mut counts = [0, 0];
    for seed in 0..600 {
        let mut random = Generator::new(seed);
        let mut empty = world().namespace_label(NAMESPACE_LABEL, "a");
        empty.state.catalog.apply(&Source::Group(GROUP.into()), &json!({"assignments": [{"name": "a"}]}));
        for name in NODES {
            let labels = random.node_labels();
            let taints = labels.get(&format!("nag.assignments.kube-valet.io/{GROUP}"));
            let taint =
                |pool| json!({"key": "nag.assignments.kube-valet.io/pools", "value": pool, "effect": "NoSchedule"});
            let taints = taints.filter(|_| seed % 2 == 0).map(taint).into_iter().collect();
            empty = empty.node(name, json!(labels), taints);
        }
        let mut any_rules = |count| {
            (0..count).fold(empty.clone(), |world, i| world.rule(&format!("r{i}"), random.rule(RuleKind::Cluster)))
        };
        let (then, today) = (any_rules(1 + seed % 3), any_rules(seed % 2 + 1));
        let mut original = random.pod("p");
        original["metadata"]["namespace"] = "shop".into();
        let (Some(stored), Some(new)) = (then.try_admit(original.clone()), today.try_admit(original.clone())) else {
            continue;
        };

        let (own, new) = (record(&original).class, record(&new).class);
        // What the pod itself rules out is not valet's doing.
        for node in today.state.nodes.iter().filter(|node| Fit::new(&own.spec).ignoring_taints(&|_| true).fits(node)) {
            let drift = today.check(&on(&node.name, stored.clone()));
            assert_eq!(drift.is_none(), Fit::new(&new.spec).fits(node), "seed {seed} on {}: {drift:?}", node.name);
            counts[usize::from(drift.is_some())] += 1;
        }
    }
    assert!(counts.iter().all(|count| *count > 150), "{counts:?}");
}
