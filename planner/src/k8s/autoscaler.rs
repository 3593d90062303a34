//! The two node autoscalers, and how the cluster autoscaler shows that it runs.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

/// It writes its status every ten seconds, and deletes it when it stops. This outlasts a restart.
const COUNTS_AS_RUNNING: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Autoscaler {
    Karpenter,
    ClusterAutoscaler,
}

impl fmt::Display for Autoscaler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Karpenter => "Karpenter",
            Self::ClusterAutoscaler => "the cluster autoscaler",
        })
    }
}

/// The ConfigMap in which the cluster autoscaler reports. Its metadata is enough to decode it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "RawConfigMap")]
pub struct AutoscalerStatus {
    updated: Option<Timestamp>,
}

impl AutoscalerStatus {
    pub const NAMESPACE: &str = "kube-system";
    pub const NAME: &str = "cluster-autoscaler-status";

    /// Until when the cluster autoscaler counts as running, if it does now.
    pub fn runs_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.updated?.checked_add(COUNTS_AS_RUNNING).ok().filter(|until| *until > now)
    }
}

#[derive(Deserialize)]
struct RawConfigMap {
    metadata: RawMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    creation_timestamp: Option<Timestamp>,
    annotations: Option<RawAnnotations>,
}

#[derive(Deserialize)]
struct RawAnnotations {
    /// Such as `2026-01-05 12:00:00.5 +0100 CET`.
    #[serde(rename = "cluster-autoscaler.kubernetes.io/last-updated")]
    last_updated: Option<String>,
}

impl From<RawConfigMap> for AutoscalerStatus {
    fn from(RawConfigMap { metadata }: RawConfigMap) -> Self {
        let parse = |text: String| Timestamp::strptime("%F %T%.f %z", text.rsplit_once(' ')?.0).ok();
        let updated = metadata.annotations.and_then(|annotations| annotations.last_updated).and_then(parse);
        Self { updated: updated.or(metadata.creation_timestamp) }
    }
}
