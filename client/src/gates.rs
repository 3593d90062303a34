//! Calls on the pods that wait at valet's scheduling gates.

use kube::api::Patch;
use serde::de::IgnoredAny;
use serde_json::Value;
use valet_planner::cluster::Pod;
use valet_planner::moves::GatedReplacement;
use valet_planner::split::PodWrite;

use crate::{client::Client, error::CallError, event::Key, moves::Stored, query::Query, resource::Resource};

impl Client {
    /// For each pod that waits at a gate of valet's, in one namespace or in all, the write that lifts it.
    pub async fn gated_pods(&self, namespace: Option<&str>) -> Result<Vec<PodWrite>, CallError> {
        let (mut writes, unbound) = (Vec::new(), Query::within(Resource::PODS, namespace).fields("spec.nodeName="));
        self.each(unbound, |pod: Pod| writes.extend(PodWrite::ungating(&pod))).await?;
        Ok(writes)
    }

    /// Nominates the replacement to the node, if one is given, and lifts its gate. The nomination is only a hint, so the gate
    /// is lifted even if that fails.
    pub async fn send_on(&self, pod: &GatedReplacement, node: Option<&str>) -> Result<(), CallError> {
        if let Some(node) = node
            && let Err(error) = self.nominate(&pod.key, &pod.nominating(node)).await
        {
            tracing::warn!(pod = %pod.key, error = error.describe(), "cannot nominate a replacement");
        }
        self.merge_strategically::<IgnoredAny>(Resource::PODS, &pod.key, &pod.lifting()).await.map(drop)
    }

    /// Patches a pod's status, and returns its new `resourceVersion`.
    pub async fn nominate(&self, pod: &Key, patch: &Value) -> Result<String, CallError> {
        let requests = Resource::PODS.requests(pod.namespace());
        let request = requests.patch_subresource("status", pod.name(), &self.patch_params(), &Patch::Merge(patch));
        Ok(self.call::<Stored>("patch", Resource::PODS, request).await?.metadata.resource_version)
    }

    pub async fn write_pod(&self, write: &PodWrite) -> Result<(), CallError> {
        let (key, mut patch) = (Key::new(Some(&write.namespace), &write.name), write.patch.clone());
        if let Some(nomination) = &write.nomination {
            match self.nominate(&key, nomination).await {
                Ok(version) => patch["metadata"]["resourceVersion"] = version.into(),
                Err(error) if error.kind().is_stale() => return Err(error),
                Err(error) => tracing::warn!(pod = %key, error = error.describe(), "cannot nominate a pod of a split"),
            }
        }
        self.merge_strategically::<IgnoredAny>(Resource::PODS, &key, &patch).await.map(drop)
    }
}
