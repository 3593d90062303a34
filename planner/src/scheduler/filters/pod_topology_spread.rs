//! PodTopologySpread: the constraints that are DoNotSchedule.

use foldhash::{HashMap, HashSet};

use super::Filter;
use crate::cluster::{Node, Pod};
use crate::k8s::stable_hash;
use crate::scheduler::pod_selector::PodSelector;
use crate::scheduler::{FilterFailure, Fit, Simulation};

/// How the pods that one constraint selects are spread.
struct Spread<'f> {
    key: &'f str,
    /// Domains with none are left out.
    pods_by_domain: HashMap<&'f str, usize>,
    /// The most pods that a domain may have with this one.
    most: usize,
    /// 1 if the constraint selects the pod itself.
    added: usize,
}

pub(super) fn prepare<'f>(simulation: &'f Simulation, pod: &'f Pod) -> Option<Filter<'f>> {
    let constraints = pod.class.spec.hard_spread().map(|constraint| PodSelector::new(constraint, pod));
    let spreads = Vec::from_iter(constraints.map(|constraint| spread(&constraint, pod, simulation)));
    if spreads.is_empty() {
        return None;
    }
    Some(Box::new(move |info, findings| {
        for Spread { key, pods_by_domain, most, added } in &spreads {
            let pods = info.node.label(key).map(|domain| pods_by_domain.get(domain).copied().unwrap_or(0));
            if pods.is_none_or(|pods| pods + added > *most) {
                findings.fail(|| FilterFailure::Spread((*key).to_owned()));
            }
        }
    }))
}

fn spread<'f>(constraint: &PodSelector<'f>, pod: &Pod, simulation: &'f Simulation) -> Spread<'f> {
    let mut pods_by_domain = HashMap::<_, usize>::default();
    // To the scheduler, an empty selector counts no other pod.
    let selected = if constraint.selects_everything() { Vec::new() } else { constraint.select(simulation) };
    for placed in selected.into_iter().filter(|placed| placed.pod.is_active()) {
        if let Some(domain) =
            simulation.info(placed.node).and_then(|info| domain_of(&info.node, constraint, pod, simulation))
        {
            *pods_by_domain.entry(domain).or_default() += 1;
        }
    }
    let has_none_empty =
        || pods_by_domain.len() >= count_domains(constraint, pod, simulation).max(constraint.term.min_domains);
    let fewest = pods_by_domain.values().copied().min().filter(|_| has_none_empty()).unwrap_or(0);
    let added = usize::from(constraint.selects(pod, &simulation.cluster().namespaces));
    Spread { key: constraint.topology_key, pods_by_domain, most: fewest + constraint.term.max_skew, added }
}

/// `None` for a node that does not count. One that lacks the key of any of the pod's constraints counts for none of them.
fn domain_of<'n>(node: &'n Node, constraint: &PodSelector, pod: &Pod, simulation: &Simulation) -> Option<&'n str> {
    let (spec, term) = (&*pod.class.spec, constraint.term);
    simulation.count_steps(1);
    let counts = spec.hard_spread().all(|other| node.label(other.topology_key()).is_some())
        && (!term.honors_node_affinity || Fit::new(spec).ignoring_taints(&|_| true).fits(node))
        && (!term.honors_taints
            || node.taints.iter().all(|taint| spec.tolerates(taint) || simulation.ignores(taint, node)));
    node.label(constraint.topology_key).filter(|_| counts)
}

/// It takes a look at every node, so the count is kept for the next pod of the kind.
fn count_domains(constraint: &PodSelector, pod: &Pod, simulation: &Simulation) -> usize {
    let count = || {
        let domains = simulation.nodes().filter_map(|(_, node)| domain_of(node, constraint, pod, simulation));
        HashSet::from_iter(domains).len()
    };
    if simulation.relabelled().next().is_some() {
        return count();
    }
    let question = stable_hash((&pod.class.spec, constraint.topology_key));
    *simulation.start.domain_counts.borrow_mut().entry(question).or_insert_with(count)
}
