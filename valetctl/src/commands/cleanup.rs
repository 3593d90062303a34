//! `cleanup`

use std::io::{self, Write};

use anyhow::{Context, Result, bail};
use clap::Args;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use valet_client::{Client, ErrorKind, Key, Query, Resource};
use valet_planner::nodes::{self, Group, Node};

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::{self, Format, count};
use crate::progress;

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
    objects: Vec<Leftover>,
}

/// What valet left on one object.
#[derive(Serialize)]
struct Leftover {
    kind: &'static str,
    name: String,
    labels: Vec<String>,
    taints: Vec<String>,
    finalizers: Vec<String>,
    #[serde(skip)]
    resource: Resource,
    #[serde(skip)]
    patch: Value,
}

impl Cleanup {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let cluster = global.connect().await?;
        let groups: Vec<Value> = match cluster.list(Query::all(Resource::GROUPS)).await {
            Err(error) if error.kind() == ErrorKind::NotServed => Vec::new(),
            groups => groups?,
        };
        let mut objects = Vec::new();
        let visit = |node: Value| objects.extend(leftover(Resource::NODES, &node));
        cluster.each(Query::all(Resource::NODES), visit).await?;
        let nodes = objects.len();
        objects.extend(groups.iter().filter_map(|group| leftover(Resource::GROUPS, group)));
        let mut report = Report { removed: false, objects };
        if report.objects.is_empty() {
            global.output.report(&report, |_| "Nothing of valet's is left on any node or group.\n".into())?;
            return Ok(ExitStatus::Success);
        }
        warn_of_a_running_controller(&cluster).await;
        if global.dry_run {
            return global.output.report(&report, render).map(|()| ExitStatus::Findings);
        }
        if global.output == Format::Table {
            output::print(&render(&report))?;
        } else if !self.yes {
            output::remark(render(&report).trim_end());
        }
        let subject = format!("{} and {}", count(nodes, "node"), count(report.objects.len() - nodes, "group"));
        if self.yes || confirm(&format!("Remove these from {subject} at {}?", cluster.server()))? {
            // Nodes first: a group that is being deleted goes with its finalizer, and with it the hint to try again.
            let (on_nodes, on_groups) = report.objects.split_at(nodes);
            remove_all(&cluster, on_nodes).await?;
            remove_all(&cluster, on_groups).await?;
            report.removed = true;
        }
        let summary = if report.removed { format!("Cleaned {subject}.\n") } else { "Nothing was changed.\n".into() };
        global.output.report(&report, |_| summary)?;
        Ok(ExitStatus::findings_if(!report.removed))
    }
}

fn leftover(resource: Resource, object: &Value) -> Option<Leftover> {
    let new = |kind, name, patch| Leftover {
        kind,
        name,
        labels: vec![],
        taints: vec![],
        finalizers: vec![],
        resource,
        patch,
    };
    if resource == Resource::GROUPS {
        let group = Group::deserialize(object).ok()?;
        let kept = group.finalizers_once_released()?;
        let mut finalizers = Vec::<String>::deserialize(&object["metadata"]["finalizers"]).ok()?;
        finalizers.retain(|finalizer| !kept.contains(finalizer));
        // The version makes the write fail, rather than lose a finalizer that someone has just added.
        let patch = json!({"metadata": {"resourceVersion": group.resource_version, "finalizers": kept}});
        return Some(Leftover { finalizers, ..new("NodeAssignmentGroup", group.name, patch) });
    }
    let node = Node::deserialize(object).ok()?;
    let write = nodes::cleanup(&node)?;
    let mut clean = node.clone();
    write.apply(&mut clean);
    let labels = node.labels.iter().filter(|(key, _)| !clean.labels.contains_key(*key));
    let taints = node.taints().into_iter().filter(|taint| !clean.taints().contains(taint));
    Some(Leftover {
        labels: labels.map(|(key, value)| format!("{key}={value}")).collect(),
        taints: taints.map(|taint| taint.to_string()).collect(),
        ..new("Node", node.name.clone(), write.patch())
    })
}

async fn remove_all(cluster: &Client, objects: &[Leftover]) -> Result<()> {
    let progress = progress::bar("cleaning", Some(objects.len() as u64));
    let removals = objects.iter().map(|left| async move {
        remove(cluster, left).await.with_context(|| format!("cannot clean {}; run cleanup again", left.name))
    });
    let mut removals = stream::iter(removals).buffer_unordered(WRITERS);
    while let Some(removal) = removals.next().await {
        removal?;
        progress.inc(1);
    }
    Ok(())
}

async fn remove(cluster: &Client, left: &Leftover) -> Result<()> {
    let mut patch = left.patch.clone();
    for _ in 0..ATTEMPTS {
        match cluster.merge::<Value>(left.resource, &Key::new(None, &left.name), &patch).await {
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) if error.kind() == ErrorKind::Conflict => {}
            Err(error) => return Err(error.into()),
        }
        let fresh: Option<Value> = cluster.get(left.resource, None, &left.name).await?;
        let Some(still) = fresh.and_then(|object| leftover(left.resource, &object)) else { return Ok(()) };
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
    let _ = cluster.each(Query::named(Resource::LEASES, None, "valet-controller"), visit).await;
}

fn confirm(question: &str) -> Result<bool> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer).context("cannot read the answer")? == 0 {
        output::remark("");
        bail!("no answer came; pass --yes to go ahead without one");
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn render(report: &Report) -> String {
    let rows = report.objects.iter().flat_map(|left| {
        let object = format!("{}/{}", if left.resource == Resource::NODES { "node" } else { "nag" }, left.name);
        let marks = [("label", &left.labels), ("taint", &left.taints), ("finalizer", &left.finalizers)];
        let marks = marks.into_iter().flat_map(|(what, all)| all.iter().map(move |mark| (what, mark)));
        marks.map(move |(what, mark)| [object.clone(), what.into(), mark.clone()])
    });
    output::table(["OBJECT", "REMOVE", "KEY"], rows)
}
