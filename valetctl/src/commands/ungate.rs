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
stay. Without -n, every namespace is searched.

Examples:
  valetctl ungate --dry-run
  valetctl ungate -n shop"
)]
pub struct Ungate {}

#[derive(Serialize)]
struct Report<'a> {
    lifted: bool,
    pods: Vec<PodEntry<'a>>,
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
        if !global.dry_run {
            lift_all(&cluster, &writes).await?;
        }
        let pods = writes.iter().map(|it| PodEntry { namespace: &it.namespace, name: &it.name }).collect();
        global.output.report(&Report { lifted: !global.dry_run, pods }, render)?;
        Ok(ExitStatus::findings_if(global.dry_run && !writes.is_empty()))
    }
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
        let Some(still) = fresh.as_ref().and_then(PodWrite::lifting) else { return Ok(()) };
        write = still;
    }
    bail!("something else keeps changing it")
}

fn render(Report { lifted, pods }: &Report) -> String {
    if pods.is_empty() {
        return "No pod waits at valet's gate.\n".into();
    }
    let rows = table(["NAMESPACE", "POD"], pods.iter().map(|pod| [pod.namespace.into(), pod.name.into()]));
    format!("{rows}\n{} the gate of {}.\n", if *lifted { "Lifted" } else { "Would lift" }, count(pods.len(), "pod"))
}
