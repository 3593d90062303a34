//! The planner's work at a small and at a large size. Criterion times each case; `make bench` interleaves each pair.

mod crowd;
mod growth;
pub mod objects;

use std::hint::black_box;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, from_value, json};
use valet_planner::Labels;
use valet_planner::admission::admit;
use valet_planner::catalog::{Catalog, Group, Request, Rule, RuleId};
use valet_planner::cluster::{ClusterState, Kind};
use valet_planner::k8s::IncomingPod;
use valet_planner::pools::{Snapshot, plan};

pub type Work = Box<dyn Fn()>;

pub struct Pair {
    /// What the sizes count.
    pub name: &'static str,
    pub sizes: [usize; 2],
    /// How many times as long the large case may take.
    pub limit: Option<f64>,
    pub prepare: fn(usize) -> Work,
}

pub fn pairs() -> impl Iterator<Item = Pair> {
    PAIRS.into_iter().chain(growth::PAIRS)
}

const PAIRS: [Pair; 5] = [
    Pair { name: "review, rules by label", sizes: [1, 10_000], limit: Some(1.25), prepare: |n| review(by_label(n), 1) },
    Pair {
        name: "review, rules by namespace",
        sizes: [1, 10_000],
        limit: Some(1.25),
        prepare: |n| review(local(n), 1),
    },
    Pair {
        name: "review, rules by namespaceSelector",
        sizes: [1, 10_000],
        limit: Some(1.25),
        prepare: |n| review(by_namespace_label(n), 1),
    },
    Pair { name: "review, size of pod", sizes: [1, 10], limit: Some(10.0), prepare: |size| review(by_label(1), size) },
    Pair { name: "plan, nodes", sizes: [5_000, 50_000], limit: None, prepare: planning },
];

fn catalog(rules: usize, rule: impl Fn(&str, Value) -> (Option<&str>, Value)) -> Catalog {
    let mut catalog = Catalog::default();
    for i in 0..rules {
        let (team, _) = objects::team(i);
        let (namespace, spec) = rule(&team, objects::rule(i));
        let rule = Rule::compile(RuleId::new(namespace, &team), &spec);
        assert_eq!(rule.errors(), []);
        catalog.insert_rule(Arc::new(rule));
    }
    catalog
}

fn by_label(rules: usize) -> Catalog {
    catalog(rules, |_, spec| (None, spec))
}

fn local(rules: usize) -> Catalog {
    catalog(rules, |team, spec| (Some(team), json!({"scheduling": spec["scheduling"]})))
}

fn by_namespace_label(rules: usize) -> Catalog {
    catalog(rules, |team, spec| {
        (None, json!({"namespaceSelector": {"matchLabels": {"tenant": team}}, "scheduling": spec["scheduling"]}))
    })
}

/// From the pod's text to the patch's.
fn review(catalog: Catalog, size: usize) -> Work {
    let (team, _) = objects::team(0);
    let text = objects::pod(&team, size).to_string();
    let labels = Labels::from([("tenant".to_owned(), team.clone())]);
    Box::new(move || {
        let pod: IncomingPod = serde_json::from_str(black_box(&text)).expect("a pod");
        let request = Request { namespace: &team, namespace_labels: &labels, username: "someone" };
        let admission = black_box(admit(&catalog, &pod, &request).expect("an admitted pod"));
        assert!(admission.applied.len() == 1 && admission.patch.is_some());
    })
}

/// The first plan of a new group, which writes every node: by count, by capacity, spread, tainted and packed.
fn planning(count: usize) -> Work {
    let mut cluster = ClusterState::default();
    for (i, name) in (0..count).map(|i| (i, format!("node-{i:05}"))) {
        let container = json!({"resources": {"requests": {"cpu": format!("{}m", i * 7919 % 31_000)}}});
        let pod = json!({"metadata": {"name": name}, "spec": {"nodeName": name, "containers": [container]}});
        cluster.add(Kind::Node, &objects::node(&name, i).to_string()).expect("a node");
        cluster.add(Kind::Pod, &pod.to_string()).expect("a pod");
    }
    let spec = json!({
        "assignments": [
            {"name": "db", "mode": "LabelAndTaint", "percentDesired": 10, "spreadBy": "topology.kubernetes.io/zone"},
            {"name": "jobs", "capacityDesired": {"cpu": (count * 6).to_string()}},
        ],
        "defaultAssignment": {"name": "rest", "schedulingMode": "PackLeft"},
    });
    let group: Group = from_value(json!({"metadata": {"name": "pools"}, "spec": spec})).expect("a group");
    Box::new(move || {
        let plan = black_box(plan(&Snapshot::new(&cluster).with_groups([&group]), Timestamp::UNIX_EPOCH));
        assert_eq!(plan.writes.len(), count);
    })
}
