//! `group report`

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use clap::Subcommand;
use jiff::Timestamp;
use serde::Serialize;
use valet_api::{Access, Mode, keys};
use valet_client::{Query, Resource};
use valet_planner::diagnose;
use valet_planner::nodes::{self, Group, Node, Snapshot, Workload};

use crate::definition::Definitions;
use crate::exit_status::ExitStatus;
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
}

#[derive(Serialize)]
struct Groups {
    groups: Vec<GroupRow>,
}

#[derive(Serialize)]
struct GroupRow {
    name: String,
    matched: u32,
    reason: String,
    message: String,
    pools: Vec<PoolRow>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PoolRow {
    name: String,
    desired: u32,
    current: u32,
    available: u32,
    taint: Option<String>,
    access: Access,
    /// The mean of its members'. `None` without members.
    full_percent: Option<u32>,
    nodes: Vec<String>,
}

#[derive(Serialize)]
struct Nodes {
    nodes: Vec<NodeRow>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeRow {
    name: String,
    roles: Vec<String>,
    zone: Option<String>,
    available: bool,
    protected: bool,
    full_percent: u32,
    /// From a group to the node's assignment in it.
    pools: BTreeMap<String, String>,
    /// From a group to the node's PackLeft state in it.
    pack_left: BTreeMap<String, String>,
}

impl GroupReport {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let cluster = global.connect().await?;
        let groups = Definitions::fetch_groups(&cluster).await?.stored_groups()?;
        let nodes: Vec<Node> = cluster.list(Query::all(Resource::NODES)).await?;
        match self {
            Self::Nags { names } => {
                let groups = pick(&groups, &names, "group", |group| &group.name)?;
                let pods = cluster.workload().await?;
                let groups = groups.into_iter().map(|group| group_row(group, &nodes, &pods)).collect();
                global.output.report(&Groups { groups }, render_groups)?;
            }
            Self::Nodes { names } => {
                let nodes = pick(&nodes, &names, "node", |node| &node.name)?;
                let pods = cluster.workload().await?;
                let nodes = nodes.into_iter().map(|node| node_row(node, &groups, &pods)).collect();
                global.output.report(&Nodes { nodes }, render_nodes)?;
            }
        }
        Ok(ExitStatus::Success)
    }
}

fn pick<'a, T>(all: &'a [T], names: &[String], noun: &str, name: fn(&T) -> &String) -> Result<Vec<&'a T>> {
    if let Some(missing) = names.iter().find(|wanted| !all.iter().any(|it| name(it) == *wanted)) {
        bail!("there is no {noun} {missing:?}");
    }
    Ok(all.iter().filter(|it| names.is_empty() || names.contains(name(it))).collect())
}

fn percent(ratio: f64) -> u32 {
    (ratio * 100.0).round() as u32
}

/// Counted from the nodes rather than read from the status, so that it is true while the controller is down.
fn group_row(group: &Group, nodes: &[Node], pods: &Workload) -> GroupRow {
    let plan = nodes::target(&Snapshot::new(nodes, [group], Some(pods)), Timestamp::now());
    let status = plan.groups.into_iter().next().map(|outcome| outcome.status).unwrap_or_default();
    let pools = group.spec.iter().flat_map(|spec| {
        let key = spec.key(&group.name);
        spec.all_assignments().zip(&status.assignments).map(move |(pool, size)| {
            let members: Vec<_> = nodes.iter().filter(|node| node.labels.get(&key) == Some(&pool.name)).collect();
            let total: f64 = members.iter().map(|node| pods.fullness(node).ratio()).sum();
            PoolRow {
                name: pool.name.clone(),
                desired: size.desired,
                current: size.current,
                available: size.available,
                taint: (pool.mode == Mode::LabelAndTaint).then(|| format!("{:?}", pool.taint_effect)),
                access: pool.access,
                full_percent: (!members.is_empty()).then(|| percent(total / members.len() as f64)),
                nodes: members.iter().map(|node| node.name.clone()).collect(),
            }
        })
    });
    let ready = status.conditions.iter().find(|condition| condition.type_ == "Ready");
    let (reason, message) = ready.map(|ready| (ready.reason.clone(), ready.message.clone())).unwrap_or_default();
    GroupRow { name: group.name.clone(), matched: status.num_matched, reason, message, pools: pools.collect() }
}

fn node_row(node: &Node, groups: &[Group], pods: &Workload) -> NodeRow {
    let under = |prefix: &'static str| {
        node.labels.iter().filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?.to_owned(), value.clone())))
    };
    let borrowed = groups.iter().filter_map(|group| {
        Some((group.name.clone(), node.labels.get(group.spec.as_ref()?.existing_label.as_ref()?)?.clone()))
    });
    NodeRow {
        name: node.name.clone(),
        roles: diagnose::roles(&node.labels).into_iter().map(Into::into).collect(),
        zone: diagnose::zone(&node.labels).map(Into::into),
        available: node.is_available(),
        protected: node.labels.get(keys::PROTECTED_NODE_LABEL).is_some_and(|value| value == "true"),
        full_percent: percent(pods.fullness(node).ratio()),
        pools: under(keys::ASSIGNMENT_PREFIX).chain(borrowed).collect(),
        pack_left: under(keys::PACK_LEFT_PREFIX).collect(),
    }
}

fn bar(percent: u32) -> String {
    const CELLS: usize = 10;
    let full = (percent.min(100) as usize * CELLS + 50) / 100;
    format!("{}{} {percent:>3}%", "█".repeat(full), "░".repeat(CELLS - full))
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
                pool.taint.clone().unwrap_or_default(),
                format!("{:?}", pool.access),
                pool.full_percent.map(bar).unwrap_or_default(),
                some_of(&pool.nodes),
            ]
        })
    });
    let mut text = table(["GROUP", "POOL", "SIZE", "AVAILABLE", "TAINT", "ACCESS", "FULL", "NODES"], rows);
    for group in report.groups.iter().filter(|group| group.reason != "Satisfied" || group.pools.is_empty()) {
        let note = output::printable(&format!("nag/{}: {}: {}", group.name, group.reason, group.message));
        text += &format!("{}\n", output::paint(output::Tone::Caution, note));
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
        let available = if node.available { "yes" } else { "no" };
        let zone = node.zone.clone().unwrap_or_default();
        [node.name.clone(), node.roles.join(","), zone, available.into(), bar(node.full_percent), pools.join(", ")]
    });
    table(["NODE", "ROLE", "ZONE", "AVAILABLE", "FULL", "POOLS"], rows)
}
