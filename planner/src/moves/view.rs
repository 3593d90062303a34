//! All that a move is decided from.

use jiff::Timestamp;

use super::drain_log::DrainLog;
use crate::cluster::{ClusterState, DataAtRisk, Kind, Pod};
use crate::split::{Census, SplitMemory, SplitView};

#[derive(Clone, Copy)]
pub struct EvictionView<'a> {
    pub cluster: &'a ClusterState,
    /// Without it, the rules' status says which subsets are shunned.
    pub splits: Option<&'a SplitMemory>,
    /// The evictions that the webhook holds. Only the controller knows them.
    pub drains: Option<&'a DrainLog>,
    pub now: Timestamp,
}

impl<'a> EvictionView<'a> {
    pub fn new(cluster: &'a ClusterState, now: Timestamp) -> Self {
        Self { cluster, splits: None, drains: None, now }
    }

    /// Why the pod's replacement might not get the pod's data.
    pub(super) fn data_at_risk(&self, pod: &Pod) -> Option<DataAtRisk> {
        if self.cluster.lacks(Kind::PersistentVolumeClaim) {
            return pod.lasting_claims().first().map(|_| DataAtRisk::ClaimsUnreadable);
        }
        self.cluster.storage.risk_of_evicting(pod)
    }

    pub(crate) fn census(&self) -> Census {
        Census::new(SplitView { cluster: self.cluster, now: self.now }, self.splits)
    }
}
