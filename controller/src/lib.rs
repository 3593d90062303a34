//! The controller that keeps nodes in pools: watches in, planner, one writer out.
//!
//! All that a leader does runs in one task, so losing the Lease stops every write at once, and the cache needs no
//! locks.

mod alarm;
mod api;
mod cluster;
mod events;
mod groups;
mod metrics;
mod mirror;
mod pods;
mod reconciler;
mod rules;
mod writer;

use futures::StreamExt;
use serde::de::IgnoredAny;
use valet_api::NodeAssignmentGroup;
use valet_runtime::watch::{Event, Source};
use valet_runtime::{Gate, Leader, Runtime};

use self::{cluster::Cluster, metrics::Metrics, reconciler::Reconciler};

/// The name of the Lease, of the field manager, and of the source of Events.
const NAME: &str = "valet-controller";

/// Keeps nodes in the pools that NodeAssignmentGroups describe, and writes the status of groups and rules.
#[derive(Debug, clap::Parser)]
#[command(name = NAME, version)]
pub struct Flags {
    #[command(flatten)]
    common: valet_runtime::Flags,

    /// Write only while holding the Lease valet-controller; turn off only for a single replica
    #[arg(long, env = "VALET_LEADER_ELECT", value_name = "true|false", action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, default_value_t = true, default_missing_value = "true", hide_possible_values = true)]
    leader_elect: bool,
}

/// Runs until SIGTERM or SIGINT.
pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let runtime = Runtime::start(&flags.common).await?;
    let metrics = Metrics::new(&runtime.metrics);
    tokio::spawn(open_once_groups_are_readable(runtime.clone(), runtime.readiness.gate("nodeassignmentgroups")));
    runtime.started();

    let leader = if flags.leader_elect { Leader::elect(&runtime, NAME) } else { Leader::unopposed(&runtime) };
    let terms = async {
        loop {
            leader.acquired().await;
            leader.while_leading(lead(&runtime, &metrics)).await;
            metrics.withdraw();
        }
    };
    tokio::select! {
        () = runtime.shutdown.requested() => {}
        _ = terms => {}
    }
    leader.release().await;
    Ok(())
}

/// One term as leader. It lists everything afresh: a cache kept while standing by could lag behind the last leader's
/// writes.
async fn lead(runtime: &Runtime, metrics: &Metrics) {
    let cluster = Cluster::default();
    let (journal, outbox) = events::channel();
    tokio::join!(
        cluster.follow(runtime),
        Reconciler::new(&runtime.client, &cluster, metrics, journal).run(),
        rules::report(runtime, &cluster),
        outbox.deliver(&runtime.client),
    );
}

/// A replica that stands by watches nothing, yet should not look ready without the CRDs or the right to read them.
async fn open_once_groups_are_readable(runtime: Runtime, gate: Gate) {
    let groups = runtime.watch::<IgnoredAny>(Source::all::<NodeAssignmentGroup>().metadata_only());
    if groups.any(|event| async move { matches!(event, Event::Listed) }).await {
        gate.open();
    }
}
