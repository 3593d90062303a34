//! Why no node takes a replacement.

use valet_api::keys::ASSIGNMENT_PREFIX;

use super::blocker::Blocker;
use super::filters::{fits_once_available, is_a_pools, steering_away};
use super::growth::Growth;
use crate::catalog::{Group, Keys};
use crate::cluster::{Node, Pod};
use crate::drift::Replacement;
use crate::k8s::{NODE_TAINT_PREFIX, Operator, SchedulingSpec, Taint};
use crate::scheduler::{FilterFailure, Fit, NodeShapes, Simulation, Verdict};

/// For the `pod` that a replacement would be, which no node takes: whether one would if it had room, and if not, why.
pub(super) fn obstacle(replacement: &Replacement, pod: &Pod, simulation: &Simulation, growth: &[Growth]) -> Blocker {
    let (catalog, admitted) = (&replacement.cluster.catalog, &*pod.class.spec);
    let volumes = replacement.cluster.storage.limiting(pod);
    // One node stands for all that are like it.
    let shapes = simulation.shapes().for_all([admitted], &volumes, []);
    let is_allowed = |node: &&Node| {
        fits_once_available(catalog, Fit::new(admitted), node) && steering_away(catalog, admitted, node).is_none()
    };
    let mut allowed = Vec::from_iter(shapes.nodes().filter(is_allowed));
    for growth in growth {
        allowed.extend(shapes.choose(|node| growth.allows(catalog, admitted, node)).nodes_among(&growth.candidates));
    }
    if allowed.is_empty() {
        return match catalog.groups().find(|group| needs_empty_pool(admitted, group, simulation.shapes())) {
            Some(group) => Blocker::EmptyPool(group.name.to_string()),
            None => Blocker::NoNode { by_valet: has_a_node_without_valet(replacement, pod, simulation) },
        };
    }
    let reaching =
        Vec::from_iter(allowed.iter().copied().filter(|node| volumes.iter().all(|it| it.is_reached_from(node))));
    if let (true, Some(first)) = (reaching.is_empty(), volumes.first()) {
        let volume =
            volumes.iter().find(|volume| !allowed.iter().any(|node| volume.is_reached_from(node))).unwrap_or(first);
        let by_valet = has_a_node_without_valet(replacement, pod, simulation);
        return Blocker::Volume { name: volume.name.to_string(), by_valet };
    }
    claim_against_all(pod, &reaching, simulation).map_or(Blocker::NoRoom, |it| Blocker::Claim(it.into()))
}

/// The failure of a claim that keeps the pod off each of the nodes, so that more room would not help.
fn claim_against_all(pod: &Pod, nodes: &[&Node], simulation: &Simulation) -> Option<FilterFailure> {
    if !pod.has_claims() {
        return None;
    }
    let filters = simulation.filters(pod);
    let of_claim = |node: &&Node| match filters.verdict(simulation.id_of(&node.name)?) {
        Verdict::Fails(failures) => failures.into_iter().find(|failure| matches!(failure, FilterFailure::Claim(..))),
        _ => None,
    };
    nodes.iter().map(of_claim).collect::<Option<Vec<_>>>()?.pop()
}

/// Whether some node would do if there were no rules and no pools.
fn has_a_node_without_valet(replacement: &Replacement, pod: &Pod, simulation: &Simulation) -> bool {
    let (catalog, own) = (&replacement.cluster.catalog, &replacement.incoming);
    let volumes = replacement.cluster.storage.limiting(pod);
    let fits_by_itself = |node: &Node| {
        let is_ignored = |taint: &Taint| {
            is_a_pools(catalog, taint)
                || taint.key.starts_with(NODE_TAINT_PREFIX)
                || Keys::packing_group_of(taint, node).is_some()
        };
        Fit::new(own).with_volumes(&volumes).ignoring_taints(&is_ignored).fits(node)
    };
    let mut own_keys = own.node_selector.keys().chain(own.requirements().map(|requirement| &requirement.key));
    own_keys.any(|key| key.starts_with(ASSIGNMENT_PREFIX))
        || simulation.shapes().for_all([own], &volumes, []).nodes().any(fits_by_itself)
}

/// Whether the group has `existingLabel`, and the pod requires pools of it that are all without a node. A name that the
/// group does not list is a mistake, and no pool.
fn needs_empty_pool(spec: &SchedulingSpec, group: &Group, shapes: &NodeShapes) -> bool {
    group.existing_label().is_some_and(|key| {
        (spec.has_chosen(key) || spec.requirements().any(|it| it.key == key && it.operator == Operator::Exists))
            && (group.pools.is_empty() || group.pools.iter().any(|pool| spec.allows_label(key, pool)))
            && !shapes
                .for_all([], &[], [key])
                .nodes()
                .filter_map(|node| node.label(key))
                .any(|pool| spec.allows_label(key, pool))
    })
}
