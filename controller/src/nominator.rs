//! Sends each gated replacement on to the scheduler, with the node that was planned for it.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use valet_client::Client;
use valet_planner::moves::{GatedReplacement, Nominations};

use crate::cluster::Cluster;

const CONCURRENCY: usize = 16;
const RETRY: Duration = Duration::from_secs(1);

/// It waits for no plan and no list, since every such pod waits for it.
pub async fn run(client: &Client, cluster: &Cluster) {
    let mut nominations = Nominations::default();
    loop {
        cluster.nominate.wait().await;
        let policies = cluster.policies.to_vec();
        let policies = Vec::from_iter(policies.iter().map(Arc::as_ref));
        let gated = cluster.gated.take().into_values();
        let gated = Vec::from_iter(gated.map(|pod| (nominations.node_for(&pod, &policies), pod)));
        let send_on =
            async |(node, pod): (Option<String>, GatedReplacement)| match client.send_on(&pod, node.as_deref()).await {
                Err(error) if !error.kind().is_stale() => {
                    tracing::warn!(pod = %pod.key, error = error.describe(), "cannot lift a replacement's gate");
                    // A refusal is tried again too, unless the pod's name is another's by now.
                    if !error.describe().contains("metadata.uid") {
                        cluster.gated.borrow_mut().entry(pod.key.clone()).or_insert(pod);
                        cluster.nominate.within(RETRY);
                    }
                }
                _ => tracing::debug!(pod = %pod.key, node, "lifted a replacement's gate"),
            };
        stream::iter(gated).for_each_concurrent(CONCURRENCY, send_on).await;
    }
}
