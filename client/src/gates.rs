//! Calls on the pods of a split.

use serde::de::IgnoredAny;
use valet_planner::cluster::Pod;
use valet_planner::split::PodWrite;

use crate::{client::Client, error::CallError, event::Key, query::Query, resource::Resource};

impl Client {
    /// For each pod that waits at valet's gate, in one namespace or in all, the write that lifts it.
    pub async fn gated_pods(&self, namespace: Option<&str>) -> Result<Vec<PodWrite>, CallError> {
        let (mut writes, unbound) = (Vec::new(), Query::within(Resource::PODS, namespace).fields("spec.nodeName="));
        self.each(unbound, |pod: Pod| writes.extend(PodWrite::lifting(&pod))).await?;
        Ok(writes)
    }

    pub async fn write_pod(&self, write: &PodWrite) -> Result<(), CallError> {
        let key = Key::new(Some(&write.namespace), &write.name);
        self.merge_strategically::<IgnoredAny>(Resource::PODS, &key, &write.patch).await.map(drop)
    }
}
