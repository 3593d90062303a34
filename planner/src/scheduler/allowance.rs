//! How much of a server's time one namespace may have.

/// The steps that a plan takes at most for a namespace with this many pods to place. A step is a look at one node or pod,
/// so each pod may have two at every node of the largest cluster.
pub(crate) fn steps_for(pods: usize) -> usize {
    1_000_000 + 10_000 * pods
}
