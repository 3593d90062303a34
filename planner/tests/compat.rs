//! The wrappers at the released paths give the answers that release 0.1 gave.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, from_value, json};
use valet_planner::diagnose::{Candidate, Origin, RuleReport, Rulebook, Site, Stage, StoredPod};
use valet_planner::fit::{Constraints, Misfit, Taint};
use valet_planner::nodes::{self, Group, Node, Snapshot, Workload};
use valet_planner::pods::{Outcome, Policy, Request, RuleId, Source};
use valet_planner::rule_status::StoredRule;
use valet_planner::validate::{self, RuleKind};
use valet_planner::{Labels, Selector, scope::Scope};

fn on_disk(kind: &str) -> Value {
    json!({"scheduling": {"nodeSelector": {"disk": kind}}})
}

#[test]
fn a_policy_admits_with_the_released_annotations_and_explains() {
    let (mut policy, id) = (Policy::default(), RuleId::new(None, "r"));
    assert_eq!(policy.set_rule(id.clone(), &on_disk("ssd")), []);
    assert_eq!(policy.set_group("g", &json!({"paused": 1})).len(), 1);
    let pod = serde_json::from_str(r#"{"metadata": {}, "spec": {}}"#).unwrap();
    let request = Request { namespace: "a", namespace_labels: &Labels::new(), username: "" };
    let patch: Value = serde_json::from_str(&policy.admit(&pod, &request).unwrap().patch.unwrap()).unwrap();
    let selector = json!({"op": "add", "path": "/spec/nodeSelector", "value": {"disk": "ssd"}});
    let annotations = json!({"op": "add", "path": "/metadata/annotations", "value": {"kube-valet.io/rules": "cpar/r"}});
    assert_eq!(patch, json!([selector, annotations]));

    let verdict = policy.explain(&pod, &request).remove(0);
    let Outcome::Applies(effect) = &verdict.outcome else { panic!("{verdict:?}") };
    assert_eq!(effect.constraints, from_value(on_disk("ssd")["scheduling"].take()).unwrap());
    assert_eq!(RuleReport::from(verdict).details, ["nodeSelector: disk=ssd"]);
    policy.remove_rule(&id);
    assert_eq!(policy.admit(&pod, &request).unwrap().patch, None);
}

#[test]
fn constraints_list_their_misfits() {
    let term = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    let pod: Constraints = from_value(json!({"nodeSelector": {"disk": "ssd"}, "affinity": affinity})).unwrap();
    let taint = Taint { key: "gpu".into(), value: String::new(), effect: "NoSchedule".into() };
    let expected = [
        Misfit::NodeSelector { key: "disk".into(), value: "ssd".into() },
        Misfit::Affinity { key: "zone".into(), clause: "zone in (a)".into() },
        Misfit::Taint(taint.clone()),
    ];
    assert_eq!(pod.misfits("n", &Labels::new(), [&taint]), expected);
    let labels = from_value(json!({"disk": "ssd", "zone": "a"})).unwrap();
    assert!(pod.selects("n", &labels) && !pod.tolerates(&taint));
    assert!(!Selector::new(&Labels::new(), Some(&from_value(term).unwrap())).matches(&Labels::new()));
}

#[test]
fn a_plan_reads_the_status_that_its_caller_stores_and_refunds() {
    let node = |name| {
        from_value::<Node>(json!({"metadata": {"name": name, "labels": {"nag.assignments.kube-valet.io/g": "p"}}}))
    };
    let nodes = ["a", "b"].map(|name| node(name).unwrap());
    let spec = json!({"maxMovesPerMinute": 1, "assignments": [{"name": "p"}]});
    let mut group: Group = from_value(json!({"metadata": {"name": "g"}, "spec": spec})).unwrap();
    assert_eq!(group.spec.as_ref().unwrap().max_moves_per_minute, 1);
    let (pods, now) = (Workload::default(), Timestamp::UNIX_EPOCH);
    let mut first = nodes::plan(&Snapshot::new(&nodes, [&group], Some(&pods)), now);
    group.status = first.groups[0].status.clone();
    let snapshot = Snapshot::new(&nodes, [&group], Some(&pods));
    assert_eq!(
        [&first, &nodes::plan(&snapshot, now), &nodes::target(&snapshot, now)].map(|it| it.writes.len()),
        [1, 0, 2]
    );
    first.groups[0].refund(1);
    assert_eq!(first.groups[0].status.recent_moves, []);
}

#[test]
fn a_rule_is_validated_and_gets_its_status() {
    let spec = json!({"scheduling": {"pools": [{"group": "g", "assignments": ["a"]}]}});
    let group = validate::group("g", &json!({"assignments": [{"name": "a"}]})).spec.unwrap();
    assert_eq!(validate::unknown_pools(&validate::rule(RuleKind::Cluster, &spec).spec.unwrap(), |_| None).len(), 1);
    let rule: StoredRule = from_value(json!({"metadata": {"name": "r", "generation": 2}, "spec": spec})).unwrap();
    let due = [None, Some(&group)].map(|group| rule.status_due(|_| group, Timestamp::UNIX_EPOCH));
    assert_eq!(due.each_ref().map(|status| &*status.conditions[0].reason), ["UnknownPool", "Valid"]);
    assert_eq!(due[0].observed_generation, Some(2));
}

#[test]
fn a_rulebook_answers_in_words() {
    let (source, object) = (Source::Rule(RuleId::new(None, "r")), json!({"spec": on_disk("ssd")}));
    let book = Rulebook::new(Scope::chart_default(), HashMap::new(), [(&source, &object)]);
    let sites: [Site; 1] = [from_value(json!({"metadata": {"name": "n"}})).unwrap()];
    let candidate = Candidate::new("Job", "j", "a", &json!({"spec": {}})).unwrap();
    assert_eq!(book.admit(&candidate).unwrap().pod["spec"]["nodeSelector"], json!({"disk": "ssd"}));
    let cause = json!({"kind": "Affinity", "message": "no node matches nodeSelector disk=ssd, from cpar/r"});
    assert_eq!(json!(book.foresee(&candidate, &sites))["causes"], json!([cause]));

    let running = json!({"metadata": {"namespace": "a"}, "spec": {"nodeName": "n"}});
    let running = StoredPod::new(&running, None);
    assert_eq!((running.stage(), book.selecting(&running)), (Stage::Running("n"), vec![source]));
    assert_eq!(book.misplaced(&running, &sites[0]), ["fails nodeSelector disk=ssd, from cpar/r"]);
    assert_eq!(book.explain(&running, &sites).misplaced, book.misplaced(&running, &sites[0]));

    let metadata = json!({"namespace": "a", "annotations": {"kube-valet.io/rules": "cpar/old"}});
    let pending = json!({"metadata": metadata, "spec": {"nodeSelector": {"zone": "x"}}});
    let held = |template: Value| book.held(&StoredPod::new(&pending, Some(&Origin::of(&template))), &sites);
    assert_eq!(held(json!({})), ["cpar/old is gone", "it was admitted without cpar/r"]);
    assert!(held(pending["spec"].clone()).is_empty());
}
