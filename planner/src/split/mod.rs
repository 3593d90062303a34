//! Which subset each pod of a split workload goes to: a namespace's pods in, writes to pods out.
//!
//! The webhook has required the union of the subsets, and gated the pod. `class` finds the split of a class of pods,
//! `census` counts each owner's pods by subset, and `slots` is the sequence that they fill. `gates` gives each gated pod its
//! subset, which the `placer` may change for a workload's spread or its rollout. `fallback` moves on from a subset whose pods stay
//! unschedulable. The pods are the only record of a split: a `SplitMemory` holds just times, and writes that the watch has yet
//! to bring.

mod census;
mod class;
mod fallback;
mod gates;
mod memory;
mod numbering;
mod owner_pods;
mod placer;
mod planning;
mod rollout;
mod shuns;
mod slots;
mod spot;
mod spreading;
mod status;
mod stranded;
mod subsets;
mod surplus;
mod view;
mod write;

pub(crate) use census::{Census, OwnerSplit};
pub use memory::SplitMemory;
pub use owner_pods::{SplitShares, SubsetShare};
pub use planning::{Depth, SplitPlan, plan};
pub(crate) use status::SPREAD_WINS;
pub use status::SplitReport;
pub(crate) use subsets::Subsets;
pub use view::SplitView;
pub use write::{PodWrite, WriteFailure};
