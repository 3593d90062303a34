//! What would come of a scenario. It serializes in the shape of `valetctl simulate -o json`.

use std::fmt;

use serde::Serialize;

use crate::admission::Refusal;
use crate::cluster::Workload;
use crate::finding::{Finding, Severity};
use crate::k8s::Resources;
use crate::pools::Move;
use crate::text::count;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub name: String,
    /// No pod would be `pending` or `lost`.
    pub survives: bool,
    pub pending: usize,
    /// The pods that would end, with nothing in their place.
    pub lost: usize,
    /// The pods that may have a node, for all that valet can tell.
    pub unknown: usize,
    /// Those that are Pending today and would stay so. They count nowhere else.
    pub already_pending: usize,
    /// How many nodes go, and how many pods have to be made anew.
    pub nodes: usize,
    pub displaced: usize,
    /// Those that would be short, and those that were asked about. The worst first.
    pub workloads: Vec<WorkloadOutcome>,
    pub shortages: Vec<Shortage>,
    /// What would block a drain, and what would happen meanwhile. The gravest first.
    pub findings: Vec<WorkloadFinding>,
    #[serde(skip)]
    pub moves: Vec<Move>,
}

#[derive(Clone, Debug, Serialize)]
pub struct WorkloadOutcome {
    #[serde(flatten)]
    pub workload: Workload,
    pub replicas: usize,
    pub placed: usize,
    /// Why some have no node, or under `max`, why one more would not.
    pub cause: Option<String>,
    pub next: Option<String>,
    pub severity: Severity,
}

/// What the pods that find no room ask for, by where they may go.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shortage {
    /// As `GROUP/POOL`, or else the nodeSelector. `None` for pods that may go anywhere.
    pub pool: Option<String>,
    pub pods: usize,
    pub requests: Resources,
}

#[derive(Clone, Debug, Serialize)]
pub struct WorkloadFinding {
    #[serde(flatten)]
    pub workload: Workload,
    pub pods: usize,
    #[serde(flatten)]
    pub finding: Finding,
}

/// Why no pod would take an ended one's place.
#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    BarePod,
    JobFails,
    NamesItsNode,
    Refused(Refusal),
}

impl Loss {
    pub(super) fn finding(&self) -> Finding {
        let (message, next) = match self {
            Self::BarePod => ("nothing would recreate the pod".into(), "run it from a Deployment or a Job"),
            Self::JobFails => (
                "the Job would count the pods as failed, and fail".into(),
                "raise its backoffLimit, or have its podFailurePolicy ignore DisruptionTarget",
            ),
            Self::NamesItsNode => ("its template names its node".into(), "use a nodeSelector in place of nodeName"),
            Self::Refused(why) => (format!("a new pod would be refused: {why}"), "mend the rule or the template"),
        };
        Finding::new(Severity::Critical, "Lost", message, next)
    }
}

impl Outcome {
    pub fn is_blocked(&self) -> bool {
        self.findings.iter().any(|it| it.finding.severity == Severity::Critical)
    }

    pub fn needs_attention(&self) -> bool {
        !self.survives || self.is_blocked()
    }

    /// `None` if all is well.
    pub fn severity(&self) -> Option<Severity> {
        let is_doubtful = self.unknown > 0 || self.findings.iter().any(|it| it.finding.severity == Severity::Warning);
        if self.needs_attention() { Some(Severity::Critical) } else { is_doubtful.then_some(Severity::Warning) }
    }

    /// In a word or two.
    pub fn verdict(&self) -> &'static str {
        match self.survives {
            false => "does not survive",
            true if self.is_blocked() => "is blocked",
            true if self.unknown > 0 => "may survive",
            true => "survives",
        }
    }

    /// The counts behind the verdict.
    pub fn summary(&self) -> String {
        let parts = [
            (self.pending, "would stay Pending"),
            (self.lost, "would be lost"),
            (self.unknown, "cannot be judged"),
            (self.displaced, "would have to be replaced"),
            (self.already_pending, "would stay Pending as today"),
        ];
        let parts = parts.into_iter().filter(|(pods, _)| *pods > 0);
        let parts = parts.map(|(pods, what)| format!("{} {what}", count(pods, "pod")));
        let is_whole = self.survives && self.unknown == 0;
        Vec::from_iter(is_whole.then(|| "every pod would have a node".into()).into_iter().chain(parts)).join("; ")
    }
}

/// The verdict on several scenarios.
pub fn tally<'a>(outcomes: impl ExactSizeIterator<Item = &'a Outcome>) -> String {
    let all = count(outcomes.len(), "scenario");
    match outcomes.filter(|outcome| outcome.needs_attention()).count() {
        0 => format!("None of {all} would fail"),
        failed => format!("{failed} of {all} would fail"),
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} lacks room for {}", self.pool.as_deref().unwrap_or("the cluster"), count(self.pods, "pod"))?;
        Some(self.requests.to_string()).filter(|all| !all.is_empty()).map_or(Ok(()), |all| write!(f, ": {all}"))
    }
}
