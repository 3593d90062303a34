//! All groups at once, so that each node gets one write.

use jiff::Timestamp;
use valet_api::GroupStatus;

use super::group::Role;
use super::pace::{self, Ledger};
use super::pack_left::{self, Ranked};
use super::seat::{self, Place, Seat};
use super::steps::{self, Step};
use super::{Group, Move, Node, NodeWrite, Packed, Workload, assign, status, strand, write::Draft};

/// A cluster at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot<'a> {
    nodes: Vec<&'a Node>,
    groups: Vec<&'a Group>,
    pods: Option<&'a Workload>,
}

impl<'a> Snapshot<'a> {
    /// `pods` must be all of them or `None`. Without them, a group whose moves depend on pods waits.
    pub fn new(
        nodes: impl IntoIterator<Item = &'a Node>,
        groups: impl IntoIterator<Item = &'a Group>,
        pods: Option<&'a Workload>,
    ) -> Self {
        let (mut nodes, mut groups) = (Vec::from_iter(nodes), Vec::from_iter(groups));
        nodes.sort_by_key(|node| &node.name);
        groups.sort_by_key(|group| &group.name);
        Self { nodes, groups, pods }
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// Every move between the nodes and their target, those that have to wait included.
    pub moves: Vec<Move>,
    /// What to write now, the most urgent first.
    pub writes: Vec<NodeWrite>,
    /// One for each group, by name.
    pub groups: Vec<Outcome>,
    pub packed: Vec<Packed>,
    /// Whether the next plan should have pod data.
    pub needs_pods: bool,
    /// When time alone can change the plan: a grace ends, pacing allows more, or a pod has waited longer.
    pub again_at: Option<Timestamp>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    pub name: String,
    /// It records this plan's paced moves, so it must be stored before they are carried out.
    pub status: GroupStatus,
    /// The group is deleted, and nothing is left to do for it.
    pub finished: bool,
    /// Whether this plan added to the status' recent moves.
    charged: bool,
}

impl Outcome {
    /// Takes paced moves of this plan off the record, because they were not made.
    pub fn refund(&mut self, moves: usize) {
        if self.charged {
            pace::refund(&mut self.status.recent_moves, moves);
        }
    }
}

/// What to write now.
pub fn plan(cluster: &Snapshot, now: Timestamp) -> Plan {
    Planner::run(cluster, now, true)
}

/// What [`plan`] comes to in the end: the same, as if no group had a `maxMovesPerMinute`.
pub fn target(cluster: &Snapshot, now: Timestamp) -> Plan {
    Planner::run(cluster, now, false)
}

struct Planner<'a> {
    cluster: &'a Snapshot<'a>,
    now: Timestamp,
    paced: bool,
    plan: Plan,
    drafts: Vec<Draft<'a>>,
    ranked: Vec<Ranked<'a>>,
    /// For each node, whether some group has yet to give it its assignment.
    waiting: Vec<bool>,
}

impl<'a> Planner<'a> {
    fn run(cluster: &'a Snapshot, now: Timestamp, paced: bool) -> Plan {
        let mut planner = Self {
            cluster,
            now,
            paced,
            plan: Plan::default(),
            drafts: cluster.nodes.iter().map(|node| Draft::new(node)).collect(),
            ranked: Vec::new(),
            waiting: vec![false; cluster.nodes.len()],
        };
        for group in &cluster.groups {
            let outcome = planner.group(group);
            planner.plan.groups.push(outcome);
        }
        planner.lift_startup_taints();
        if let Some(pods) = cluster.pods {
            let again_at = strand::open(&mut planner.ranked, &planner.drafts, &cluster.groups, pods, now);
            planner.wake(again_at);
        }

        let Self { mut plan, mut drafts, ranked, .. } = planner;
        plan.packed = ranked.iter().map(|member| member.settle(&mut drafts[member.index])).collect();
        plan.writes = drafts.into_iter().filter_map(Draft::finish).collect();
        // Pools before defaults, and the two halves of a swap side by side.
        let moves = &plan.moves;
        plan.writes.sort_by_cached_key(|write| {
            let urgency = |&at: &usize| (moves[at].reason == super::Reason::LeftOver, at);
            write.moves.iter().map(urgency).min()
        });
        plan
    }

    fn wake(&mut self, time: Option<Timestamp>) {
        self.plan.again_at = self.plan.again_at.into_iter().chain(time).min();
    }

    fn group(&mut self, group: &'a Group) -> Outcome {
        let seats = || seat::seats(&group.layout, &self.cluster.nodes, self.cluster.pods, self.now);
        let (status, finished) = match &group.role {
            Role::Orphan => (group.status.clone(), true),
            Role::Invalid(problems) => (status::invalid(group, problems, self.now), false),
            Role::Observe => {
                let mut members = seats();
                members.retain(|seat| seat.matched && seat.place != Place::Nowhere);
                (status::observed(group, &members, self.now), false)
            }
            Role::Keep | Role::Paused | Role::Clean => {
                let seats = seats();
                (self.keep(group, &seats), group.is_deleted() && seats.is_empty())
            }
        };
        let charged = status.recent_moves != group.status.recent_moves;
        Outcome { name: group.name.clone(), status, finished, charged }
    }

    fn keep(&mut self, group: &'a Group, seats: &[Seat<'a>]) -> GroupStatus {
        let (layout, now, pods) = (&group.layout, self.now, self.cluster.pods);
        let target = assign::target(layout, seats);
        let mut steps = steps::steps(layout, seats, &target);
        let in_grace = seats.iter().filter(|seat| seat.counts && seat.place.pool().is_some());
        self.wake(in_grace.filter_map(|seat| seat.absence).map(|absence| absence.grace_ends).min());

        let paused = group.role == Role::Paused;
        let chooses_by_pods = !paused && steps::depend_on_pods(layout, seats, &target, &steps);
        self.plan.needs_pods |= chooses_by_pods || group.needs_pods();
        let waits_for_pods = chooses_by_pods && pods.is_none();

        let mut charged = None;
        if paused || waits_for_pods {
            steps.iter_mut().for_each(|step| step.held = true);
        } else if let Some(limit) = layout.moves_per_minute.filter(|_| self.paced) {
            let mut ledger = Ledger::new(limit, &group.status.recent_moves, now);
            pace::hold(&mut steps, &ledger, layout, seats, &target);
            let spent = steps.iter().filter(|step| step.paced && !step.held).count();
            charged = (spent > 0).then(|| ledger.charge(spent, now));
            self.wake(ledger.refills_at().filter(|_| steps.iter().any(|step| step.held)));
        }
        let mut status = status::planned(group, seats, &target, &steps, waits_for_pods, now);
        if let Some(recent_moves) = charged {
            status.recent_moves = recent_moves;
        }

        if !paused {
            steps.extend(steps::repairs(layout, seats, &steps));
        }
        let mut places: Vec<_> = seats.iter().map(|seat| seat.place).collect();
        for step in &steps {
            self.record(group, &seats[step.seat], step);
            if !step.held {
                places[step.seat] = step.to;
            }
        }
        if !paused {
            self.ranked.extend(pack_left::rank(group, seats, &places, pods.is_some(), &mut self.drafts));
        }
        status
    }

    fn record(&mut self, group: &Group, seat: &Seat, step: &Step) {
        let (layout, key) = (&group.layout, group.layout.keys.member.as_str());
        let to = layout.pool(step.to).map(|pool| pool.name.as_str());
        if step.held {
            self.waiting[seat.index] |= group.role != Role::Paused;
        } else {
            let draft = &mut self.drafts[seat.index];
            draft.label(key, to);
            draft.taint(|taint| taint.key == key, layout.taint(step.to).map(|(value, effect)| (key, value, effect)));
            draft.moves.push(self.plan.moves.len());
        }
        self.plan.moves.push(Move {
            group: group.name.clone(),
            node: seat.node.name.clone(),
            from: seat.node.label(key).map(str::to_owned),
            to: to.map(str::to_owned),
            reason: step.reason,
            paced: step.paced,
            held: step.held,
        });
    }

    /// A node is opened to pods only when every group that relies on its taint has dealt with it.
    fn lift_startup_taints(&mut self) {
        let groups = self.cluster.groups.iter();
        let groups: Vec<_> = groups.filter_map(|group| Some((group, group.layout.startup_taint.as_ref()?))).collect();
        for (draft, _) in self.drafts.iter_mut().zip(&self.waiting).filter(|(_, waiting)| !**waiting) {
            let node = draft.node;
            for (group, key) in &groups {
                let stalls = |(other, same): &(&&Group, &String)| {
                    same == key && other.role != Role::Keep && other.layout.matches(node)
                };
                if node.has_taint(key) && node.is_ready() && group.layout.matches(node) && !groups.iter().any(stalls) {
                    draft.taint(|taint| taint.key == **key, None);
                }
            }
        }
    }
}
