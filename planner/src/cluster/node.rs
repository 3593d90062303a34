//! What valet reads of a node.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use valet_api::Labels;

use crate::json::Unknown;
use crate::k8s::condition::RawCondition;
use crate::k8s::{NodeLabels, Resources, Taint, names};

static CORDON: LazyLock<Taint> = LazyLock::new(|| Taint::new("node.kubernetes.io/unschedulable", "", "NoSchedule"));
/// Every node has a value of its own, so this label names nodes rather than sorts them.
pub(crate) const HOSTNAME: &str = "kubernetes.io/hostname";
/// Karpenter puts these two labels on each of its nodes.
pub const KARPENTER_NODE_POOL: &str = "karpenter.sh/nodepool";
pub(crate) const KARPENTER_CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
const REMOVAL_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];
/// By which Kubernetes or a cloud's handler says that the machine is about to go, whatever anyone does.
const TERMINATION_TAINTS: [&str; 4] = [
    "aws-node-termination-handler/spot-itn",
    "cloud.google.com/impending-node-termination",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.kubernetes.io/out-of-service",
];
/// How the keys begin.
const STARTUP_TAINTS: [&str; 4] = [
    "node.kubernetes.io/not-ready",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "karpenter.sh/unregistered",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
];
/// Both autoscalers give up on a node after this.
const LONGEST_START: SignedDuration = SignedDuration::from_mins(15);
const SPOT_LABELS: [(&str, &str); 5] = [
    (KARPENTER_CAPACITY_TYPE, "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
];

/// A node, deserialized from the API's JSON.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "RawNode")]
pub struct Node {
    pub name: String,
    pub resource_version: String,
    pub labels: Labels,
    pub(crate) taints: Vec<Taint>,
    /// The taints that have further fields, such as `timeAdded`. A write replaces the whole list, and must keep those.
    pub(crate) whole_taints: Vec<WholeTaint>,
    pub(crate) allocatable: Resources,
    cordoned: Option<Outage>,
    not_ready: Option<Outage>,
    deleting: bool,
    created: Option<Timestamp>,
    /// When a Ready node last became so.
    ready_since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WholeTaint {
    #[serde(flatten)]
    pub taint: Taint,
    #[serde(flatten)]
    rest: Unknown,
}

impl WholeTaint {
    pub fn added_at(taint: Taint, time: Timestamp) -> Self {
        Self { taint, rest: Unknown::from_iter([("timeAdded".to_owned(), format!("{time:.0}").into())]) }
    }

    fn time_added(&self) -> Option<Timestamp> {
        self.rest.get("timeAdded")?.as_str()?.parse().ok()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Outage {
    since: Option<Timestamp>,
}

/// Why a node is unavailable, and until when it still counts as a member.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unavailability {
    pub cause: Unavailable,
    pub grace_ends: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Unavailable {
    Cordoned,
    NotReady,
    /// It is being deleted, or an autoscaler is about to delete it.
    Removal,
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cordoned => "cordoned",
            Self::NotReady => "not Ready",
            Self::Removal => "being removed",
        })
    }
}

/// How long an unavailable member still counts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Graces {
    pub cordoned: SignedDuration,
    pub not_ready: SignedDuration,
}

impl<'a> From<&'a Node> for NodeLabels<'a> {
    fn from(node: &'a Node) -> Self {
        Self { name: &node.name, labels: &node.labels, changed: None }
    }
}

impl Node {
    /// A Ready node with no resources.
    pub fn new(name: &str, labels: Labels, taints: Vec<Taint>) -> Self {
        Self {
            name: name.to_owned(),
            resource_version: String::new(),
            labels,
            taints,
            whole_taints: Vec::new(),
            allocatable: Resources::default(),
            cordoned: None,
            not_ready: None,
            deleting: false,
            created: None,
            ready_since: None,
        }
    }

    /// Takes the start of this node's outages from the record that it replaces. A cordon may carry no time, and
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
        let Self {
            name,
            resource_version: _,
            labels,
            taints,
            whole_taints,
            allocatable,
            cordoned,
            not_ready,
            deleting,
            created: _,
            // This changes only together with `not_ready`.
            ready_since: _,
        } = self;
        (name, labels, taints, whole_taints) == (&other.name, &other.labels, &other.taints, &other.whole_taints)
            && (allocatable, cordoned) == (&other.allocatable, &other.cordoned)
            && (not_ready, deleting) == (&other.not_ready, &other.deleting)
    }

    /// Ready, not cordoned, and not on its way out.
    pub fn is_available(&self) -> bool {
        self.cordoned.is_none() && self.is_ready() && !self.is_being_removed()
    }

    /// The gravest reason why it is not.
    pub fn unavailable(&self) -> Option<Unavailable> {
        let causes = [
            (!self.is_ready(), Unavailable::NotReady),
            (self.is_being_removed(), Unavailable::Removal),
            (self.cordoned.is_some(), Unavailable::Cordoned),
        ];
        causes.into_iter().find(|(applies, _)| *applies).map(|(_, cause)| cause)
    }

    pub(crate) fn cordon_since(&mut self, time: Timestamp) {
        self.cordoned = Some(Outage { since: Some(time) });
    }

    /// Cordoned, or marked by an autoscaler that empties it.
    pub(crate) fn may_be_draining(&self) -> bool {
        self.cordoned.is_some() || REMOVAL_TAINTS.iter().any(|key| self.has_taint(key))
    }

    /// Whether it has lately been added, and is not yet open to pods.
    pub(crate) fn is_starting(&self, now: Timestamp) -> bool {
        let is_new = self.created.is_some_and(|created| now.duration_since(created) < LONGEST_START);
        is_new && (!self.is_ready() || self.taints.iter().any(Self::is_startup_taint)) && !self.may_be_draining()
    }

    pub(crate) fn is_startup_taint(taint: &Taint) -> bool {
        STARTUP_TAINTS.iter().any(|prefix| taint.key.starts_with(prefix))
    }

    pub(crate) fn has_termination_notice(&self) -> bool {
        TERMINATION_TAINTS.iter().any(|key| self.has_taint(key))
    }

    pub(crate) fn is_spot(&self) -> bool {
        SPOT_LABELS.iter().any(|(key, value)| self.label(key) == Some(value))
    }

    pub(crate) fn is_karpenters(&self) -> bool {
        self.labels.contains_key(KARPENTER_NODE_POOL)
    }

    pub(crate) fn is_worker(&self) -> bool {
        !roles(&self.labels).contains("control-plane")
    }

    pub fn taints(&self) -> Vec<Taint> {
        self.taints.clone()
    }

    /// The scheduler treats a cordon as a taint, whether or not the node has been given that taint yet.
    pub(crate) fn scheduling_taints(&self) -> impl Iterator<Item = &Taint> {
        let cordon = self.cordoned.map(|_| &*CORDON).filter(|cordon| !self.taints.contains(cordon));
        self.taints.iter().chain(cordon)
    }

    pub(crate) fn set_taints(&mut self, taints: Vec<Taint>) {
        self.whole_taints.retain(|whole| taints.contains(&whole.taint));
        self.taints = taints;
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.not_ready.is_none()
    }

    /// For a node that is not Ready: since when, as far as that is known.
    pub(crate) fn not_ready_since(&self, now: Timestamp) -> Option<Timestamp> {
        self.not_ready.map(|outage| outage.since.map_or(now, |since| since.min(now)))
    }

    /// For a Ready node that has not been so from the start: when it was created, and when it became Ready.
    pub(crate) fn became_ready(&self) -> Option<(Timestamp, Timestamp)> {
        let (created, ready) = (self.created.unwrap_or(Timestamp::MIN), self.ready_since?);
        (ready > created).then_some((created, ready))
    }

    /// The `timeAdded` of the taint with this key and effect.
    pub(crate) fn tainted_since(&self, key: &str, effect: &str) -> Option<Timestamp> {
        self.whole_taints.iter().find(|whole| whole.taint.key == key && whole.taint.effect == effect)?.time_added()
    }

    pub(crate) fn is_being_removed(&self) -> bool {
        self.deleting || REMOVAL_TAINTS.iter().any(|key| self.has_taint(key))
    }

    pub(crate) fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Of several causes, the one whose grace ends first.
    pub(crate) fn unavailability(&self, graces: Graces, now: Timestamp) -> Option<Unavailability> {
        let end = |outage: Outage, grace| {
            let since = outage.since.map_or(now, |since| since.min(now));
            since.checked_add(grace).unwrap_or(Timestamp::MAX)
        };
        [
            (self.is_being_removed()).then_some((Unavailable::Removal, Timestamp::MIN)),
            (self.cordoned).map(|outage| (Unavailable::Cordoned, end(outage, graces.cordoned))),
            (self.not_ready).map(|outage| (Unavailable::NotReady, end(outage, graces.not_ready))),
        ]
        .into_iter()
        .flatten()
        .min_by_key(|&(_, end)| end)
        .map(|(cause, grace_ends)| Unavailability { cause, grace_ends })
    }
}

/// A node's roles, from the current labels or the deprecated ones.
pub fn roles(labels: &Labels) -> BTreeSet<&str> {
    let roles = labels.iter().filter_map(|(key, value)| match names::successor(key) {
        Some("node-role.kubernetes.io/ROLE") => Some(value.as_str()),
        _ => key.strip_prefix("node-role.kubernetes.io/"),
    });
    roles.filter(|role| !role.is_empty()).map(|role| if role == "master" { "control-plane" } else { role }).collect()
}

/// A node's zone, from the current label or else the deprecated one.
pub fn zone(labels: &Labels) -> Option<&str> {
    const ZONE: &str = "topology.kubernetes.io/zone";
    let deprecated = || labels.iter().find(|(key, _)| names::successor(key) == Some(ZONE)).map(|(_, zone)| zone);
    labels.get(ZONE).or_else(deprecated).map(String::as_str)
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
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
struct RawSpec {
    unschedulable: Option<bool>,
    taints: Option<Vec<WholeTaint>>,
}

#[derive(Default, Deserialize)]
struct RawStatus {
    allocatable: Option<Resources>,
    conditions: Option<Vec<RawCondition>>,
}

impl From<RawNode> for Node {
    fn from(raw: RawNode) -> Self {
        let (spec, status) = (raw.spec.unwrap_or_default(), raw.status.unwrap_or_default());
        let mut whole_taints = spec.taints.unwrap_or_default();
        let taints = whole_taints.iter().map(|whole| whole.taint.clone()).collect();
        whole_taints.retain(|whole| !whole.rest.is_empty());
        whole_taints.shrink_to_fit();
        // The node lifecycle controller's taint is the only record of when a cordon began.
        let cordoned = spec.unschedulable.unwrap_or(false).then(|| Outage {
            since: (whole_taints.iter().find(|whole| whole.taint.key == CORDON.key)).and_then(WholeTaint::time_added),
        });
        let ready = (status.conditions.iter().flatten()).find(|it| it.r#type == "Ready");
        let is_ready = ready.is_some_and(|it| it.status.as_deref() == Some("True"));
        Self {
            name: raw.metadata.name,
            resource_version: raw.metadata.resource_version.unwrap_or_default(),
            // Built at once, a map has full nodes. Built entry by entry, it takes half as much again.
            labels: raw.metadata.labels.into_iter().flatten().collect(),
            taints,
            whole_taints,
            cordoned,
            not_ready: (!is_ready).then(|| Outage { since: ready.and_then(RawCondition::since) }),
            allocatable: status.allocatable.unwrap_or_default(),
            deleting: raw.metadata.deletion_timestamp.is_some(),
            created: raw.metadata.creation_timestamp.and_then(|time| time.parse().ok()),
            ready_since: ready.filter(|_| is_ready).and_then(RawCondition::since),
        }
    }
}
