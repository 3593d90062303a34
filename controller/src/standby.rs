//! A replica that does not lead keeps the pods if a leader would need them.

use std::cell::RefCell;
use std::time::Duration;

use futures::StreamExt;
use serde::de::IgnoredAny;
use tokio::time::sleep;
use valet_client::followed::{FollowedCluster, Reader};
use valet_client::{Cache, Client, Query, Resource};

const TICK: Duration = Duration::from_secs(1);

/// Never returns.
pub async fn run(client: &Client, state: &FollowedCluster) {
    let policies = RefCell::new(Cache::<()>::default());
    let follow_policies = async {
        let query =
            client.once_readable(Query::all(Resource::POLICIES).metadata_only(), "eviction policies", || ()).await;
        let mut events = client.watch::<IgnoredAny>(query);
        while let Some(event) = events.next().await {
            policies.borrow_mut().apply(event.filter_map(|_| Some(())), |_, _, _| {});
        }
    };
    let decide = async {
        loop {
            let is_needed = state.read().catalog.needs_pods() || policies.borrow().iter().next().is_some();
            state.set_needed_only_by(Reader::Standby, is_needed);
            sleep(TICK).await;
        }
    };
    tokio::join!(follow_policies, decide);
}
