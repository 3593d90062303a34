//! A stored pod's replacement as it would reach valet: made from its owner's template, or else from the pod itself.

use std::sync::Arc;

use crate::admission::Undo;
use crate::cluster::{ClientFields, ClusterState, Owners, Pod, PodClass};
use crate::k8s::controllers::{GENERATION_LABEL, POD_IDENTITY_LABELS, REVISION_LABEL};
use crate::k8s::{SchedulingSpec, Toleration};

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

/// What a replacement of such a pod is made from. A DaemonSet's pod is for one node, of which its template says nothing.
pub(crate) fn template_for<'a>(class: &PodClass, owners: &'a Owners) -> Option<&'a Pod> {
    owners.of(class).filter(|_| !class.has_daemon_set_owner())?.template()
}

/// The class with the template's labels, containers and claims. Those of a running pod may have been changed since.
pub(super) fn as_from_template(class: &Arc<PodClass>, owners: &Owners) -> Arc<PodClass> {
    let Some(template) = template_for(class, owners).map(|pod| &pod.class) else { return class.clone() };
    let mut labels = template.labels.clone();
    let of_controller = [REVISION_LABEL, GENERATION_LABEL].into_iter().chain(POD_IDENTITY_LABELS);
    labels.extend(of_controller.filter_map(|key| Some((key.to_owned(), class.labels.get(key)?.clone()))));
    let mut made = PodClass::clone(class);
    made.labels = labels;
    made.containers = template.containers.clone();
    made.service_account = template.service_account.clone();
    made.device_claims = template.device_claims.clone();
    Arc::new(made)
}

/// Of the `incoming` tolerations, those that neither the template nor Kubernetes itself gives. Someone has added them to the
/// running pod, or another webhook did, which may be gone.
pub(super) fn foreign_tolerations(
    class: &PodClass,
    incoming: &SchedulingSpec,
    cluster: &ClusterState,
) -> Vec<Toleration> {
    let Some(template) = template_for(class, &cluster.owners) else { return Vec::new() };
    let runtime = incoming.runtime_class().and_then(|name| cluster.catalog.runtime_classes.get(name));
    let given =
        template.class.spec.tolerations.iter().chain(runtime.iter().flat_map(|class| &class.scheduling.tolerations));
    let is_foreign = |toleration: &&Toleration| {
        // The plugin ExtendedResourceToleration tolerates the taint that is named as a resource of the pod.
        !toleration.is_for_node_condition()
            && !class.containers.resources.contains(&toleration.key)
            && !given.clone().any(|own| own.is_like(toleration))
    };
    incoming.tolerations.iter().filter(is_foreign).cloned().collect()
}

/// The scheduling fields of a replacement before valet's admission.
///
/// A pod without the undo annotation needs an estimate: the first release admitted it, or the annotation was removed.
pub(crate) fn before_valet(class: &PodClass, owners: &Owners, rules_changed: bool) -> (SchedulingSpec, Certainty) {
    let (stored, owner) = (&*class.spec, owners.of(class));
    let template = owner.and_then(|owner| owner.template()).map(|pod| &*pod.class.spec);
    let recorded = match class.rules_annotation {
        None => Some(stored.clone()),
        Some(_) => class.undo_annotation.as_deref().and_then(Undo::parse).map(|undo| undo.apply(stored)),
    };
    if let Some(own) = recorded {
        // The pod's own are its template's and what other webhooks add, unless the template may have been edited since.
        let may_be_newer = !class.has_daemon_set_owner() && owner.and_then(|owner| owner.has_made(class)) != Some(true);
        let newer = template.filter(|_| may_be_newer);
        return (newer.map_or_else(|| own.clone(), |template| with_additions(template, &own)), Certainty::Recorded);
    }
    let (mut spec, certainty) = match (template.or(class.last_applied.as_deref()), class.client_fields) {
        (Some(template), _) => (template.clone(), Certainty::Estimated),
        (None, Some(fields)) if fields.node_selector || fields.affinity => (only(stored, fields), Certainty::Unknown),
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

/// The template, with what it lacks of the pod's `own` fields. Another webhook may add that again.
fn with_additions(template: &SchedulingSpec, own: &SchedulingSpec) -> SchedulingSpec {
    let mut spec = template.clone();
    spec.node_selector = own.node_selector.clone().into_iter().chain(spec.node_selector).collect();
    if spec.affinity == Default::default() {
        spec.affinity = own.affinity.clone();
    }
    let lacking = own.tolerations.iter().filter(|toleration| !template.tolerations.contains(toleration));
    spec.tolerations.extend(lacking.cloned());
    spec.priority_class_name = spec.priority_class_name.or_else(|| own.priority_class_name.clone());
    spec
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
