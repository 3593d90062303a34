//! Fetches the device claims of a pod that a rule may select by them. No watch would do: a claim is often created in the
//! instant before its pod.

use std::time::Duration;

use hyper::StatusCode;
use valet_client::Client;
use valet_planner::k8s::{ClaimRef, DeviceClaims};

use crate::answer::HttpError;

/// With the wait for a turn in the slow lane, this is still within the API server's timeout.
const LOOKUP: Duration = Duration::from_secs(4);

pub(crate) async fn fetch(client: &Client, namespace: &str, wanted: &[ClaimRef]) -> Result<DeviceClaims, HttpError> {
    let mut found = DeviceClaims::default();
    let lookups = async {
        for claim in wanted {
            found.set(namespace, claim, client.claim(namespace, claim).await.map_err(|error| error.describe())?);
        }
        Ok(())
    };
    let late = |_| Err(format!("the API server did not answer within {LOOKUP:?}"));
    tokio::time::timeout(LOOKUP, lookups).await.unwrap_or_else(late).map(|()| found).map_err(|error: String| {
        tracing::warn!(namespace, error, "cannot fetch a pod's device claims");
        HttpError::new(StatusCode::SERVICE_UNAVAILABLE, format!("valet cannot fetch the pod's device claims: {error}"))
    })
}
