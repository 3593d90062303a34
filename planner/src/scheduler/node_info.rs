//! A node with its pods.

use std::borrow::Cow;

use crate::cluster::{Node, NodePods};

/// A node's position among those that a simulation began with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(crate) usize);

/// It borrows from the cluster whatever the simulation has not changed.
#[derive(Clone)]
pub(crate) struct NodeInfo<'a> {
    pub id: NodeId,
    pub node: Cow<'a, Node>,
    pub pods: Cow<'a, NodePods>,
}
