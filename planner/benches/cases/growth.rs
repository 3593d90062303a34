//! Each command and each plan on a [`Crowd`].

use std::hint::black_box;
use std::sync::Arc;

use serde_json::{Value, json};
use valet_planner::catalog::{Registration, Source};
use valet_planner::cluster::ClusterState;
use valet_planner::moves::{self, EvictionView, Policy};
use valet_planner::pools::{self, Plan, Snapshot};
use valet_planner::report::{self, GroupRow, NodeRow};
use valet_planner::scenario::{Question, Simulator};
use valet_planner::split::{self, Depth, SplitView};

use super::crowd::{Crowd, NOW, POOL};
use super::{Pair, Work, objects};

const fn by_nodes(name: &'static str, small: usize, prepare: fn(usize) -> Work) -> Pair {
    Pair { name, sizes: [small, 10 * small], limit: None, prepare }
}

pub const PAIRS: [Pair; 12] = [
    by_nodes("PackLeft, nodes and distinct unschedulable pods", 200, |n| distinct(n, &json!({}))),
    by_nodes("an elastic pool, nodes and distinct unschedulable pods", 200, |n| distinct(n, &json!({POOL: "burst"}))),
    by_nodes("plan of pools, crowded nodes", 500, |n| on(n, |view| assert_eq!(plan(view).groups.len(), 1))),
    by_nodes("plan of evictions, crowded nodes", 500, |n| on(n, evictions)),
    by_nodes("plan of splits, crowded nodes", 500, |n| on(n, splits)),
    by_nodes("drift, crowded nodes", 500, |n| on(n, drift)),
    by_nodes("valetctl plan, crowded nodes", 500, |n| on(n, preview)),
    by_nodes("explain, crowded nodes", 500, |n| on(n, explain)),
    by_nodes("group report, crowded nodes", 500, |n| on(n, group_reports)),
    by_nodes("the page's workloads, crowded nodes", 500, |n| on(n, inventory)),
    by_nodes("plan for packing, crowded nodes", 500, |n| on(n, packing)),
    by_nodes("simulate the loss of a zone, crowded nodes", 500, |n| on(n, lose_a_zone)),
];

fn on(nodes: usize, work: fn(EvictionView)) -> Work {
    let crowd = Crowd::new(nodes);
    Box::new(move || work(EvictionView::new(&crowd.0, NOW)))
}

fn distinct(nodes: usize, node_selector: &Value) -> Work {
    let crowd = Crowd::of_nodes(nodes).with_distinct_pods(node_selector);
    Box::new(move || assert!(plan(EvictionView::new(&crowd.0, NOW)).writes.len() > nodes / 20))
}

fn plan(view: EvictionView) -> Plan {
    pools::plan(&Snapshot::new(view.cluster), NOW)
}

fn evictions(view: EvictionView) {
    let policy = Policy::compile("all", &json!({}));
    let plan = moves::plan(view, &[&policy], &|_| true, &Ok(Registration::default()), &mut Default::default());
    let status = &plan.policies[0].status;
    assert!(
        status.misplaced as usize > view.cluster.nodes.len()
            && status.blocked.iter().all(|it| it.reason != "NotJudged")
    );
}

fn packing(view: EvictionView) {
    let outcomes = moves::packing_outcomes(view, &[]);
    assert!(outcomes.len() > view.cluster.nodes.len() / 2);
}

fn lose_a_zone(view: EvictionView) {
    let question = Question { lose: vec![format!("{}=zone-1", objects::ZONE).parse().unwrap()], ..Question::default() };
    let simulator = Simulator::new(view, view.cluster, &[], &question).unwrap();
    let (outcome, _) = simulator.run(&simulator.scenarios[0]);
    assert!(outcome.displaced > 8 * view.cluster.nodes.len() && outcome.pending > 0, "{}", outcome.summary());
}

fn splits(view: EvictionView) {
    let (whole, memory) = (SplitView { cluster: view.cluster, now: NOW }, &mut Default::default());
    for namespace in view.cluster.pods.namespaces() {
        black_box(split::plan(whole, namespace, (Depth::Everything, 100), memory));
    }
}

fn drift(view: EvictionView) {
    let report = report::drift(view, &Default::default(), &|_| true);
    assert!(!report.misplaced.is_empty() && !report.splits.is_empty());
}

fn preview(view: EvictionView) {
    let mut catalog = view.cluster.catalog.clone();
    catalog.apply(&Source::Group("work".into()), &objects::pools(15, view.cluster.nodes.len()));
    assert!(!report::preview(view, &catalog, &view.cluster.namespaces, &[]).moves.is_empty());
}

fn explain(view: EvictionView) {
    assert!(!report::explain(view.cluster, view.cluster.pods.iter().next().expect("a pod")).causes.is_empty());
}

fn group_reports(view: EvictionView) {
    let ClusterState { catalog, nodes, pods, .. } = view.cluster;
    black_box(GroupRow::all(view.cluster, NOW));
    black_box(Vec::from_iter(nodes.iter().map(|node| NodeRow::new(node, catalog, pods))));
    assert!(!report::occupants(catalog, nodes, pods.iter().map(Arc::as_ref)).is_empty());
}

fn inventory(view: EvictionView) {
    assert!(!report::inventory(view, &[]).splits.is_empty());
}
