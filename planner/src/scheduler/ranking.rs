//! Orders the nodes that a replacement fits.
//!
//! A pod that is nominated to a node goes there without being scored. So valet must mind what the scheduler's scores would:
//! spread, soft taints, preferences, and how full the node is. It takes them one after another, where the scheduler adds them up.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Deserialize;

use super::node_info::NodeId;
use super::placed_pods::Placed;
use super::pod_selector::PodSelector;
use super::simulation::Simulation;
use crate::cluster::{Node, Pod, zone};
use crate::k8s::{Fullness, PodConstraint, SchedulingSpec, Taint};

/// Of each of a pod's lists of preferences, only so many count.
const MOST_TERMS: usize = 32;

/// The least is the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    added_skew: usize,
    untolerated_taints: usize,
    preference: Reverse<i64>,
    keeps_an_empty_node: bool,
    pods_in_domains: usize,
    siblings_on_node: usize,
    siblings_in_zone: usize,
    fullness: Fullness,
}

impl Rank {
    /// Whether the node has a PreferNoSchedule taint that the pod does not tolerate.
    pub fn is_discouraged(&self) -> bool {
        self.untolerated_taints > 0
    }
}

/// What a pod makes of a node's labels and soft taints. The least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Liking {
    untolerated_taints: usize,
    preference: Reverse<i64>,
}

impl Liking {
    pub fn of(spec: &SchedulingSpec, node: &Node) -> Self {
        let repels = |taint: &&Taint| {
            taint.effect == "PreferNoSchedule" && !spec.tolerations.iter().any(|toleration| toleration.tolerates(taint))
        };
        let preferred = spec.affinity.node.preferred.iter().take(MOST_TERMS);
        let weights = preferred.filter(|term| term.preference.matches(node.into())).map(|term| i64::from(term.weight));
        Self { untolerated_taints: node.taints.iter().filter(repels).count(), preference: Reverse(weights.sum()) }
    }
}

pub(crate) struct Ranking<'f, 'a> {
    simulation: &'f Simulation<'a>,
    pod: &'f Pod,
    /// An autoscaler is removing the old pod's node. It may add another meanwhile, since it sees both pods. A replacement that
    /// went there would start it all again.
    spares_empty_nodes: bool,
    spreads: Vec<Spread<'f>>,
    /// Each preferred term of pod affinity, and with a negative weight each of anti-affinity.
    neighbours: Vec<(Domains<'f>, i64)>,
    siblings_by_node: HashMap<NodeId, usize>,
    siblings_by_zone: HashMap<Option<&'f str>, usize>,
}

/// How many of some pods each value of a node label has.
struct Domains<'f> {
    key: String,
    pods: HashMap<&'f str, usize>,
}

/// A constraint, hard or soft.
struct Spread<'f> {
    domains: Domains<'f>,
    max_skew: usize,
    /// In a domain that the pod may use.
    fewest: usize,
    /// In the domain that the old pod leaves, without it.
    left_behind: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WeightedTerm {
    weight: i64,
    pod_affinity_term: PodConstraint,
}

impl<'f, 'a> Ranking<'f, 'a> {
    /// On a simulation that no longer has the old pod, which was on `from`. `allowed` are the nodes that the pod may use if
    /// they have room.
    pub fn new(simulation: &'f Simulation<'a>, pod: &'f Pod, from: Option<&Node>, allowed: &[&Node]) -> Self {
        let spec = &pod.class.spec;
        let spreads = spec.spread.iter().take(MOST_TERMS).map(|constraint| {
            let domains = Domains::new(simulation, constraint, pod);
            let fewest = allowed.iter().filter_map(|node| domains.pods_beside(node)).min().unwrap_or(0);
            let left_behind = from.and_then(|node| domains.pods_beside(node)).unwrap_or(0);
            Spread { domains, max_skew: constraint.term().max_skew, fewest, left_behind }
        });
        let mut neighbours = Vec::new();
        for (terms, sign) in [(&spec.affinity.pod.preferred, 1), (&spec.affinity.pod_anti.preferred, -1)] {
            let terms = terms.iter().take(MOST_TERMS).filter_map(|term| serde_json::from_str(term.text()).ok());
            for WeightedTerm { weight, pod_affinity_term } in terms {
                neighbours.push((Domains::new(simulation, &pod_affinity_term, pod), sign * weight.clamp(0, 100)));
            }
        }
        let (mut siblings_by_node, mut siblings_by_zone) = (HashMap::default(), HashMap::default());
        let in_namespace = simulation.pods_in(|namespace| namespace == pod.class.namespace);
        let is_sibling = |placed: &&Placed| stays(placed) && owner_of(&placed.pod) == owner_of(pod);
        for info in in_namespace.into_iter().filter(is_sibling).filter_map(|placed| simulation.info(placed.node)) {
            *siblings_by_node.entry(info.id).or_default() += 1;
            *siblings_by_zone.entry(zone(&info.node.labels)).or_default() += 1;
        }
        let spares_empty_nodes = from.is_some_and(Node::is_being_removed);
        Self {
            simulation,
            pod,
            spares_empty_nodes,
            spreads: spreads.collect(),
            neighbours,
            siblings_by_node,
            siblings_by_zone,
        }
    }

    /// Whether the move would leave some constraint beyond its skew, and worse than it was.
    pub fn harms_spread(&self, node: &Node) -> bool {
        self.spreads.iter().any(|spread| match spread.domains.pods_beside(node) {
            Some(pods) => pods > spread.left_behind && pods + 1 > spread.fewest + spread.max_skew,
            None => true,
        })
    }

    pub fn rank(&self, id: NodeId, node: &Node) -> Rank {
        let spec = &self.pod.class.spec;
        let pods_in = |domains: &Domains| domains.pods_beside(node).unwrap_or(0);
        let added_skew =
            |spread: &Spread| pods_in(&spread.domains).saturating_sub(spread.left_behind.max(spread.fewest));
        let Liking { untolerated_taints, preference: Reverse(of_node) } = Liking::of(spec, node);
        let of_pods = self.neighbours.iter().map(|(domains, weight)| weight * pods_in(domains) as i64);
        let pods = self.simulation.info(id).map(|info| &*info.pods);
        let mut requested = pods.map(|pods| pods.requested.clone()).unwrap_or_default();
        requested.add(&self.pod.requests);
        Rank {
            added_skew: self.spreads.iter().map(added_skew).sum(),
            untolerated_taints,
            preference: Reverse(of_node + of_pods.sum::<i64>()),
            keeps_an_empty_node: self.spares_empty_nodes
                && pods.is_some_and(|pods| pods.of_workloads().next().is_none()),
            pods_in_domains: self.spreads.iter().map(|spread| pods_in(&spread.domains)).sum(),
            siblings_on_node: self.siblings_by_node.get(&id).copied().unwrap_or(0),
            siblings_in_zone: self.siblings_by_zone.get(&zone(&node.labels)).copied().unwrap_or(0),
            fullness: Fullness::of(&requested, &node.allocatable),
        }
    }
}

impl<'f> Domains<'f> {
    /// The pods count wherever they run, also on nodes that the rules no longer allow.
    fn new(simulation: &'f Simulation, constraint: &PodConstraint, pod: &Pod) -> Self {
        let (key, mut pods) = (constraint.topology_key(), HashMap::default());
        for placed in PodSelector::new(constraint, pod).select(simulation).into_iter().filter(|placed| stays(placed)) {
            if let Some(domain) = simulation.info(placed.node).and_then(|info| info.node.label(key)) {
                *pods.entry(domain).or_default() += 1;
            }
        }
        Self { key: key.to_owned(), pods }
    }

    /// `None` for a node without the label.
    fn pods_beside(&self, node: &Node) -> Option<usize> {
        Some(self.pods.get(node.label(&self.key)?).copied().unwrap_or(0))
    }
}

fn stays(placed: &Placed) -> bool {
    placed.pod.is_active() && placed.pod.replaced.is_none()
}

fn owner_of(pod: &Pod) -> Option<&str> {
    pod.class.owner.as_ref().map(|owner| &*owner.name)
}
