//! Waits for a CRD or a right that is missing, as during an upgrade or for a user with fewer rights than the chart gives.

use std::time::Duration;

use serde::de::IgnoredAny;
use tokio::time::sleep;

use crate::{client::Client, error::ErrorKind, query::Query};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Client {
    /// Returns the query once it is no longer refused, which a watch would report as a fault. `needed_by` is for the log.
    pub async fn once_readable(&self, query: Query, needed_by: &str, on_refusal: impl Fn()) -> Query {
        let mut pause = FIRST_PAUSE;
        loop {
            match self.call::<IgnoredAny>("list", query.resource, query.list_request(1, None)).await {
                Ok(_) => return query,
                Err(error) if matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::NotServed) => {
                    // An older Kubernetes lacks some kinds, and that is no fault.
                    if pause == FIRST_PAUSE && (error.kind() == ErrorKind::Forbidden || query.resource.is_valets()) {
                        tracing::warn!(error = error.describe(), "{needed_by} need this, and wait for it");
                    }
                    on_refusal();
                    sleep(pause).await;
                    pause = LONGEST_PAUSE.min(2 * pause);
                }
                // Whether it would be refused is not known yet.
                Err(_) => sleep(10 * FIRST_PAUSE).await,
            }
        }
    }
}
