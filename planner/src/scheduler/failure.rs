//! Why a pod may not go to a node.

use std::fmt;

use crate::k8s::{HostPort, Quantity, Requirement, SchedulerReason, Taint};
use crate::text;

/// It names nothing of other pods, and nothing in which like nodes differ.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FilterFailure {
    /// The node lacks this entry of the nodeSelector, which is an In with one value.
    NodeSelector(Requirement),
    /// The node fails this requirement of the required term that it comes closest to.
    NodeAffinity(Requirement),
    /// Every required term is empty.
    EmptyTerm,
    /// The pod does not tolerate this taint.
    Taint(Taint),
    Insufficient {
        resource: String,
        requested: Quantity,
    },
    HostPort(HostPort),
    // These four have their topology key.
    PodAffinity(String),
    PodAntiAffinity(String),
    AntiAffinityOfOthers(String),
    Spread(String),
    /// The node cannot reach the volume of this name.
    Volume(String),
    Claim(String, ClaimProblem),
    /// With the name of the driver.
    AttachLimit(String),
    /// With the name of the claim or of its template.
    Devices(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ClaimProblem {
    Missing,
    Deleted,
    VolumeMissing,
    /// It does not wait for its pod, and has no volume yet.
    Unbound,
    /// No volume can be found or made for the node.
    NoVolume,
    NoCapacity,
    UsedByAnotherPod,
    /// The scheduler does not check this, but the pod would not start.
    AttachedElsewhere,
}

impl FilterFailure {
    /// What the pod's nodeSelector or node affinity asks of the node.
    pub fn requirement(&self) -> Option<&Requirement> {
        match self {
            Self::NodeSelector(requirement) | Self::NodeAffinity(requirement) => Some(requirement),
            _ => None,
        }
    }

    /// The key of the label or the taint in question.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Taint(taint) => Some(&taint.key),
            _ => self.requirement().map(|requirement| requirement.key.as_str()),
        }
    }

    pub fn is_taint(&self) -> bool {
        matches!(self, Self::Taint(_))
    }

    /// As the scheduler's message would sum it up.
    pub(crate) fn reason(&self) -> SchedulerReason {
        match self {
            Self::NodeSelector(_) | Self::NodeAffinity(_) | Self::EmptyTerm => SchedulerReason::Labels,
            Self::Taint(_) => SchedulerReason::Taint,
            Self::Insufficient { resource, .. } => SchedulerReason::Insufficient(resource.as_str().into()),
            Self::HostPort(_) => SchedulerReason::Ports,
            Self::PodAffinity(_) | Self::PodAntiAffinity(_) | Self::AntiAffinityOfOthers(_) => {
                SchedulerReason::PodAffinity
            }
            Self::Spread(_) => SchedulerReason::Spread,
            Self::Volume(_) => SchedulerReason::VolumeOutOfReach,
            Self::Claim(..) | Self::AttachLimit(_) => SchedulerReason::VolumeUnavailable,
            Self::Devices(_) => SchedulerReason::Devices,
        }
    }

    /// Whether [`Fit`](super::Fit) finds it, from the pod and the node alone.
    pub fn is_of_labels_or_taints(&self) -> bool {
        self.reason().is_of_labels_or_taints()
    }
}

impl fmt::Display for FilterFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |name: &str| text::line(name, 320);
        match self {
            Self::NodeSelector(entry) => write!(f, "nodeSelector {}={}", entry.key, entry.values),
            Self::NodeAffinity(unmet) => write!(f, "node affinity {}", text::line(&unmet.to_string(), 500)),
            Self::EmptyTerm => f.write_str("an empty node selector term"),
            Self::Taint(taint) => write!(f, "untolerated taint {taint}"),
            Self::Insufficient { resource, .. } if resource == "pods" => f.write_str("no room for another pod"),
            Self::Insufficient { resource, requested } => {
                write!(f, "less than {} of {resource} free", requested.of(resource))
            }
            Self::HostPort(port) => write!(f, "host port {port} is taken"),
            Self::PodAffinity(key) => write!(f, "pod affinity per {}", short(key)),
            Self::PodAntiAffinity(key) => write!(f, "pod anti-affinity per {}", short(key)),
            Self::AntiAffinityOfOthers(key) => write!(f, "another pod's anti-affinity per {}", short(key)),
            Self::Spread(key) => write!(f, "spread per {}", short(key)),
            Self::Volume(name) => write!(f, "the volume {name} is out of reach"),
            Self::Claim(name, problem) => write!(f, "the claim {} {problem}", short(name)),
            Self::AttachLimit(driver) => write!(f, "no more volumes of {driver} can be attached"),
            Self::Devices(claim) => write!(f, "the device claim {} cannot be met", short(claim)),
        }
    }
}

impl fmt::Display for ClaimProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "does not exist",
            Self::Deleted => "is being deleted",
            Self::VolumeMissing => "has lost its volume",
            Self::Unbound => "is not bound",
            Self::NoVolume => "can get no volume there",
            Self::NoCapacity => "finds too little storage there",
            Self::UsedByAnotherPod => "is ReadWriteOncePod, and another pod uses it",
            Self::AttachedElsewhere => "is ReadWriteOnce, and a pod on another node uses it",
        })
    }
}
