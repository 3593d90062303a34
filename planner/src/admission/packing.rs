//! What a pod with a priority needs so that PackLeft makes it preempt no other.
//!
//! The scheduler preempts in the very cycle that finds no room, before the controller could open a node. So such a pod
//! tolerates the taint that closes one. A burst would then be spread over all the empty nodes, unless the pod also
//! prefers those that have pods already. Only pod affinity can say that, since only the scheduler knows it in time.

use serde::Deserialize;
use serde_json::json;

use crate::catalog::{Group, PackState};
use crate::k8s::{PodConstraint, Toleration};

pub(super) struct Packing {
    /// A replacement gets it whatever its priority.
    pub is_for_replacement: bool,
    pub tolerations: Vec<Toleration>,
    pub preference: Option<PodConstraint>,
}

impl Packing {
    /// The node that was planned for it may be closed to other pods. It has no need to prefer any.
    pub fn for_replacement(group: &Group) -> Self {
        Self { is_for_replacement: true, preference: None, ..Self::of(group, false) }
    }

    /// A pod that is pinned to its node has nothing to prefer.
    pub fn of(group: &Group, is_pinned: bool) -> Self {
        let keys = &group.layout.keys;
        let packed = group.layout.all_pools().filter_map(|pool| pool.packing.as_ref());
        let mut taint_keys: Vec<_> = packed.map(|packing| keys.packing_taint(packing)).collect();
        taint_keys.sort_unstable();
        taint_keys.dedup();
        // A Deny node has a PreferNoSchedule taint too, which leaves it the pod's last choice.
        let tolerations = taint_keys.into_iter().flat_map(|key| {
            [(PackState::Deny, "NoSchedule"), (PackState::Avoid, "PreferNoSchedule")].map(|(state, effect)| {
                Toleration {
                    key: key.to_owned(),
                    operator: "Equal".to_owned(),
                    value: state.as_str().to_owned(),
                    effect: effect.to_owned(),
                    ..Toleration::default()
                }
            })
        });
        // The lowest weight, so that any preference of the pod's own counts for more. The term reads only the pod's
        // own namespace, because a quota can refuse pods whose terms read others.
        let term = json!({"weight": 1, "podAffinityTerm": {"labelSelector": {}, "topologyKey": keys.packed_node}});
        Self {
            is_for_replacement: false,
            tolerations: tolerations.collect(),
            preference: PodConstraint::deserialize(term).ok().filter(|_| !is_pinned),
        }
    }
}
