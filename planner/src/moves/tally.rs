//! What a policy's status should say.

use std::collections::BTreeMap;

use jiff::Timestamp;
use valet_api::v1alpha1::{BlockedPods, DelayedWorkload, MoveReason, PodsToMove, PolicyAction, PolicyStatus};

use super::blocker::Blocker;
use super::policy::Policy;
use super::progress::Halts;
use crate::cluster::{Kind, Pod, Workload};
use crate::k8s::condition;
use crate::text;

const EXAMPLES: usize = 3;
const MOST_DELAYED: usize = 100;

/// Whether more may come of a policy while nobody changes anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    /// Some pod is being moved, or only waits for its turn.
    Waiting,
    /// Some pod is kept by what tends to end by itself, such as a spent budget.
    Passing,
    Final,
}

/// The pods that one policy decides on, and that are not where they should be.
#[derive(Default)]
pub(super) struct Tally {
    pub misplaced: u32,
    /// Those whose eviction is held, or under Audit would be.
    pub drained: u32,
    /// Only time keeps these: `afterSeconds`, the pace, or another move of their workload.
    pub waiting: u32,
    /// For the reasons that improve a cluster: the pods to move, and what that brings.
    gains: BTreeMap<MoveReason, (u32, u32)>,
    blocked: BTreeMap<&'static str, BlockedPods>,
    has_passing_blocker: bool,
    /// Each with the API server's refusal, if that is why.
    delayed: BTreeMap<Workload, (Timestamp, Option<String>)>,
}

impl Tally {
    pub fn block(&mut self, pod: &Pod, blocker: &Blocker) {
        let entry = self.blocked.entry(blocker.reason()).or_insert_with(|| BlockedPods {
            reason: blocker.reason().to_owned(),
            message: text::line(&format!("{blocker}; {}", blocker.next_step()), 500),
            ..BlockedPods::default()
        });
        entry.count += 1;
        self.has_passing_blocker |= blocker.is_passing();
        if entry.examples.len() < EXAMPLES {
            entry.examples.push(format!("{}/{}", pod.class.namespace, pod.name));
        }
    }

    /// Of several pods of a workload, the earliest time counts.
    pub fn delay(&mut self, workload: impl FnOnce() -> Workload, until: Timestamp, refusal: Option<&str>) {
        if self.delayed.len() < MOST_DELAYED {
            let (time, _) = self.delayed.entry(workload()).or_insert_with(|| (until, refusal.map(str::to_owned)));
            *time = until.min(*time);
        }
    }

    pub fn count(&mut self, reason: MoveReason, pods: u32, gain: u32) {
        let sum = self.gains.entry(reason).or_default();
        *sum = (sum.0 + pods, sum.1 + gain);
    }

    /// For a pod that was counted as waiting.
    pub fn block_after_all(&mut self, pod: &Pod, blocker: &Blocker) {
        self.waiting -= 1;
        self.block(pod, blocker);
    }

    /// Fills in the counts and the condition of a status that has its moves already.
    pub fn finish(self, status: &mut PolicyStatus, policy: &Policy, halts: &Halts, now: Timestamp) -> Outlook {
        (status.misplaced, status.moving) = (self.misplaced, status.active_moves.len() as u32);
        let reasons = [(MoveReason::Rules, self.misplaced), (MoveReason::Drains, self.drained)].into_iter();
        status.reasons = reasons
            .filter(|(_, count)| *count > 0)
            .map(|(reason, count)| PodsToMove { reason, count, gain: None })
            .collect();
        let gains =
            self.gains.into_iter().map(|(reason, (count, gain))| PodsToMove { reason, count, gain: Some(gain) });
        status.reasons.extend(gains);
        let gains = String::from_iter(status.reasons.iter().filter_map(describe_gain));
        status.blocked = self.blocked.into_values().collect();
        let delayed = |(workload, (until, refusal)): (Workload, (Timestamp, _))| DelayedWorkload {
            workload: text::line(&workload.to_string(), 320),
            namespace: workload.namespace,
            until: format!("{until:.0}"),
            refusal,
        };
        status.delayed = self.delayed.into_iter().map(delayed).collect();
        let blocked = Vec::from_iter(status.blocked.iter().map(|it| format!("{} {}", it.count, it.reason)));
        let blocked =
            if blocked.is_empty() { String::new() } else { format!("; blocked: {}", condition::summary(&blocked)) };
        let stopped = status.failed_moves.iter().map(|it| format!("{}/{}", it.namespace, it.workload));
        let stopped = condition::summary(&Vec::from_iter(stopped));
        let misplaced = format!("{} misplaced", self.misplaced);
        let (reason, message) = if !policy.errors.is_empty() {
            ("Invalid", condition::summary(&policy.errors))
        } else if policy.spec.action == PolicyAction::Audit {
            let drained = (self.drained > 0).then(|| format!("; in a drain it would replace {} first", self.drained));
            let drained = drained.unwrap_or_default();
            (
                "Audit",
                format!("{misplaced}, of which action: Evict would move {}{blocked}{drained}{gains}", self.waiting),
            )
        } else if halts.everywhere || !halts.namespaces.is_empty() {
            let namespaces = condition::summary(&Vec::from_iter(&halts.namespaces));
            let place = if halts.everywhere { "everywhere".to_owned() } else { format!("in {namespaces}") };
            ("Halted", format!("halted {place} until these recover or the spec is edited: {stopped}"))
        } else if status.moving + self.waiting > 0 {
            ("Moving", format!("{misplaced}, {} moving, {} waiting{blocked}{gains}", status.moving, self.waiting))
        } else if !stopped.is_empty() {
            ("Blocked", format!("{misplaced}{blocked}; stopped: {stopped}"))
        } else if !blocked.is_empty() {
            ("Blocked", format!("{misplaced}{blocked}"))
        } else {
            ("Settled", "every pod is where the rules say".to_owned())
        };
        let is_ready = reason == "Settled" || (reason == "Audit" && self.misplaced == 0 && gains.is_empty());
        set_ready(status, policy, is_ready, reason, message, now);
        match status.moving + self.waiting {
            0 if self.has_passing_blocker => Outlook::Passing,
            0 => Outlook::Final,
            _ => Outlook::Waiting,
        }
    }
}

fn describe_gain(&PodsToMove { reason, count, gain }: &PodsToMove) -> Option<String> {
    let of = |count: u32, noun| text::count(count as usize, noun);
    let gain = match reason {
        MoveReason::Spread => format!("even out {}", of(gain?, "workload")),
        MoveReason::Packing => format!("free {}", of(gain?, "node")),
        MoveReason::PendingPods => format!("make room for {}", of(gain?, "pod")),
        MoveReason::Rules | MoveReason::Drains => return None,
    };
    Some(format!("; {} would {gain}", of(count, "move")))
}

fn set_ready(
    status: &mut PolicyStatus,
    policy: &Policy,
    is_ready: bool,
    reason: &str,
    message: String,
    now: Timestamp,
) {
    let generation = policy.meta.generation;
    status.conditions = condition::with_ready(&policy.status.conditions, is_ready, reason, message, generation, now);
    status.observed_generation = generation;
}

/// For a controller that may not move pods, or may not list a kind without which no move is safe.
pub fn without_rights(policy: &Policy, unlisted: Option<Kind>, now: Timestamp) -> PolicyStatus {
    let mut status = policy.status.clone();
    (status.misplaced, status.reasons, status.blocked, status.delayed) = Default::default();
    if status.observed_generation != policy.meta.generation {
        status.failed_moves.clear();
    }
    let message = match unlisted {
        Some(kind) => format!("the controller may not list {kind}, without which no move is safe"),
        None => "the controller lacks the rights to move pods; set the chart's controller.movePods to true".to_owned(),
    };
    set_ready(&mut status, policy, false, "Blocked", message, now);
    status
}
