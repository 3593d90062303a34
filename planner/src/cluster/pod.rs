//! What valet keeps of a pod that exists.
//!
//! A cluster can have 150,000 pods, but far fewer kinds of pod. A [`Pod`] holds what is its own, and points to a
//! [`PodClass`] that it shares with the other replicas of its workload.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;
use valet_api::Labels;
use valet_api::keys::SUBSET_LABEL;

use super::claim::ClaimTemplate;
use super::opt_out::OptOut;
use super::pod_identity::Identity;
use super::replaced::Replaced;
use crate::k8s::controllers::{POD_INDEX_LABEL, TEMPLATE_HASH_LABEL};
use crate::k8s::{
    ClaimRef, Containers, HostPort, Key, OwnerReference, Requirement, Resources, SchedulerReason, SchedulingSpec,
    Selector, Uid, Values,
};

/// That of the class system-cluster-critical. No class of a user's can reach it.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;
/// Among its Ready pods, a ReplicaSet deletes those of the lowest cost first.
pub(crate) const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// A pod in the cluster, or one that would be made.
#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub name: Arc<str>,
    pub uid: Uid,
    pub node: Option<Arc<str>>,
    pub phase: Phase,
    /// It has a node, and its phase is beyond Pending. No other pod serves anyone, or counts for a disruption budget.
    pub has_started: bool,
    pub(crate) is_ready: bool,
    /// Its class then names the ReplicaSet that it has left as its owner.
    pub replaced: Option<Arc<Replaced>>,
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
    /// It waits at valet's gate for replacements.
    pub awaits_nomination: bool,
    pub nominated_node: Option<Box<str>>,
    /// As text, for an Event.
    pub uid: Box<str>,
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
    /// Only of a pod that valet foresees in a subset: its fields without that, by which its spread is counted.
    pub(crate) before_subset: Option<Arc<SchedulingSpec>>,
    pub(crate) containers: Containers,
    pub(crate) service_account: Option<String>,
    pub(crate) device_claims: Box<[ClaimRef]>,
    pub(crate) priority: i32,
    pub(crate) never_preempts: bool,
    pub(crate) has_mirror_annotation: bool,
    /// It has a `hostPath`, or an `emptyDir` on disk, and does not say that losing this is safe.
    pub(crate) has_local_storage: bool,
    pub(crate) opt_out: OptOut,
    pub(crate) claim_templates: Box<[ClaimTemplate]>,
    pub(crate) host_ports: Box<[HostPort]>,
    /// It has more claims or host ports than are read.
    pub(crate) is_cut_short: bool,
    /// It is scheduled together with other pods, or not at all.
    pub(crate) is_in_gang: bool,
    /// It names a cloud's or a network's disk itself, with no claim.
    pub(crate) has_inline_disk: bool,
    /// It has required anti-affinity. This is known of a stripped class too.
    pub(crate) repels_pods: bool,
    pub(crate) was_resized: bool,
    pub(crate) weights_annotation: Option<String>,
    pub(crate) audit_annotation: Option<String>,
    pub(crate) rules_annotation: Option<String>,
    pub(crate) undo_annotation: Option<String>,
    /// `None` if the pod has no `managedFields`.
    pub(crate) client_fields: Option<ClientFields>,
    /// From the manifest of a pod that was made by `kubectl apply`.
    pub(crate) last_applied: Option<Arc<SchedulingSpec>>,
    /// Its labels and scheduling fields were left out, because they take too much memory.
    pub is_stripped: bool,
    /// About how much memory it takes, unless it is stripped.
    pub(super) bytes: usize,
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
    pub fn key(&self) -> Key {
        Key::new(Some(&self.class.namespace), &self.name)
    }

    /// Whether the two are records of one pod.
    pub(crate) fn is(&self, other: &Self) -> bool {
        self.uid == other.uid && self.name == other.name
    }

    /// The claims that it names, which its replacement would have too.
    pub fn lasting_claims(&self) -> &[Key] {
        self.identity.as_ref().map_or(&[], |identity| &identity.claims)
    }

    /// Those, and the ones that are made for it from a template.
    pub(crate) fn claims(&self) -> impl Iterator<Item = (Cow<'_, Key>, Option<&ClaimTemplate>)> {
        let made = self.class.claim_templates.iter().map(|template| {
            let key = Key::new(Some(&self.class.namespace), &template.claim_name(&self.name));
            (Cow::Owned(key), Some(template))
        });
        self.lasting_claims().iter().map(|key| (Cow::Borrowed(key), None)).chain(made)
    }

    pub(crate) fn has_claims(&self) -> bool {
        !self.lasting_claims().is_empty() || !self.class.claim_templates.is_empty()
    }

    pub(crate) fn is_selected_by(&self, selector: &Selector) -> bool {
        selector.matches_by(|key| self.label(key))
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

    pub fn awaits_nomination(&self) -> bool {
        self.is_active() && self.not_scheduled.as_ref().is_some_and(|waiting| waiting.awaits_nomination)
    }

    pub(crate) fn is_opted_out(&self, now: Timestamp) -> bool {
        self.class.opt_out.holds(self.node.as_ref().map(|_| self.bound_at()), now)
    }

    /// A Deployment names its ReplicaSets after itself and their template's hash, so it need not be read.
    pub fn deployment_name(&self) -> Option<&str> {
        let hash = self.label(TEMPLATE_HASH_LABEL).filter(|_| self.class.is_owned_by("apps/v1", "ReplicaSet"))?;
        self.class.owner.as_ref()?.name.strip_suffix(hash)?.strip_suffix('-')
    }

    /// The scheduler has tried it, and found no node.
    pub fn is_unschedulable(&self) -> bool {
        self.phase == Phase::Unscheduled && self.not_scheduled.as_ref().is_some_and(|it| it.is_unschedulable)
    }

    /// When the scheduler first found no node for it.
    pub(crate) fn unschedulable_since(&self) -> Option<Timestamp> {
        self.not_scheduled.as_ref()?.since
    }

    pub(crate) fn nominated_node(&self) -> Option<&str> {
        self.not_scheduled.as_ref().filter(|_| self.phase == Phase::Unscheduled)?.nominated_node.as_deref()
    }

    /// As text, of a pod that the scheduler has not placed.
    pub fn uid_for_event(&self) -> Option<&str> {
        Some(&self.not_scheduled.as_ref()?.uid)
    }

    pub(super) fn takes_or_needs_room(&self) -> bool {
        self.node.is_some() || self.is_unschedulable() || self.nominated_node().is_some()
    }

    /// Whether the two take the same room in the same place, or wait for it alike.
    pub(super) fn is_placed_like(&self, other: &Self) -> bool {
        let place = |pod: &Self| (pod.uid, pod.phase, pod.bound_at, pod.is_unschedulable());
        place(self) == place(other)
            && (&self.node, self.nominated_node()) == (&other.node, other.nominated_node())
            && (&self.requests, &self.class.spec) == (&other.requests, &other.class.spec)
    }

    /// Whether the scheduler cannot tell the two apart.
    pub(crate) fn is_scheduled_like(&self, other: &Self) -> bool {
        self.class == other.class
            && self.requests == other.requests
            && self.identity == other.identity
            && !self.has_claims()
    }

    /// Whether the two are Pending for the same causes, as far as they tell themselves.
    pub(crate) fn waits_like(&self, other: &Self) -> bool {
        fn said(pod: &Pod) -> Option<impl PartialEq> {
            pod.not_scheduled
                .as_ref()
                .map(|it| (&it.reasons, &it.foreign_gate, it.is_unschedulable, it.awaits_nomination))
        }
        (self.phase, self.is_gated(), said(self)) == (other.phase, other.is_gated(), said(other))
            && (&self.class, &self.requests) == (&other.class, &other.requests)
            && !self.is_pinned()
    }

    /// Whether nothing that decides on an eviction differs.
    pub(crate) fn is_still(&self, earlier: &Self) -> bool {
        let state = |pod: &Self| (pod.uid, pod.phase, pod.has_started, pod.is_ready);
        state(self) == state(earlier)
            && (&self.node, &self.replaced) == (&earlier.node, &earlier.replaced)
            && (&self.requests, &self.class) == (&earlier.requests, &earlier.class)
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

    /// The pod with that class, as the scheduler must see it.
    pub fn exact(&self) -> Self {
        Self { class: self.exact_class(), ..self.clone() }
    }
}

impl PodClass {
    /// The fields by which its spread constraints are counted.
    pub(crate) fn spread_spec(&self) -> &SchedulingSpec {
        self.before_subset.as_deref().unwrap_or(&self.spec)
    }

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

    /// Whether such a pod is on its node whichever pool has that.
    pub(crate) fn belongs_to_its_node(&self) -> bool {
        self.has_mirror_annotation || self.has_daemon_set_owner()
    }

    pub(crate) fn is_critical(&self) -> bool {
        self.priority >= CRITICAL_PRIORITY
    }

    /// Whether the pod was created with its `nodeName`.
    pub(crate) fn skipped_the_scheduler(&self) -> bool {
        self.is_mirror() || self.client_fields.is_some_and(|fields| fields.node_name)
    }

    /// What ties a DaemonSet's pod to its node.
    pub(crate) fn pin(&self) -> Option<&Requirement> {
        self.spec.pin().filter(|_| self.has_daemon_set_owner())
    }

    /// Only what is small whatever a tenant writes.
    pub(super) fn stripped(&self) -> Self {
        Self {
            namespace: self.namespace.clone(),
            owner: self.owner.clone().filter(OwnerReference::is_plausible),
            priority: self.priority,
            host_ports: self.host_ports.clone(),
            has_mirror_annotation: self.has_mirror_annotation,
            repels_pods: self.repels_pods,
            client_fields: self.client_fields,
            is_stripped: true,
            ..Self::default()
        }
    }

    /// Takes out what is one pod's own, and puts it together with the pod's claims.
    pub(super) fn take_identity(&mut self, claims: Box<[Key]>) -> Option<Box<Identity>> {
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
