//! Starts the controller, and runs its loops while it leads.

use futures::StreamExt;
use serde::de::IgnoredAny;
use valet_client::{Client, Event, Query, Resource};
use valet_runtime::{Gate, Leader, Runtime};

use crate::{
    announcer, cluster::Cluster, events, evictor::Evictor, flags::Flags, gatekeeper::Gatekeeper, metrics::Metrics,
    name::NAME, nominator, reconciler::Reconciler, restorer, rights::Rights, rules, splitter::Splitter,
};

/// Runs until SIGTERM or SIGINT.
pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let runtime = Runtime::start(&flags.common).await?;
    let client = runtime.api.clone().with_field_manager(NAME);
    let metrics = Metrics::new(&runtime.metrics);
    tokio::spawn(open_once_groups_are_readable(client.clone(), runtime.readiness.gate("nodeassignmentgroups")));
    runtime.started();

    let leader = if flags.leader_elect { Leader::elect(&runtime, NAME) } else { Leader::unopposed(&runtime) };
    let rights = Rights::default();
    let gatekeeper = Gatekeeper::new(&runtime, &rights, flags.leader_elect.then(|| leader.clone()));
    let terms = async {
        loop {
            leader.acquired().await;
            leader.while_leading(lead(&client, &metrics, &rights, &gatekeeper, &runtime.namespace)).await;
            metrics.withdraw();
        }
    };
    tokio::select! {
        () = runtime.shutdown.requested() => {}
        _ = async { tokio::join!(gatekeeper.prepare(&client), terms) } => {}
    }
    tokio::join!(leader.release(), gatekeeper.release());
    Ok(())
}

/// One term as leader. It lists everything afresh: a cache kept while standing by could lag behind the last leader's
/// writes.
async fn lead(client: &Client, metrics: &Metrics, rights: &Rights, gatekeeper: &Gatekeeper<'_>, namespace: &str) {
    let cluster = Cluster::default();
    let (batcher, sender) = events::channel();
    tokio::join!(
        cluster.follow(client, namespace),
        restorer::run(client, &cluster, &metrics.replaced),
        nominator::run(client, &cluster),
        Reconciler::new(client, &cluster, metrics, batcher).run(),
        Evictor::new(client, &cluster, &metrics.policies, rights, namespace).run(),
        gatekeeper.run(client, &cluster),
        Splitter::new(client, &cluster, &metrics.splits, namespace).run(),
        announcer::run(client, &cluster),
        rules::report(client, &cluster),
        sender.run(client),
    );
}

/// A replica that stands by watches nothing, yet should not look ready without the CRDs or the right to read them.
async fn open_once_groups_are_readable(client: Client, gate: Gate) {
    let groups = client.watch::<IgnoredAny>(Query::all(Resource::GROUPS).metadata_only());
    if groups.any(|event| async move { matches!(event, Event::Listed) }).await {
        gate.open();
    }
}
