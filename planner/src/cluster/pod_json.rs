//! Reads the API's JSON of a pod or of a template into a [`Pod`], within a bound of memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::{DeserializeOwned, Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use valet_api::Labels;
use valet_api::keys::{DO_NOT_EVICT, MOVE_GATE, SPLIT_GATE, SUBSET_LABEL};

use super::claim::ClaimTemplate;
use super::opt_out::OptOut;
use super::pod::{ClientFields, NotScheduled, Phase, Pod, PodClass};
use super::replaced::Replaced;
use super::requests::{RawContainer, RawResources, RawStatus, effective_requests};
use crate::json::{self, or_default};
use crate::k8s::condition::RawCondition;
use crate::k8s::{
    ClaimRef, Containers, HostPort, Key, MAX_DEVICE_CLAIMS, ManagedFields, OwnerReference, Resources, SchedulerReason,
    SchedulingGate, SchedulingSpec, Uid,
};

/// A class that would take more memory is stripped.
const MAX_CLASS_BYTES: usize = 256 << 10;
const MAX_CLAIMS: usize = 32;
const MAX_HOST_PORTS: usize = 32;
const MAX_NAME: usize = 253;
/// Those of the coscheduling plugin, old and new, and Kueue's.
const GANG_LABELS: [&str; 3] =
    ["scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io/name", "kueue.x-k8s.io/pod-group-name"];

/// A field that stays text until it is needed. Decoded, a tenant's megabyte of tiny entries would take dozens.
type Deferred = Option<Box<RawValue>>;

fn decode<T: DeserializeOwned + Default>(field: &Deferred) -> serde_json::Result<T> {
    field.as_ref().map_or_else(|| Ok(T::default()), |raw| serde_json::from_str(raw.get()))
}

#[derive(Deserialize)]
struct RawPod {
    #[serde(default, deserialize_with = "or_default")]
    metadata: RawMetadata,
    spec: RawSpec,
    #[serde(default, deserialize_with = "or_default")]
    status: RawStatus,
    /// Of the StatefulSet whose template this is.
    #[serde(skip)]
    stateful_claims: Vec<ClaimTemplate>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<Box<str>>,
    namespace: Option<String>,
    labels: Deferred,
    annotations: Option<RawAnnotations>,
    owner_references: Option<Vec<OwnerReference>>,
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<IgnoredAny>,
    managed_fields: Option<Vec<ManagedFields<RawManagedSpec>>>,
}

#[derive(Default, Deserialize)]
struct RawAnnotations {
    #[serde(rename = "kube-valet.io/rules")]
    rules: Option<String>,
    #[serde(rename = "kube-valet.io/audit")]
    audit: Option<String>,
    #[serde(rename = "kube-valet.io/undo")]
    undo: Option<String>,
    #[serde(rename = "kube-valet.io/weights")]
    weights: Option<String>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<String>,
    #[serde(rename = "kube-valet.io/do-not-evict")]
    do_not_evict: Option<String>,
    /// `true`, or a duration.
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    do_not_disrupt: Option<String>,
    #[serde(rename = "cluster-autoscaler.kubernetes.io/safe-to-evict")]
    safe_to_evict: Option<String>,
    /// Names, separated by commas.
    #[serde(rename = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes")]
    safe_volumes: Option<String>,
    #[serde(rename = "karpenter.sh/do-not-evict")]
    karpenters_do_not_evict: Option<String>,
    /// The descheduler does not read its value.
    #[serde(rename = "descheduler.alpha.kubernetes.io/prefer-no-eviction")]
    prefer_no_eviction: Option<IgnoredAny>,
    #[serde(rename = "kube-valet.io/replaced")]
    replaced: Option<String>,
    #[serde(rename = "kube-valet.io/slot")]
    slot: Option<String>,
    #[serde(rename = "controller.kubernetes.io/pod-deletion-cost")]
    deletion_cost: Option<String>,
    /// Volcano's.
    #[serde(rename = "scheduling.k8s.io/group-name")]
    gang: Option<IgnoredAny>,
}

impl RawAnnotations {
    fn slot(&self) -> Option<u32> {
        let cost = self.deletion_cost.as_deref()?.strip_prefix('-');
        self.slot.as_deref().filter(|slot| Some(*slot) == cost)?.parse().ok()
    }

    fn opt_out(&self, labels: &Labels) -> OptOut {
        let marks = [self.do_not_evict.as_ref(), labels.get(DO_NOT_EVICT), self.karpenters_do_not_evict.as_ref()];
        let is_marked = marks.into_iter().flatten().any(|value| value == "true")
            || self.prefer_no_eviction.is_some()
            || self.safe_to_evict.as_deref() == Some("false");
        if is_marked { OptOut::Always } else { OptOut::of_karpenter(self.do_not_disrupt.as_deref()) }
    }

    /// Whether the pod would lose something that it keeps on its node's disk.
    fn has_local_storage(&self, volumes: &[RawVolume]) -> bool {
        let safe = BTreeSet::from_iter(self.safe_volumes.iter().flat_map(|names| names.split(',')).map(str::trim));
        let is_safe = |volume: &RawVolume| volume.name.as_deref().is_some_and(|name| safe.contains(name));
        self.safe_to_evict.as_deref() != Some("true")
            && volumes.iter().any(|volume| volume.is_on_the_nodes_disk() && !is_safe(volume))
    }
}

#[derive(Deserialize)]
struct RawManagedSpec {
    #[serde(rename = "f:nodeName")]
    node_name: Option<IgnoredAny>,
    #[serde(rename = "f:nodeSelector")]
    node_selector: Option<IgnoredAny>,
    #[serde(rename = "f:affinity")]
    affinity: Option<IgnoredAny>,
    #[serde(rename = "f:tolerations")]
    tolerations: Option<IgnoredAny>,
    #[serde(rename = "f:topologySpreadConstraints")]
    spread: Option<IgnoredAny>,
    #[serde(rename = "f:schedulerName")]
    scheduler_name: Option<IgnoredAny>,
}

/// It repeats the fields of [`SchedulingSpec`], because `flatten` would copy all the rest of the spec to skip it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSpec {
    node_name: Option<String>,
    runtime_class_name: Option<String>,
    priority_class_name: Option<String>,
    service_account_name: Option<String>,
    resource_claims: Option<Vec<ClaimRef>>,
    containers: Option<Vec<RawContainer>>,
    init_containers: Option<Vec<RawContainer>>,
    resources: Option<RawResources>,
    overhead: Option<Resources>,
    node_selector: Deferred,
    affinity: Deferred,
    tolerations: Deferred,
    topology_spread_constraints: Deferred,
    scheduler_name: Option<String>,
    priority: Option<i32>,
    preemption_policy: Option<String>,
    host_network: Option<bool>,
    workload_ref: Option<IgnoredAny>,
    volumes: Option<Vec<RawVolume>>,
    scheduling_gates: Option<Vec<SchedulingGate>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawVolume {
    name: Option<Box<str>>,
    persistent_volume_claim: Option<RawClaim>,
    ephemeral: Option<RawEphemeral>,
    #[serde(
        rename = "iscsi",
        alias = "awsElasticBlockStore",
        alias = "gcePersistentDisk",
        alias = "azureDisk",
        alias = "rbd"
    )]
    disk: Option<IgnoredAny>,
    host_path: Option<IgnoredAny>,
    empty_dir: Option<RawEmptyDir>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawEphemeral {
    volume_claim_template: Option<ClaimTemplate>,
}

#[derive(Deserialize)]
struct RawEmptyDir {
    medium: Option<Box<str>>,
}

impl RawVolume {
    fn is_on_the_nodes_disk(&self) -> bool {
        let is_on_disk = |dir: &RawEmptyDir| dir.medium.as_deref().is_none_or(str::is_empty);
        self.host_path.is_some() || self.empty_dir.as_ref().is_some_and(is_on_disk)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawClaim {
    claim_name: Box<str>,
}

impl RawPod {
    fn node(&self) -> Option<Arc<str>> {
        self.spec.node_name.as_deref().filter(|name| !name.is_empty()).map(Arc::from)
    }

    fn phase(&self) -> Phase {
        match self.status.phase.as_deref() {
            Some("Succeeded" | "Failed") => Phase::Finished,
            _ if self.metadata.deletion_timestamp.is_some() => Phase::Terminating,
            _ if self.spec.node_name.as_ref().is_some_and(|name| !name.is_empty()) => Phase::Bound,
            _ => Phase::Unscheduled,
        }
    }

    fn condition(&self, name: &str) -> Option<&RawCondition> {
        self.status.conditions.iter().flatten().find(|condition| condition.r#type == name)
    }

    fn scheduled(&self) -> Option<&RawCondition> {
        self.condition("PodScheduled")
    }

    fn created(&self) -> Option<Timestamp> {
        self.metadata.creation_timestamp.as_ref()?.parse().ok()
    }

    fn volumes(&self) -> &[RawVolume] {
        self.spec.volumes.as_deref().unwrap_or_default()
    }

    fn named_claims(&self) -> impl Iterator<Item = Key> {
        let namespace = self.metadata.namespace.as_deref().unwrap_or_default();
        let names =
            self.volumes().iter().filter_map(|volume| Some(&*volume.persistent_volume_claim.as_ref()?.claim_name));
        names.map(move |name| Key::new(Some(namespace), &name[..name.floor_char_boundary(MAX_NAME + 1)]))
    }

    fn claim_templates(&self) -> impl Iterator<Item = ClaimTemplate> {
        let ephemeral = self.volumes().iter().filter_map(|volume| {
            Some(volume.ephemeral.as_ref()?.volume_claim_template.as_ref()?.of_ephemeral_volume(volume.name.as_ref()?))
        });
        ephemeral.chain(self.stateful_claims.iter().cloned())
    }

    fn host_ports(&self) -> impl Iterator<Item = HostPort> {
        let ([containers, init], on_host_network) = (self.containers(), self.spec.host_network == Some(true));
        let running = containers.iter().chain(init.iter().filter(|container| container.is_sidecar()));
        running.flat_map(move |container| container.host_ports(on_host_network))
    }

    fn not_scheduled(&self) -> Option<NotScheduled> {
        let condition = self.scheduled().filter(|condition| condition.status.as_deref() != Some("True"));
        let gates = || self.spec.scheduling_gates.iter().flatten().map(|gate| &*gate.name);
        let nominated_node = self.status.nominated_node_name.clone().filter(|_| self.node().is_none());
        if condition.is_none() && gates().next().is_none() && nominated_node.is_none() {
            return None;
        }
        let message = condition.and_then(|condition| condition.message.clone());
        let version = || self.metadata.resource_version.clone().unwrap_or_default();
        Some(NotScheduled {
            is_unschedulable: condition.is_some_and(|condition| condition.reason.as_deref() == Some("Unschedulable")),
            since: condition.and_then(RawCondition::since),
            reasons: SchedulerReason::all_in(message.as_deref().unwrap_or_default()),
            message,
            gated_version: gates().any(|name| name == SPLIT_GATE).then(version),
            foreign_gate: gates().find(|name| ![SPLIT_GATE, MOVE_GATE].contains(name)).map(Box::from),
            awaits_nomination: gates().any(|name| name == MOVE_GATE),
            nominated_node,
            uid: self.metadata.uid.as_deref().unwrap_or_default().into(),
        })
    }

    fn containers(&self) -> [&[RawContainer]; 2] {
        [&self.spec.containers, &self.spec.init_containers].map(|list| list.as_deref().unwrap_or_default())
    }

    fn requests(&self) -> Arc<Resources> {
        let [containers, init] = self.containers();
        Arc::new(effective_requests(containers, init, &self.spec.resources, &self.spec.overhead, &self.status))
    }

    fn scheduling_spec(&self) -> serde_json::Result<SchedulingSpec> {
        Ok(SchedulingSpec {
            node_selector: decode(&self.spec.node_selector)?,
            affinity: decode(&self.spec.affinity)?,
            tolerations: decode(&self.spec.tolerations)?,
            spread: decode(&self.spec.topology_spread_constraints)?,
            scheduler_name: self.spec.scheduler_name.clone().filter(|name| !name.is_empty()),
            priority_class_name: self.spec.priority_class_name.clone(),
            runtime_class_name: self.spec.runtime_class_name.clone(),
        })
    }

    fn images(&self) -> BTreeSet<&String> {
        self.containers().into_iter().flatten().flat_map(|container| &container.image).collect()
    }

    fn device_claims(&self) -> impl Iterator<Item = &ClaimRef> {
        self.spec.resource_claims.iter().flatten().take(MAX_DEVICE_CLAIMS)
    }

    /// At most how much memory the pod's class takes, judged before it is decoded.
    fn class_bytes(&self) -> usize {
        let RawSpec { node_selector, affinity, tolerations, topology_spread_constraints, .. } = &self.spec;
        let fields = [&self.metadata.labels, node_selector, affinity, tolerations, topology_spread_constraints];
        let fields = fields.into_iter().flatten().map(|raw| raw.get()).chain(self.last_applied());
        let decoded = fields.map(|text| {
            let (objects, entries) = json::count(text);
            200 * objects + 50 * entries + text.len()
        });
        let annotations =
            self.metadata.annotations.iter().flat_map(|it| [&it.rules, &it.audit, &it.undo, &it.weights]).flatten();
        let owner = self.owner().into_iter().flat_map(|it| [&it.api_version, &it.kind, &it.name, &it.uid]);
        let resources = self.containers().into_iter().flatten().flat_map(RawContainer::resource_names);
        let RawSpec { scheduler_name, priority_class_name, runtime_class_name, service_account_name, .. } = &self.spec;
        let names =
            [scheduler_name, priority_class_name, runtime_class_name, service_account_name].into_iter().flatten();
        let selected_by = resources.chain(self.images()).chain(self.device_claims().map(|claim| &claim.name));
        let texts = annotations.chain(owner).chain(selected_by).chain(names);
        let claim_templates = self.claim_templates().take(MAX_CLAIMS).map(|template| template.bytes());
        let bytes: usize = decoded.chain(texts.map(|text| 40 + text.len())).chain(claim_templates).sum();
        // Rounded, so that pods whose own labels differ in length still share a class.
        (500 + bytes).next_multiple_of(1000)
    }

    fn owner(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().flatten().find(|owner| owner.controller)
    }

    /// A workload's annotations can be copied to its pods, so only that of a pod with no owner counts.
    fn last_applied(&self) -> Option<&str> {
        self.metadata.annotations.as_ref().filter(|_| self.owner().is_none())?.last_applied.as_deref()
    }

    /// Leaves out what takes too much memory to decode. Returns whether that had pod anti-affinity.
    fn drop_large_fields(&mut self) -> bool {
        let RawSpec { node_selector, affinity, tolerations, topology_spread_constraints, .. } = &mut self.spec;
        let repels_pods = affinity.as_ref().is_some_and(|raw| raw.get().contains("\"podAntiAffinity\""));
        for field in [&mut self.metadata.labels, node_selector, affinity, tolerations, topology_spread_constraints] {
            *field = None;
        }
        self.metadata.annotations.iter_mut().for_each(|annotations| annotations.last_applied = None);
        repels_pods
    }

    fn class(&self, bytes: usize) -> serde_json::Result<PodClass> {
        let no_annotations = RawAnnotations::default();
        let annotations = self.metadata.annotations.as_ref().unwrap_or(&no_annotations);
        let managers = self.metadata.managed_fields.as_deref().unwrap_or_default();
        let asked = BTreeSet::from_iter(self.containers().into_iter().flatten().flat_map(RawContainer::resource_names));
        let (mut labels, spec) = (decode::<Labels>(&self.metadata.labels)?, self.scheduling_spec()?);
        Ok(PodClass {
            namespace: self.metadata.namespace.clone().unwrap_or_default(),
            owner: self.owner().cloned(),
            containers: Containers {
                resources: asked.into_iter().cloned().collect(),
                images: self.images().into_iter().cloned().collect(),
            },
            service_account: self.spec.service_account_name.clone(),
            device_claims: self.device_claims().cloned().collect(),
            priority: self.spec.priority.unwrap_or(0),
            never_preempts: self.spec.preemption_policy.as_deref() == Some("Never"),
            has_mirror_annotation: annotations.mirror.is_some(),
            has_local_storage: annotations.has_local_storage(self.volumes()),
            opt_out: annotations.opt_out(&labels),
            claim_templates: self.claim_templates().take(MAX_CLAIMS).collect(),
            host_ports: self.host_ports().take(MAX_HOST_PORTS).collect(),
            is_cut_short: self.named_claims().count().max(self.claim_templates().count()) > MAX_CLAIMS
                || self.host_ports().count() > MAX_HOST_PORTS,
            is_in_gang: annotations.gang.or(self.spec.workload_ref).is_some()
                || GANG_LABELS.iter().any(|key| labels.contains_key(*key)),
            has_inline_disk: self.volumes().iter().any(|volume| volume.disk.is_some()),
            repels_pods: !spec.affinity.pod_anti.required.is_empty(),
            was_resized: managers.iter().any(|manager| manager.subresource.as_deref() == Some("resize")),
            before_subset: None,
            weights_annotation: annotations.weights.clone(),
            audit_annotation: annotations.audit.clone(),
            rules_annotation: annotations.rules.clone(),
            undo_annotation: annotations.undo.clone(),
            client_fields: client_fields(managers),
            last_applied: self.last_applied().and_then(spec_of_manifest),
            subset: labels.remove(SUBSET_LABEL),
            labels,
            spec: Arc::new(spec),
            is_stripped: false,
            bytes,
        })
    }

    fn into_pod(mut self, max_class_bytes: usize) -> serde_json::Result<Pod> {
        let mut class = match self.class_bytes() {
            bytes if bytes <= max_class_bytes => self.class(bytes)?,
            _ => PodClass { repels_pods: self.drop_large_fields(), ..self.class(0)?.stripped() },
        };
        let annotations = self.metadata.annotations.take().unwrap_or_default();
        let replaced = annotations.replaced.as_ref().and_then(|text| Replaced::parse(text, self.owner()));
        if let Some(replaced) = &replaced {
            class.owner = Some(replaced.former_owner());
        }
        let bound_at = self.scheduled().filter(|it| it.status.as_deref() == Some("True")).and_then(RawCondition::since);
        // A kubelet adds the condition to a pod that never met the scheduler, and may do so late.
        let bound_at = bound_at.filter(|_| !class.skipped_the_scheduler()).or(self.created());
        let seconds = |time: Option<Timestamp>| time.and_then(|it| it.as_second().try_into().ok()).unwrap_or(0);
        Ok(Pod {
            name: self.metadata.name.as_deref().unwrap_or_default().into(),
            node: self.node(),
            uid: Uid::new(self.metadata.uid.as_deref().unwrap_or_default()),
            phase: self.phase(),
            has_started: self.node().is_some() && self.status.phase.as_deref() != Some("Pending"),
            replaced: replaced.map(Arc::new),
            is_ready: self.condition("Ready").is_some_and(|it| it.status.as_deref() == Some("True")),
            requests: self.requests(),
            not_scheduled: self.not_scheduled().map(Box::new),
            created: seconds(self.created()),
            bound_at: seconds(bound_at),
            slot: annotations.slot().unwrap_or(0),
            has_own_cost: annotations.deletion_cost.is_some() && annotations.slot().is_none(),
            identity: class.take_identity(self.named_claims().take(MAX_CLAIMS).collect()),
            class: Arc::new(class),
        })
    }
}

impl Pod {
    /// Decodes the pod however large it is, for a program that holds only this one.
    pub fn decode_whole(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str::<RawPod>(json)?.into_pod(usize::MAX)
    }

    /// A pod with no name, from a template and the claim templates of its StatefulSet.
    pub(super) fn decode_template(
        json: &str,
        namespace: &str,
        stateful_claims: Vec<ClaimTemplate>,
    ) -> serde_json::Result<Self> {
        let mut raw = RawPod { stateful_claims, status: RawStatus::default(), ..serde_json::from_str(json)? };
        let RawMetadata { labels, mut annotations, .. } = raw.metadata;
        // A template may have been copied from a pod that valet had seen.
        if let Some(copied) = &mut annotations {
            (copied.rules, copied.undo, copied.last_applied, copied.replaced) = (None, None, None, None);
        }
        raw.metadata = RawMetadata { labels, annotations, namespace: Some(namespace.into()), ..RawMetadata::default() };
        // The RuntimeClass decides it.
        raw.spec.overhead = None;
        raw.into_pod(MAX_CLASS_BYTES)
    }
}

impl<'de> Deserialize<'de> for Pod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        RawPod::deserialize(deserializer)?.into_pod(MAX_CLASS_BYTES).map_err(D::Error::custom)
    }
}

fn client_fields(managers: &[ManagedFields<RawManagedSpec>]) -> Option<ClientFields> {
    let specs = || managers.iter().filter_map(ManagedFields::spec);
    let any = |field: fn(&RawManagedSpec) -> Option<IgnoredAny>| specs().any(|spec| field(spec).is_some());
    specs().next().map(|_| ClientFields {
        node_name: any(|spec| spec.node_name),
        node_selector: any(|spec| spec.node_selector),
        affinity: any(|spec| spec.affinity),
        tolerations: any(|spec| spec.tolerations),
        spread: any(|spec| spec.spread),
        scheduler_name: any(|spec| spec.scheduler_name),
    })
}

fn spec_of_manifest(manifest: &str) -> Option<Arc<SchedulingSpec>> {
    #[derive(Deserialize)]
    struct Manifest {
        kind: String,
        spec: SchedulingSpec,
    }
    let manifest = serde_json::from_str::<Manifest>(manifest).ok()?;
    (manifest.kind == "Pod").then(|| Arc::new(manifest.spec))
}
