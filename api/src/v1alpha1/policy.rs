//! PodEvictionPolicy.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::policy_status::PolicyStatus;
use super::selector::LabelSelector;

/// Which pods are moved, for what reasons, and how carefully.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "assignments.kube-valet.io",
    version = "v1alpha1",
    kind = "PodEvictionPolicy",
    shortname = "pep",
    shortname = "peps",
    category = "valet",
    status = "PolicyStatus",
    derive = "PartialEq",
    doc = "Moves running pods to where today's rules would put them.",
    printcolumn(name = "Action", type_ = "string", json_path = ".spec.action"),
    printcolumn(name = "Misplaced", type_ = "integer", json_path = ".status.misplaced"),
    printcolumn(name = "Moving", type_ = "integer", json_path = ".status.moving"),
    printcolumn(name = "Moved", type_ = "integer", json_path = ".status.moved"),
    printcolumn(name = "Ready", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].status"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".status.conditions[?(@.type==\"Ready\")].reason"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct PolicySpec {
    /// A selector that the labels of the pod's namespace must match. Of the policies that select a pod, the first by name decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// A selector that the pod's labels must match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_selector: Option<LabelSelector>,
    /// Audit only reports in the status. Evict moves pods.
    #[serde(default)]
    pub action: PolicyAction,
    /// Why pods are moved: Rules, Drains, Spread, Packing, PendingPods. Left out, only for Rules. For each reason, the first policy that lists it decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 16))]
    pub move_for: Option<Vec<MoveReason>>,
    /// For Drains: how long after a node's first held eviction all of its evictions pass. Left out, 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 86400))]
    pub drain_hold_seconds: Option<u32>,
    /// How long the reason for a move must have lasted.
    #[serde(default = "number::<120>")]
    pub after_seconds: u32,
    /// How many moves may begin in any minute.
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 1))]
    pub max_per_minute: u32,
    /// This many stopped workloads halt the policy in their namespace, and this many halted namespaces halt it everywhere.
    #[serde(default = "number::<3>")]
    #[schemars(range(min = 1))]
    pub max_failures: u32,
    /// A replacement that is not Ready after this long stops its workload.
    #[serde(default = "number::<600>")]
    #[schemars(range(min = 1))]
    pub replacement_timeout_seconds: u32,
    /// For a workload of one pod: Restart moves it if its replacement can start first, and skips all others. Skip leaves it. Evict accepts its outage.
    #[serde(default)]
    pub single_replica: SingleReplica,
    /// Whether a node must have room for the replacement. Set it to false for pools that autoscale: one pod of a workload then goes on trial.
    #[serde(default = "yes")]
    pub require_room: bool,
    /// Pods that are moved only if listed here: LocalStorage, Jobs, OptedOut.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub include: Vec<Inclusion>,
    /// When moves may begin. With none, at any time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub windows: Vec<Window>,
}

fn number<const N: u32>() -> u32 {
    N
}

fn yes() -> bool {
    true
}

impl Default for PolicySpec {
    fn default() -> Self {
        Self {
            namespace_selector: None,
            target_selector: None,
            action: PolicyAction::default(),
            move_for: None,
            drain_hold_seconds: None,
            after_seconds: 120,
            max_per_minute: 10,
            max_failures: 3,
            replacement_timeout_seconds: 600,
            single_replica: SingleReplica::default(),
            require_room: true,
            include: Vec::new(),
            windows: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PolicyAction {
    #[default]
    Audit,
    Evict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum MoveReason {
    #[default]
    Rules,
    Drains,
    Spread,
    Packing,
    PendingPods,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SingleReplica {
    #[default]
    Restart,
    Skip,
    Evict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Inclusion {
    LocalStorage,
    Jobs,
    OptedOut,
}

/// A time of the week.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// The days on which it opens, from Mon to Sun. With none, every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 7))]
    pub days: Vec<Day>,
    /// When it opens, as HH:MM.
    #[schemars(length(max = 5), pattern(r"^([01][0-9]|2[0-3]):[0-5][0-9]$"))]
    pub from: String,
    /// When it closes, as HH:MM, up to 24:00. A time before from is on the next day.
    #[schemars(length(max = 5), pattern(r"^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$"))]
    pub to: String,
    /// An IANA name, such as Europe/Berlin. Left out, UTC.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}
