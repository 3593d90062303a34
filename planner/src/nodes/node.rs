//! The little that planning reads of a node.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Reason, Resources};
use crate::Labels;

const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
const REMOVAL_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

/// A node, deserialized from the API's JSON.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawNode")]
pub struct Node {
    pub name: String,
    pub resource_version: String,
    pub labels: Labels,
    pub(super) taints: Vec<Taint>,
    pub(super) allocatable: Resources,
    cordoned: Option<Outage>,
    not_ready: Option<Outage>,
    deleting: bool,
}

/// A taint with all its fields: the list is written back whole, others' taints included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Taint {
    pub key: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    pub effect: String,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Outage {
    since: Option<Timestamp>,
}

/// Why a node is unavailable, and until when it still counts as a member.
#[derive(Clone, Copy, Debug)]
pub(super) struct Absence {
    pub cause: Reason,
    pub grace_ends: Timestamp,
}

/// How long an unavailable member still counts.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Graces {
    pub cordoned: SignedDuration,
    pub not_ready: SignedDuration,
}

impl Node {
    /// Dates this node's outages, given the view that it replaces. A cordon may carry no time, and
    /// the time on Ready starts again when False turns to Unknown, though the outage goes on.
    pub fn follow(&mut self, previous: Option<&Self>, now: Timestamp) {
        for (outage, before) in [
            (&mut self.cordoned, previous.and_then(|node| node.cordoned)),
            (&mut self.not_ready, previous.and_then(|node| node.not_ready)),
        ] {
            if let Some(Outage { since }) = outage {
                let earliest = before.and_then(|outage| outage.since).or(*since);
                *since = Some(earliest.map_or(now, |time| time.min(now)));
            }
        }
    }

    /// Whether the two differ in nothing but their versions, as after a heartbeat.
    pub fn plans_like(&self, other: &Self) -> bool {
        let Self { name, resource_version: _, labels, taints, allocatable, cordoned, not_ready, deleting } = self;
        (name, labels, taints) == (&other.name, &other.labels, &other.taints)
            && (allocatable, cordoned) == (&other.allocatable, &other.cordoned)
            && (not_ready, deleting) == (&other.not_ready, &other.deleting)
    }

    /// Ready, not cordoned, and not on its way out.
    pub fn is_available(&self) -> bool {
        self.cordoned.is_none() && self.is_ready() && !self.is_leaving()
    }

    /// The taints, as [`crate::fit`] takes them.
    pub fn taints(&self) -> Vec<crate::fit::Taint> {
        self.taints.iter().map(Taint::for_fit).collect()
    }

    pub(super) fn is_ready(&self) -> bool {
        self.not_ready.is_none()
    }

    fn is_leaving(&self) -> bool {
        self.deleting || REMOVAL_TAINTS.iter().any(|key| self.has_taint(key))
    }

    pub(super) fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    pub(super) fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Of several causes, the one whose grace ends first.
    pub(super) fn absence(&self, graces: Graces, now: Timestamp) -> Option<Absence> {
        let end = |outage: Outage, grace| {
            let since = outage.since.map_or(now, |since| since.min(now));
            since.checked_add(grace).unwrap_or(Timestamp::MAX)
        };
        [
            (self.is_leaving()).then_some((Reason::Removal, Timestamp::MIN)),
            (self.cordoned).map(|outage| (Reason::Cordoned, end(outage, graces.cordoned))),
            (self.not_ready).map(|outage| (Reason::NotReady, end(outage, graces.not_ready))),
        ]
        .into_iter()
        .flatten()
        .min_by_key(|&(_, end)| end)
        .map(|(cause, grace_ends)| Absence { cause, grace_ends })
    }
}

impl Taint {
    pub(super) fn is(&self, key: &str, value: &str, effect: &str) -> bool {
        self.key == key && self.value.as_deref() == Some(value) && self.effect == effect
    }

    pub(super) fn for_fit(&self) -> crate::fit::Taint {
        crate::fit::Taint {
            key: self.key.clone(),
            value: self.value.clone().unwrap_or_default(),
            effect: self.effect.clone(),
        }
    }
}

#[derive(Deserialize)]
struct RawNode {
    metadata: RawMetadata,
    spec: Option<RawSpec>,
    status: Option<RawStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    name: String,
    resource_version: Option<String>,
    labels: Option<Labels>,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
struct RawSpec {
    unschedulable: Option<bool>,
    taints: Option<Vec<Taint>>,
}

#[derive(Default, Deserialize)]
struct RawStatus {
    allocatable: Option<Resources>,
    conditions: Option<Vec<RawCondition>>,
}

/// A condition of a node or of a pod.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RawCondition {
    pub r#type: String,
    pub status: Option<String>,
    pub reason: Option<String>,
    last_transition_time: Option<String>,
}

impl RawCondition {
    pub(super) fn since(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref()?.parse().ok()
    }
}

impl From<RawNode> for Node {
    fn from(raw: RawNode) -> Self {
        let (spec, status) = (raw.spec.unwrap_or_default(), raw.status.unwrap_or_default());
        let mut taints = spec.taints.unwrap_or_default();
        taints.shrink_to_fit();
        // The node lifecycle controller's taint is the only record of when a cordon began.
        let cordoned = spec.unschedulable.unwrap_or(false).then(|| Outage {
            since: (taints.iter().find(|taint| taint.key == CORDON_TAINT))
                .and_then(|taint| taint.rest.get("timeAdded")?.as_str()?.parse().ok()),
        });
        let ready = (status.conditions.iter().flatten()).find(|it| it.r#type == "Ready");
        let is_ready = ready.is_some_and(|it| it.status.as_deref() == Some("True"));
        Self {
            name: raw.metadata.name,
            resource_version: raw.metadata.resource_version.unwrap_or_default(),
            labels: raw.metadata.labels.unwrap_or_default(),
            taints,
            cordoned,
            not_ready: (!is_ready).then(|| Outage { since: ready.and_then(RawCondition::since) }),
            allocatable: status.allocatable.unwrap_or_default(),
            deleting: raw.metadata.deletion_timestamp.is_some(),
        }
    }
}
