//! How to have a workload's pods made anew.

use crate::k8s::Workload;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Restart {
    /// `kubectl rollout restart`.
    Rollout,
    /// Delete the pods, and their controller replaces them.
    DeletePods,
    /// Delete the pod and apply it again, since nothing recreates it.
    DeleteAndApply,
}

impl Restart {
    pub fn of(workload: &Workload, has_unscheduled_pod: bool) -> Self {
        match workload.kind.as_str() {
            "Pod" => Self::DeleteAndApply,
            // A StatefulSet's rollout waits for a Pending pod for ever.
            "StatefulSet" if has_unscheduled_pod => Self::DeletePods,
            _ if workload.rolls_out => Self::Rollout,
            _ => Self::DeletePods,
        }
    }
}
