//! What one plan hands to the next. A new leader can do without it, and only waits longer.

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use valet_api::v1alpha1::PolicyStatus;

use super::dry_run::{DryRun, DryRunAnswer};
use super::step::Move;
use crate::k8s::Uid;
use crate::{pace, text};

const AFTER_CHANGE: SignedDuration = SignedDuration::from_secs(1);
const AFTER_REFUSAL: SignedDuration = SignedDuration::from_secs(10);
/// How long the answer to a dry run can block a pod, before the API server is asked again.
const ANSWER_KEPT: SignedDuration = SignedDuration::from_secs(20);
/// A move begins only on an answer as recent as this.
const ANSWER_FRESH: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug, Default)]
pub struct EvictionMemory {
    /// What moves are for: a misplaced pod, an uneven workload, a node to empty, or a pod that waits.
    pub(super) causes: FirstSeen,
    pub(super) packing: PackingMemory,
    /// The old pods that have gone with nothing in their place, and the replacements that are unschedulable.
    pub(super) stalled: FirstSeen,
    /// By workload: until when it is left alone, and the refusal if that is why.
    pub(super) pauses: HashMap<Uid, (Timestamp, Option<MoveRefusal>)>,
    pub(super) dry_runs: HashMap<Uid, Answered>,
    /// The pods of a drain whose move has failed, and why.
    pub(super) declined: HashMap<Uid, String>,
}

#[derive(Debug, Default)]
pub(super) struct PackingMemory {
    /// Those that have yet to be emptied, in that order.
    pub nodes: Vec<PlannedNode>,
    /// The name and the generation of each policy when that was planned.
    pub policies: Vec<(Uid, Option<i64>)>,
    pub made_at: Option<Timestamp>,
    /// From when the next plan may be made.
    pub next_at: Option<Timestamp>,
    /// The nodes that have taken a moved pod, and until when they are not emptied for that.
    pub spared: HashMap<String, Timestamp>,
}

#[derive(Debug)]
pub(super) struct PlannedNode {
    pub node: String,
    pub group: String,
    /// The position of its first pod's.
    pub policy: usize,
    pub is_audited: bool,
    /// Each pod with the node for its replacement.
    pub moves: Vec<(Uid, String)>,
}

/// The API server would not evict a pod, or take it out of its ReplicaSet.
#[derive(Clone, Debug)]
pub struct MoveRefusal {
    pub answer: String,
    /// It would refuse again. A budget only says "not now".
    pub is_final: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Answered {
    pub answer: DryRunAnswer,
    pub rules_hash: u64,
    time: Timestamp,
}

impl Answered {
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        now < after(self.time, ANSWER_FRESH)
    }

    pub fn kept_until(&self) -> Timestamp {
        after(self.time, ANSWER_KEPT)
    }
}

/// Since when each of some pods has been noted in every plan.
#[derive(Debug, Default)]
pub(super) struct FirstSeen {
    earlier: HashMap<Uid, Timestamp>,
    current: HashMap<Uid, Timestamp>,
}

impl FirstSeen {
    pub fn note(&mut self, pod: Uid, now: Timestamp) -> Timestamp {
        *self.current.entry(pod).or_insert_with(|| self.earlier.get(&pod).copied().unwrap_or(now))
    }

    pub fn since(&self, pod: Uid) -> Option<Timestamp> {
        self.earlier.get(&pod).copied()
    }

    fn next_plan(&mut self) {
        self.earlier = std::mem::take(&mut self.current);
    }
}

pub(super) fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

impl EvictionMemory {
    pub(super) fn next_plan(&mut self, now: Timestamp) {
        self.causes.next_plan();
        self.stalled.next_plan();
        self.pauses.retain(|_, (until, _)| *until > now);
        self.dry_runs.retain(|_, answered| answered.kept_until() > now);
    }

    pub fn answered(&mut self, dry_run: &DryRun, answer: DryRunAnswer, now: Timestamp) {
        self.dry_runs.insert(dry_run.subject, Answered { answer, rules_hash: dry_run.rules_hash, time: now });
    }

    /// Leaves the workload alone for a while, after a step that may or may not have been made.
    pub fn unanswered(&mut self, step: &Move, error: MoveRefusal, now: Timestamp) {
        let error = MoveRefusal { answer: text::line(&error.answer, 300), ..error };
        self.pauses.insert(step.workload_uid, (after(now, AFTER_REFUSAL), Some(error)));
    }

    /// Notes a step that was not made: the API server gave this `refusal`, or else the cache was behind. If the step was to
    /// begin a move, that is taken off the `status`.
    pub fn unmade(&mut self, unmade: &Move, refusal: Option<MoveRefusal>, status: &mut PolicyStatus, now: Timestamp) {
        // A webhook that refuses an eviction may be moving the pod in a way of its own.
        let uses_pace = refusal.as_ref().is_some_and(|refusal| refusal.answer.contains("admission webhook"));
        match refusal {
            Some(refusal) => self.unanswered(unmade, refusal, now),
            None => drop(self.pauses.insert(unmade.workload_uid, (after(now, AFTER_CHANGE), None))),
        }
        if unmade.pod.replaced.is_none() {
            status.active_moves.retain(|record| record.pod_hash != unmade.pod.uid.to_string());
            status.moving = status.active_moves.len() as u32;
            pace::refund(&mut status.recent_moves, usize::from(unmade.is_paced() && !uses_pace));
        }
    }
}
