//! Reads the API's JSON into a [`Pod`].

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use valet_api::Labels;

use super::object_meta::{ManagedFields, OwnerReference};
use super::pod::{ClientFields, NotScheduled, Phase, Pod, PodClass};
use super::requests::{RawContainer, RawResources, RawStatus, effective_requests};
use super::resources::Resources;
use super::scheduling::{Affinity, SchedulingSpec};
use super::toleration::Toleration;

#[derive(Deserialize)]
struct RawPod {
    metadata: RawMetadata,
    spec: RawSpec,
    status: Option<RawStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    name: Option<Box<str>>,
    namespace: Option<String>,
    labels: Option<Labels>,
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
    node_selector: Option<Labels>,
    affinity: Option<Affinity>,
    tolerations: Option<Vec<Toleration>>,
    topology_spread_constraints: Option<Vec<Value>>,
    scheduler_name: Option<String>,
}

impl<'de> Deserialize<'de> for Pod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let RawPod { metadata, spec, status } = RawPod::deserialize(deserializer)?;
        let (status, annotations) = (status.unwrap_or_default(), metadata.annotations.unwrap_or_default());
        let (containers, init) = (spec.containers.unwrap_or_default(), spec.init_containers.unwrap_or_default());
        let node = spec.node_name.filter(|name| !name.is_empty()).map(Arc::from);
        let phase = match status.phase.as_deref() {
            Some("Succeeded" | "Failed") => Phase::Finished,
            _ if metadata.deletion_timestamp.is_some() => Phase::Terminating,
            _ if node.is_some() => Phase::Bound,
            _ => Phase::Unscheduled,
        };
        let scheduled = status.conditions.iter().flatten().find(|condition| condition.r#type == "PodScheduled");
        let not_scheduled = scheduled.filter(|it| it.status.as_deref() != Some("True")).map(|condition| NotScheduled {
            is_unschedulable: condition.reason.as_deref() == Some("Unschedulable"),
            since: condition.since(),
            message: condition.message.clone(),
        });
        let asked: BTreeSet<_> = containers.iter().chain(&init).flat_map(RawContainer::resource_names).collect();
        let mut class = PodClass {
            namespace: metadata.namespace.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            owner: metadata.owner_references.into_iter().flatten().find(|owner| owner.controller),
            spec: Arc::new(SchedulingSpec {
                node_selector: spec.node_selector.unwrap_or_default(),
                affinity: spec.affinity.unwrap_or_default(),
                tolerations: spec.tolerations.unwrap_or_default(),
                spread: spec.topology_spread_constraints.unwrap_or_default(),
                scheduler_name: spec.scheduler_name.filter(|name| !name.is_empty()),
            }),
            container_resources: asked.into_iter().cloned().collect(),
            has_runtime_class: spec.runtime_class_name.is_some_and(|name| !name.is_empty()),
            has_mirror_annotation: annotations.mirror.is_some(),
            rules_annotation: annotations.rules,
            undo_annotation: annotations.undo,
            client_fields: client_fields(&metadata.managed_fields.unwrap_or_default()),
            last_applied: annotations.last_applied.as_deref().and_then(last_applied),
        };
        Ok(Self {
            name: metadata.name.unwrap_or_default(),
            node,
            phase,
            created: metadata.creation_timestamp.and_then(|time| time.parse().ok()),
            requests: Arc::new(effective_requests(&containers, &init, &spec.resources, &spec.overhead, &status)),
            not_scheduled: not_scheduled.map(Box::new),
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
