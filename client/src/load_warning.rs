//! What a loader had to do without.

use std::fmt;

use valet_planner::cluster::{ClusterState, Gap, Kind};

use crate::resource::Resource;

#[derive(Clone, Debug, PartialEq)]
pub enum LoadWarning {
    WebhookNotRegistered,
    ScopeUnreadable(String),
    ScopeForbidden,
    Forbidden(Kind),
    OtherPodsForbidden,
}

impl LoadWarning {
    /// Other gaps matter to few pods, and the verdict on each of those names them.
    pub fn of_gaps(cluster: &ClusterState) -> Vec<Self> {
        let is_missed = |kind: &Kind| match kind {
            Kind::PersistentVolumeClaim => cluster.pods.iter().any(|pod| !pod.lasting_claims().is_empty()),
            _ => kind.is_owner() || matches!(kind, Kind::PersistentVolume | Kind::PodDisruptionBudget),
        };
        let forbidden = Kind::all().filter(|kind| cluster.lacks(*kind)).filter(is_missed).map(Self::Forbidden);
        let lacks_other_pods = cluster.gaps.get(&Kind::Pod) == Some(&Gap::OtherNamespaces);
        forbidden.chain(lacks_other_pods.then_some(Self::OtherPodsForbidden)).collect()
    }
}

impl fmt::Display for LoadWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ASSUMED: &str = "assuming the chart's default scope";
        match self {
            Self::WebhookNotRegistered => {
                write!(f, "valet's webhook is not registered, or not by the chart; {ASSUMED}")
            }
            Self::ScopeUnreadable(error) => write!(f, "{error}; {ASSUMED}"),
            Self::ScopeForbidden => write!(f, "you may not list {}; {ASSUMED}", Resource::MUTATING_WEBHOOKS),
            Self::Forbidden(kind @ Kind::ResourceClaim) => {
                write!(f, "you may not list {kind} and their templates; pods that have one are not judged")
            }
            Self::Forbidden(kind) => {
                let consequence = match kind {
                    Kind::PersistentVolume => "planning without them",
                    Kind::PersistentVolumeClaim => "pods that have one are left in place",
                    Kind::PodDisruptionBudget => "advising no rollout",
                    _ => "judging pods without them",
                };
                write!(f, "you may not list {kind}; {consequence}")
            }
            Self::OtherPodsForbidden => {
                f.write_str("you may not list other namespaces' pods, so room on nodes is unknown")
            }
        }
    }
}
