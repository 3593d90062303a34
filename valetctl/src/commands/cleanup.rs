//! `cleanup`

use anyhow::{Context, Result, bail};
use clap::Args;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use valet_api::keys::CONTROLLER_LEASE;
use valet_client::{Client, ErrorKind, Key, Query, Resource};
use valet_planner::report::Leftovers;

use super::ungate;
use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::{self, count};
use crate::{confirm, progress};

const WRITERS: usize = 8;
const ATTEMPTS: usize = 8;

#[derive(Args)]
#[command(after_help = "Groups, rules, the CRDs and the label that protects a node all stay.

Examples:
  valetctl cleanup --dry-run
  valetctl cleanup --yes")]
pub struct Cleanup {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

#[derive(Serialize)]
struct Report {
    removed: bool,
    objects: Vec<Leftovers>,
}

impl Cleanup {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let cluster = global.connect().await?;
        let groups = match cluster.list(Query::all(Resource::GROUPS)).await {
            Err(error) if error.kind() == ErrorKind::NotServed => Vec::new(),
            groups => groups?,
        };
        let mut objects = Vec::new();
        let visit = |node| objects.extend(Leftovers::on_node(&node));
        cluster.each(Query::all(Resource::NODES), visit).await?;
        let nodes = objects.len();
        objects.extend(groups.iter().filter_map(Leftovers::on_group));
        let groups = objects.len() - nodes;
        let (gated, replaced) = match futures::try_join!(cluster.gated_pods(None), cluster.replaced_pods(None)) {
            Err(error) if error.kind() == ErrorKind::Forbidden => {
                output::warn(
                    "you may not list pods, so any that wait at valet's scheduling gate stay there, and no move is undone",
                );
                (Vec::new(), Vec::new())
            }
            gated => gated?,
        };
        objects.extend(gated.iter().map(Leftovers::on_pod));
        objects.extend(replaced.iter().map(|pod| Leftovers::on_replaced_pod(&pod.key())));
        let mut report = Report { removed: false, objects };
        if report.objects.is_empty() {
            global.output.report(&report, |_| "Nothing of valet's is left on any node or group.\n".into())?;
            return Ok(ExitStatus::Success);
        }
        warn_of_a_running_controller(&cluster).await;
        if global.dry_run {
            return global.output.report(&report, render).map(|()| ExitStatus::Findings);
        }
        let subject = match gated.len() + replaced.len() {
            0 => format!("{} and {}", count(nodes, "node"), count(groups, "group")),
            pods => format!("{}, {} and {}", count(nodes, "node"), count(groups, "group"), count(pods, "pod")),
        };
        let question = format!("Remove these from {subject} at {}?", cluster.server());
        if confirm::after_showing(global, &render(&report), &question, self.yes)? {
            // Nodes first: a deleted group disappears with its finalizer, and then nothing shows that nodes are left.
            let (on_nodes, on_groups) = report.objects[..nodes + groups].split_at(nodes);
            remove_all(&cluster, Resource::NODES, on_nodes, Leftovers::on_node).await?;
            remove_all(&cluster, Resource::GROUPS, on_groups, Leftovers::on_group).await?;
            ungate::lift_all(&cluster, &gated).await?;
            ungate::give_back_all(&cluster, &replaced).await?;
            report.removed = true;
        }
        let summary = if report.removed { format!("Cleaned {subject}.\n") } else { "Nothing was changed.\n".into() };
        global.output.report(&report, |_| summary)?;
        Ok(ExitStatus::findings_if(!report.removed))
    }
}

async fn remove_all<T: DeserializeOwned>(
    cluster: &Client,
    resource: Resource,
    objects: &[Leftovers],
    find: fn(&T) -> Option<Leftovers>,
) -> Result<()> {
    let progress = progress::bar("cleaning", Some(objects.len() as u64));
    let removals = objects.iter().map(|left| async move {
        remove(cluster, resource, left, find)
            .await
            .with_context(|| format!("cannot clean {}; run cleanup again", left.name))
    });
    let mut removals = stream::iter(removals).buffer_unordered(WRITERS);
    while let Some(removal) = removals.next().await {
        removal?;
        progress.inc(1);
    }
    Ok(())
}

async fn remove<T: DeserializeOwned>(
    cluster: &Client,
    resource: Resource,
    left: &Leftovers,
    find: fn(&T) -> Option<Leftovers>,
) -> Result<()> {
    let mut patch = left.patch.clone();
    for _ in 0..ATTEMPTS {
        match cluster.merge::<IgnoredAny>(resource, &Key::new(None, &left.name), &patch).await {
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) if error.kind() == ErrorKind::Conflict => {}
            Err(error) => return Err(error.into()),
        }
        let fresh: Option<T> = cluster.get(resource, None, &left.name).await?;
        let Some(still) = fresh.and_then(|object| find(&object)) else { return Ok(()) };
        patch = still.patch;
    }
    bail!("something else keeps changing it")
}

/// Only a warning: the Lease outlives a killed controller, and this machine's clock may be off.
async fn warn_of_a_running_controller(cluster: &Client) {
    let visit = |lease: Lease| {
        let spec = lease.spec.unwrap_or_default();
        let age = spec.renew_time.map(|renewed| Timestamp::now().duration_since(renewed.0).as_secs());
        let fresh = age.zip(spec.lease_duration_seconds).is_some_and(|(age, duration)| age < duration.into());
        if fresh && spec.holder_identity.is_some_and(|holder| !holder.is_empty()) {
            let namespace = lease.metadata.namespace.unwrap_or_default();
            output::warn(format!(
                "a controller seems to run in {namespace}, and would put all this back; stop it first"
            ));
        }
    };
    // Cleaning takes no right to read Leases.
    let _ = cluster.each(Query::named(Resource::LEASES, None, CONTROLLER_LEASE), visit).await;
}

fn render(report: &Report) -> String {
    let rows = report.objects.iter().flat_map(|left| {
        let kind = if left.kind == Resource::GROUPS.kind() { "nag".into() } else { left.kind.to_lowercase() };
        let object = format!("{kind}/{}", left.name);
        let labels = left.labels.iter().map(|label| ("label", label.clone()));
        let taints = left.taints.iter().map(|taint| ("taint", taint.to_string()));
        let finalizers = left.finalizers.iter().map(|finalizer| ("finalizer", finalizer.clone()));
        let gates = left.gates.iter().map(|gate| ("gate", gate.clone()));
        labels.chain(taints).chain(finalizers).chain(gates).map(move |(what, key)| [object.clone(), what.into(), key])
    });
    output::table(["OBJECT", "REMOVE", "KEY"], rows)
}
