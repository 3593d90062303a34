//! One model of kube-scheduler's default filters, for all that asks "where can this pod go?".
//!
//! A [`Simulation`] is a cluster that can be forked, changed and thrown away. [`Filters`] gives its [`Verdict`] on one pod
//! for each node, and `filters/` has a file for each of the scheduler's plugins, under its name. [`Fit`] is the part that
//! needs no cluster: whether a node's labels and taints allow a pod. `ranking` orders the nodes that fit, roughly
//! as the scheduler would.
//!
//! `tests/tests/scheduler` holds the model against the real scheduler, on drawn clusters.

mod allowance;
mod failure;
mod filters;
mod fit;
mod node_info;
mod node_shapes;
mod placed_pods;
mod pod_selector;
mod preemption;
mod ranking;
mod simulation;
mod spread;
mod start;
mod verdict;

pub(crate) use allowance::steps_for;
pub use failure::{ClaimProblem, FilterFailure};
pub use filters::Filters;
pub use fit::Fit;
pub use node_info::NodeId;
pub(crate) use node_info::NodeInfo;
pub(crate) use node_shapes::{NodeShapes, Sample, Shapes};
pub(crate) use ranking::{Liking, Rank, Ranking};
pub use simulation::Simulation;
pub(crate) use simulation::Taken;
pub(crate) use spread::{Skew, Spread};
pub use verdict::{NoFit, Unknown, Verdict};
