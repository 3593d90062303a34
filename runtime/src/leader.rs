//! Leader election: which replica may write.

use std::time::Duration;

use kube::Api;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{MetricType, gauge::ConstGauge},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;
use valet_client::{ErrorKind, describe};

use crate::{lease::LeaseLock, runtime::Runtime};

/// How long a renewal is good for. It is five seconds short of what the others
/// wait, which leaves writes in flight the time to land.
const RENEWAL_HOLDS: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// Short enough for a second attempt, on a new connection, within one renewal.
const ATTEMPT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug)]
enum Role {
    Follower,
    LeaderUntil(Instant),
    Unopposed,
}

impl Role {
    fn leads(&self) -> bool {
        match self {
            Self::Follower => false,
            Self::LeaderUntil(end) => Instant::now() < *end,
            Self::Unopposed => true,
        }
    }
}

/// Whether this replica leads. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Leader {
    role: watch::Sender<Role>,
    annotation: watch::Sender<Option<&'static str>>,
    resign: CancellationToken,
    resigned: CancellationToken,
}

impl Leader {
    /// Stands for the Lease `name` in the server's namespace, until [`Self::release`].
    /// Needs `get`, `create` and `update` on it.
    pub fn elect(runtime: &Runtime, name: &str) -> Self {
        Self::elect_without_gauge(runtime, name).with_gauge(runtime)
    }

    /// For a program that has another `Leader` to say whether it leads.
    pub fn elect_without_gauge(runtime: &Runtime, name: &str) -> Self {
        let leader = Self::new(Role::Follower);
        let api = Api::namespaced(runtime.client.clone(), &runtime.namespace);
        tokio::spawn(leader.clone().campaign(LeaseLock::new(api, name)));
        leader
    }

    /// Leads without an election.
    pub fn unopposed(runtime: &Runtime) -> Self {
        let leader = Self::new(Role::Unopposed);
        leader.resigned.cancel();
        leader.with_gauge(runtime)
    }

    fn new(role: Role) -> Self {
        Self {
            role: watch::Sender::new(role),
            annotation: watch::Sender::new(None),
            resign: CancellationToken::new(),
            resigned: CancellationToken::new(),
        }
    }

    fn with_gauge(self, runtime: &Runtime) -> Self {
        runtime.metrics.collect(Gauge(self.role.subscribe()));
        self
    }

    /// While this replica holds the Lease, that has this annotation, with the replica's identity as its value.
    pub fn annotate(&self, key: Option<&'static str>) {
        self.annotation.send_if_modified(|was| std::mem::replace(was, key) != key);
    }

    /// Reads the clock, so it is right even just after the process was frozen.
    fn is_leader(&self) -> bool {
        self.role.borrow().leads()
    }

    /// Resolves once this replica leads.
    pub async fn acquired(&self) {
        // Cannot fail: `self` holds a sender.
        let _ = self.role.subscribe().wait_for(Role::leads).await;
    }

    /// Resolves once this replica does not lead.
    async fn lost(&self) {
        let mut roles = self.role.subscribe();
        loop {
            let role = *roles.borrow_and_update();
            match role {
                Role::LeaderUntil(end) if role.leads() => tokio::select! {
                    () = sleep_until(end) => {}
                    _ = roles.changed() => {}
                },
                Role::Unopposed => drop(roles.changed().await),
                _ => return,
            }
        }
    }

    /// Runs `work` for as long as this replica leads, and drops it, with `None`,
    /// the moment it does not. `work` must not spawn its writes.
    pub async fn while_leading<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        // After a freeze, sockets can wake the task before its timer does.
        let guarded = std::future::poll_fn(|context| match self.is_leader() {
            true => work.as_mut().poll(context).map(Some),
            false => None.into(),
        });
        tokio::select! {
            () = self.lost() => None,
            done = guarded => done,
        }
    }

    /// Leaves the election and frees the Lease. Call it once writing has stopped.
    pub async fn release(&self) {
        self.resign.cancel();
        self.resigned.cancelled().await;
    }

    async fn campaign(self, mut lock: LeaseLock) {
        let _resigned = self.resigned.drop_guard_ref();
        tracing::info!(identity = lock.identity(), "standing for leader");
        (self.resign).run_until_cancelled(self.keep_claiming(&mut lock)).await;
        self.role.send_replace(Role::Follower);
        match timeout(ATTEMPT, lock.release()).await {
            Ok(Ok(())) => tracing::info!("left the election"),
            Ok(Err(error)) => tracing::warn!(error = describe(&error), "cannot release the Lease"),
            Err(_) => tracing::warn!("cannot release the Lease: no answer"),
        }
    }

    async fn keep_claiming(&self, lock: &mut LeaseLock) {
        let (mut led, mut annotations) = (false, self.annotation.subscribe());
        loop {
            let annotation = *annotations.borrow_and_update();
            // Counted from before the call: the others may see the write at once.
            let began = Instant::now();
            match timeout(ATTEMPT, lock.claim(annotation)).await {
                Ok(Ok(held)) => {
                    self.role.send_replace(match held {
                        true => Role::LeaderUntil(began + RENEWAL_HOLDS),
                        false => Role::Follower,
                    });
                }
                // Another candidate was quicker; the next read tells who leads.
                Ok(Err(error)) if ErrorKind::of(&error) == ErrorKind::Conflict => {}
                Ok(Err(error)) => {
                    tracing::warn!(error = describe(&error), "cannot claim the Lease")
                }
                Err(_) => tracing::warn!("cannot claim the Lease: no answer"),
            }
            let leads = self.is_leader();
            match (std::mem::replace(&mut led, leads), leads) {
                (false, true) => tracing::info!("became the leader"),
                (true, false) => tracing::warn!("no longer the leader; writes have stopped"),
                _ => {}
            }
            let retry = began + RETRY;
            let next = lock.held_by_another_until().map_or(retry, |end| end.min(retry));
            let _ = timeout_at(next, annotations.changed()).await;
        }
    }
}

#[derive(Debug)]
struct Gauge(watch::Receiver<Role>);

impl Collector for Gauge {
    fn encode(&self, mut encoder: DescriptorEncoder) -> std::fmt::Result {
        let help = "1 while this replica leads.";
        let series = encoder.encode_descriptor("valet_leader", help, None, MetricType::Gauge)?;
        ConstGauge::new(i64::from(self.0.borrow().leads())).encode(series)
    }
}
