//! Looks for autoscalers when a group or a cluster rule would mislead one. That is too rare to watch nodes for.

use std::time::Duration;

use jiff::Timestamp;
use valet_client::Client;
use valet_planner::Problem;
use valet_planner::catalog::AutoscalerCheck;

/// The group's status has the same warnings, so they are not worth a refusal or a longer wait.
const LOOKUP: Duration = Duration::from_secs(2);

pub(crate) async fn warnings(client: &Client, mut check: AutoscalerCheck<'_>) -> Vec<Problem> {
    let (status, nodes) = tokio::join!(
        tokio::time::timeout(LOOKUP, client.cluster_autoscaler()),
        tokio::time::timeout(LOOKUP, client.each_karpenter_node(check.visitor())),
    );
    let status = status.ok().transpose();
    if let Some(error) = status.as_ref().err().or(nodes.ok().transpose().as_ref().err()) {
        tracing::warn!(error = error.describe(), "cannot look for autoscalers");
    }
    check.warnings(status.ok().flatten().unwrap_or_default(), Timestamp::now())
}
