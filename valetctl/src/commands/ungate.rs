//! `ungate`

use anyhow::{Context, Result, bail};
use clap::Args;
use futures::{StreamExt, stream};
use serde::Serialize;
use valet_client::{Client, Resource};
use valet_planner::cluster::Pod;
use valet_planner::split::PodWrite;

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::{count, table};
use crate::progress;

const WRITERS: usize = 8;
const ATTEMPTS: usize = 8;

#[derive(Args)]
#[command(
    after_help = "For when the controller is down. The pods may then go to any subset of their split, and other gates \
stay. It also undoes the moves under way, by giving each old pod back to its ReplicaSet. Without -n, every namespace is searched.

Examples:
  valetctl ungate --dry-run
  valetctl ungate -n shop"
)]
pub struct Ungate {}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    lifted: bool,
    pods: Vec<PodEntry<'a>>,
    given_back: Vec<PodEntry<'a>>,
}

#[derive(Serialize)]
struct PodEntry<'a> {
    namespace: &'a str,
    name: &'a str,
}

impl Ungate {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let cluster = global.connect().await?;
        let writes = cluster.gated_pods(global.namespace.as_deref()).await?;
        let replaced = cluster.replaced_pods(global.namespace.as_deref()).await?;
        if !global.dry_run {
            let (lifted, given_back) = (lift_all(&cluster, &writes).await, give_back_all(&cluster, &replaced).await);
            lifted.and(given_back)?;
        }
        let pods = writes.iter().map(|it| PodEntry { namespace: &it.namespace, name: &it.name }).collect();
        let given_back =
            replaced.iter().map(|pod| PodEntry { namespace: &pod.class.namespace, name: &pod.name }).collect();
        global.output.report(&Report { lifted: !global.dry_run, pods, given_back }, render)?;
        Ok(ExitStatus::findings_if(global.dry_run && writes.len() + replaced.len() > 0))
    }
}

/// One at a time, so that two pods of one ReplicaSet do not both have it delete the same replacement.
pub async fn give_back_all(cluster: &Client, pods: &[Pod]) -> Result<()> {
    let mut ends = Vec::new();
    for key in pods.iter().map(Pod::key) {
        ends.push(cluster.give_back(&key).await.with_context(|| format!("cannot give {key} back to its ReplicaSet")));
    }
    ends.into_iter().try_for_each(|end| end.map(drop))
}

pub async fn lift_all(cluster: &Client, writes: &[PodWrite]) -> Result<()> {
    let progress = progress::bar("lifting", Some(writes.len() as u64));
    let lifts = writes.iter().map(|write| async move {
        let context = || format!("cannot lift the gate of {}/{}", write.namespace, write.name);
        lift(cluster, write.clone()).await.with_context(context)
    });
    // One pod that cannot be written does not keep the others gated.
    let ends: Vec<_> = stream::iter(lifts).buffer_unordered(WRITERS).inspect(|_| progress.inc(1)).collect().await;
    ends.into_iter().collect()
}

async fn lift(cluster: &Client, mut write: PodWrite) -> Result<()> {
    for _ in 0..ATTEMPTS {
        match cluster.write_pod(&write).await {
            Err(error) if error.kind().is_stale() => {}
            answer => return Ok(answer?),
        }
        let fresh: Option<Pod> = cluster.get(Resource::PODS, Some(&write.namespace), &write.name).await?;
        let Some(still) = fresh.as_ref().and_then(PodWrite::ungating) else { return Ok(()) };
        write = still;
    }
    bail!("something else keeps changing it")
}

fn render(Report { lifted, pods, given_back }: &Report) -> String {
    let rows =
        |pods: &[PodEntry]| table(["NAMESPACE", "POD"], pods.iter().map(|pod| [pod.namespace.into(), pod.name.into()]));
    let (lift, undo) = if *lifted { ("Lifted", "Undid") } else { ("Would lift", "Would undo") };
    let gates = match pods.len() {
        0 => "No pod waits at valet's gate.\n".into(),
        some => format!("{}\n{lift} the gate of {}.\n", rows(pods), count(some, "pod")),
    };
    match given_back.len() {
        0 => gates,
        some => format!("{gates}\n{}\n{undo} the move of {}.\n", rows(given_back), count(some, "pod")),
    }
}
