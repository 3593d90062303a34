//! Why a pod is not moved.

use std::fmt;

use valet_api::v1alpha1::{Inclusion, MoveFailure, PodMove};

use crate::admission::Refusal;
use crate::catalog::Skip;
use crate::cluster::DataAtRisk;
use crate::scheduler::{FilterFailure, Unknown};

#[derive(Clone, Debug, PartialEq)]
pub enum Blocker {
    /// None that lists the reason selects the pod.
    NoPolicy,
    /// Its policy only audits, and that of another pod on its node does not.
    OnlyAudited,
    BarePod,
    DaemonSet,
    SystemCritical,
    NotIncluded(Inclusion),
    JobWouldFail,
    DataAtRisk(DataAtRisk),
    /// `None` if the webhook's selectors leave the pod out, though its recorded scope does not.
    OutOfScope(Option<Skip>),
    WebhookUnavailable(String),
    Refused(Refusal),
    /// With the API server's answer to a dry run.
    RefusedInDryRun(String),
    WouldReturn,
    WouldPreempt,
    /// No node has the labels, or only with a taint. `by_valet`: without rules and pools some node would do.
    NoNode {
        by_valet: bool,
    },
    /// No node that would do can reach this volume.
    Volume {
        name: String,
        by_valet: bool,
    },
    /// A claim keeps it off the nodes that would do.
    Claim(Box<FilterFailure>),
    /// No node is sure to take it, and some may.
    Unknown(Unknown),
    /// It needs a pool of this group with `existingLabel`, which an autoscaler may fill.
    EmptyPool(String),
    /// Its replacement would be sent to this subset, where no node would do. An autoscaler may add one.
    EmptySubset(String),
    /// It belongs in this subset, which its workload has fallen back from.
    Shunned(String),
    /// The nodes that would do are full, unavailable, or closed to it by other pods.
    NoRoom,
    /// Only nodes that would harm the workload's spread have room.
    NoRoomInSpread,
    /// None of the nodes that a move would gain by has room.
    NoRoomElsewhere,
    NoBudget,
    SeveralBudgets,
    Budget(String),
    /// It would allow none even if all its pods were Ready.
    BudgetForGood(String),
    /// By evicted pods whose replacements would get no node.
    BudgetSpent(String),
    SingleReplica(NoSurge),
    UnknownOwner,
    RollingOut,
    NotWhole,
    /// With what the API server or the scheduler said.
    Stopped(MoveFailure, Option<String>),
    Halted,
    OutsideWindow,
    /// With the API server's answer.
    EvictionRefused(String),
    NotJudged,
}

/// Why a pod's replacement cannot start before the pod goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoSurge {
    Skipped,
    NoDeployment,
    Strategy,
    Claim,
    Room,
    Quota,
}

impl Blocker {
    pub(super) fn stopped_by(failed: &PodMove) -> Self {
        Self::Stopped(failed.failure.unwrap_or(MoveFailure::NotReady), failed.message.clone())
    }

    /// In one word, for a status and a metric.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoPolicy | Self::OnlyAudited => "NoPolicy",
            Self::BarePod => "BarePod",
            Self::DaemonSet => "DaemonSet",
            Self::SystemCritical => "SystemCritical",
            Self::NotIncluded(Inclusion::Jobs) => "Job",
            Self::NotIncluded(Inclusion::LocalStorage) => "LocalStorage",
            Self::NotIncluded(_) => "OptedOut",
            Self::JobWouldFail => "JobWouldFail",
            Self::OutOfScope(_) => "OutOfScope",
            Self::WebhookUnavailable(_) => "WebhookUnavailable",
            Self::Refused(_) | Self::RefusedInDryRun(_) => "ReplacementRefused",
            Self::WouldPreempt => "WouldPreempt",
            Self::WouldReturn => "WouldReturn",
            Self::NoNode { .. } => "NoNode",
            Self::Volume { .. } | Self::DataAtRisk(_) | Self::Claim(_) => "Volume",
            Self::Unknown(_) => "Unknown",
            Self::EmptyPool(_) => "EmptyPool",
            Self::EmptySubset(_) => "EmptySubset",
            Self::Shunned(_) => "Shunned",
            Self::NoRoom | Self::NoRoomInSpread | Self::NoRoomElsewhere => "NoRoom",
            Self::NoBudget => "NoBudget",
            Self::SeveralBudgets => "SeveralBudgets",
            Self::Budget(_) | Self::BudgetForGood(_) | Self::BudgetSpent(_) => "DisruptionBudget",
            Self::SingleReplica(_) => "SingleReplica",
            Self::UnknownOwner => "UnknownOwner",
            Self::RollingOut => "RollingOut",
            Self::NotWhole => "NotWhole",
            Self::Stopped(MoveFailure::EvictionRefused, _) => "EvictionRefused",
            Self::Stopped(..) => "Stopped",
            Self::Halted => "Halted",
            Self::OutsideWindow => "OutsideWindow",
            Self::EvictionRefused(_) => "EvictionRefused",
            Self::NotJudged => "NotJudged",
        }
    }

    /// Whether valet's rules leave the replacement no node, however much room there may be.
    pub fn is_valets_dead_end(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::NoNode { by_valet: true } | Self::Volume { by_valet: true, .. })
    }

    /// Whether an autoscaler may end it.
    pub fn is_lack_of_room(&self) -> bool {
        matches!(self, Self::NoRoom | Self::EmptyPool(_) | Self::EmptySubset(_))
    }

    /// Whether `requireRoom: false` lets one pod find out.
    pub fn may_be_tried(&self) -> bool {
        self.is_lack_of_room() || matches!(self, Self::Unknown(_))
    }

    /// Whether it tends to end by itself.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Budget(_) | Self::RollingOut | Self::NotWhole | Self::EvictionRefused(_))
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::NoPolicy => "no policy moves it for this reason",
            Self::OnlyAudited => "its policy only audits",
            Self::BarePod => "nothing would recreate the pod",
            Self::DaemonSet => "a DaemonSet's pod belongs to its node",
            Self::SystemCritical => "the pod is system-critical",
            Self::NotIncluded(Inclusion::Jobs) => "a Job's pod would lose its work, and count as a failure",
            Self::NotIncluded(Inclusion::LocalStorage) => "the pod would lose what it keeps on its node's disk",
            Self::NotIncluded(_) => "the pod is marked as not to be evicted",
            Self::JobWouldFail => "one more failed pod would fail the Job, and an evicted pod counts as one",
            Self::DataAtRisk(risk) => return risk.fmt(f),
            Self::OutOfScope(Some(why)) => {
                return write!(f, "the webhook is not called for the {}: {why}", why.subject());
            }
            Self::OutOfScope(None) => "the webhook's selectors leave the pod out",
            Self::WebhookUnavailable(why) => why,
            Self::Refused(refusal) => return write!(f, "a replacement would be refused: {refusal}"),
            Self::RefusedInDryRun(answer) => return write!(f, "the API server would refuse a replacement: {answer}"),
            Self::WouldReturn => {
                "a replacement could come back to the same node, by its nodeName, a toleration or another webhook"
            }
            Self::WouldPreempt => "a replacement would preempt a running pod",
            Self::NoRoomElsewhere => "no node where it would be better off has room for it",
            Self::NoRoomInSpread => "no node with room for a replacement would keep the workload's spread",
            Self::BudgetForGood(name) => {
                return write!(f, "the PodDisruptionBudget {name} allows no disruption, even with every pod Ready");
            }
            Self::BudgetSpent(name) => {
                return write!(f, "the PodDisruptionBudget {name} would wait for replacements that have no node");
            }
            Self::NoNode { .. } => "a replacement would fit no node",
            Self::Volume { name, .. } => {
                return write!(f, "no node that a replacement may use can reach its volume {name}");
            }
            Self::Claim(failure) => return write!(f, "a replacement could not start on another node: {failure}"),
            Self::Unknown(unknown) => return write!(f, "valet cannot tell whether a replacement would fit: {unknown}"),
            Self::EmptyPool(group) => return write!(f, "a replacement needs a pool of nag/{group} that has no node"),
            Self::EmptySubset(name) => return write!(f, "a replacement would fit no node of its subset {name}"),
            Self::Shunned(name) => {
                return write!(f, "the workload shuns the subset {name} until its retrySeconds are over");
            }
            Self::NoRoom => "no node that a replacement may use can take it now",
            Self::NoBudget => "valet does not know the pod's controller, and no PodDisruptionBudget selects the pod",
            Self::SeveralBudgets => "several PodDisruptionBudgets select the pod, so the Eviction API refuses it",
            Self::Budget(name) => return write!(f, "the PodDisruptionBudget {name} allows no disruption now"),
            Self::SingleReplica(why) => return write!(f, "it is the only replica, and {why}"),
            Self::UnknownOwner => "the pod's controller is gone, or cannot be read",
            Self::RollingOut => "the workload is rolling out, or has pods of an older template",
            Self::NotWhole => "the workload is short of Ready pods",
            Self::Stopped(failure, None) => describe(*failure),
            Self::Stopped(failure, Some(words)) => return write!(f, "{}: {words}", describe(*failure)),
            Self::Halted => "too many moves have failed",
            Self::OutsideWindow => "no window is open",
            Self::EvictionRefused(answer) => return write!(f, "the API server refused the move: {answer}"),
            Self::NotJudged => "the pod, or its namespace's pods and rules together, are too large to judge",
        };
        f.write_str(text)
    }
}

fn describe(failure: MoveFailure) -> &'static str {
    match failure {
        MoveFailure::NotReady => "a replacement did not get Ready in time",
        MoveFailure::MisplacedAgain => {
            "a replacement was misplaced too: it came back to a leaving node, or another webhook undoes what valet adds"
        }
        MoveFailure::NoBetter => "a replacement ended where its move began",
        MoveFailure::Refused => "no replacement could be created",
        MoveFailure::Unschedulable => "the scheduler found no node for a replacement",
        MoveFailure::EvictionRefused => "the old pod could not be evicted",
    }
}

impl fmt::Display for NoSurge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Skipped => "those are skipped",
            Self::NoDeployment => "only a Deployment can start a new pod first",
            Self::Strategy => "spec.strategy stops the old pod before the new one is Ready",
            Self::Claim => "a new pod could not share its ReadWriteOnce claim",
            Self::Room => "a new pod would have no node while the old one runs",
            Self::Quota => "a quota leaves no room for a new pod while the old one runs",
        })
    }
}
