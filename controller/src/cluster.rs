//! What the leader knows of the cluster.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use valet_api::NodeAssignmentGroup;
use valet_planner::nodes::{self, Group, Node, Plan, Snapshot};
use valet_runtime::{Runtime, watch::Source};

use crate::{alarm::Alarm, mirror::Mirror, pods::Pods};

/// Long enough to take several changes of one `kubectl apply` together.
const CHANGE_DELAY: Duration = Duration::from_millis(20);
const POD_CHURN_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Cluster {
    pub nodes: Mirror<Node>,
    pub groups: Mirror<Group>,
    pub pods: Pods,
    pub replan: Alarm,
    pub recheck_rules: Alarm,
    /// How long the last plan took. Delays grow with it, so that churn cannot keep a large cluster's leader planning.
    pub plan_time: Cell<Duration>,
}

impl Cluster {
    pub async fn follow(&self, runtime: &Runtime) {
        let changed = || self.replan.ring_within(CHANGE_DELAY.max(self.plan_time.get()));
        tokio::join!(
            self.nodes.follow(runtime.watch(Source::all::<core::Node>()), changed),
            self.groups.follow(runtime.watch(Source::all::<NodeAssignmentGroup>()), || {
                changed();
                self.recheck_rules.ring_within(CHANGE_DELAY);
            }),
            self.pods.follow(runtime, || self.replan.ring_within(POD_CHURN_DELAY.max(10 * self.plan_time.get()))),
        );
    }

    pub fn is_loaded(&self) -> bool {
        self.nodes.read().is_loaded() && self.groups.read().is_loaded()
    }

    /// A group without its finalizer is left out: deleting it would strand whatever was written for it.
    pub fn plan(&self, now: Timestamp) -> Plan {
        let (nodes, groups, pods) = (self.nodes.read(), self.groups.read(), self.pods.workload());
        let groups = groups.iter().map(|(_, group)| group).filter(|group| group.finalizers_to_hold().is_none());
        nodes::plan(&Snapshot::new(nodes.iter().map(|(_, node)| node), groups, pods.as_deref()), now)
    }
}
