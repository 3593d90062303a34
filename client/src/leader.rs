//! Follows the controller's Lease.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};
use valet_api::keys::{CONTROLLER_LEASE, LIFTS_GATES_ANNOTATION};

use crate::{Client, Event, Query, Resource};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leader {
    /// There is no Lease, or it cannot be read.
    Unknown,
    /// The Lease has run out, or was given up.
    Nobody,
    /// With whether it says that it lifts gates.
    Present { lifts_gates: bool },
}

impl Client {
    /// Calls `tell` once the Lease has been read or refused, and whenever it may have changed. `needed_by` is for the log.
    pub async fn follow_leader(&self, namespace: &str, needed_by: &str, tell: impl Fn(Leader)) {
        let query = Query::named(Resource::LEASES, Some(namespace), CONTROLLER_LEASE);
        let mut events = self.watch::<Value>(self.once_readable(query, needed_by, || tell(Leader::Unknown)).await);
        let (mut seen, mut until) = (None::<Value>, None::<Instant>);
        loop {
            let event = match until {
                Some(until) => timeout_at(until, events.next()).await.unwrap_or(None),
                None => events.next().await,
            };
            match event {
                Some(Event::Applied(key, lease))
                    if seen.as_ref().is_none_or(|seen| version(seen) != version(&lease)) =>
                {
                    self.history.iter().for_each(|history| history.note_lease(&key, &lease));
                    let is_renewal = seen.is_some_and(|it| it["spec"]["renewTime"] != lease["spec"]["renewTime"]);
                    until = time_left(&lease, is_renewal, Timestamp::now())
                        .and_then(|left| Instant::now().checked_add(left));
                    seen = Some(lease);
                }
                Some(Event::Applied(..) | Event::Listing) => continue,
                Some(Event::Listed) => {}
                Some(Event::Deleted(_)) => (seen, until) = (None, None),
                None => until = None,
            }
            tell(match &seen {
                None => Leader::Unknown,
                Some(_) if until.is_none() => Leader::Nobody,
                Some(lease) => Leader::Present { lifts_gates: lifts_gates(lease) },
            });
        }
    }
}

fn version(lease: &Value) -> &Value {
    &lease["metadata"]["resourceVersion"]
}

/// A holder of an older release leaves its predecessor's word in place.
fn lifts_gates(lease: &Value) -> bool {
    lease["metadata"]["annotations"][LIFTS_GATES_ANNOTATION] == lease["spec"]["holderIdentity"]
}

/// A renewal that was seen to happen counts from now, whatever the holder's clock says. Of any other, only that clock tells.
fn time_left(lease: &Value, is_renewal: bool, now: Timestamp) -> Option<Duration> {
    let spec = &lease["spec"];
    spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
    let duration = Duration::from_secs(spec["leaseDurationSeconds"].as_u64()?);
    let age = now.duration_since(spec["renewTime"].as_str()?.parse().ok()?).try_into().unwrap_or_default();
    duration.checked_sub(if is_renewal { Duration::ZERO } else { age })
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
            time_left(&lease, is_renewal, "2030-01-01T12:00:00Z".parse().unwrap())
                .filter(|_| lifts_gates(&lease))
                .map(|left| left.as_secs())
        };
        assert_eq!(left("a", "a", "11:59:50", false), Some(5));
        assert_eq!(left("a", "a", "11:00:00", false), None);
        assert_eq!(left("a", "a", "11:00:00", true), Some(15));
        assert_eq!(left("a", "a", "13:00:00", false), Some(15));
        assert_eq!(left("a", "an older release", "12:00:00", true), None);
        assert_eq!(left("", "", "12:00:00", true), None);
    }
}
