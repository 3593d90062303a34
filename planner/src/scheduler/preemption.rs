//! Whether the scheduler would make room for a pod by deleting others.

use super::fit::Fit;
use super::simulation::Simulation;
use super::verdict::NoFit;
use crate::cluster::Pod;

impl Simulation<'_> {
    /// For a pod that fits no node as they are. Pods of negative priority are there to be preempted, and do not count.
    pub(crate) fn would_preempt(&self, pod: &Pod) -> bool {
        if pod.class.never_preempts || pod.class.priority <= 0 {
            return false;
        }
        let (mut emptied, mut has_victims) = (self.fork(), false);
        let allowed = self.nodes().filter(|(_, node)| Fit::new(&pod.class.spec).fits(node));
        for info in allowed.filter_map(|(id, _)| self.info(id)) {
            self.count_steps(1 + info.pods.bound.len());
            for victim in info.pods.bound.iter().filter(|other| other.class.priority < pod.class.priority) {
                emptied.remove(victim);
                has_victims |= victim.class.priority >= 0;
            }
        }
        has_victims && emptied.find(pod) != Err(NoFit::Fails)
    }
}
