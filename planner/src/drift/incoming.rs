//! A stored pod's scheduling fields as they were before valet changed them.

use crate::admission::Undo;
use crate::k8s::{ClientFields, Owners, PodClass, SchedulingSpec};

/// How sure it is that the fields are free of what valet added, and lack nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Certainty {
    /// The undo annotation says what valet changed, or no rule applied.
    Recorded,
    /// They are what the pod's owner wrote. What a RuntimeClass or another webhook added may be missing.
    Estimated,
    /// The pod has a nodeSelector or an affinity of its own, which cannot be told from valet's.
    Unknown,
}

/// Only a pod that the first release admitted, or whose annotation was removed or grew too large, needs an estimate.
pub(crate) fn before_valet(class: &PodClass, owners: &Owners, rules_changed: bool) -> (SchedulingSpec, Certainty) {
    let stored = &*class.spec;
    if class.rules_annotation.is_none() {
        return (stored.clone(), Certainty::Recorded);
    }
    if let Some(undo) = class.undo_annotation.as_deref().and_then(Undo::parse) {
        return (undo.apply(stored), Certainty::Recorded);
    }
    let (mut spec, certainty) =
        match (owners.latest_template_of(class).or(class.last_applied.as_deref()), class.client_fields) {
            (Some(template), _) => (template.clone(), Certainty::Estimated),
            (None, Some(fields)) if fields.node_selector || fields.affinity => {
                (only(stored, fields), Certainty::Unknown)
            }
            (None, Some(fields)) => (only(stored, fields), Certainty::Estimated),
            (None, None) => (stored.clone(), Certainty::Unknown),
        };
    // The API server may have given the default class.
    spec.priority_class_name = spec.priority_class_name.or_else(|| stored.priority_class_name.clone());
    // While its rules are as they were, a new pod gets the same tolerations, whoever adds them.
    let kept = stored.tolerations.iter().filter(|toleration| !rules_changed || toleration.is_for_node_condition());
    let kept: Vec<_> = kept.filter(|toleration| !spec.tolerations.contains(toleration)).cloned().collect();
    spec.tolerations.extend(kept);
    (spec, certainty)
}

fn only(spec: &SchedulingSpec, written: ClientFields) -> SchedulingSpec {
    fn when<T: Clone + Default>(is_written: bool, field: &T) -> T {
        if is_written { field.clone() } else { T::default() }
    }
    SchedulingSpec {
        node_selector: when(written.node_selector, &spec.node_selector),
        affinity: when(written.affinity, &spec.affinity),
        tolerations: when(written.tolerations, &spec.tolerations),
        spread: when(written.spread, &spec.spread),
        scheduler_name: when(written.scheduler_name, &spec.scheduler_name),
        ..spec.clone()
    }
}
