//! Plans for all policies at once, so that they count each other's moves.

use super::memory::EvictionMemory;
use super::plan::EvictionPlan;
use super::planner::Planner;
use super::policy::Policy;
use super::view::EvictionView;
use crate::catalog::Registration;
use crate::cluster::Pod;

/// `policies` are in the order in which they decide. Only the pods that are `wanted` are looked at.
pub fn plan(
    view: EvictionView,
    policies: &[&Policy],
    wanted: &dyn Fn(&Pod) -> bool,
    webhook: &Result<Registration, String>,
    memory: &mut EvictionMemory,
) -> EvictionPlan {
    memory.next_plan(view.now);
    let mut planner = Planner::new(view, webhook, memory);
    policies.iter().for_each(|policy| planner.follow(policy));
    // Somebody waits for these, so they have the first pick of the room.
    planner.answer_drains();
    planner.find_misplaced(wanted);
    planner.find_gains(policies);
    (0..policies.len()).for_each(|run| planner.take_turns(run));
    planner.finish()
}
