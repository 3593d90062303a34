//! One write to a pod.

use serde_json::{Value, json};
use valet_api::keys::{MOVE_GATE, PLACEMENT_ANNOTATION, SLOT_ANNOTATION, SPLIT_GATE, SUBSET_LABEL, UNDO_ANNOTATION};

use super::class::ClassSplit;
use super::spot::Spot;
use crate::admission::{Undo, summary};
use crate::cluster::{DELETION_COST, Pod};
use crate::k8s::{PREFERRED, REQUIRED, Uid};

#[derive(Clone, Debug)]
pub struct PodWrite {
    pub namespace: String,
    pub name: String,
    /// A strategic merge patch. One that lifts a gate fails if the pod has changed since it was read.
    pub patch: Value,
    /// A merge patch for its status, to be made first. It fails likewise, and changes the version that `patch` has to name.
    pub nomination: Option<Value>,
    /// Those that it lifts.
    pub gates: Vec<&'static str>,
    pub subset: Option<String>,
    pub(super) uid: Uid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteFailure {
    /// The pod has changed, or is gone.
    Outdated,
    Refused,
    /// It may have been carried out all the same.
    Unknown,
}

impl PodWrite {
    fn new(pod: &Pod, patch: Value) -> Self {
        let (namespace, name) = (pod.class.namespace.clone(), pod.name.to_string());
        Self { namespace, name, patch, nomination: None, gates: Vec::new(), subset: None, uid: pod.uid }
    }

    /// Leaves the pod the union. `None` if it has no gate of valet's.
    pub fn lifting(pod: &Pod) -> Option<Self> {
        let patch = json!({
            "metadata": {"resourceVersion": pod.gated_version()?},
            "spec": {"schedulingGates": [{"$patch": "delete", "name": SPLIT_GATE}]},
        });
        Some(Self { gates: vec![SPLIT_GATE], ..Self::new(pod, patch) })
    }

    /// Lifts all of valet's gates, for when no controller does. `None` if the pod waits at none.
    pub fn ungating(pod: &Pod) -> Option<Self> {
        let own = [(SPLIT_GATE, pod.gated_version().is_some()), (MOVE_GATE, pod.awaits_nomination())];
        let gates = Vec::from_iter(own.into_iter().filter(|(_, has_it)| *has_it).map(|(name, _)| name));
        let deletions = Vec::from_iter(gates.iter().map(|name| json!({"$patch": "delete", "name": name})));
        let patch = json!({"metadata": {"uid": pod.uid_for_event()?}, "spec": {"schedulingGates": deletions}});
        (!gates.is_empty()).then(|| Self { gates, ..Self::new(pod, patch) })
    }

    pub fn lifts_gate(&self) -> bool {
        !self.gates.is_empty()
    }

    pub(super) fn numbering(pod: &Pod, slot: u32) -> Self {
        Self::new(pod, json!({})).with_slot(pod, slot)
    }

    pub(super) fn with_slot(mut self, pod: &Pod, slot: u32) -> Self {
        if !pod.has_own_cost {
            let annotations = &mut self.patch["metadata"]["annotations"];
            annotations[SLOT_ANNOTATION] = slot.to_string().into();
            annotations[DELETION_COST] = format!("-{slot}").into();
        }
        self
    }

    pub(super) fn with_spot(mut self, pod: &Pod, class: &ClassSplit, spot: &Spot) -> Self {
        let (split, before, subset) = (&class.split, &*pod.class.spec, spot.subset);
        let mut after = if class.prefers { split.prefer(before, subset) } else { split.narrow(before, subset) };
        spot.avoided.iter().for_each(|avoided| after.require(avoided));
        self.nomination = spot.node.as_deref().filter(|node| pod.nominated_node() != Some(node)).map(
            |node| json!({"metadata": {"resourceVersion": pod.gated_version()}, "status": {"nominatedNodeName": node}}),
        );
        let (spec, old, new) = (&mut self.patch["spec"], &before.affinity.node, &after.affinity.node);
        if before.node_selector != after.node_selector {
            spec["nodeSelector"] = json!(after.node_selector);
        }
        if old.required != new.required {
            spec["affinity"]["nodeAffinity"][REQUIRED] = json!(new.required);
        }
        if old.preferred != new.preferred {
            spec["affinity"]["nodeAffinity"][PREFERRED] = json!(new.preferred);
        }
        let (metadata, name) = (&mut self.patch["metadata"], split.name(subset));
        metadata["labels"][SUBSET_LABEL] = name.into();
        let annotations = &mut metadata["annotations"];
        let (undo, overridden) = Undo::annotation(pod.class.undo_annotation.clone(), before, &after);
        annotations[UNDO_ANNOTATION] = undo.into();
        annotations[PLACEMENT_ANNOTATION] =
            summary::placement(&after.affinity, None, Some((split, Some(name))), &overridden).into();
        Self { subset: Some(name.to_owned()), ..self }
    }
}
