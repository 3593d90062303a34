//! Follows the controller's Lease, so that pods are gated only while a leader says that it lifts gates.

use prometheus_client::metrics::gauge::Gauge;
use valet_client::Leader;
use valet_runtime::Runtime;

use crate::catalog::WatchedCatalog;

pub(crate) fn follow(runtime: &Runtime, catalog: WatchedCatalog) {
    let help = "1 while the pods of a split are gated, because a controller leads that lifts gates";
    let gauge: Gauge = runtime.metrics.register("valet_webhook_gating", help, Gauge::default());
    catalog.set_leaderless(true);
    let set = move |is_gating: bool| {
        if gauge.set(is_gating.into()) != i64::from(is_gating) {
            tracing::info!(is_gating, "the controller's Lease decides whether the pods of a split are gated");
            catalog.set_leaderless(!is_gating);
        }
    };
    // Without the right to list it, the webhook is ready all the same, and gates no pod.
    let (client, namespace, gate) = (runtime.api.clone(), runtime.namespace.clone(), runtime.readiness.gate("leases"));
    let tell = move |leader| {
        set(leader == Leader::Present { lifts_gates: true });
        gate.open();
    };
    tokio::spawn(async move { client.follow_leader(&namespace, "splits", tell).await });
}
