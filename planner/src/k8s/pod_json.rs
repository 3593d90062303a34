//! Reads the API's JSON into a [`Pod`], or into just its [`PodUsage`].

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::object_meta::{ManagedFields, OwnerReference};
use super::pod::{ClientFields, NotScheduled, Phase, Pod, PodClass};
use super::requests::{RawContainer, RawResources, RawStatus, effective_requests};
use super::resources::Resources;
use super::scheduling::SchedulingSpec;
use super::usage::{MAX_PENDING_BYTES, PodUsage};
use crate::json::or_default;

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
    #[serde(rename = "kube-valet.io/undo")]
    undo: Option<String>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
    #[serde(rename = "kubectl.kubernetes.io/last-applied-configuration")]
    last_applied: Option<String>,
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
    containers: Option<Vec<RawContainer>>,
    init_containers: Option<Vec<RawContainer>>,
    resources: Option<RawResources>,
    overhead: Option<Resources>,
    node_selector: Deferred,
    affinity: Deferred,
    tolerations: Deferred,
    topology_spread_constraints: Deferred,
    scheduler_name: Option<String>,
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

    fn not_scheduled(&self) -> Option<NotScheduled> {
        let scheduled = self.status.conditions.iter().flatten().find(|condition| condition.r#type == "PodScheduled");
        scheduled.filter(|it| it.status.as_deref() != Some("True")).map(|condition| NotScheduled {
            is_unschedulable: condition.reason.as_deref() == Some("Unschedulable"),
            since: condition.since(),
            message: condition.message.clone(),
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
        })
    }

    fn scheduling_bytes(&self) -> usize {
        let RawSpec { node_selector, affinity, tolerations, topology_spread_constraints, .. } = &self.spec;
        [node_selector, affinity, tolerations, topology_spread_constraints]
            .into_iter()
            .flatten()
            .map(|raw| raw.get().len())
            .sum()
    }
}

impl<'de> Deserialize<'de> for PodUsage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = RawPod::deserialize(deserializer)?;
        let is_mirror = raw.metadata.annotations.as_ref().is_some_and(|annotations| annotations.mirror.is_some());
        let is_daemon =
            raw.metadata.owner_references.iter().flatten().any(|it| it.controller && it.kind == "DaemonSet");
        Ok(match (raw.phase(), raw.node(), raw.not_scheduled()) {
            (Phase::Bound | Phase::Terminating, Some(node), _) => {
                Self::bound(node, raw.requests(), is_mirror || is_daemon)
            }
            (Phase::Unscheduled, _, Some(condition)) if condition.is_unschedulable => {
                let bytes = raw.scheduling_bytes();
                let spec = (bytes <= MAX_PENDING_BYTES)
                    .then(|| raw.scheduling_spec())
                    .transpose()
                    .map_err(D::Error::custom)?;
                Self::unschedulable(raw.requests(), spec.as_ref().map(|spec| (spec, bytes)), condition.since)
            }
            _ => Self::NOTHING,
        })
    }
}

impl<'de> Deserialize<'de> for Pod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut raw = RawPod::deserialize(deserializer)?;
        let annotations = raw.metadata.annotations.take().unwrap_or_default();
        let asked: BTreeSet<_> =
            raw.containers().into_iter().flatten().flat_map(RawContainer::resource_names).collect();
        let mut class = PodClass {
            container_resources: asked.into_iter().cloned().collect(),
            namespace: raw.metadata.namespace.take().unwrap_or_default(),
            labels: decode(&raw.metadata.labels).map_err(D::Error::custom)?,
            owner: raw.metadata.owner_references.take().into_iter().flatten().find(|owner| owner.controller),
            spec: Arc::new(raw.scheduling_spec().map_err(D::Error::custom)?),
            has_runtime_class: raw.spec.runtime_class_name.as_ref().is_some_and(|name| !name.is_empty()),
            has_mirror_annotation: annotations.mirror.is_some(),
            rules_annotation: annotations.rules,
            undo_annotation: annotations.undo,
            client_fields: client_fields(raw.metadata.managed_fields.as_deref().unwrap_or_default()),
            last_applied: annotations.last_applied.as_deref().and_then(last_applied),
        };
        Ok(Self {
            node: raw.node(),
            phase: raw.phase(),
            requests: raw.requests(),
            not_scheduled: raw.not_scheduled().map(Box::new),
            name: raw.metadata.name.unwrap_or_default(),
            created: raw.metadata.creation_timestamp.and_then(|time| time.parse().ok()),
            identity: class.take_identity(),
            class: Arc::new(class),
        })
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
