//! Why kube-scheduler found no node, read from the message of a pod's `PodScheduled` condition.

use std::collections::BTreeSet;

/// Whoever may write a pod's status can make the message as long as they like.
const MAX_REASONS: usize = 8;
const MAX_RESOURCE_NAME: usize = 317;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SchedulerReason {
    /// Of this resource, which may be `pods`.
    Insufficient(Box<str>),
    VolumeOutOfReach,
    /// A claim is missing, unbound or in use, or no more volumes can be attached.
    VolumeUnavailable,
    Ports,
    PodAffinity,
    Spread,
    Devices,
    Labels,
    Taint,
    Cordon,
}

impl SchedulerReason {
    /// A message reads like `0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had untolerated taint(s). preemption: ...`.
    pub(crate) fn all_in(message: &str) -> Box<[Self]> {
        let filters = message.split(" preemption:").next().unwrap_or_default();
        let parts = filters.split(", ").flat_map(|part| part.split(". "));
        parts.filter_map(Self::of).collect::<BTreeSet<_>>().into_iter().take(MAX_REASONS).collect()
    }

    fn of(part: &str) -> Option<Self> {
        if let Some((_, resource)) = part.split_once("Insufficient ") {
            let resource = resource.trim_end_matches('.');
            return (resource.len() <= MAX_RESOURCE_NAME).then(|| Self::Insufficient(resource.into()));
        }
        let signs: [(&[&str], Self); 10] = [
            (&["taint"], Self::Taint),
            (&["Too many pods"], Self::Insufficient("pods".into())),
            (&["volume node affinity", "PersistentVolume's node affinity", "volume zone"], Self::VolumeOutOfReach),
            (
                &["ersistentVolumeClaim", "persistentvolumeclaim", "volume", "storage", "disk", "pvc"],
                Self::VolumeUnavailable,
            ),
            (&["free ports"], Self::Ports),
            (&["affinity rules"], Self::PodAffinity),
            (&["topology spread"], Self::Spread),
            (&["allocate all claims", "resourceclaim", "ResourceClaim"], Self::Devices),
            (&["node affinity", "[NodeAffinity]"], Self::Labels),
            (&["were unschedulable"], Self::Cordon),
        ];
        signs.into_iter().find(|(signs, _)| signs.iter().any(|sign| part.contains(sign))).map(|(_, reason)| reason)
    }

    /// Whether valet can work it out from the pod and the nodes, and in more detail.
    pub(crate) fn is_of_labels_or_taints(&self) -> bool {
        matches!(self, Self::Labels | Self::Taint | Self::Cordon)
    }
}

#[cfg(test)]
mod tests {
    use super::SchedulerReason::{self, *};

    #[test]
    fn the_wordings_of_old_and_new_schedulers_are_read_and_preemption_is_not() {
        let old = "0/9 nodes are available: 1 Insufficient nvidia.com/gpu, 2 node(s) had untolerated taint {volume: x}, \
                   3 node(s) had volume node affinity conflict. preemption: 0/9 nodes are available: 1 Insufficient cpu.";
        assert_eq!(*SchedulerReason::all_in(old), [Insufficient("nvidia.com/gpu".into()), VolumeOutOfReach, Taint]);
        let new = "0/3 nodes are available: 1 node(s) didn't match Pod's node affinity/selector, 2 Insufficient memory. \
                   no new claims to deallocate, preemption: 0/3 nodes are available";
        assert_eq!(*SchedulerReason::all_in(new), [Insufficient("memory".into()), Labels]);
    }
}
