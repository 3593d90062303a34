//! Loads the cluster's state, and shows the loaders' warnings.

use anyhow::{Result, bail};
use jiff::Timestamp;
use valet_api::v1alpha1::PolicySpec;
use valet_client::{CallError, Client, ErrorKind, LoadWarning, Query, Resource};
use valet_manifests::{Input, overlay};
use valet_planner::catalog::Source;
use valet_planner::cluster::{ClusterState, Pod};
use valet_planner::moves::{EvictionView, Policy};
use valet_planner::report::{self, DriftReport};

use crate::output;

/// The catalog and the namespaces, for the pods of one namespace or of all.
pub async fn rules(cluster: &Client, namespace: Option<&str>) -> Result<ClusterState> {
    let (state, warnings) = cluster.rules(namespace).await?;
    warnings.iter().for_each(output::warn);
    Ok(state)
}

/// All the rest that bears on the pods of one namespace or of all.
pub async fn rest(cluster: &Client, namespace: Option<&str>, state: &mut ClusterState) -> Result<()> {
    cluster.load_rest(state, namespace).await?;
    LoadWarning::of_gaps(state).iter().for_each(output::warn);
    Ok(())
}

/// Everything, of which nothing that makes a move safe may be missing.
pub async fn for_evictions(cluster: &Client, namespace: Option<&str>) -> Result<ClusterState> {
    let (mut state, _) = cluster.rules(namespace).await?;
    cluster.load_rest(&mut state, namespace).await?;
    match state.lacks_for_moves() {
        Some(missing) => bail!("you lack the right to list {missing}, without which no move is safe"),
        None => Ok(state),
    }
}

pub fn view(state: &ClusterState) -> EvictionView<'_> {
    EvictionView::new(state, Timestamp::now())
}

/// Of the pods of one namespace or of all.
pub fn drift(state: &ClusterState, namespace: Option<&str>) -> DriftReport {
    let wanted = |pod: &Pod| namespace.is_none_or(|namespace| namespace == pod.class.namespace);
    report::drift(view(state), &PolicySpec::default(), &wanted)
}

/// Lays the files over the state, shows what is wrong with them, and fails on an error.
pub fn files(state: &mut ClusterState, input: &Input, namespace: &str) -> Result<Applied> {
    let (groups_and_rules, findings) = overlay::everything(state, input, namespace);
    output::require_no_error(&findings).map(|()| Applied { groups_and_rules, has_warnings: findings.warnings() > 0 })
}

pub struct Applied {
    pub groups_and_rules: Vec<Source>,
    pub has_warnings: bool,
}

/// `None` if the user lacks a right.
pub fn if_allowed<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.downcast_ref::<CallError>().is_some_and(|it| it.kind() == ErrorKind::Forbidden) => Ok(None),
        answer => answer.map(Some),
    }
}

/// None without the CRD or the right.
pub async fn policies(cluster: &Client) -> Result<Vec<Policy>> {
    match cluster.list(Query::all(Resource::POLICIES)).await {
        Err(error) if matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::NotServed) => Ok(Vec::new()),
        policies => Ok(policies?),
    }
}
