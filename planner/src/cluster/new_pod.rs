//! The pod that a controller and the API server would make of a template.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::claim::ClaimTemplate;
use super::owner::Owner;
use super::owners::Owners;
use super::pod::{NotScheduled, Phase, Pod, PodClass};
use super::state::ClusterState;
use crate::k8s::controllers::{POD_INDEX_LABEL, POD_NAME_LABEL, TEMPLATE_HASH_LABEL, controller_labels, owner_of_pods};
use crate::k8s::{OwnerReference, Resources, SchedulerReason, SchedulingSpec, Uid};

impl Pod {
    /// From a pod that has been through admission, and the object whose template it was made from.
    pub(crate) fn of_manifest(pod: &Value, namespace: &str, workload: &Value) -> serde_json::Result<Self> {
        let stateful_claims: Option<Vec<ClaimTemplate>> =
            serde_json::from_value(workload["spec"]["volumeClaimTemplates"].clone())?;
        Self::decode_template(&pod.to_string(), namespace, stateful_claims.unwrap_or_default())
    }

    /// A replica of this template, named as a StatefulSet would.
    pub(crate) fn numbered(&self, workload: &str, ordinal: u32) -> Self {
        let name = format!("{workload}-{ordinal}");
        let mut class = PodClass::clone(&self.exact_class());
        for (key, value) in [(POD_NAME_LABEL, name.clone()), (POD_INDEX_LABEL, ordinal.to_string())] {
            class.labels.entry(key.to_owned()).and_modify(|own| *own = value);
        }
        let identity = class.take_identity(self.lasting_claims().into());
        Self { identity, class: Arc::new(class), ..self.named(&name) }
    }

    /// Another pod that is just like this one.
    pub(crate) fn named(&self, name: &str) -> Self {
        Self { uid: Uid::new(&format!("{}/{name}", self.class.namespace)), name: name.into(), ..self.clone() }
    }

    /// With the claims that a further replica would have, in place of its own.
    pub(crate) fn with_claims_of_template(&self, owners: &Owners) -> Self {
        let Some(template) = owners.of(&self.class).and_then(|owner| owner.template()) else { return self.clone() };
        let mut class = PodClass::clone(&self.exact_class());
        class.claim_templates = template.class.claim_templates.clone();
        let identity = class.take_identity(template.lasting_claims().into());
        Self { identity, class: Arc::new(class), ..self.clone() }
    }

    pub(crate) fn with_class(self, class: Arc<PodClass>) -> Self {
        Self { class, ..self }
    }

    pub(crate) fn created_at(self, time: Timestamp) -> Self {
        Self { created: seconds(time), ..self }
    }

    /// Once it runs there.
    pub(crate) fn bound_to(&self, node: &str, time: Timestamp) -> Self {
        let (node, phase, bound_at) = (Some(node.into()), Phase::Bound, seconds(time));
        Self { node, phase, bound_at, has_started: true, is_ready: true, not_scheduled: None, ..self.clone() }
    }

    /// Once the scheduler has found no node for it.
    pub(crate) fn unschedulable(&self, reasons: Box<[SchedulerReason]>, time: Timestamp) -> Self {
        let condition = NotScheduled { is_unschedulable: true, since: Some(time), reasons, ..NotScheduled::default() };
        Self { node: None, phase: Phase::Unscheduled, not_scheduled: Some(condition.into()), ..self.clone() }
    }

    /// A pod that is made in this one's place. It has the same claims, and new ephemeral volumes.
    pub(crate) fn successor(&self, class: Arc<PodClass>, requests: Resources) -> Self {
        Self {
            // No claim is named after this, since no name has a space.
            name: format!("{} again", self.name).into(),
            uid: self.uid.successor(),
            node: None,
            phase: Phase::Unscheduled,
            has_started: false,
            is_ready: false,
            replaced: None,
            not_scheduled: None,
            requests: Arc::new(requests),
            class,
            ..self.clone()
        }
    }

    /// As the scheduler sees it once it has left its ReplicaSet.
    pub(crate) fn released(&self) -> Self {
        let mut released = self.clone();
        Arc::make_mut(&mut released.class).labels.remove(TEMPLATE_HASH_LABEL);
        released
    }

    pub(crate) fn with_spec(&self, spec: Arc<SchedulingSpec>) -> Self {
        let mut changed = self.clone();
        Arc::make_mut(&mut changed.class).spec = spec;
        changed
    }

    pub(crate) fn without_requests(&self) -> Self {
        Self { requests: Arc::default(), ..self.clone() }
    }

    pub(crate) fn terminating(&self) -> Self {
        Self { phase: Phase::Terminating, ..self.clone() }
    }

    pub(crate) fn without_claims(mut self) -> Self {
        self.identity.iter_mut().for_each(|identity| identity.claims = Box::default());
        self
    }
}

fn seconds(time: Timestamp) -> u32 {
    time.as_second().try_into().unwrap_or(u32::MAX)
}

impl ClusterState {
    /// The first pod that the owner would make, before any webhook has seen it.
    pub(crate) fn next_pod_of(&self, owner: &Owner) -> Option<Pod> {
        let (mut pod, kind) = (owner.template.as_ref()?.pod.clone(), owner.kind.name());
        let (class, (api_version, owners_kind)) = (Arc::make_mut(&mut pod.class), owner_of_pods(kind));
        let (api_version, name) = (api_version.to_owned(), owner.name.to_string());
        class.labels.extend(controller_labels(kind, &name).into_iter().map(|(key, value)| (key.to_owned(), value)));
        class.owner =
            Some(OwnerReference { api_version, kind: owners_kind.into(), name, uid: String::new(), controller: true });
        Some(self.with_classes(pod.numbered(&owner.name, owner.first_ordinal)))
    }

    /// The pod with what its PriorityClass and its RuntimeClass give it.
    pub(crate) fn with_classes(&self, mut pod: Pod) -> Pod {
        self.apply_classes(Arc::make_mut(&mut pod.class));
        Arc::make_mut(&mut pod.requests).add(&self.overhead_of(&pod.class.spec));
        pod
    }

    pub(crate) fn apply_classes(&self, class: &mut PodClass) {
        if let Some(priority) = class.spec.priority_class().and_then(|name| self.catalog.priority_classes.get(name)) {
            (class.priority, class.never_preempts) = (priority.value, priority.preemption_policy() == "Never");
        }
        if let Some(runtime) = class.spec.runtime_class().and_then(|name| self.catalog.runtime_classes.get(name)) {
            let (spec, given) = (Arc::make_mut(&mut class.spec), &runtime.scheduling);
            spec.node_selector.extend(given.node_selector.clone());
            let lacking = given.tolerations.iter().filter(|toleration| !spec.tolerations.contains(toleration));
            spec.tolerations.extend(Vec::from_iter(lacking.cloned()));
        }
    }

    pub(crate) fn overhead_of(&self, spec: &SchedulingSpec) -> Resources {
        let class = spec.runtime_class().and_then(|name| self.catalog.runtime_classes.get(name));
        class.map(|class| class.overhead_requests()).unwrap_or_default()
    }
}
