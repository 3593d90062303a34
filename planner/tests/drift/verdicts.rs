use valet_planner::drift::{Attribution, RuleChange, Violation};
use valet_planner::k8s::Requirement;
use valet_planner::scheduler::FilterFailure;

use super::*;

fn pool_toleration() -> Value {
    json!([{"key": KEY, "operator": "Exists"}])
}

#[test]
fn an_edited_rule_misplaces_a_pod_and_the_verdict_names_the_requirement_and_the_rule() {
    let before = world().node("n", json!({"disk": "hdd"}), json!([])).injecting(disk("hdd"));
    let pod = on("n", before.admit(pod(json!({}))));
    assert_eq!(before.check(&pod), None);
    let failure = FilterFailure::NodeSelector(Requirement::equals("disk", "ssd"));
    let violation = Violation::Unmet { failure, from: Attribution::Valet(rule()) };
    assert_eq!(before.clone().now_injecting(disk("ssd")).check(&pod), Some(Drift::Misplaced(vec![violation])));
    assert_eq!(before.without_rule().check(&pod), None);
}

#[test]
fn a_toleration_from_a_runtime_class_or_another_webhook_counts() {
    let world = world().pool_node().template(json!({})).injecting(json!({"schedulerName": "a"}));
    let before_valet = world.admit(owned("ReplicaSet", pod(json!({"tolerations": pool_toleration()}))));
    let mut after_valet = world.admit(owned("ReplicaSet", pod(json!({}))));
    after_valet["spec"]["tolerations"] = pool_toleration();
    for pod in [before_valet, world.admit(after_valet)].map(|pod| on("n", pod)) {
        assert_eq!(world.reasons(&pod), "");
        assert_eq!(world.reasons(&without_undo(pod.clone())), "");
        assert_eq!(world.clone().now_injecting(json!({"schedulerName": "b"})).reasons(&pod), "");
    }
}

#[test]
fn a_toleration_that_a_rule_gave_goes_with_the_rule() {
    let world = world().pool_node().template(json!({})).injecting(json!({"tolerations": pool_toleration()}));
    let pod = on("n", world.admit(owned("ReplicaSet", pod(json!({})))));
    for pod in [pod.clone(), without_undo(pod)] {
        assert_eq!(world.reasons(&pod), "");
        for world in [world.clone().without_rule(), world.clone().now_injecting(json!({"schedulerName": "a"}))] {
            assert_eq!(world.reasons(&pod), format!("does not tolerate {KEY}=a:NoSchedule"));
        }
    }
}

#[test]
fn what_a_rule_overwrote_comes_back_when_it_goes() {
    let overwrite = json!({"mergeStrategy": "OverwriteAll", "tolerations": [{"key": "other", "operator": "Exists"}]});
    let world = world().pool_node().injecting(overwrite);
    let pod = world.admit(pod(json!({"tolerations": pool_toleration()})));
    assert_eq!(world.check(&pod), None);
    assert_eq!(world.without_rule().check(&pod), Some(Drift::Held(vec![RuleChange::Deleted(rule())])));
}

#[test]
fn a_bare_pods_own_affinity_is_told_from_a_rules() {
    let world = world().node("n", json!({"zone": "a"}), json!([])).injecting(requiring("zone", "b"));
    let (hopeful, hopeless) = (world.admit(pod(requiring("zone", "a"))), world.admit(pod(requiring("zone", "c"))));
    let world = world.without_rule();
    assert_eq!((world.reasons(&hopeful), world.reasons(&hopeless)), ("cpar/r is gone".into(), String::new()));
    assert_eq!(world.reasons(&without_undo(hopeless)), "cpar/r is gone", "with no record, it may have been the rule's");
}

#[test]
fn a_requirement_that_a_later_webhook_added_stays_with_the_replacement() {
    let world = world().node("n", json!({"zone": "a"}), json!([]));
    for own in [json!({}), requiring("zone", "a")] {
        let world = world.clone().injecting(requiring("zone", "b"));
        let mut pod = world.admit(pod(own));
        assert_eq!(world.clone().without_rule().reasons(&pod), "cpar/r is gone");
        let term = &mut pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"][0];
        term["matchExpressions"].as_array_mut().unwrap().push(json!({"key": "arch", "operator": "Exists"}));
        let pod = world.admit(pod);
        assert_eq!(world.without_rule().reasons(&pod), "");
    }
}

#[test]
fn a_namespaces_new_label_frees_its_pending_pods() {
    let world = world().node("n", json!({"env": "prod"}), json!([]));
    let world = world.injecting(json!({"nodeSelectorFromNamespace": {"env": "env"}})).namespace_label("env", "prd");
    let pod = world.admit(pod(json!({})));
    assert_eq!(world.check(&pod), None);
    let change = RuleChange::GiveSomethingElse(vec![rule()]);
    assert_eq!(world.namespace_label("env", "prod").check(&pod), Some(Drift::Held(vec![change])));
}

#[test]
fn a_replacement_that_would_be_refused_is_a_verdict_of_its_own() {
    let world = world().pool_node().injecting(json!({"nodeSelectorFromNamespace": {"env": "env"}}));
    let drift = world.check(&on("n", pod(json!({}))));
    assert!(matches!(drift, Some(Drift::ReplacementRefused(admission::Refusal::MissingNamespaceLabel { .. }))));
}

#[test]
fn no_undo_annotation_hides_a_pod_from_an_enforced_rule_or_an_exclusive_pool() {
    let node = world().node("n", json!({KEY: "a"}), json!([]));
    let enforced = node.clone().rule("r", json!({"enforced": true, "scheduling": requiring("zone", "a")}));
    let exclusive = node.group(json!({"assignments": [{"name": "a", "access": "Exclusive"}]}));
    let zone = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]});
    for undo in [json!({"nodeSelectorTerms": [{}]}), json!({"nodeSelectorTerms": [zone]}), json!({}), json!(7)] {
        let mut pod = on("n", pod(json!({})));
        pod["metadata"]["annotations"] = json!({"kube-valet.io/rules": "cpar/r,nag/g", UNDO: undo.to_string()});
        assert_eq!(enforced.reasons(&pod), "fails node affinity zone in (a), from cpar/r", "{undo}");
        assert_eq!(exclusive.reasons(&pod), "is in an exclusive pool of nag/g", "{undo}");
    }
}

#[test]
fn changes_too_large_to_record_leave_the_annotation_small() {
    let names: Vec<_> = (0..500).map(|i| format!("pool-{i}")).collect();
    let world = world().injecting(json!({"pools": [{"group": "g", "assignments": names}]}));
    let pod = world.admit(pod(json!({})));
    assert_eq!(pod["metadata"]["annotations"][UNDO], r#""too large""#);
    assert_eq!(world.admit(pod.clone()), pod);
}

#[test]
fn a_rule_that_names_an_invalid_group_says_so() {
    let world = world().injecting(json!({"pools": [{"group": "g", "assignments": ["a"]}]}));
    let validity = |world: &World| {
        let validity = world.state.catalog.validity_of(world.state.catalog.rules().next().unwrap(), &[]);
        (validity.reason(), validity.problems().first().map(|problem| problem.message.clone()).unwrap_or_default())
    };
    assert_eq!(validity(&world), ("UnknownPool", r#"there is no NodeAssignmentGroup "g"; create it"#.into()));
    let world = world.group(json!({"assignments": [{"name": "a", "numDesired": -1}]}));
    assert_eq!(validity(&world), ("UnknownPool", r#"the NodeAssignmentGroup "g" is invalid; fix it"#.into()));
    assert_eq!(validity(&world.group(json!({"assignments": [{"name": "a"}]}))), ("Valid", String::new()));
}
