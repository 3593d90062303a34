//! Loads the cluster's state, and shows the loaders' warnings.

use anyhow::Result;
use valet_client::{Client, ClusterState};

use crate::output;

/// The catalog and the namespaces, for the pods of one namespace or of all.
pub async fn rules(cluster: &Client, namespace: Option<&str>) -> Result<ClusterState> {
    let (state, warning) = cluster.rules(namespace).await?;
    warning.iter().for_each(output::warn);
    Ok(state)
}

/// Adds the nodes and the pods' owners.
pub async fn nodes_and_owners(cluster: &Client, namespace: Option<&str>, state: &mut ClusterState) -> Result<()> {
    state.nodes = cluster.nodes().await?;
    let (owners, warnings) = cluster.owners(namespace).await?;
    warnings.iter().for_each(output::warn);
    state.owners = owners;
    Ok(())
}
