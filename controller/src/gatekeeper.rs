//! Has pods watched while a split may need them, and tells the webhook through the Lease whether gates are being lifted.

use std::cell::OnceCell;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use valet_api::keys::LIFTS_GATES_ANNOTATION;
use valet_client::followed::Reader;
use valet_client::{Backoff, Client};
use valet_planner::split::{SplitMemory, SplitReport};
use valet_runtime::{Leader, Runtime};

use crate::{cluster::Cluster, name::NAME, rights::Rights};

/// The webhook may go on gating pods for a moment after their rule has gone.
const LINGER: Duration = Duration::from_secs(30);
/// While a list takes longer than this, new pods are better off with no gate.
const LONGEST_LIST: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_secs(1);

pub struct Gatekeeper<'a> {
    runtime: &'a Runtime,
    rights: &'a Rights,
    /// A controller that holds no election stands for the Lease only once there is a split or a policy.
    lease: OnceCell<Leader>,
}

impl<'a> Gatekeeper<'a> {
    pub fn new(runtime: &'a Runtime, rights: &'a Rights, elected: Option<Leader>) -> Self {
        Self { runtime, rights, lease: elected.map(OnceCell::from).unwrap_or_default() }
    }

    /// Asks before the replica leads, so that the write which takes the Lease over already says so.
    pub async fn prepare(&self, client: &Client) {
        let mut backoff = Backoff::default();
        while self.lease.get().is_some() {
            match self.rights.ask(client).await {
                Some(granted) => return self.announce(granted.writes_pods),
                None => sleep(backoff.pause()).await,
            }
        }
    }

    pub async fn release(&self) {
        if let Some(lease) = self.lease.get() {
            lease.release().await;
        }
    }

    fn announce(&self, lifts_gates: bool) {
        self.lease.get().into_iter().for_each(|lease| lease.annotate(lifts_gates.then_some(LIFTS_GATES_ANNOTATION)));
    }

    pub async fn run(&self, client: &Client, cluster: &Cluster) {
        let splits = &cluster.splits;
        let (mut needed_at, mut whole_at, mut has_looked) = (None::<Instant>, Instant::now(), false);
        loop {
            splits.recheck.wait().await;
            if !cluster.state.is_loaded() {
                splits.recheck.within(TICK / 20);
                continue;
            }
            let has_splits = cluster.state.read().catalog.has_splits();
            let has_policies = cluster.policies.read().iter().next().is_some();
            if has_looked && !has_splits && !has_policies && needed_at.is_none() {
                continue;
            }
            splits.recheck.within(TICK);
            let Some(granted) = self.rights.ask(client).await else { continue };
            let is_listing = splits.is_active.get() && !cluster.can_plan_splits();
            let mut is_needed = has_splits || is_listing || splits.memory.borrow().gates().0 > 0;
            // A rule may have gone while no controller led.
            if !has_looked && !is_needed && granted.writes_pods {
                match client.gated_pods(None).await {
                    Ok(gated) => is_needed = !gated.is_empty(),
                    Err(error) => {
                        tracing::warn!(error = error.describe(), "cannot look for gated pods");
                        continue;
                    }
                }
            }
            has_looked = true;
            let now = Instant::now();
            needed_at = if is_needed { Some(now) } else { needed_at.filter(|time| now - *time < LINGER) };
            whole_at = if is_listing { whole_at } else { now };
            if has_splits || has_policies {
                self.lease.get_or_init(|| Leader::elect_without_gauge(self.runtime, NAME));
            }
            self.announce(granted.writes_pods && now - whole_at < LONGEST_LIST);
            set_active(cluster, needed_at.is_some() && granted.writes_pods, granted.writes_pods);
        }
    }
}

fn set_active(cluster: &Cluster, is_active: bool, has_rights: bool) {
    let splits = &cluster.splits;
    if splits.is_active.replace(is_active) != is_active {
        splits.memory.replace(if is_active {
            SplitMemory::from_statuses(&cluster.state.read().catalog)
        } else {
            SplitMemory::default()
        });
        cluster.state.set_needed_by(Reader::Splits, is_active);
        splits.all_within(Duration::ZERO);
        splits.replan.within(Duration::ZERO);
    }
    if has_rights == (*splits.report.borrow() == SplitReport::NoRights) {
        cluster.report_splits(if has_rights { SplitReport::Unknown } else { SplitReport::NoRights });
    }
}
