//! Spread constraints that count the pods of one workload and revision, whatever their kind.

use serde::Deserialize;
use serde_json::json;
use valet_api::keys::OWNER_LABEL;
use valet_api::v1alpha1::{SpreadOver, WhenUnsatisfiable};

use crate::catalog::AdmissionAttributes;
use crate::k8s::{PodConstraint, names, stable_hash};

/// The label that such pods share with no others. Where their controller sets none, it is one for valet to add.
/// `None` for a pod that is by itself, or whose node is settled.
pub(super) fn sibling_label(pod: &AdmissionAttributes) -> Option<(&'static str, String)> {
    let owner = pod.owner_name.filter(|_| !pod.is_pinned && !pod.has_node_name)?;
    let keys: &[&'static str] = match pod.owner_kind {
        "ReplicaSet" => &["pod-template-hash", "rollouts-pod-template-hash"],
        "Job" => &["batch.kubernetes.io/controller-uid"],
        _ => &["controller-revision-hash"],
    };
    let of_controller = keys.iter().find_map(|key| Some((*key, pod.labels.get(*key)?.clone())));
    Some(of_controller.unwrap_or_else(|| {
        let name = format!("{}.{owner}", pod.owner_kind.to_lowercase());
        (OWNER_LABEL, if names::is_name(&name) { name } else { format!("{:016x}", stable_hash(name)) })
    }))
}

/// It has no `matchLabelKeys`: the API server expands those, and then refuses a saved copy of the pod.
pub(super) fn constraint(over: &SpreadOver, (key, value): &(&str, String)) -> Option<PodConstraint> {
    let constraint = json!({
        "topologyKey": over.topology_key,
        "maxSkew": over.max_skew.unwrap_or(1),
        "whenUnsatisfiable": over.when_unsatisfiable.unwrap_or(WhenUnsatisfiable::ScheduleAnyway),
        "nodeTaintsPolicy": "Honor",
        "labelSelector": {"matchLabels": {*key: value}},
    });
    PodConstraint::deserialize(constraint).ok()
}
