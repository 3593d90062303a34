//! Loads the cluster's state, and shows the loaders' warnings.

use anyhow::{Result, bail};
use valet_api::v1alpha1::PolicySpec;
use valet_client::{Client, ClusterState, LoadWarning, Population};
use valet_planner::k8s::Pod;
use valet_planner::report::{self, DriftReport};

use crate::output;

/// The catalog and the namespaces, for the pods of one namespace or of all.
pub async fn rules(cluster: &Client, namespace: Option<&str>) -> Result<ClusterState> {
    let (state, warnings) = cluster.rules(namespace).await?;
    warnings.iter().for_each(output::warn);
    Ok(state)
}

/// Also gives `state` its nodes and owners.
pub async fn population(cluster: &Client, namespace: Option<&str>, state: &mut ClusterState) -> Result<Population> {
    let (population, warnings) = cluster.population(namespace, state).await?;
    warnings.iter().for_each(output::warn);
    Ok(population)
}

/// The rules and the population, of which nothing that makes a move safe may be missing.
pub async fn for_evictions(
    cluster: &Client,
    namespace: Option<&str>,
) -> Result<(ClusterState, Population, Vec<LoadWarning>)> {
    let (mut state, _) = cluster.rules(namespace).await?;
    let (population, warnings) = cluster.population(namespace, &mut state).await?;
    match warnings.iter().find_map(LoadWarning::needed_for_evictions) {
        Some(missing) => bail!("you lack the right to list {missing}, without which no move is safe"),
        None => Ok((state, population, warnings)),
    }
}

/// Of the pods of one namespace or of all.
pub fn drift(all: &Population, namespace: Option<&str>, state: &ClusterState) -> DriftReport {
    let wanted = |pod: &Pod| namespace.is_none_or(|namespace| namespace == pod.class.namespace);
    all.with_view(state, |view| report::drift(view, &all.idle, &PolicySpec::default(), &wanted))
}
