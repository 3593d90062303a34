//! Reads the API's JSON into a [`Pod`], or into just its [`PodUsage`].

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::{DeserializeOwned, Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use valet_api::Labels;
use valet_api::keys::{DO_NOT_EVICT, SPLIT_GATE, SUBSET_LABEL};

use super::bounded_pod::BoundedPod;
use super::condition::RawCondition;
use super::device_claim::{ClaimRef, MAX_READ};
use super::object_meta::{ManagedFields, OwnerReference};
use super::pod::{ClientFields, Containers, NotScheduled, Phase, Pod, PodClass, SchedulingGate};
use super::pod_usage::PodUsage;
use super::requests::{RawContainer, RawResources, RawStatus, effective_requests};
use super::resources::Resources;
use super::scheduler_reason::SchedulerReason;
use super::scheduling::SchedulingSpec;
use super::uid::Uid;
use super::volume::ClaimId;
use crate::json::{self, or_default};

/// The most memory that the class of a [`PodUsage`] may take.
const MAX_CLASS_BYTES: usize = 256 << 10;
const MAX_CLAIMS: usize = 32;
const MAX_HOST_PORTS: usize = 32;
/// That of the class system-cluster-critical. No class of a user's can reach it.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// A field that stays text until it is needed. Decoded, a tenant's megabyte of tiny entries would take dozens.
type Deferred = Option<Box<RawValue>>;

fn decode<T: DeserializeOwned + Default>(field: &Deferred) -> serde_json::Result<T> {
    field.as_ref().map_or_else(|| Ok(T::default()), |raw| serde_json::from_str(raw.get()))
}

#[derive(Deserialize)]
struct RawPod {
    metadata: RawMetadata,
    spec: RawSpec,
    #[serde(default, deserialize_with = "or_default")]
    status: RawStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    name: Option<Box<str>>,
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
    #[serde(rename = "kube-valet.io/slot")]
    slot: Option<String>,
    #[serde(rename = "controller.kubernetes.io/pod-deletion-cost")]
    deletion_cost: Option<String>,
}

impl RawAnnotations {
    fn slot(&self) -> Option<u32> {
        let cost = self.deletion_cost.as_deref()?.strip_prefix('-');
        self.slot.as_deref().filter(|slot| Some(*slot) == cost)?.parse().ok()
    }

    fn refuses_eviction(&self, labels: &Labels) -> bool {
        [self.do_not_evict.as_ref(), labels.get(DO_NOT_EVICT)].into_iter().flatten().any(|value| value == "true")
            || self.do_not_disrupt.as_ref().is_some_and(|value| value != "false")
            || self.safe_to_evict.as_deref() == Some("false")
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
    volumes: Option<Vec<RawVolume>>,
    scheduling_gates: Option<Vec<SchedulingGate>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawVolume {
    name: Option<Box<str>>,
    persistent_volume_claim: Option<RawClaim>,
    ephemeral: Option<IgnoredAny>,
    host_path: Option<IgnoredAny>,
    empty_dir: Option<RawEmptyDir>,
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

    /// With how many of them, the last ones, are of ephemeral volumes.
    fn claims(&self) -> (Box<[ClaimId]>, u8) {
        let namespace = self.metadata.namespace.as_deref().unwrap_or_default();
        let volumes = || self.spec.volumes.iter().flatten();
        let named = volumes().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        let named = named.map(|claim| ClaimId::new(namespace, &claim.claim_name));
        let ephemeral = volumes().filter(|volume| volume.ephemeral.is_some()).filter_map(|volume| {
            Some(ClaimId::new(namespace, &format!("{}-{}", self.metadata.name.as_ref()?, volume.name.as_ref()?)))
        });
        let claims: Box<[_]> = named.clone().chain(ephemeral).take(MAX_CLAIMS).collect();
        let ephemeral = claims.len().saturating_sub(named.count());
        (claims, ephemeral as u8)
    }

    fn not_scheduled(&self) -> Option<NotScheduled> {
        let said = self.scheduled().filter(|it| it.status.as_deref() != Some("True")).map(|condition| NotScheduled {
            is_unschedulable: condition.reason.as_deref() == Some("Unschedulable"),
            since: condition.since(),
            message: condition.message.clone(),
            reasons: SchedulerReason::all_in(condition.message.as_deref().unwrap_or_default()),
            ..NotScheduled::default()
        });
        let gates = || self.spec.scheduling_gates.iter().flatten().map(|gate| &*gate.name);
        if gates().next().is_none() {
            return said;
        }
        let version = || self.metadata.resource_version.clone().unwrap_or_default();
        let gated_version = gates().any(|name| name == SPLIT_GATE).then(version);
        let foreign_gate = gates().find(|name| *name != SPLIT_GATE).map(Box::from);
        Some(NotScheduled { gated_version, foreign_gate, ..said.unwrap_or_default() })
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
        self.spec.resource_claims.iter().flatten().take(MAX_READ)
    }

    /// At most how much memory the pod's class takes, judged before it is decoded.
    fn class_bytes(&self) -> usize {
        let RawSpec { node_selector, affinity, tolerations, topology_spread_constraints, .. } = &self.spec;
        let fields = [&self.metadata.labels, node_selector, affinity, tolerations, topology_spread_constraints];
        let decoded = fields.into_iter().flatten().map(|raw| {
            let (objects, entries) = json::count(raw.get());
            200 * objects + 50 * entries + raw.get().len()
        });
        let annotations = self.metadata.annotations.iter().flat_map(|it| [&it.rules, &it.undo]).flatten();
        let owner = self.owner().into_iter().flat_map(|it| [&it.api_version, &it.kind, &it.name, &it.uid]);
        let resources = self.containers().into_iter().flatten().flat_map(RawContainer::resource_names);
        let RawSpec { scheduler_name, priority_class_name, runtime_class_name, service_account_name, .. } = &self.spec;
        let names =
            [scheduler_name, priority_class_name, runtime_class_name, service_account_name].into_iter().flatten();
        let selected_by = resources.chain(self.images()).chain(self.device_claims().map(|claim| &claim.name));
        let texts = annotations.chain(owner).chain(selected_by).chain(names);
        1000 + decoded.sum::<usize>() + texts.map(|text| 40 + text.len()).sum::<usize>()
    }

    fn owner(&self) -> Option<&OwnerReference> {
        self.metadata.owner_references.iter().flatten().find(|owner| owner.controller)
    }

    fn into_pod(mut self) -> serde_json::Result<Pod> {
        let annotations = self.metadata.annotations.take().unwrap_or_default();
        let asked: BTreeSet<_> =
            self.containers().into_iter().flatten().flat_map(RawContainer::resource_names).collect();
        let (mut labels, (claims, ephemeral_claims)) = (decode::<Labels>(&self.metadata.labels)?, self.claims());
        let (slot, has_cost) = (annotations.slot(), annotations.deletion_cost.is_some());
        let host_ports = self.containers().into_iter().flatten().flat_map(RawContainer::host_ports);
        let mut class = PodClass {
            is_critical: self.spec.priority >= Some(CRITICAL_PRIORITY),
            has_local_storage: self.spec.volumes.iter().flatten().any(RawVolume::is_on_the_nodes_disk),
            refuses_eviction: annotations.refuses_eviction(&labels),
            ephemeral_claims,
            host_ports: host_ports.take(MAX_HOST_PORTS).collect(),
            containers: Containers {
                resources: asked.into_iter().cloned().collect(),
                images: self.images().into_iter().cloned().collect(),
            },
            service_account: self.spec.service_account_name.clone(),
            device_claims: self.device_claims().cloned().collect(),
            namespace: self.metadata.namespace.clone().unwrap_or_default(),
            subset: labels.remove(SUBSET_LABEL),
            labels,
            owner: self.owner().cloned(),
            spec: Arc::new(self.scheduling_spec()?),
            has_priority: self.spec.priority > Some(0),
            has_mirror_annotation: annotations.mirror.is_some(),
            rules_annotation: annotations.rules,
            undo_annotation: annotations.undo,
            client_fields: client_fields(self.metadata.managed_fields.as_deref().unwrap_or_default()),
            last_applied: annotations.last_applied.as_deref().and_then(last_applied),
            is_stripped: false,
        };
        let bound_at = self.scheduled().filter(|it| it.status.as_deref() == Some("True")).and_then(RawCondition::since);
        // A kubelet adds the condition to a pod that never met the scheduler, and may do so late.
        let bound_at = bound_at.filter(|_| !class.skipped_the_scheduler()).or(self.created());
        let seconds = |time: Option<Timestamp>| time.and_then(|it| it.as_second().try_into().ok()).unwrap_or(0);
        Ok(Pod {
            node: self.node(),
            uid: Uid::new(self.metadata.uid.as_deref().unwrap_or_default()),
            phase: self.phase(),
            is_ready: self.condition("Ready").is_some_and(|it| it.status.as_deref() == Some("True")),
            requests: self.requests(),
            not_scheduled: self.not_scheduled().map(Box::new),
            created: seconds(self.created()),
            bound_at: seconds(bound_at),
            slot: slot.unwrap_or(0),
            has_own_cost: has_cost && slot.is_none(),
            identity: class.take_identity(claims),
            name: self.metadata.name.unwrap_or_default(),
            class: Arc::new(class),
        })
    }
}

impl<'de> Deserialize<'de> for PodUsage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BoundedPod::deserialize(deserializer).map(|pod| pod.usage())
    }
}

impl<'de> Deserialize<'de> for BoundedPod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut raw = RawPod::deserialize(deserializer)?;
        raw.metadata.annotations.iter_mut().for_each(|annotations| annotations.last_applied = None);
        let bytes = Some(raw.class_bytes()).filter(|&bytes| bytes <= MAX_CLASS_BYTES);
        if bytes.is_none() {
            let RawSpec { node_selector, affinity, tolerations, topology_spread_constraints, .. } = &mut raw.spec;
            for field in [&mut raw.metadata.labels, node_selector, affinity, tolerations, topology_spread_constraints] {
                *field = None;
            }
        }
        let audit_annotation = raw.metadata.annotations.as_mut().and_then(|annotations| annotations.audit.take());
        Ok(Self {
            audit_annotation,
            uid: raw.metadata.uid.clone().unwrap_or_default(),
            pod: raw.into_pod().map_err(D::Error::custom)?,
            class_bytes: bytes,
        })
    }
}

impl<'de> Deserialize<'de> for Pod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        RawPod::deserialize(deserializer)?.into_pod().map_err(D::Error::custom)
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

/// A workload's annotations can be copied to its pods, so only a manifest of a Pod counts.
fn last_applied(manifest: &str) -> Option<Arc<SchedulingSpec>> {
    #[derive(Deserialize)]
    struct Manifest {
        kind: String,
        spec: SchedulingSpec,
    }
    let manifest = serde_json::from_str::<Manifest>(manifest).ok()?;
    (manifest.kind == "Pod").then(|| Arc::new(manifest.spec))
}
