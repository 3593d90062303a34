//! What a tenant can write has a bound.

use valet_planner::catalog::RuleBudget;

use super::*;

fn numbered(count: usize) -> String {
    Vec::from_iter((0..count).map(|i| i.to_string())).join(",")
}

fn quickly(world: &World, pod: &Value) -> Option<Result<Admission, Refusal>> {
    admission::admit_quickly(&world.catalog, &serde_json::from_str(&pod.to_string()).unwrap(), &world.request())
}

fn with_rules(count: usize, scheduling: impl Fn(usize) -> Value) -> World {
    (0..count).fold(world(), |world, i| world.par(&format!("r{i}"), json!({"scheduling": scheduling(i)})))
}

#[test]
fn an_everyday_review_is_quick_and_a_large_one_gets_the_same_answer_slowly() {
    let everyday =
        with_rules(20, |i| json!({"nodeSelector": {format!("k{i}"): "a"}, "tolerations": [{"key": format!("k{i}")}]}));
    let pod = pod(requiring(&["zone In a,b", "disk Exists"]));
    assert_eq!(quickly(&everyday, &pod), Some(Ok(everyday.review(&pod).unwrap())));

    let many = with_rules(1000, |i| json!({"nodeSelector": {format!("k{i}"): "a"}}));
    assert_eq!(quickly(&many, &pod), None);
    assert_eq!(many.review(&pod).unwrap().applied.len(), 1000);
}

#[test]
fn each_product_of_a_pods_and_its_rules_lists_ends_at_the_budget() {
    let long_term = Vec::from_iter((0..40).map(|i| format!("k{i} In {}", numbered(1000)))).join("; ");
    let tolerations = |from: usize, count| json!({"tolerations": Vec::from_iter((from..from + count).map(|i| json!({"key": format!("k{i}")})))});
    let if_unset = |fields| merged(json!({"mergeStrategy": "IfUnset"}), fields);
    let cases: [(Value, &dyn Fn(usize) -> Value); 5] = [
        (requiring(&[&long_term]), &|i| if_unset(json!({"nodeSelector": {format!("n{i}"): "a"}}))),
        (requiring(&[&long_term]), &|i| requiring(&[&format!("n{i} Exists")])),
        (requiring(&[&long_term]), &|i| if_unset(json!({"pools": [{"group": format!("g{i}")}]}))),
        (requiring(&["a Exists"; 200]), &|i| json!({"nodeAntiAffinity": [{"key": "a", "values": [i.to_string()]}]})),
        (tolerations(1_000_000, 5000), &|i| tolerations(64 * i, 64)),
    ];
    for (number, (own, scheduling)) in cases.into_iter().enumerate() {
        assert!(with_rules(1, scheduling).review(&pod(own.clone())).is_ok(), "case {number}");
        let refusal = with_rules(500, scheduling).review(&pod(own)).unwrap_err();
        assert!(matches!(refusal, Refusal::TooMuchWork(_)), "case {number}: {refusal}");
    }
}

#[test]
fn a_large_field_that_no_rule_touches_is_paid_for_once() {
    let expressions = (0..100).map(|i| term(&format!("k{i} In {}", numbered(1000)))["matchExpressions"][0].take());
    let term = json!({"topologyKey": "zone", "labelSelector": {"matchExpressions": Vec::from_iter(expressions)}});
    let world = with_rules(2000, |i| json!({"mergeStrategy": "IfUnset", "nodeSelector": {format!("k{i}"): "a"}}));
    let admission = world.review(&pod(json!({"affinity": {"podAffinity": {REQUIRED: [term]}}}))).unwrap();
    assert_eq!(admission.applied.len(), 2000);
}

#[test]
fn only_growth_past_the_namespaces_budget_is_refused() {
    let budget = RuleBudget { rules: 2, bytes: 100 };
    let field =
        |others: &[usize], old, new| budget.check("shop", others.iter().copied(), old, new).err().map(|it| it.field);
    assert_eq!(field(&[50], None, 50), None);
    assert_eq!(field(&[50], None, 51).unwrap(), "spec");
    assert_eq!(field(&[1, 1], None, 1).unwrap(), "metadata.name");
    assert_eq!(field(&[1, 1], Some(1), 2), None);
    assert_eq!(field(&[500], Some(20), 20), None);
    assert_eq!(field(&[500], Some(20), 21).unwrap(), "spec");
}

#[test]
fn a_rule_with_any_number_of_faults_keeps_few() {
    let mut spec: Value =
        (0..50_000).map(|i| (format!("unknown{i}"), json!(1))).collect::<serde_json::Map<_, _>>().into();
    spec["scheduling"] = json!({"nodeSelector": {"a": "b"}});
    assert_eq!(world().set_rule(RuleId::new(Some("shop"), "r"), &spec).len(), 256);
}

#[test]
fn an_invalid_enforced_rule_refuses_pods_whichever_of_its_selectors_is_at_fault() {
    let selectors = [
        json!({"targetLabels": {"not a key": "a"}}),
        json!({"targetLabels": {"app": "not a value"}}),
        json!({"targetSelector": {"matchLabels": {"not a key": "a"}}}),
        json!({"targetSelector": {"matchExpressions": [{"key": "not a key", "operator": "Exists"}]}}),
        json!({"namespaceSelector": {"matchLabels": {"not a key": "a"}}}),
        json!({"targetOwnerKinds": ["Deployment"]}),
        json!({"targetResources": ["not a resource"]}),
    ];
    for selector in selectors {
        let (mut world, spec) = (world(), json!({"enforced": true, "scheduling": {"nodeSelector": {"a": "b"}}}));
        assert_ne!(world.set_rule(RuleId::new(None, "broken"), &merged(spec, selector.clone())), []);
        let refusal = world.review(&bare_pod());
        assert!(matches!(refusal, Err(Refusal::InvalidEnforcedRule { .. })), "{selector}: {refusal:?}");
    }
}
