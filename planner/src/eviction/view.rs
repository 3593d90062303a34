//! All that a move is decided from.

use jiff::Timestamp;

use crate::drift::ClusterView;
use crate::k8s::{ClusterUsage, DisruptionBudget, Pod, Volumes};

#[derive(Clone, Copy)]
pub struct EvictionView<'a> {
    pub cluster: ClusterView<'a>,
    pub pods: &'a [&'a Pod],
    /// Of the same pods.
    pub usage: &'a ClusterUsage,
    pub volumes: &'a Volumes,
    /// `None` if they could not be read.
    pub budgets: Option<&'a [DisruptionBudget]>,
    pub now: Timestamp,
}
