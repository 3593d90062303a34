//! Why no node takes a replacement.

use valet_api::keys::ASSIGNMENT_PREFIX;

use super::blocker::Blocker;
use super::filters::{fits_once_available, is_a_pools, reaches, steering_away};
use super::growth::Growth;
use crate::catalog::{Group, Keys};
use crate::drift::Replacement;
use crate::k8s::{Fit, NODE_TAINT_PREFIX, Node, NodeShapes, Operator, PersistentVolume, SchedulingSpec, Shapes, Taint};

/// A [`Blocker`] that names no volume, so that it holds for all pods whose volumes the same nodes reach.
pub(super) enum Obstacle {
    Volume { at: usize, by_valet: bool },
    Other(Blocker),
}

impl Obstacle {
    /// For a pod that no node takes: whether one would if it had room, and if not, why. `shapes` are for the `admitted`
    /// fields and the `volumes`.
    pub fn find(
        replacement: &Replacement,
        admitted: &SchedulingSpec,
        volumes: &[PersistentVolume],
        (all, shapes): (&NodeShapes, &Shapes),
        growth: &[Growth],
    ) -> Self {
        let (catalog, own) = (replacement.view.catalog, &replacement.incoming);
        let is_allowed = |node: &&Node| {
            fits_once_available(catalog, Fit::new(admitted), node) && steering_away(catalog, admitted, node).is_none()
        };
        let mut allowed = Vec::from_iter(shapes.nodes().filter(is_allowed));
        for growth in growth {
            allowed.extend(shapes.choose(|it| growth.fits(catalog, admitted, &[], it)).nodes_among(&growth.candidates));
        }
        if allowed.iter().any(|node| reaches(volumes, node)) {
            return Self::Other(Blocker::NoRoom);
        }

        let is_not_foreign = |it: &Taint| is_a_pools(catalog, it) || it.key.starts_with(NODE_TAINT_PREFIX);
        let fits_by_itself = |node: &Node| {
            let is_ignored = |taint: &Taint| is_not_foreign(taint) || Keys::packing_group_of(taint, node).is_some();
            Fit::new(own).with_volumes(volumes).ignoring_taints(&is_ignored).fits(node)
        };
        let mut own_keys = own.node_selector.keys().chain(own.requirements().map(|it| &it.key));
        let by_valet = own_keys.any(|key| key.starts_with(ASSIGNMENT_PREFIX))
            || all.for_all([own], volumes, []).nodes().any(fits_by_itself);
        if !allowed.is_empty() {
            let is_out_of_reach = |it: &PersistentVolume| !allowed.iter().any(|node| it.is_reached_from(node));
            return Self::Volume { at: volumes.iter().position(is_out_of_reach).unwrap_or(0), by_valet };
        }
        Self::Other(match catalog.groups().find(|group| needs_empty_pool(admitted, group, all)) {
            Some(group) => Blocker::EmptyPool(group.name.to_string()),
            None => Blocker::NoNode { by_valet },
        })
    }

    /// For one pod, with its own `volumes`.
    pub fn blocker(&self, volumes: &[PersistentVolume]) -> Blocker {
        match self {
            &Self::Volume { at, by_valet } => Blocker::Volume { name: volumes[at].name.to_string(), by_valet },
            Self::Other(blocker) => blocker.clone(),
        }
    }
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
