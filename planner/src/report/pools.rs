//! Each group's pools, and each node's.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use valet_api::keys;
use valet_api::v1alpha1::{Access, Assignment, AssignmentStatus, GroupStatus, Mode, TaintEffect};

use crate::catalog::{Catalog, Group, Pool};
use crate::cluster;
use crate::cluster::{ClusterState, Node, Pods, Unavailable};
use crate::finding::{Finding, Severity};
use crate::k8s::{Resources, Scarcest, condition};
use crate::moves::PackingOutcome;
use crate::pools::{GroupPlan, Snapshot, plan_unpaced};
use crate::text::count;

/// From this share of its scarcest resource, a pool counts as full.
const FULL_PERCENT: u32 = 90;

#[derive(Clone, Debug, Serialize)]
pub struct GroupRow {
    pub name: String,
    pub matched: u32,
    /// Of its Ready condition.
    pub reason: String,
    pub message: String,
    pub pools: Vec<PoolRow>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolRow {
    pub name: String,
    pub desired: u32,
    pub current: u32,
    pub available: u32,
    pub taint: Option<TaintEffect>,
    pub access: Access,
    /// Of its available members together, by their scarcest resource. `None` without members, and 100 if none is available.
    pub full_percent: Option<u32>,
    pub scarcest_resource: Option<String>,
    pub nodes: Vec<String>,
    /// How many members are not available, for each cause.
    pub unavailable: BTreeMap<Unavailable, u32>,
    /// What its members together lack of its `capacityDesired`.
    pub lacks: Resources,
    /// The gravest first.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRow {
    pub name: String,
    pub roles: Vec<String>,
    pub zone: Option<String>,
    pub available: bool,
    pub unavailable: Option<Unavailable>,
    pub protected: bool,
    /// By its scarcest resource.
    pub full_percent: u32,
    pub scarcest_resource: Option<String>,
    /// From a group to the node's pool in it.
    pub pools: BTreeMap<String, String>,
    /// From a group to the node's PackLeft state in it.
    pub pack_left: BTreeMap<String, String>,
    /// It depends on every pod and policy: see [`packing_outcomes`](crate::moves::packing_outcomes).
    pub packing: Option<PackingOutcome>,
}

impl GroupRow {
    /// Counted from the nodes rather than read from the status, so that it is true while the controller is down.
    pub fn all(cluster: &ClusterState, now: Timestamp) -> Vec<Self> {
        let planned = plan_unpaced(&Snapshot::new(cluster), now).groups;
        let row =
            |(group, planned): (&Group, GroupPlan)| Self::new(group, &planned.status, &cluster.nodes, &cluster.pods);
        cluster.catalog.groups().zip(planned).map(row).collect()
    }

    fn new(group: &Group, status: &GroupStatus, nodes: &[Arc<Node>], pods: &Pods) -> Self {
        let pools = group.spec.iter().flat_map(|spec| {
            let (key, compiled) = (spec.key(&group.name), group.layout.all_pools());
            spec.all_assignments().zip(compiled).zip(&status.assignments).map(move |((written, pool), size)| {
                let members = nodes.iter().map(Arc::as_ref).filter(|node| node.label(&key) == Some(&pool.name));
                PoolRow::new((written, pool, size), &Vec::from_iter(members), pods)
            })
        });
        let (reason, message) = condition::ready(&status.conditions);
        Self { name: group.name.to_string(), matched: status.num_matched, reason, message, pools: pools.collect() }
    }

    /// What its Ready condition says, unless that is that all is well.
    pub fn finding(&self) -> Option<Finding> {
        group_finding(&self.reason, &self.message)
    }
}

pub(super) fn group_finding(reason: &str, message: &str) -> Option<Finding> {
    let (severity, next) = match reason {
        "Satisfied" => return None,
        "Moving" => (Severity::Info, "wait; a node that waits for its pods is freed by a policy, or by valetctl evict"),
        "Paused" => (Severity::Warning, "remove spec.paused"),
        "NotEnoughNodes" => (Severity::Warning, "add nodes that the group selects, or ask for less"),
        "Autoscaled" => (Severity::Warning, "take one of those remedies"),
        _ => (Severity::Critical, "correct the group"),
    };
    Some(Finding::new(severity, reason, message, next))
}

impl PoolRow {
    fn new((written, pool, size): (&Assignment, &Pool, &AssignmentStatus), members: &[&Node], pods: &Pods) -> Self {
        let (mut unavailable, mut lacks) = (BTreeMap::new(), pool.capacity.clone());
        members.iter().filter_map(|node| node.unavailable()).for_each(|it| *unavailable.entry(it).or_default() += 1);
        members.iter().for_each(|node| lacks.subtract(&node.allocatable));
        let available = Vec::from_iter(members.iter().copied().filter(|node| node.is_available()));
        let scarcest = pods.scarcest(available.iter().copied());
        let mut row = Self {
            name: pool.name.clone(),
            desired: size.desired,
            current: size.current,
            available: size.available,
            taint: (written.mode == Mode::LabelAndTaint).then_some(written.taint_effect),
            access: written.access,
            full_percent: (!members.is_empty()).then(|| if available.is_empty() { 100 } else { percent(&scarcest) }),
            scarcest_resource: scarcest.map(|it| it.resource),
            nodes: members.iter().map(|node| node.name.clone()).collect(),
            unavailable,
            lacks: lacks.iter().filter(|(_, amount)| amount.is_positive() && members.len() < pool.max).collect(),
            findings: Vec::new(),
        };
        // An elastic pool is meant to be full, until it can grow no more.
        let may_grow = pool.idle_limit.is_some() && members.len() < pool.max;
        row.findings.extend(row.fullness(&available, pods).filter(|_| !may_grow).into_iter().chain(row.outage()));
        row.findings.sort();
        row
    }

    fn fullness(&self, available: &[&Node], pods: &Pods) -> Option<Finding> {
        let has_place = |node: &&Node| pods.on(node).free_of(node).get("pods").is_positive();
        let message = match (self.full_percent?, &self.scarcest_resource) {
            (percent @ FULL_PERCENT.., Some(resource)) => {
                format!("{percent}% of its available {resource} is requested")
            }
            (_, Some(_)) if !available.iter().any(has_place) => "its available members take no further pod".into(),
            _ => return None,
        };
        Some(Finding::new(Severity::Warning, "Full", message, "give the pool more nodes, or move pods out of it"))
    }

    fn outage(&self) -> Option<Finding> {
        let causes = Vec::from_iter(self.unavailable.iter().map(|(cause, nodes)| format!("{nodes} {cause}")));
        let message = format!("of its {}: {}", count(self.nodes.len(), "member"), causes.join(", "));
        let is_down = self.unavailable.values().sum::<u32>() as usize == self.nodes.len();
        let severity = if is_down { Severity::Critical } else { Severity::Warning };
        let next = "bring them back, or add nodes that can take their places";
        (!causes.is_empty()).then(|| Finding::new(severity, "Unavailable", message, next))
    }
}

impl NodeRow {
    pub fn new(node: &Node, catalog: &Catalog, pods: &Pods) -> Self {
        let under = |prefix: &'static str| {
            node.labels
                .iter()
                .filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?.to_owned(), value.clone())))
        };
        let existing =
            catalog.groups().filter_map(|it| Some((it.name.to_string(), node.label(it.existing_label()?)?.into())));
        let scarcest = pods.scarcest([node]);
        Self {
            name: node.name.clone(),
            roles: cluster::roles(&node.labels).into_iter().map(Into::into).collect(),
            zone: cluster::zone(&node.labels).map(Into::into),
            available: node.is_available(),
            unavailable: node.unavailable(),
            protected: node.label(keys::PROTECTED_NODE_LABEL) == Some("true"),
            full_percent: percent(&scarcest),
            scarcest_resource: scarcest.map(|it| it.resource),
            pools: under(keys::ASSIGNMENT_PREFIX).chain(existing).collect(),
            pack_left: under(keys::PACK_LEFT_PREFIX).collect(),
            packing: None,
        }
    }
}

fn percent(scarcest: &Option<Scarcest>) -> u32 {
    scarcest.as_ref().map_or(0, |it| (it.fullness.ratio() * 100.0).round() as u32)
}
