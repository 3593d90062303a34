//! Starts the controller, and runs its loops while it leads.

use std::cell::RefCell;
use std::rc::Rc;

use futures::StreamExt;
use serde::de::IgnoredAny;
use valet_client::followed::FollowedCluster;
use valet_client::{Client, Event, Query, Resource};
use valet_runtime::{Gate, Leader, Runtime};

use crate::{
    announcer, cluster::Cluster, events, evictor::Evictor, flags::Flags, gatekeeper::Gatekeeper, metrics::Metrics,
    name::NAME, nominator, reconciler::Reconciler, restorer, rights::Rights, rules, splitter::Splitter, standby,
};

/// Runs until SIGTERM or SIGINT.
pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let runtime = Runtime::start(&flags.common).await?;
    let client = runtime.api.clone().with_field_manager(NAME).with_resuming_watches();
    let metrics = Metrics::new(&runtime.metrics);
    tokio::spawn(open_once_groups_are_readable(client.clone(), runtime.readiness.gate("nodeassignmentgroups")));
    runtime.started();

    let leader = if flags.leader_elect { Leader::elect(&runtime, NAME) } else { Leader::unopposed(&runtime) };
    let rights = Rights::default();
    let gatekeeper = Gatekeeper::new(&runtime, &rights, flags.leader_elect.then(|| leader.clone()));
    // The cluster is followed whoever leads, so that a new leader need not list it.
    let (state, term) = (Rc::new(FollowedCluster::default()), RefCell::new(None::<Rc<Cluster>>));
    let follow = state.follow(&client, |changed| term.borrow().iter().for_each(|cluster| cluster.react(changed)));
    let terms = async {
        loop {
            tokio::select! {
                () = leader.acquired() => {}
                () = standby::run(&client, &state) => {}
            }
            let work = async {
                // The last leader's writes may still be on their way.
                client.catch_up().await;
                let cluster = Rc::new(Cluster::new(state.clone()));
                term.replace(Some(cluster.clone()));
                lead(&client, &cluster, &metrics, &rights, &gatekeeper, &runtime.namespace).await;
            };
            leader.while_leading(work).await;
            term.take();
            metrics.withdraw();
        }
    };
    let follow_lease = client.follow_leader(&runtime.namespace, "watches that go on after a cut", |_| ());
    tokio::select! {
        () = runtime.shutdown.requested() => {}
        _ = async { tokio::join!(gatekeeper.prepare(&client), follow, follow_lease, terms) } => {}
    }
    tokio::join!(leader.release(), gatekeeper.release());
    Ok(())
}

/// One term as leader.
async fn lead(
    client: &Client,
    cluster: &Cluster,
    metrics: &Metrics,
    rights: &Rights,
    gatekeeper: &Gatekeeper<'_>,
    namespace: &str,
) {
    let (batcher, sender) = events::channel();
    tokio::join!(
        cluster.follow(client, namespace),
        restorer::run(client, cluster, &metrics.replaced),
        nominator::run(client, cluster),
        Reconciler::new(client, cluster, metrics, batcher).run(),
        Evictor::new(client, cluster, &metrics.policies, rights, namespace).run(),
        gatekeeper.run(client, cluster),
        Splitter::new(client, cluster, &metrics.splits, namespace).run(),
        announcer::run(client, cluster),
        rules::report(client, cluster),
        sender.run(client),
    );
}

/// A replica should not look ready without the CRDs or the right to read them.
async fn open_once_groups_are_readable(client: Client, gate: Gate) {
    let groups = client.watch::<IgnoredAny>(Query::all(Resource::GROUPS).metadata_only());
    if groups.any(|event| async move { matches!(event, Event::Listed) }).await {
        gate.open();
    }
}
