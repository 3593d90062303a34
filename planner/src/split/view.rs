//! What a split is decided from.

use jiff::Timestamp;

use crate::cluster::ClusterState;

#[derive(Clone, Copy)]
pub struct SplitView<'a> {
    pub cluster: &'a ClusterState,
    pub now: Timestamp,
}
