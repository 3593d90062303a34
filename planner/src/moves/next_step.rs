//! What would let a blocked pod be moved.

use valet_api::v1alpha1::MoveFailure;

use super::blocker::{Blocker, NoSurge};
use crate::cluster::DataAtRisk;

impl Blocker {
    pub fn next_step(&self) -> String {
        let text = match self {
            Self::NoPolicy => "create a policy that lists the reason under moveFor",
            Self::OnlyAudited => "set action: Evict on that policy",
            Self::BarePod => "delete it and apply it again when it may be down",
            Self::DaemonSet => "in spec.template, keep it off those nodes, or tolerate their taint",
            Self::SystemCritical | Self::NotJudged => "move it by hand, when it may be down",
            Self::NotIncluded(inclusion) => return format!("include: [{inclusion:?}] moves it"),
            Self::JobWouldFail => "let it finish, or raise spec.backoffLimit",
            Self::DataAtRisk(DataAtRisk::ClaimsUnreadable) => "ask for the right to list them",
            Self::DataAtRisk(_) => "save its data before you move it",
            Self::OutOfScope(_) => "bring it into the webhook's scope, or have the rule leave it out",
            Self::WebhookUnavailable(_) => "check that valet-webhook runs",
            Self::Refused(_) => "mend the rule or the template",
            Self::RefusedInDryRun(_) | Self::Stopped(MoveFailure::Refused, _) => "mend what that answer names",
            Self::WouldReturn => "remove that from spec.template",
            Self::WouldPreempt => "add nodes, or give it a PriorityClass with preemptionPolicy: Never",
            Self::NoNode { .. } => "valetctl drift says why",
            Self::Volume { .. } => "give its pool a node that reaches the volume",
            Self::Claim(_) => "mend that first, or move it by hand when it may be down",
            Self::Unknown(_) => "requireRoom: false tries one pod",
            Self::EmptyPool(_) | Self::EmptySubset(_) | Self::NoRoom => {
                "add nodes, or if the pool autoscales, set requireRoom: false"
            }
            Self::NoRoomInSpread | Self::NoRoomElsewhere | Self::BudgetSpent(_) => "add nodes",
            Self::Shunned(_) => "wait, or edit the rule to have it tried at once",
            Self::NoBudget => "give it a PodDisruptionBudget",
            Self::SeveralBudgets => "narrow their spec.selector",
            Self::BudgetForGood(_) => "loosen it or add a replica",
            Self::SingleReplica(NoSurge::Skipped) => "change singleReplica: Skip in the policy",
            Self::SingleReplica(_) => "singleReplica: Evict accepts an outage",
            Self::UnknownOwner => "check that its controller exists",
            Self::RollingOut => "wait for the rollout to end",
            Self::Budget(_) | Self::NotWhole => "wait until its pods are Ready, or find out why they are not",
            Self::Stopped(MoveFailure::EvictionRefused, _) | Self::EvictionRefused(_) => {
                "see who refuses evictions; valet asks again"
            }
            Self::Stopped(..) => "mend the cause; valet tries again, and at once if the policy is edited",
            Self::Halted => "mend those workloads, or edit the policy to go on",
            Self::OutsideWindow => "wait for the window, or run valetctl evict",
        };
        text.to_owned()
    }
}
