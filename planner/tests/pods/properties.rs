//! What holds for any pod and any rules. `VALET_CASES` sets the number of seeds, for a longer search.

use serde::Deserialize;
use valet_planner::admission::RuleOutcome;
use valet_planner::arbitrary::{self, GROUP, Generator, NAMESPACE_LABEL, NODES};
use valet_planner::catalog::DAEMON_SET_CONTROLLER;
use valet_planner::cluster::Node;
use valet_planner::k8s::SchedulingSpec;
use valet_planner::scheduler::Fit;
use valet_planner::validation::RuleKind;

use super::*;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("VALET_CASES").map_or(1500, |cases| cases.parse().unwrap())
}

fn selects(spec: &Value, node: &Node) -> bool {
    Fit::new(&SchedulingSpec::deserialize(spec).unwrap()).fits(node)
}

fn nodes(random: &mut Generator) -> Vec<Node> {
    let node = |name| json!({"metadata": {"name": name, "labels": random.node_labels()}});
    NODES.iter().cycle().take(24).map(node).map(|node| Node::deserialize(node).unwrap()).collect()
}

fn with_terms(terms: Value) -> Value {
    json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}})
}

/// Up to five rules of every sort, often a group, and a pod that is sometimes special.
fn any_case(seed: u64) -> (World, Value) {
    let mut random = Generator::new(seed);
    let mut world = world().namespace_label(NAMESPACE_LABEL, "a");
    // Offline, and without the right to list them, valet does not know the classes.
    if !seed.is_multiple_of(4) {
        arbitrary::add_classes(&mut world.catalog);
    }
    for i in 0..=seed % 5 {
        world = match i % 2 {
            0 => world.cpar(&format!("r{i}"), random.rule(RuleKind::Cluster)),
            _ => world.par(&format!("r{i}"), random.rule(RuleKind::Namespaced)),
        };
    }
    if seed.is_multiple_of(3) {
        world = world.nag(GROUP, random.group());
    }
    let mut pod = random.pod("pod");
    match seed % 7 {
        0 => pod["spec"]["runtimeClassName"] = "sandbox".into(),
        1 => {
            let mut rule = random.rule(RuleKind::Cluster);
            rule["targetOwnerKinds"] = json!(["DaemonSet"]);
            (world, pod) = (world.cpar("daemons", rule).created_by(DAEMON_SET_CONTROLLER), owned_by("DaemonSet", pod));
        }
        _ => {}
    }
    (world, pod)
}

/// The cases whose pod is admitted, with the result. Nearly all are.
fn admitted() -> impl Iterator<Item = (u64, World, Value, Value)> {
    seeds().filter_map(|seed| {
        let (world, pod) = any_case(seed);
        let result = patched(&pod, &world.review(&pod).ok()?);
        Some((seed, world, pod, result))
    })
}

#[test]
fn most_generated_pods_are_admitted_and_changed() {
    let changed =
        admitted().take(300).filter(|(seed, _, pod, result)| *seed < 300 && pod["spec"] != result["spec"]).count();
    assert!(changed > 220, "only {changed} of 300");
}

#[test]
fn merged_affinity_matches_a_node_exactly_when_the_pod_and_every_rule_do() {
    let mut outcomes = [0, 0];
    for seed in seeds() {
        let mut random = Generator::new(seed);
        let own = if seed.is_multiple_of(5) { json!({}) } else { with_terms(random.terms(true)) };
        let rules: Vec<_> = (0..=seed % 3).map(|_| with_terms(random.terms(false))).collect();
        let world = (0..)
            .zip(&rules)
            .fold(world(), |world, (i, rule)| world.cpar(&format!("r{i}"), json!({"scheduling": rule})));
        let admitted = world.admit(&pod(own.clone()));
        assert!(!annotation(&admitted, "placement").contains("overrode"), "seed {seed}");
        let result = SchedulingSpec::deserialize(&admitted["spec"]).unwrap();
        let parts: Vec<_> = rules.iter().chain([&own]).map(|part| SchedulingSpec::deserialize(part).unwrap()).collect();
        for node in nodes(&mut random) {
            let expected = parts.iter().all(|part| Fit::new(part).fits(&node));
            assert_eq!(Fit::new(&result).fits(&node), expected, "seed {seed}, {node:?}");
            outcomes[usize::from(expected)] += 1;
        }
    }
    assert!(outcomes.iter().all(|count| *count > 1000), "{outcomes:?}");
}

#[test]
fn anti_affinity_takes_away_the_nodes_with_a_forbidden_value_and_no_others() {
    for seed in seeds() {
        let mut random = Generator::new(seed);
        let strategy = ["Merge", "OverwriteAll", "IfUnset"][seed as usize % 3];
        let forbidden = json!([{"key": "zone", "values": ["a", "2"]}]);
        let pod = random.pod("pod");
        let result = injecting(json!({"mergeStrategy": strategy, "nodeAntiAffinity": forbidden})).admit(&pod);
        for node in nodes(&mut random).iter().take(8) {
            let is_forbidden = node.labels.get("zone").is_some_and(|zone| zone == "a" || zone == "2");
            assert_eq!(selects(&result["spec"], node), selects(&pod["spec"], node) && !is_forbidden, "seed {seed}");
        }
    }
}

#[test]
fn a_second_pass_changes_nothing() {
    for (seed, world, _, result) in admitted() {
        assert_eq!(world.review(&result).map(|again| again.patch), Ok(None), "seed {seed}: {result}");
    }
}

#[test]
fn a_patch_changes_only_scheduling_fields_and_the_annotations_of_valet_and_of_rules() {
    let rest = |mut pod: Value| {
        let fields = "nodeSelector affinity tolerations topologySpreadConstraints schedulerName schedulingGates \
                      priorityClassName priority preemptionPolicy runtimeClassName overhead";
        pod["spec"].as_object_mut().unwrap().retain(|name, _| !fields.split(' ').any(|field| field == name));
        let is_given = |key: &str| key.starts_with("kube-valet.io/") || ["example.com/note", "Plain"].contains(&key);
        for map in ["annotations", "labels"] {
            pod["metadata"][map].as_object_mut().unwrap().retain(|key, _| !is_given(key));
        }
        pod
    };
    let mut changed = 0;
    for seed in seeds() {
        let (world, mut pod) = any_case(seed);
        pod["spec"]["fromTheFuture"] = json!({"a": [1.5, null]});
        pod["metadata"]["annotations"] = json!({"a/b~c": "kept", "kube-valet.io/audit": "forged"});
        if let Ok(admission) = world.review(&pod) {
            let result = patched(&pod, &admission);
            changed += u64::from(result["spec"] != pod["spec"]);
            assert_eq!(rest(result), rest(pod), "seed {seed}");
        }
    }
    assert!(changed > seeds().end * 2 / 3, "only {changed} pods were admitted with a changed spec");
}

#[test]
fn no_mix_of_namespaced_rules_gets_a_pod_past_an_enforced_rule_or_into_an_exclusive_pool() {
    let (key, mut fitting) = (format!("nag.assignments.kube-valet.io/{GROUP}"), 0);
    for seed in seeds() {
        let mut random = Generator::new(seed);
        let enforced = with_terms(random.terms(false));
        let world = (0..3)
            .fold(world(), |world, i| world.par(&format!("r{i}"), random.rule(RuleKind::Namespaced)))
            .namespace_label(NAMESPACE_LABEL, "a")
            .cpar("fence", json!({"enforced": true, "priority": -9, "scheduling": enforced}))
            .nag(GROUP, json!({"assignments": [{"name": "a", "access": "Exclusive"}]}));
        let pod = random.pod("pod");
        let Ok(admission) = world.review(&pod) else { continue };
        let result = SchedulingSpec::deserialize(&patched(&pod, &admission)["spec"]).unwrap();
        for node in nodes(&mut random).iter().filter(|node| Fit::new(&result).fits(node)) {
            assert!(selects(&enforced, node) && node.labels.get(&key).is_none_or(|pool| pool != "a"), "seed {seed}");
            fitting += 1;
        }
    }
    assert!(fitting > seeds().end / 2, "only {fitting} nodes were checked");
}

#[test]
fn a_pod_called_unsatisfiable_matches_no_node() {
    let mut called = 0;
    for (seed, _, _, result) in admitted().filter(|case| annotation(&case.3, "placement").starts_with("unsatisfiable"))
    {
        assert!(!nodes(&mut Generator::new(seed)).iter().any(|node| selects(&result["spec"], node)), "seed {seed}");
        called += 1;
    }
    assert!(called > 50, "{called}");
}

#[test]
fn the_index_finds_the_same_rules_as_a_look_at_each() {
    let fields = [
        "targetLabels",
        "targetSelector",
        "namespaceSelector",
        "targetOwnerKinds",
        "targetServiceAccounts",
        "targetImages",
    ];
    // For each selector, how often a rule that has it missed the pod, and how often it applied.
    let mut counts = [[0; 2]; 6];
    for seed in seeds().take(300) {
        let mut random = Generator::new(seed);
        let mut world = World { namespace_labels: random.labels(), ..world() };
        let mut specs = std::collections::HashMap::new();
        // Names repeat, so that some rules replace others.
        for i in 0..16 {
            let id = RuleId::new([None, None, Some("shop"), Some("other")][i % 4], &format!("r{}", i % 12));
            let spec = merged(random.selectors(id.kind()), json!({"scheduling": {"schedulerName": "other"}}));
            assert_eq!(world.set_rule(id.clone(), &spec), []);
            specs.insert(id.to_string(), spec);
        }
        let mut pod = json!({"metadata": {"labels": random.labels()}, "spec": random.pod("pod")["spec"]});
        if let Some(kind) = ["Job", "ReplicaSet"].get(seed as usize % 3) {
            pod = owned_by(kind, pod);
        }
        let mut applied = Vec::new();
        for Evaluation { source, outcome, .. } in world.evaluate(&pod) {
            let applies = matches!(outcome, RuleOutcome::Applies(_));
            for (field, count) in fields.iter().zip(&mut counts) {
                count[usize::from(applies)] += usize::from(!specs[&source.to_string()][field].is_null());
            }
            applied.extend(applies.then_some(source));
        }
        assert_eq!(applied, world.review(&pod).unwrap().applied, "seed {seed}");
    }
    assert!(counts.as_flattened().iter().all(|count| *count > 30), "{counts:?}");
}
