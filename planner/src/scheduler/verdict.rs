//! What the filters say of a pod and a node.

use std::fmt;

use super::failure::FilterFailure;
use super::node_info::NodeId;
use crate::cluster::Kind;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Fits,
    Fails(Vec<FilterFailure>),
    /// No filter fails that valet can judge.
    Unknown(Unknown),
}

/// Why a search has found no node that a pod is sure to fit.
#[derive(Clone, Debug, PartialEq)]
pub enum NoFit {
    Fails,
    /// With the first node that may do.
    Unknown(NodeId, Unknown),
}

/// What valet cannot judge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    OtherScheduler(String),
    Gang,
    /// With the name of the claim.
    Devices(String),
    /// With the name of the extended resource.
    DeviceResource(String),
    /// With the name of the claim.
    NewVolume(String),
    InlineDisk,
    TooLarge,
    LargeNeighbour,
    /// The running pod has it, and its template does not.
    ForeignToleration,
    Unreadable(Kind),
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |name: &str| text::line(name, 260);
        match self {
            Self::OtherScheduler(name) => write!(f, "it is for the scheduler {}", short(name)),
            Self::Gang => f.write_str("it is scheduled as one of a gang"),
            Self::Devices(claim) => {
                write!(f, "its device claim {} is more than a count of plain devices", short(claim))
            }
            Self::DeviceResource(name) => write!(f, "a DeviceClass may provide its {}", short(name)),
            Self::NewVolume(claim) => write!(f, "its claim {} gets a volume before the pod gets a node", short(claim)),
            Self::InlineDisk => f.write_str("it names a disk without a claim"),
            Self::TooLarge => f.write_str("it is too large for valet to keep"),
            Self::LargeNeighbour => f.write_str("a pod on the node is too large for valet to keep"),
            Self::ForeignToleration => f.write_str("it needs a toleration that neither its template nor a rule gives"),
            Self::Unreadable(kind) => write!(f, "the {kind} of the whole cluster cannot be listed"),
        }
    }
}
