//! Keeps a workload's spread constraints over all its subsets.
//!
//! The scheduler counts only the nodes that a pod may use, which are those of its subset. So valet counts the whole workload,
//! picks a node, and holds the pod to that node's domains. Within them the scheduler is free.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::owner_pods::OwnerPods;
use super::spot::Spot;
use crate::cluster::{Node, Pod};
use crate::k8s::{Operator, Requirement};
use crate::scheduler::{Rank, Ranking, Simulation, Spread, Verdict};

/// A pod is held to a domain by a list of the others. Beyond so many, its nomination has to do.
const MOST_DOMAINS: usize = 64;

/// A node that the pod may use.
struct Choice<'s> {
    node: &'s Node,
    has_room: bool,
    keeps_spread: bool,
    /// The least is the best: a soft taint, the pods in its domains, the subsets that could serve those, and the rest.
    order: (bool, usize, usize, Rank),
}

/// `subsets` are those that the pod may take, from the one that the split wants. The simulation must not have the pod.
/// `None` if it is to wait at the gate: `minDomains` allows no further pod, and others wait for a new domain already.
pub(super) fn find_spot(simulation: &Simulation, owner: &OwnerPods, pod: &Pod, subsets: &[usize]) -> Option<Spot> {
    let whole = pod.with_spec(owner.class.admitted.clone());
    let mut spreads = Spread::all(simulation, &whole);
    if !count_waiting_pods(&mut spreads, simulation, owner, pod) {
        return None;
    }
    let choices = choices(simulation, owner, &whole, &spreads);
    let within = |subset: usize| {
        let term = owner.class.split.term(subset);
        choices.iter().filter(move |choice| term.matches(choice.node.into()))
    };
    let spot_on = |subset: usize, node: &Node| {
        let avoided = avoiding(&spreads, |spread| node.label(spread.key()));
        Spot { subset, node: Some(node.name.clone()), avoided }
    };
    let open_in = |subset| within(subset).filter(|choice| choice.has_room && choice.keeps_spread);
    let best_in = |&subset: &usize| Some(spot_on(subset, open_in(subset).min_by_key(|choice| &choice.order)?.node));

    // A move has planned this.
    for &subset in subsets.iter().filter(|_| pod.nominated_node().is_some()) {
        if let Some(choice) = open_in(subset).find(|choice| pod.nominated_node() == Some(&choice.node.name)) {
            return Some(spot_on(subset, choice.node));
        }
    }
    let (wanted, others) = subsets.split_first()?;
    let has_nodes = within(*wanted).next().is_some();
    let could_keep_spread = |subset: usize| within(subset).any(|choice| choice.keeps_spread);
    let is_spreads_doing = within(*wanted).any(|choice| choice.has_room) || (has_nodes && !could_keep_spread(*wanted));
    if let Some(spot) = best_in(wanted).or_else(|| others.iter().filter(|_| is_spreads_doing).find_map(best_in)) {
        return Some(spot);
    }

    // It waits for room, which an autoscaler may add even where its subset has no node yet.
    let waiting_in = |subset: usize| {
        let avoided = avoiding(&spreads, |spread| {
            let nearest = |nodes: &mut dyn Iterator<Item = &Choice>, domain| {
                nodes
                    .filter(|choice| choice.node.label(spread.key()) == Some(domain))
                    .map(|choice| choice.has_room)
                    .max()
            };
            let allowed = spread.domains().filter(|domain| spread.allows_domain(domain));
            allowed.min_by_key(|&domain| {
                let has_room = nearest(&mut choices.iter(), domain) == Some(true);
                (nearest(&mut within(subset), domain).is_none(), spread.pods_in(domain), !has_room)
            })
        });
        Spot { subset, node: None, avoided }
    };
    let own = waiting_in(*wanted);
    let has_none_there = !within(*wanted).any(|choice| own.avoided.iter().all(|it| it.matches(&choice.node.labels)));
    let may_wait =
        !has_nodes || could_keep_spread(*wanted) || (has_none_there && owner.class.split.split.fallback.is_some());
    Some(others.iter().find(|&&other| !may_wait && could_keep_spread(other)).map_or(own, |&other| waiting_in(other)))
}

/// Each counts in the domain that it is held to. Returns whether a further pod may leave the gate.
fn count_waiting_pods<'f>(
    spreads: &mut [Spread<'f>],
    simulation: &'f Simulation,
    owner: &OwnerPods,
    pod: &Pod,
) -> bool {
    let waiting = Vec::from_iter(owner.waiting().filter(|(other, _)| !other.is(pod)));
    for spread in spreads.iter_mut().filter(|spread| is_held(spread) && !waiting.is_empty()) {
        let (key, mut for_a_new_domain) = (spread.key(), 0);
        let known = BTreeSet::from_iter(spread.domains().map(str::to_owned));
        let labelled = simulation.nodes().filter_map(|(_, node)| node.label(key));
        let domains = BTreeSet::from_iter(labelled.filter(|domain| known.contains(*domain)));
        for (other, avoided) in &waiting {
            let admits = |domain: &&&str| {
                other.class.spec.allows_label(key, domain)
                    && avoided.iter().all(|it| it.key != key || it.allows(Some(domain)))
            };
            match Vec::from_iter(domains.iter().filter(admits))[..] {
                [] => for_a_new_domain += 1,
                [only] => spread.expect_in(only),
                _ => {}
            }
        }
        let term = spread.constraint.term();
        let is_full = known.len() < term.min_domains && !known.iter().any(|domain| spread.allows_domain(domain));
        if is_full && for_a_new_domain >= term.max_skew {
            return false;
        }
    }
    true
}

fn choices<'s>(simulation: &'s Simulation, owner: &OwnerPods, whole: &Pod, spreads: &[Spread]) -> Vec<Choice<'s>> {
    let mut spec = (*whole.class.spec).clone();
    spec.spread.clear();
    let unspread = whole.with_spec(Arc::new(spec));
    let (allowed, filters) = (simulation.allowed(whole), simulation.filters(&unspread));
    let ranking = Ranking::new(simulation, &unspread, None, &[]);

    // A domain that few subsets have goes to them, so that the others find theirs free.
    let key = spreads.iter().map(Spread::key).find(|key| *key != "kubernetes.io/hostname");
    let domain = |node: &'s Node| key.and_then(|key| node.label(key));
    let served =
        BTreeSet::from_iter(allowed.iter().map(|info| (domain(&info.node), owner.subset_of(None, Some(&info.node)))));
    let choice = |info: &&'s crate::scheduler::NodeInfo| {
        let (node, rank) = (&*info.node, ranking.rank(info.id, &info.node));
        let pods = spreads.iter().map(|spread| spread.pods_beside(node).unwrap_or(u32::MAX as usize)).sum();
        let subsets = served.range((domain(node), None)..=(domain(node), Some(usize::MAX))).count();
        Choice {
            node,
            has_room: !matches!(filters.quick_verdict(info), Verdict::Fails(_)),
            keeps_spread: spreads.iter().all(|spread| spread.allows(node)),
            order: (rank.is_discouraged(), pods, subsets, rank),
        }
    };
    allowed.iter().map(choice).collect()
}

fn is_held(spread: &Spread) -> bool {
    spread.constraint.is_kept_by_valet() && spread.domains().len() <= MOST_DOMAINS
}

/// Every known domain but the `own` one. An autoscaler stays free to open a new one.
fn avoiding<'s, 'f>(spreads: &'s [Spread<'f>], own: impl Fn(&'s Spread<'f>) -> Option<&'s str>) -> Vec<Requirement> {
    let requirement = |spread: &'s Spread<'f>| {
        let own = own(spread);
        Requirement::new(spread.key(), Operator::NotIn, spread.domains().filter(|&it| Some(it) != own).collect())
    };
    spreads.iter().filter(|spread| is_held(spread)).map(requirement).filter(|it| !it.values.is_empty()).collect()
}
