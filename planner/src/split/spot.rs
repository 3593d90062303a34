//! Where in its split a pod is to go.

use crate::k8s::Requirement;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Spot {
    pub subset: usize,
    /// A node of it that the pod fits, and that keeps its workload's spread.
    pub node: Option<String>,
    /// For each hard spread constraint, the domains that are not for this pod.
    pub avoided: Vec<Requirement>,
}

impl Spot {
    pub fn anywhere_in(subset: usize) -> Self {
        Self { subset, node: None, avoided: Vec::new() }
    }
}
