//! What tells that an autoscaler is at work.

use valet_planner::cluster::{KARPENTER_NODE_POOL, Node};
use valet_planner::k8s::AutoscalerStatus;

use crate::{client::Client, error::CallError, query::Query, resource::Resource};

pub(crate) fn status_query() -> Query {
    Query::named(Resource::CONFIG_MAPS, Some(AutoscalerStatus::NAMESPACE), AutoscalerStatus::NAME).metadata_only()
}

impl Client {
    pub async fn cluster_autoscaler(&self) -> Result<AutoscalerStatus, CallError> {
        Ok(self.list(status_query()).await?.pop().unwrap_or_default())
    }

    /// The nodes have only their names and labels.
    pub async fn each_karpenter_node(&self, visit: impl FnMut(Node)) -> Result<(), CallError> {
        self.each(Query::all(Resource::NODES).labels(KARPENTER_NODE_POOL).metadata_only(), visit).await
    }
}
