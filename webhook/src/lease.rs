//! Follows the controller's Lease, so that pods are gated only while a leader says that it lifts gates.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use prometheus_client::metrics::gauge::Gauge;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use valet_api::keys::{CONTROLLER_LEASE, LIFTS_GATES_ANNOTATION};
use valet_client::{Client, Event, Query, Resource};
use valet_runtime::{Gate, Runtime};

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
    let query = Query::named(Resource::LEASES, Some(&runtime.namespace), CONTROLLER_LEASE);
    tokio::spawn(watch(runtime.api.clone(), query, runtime.readiness.gate("leases"), set));
}

async fn watch(client: Client, query: Query, gate: Gate, set: impl Fn(bool)) {
    // Without the right to list it, the webhook is ready all the same, and gates no pod.
    let mut events = client.watch::<Value>(client.once_readable(query, "splits", || gate.open()).await);
    let (mut seen, mut until) = (None::<Value>, None::<Instant>);
    loop {
        let event = match until {
            Some(until) => timeout_at(until, events.next()).await.unwrap_or(None),
            None => events.next().await,
        };
        match event {
            Some(Event::Applied(_, lease)) if seen.as_ref().is_none_or(|seen| version(seen) != version(&lease)) => {
                let is_renewal = seen.is_some_and(|it| it["spec"]["renewTime"] != lease["spec"]["renewTime"]);
                until =
                    time_left(&lease, is_renewal, Timestamp::now()).and_then(|left| Instant::now().checked_add(left));
                seen = Some(lease);
            }
            Some(Event::Applied(..) | Event::Listing) => continue,
            Some(Event::Listed) => gate.open(),
            Some(Event::Deleted(_)) | None => until = None,
        }
        set(until.is_some());
    }
}

fn version(lease: &Value) -> &Value {
    &lease["metadata"]["resourceVersion"]
}

/// A renewal that was seen to happen counts from now, whatever the holder's clock says. Of any other, only that clock tells.
fn time_left(lease: &Value, is_renewal: bool, now: Timestamp) -> Option<Duration> {
    let spec = &lease["spec"];
    let holder = spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
    let duration = Duration::from_secs(spec["leaseDurationSeconds"].as_u64()?);
    let age = now.duration_since(spec["renewTime"].as_str()?.parse().ok()?).try_into().unwrap_or_default();
    let left = duration.checked_sub(if is_renewal { Duration::ZERO } else { age });
    left.filter(|_| lease["metadata"]["annotations"][LIFTS_GATES_ANNOTATION] == holder)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lease_counts_while_its_present_holder_says_that_it_lifts_gates() {
        let left = |announcer: &str, holder: &str, renewed: &str, is_renewal| {
            let lease = json!({
                "metadata": {"annotations": {LIFTS_GATES_ANNOTATION: announcer}},
                "spec": {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": format!("2030-01-01T{renewed}Z")},
            });
            time_left(&lease, is_renewal, "2030-01-01T12:00:00Z".parse().unwrap()).map(|left| left.as_secs())
        };
        assert_eq!(left("a", "a", "11:59:50", false), Some(5));
        assert_eq!(left("a", "a", "11:00:00", false), None);
        assert_eq!(left("a", "a", "11:00:00", true), Some(15));
        assert_eq!(left("a", "a", "13:00:00", false), Some(15));
        assert_eq!(left("a", "an older release", "12:00:00", true), None);
        assert_eq!(left("", "", "12:00:00", true), None);
    }
}
