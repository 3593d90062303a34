//! What valet keeps of a pod that exists.
//!
//! A cluster can have 150,000 pods, but far fewer kinds of pod. A [`Pod`] holds what is its own, and points to a
//! [`PodClass`] that it shares with the other replicas of its workload.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use valet_api::Labels;
use valet_api::keys::SUBSET_LABEL;

use super::device_claim::ClaimRef;
use super::object_meta::OwnerReference;
use super::pod_identity::{Identity, POD_INDEX_LABEL};
use super::requirement::Requirement;
use super::resources::Resources;
use super::scheduler_reason::SchedulerReason;
use super::scheduling::SchedulingSpec;
use super::uid::Uid;
use super::values::Values;
use super::volume::ClaimId;

pub(crate) const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
/// Among its Ready pods, a ReplicaSet deletes those of the lowest cost first.
pub(crate) const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

#[derive(Debug, Default, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct SchedulingGate {
    pub name: String,
}

/// A pod in the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: Box<str>,
    pub uid: Uid,
    pub node: Option<Arc<str>>,
    pub phase: Phase,
    pub(crate) is_ready: bool,
    /// As the scheduler counts them.
    pub requests: Arc<Resources>,
    pub class: Arc<PodClass>,
    pub(crate) not_scheduled: Option<Box<NotScheduled>>,
    pub(super) identity: Option<Box<Identity>>,
    /// In seconds since 1970; 0 if it is not known.
    pub(super) created: u32,
    /// When it got its node, or failing that when it was created.
    pub(super) bound_at: u32,
    /// In its split, if its deletion cost is the one that valet wrote for that; otherwise 0.
    pub(crate) slot: u32,
    pub(crate) has_own_cost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Unscheduled,
    /// It has a node, whether or not its containers have started.
    Bound,
    Terminating,
    /// Succeeded or Failed.
    Finished,
}

/// What the scheduler said of a pod that it has not placed.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NotScheduled {
    /// False for a pod that waits at a scheduling gate, for one.
    pub is_unschedulable: bool,
    pub since: Option<Timestamp>,
    pub message: Option<String>,
    pub reasons: Box<[SchedulerReason]>,
    /// The first of its scheduling gates that is not valet's.
    pub foreign_gate: Option<Box<str>>,
    /// The pod's `resourceVersion`, if it waits at valet's gate.
    pub gated_version: Option<Box<str>>,
}

/// All that decides a pod's admission and its nodes, except for what tells it from the other replicas.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodClass {
    pub namespace: String,
    /// Without the one for its subset, which a replacement does not bring.
    pub(crate) labels: Labels,
    pub(crate) subset: Option<String>,
    /// The controlling owner.
    pub owner: Option<OwnerReference>,
    /// As stored, so after admission. The name in a DaemonSet pod's node pin is blank.
    pub spec: Arc<SchedulingSpec>,
    pub(crate) containers: Containers,
    pub(crate) service_account: Option<String>,
    pub(crate) device_claims: Box<[ClaimRef]>,
    /// Its priority is above 0.
    pub(crate) has_priority: bool,
    pub(crate) has_mirror_annotation: bool,
    /// Its priority is that of the system-critical classes.
    pub(crate) is_critical: bool,
    /// It has a `hostPath`, or an `emptyDir` on disk.
    pub(crate) has_local_storage: bool,
    /// It is marked as not to be evicted, in valet's way or in an autoscaler's.
    pub(crate) refuses_eviction: bool,
    /// How many of a pod's claims, the last ones, are made for it and go with it.
    pub(super) ephemeral_claims: u8,
    /// Each number, with the first letter of its protocol.
    pub(crate) host_ports: Box<[(u16, u8)]>,
    pub(crate) rules_annotation: Option<String>,
    pub(crate) undo_annotation: Option<String>,
    /// `None` if the pod has no `managedFields`.
    pub(crate) client_fields: Option<ClientFields>,
    /// From the manifest of a pod that was made by `kubectl apply`.
    pub(crate) last_applied: Option<Arc<SchedulingSpec>>,
    /// What rules select pods by was left out, to save memory.
    pub(crate) is_stripped: bool,
}

/// What rules select a pod's containers and init containers by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Containers {
    /// Those of which some container asks for more than zero.
    pub resources: Vec<String>,
    pub images: Vec<String>,
}

/// Which fields of the spec a client wrote. Field managers are recorded before admission, and the scheduler's binding
/// has none, so the other fields were added by those two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClientFields {
    pub node_name: bool,
    pub node_selector: bool,
    pub affinity: bool,
    pub tolerations: bool,
    pub spread: bool,
    pub scheduler_name: bool,
}

impl Pod {
    pub(super) fn claims(&self) -> &[ClaimId] {
        self.identity.as_ref().map_or(&[], |identity| &identity.claims)
    }

    pub fn has_lasting_claims(&self) -> bool {
        !self.lasting_claims().is_empty()
    }

    /// The claims that its replacement would have too.
    pub(crate) fn lasting_claims(&self) -> &[ClaimId] {
        let claims = self.claims();
        &claims[..claims.len().saturating_sub(self.class.ephemeral_claims.into())]
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        if key == SUBSET_LABEL {
            return self.class.subset.as_deref();
        }
        let own = self.identity.iter().flat_map(|identity| identity.labels()).find(|(own, _)| *own == key);
        own.map(|(_, value)| value).or_else(|| self.class.labels.get(key).map(String::as_str))
    }

    /// Of its split.
    pub fn subset(&self) -> Option<&str> {
        self.class.subset.as_deref()
    }

    /// Of a StatefulSet's pod.
    pub(crate) fn ordinal(&self) -> Option<u32> {
        self.label(POD_INDEX_LABEL).filter(|_| self.class.is_owned_by("apps/v1", "StatefulSet"))?.parse().ok()
    }

    /// `None` unless it waits at valet's gate.
    pub(crate) fn gated_version(&self) -> Option<&str> {
        self.not_scheduled.as_ref()?.gated_version.as_deref()
    }

    pub fn is_gated(&self) -> bool {
        self.is_active() && self.gated_version().is_some()
    }

    /// The scheduler has tried it, and found no node.
    pub fn is_unschedulable(&self) -> bool {
        self.phase == Phase::Unscheduled && self.not_scheduled.as_ref().is_some_and(|it| it.is_unschedulable)
    }

    pub fn created(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.created.into()).ok().filter(|_| self.created > 0)
    }

    pub(crate) fn bound_at(&self) -> Timestamp {
        Timestamp::from_second(self.bound_at.into()).unwrap_or_default()
    }

    /// Neither finished nor being deleted.
    pub(crate) fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Unscheduled | Phase::Bound)
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.identity.as_ref().is_some_and(|identity| identity.pinned_to().is_some())
    }

    /// A class for this pod alone: with its own labels, and its node's name in the pin.
    pub fn exact_class(&self) -> Arc<PodClass> {
        let mut exact = self.class.clone();
        if let Some(identity) = &self.identity {
            let class = Arc::make_mut(&mut exact);
            class.labels.extend(identity.labels().map(|(key, value)| (key.to_string(), value.to_string())));
            identity.pinned_to().into_iter().for_each(|node| class.pin_to(node));
        }
        exact
    }
}

impl PodClass {
    /// Who created a pod is not stored, so its owner is the best evidence, here and in [`Self::is_daemon`].
    pub(crate) fn is_mirror(&self) -> bool {
        self.has_mirror_annotation && self.is_owned_by("v1", "Node")
    }

    pub(crate) fn is_daemon(&self) -> bool {
        self.is_owned_by("apps/v1", "DaemonSet")
    }

    /// Of Kubernetes' DaemonSet or of another project's.
    pub(crate) fn has_daemon_set_owner(&self) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.kind == "DaemonSet")
    }

    /// Whether the pod was created with its `nodeName`.
    pub(crate) fn skipped_the_scheduler(&self) -> bool {
        self.is_mirror() || self.client_fields.is_some_and(|fields| fields.node_name)
    }

    /// What ties a DaemonSet's pod to its node.
    pub(crate) fn pin(&self) -> Option<&Requirement> {
        self.spec.pin().filter(|_| self.has_daemon_set_owner())
    }

    /// Only its namespace, and what limits its nodes. Far more pods share this.
    pub(super) fn stripped(&self) -> Self {
        let (namespace, spec) = (self.namespace.clone(), Arc::new(self.spec.node_constraints()));
        Self { namespace, spec, client_fields: self.client_fields, is_stripped: true, ..Self::default() }
    }

    /// Takes out what is one pod's own, and puts it together with the pod's claims.
    pub(super) fn take_identity(&mut self, claims: Box<[ClaimId]>) -> Option<Box<Identity>> {
        let pinned_to = self.pin().and_then(|pin| pin.values.single()).map(str::to_owned);
        if pinned_to.is_some() {
            self.pin_to("");
        }
        Identity::take(&mut self.labels, pinned_to, claims)
    }

    fn pin_to(&mut self, node: &str) {
        let terms = Arc::make_mut(&mut self.spec).terms_mut().iter_mut();
        terms.filter_map(|term| term.match_fields.first_mut()).for_each(|pin| pin.values = Values::from_iter([node]));
    }

    pub(crate) fn is_owned_by(&self, api_version: &str, kind: &str) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.api_version == api_version && owner.kind == kind)
    }
}
