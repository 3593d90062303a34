//! The net difference between a group's nodes and their target.

use super::assign::Target;
use super::seat::{Place, Seat};
use super::{Reason, group::Layout};

/// A change to one node's label or taint in one group.
pub(super) struct Step {
    pub seat: usize,
    pub from: Place,
    pub to: Place,
    pub reason: Reason,
    /// Whether it can hurt running pods, and so counts toward `maxMovesPerMinute`.
    pub paced: bool,
    pub held: bool,
}

impl Step {
    fn new(layout: &Layout, at: usize, seat: &Seat, to: Place, reason: Reason) -> Self {
        let from = seat.place;
        let evicts = layout.taint(to).is_some_and(|(value, effect)| {
            let key = &layout.keys.member;
            effect == "NoExecute" && !seat.node.taints.iter().any(|it| it.is(key, value, effect))
        });
        let paced = evicts || (from != to && !from.is_free());
        Self { seat: at, from, to, reason, paced, held: false }
    }

    /// The step that sets the taint right for the node's present label, if it is wrong.
    fn retaint(layout: &Layout, at: usize, seat: &Seat) -> Option<Self> {
        let right = (layout.keys).has_member_taint(seat.node, layout.taint(seat.place));
        (!right).then(|| Self::new(layout, at, seat, seat.place, Reason::Retainted))
    }

    pub fn joins(&self) -> Option<usize> {
        self.to.pool().filter(|_| self.from != self.to)
    }

    pub fn leaves(&self) -> Option<usize> {
        self.from.pool().filter(|_| self.from != self.to)
    }
}

/// In the order in which they were decided.
pub(super) fn steps(layout: &Layout, seats: &[Seat], target: &Target) -> Vec<Step> {
    let step = |(at, seat): (usize, &Seat)| {
        let fate = &target.fates[at];
        let (to, reason) = match (fate.pool, seat.place) {
            _ if !seat.matched => (Place::Nowhere, Some(layout.reason_to_leave())),
            (Some(pool), _) => (Place::Pool(pool), fate.joined),
            (None, Place::Pool(_)) => (layout.leftover(), fate.left),
            (None, Place::Dropped) => (layout.leftover(), Some(Reason::AssignmentDropped)),
            (None, _) => (layout.leftover(), Some(Reason::LeftOver)),
        };
        match reason {
            Some(reason) if to != seat.place => Some(Step::new(layout, at, seat, to, reason)),
            _ => Step::retaint(layout, at, seat),
        }
    };
    let mut steps: Vec<_> = seats.iter().enumerate().filter_map(step).collect();
    steps.sort_by_key(|step| target.fates[step.seat].turn);
    steps
}

/// A node that has to wait for its move stays a proper member meanwhile, with its taint.
pub(super) fn repairs(layout: &Layout, seats: &[Seat], steps: &[Step]) -> Vec<Step> {
    (steps.iter())
        .filter(|step| step.held && step.leaves().is_some())
        .filter_map(|step| Step::retaint(layout, step.seat, &seats[step.seat]))
        .filter(|repair| !repair.paced)
        .collect()
}

/// Whether pod data could have changed these steps.
pub(super) fn depend_on_pods(layout: &Layout, seats: &[Seat], target: &Target, steps: &[Step]) -> bool {
    steps.iter().any(|step| {
        let taken_by_emptiness = step.joins().is_some_and(|pool| layout.pools[pool].takes_emptiest);
        let given_up_by_emptiness = step.leaves().is_some_and(|pool| {
            let left = target.fates[step.seat].left;
            seats[step.seat].is_available()
                && matches!(left, Some(Reason::Surplus | Reason::Spread))
                && target.tallies[pool].count > 0
        });
        // Its PackLeft state comes in the same write as its label.
        let packed = layout.pool(step.to).is_some_and(|pool| pool.packing.is_some());
        taken_by_emptiness || given_up_by_emptiness || packed
    })
}
