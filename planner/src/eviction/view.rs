//! All that a move is decided from.

use std::sync::Arc;

use jiff::Timestamp;

use crate::drift::ClusterView;
use crate::k8s::{Claims, ClusterUsage, DataAtRisk, DisruptionBudget, Pod, Volumes};
use crate::split::{Census, SplitMemory, SplitView};

#[derive(Clone, Copy)]
pub struct EvictionView<'a> {
    pub cluster: ClusterView<'a>,
    pub pods: &'a [&'a Pod],
    /// Of the same pods.
    pub usage: &'a ClusterUsage,
    pub volumes: &'a Volumes,
    /// `None` if they could not be read.
    pub claims: Option<&'a Claims>,
    /// `None` if they could not be read.
    pub budgets: Option<&'a [DisruptionBudget]>,
    /// Without it, the rules' status says which subsets are shunned.
    pub splits: Option<&'a SplitMemory>,
    pub now: Timestamp,
}

impl EvictionView<'_> {
    /// Why the pod's replacement might not get the pod's data.
    pub(super) fn data_at_risk(&self, pod: &Pod) -> Option<DataAtRisk> {
        let Some(claims) = self.claims else {
            return pod.has_lasting_claims().then_some(DataAtRisk::ClaimsUnreadable);
        };
        claims.risk_of_evicting(pod).or_else(|| {
            let volume = self.volumes.deleted(pod.lasting_claims()).filter(|_| pod.node.is_some())?;
            Some(DataAtRisk::VolumeDeleted(volume.name.to_string()))
        })
    }

    pub(crate) fn census(&self) -> Census {
        let Self { cluster, volumes, now, .. } = *self;
        let view = SplitView {
            catalog: cluster.catalog,
            nodes: &Vec::from_iter(cluster.nodes.iter().map(Arc::as_ref)),
            volumes,
            now,
        };
        Census::new(view, cluster.namespaces, self.pods, self.splits)
    }
}
