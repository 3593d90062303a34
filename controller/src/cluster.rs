//! What the leader knows of the cluster.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use valet_client::{AssumeCache, Client, Query, Resource};
use valet_planner::nodes::{self, Group, Node, Plan, Snapshot};

use crate::{pods::Pods, requeue::Requeue};

/// Long enough to take several changes of one `kubectl apply` together.
const CHANGE_DELAY: Duration = Duration::from_millis(20);
const POD_CHURN_DELAY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Cluster {
    pub nodes: AssumeCache<Node>,
    pub groups: AssumeCache<Group>,
    pub pods: Pods,
    pub replan: Requeue,
    pub recheck_rules: Requeue,
    /// How long the last plan took. Delays grow with it, so that churn cannot keep a large cluster's leader planning.
    pub plan_time: Cell<Duration>,
}

impl Cluster {
    pub async fn follow(&self, client: &Client) {
        let changed = || self.replan.within(CHANGE_DELAY.max(self.plan_time.get()));
        tokio::join!(
            self.nodes.follow(client.watch(Query::all(Resource::NODES)), changed),
            self.groups.follow(client.watch(Query::all(Resource::GROUPS)), || {
                changed();
                self.recheck_rules.within(CHANGE_DELAY);
            }),
            self.pods.follow(client, || self.replan.within(POD_CHURN_DELAY.max(10 * self.plan_time.get()))),
        );
    }

    pub fn is_loaded(&self) -> bool {
        self.nodes.read().is_loaded() && self.groups.read().is_loaded()
    }

    /// A group without its finalizer is left out: if it were deleted, its labels and taints would stay on the nodes.
    pub fn plan(&self, now: Timestamp) -> Plan {
        let (nodes, groups, pods) = (self.nodes.read(), self.groups.read(), self.pods.workload());
        let groups = groups.iter().map(|(_, group)| group).filter(|group| group.finalizers_to_hold().is_none());
        nodes::plan(&Snapshot::new(nodes.iter().map(|(_, node)| node), groups, pods.as_deref()), now)
    }
}
