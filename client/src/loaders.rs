//! Reads what the planner needs from a cluster, once.

use valet_planner::nodes::{Footprint, Workload};

use crate::{client::Client, error::CallError, query::Query, resource::Resource};

impl Client {
    /// Every pod, summed up by node.
    pub async fn workload(&self) -> Result<Workload, CallError> {
        let mut workload = Workload::default();
        self.each(Query::all(Resource::PODS), |pod: Footprint| workload.add(&pod)).await?;
        Ok(workload)
    }
}
