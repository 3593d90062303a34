//! A reason why a pod has no node.

use std::fmt;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use valet_api::keys::{MOVE_GATE, SPLIT_GATE};

use crate::catalog::Source;
use crate::drift::Attribution;
use crate::finding::{Finding, Severity};
use crate::k8s::{SchedulerReason, Taint, Values};
use crate::scheduler::FilterFailure;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// The pod waits at this scheduling gate.
    Gate(String),
    NoNodes,
    MissingGroup {
        from: Attribution,
        group: String,
    },
    /// The group lists none of these.
    MissingPool {
        from: Attribution,
        group: String,
        pools: Values,
    },
    /// With no `pools`, any of the group's would do.
    EmptyPool {
        from: Attribution,
        group: String,
        pools: Values,
    },
    EmptyTerm {
        from: Attribution,
    },
    NoNodeMatches {
        failure: FilterFailure,
        from: Attribution,
    },
    /// Some nodes meet it, but those fail more of the pod's other requirements.
    ClosestNodesFail {
        failure: FilterFailure,
        from: Attribution,
    },
    ExclusivePool {
        group: String,
    },
    Taint(Taint),
    /// Only until the controller has opened a node.
    PackLeft,
    StoppedPackLeft {
        group: String,
    },
    /// What the scheduler has against the nodes that labels and taints allow.
    Scheduler {
        reason: SchedulerReason,
        /// The rules and pools that are all that keeps the pod off some other node.
        narrowed_by: Vec<Source>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum CauseKind {
    NoNodes,
    EmptyPool,
    /// The nodeSelector or the required node affinity.
    Affinity,
    ExclusivePool,
    Taint,
    /// Only until the controller has opened a node.
    PackLeft,
    /// The pool or its group does not exist.
    UnknownPool,
    Gate,
    Room,
    Volume,
    /// Their ports, pod affinity or spread.
    OtherPods,
    Devices,
}

impl Cause {
    pub fn kind(&self) -> CauseKind {
        match self {
            Self::Gate(_) => CauseKind::Gate,
            Self::NoNodes => CauseKind::NoNodes,
            Self::MissingGroup { .. } | Self::MissingPool { .. } => CauseKind::UnknownPool,
            Self::EmptyPool { .. } => CauseKind::EmptyPool,
            Self::EmptyTerm { .. } | Self::NoNodeMatches { .. } | Self::ClosestNodesFail { .. } => CauseKind::Affinity,
            Self::ExclusivePool { .. } => CauseKind::ExclusivePool,
            Self::Taint(_) | Self::StoppedPackLeft { .. } => CauseKind::Taint,
            Self::PackLeft => CauseKind::PackLeft,
            Self::Scheduler { reason, .. } => match reason {
                SchedulerReason::Insufficient(_) => CauseKind::Room,
                SchedulerReason::VolumeOutOfReach | SchedulerReason::VolumeUnavailable => CauseKind::Volume,
                SchedulerReason::Ports | SchedulerReason::PodAffinity | SchedulerReason::Spread => CauseKind::OtherPods,
                SchedulerReason::Devices => CauseKind::Devices,
                SchedulerReason::Labels => CauseKind::Affinity,
                SchedulerReason::Taint | SchedulerReason::Cordon => CauseKind::Taint,
            },
        }
    }

    pub fn finding(&self) -> Finding {
        let ends_by_itself = matches!(self, Self::Gate(_) | Self::PackLeft);
        let severity = if ends_by_itself { Severity::Info } else { Severity::Critical };
        Finding::new(severity, &format!("{:?}", self.kind()), self, self.next_step())
    }

    /// It names nothing that the cause does not, and no taint.
    pub fn next_step(&self) -> String {
        let text = match self {
            Self::Gate(name) if name == SPLIT_GATE || name == MOVE_GATE => {
                "wait; if the controller is down, run valetctl ungate"
            }
            Self::Gate(_) => "ask whatever set that gate, such as a queue",
            Self::NoNodes => "add nodes",
            Self::MissingGroup { group, .. } => return format!("create nag/{group}, or correct its name"),
            Self::MissingPool { group, .. } => return format!("add the pool to nag/{group}, or correct its name"),
            Self::EmptyPool { group, .. } => {
                return format!("give the pool a size in nag/{group}, or add nodes that it may have");
            }
            Self::EmptyTerm { .. } => "remove that term, and recreate the pod",
            Self::NoNodeMatches { .. } | Self::ClosestNodesFail { .. } => {
                "label a node so, or correct the selector and recreate the pod"
            }
            Self::ExclusivePool { .. } => "have a cluster rule let it in, or add nodes outside that pool",
            Self::Taint(_) => "tolerate that taint, or add nodes without it",
            Self::PackLeft => "wait a moment",
            Self::StoppedPackLeft { group } => return format!("resume or mend nag/{group}"),
            Self::Scheduler { reason, .. } => match reason {
                SchedulerReason::Insufficient(resource) if **resource == *"pods" => "add nodes that it may use",
                SchedulerReason::Insufficient(resource) => {
                    return format!("add nodes that it may use, or request less {resource}");
                }
                SchedulerReason::VolumeOutOfReach => {
                    "give it a node that reaches the volume, or restore its data elsewhere"
                }
                SchedulerReason::VolumeUnavailable => "see the Events of its claims",
                SchedulerReason::Ports => "add nodes, or do without the hostPort",
                SchedulerReason::PodAffinity => "add nodes, or make that affinity preferred",
                SchedulerReason::Spread => "add nodes where it has the fewest pods, or raise maxSkew",
                SchedulerReason::Devices => "free such devices, or add nodes that have them",
                SchedulerReason::Labels => "label a node so, or correct the selector and recreate the pod",
                SchedulerReason::Taint => "tolerate those taints, or add nodes without them",
                SchedulerReason::Cordon => "uncordon a node",
            },
        };
        text.to_owned()
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gate(name) if name == SPLIT_GATE => f.write_str(
                "it waits for the controller to give it a subset, or for the domains that its minDomains asks for",
            ),
            Self::Gate(name) if name == MOVE_GATE => f.write_str("it replaces a pod, and waits to be nominated"),
            Self::Gate(name) => write!(f, "it waits at the scheduling gate {name}, which is not valet's"),
            Self::NoNodes => f.write_str("the cluster has no node"),
            Self::MissingGroup { from, group } => {
                write!(f, "{from} requires a pool of nag/{group}, which does not exist")
            }
            Self::MissingPool { from, group, pools } => {
                write!(f, "{from} requires the pool {pools}, which nag/{group} does not have")
            }
            Self::EmptyPool { from, group, pools } => {
                let any = if pools.is_empty() { "*" } else { "" };
                write!(f, "{from} requires the pool {group}/{pools}{any}, which has no node")
            }
            Self::EmptyTerm { from } => write!(f, "{from} has {}, which matches no node", FilterFailure::EmptyTerm),
            Self::NoNodeMatches { failure, from } => write!(f, "no node matches {failure}, from {from}"),
            Self::ClosestNodesFail { failure, from } => write!(f, "the closest nodes fail {failure}, from {from}"),
            Self::ExclusivePool { group } => {
                write!(
                    f,
                    "nodes that would do are in an exclusive pool of nag/{group}, and no cluster rule lets the pod in"
                )
            }
            Self::Taint(taint) => {
                write!(f, "nodes that would do have the taint {taint}, which the pod does not tolerate")
            }
            Self::PackLeft => {
                f.write_str("PackLeft has closed the nodes that would do; the controller opens one that has room")
            }
            Self::StoppedPackLeft { group } => write!(
                f,
                "PackLeft has closed the nodes that would do, and opens none while nag/{group} is paused, invalid, unstable or gone"
            ),
            Self::Scheduler { reason, narrowed_by } => {
                describe(reason, f)?;
                match Vec::from_iter(narrowed_by.iter().map(Source::to_string)).join(" and ") {
                    none if none.is_empty() => Ok(()),
                    names => write!(f, "; it is kept off other nodes by {names}"),
                }
            }
        }
    }
}

fn describe(reason: &SchedulerReason, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(match reason {
        SchedulerReason::Insufficient(resource) if **resource == *"pods" => {
            "nodes that it may use have no room for another pod"
        }
        SchedulerReason::Insufficient(resource) => {
            return write!(f, "nodes that it may use have too little {resource} free");
        }
        SchedulerReason::VolumeOutOfReach => "nodes that it may use cannot reach its volume",
        SchedulerReason::VolumeUnavailable => {
            "a volume of the pod is missing, unbound or in use, or cannot be attached"
        }
        SchedulerReason::Ports => "its host ports are taken on nodes that it may use",
        SchedulerReason::PodAffinity => "pod affinity or anti-affinity closes nodes that it may use",
        SchedulerReason::Spread => "a topology spread constraint closes nodes that it may use",
        SchedulerReason::Devices => "its device claims cannot be allocated",
        SchedulerReason::Labels => "nodes lack labels that it asks for",
        SchedulerReason::Taint => "nodes have taints that it does not tolerate",
        SchedulerReason::Cordon => "nodes are cordoned",
    })
}

impl Serialize for Cause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut cause = serializer.serialize_struct("Cause", 4)?;
        let Finding { severity, message, next, .. } = self.finding();
        cause.serialize_field("kind", &self.kind())?;
        cause.serialize_field("message", &message)?;
        cause.serialize_field("severity", &severity)?;
        cause.serialize_field("next", &next)?;
        cause.end()
    }
}
