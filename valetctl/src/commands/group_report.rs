//! `group report`

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::Subcommand;
use jiff::Timestamp;
use serde::Serialize;
use valet_api::keys::PACK_LEFT_PREFIX;
use valet_client::Client;
use valet_planner::cluster::{ClusterState, Kind, Node};
use valet_planner::moves::{PackingOutcome, packing_outcomes};
use valet_planner::report::{self, GroupRow, NodeRow, OccupantRow};

use crate::exit_status::ExitStatus;
use crate::load;
use crate::options::Global;
use crate::output::{self, some_of, table};

#[derive(Subcommand)]
pub enum GroupReport {
    /// Each group's pools, with their sizes and how full they are
    #[command(aliases = ["nag", "groups"], after_help = "Examples:\n  valetctl group report nags\n  valetctl group report nags work -o json")]
    Nags {
        /// Only these groups
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Each node, with its role, zone and pools, and how full it is
    #[command(alias = "node", after_help = "Example:\n  valetctl group report nodes")]
    Nodes {
        /// Only these nodes
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Each pool's pods by namespace, with their requests, and the pods that wait for it
    #[command(alias = "pod", after_help = "With -n, only that namespace's.\n\nExample:\n  valetctl group report pods")]
    Pods {
        /// Only these groups
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
}

#[derive(Serialize)]
struct Occupants {
    occupants: Vec<OccupantRow>,
}

#[derive(Serialize)]
struct Groups {
    groups: Vec<GroupRow>,
}

#[derive(Serialize)]
struct Nodes {
    nodes: Vec<NodeRow>,
}

impl GroupReport {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let cluster = global.connect().await?;
        let mut state = cluster.groups().await?;
        cluster.load(&mut state, Kind::Node, None).await?;
        match self {
            Self::Nags { names } => {
                pick(state.catalog.groups(), &names, "group", |group| &group.name)?;
                // Rules bear on which nodes a pool may take beside an autoscaler.
                if let Some((with_rules, _)) = load::if_allowed(cluster.rules(None).await.map_err(Into::into))? {
                    state.catalog = with_rules.catalog;
                }
                cluster.load_rest(&mut state, None).await?;
                let mut groups = GroupRow::all(&state, Timestamp::now());
                groups.retain(|group| names.is_empty() || names.contains(&group.name));
                global.output.report(&Groups { groups }, render_groups)?;
            }
            Self::Pods { names } => {
                pick(state.catalog.groups(), &names, "group", |group| &group.name)?;
                cluster.load(&mut state, Kind::Pod, global.namespace.as_deref()).await?;
                let mut occupants =
                    report::occupants(&state.catalog, &state.nodes, state.pods.iter().map(AsRef::as_ref));
                occupants.retain(|row| names.is_empty() || names.contains(&row.group));
                global.output.report(&Occupants { occupants }, render_occupants)?;
            }
            Self::Nodes { names } => {
                let mut outcomes = packing(&cluster, &mut state).await?;
                let nodes = pick(state.nodes.iter(), &names, "node", |node| &node.name)?;
                let row = |node: &Arc<Node>| NodeRow {
                    packing: outcomes.remove(&node.name),
                    ..NodeRow::new(node, &state.catalog, &state.pods)
                };
                let nodes = nodes.into_iter().map(row).collect();
                global.output.report(&Nodes { nodes }, render_nodes)?;
            }
        }
        Ok(ExitStatus::Success)
    }
}

/// Loads the pods, and where a pool packs, all else that a move depends on. Nothing for someone who may not read that.
async fn packing(cluster: &Client, state: &mut ClusterState) -> Result<BTreeMap<String, PackingOutcome>> {
    let packs = state.nodes.iter().flat_map(|node| node.labels.keys()).any(|key| key.starts_with(PACK_LEFT_PREFIX));
    let rules = if packs { load::if_allowed(cluster.rules(None).await.map_err(Into::into))? } else { None };
    let Some((with_rules, _)) = rules else {
        cluster.load(state, Kind::Pod, None).await?;
        return Ok(BTreeMap::new());
    };
    *state = with_rules;
    cluster.load_rest(state, None).await?;
    let policies = load::policies(cluster).await?;
    let is_known = state.lacks_for_moves().is_none();
    Ok(if is_known { packing_outcomes(load::view(state), &Vec::from_iter(&policies)) } else { BTreeMap::new() })
}

/// Those of `all` that have one of the names, or all if no name is given.
fn pick<'a, T>(
    all: impl Iterator<Item = &'a T>,
    names: &[String],
    noun: &str,
    name: fn(&T) -> &str,
) -> Result<Vec<&'a T>> {
    let picked: Vec<_> = all.filter(|it| names.is_empty() || names.iter().any(|wanted| wanted == name(it))).collect();
    if let Some(missing) = names.iter().find(|wanted| !picked.iter().any(|it| name(it) == *wanted)) {
        bail!("there is no {noun} {missing:?}");
    }
    Ok(picked)
}

/// It names the scarcest resource unless that is CPU or memory.
fn bar(percent: u32, resource: Option<&str>) -> String {
    const CELLS: usize = 10;
    let full = (percent.min(100) as usize * CELLS + 50) / 100;
    let resource =
        resource.filter(|name| !["cpu", "memory"].contains(name) && percent > 0).map(|name| format!(" {name}"));
    format!("{}{} {percent:>3}%{}", "█".repeat(full), "░".repeat(CELLS - full), resource.unwrap_or_default())
}

fn render_groups(report: &Groups) -> String {
    if report.groups.is_empty() {
        return "There is no group.\n".into();
    }
    let rows = report.groups.iter().flat_map(|group| {
        group.pools.iter().map(|pool| {
            [
                group.name.clone(),
                pool.name.clone(),
                format!("{}/{}", pool.current, pool.desired),
                pool.available.to_string(),
                pool.taint.map(|effect| format!("{effect:?}")).unwrap_or_default(),
                format!("{:?}", pool.access),
                pool.full_percent.map(|percent| bar(percent, pool.scarcest_resource.as_deref())).unwrap_or_default(),
                some_of(&pool.nodes),
            ]
        })
    });
    let mut text = table(["GROUP", "POOL", "SIZE", "AVAILABLE", "TAINT", "ACCESS", "FULL", "NODES"], rows);
    for group in report.groups.iter().filter(|group| group.reason != "Satisfied" || group.pools.is_empty()) {
        let note = output::printable(&format!("nag/{}: {}: {}", group.name, group.reason, group.message));
        text += &format!("{}\n", output::paint(output::Tone::Caution, note));
    }
    for (group, pool) in report.groups.iter().flat_map(|group| group.pools.iter().map(move |pool| (group, pool))) {
        for it in &pool.findings {
            let note = format!("{}/{}: {}: {}; {}", group.name, pool.name, it.reason, it.message, it.next);
            text += &format!("{}\n", output::paint(it.severity.into(), output::printable(&note)));
        }
    }
    text
}

fn render_nodes(report: &Nodes) -> String {
    if report.nodes.is_empty() {
        return "There is no node.\n".into();
    }
    let rows = report.nodes.iter().map(|node| {
        let pools = node.pools.iter().map(|(group, pool)| match node.pack_left.get(group) {
            Some(state) => format!("{group}/{pool} ({state})"),
            None => format!("{group}/{pool}"),
        });
        let pools: Vec<_> = node.protected.then(|| "(protected)".into()).into_iter().chain(pools).collect();
        let available = node.unavailable.map_or("yes".into(), |cause| cause.to_string());
        let zone = node.zone.clone().unwrap_or_default();
        [
            node.name.clone(),
            node.roles.join(","),
            zone,
            available,
            bar(node.full_percent, node.scarcest_resource.as_deref()),
            pools.join(", "),
        ]
    });
    let text = table(["NODE", "ROLE", "ZONE", "AVAILABLE", "FULL", "POOLS"], rows);
    let packing = report.nodes.iter().filter_map(|node| Some([node.name.clone(), node.packing.as_ref()?.to_string()]));
    match Vec::from_iter(packing) {
        none if none.is_empty() => text,
        rows => format!("{text}\n{}", table(["NODE", "PACKING"], rows)),
    }
}

fn render_occupants(report: &Occupants) -> String {
    if report.occupants.is_empty() {
        return "No pod is on a pool's node, or waits for one.\n".into();
    }
    let rows = report.occupants.iter().map(|it| {
        let [pods, daemons, waiting] = [it.pods, it.daemon_pods, it.waiting].map(|count| count.to_string());
        let (cpu, memory) = (format!("{}m", it.cpu_millis), format!("{}Mi", it.memory_mebibytes));
        [it.group.clone(), it.pool.clone(), it.namespace.clone(), pods, daemons, waiting, cpu, memory]
    });
    table(["GROUP", "POOL", "NAMESPACE", "PODS", "OF DAEMONSETS", "WAITING", "CPU", "MEMORY"], rows)
}
