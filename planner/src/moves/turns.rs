//! Begins as many of a policy's due moves as its pace allows, with the namespaces taking turns.

use std::cmp::Reverse;
use std::collections::VecDeque;

use valet_api::v1alpha1::MoveReason;

use super::planner::{Candidate, Cause, Planner};
use super::step::why;
use crate::cluster::Pod;
use crate::drift::Drift;
use crate::pace::MoveBudget;

const MOVES_PER_PLAN: usize = 20;

/// What came of a namespace's turn.
#[derive(PartialEq)]
enum Turn {
    Began,
    /// Some pod waits for its dry run.
    Asked,
    /// None of its pods can go.
    Passed,
}

impl<'a> Planner<'a, '_> {
    /// Each namespace moves one pod in turn, beginning after the one that had the last turn.
    pub(super) fn take_turns(&mut self, run: usize) {
        let (policy, status) = (self.runs[run].policy, &self.runs[run].plan.status);
        let mut pace = MoveBudget::new(policy.spec.max_per_minute as usize, &status.recent_moves, self.now);
        let (most, last) = (pace.remaining().min(MOVES_PER_PLAN), status.last_namespace.clone());
        let mut turns = VecDeque::from_iter(std::mem::take(&mut self.runs[run].due));
        turns.rotate_left(turns.partition_point(|(namespace, _)| **namespace <= *last));
        if policy.is_by_hand {
            // Nothing keeps a small replacement off the only node that a large one fits, so the large go first.
            turns.iter_mut().for_each(|(_, pods)| pods.make_contiguous().sort_by_key(|it| Reverse(&it.pod.requests)));
        }
        // A workload that has fallen back below a subset's `min` returns first.
        let can_wait =
            |it: &Candidate| !self.checker.census.standing(it.pod).is_some_and(|standing| standing.is_below_min);
        turns.iter_mut().for_each(|(_, pods)| pods.make_contiguous().sort_by_key(can_wait));
        turns.make_contiguous().sort_by_key(|(_, pods)| pods.front().is_none_or(can_wait));

        let (mut began, mut asked) = (0, 0);
        while began < most
            && asked < MOVES_PER_PLAN
            && let Some((namespace, mut pods)) = turns.pop_front()
        {
            match self.take_turn(run, namespace, &mut pods) {
                Turn::Began => began += 1,
                Turn::Asked => asked += 1,
                Turn::Passed => continue,
            }
            turns.push_back((namespace, pods));
        }
        self.plan.needs_webhook |= began + asked > 0;
        if began > 0 {
            self.runs[run].plan.status.recent_moves = pace.charge(began, self.now);
        }
        if !turns.is_empty() && pace.remaining() == 0 {
            pace.refills_at().into_iter().for_each(|time| self.wake(time));
        }
    }

    fn take_turn(&mut self, run: usize, namespace: &str, pods: &mut VecDeque<Candidate<'a>>) -> Turn {
        let (policy, allowance) = (self.runs[run].policy, self.checker.allowance(0));
        while self.runs[run].has_room_in(namespace)
            && !self.checker.has_spent(&allowance)
            && let Some(candidate) = pods.pop_front()
        {
            let (workload, pod) = (candidate.workload, candidate.pod);
            // The moves before it may have taken its room or its budget, or be of its workload.
            let is_next = !pod.has_started || !self.active.contains_key(&workload);
            let Some(Ok(Some(clearance))) = is_next.then(|| self.clear(policy, &candidate)) else { continue };
            let unbound = self.runs[run].unbound;
            let too_many_wait =
                clearance.destination.is_none() && unbound.without_a_node >= policy.spec.max_failures as usize;
            // Replacements that nobody steers could take each other's nodes.
            if too_many_wait || (policy.is_by_hand && pod.has_started && unbound.on_their_way > 0) {
                continue;
            }
            if !self.has_dry_run(pod) {
                pods.retain(|other| other.workload != workload);
                return Turn::Asked;
            }
            let Some(cause) = candidate.planned.or_else(|| self.cause_by_rules(pod)) else { continue };
            match self.begin(run, workload, pod, clearance, cause) {
                Err(blocker) => self.runs[run].tally.block_after_all(pod, &blocker),
                Ok(()) => {
                    self.runs[run].tally.waiting -= 1;
                    self.runs[run].plan.status.last_namespace = namespace.to_owned();
                    return Turn::Began;
                }
            }
        }
        Turn::Passed
    }

    fn cause_by_rules(&mut self, pod: &Pod) -> Option<Cause> {
        let drift = self.checker.drift(pod)?;
        let subset = if let Drift::OffSplit(change) = &drift { Some(change.from.clone()) } else { None };
        let why = why(&drift, &self.checker.view.cluster.catalog);
        Some(Cause { reason: MoveReason::Rules, why, subset, target: None })
    }
}
