//! A plan, and what becomes of it when some of its writes cannot be made.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use valet_api::v1alpha1::GroupStatus;

use super::elastic::Headroom;
use super::memory::PoolMemory;
use super::moves::Move;
use super::pack_left::Packed;
use super::write::NodeWrite;
use crate::k8s::Scarcest;
use crate::pace;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Every move between the nodes and their target, those that have to wait included.
    pub moves: Vec<Move>,
    /// What to write now, the most urgent first.
    pub writes: Vec<NodeWrite>,
    /// One for each group, by name.
    pub groups: Vec<GroupPlan>,
    pub packed: Vec<Packed>,
    /// Whether the next plan should know the pods.
    pub needs_pods: bool,
    /// When time alone can change the plan: a grace ends, pacing allows more, a pod has waited longer, or a node is due
    /// to be tried again.
    pub again_at: Option<Timestamp>,
    /// For the next plan.
    pub memory: PoolMemory,
    /// For each elastic pool, if the snapshot asked for it.
    pub(super) headroom: Vec<Headroom>,
    /// The moves, by position, that give a member up for a node that joins its pool.
    pub(super) replaced: BTreeSet<usize>,
}

#[derive(Clone, Debug)]
pub struct PoolFullness {
    pub assignment: String,
    pub scarcest: Scarcest,
}

#[derive(Clone, Debug, Default)]
pub struct GroupPlan {
    pub name: String,
    /// It records this plan's paced moves, so it must be stored before they are carried out.
    pub status: GroupStatus,
    /// The group is deleted, and nothing is left to do for it.
    pub finished: bool,
    /// Of the pools that have members, where the pods are known.
    pub fullness: Vec<PoolFullness>,
    /// Whether this plan added to the status' recent moves.
    pub(crate) charged: bool,
}

impl GroupPlan {
    /// Takes paced moves of this plan off the record, because they were not made.
    pub(crate) fn refund(&mut self, moves: usize) {
        if self.charged {
            pace::refund(&mut self.status.recent_moves, moves);
        }
    }
}

impl Plan {
    /// Takes out the writes that must not be made, given the groups whose status could not be stored. A paced move
    /// that is not on record would be forgotten by the next leader, and its group's other moves may be the second
    /// halves of swaps.
    pub fn withhold(&mut self, unrecorded: &BTreeSet<String>) -> Vec<NodeWrite> {
        let paced = self.moves.iter().filter(|it| it.paced && !it.held && unrecorded.contains(&it.group));
        let stopped: BTreeSet<_> = paced.map(|it| &it.group).collect();
        let is_stopped = |&at: &usize| stopped.contains(&self.moves[at].group);
        self.writes.extract_if(.., |write| write.moves.iter().any(is_stopped)).collect()
    }

    /// Takes out the writes to make next, given those that have `failed` so far. A member is given up only after the
    /// nodes that replace it have been written, so the writes that are left in the end must not be made.
    pub fn next_writes(&mut self, failed: &[NodeWrite]) -> Vec<NodeWrite> {
        let (moves, replaced) = (&self.moves, &self.replaced);
        let joined_by = |writes: &[NodeWrite]| -> BTreeSet<_> {
            let made = writes.iter().flat_map(|write| &write.moves).map(|&at| &moves[at]);
            made.filter(|it| it.from != it.to).map(|it| (&it.group, &it.to)).collect()
        };
        let waits_for = |write: &NodeWrite, pools: &BTreeSet<_>| {
            write.moves.iter().any(|&at| replaced.contains(&at) && pools.contains(&(&moves[at].group, &moves[at].from)))
        };
        let (unreplaced, unwritten) = (joined_by(failed), joined_by(&self.writes));
        let is_due = |write: &NodeWrite| !waits_for(write, &unreplaced) && !waits_for(write, &unwritten);
        // Pools that trade members wait for each other, and one has to begin.
        let is_trade = failed.is_empty() && !self.writes.iter().any(is_due);
        self.writes.extract_if(.., |write| is_trade || is_due(write)).collect()
    }

    /// Gives back the pace that was spent on writes which were not made. Returns the groups whose status that changes.
    pub fn refund(&mut self, unmade: &[NodeWrite]) -> BTreeSet<String> {
        let mut paced = BTreeMap::<_, usize>::new();
        for unmade in unmade.iter().flat_map(|write| &write.moves).map(|&at| &self.moves[at]).filter(|it| it.paced) {
            *paced.entry(unmade.group.clone()).or_default() += 1;
        }
        for group in &mut self.groups {
            paced.get(&group.name).into_iter().for_each(|&moves| group.refund(moves));
        }
        paced.into_keys().collect()
    }

    /// Takes out each write for which `until` gives a time.
    pub(super) fn postpone(&mut self, until: impl Fn(&NodeWrite) -> Option<Timestamp>) {
        let postponed: Vec<_> = self.writes.extract_if(.., |write| until(write).is_some()).collect();
        self.wake(postponed.iter().filter_map(until).min());
    }

    pub(super) fn wake(&mut self, time: Option<Timestamp>) {
        self.again_at = self.again_at.into_iter().chain(time).min();
    }
}
