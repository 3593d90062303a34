//! Each group's pools, and each node's.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use valet_api::keys;
use valet_api::v1alpha1::{Access, GroupStatus, Mode, TaintEffect};

use crate::catalog::{Catalog, Group};
use crate::cluster;
use crate::cluster::{ClusterState, Node, Pods};
use crate::k8s::{Scarcest, condition};
use crate::moves::PackingOutcome;
use crate::pools::{GroupPlan, Snapshot, plan_unpaced};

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
    /// Of its members together, by their scarcest resource. `None` without members.
    pub full_percent: Option<u32>,
    pub scarcest_resource: Option<String>,
    pub nodes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRow {
    pub name: String,
    pub roles: Vec<String>,
    pub zone: Option<String>,
    pub available: bool,
    pub protected: bool,
    /// By its scarcest resource.
    pub full_percent: u32,
    pub scarcest_resource: Option<String>,
    /// From a group to the node's assignment in it.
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
            let key = spec.key(&group.name);
            spec.all_assignments().zip(&status.assignments).map(move |(pool, size)| {
                let members: Vec<_> = nodes.iter().filter(|node| node.label(&key) == Some(&pool.name)).collect();
                let scarcest = pods.scarcest(members.iter().map(|node| node.as_ref()));
                PoolRow {
                    name: pool.name.clone(),
                    desired: size.desired,
                    current: size.current,
                    available: size.available,
                    taint: (pool.mode == Mode::LabelAndTaint).then_some(pool.taint_effect),
                    access: pool.access,
                    full_percent: (!members.is_empty()).then(|| percent(&scarcest)),
                    scarcest_resource: scarcest.map(|it| it.resource),
                    nodes: members.iter().map(|node| node.name.clone()).collect(),
                }
            })
        });
        let (reason, message) = condition::ready(&status.conditions);
        Self { name: group.name.to_string(), matched: status.num_matched, reason, message, pools: pools.collect() }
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
