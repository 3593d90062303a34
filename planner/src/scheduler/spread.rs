//! How the pods that a spread constraint selects lie in its domains.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use super::fit::Fit;
use super::pod_selector::PodSelector;
use super::simulation::Simulation;
use crate::cluster::{Node, Pod};
use crate::k8s::{PodConstraint, SchedulingSpec, stable_hash};

/// Of a pod's soft constraints, only so many count.
const MOST_SOFT: usize = 8;

/// Each value of a topology key that counts, and whether it has an available node that the pod may use.
pub(super) type Domains = BTreeMap<String, bool>;

pub(crate) struct Spread<'f> {
    pub constraint: &'f PodConstraint,
    domains: Rc<Domains>,
    /// Domains with none are left out.
    pods_by_domain: HashMap<&'f str, usize>,
    /// In any domain, as the scheduler takes it: none while there are fewer domains than `minDomains`.
    fewest: usize,
    /// 1 if the constraint selects the pod itself.
    added: usize,
}

/// For each number of pods, how many usable domains have it.
#[derive(Clone)]
pub(crate) struct Skew {
    domains_by_pods: BTreeMap<usize, usize>,
    max_skew: usize,
}

impl<'f> Spread<'f> {
    /// As the scheduler's filter counts them. Where valet holds the pod to its domain, the pod that it replaces does not count.
    pub(super) fn hard(simulation: &'f Simulation, pod: &'f Pod) -> Vec<Self> {
        let of = |constraint: &'f PodConstraint| {
            let is_valets = pod.class.before_subset.is_some() && constraint.is_kept_by_valet();
            Self::new(simulation, pod, constraint, &|other| !is_valets || other.uid.successor() != pod.uid)
        };
        pod.class.spread_spec().hard_spread().map(of).collect()
    }

    /// Hard and soft, as they will be once the pods that are being replaced have gone.
    pub fn all(simulation: &'f Simulation, pod: &'f Pod) -> Vec<Self> {
        let spec = pod.class.spread_spec();
        let soft = spec.spread.iter().filter(|constraint| !constraint.is_hard()).take(MOST_SOFT);
        let of = |constraint| Self::new(simulation, pod, constraint, &|other| other.replaced.is_none());
        spec.hard_spread().chain(soft).map(of).collect()
    }

    fn new(
        simulation: &'f Simulation,
        pod: &'f Pod,
        constraint: &'f PodConstraint,
        counts: &dyn Fn(&Pod) -> bool,
    ) -> Self {
        let (selector, spec) = (PodSelector::new(constraint, pod), pod.class.spread_spec());
        let mut pods_by_domain = HashMap::<_, usize>::default();
        // To the scheduler, an empty selector counts no other pod.
        let selected = if selector.selects_everything() { Vec::new() } else { selector.select(simulation) };
        for placed in selected.into_iter().filter(|placed| placed.pod.is_active() && counts(&placed.pod)) {
            let info = simulation.info(placed.node);
            if let Some(domain) = info.and_then(|info| domain_of(&info.node, constraint, spec, simulation)) {
                *pods_by_domain.entry(domain).or_default() += 1;
            }
        }
        let added = usize::from(selector.selects(pod, &simulation.cluster().namespaces));
        let domains = domains(constraint, spec, simulation);
        let mut spread = Self { constraint, domains, pods_by_domain, fewest: 0, added };
        spread.find_fewest();
        spread
    }

    fn find_fewest(&mut self) {
        let has_none_empty = self.pods_by_domain.len() >= self.domains.len().max(self.constraint.term().min_domains);
        self.fewest = self.pods_by_domain.values().copied().min().filter(|_| has_none_empty).unwrap_or(0);
    }

    pub fn key(&self) -> &'f str {
        self.constraint.topology_key()
    }

    pub fn domains(&self) -> impl ExactSizeIterator<Item = &str> {
        self.domains.keys().map(String::as_str)
    }

    pub fn pods_in(&self, domain: &str) -> usize {
        self.pods_by_domain.get(domain).copied().unwrap_or(0)
    }

    /// `None` for a node without the label.
    pub fn pods_beside(&self, node: &Node) -> Option<usize> {
        node.label(self.key()).map(|domain| self.pods_in(domain))
    }

    /// Counts a pod that has no node yet, and can only get one in this domain.
    pub fn expect_in(&mut self, domain: &'f str) {
        if self.added > 0 {
            *self.pods_by_domain.entry(domain).or_default() += 1;
            self.find_fewest();
        }
    }

    pub fn allows_domain(&self, domain: &str) -> bool {
        !self.constraint.is_hard() || self.pods_in(domain) + self.added <= self.fewest + self.constraint.term().max_skew
    }

    pub fn allows(&self, node: &Node) -> bool {
        node.label(self.key()).map_or(!self.constraint.is_hard(), |domain| self.allows_domain(domain))
    }

    /// The pods in the node's domain, if the pod's coming or going there bears on the skew.
    pub fn pods_at_stake(&self, node: &Node) -> Option<usize> {
        let domain = node.label(self.key()).filter(|domain| self.domains.get(*domain) == Some(&true))?;
        Some(self.pods_in(domain)).filter(|_| self.added > 0)
    }

    pub fn skew(&self) -> Skew {
        let mut domains_by_pods = BTreeMap::new();
        let mut empty = self.domains.values().filter(|is_usable| **is_usable).count();
        for (_, &pods) in self.pods_by_domain.iter().filter(|(domain, _)| self.domains.get(**domain) == Some(&true)) {
            *domains_by_pods.entry(pods).or_default() += 1;
            empty -= 1;
        }
        domains_by_pods.extend((empty > 0).then_some((0, empty)));
        Skew { domains_by_pods, max_skew: self.constraint.term().max_skew }
    }
}

impl Skew {
    /// The fewest pods that have to change their domain for the constraint to hold.
    pub fn moves_needed(&self) -> usize {
        let all = || self.domains_by_pods.iter().map(|(&pods, &domains)| (pods, domains));
        let (pods, domains) = all().fold((0, 0), |sum, (pods, domains)| (sum.0 + pods * domains, sum.1 + domains));
        let mean = pods / usize::max(domains, 1);
        let with_lowest = |lowest: usize| {
            let above = all().map(|(pods, domains)| domains * pods.saturating_sub(lowest + self.max_skew));
            let below = all().map(|(pods, domains)| domains * lowest.saturating_sub(pods));
            usize::max(above.sum(), below.sum())
        };
        (mean.saturating_sub(self.max_skew)..=mean).map(with_lowest).min().unwrap_or(0)
    }

    /// Once a pod has left a domain that had `from` pods, for another that had `to`.
    pub fn after(&self, from: Option<usize>, to: Option<usize>) -> Self {
        let mut after = self.clone();
        let changes = [from.map(|pods| (pods, pods.saturating_sub(1))), to.map(|pods| (pods, pods + 1))];
        for (old, new) in changes.into_iter().flatten() {
            after.domains_by_pods.entry(old).and_modify(|domains| *domains = domains.saturating_sub(1));
            *after.domains_by_pods.entry(new).or_default() += 1;
        }
        after
    }
}

/// `None` for a node that does not count. One that lacks the key of any constraint of the same kind counts for none of them.
fn domain_of<'n>(
    node: &'n Node,
    constraint: &PodConstraint,
    spec: &SchedulingSpec,
    simulation: &Simulation,
) -> Option<&'n str> {
    let term = constraint.term();
    simulation.count_steps(1);
    let mut of_its_kind = spec.spread.iter().filter(|other| other.is_hard() == constraint.is_hard());
    let counts = of_its_kind.all(|other| node.label(other.topology_key()).is_some())
        && (!term.honors_node_affinity || Fit::new(spec).ignoring_taints(&|_| true).fits(node))
        && (!term.honors_taints
            || node.taints.iter().all(|taint| spec.tolerates(taint) || simulation.ignores(taint, node)));
    node.label(constraint.topology_key()).filter(|_| counts)
}

/// This takes a look at every node, so the answer is kept for the next pod that asks the same of a node.
fn domains(constraint: &PodConstraint, spec: &SchedulingSpec, simulation: &Simulation) -> Rc<Domains> {
    let find = || {
        let mut domains = Domains::new();
        for (_, node) in simulation.nodes() {
            if let Some(domain) = domain_of(node, constraint, spec, simulation) {
                *domains.entry(domain.to_owned()).or_default() |= simulation.allows(spec, &[], node);
            }
        }
        Rc::new(domains)
    };
    if simulation.relabelled().next().is_some() {
        return find();
    }
    let asks = |it: &'_ PodConstraint| {
        stable_hash((it.topology_key(), it.is_hard(), it.term().honors_node_affinity, it.term().honors_taints))
    };
    let question =
        stable_hash((spec.node_constraints(), asks(constraint), Vec::from_iter(spec.spread.iter().map(asks))));
    let known = &mut *simulation.start.domains.borrow_mut();
    known.entry(question).or_insert_with(find).clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_moves_that_are_needed_are_the_fewest() {
        for (pods, max_skew, moves) in [
            (&[6, 0, 6][..], 1, 4),
            (&[4, 4, 0, 0], 1, 4),
            (&[3, 0, 2], 2, 1),
            (&[5, 1, 1], 1, 2),
            (&[1, 0, 0], 1, 0),
            (&[9], 1, 0),
            (&[], 1, 0),
        ] {
            let mut skew = Skew { domains_by_pods: BTreeMap::new(), max_skew };
            pods.iter().for_each(|&pods| *skew.domains_by_pods.entry(pods).or_default() += 1);
            assert_eq!(skew.moves_needed(), moves, "{pods:?}");
        }
    }
}
