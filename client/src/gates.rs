//! Calls on the pods that wait at valet's scheduling gates.

use kube::api::Patch;
use serde::de::IgnoredAny;
use valet_planner::cluster::Pod;
use valet_planner::moves::GatedReplacement;
use valet_planner::split::PodWrite;

use crate::{client::Client, error::CallError, event::Key, query::Query, resource::Resource};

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
        if let Some(node) = node {
            let (requests, patch) = (Resource::PODS.requests(pod.key.namespace()), Patch::Merge(pod.nominating(node)));
            let request = requests.patch_subresource("status", pod.key.name(), &self.patch_params(), &patch);
            if let Err(error) = self.call::<IgnoredAny>("patch", Resource::PODS, request).await {
                tracing::warn!(pod = %pod.key, error = error.describe(), "cannot nominate a replacement");
            }
        }
        self.merge_strategically::<IgnoredAny>(Resource::PODS, &pod.key, &pod.lifting()).await.map(drop)
    }

    pub async fn write_pod(&self, write: &PodWrite) -> Result<(), CallError> {
        let key = Key::new(Some(&write.namespace), &write.name);
        self.merge_strategically::<IgnoredAny>(Resource::PODS, &key, &write.patch).await.map(drop)
    }
}
