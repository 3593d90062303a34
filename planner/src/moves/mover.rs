//! Tries out moves for the reasons that pick their own nodes: Spread, Packing and PendingPods.
//!
//! Its simulation is the cluster once every move is over, those that are under way and those that it has been told to keep.
//! No move that it finds makes any spread worse, so none of the three undoes another's work.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use valet_api::v1alpha1::MoveReason;

use super::blocker::Blocker;
use super::checks::{Checker, Method};
use super::destination::{Target, when_scheduled};
use super::policy::Policy;
use super::progress::{Halts, retry_time, workload_of};
use super::workloads::{WorkloadPods, Workloads};
use crate::cluster::{Interner, Node, Pod, PodClass, zone};
use crate::k8s::Uid;
use crate::scheduler::{NodeId, NodeInfo, Ranking, Simulation, Skew, Spread, Verdict, steps_for};

/// Most pods fit one of the first nodes, which is quicker than to rule nodes out.
const FIRST_TRIES: usize = 16;

pub(super) struct Mover<'a, 'm> {
    pub checker: &'m mut Checker<'a>,
    pub workloads: &'m Workloads<'a>,
    /// In the order in which they decide.
    pub policies: &'m [&'m Policy],
    pub simulation: Simulation<'a>,
    /// The pods that the simulation no longer has, each with its replacement's node if that was planned here.
    gone: HashMap<Uid, Option<NodeId>>,
    /// The workloads that have a move under way.
    busy: HashSet<Uid>,
    /// By namespace, the policies that select it and the steps that it has left.
    namespaces: HashMap<&'a str, (Vec<usize>, usize)>,
    /// Those of the replacements, of which a plan for packing may hold 100,000.
    classes: Interner<PodClass>,
}

/// A move that has been tried out.
#[derive(Clone)]
pub(super) struct Relocation<'a> {
    /// Each by its position.
    pub policy: usize,
    pub workload: usize,
    pub pod: &'a Pod,
    pub target: Target,
    replacement: Arc<Pod>,
}

/// Which node a pod is to get.
#[derive(Clone, Copy)]
pub(super) enum Aim<'n> {
    /// The first of these that it fits, and that leaves its workload on several nodes and in several zones.
    FirstOf(&'n dyn Fn(&Pod) -> Box<dyn Iterator<Item = NodeId> + 'n>),
    /// The one that does the most for its spread, but none of these.
    LowerSkew(&'n HashSet<NodeId>),
}

/// A pod's spread constraints, to judge a move by.
struct Skews<'f>(Vec<(Spread<'f>, Skew)>);

impl<'f> Skews<'f> {
    fn new(simulation: &'f Simulation, replacement: &'f Pod) -> Self {
        let with_skew = |spread: Spread<'f>| {
            let skew = spread.skew();
            (spread, skew)
        };
        Self(Spread::all(simulation, replacement).into_iter().map(with_skew).collect())
    }

    /// How many fewer moves would be needed after this one. `None` if some constraint would need more.
    fn gain(&self, from: &Node, to: &Node) -> Option<usize> {
        let gain = |(spread, skew): &(Spread, Skew)| match (from.label(spread.key()), to.label(spread.key())) {
            (old, new) if old == new => Some(0),
            (_, None) => None,
            _ => {
                let after = skew.after(spread.pods_at_stake(from), spread.pods_at_stake(to));
                skew.moves_needed().checked_sub(after.moves_needed())
            }
        };
        self.0.iter().map(gain).sum()
    }
}

impl<'a, 'm> Mover<'a, 'm> {
    /// `moving` are the old pods of the moves that are under way.
    pub fn new(
        checker: &'m mut Checker<'a>,
        workloads: &'m Workloads<'a>,
        policies: &'m [&'m Policy],
        moving: impl Fn(&Pod) -> bool,
    ) -> Self {
        let (mut simulation, mut gone, mut busy) =
            (checker.destinations.simulation.fork(), HashMap::default(), HashSet::default());
        for workload in &workloads.all {
            let under_way = workload.replaced.iter().chain(workload.pods.iter().filter(|pod| moving(pod)));
            busy.extend(under_way.clone().next().map(|_| workload.uid));
            for pod in under_way.chain(&workload.stopping) {
                simulation.remove(pod);
                gone.insert(pod.uid, None);
            }
        }
        let records = policies.iter().flat_map(|policy| &policy.status.active_moves);
        busy.extend(records.map(|record| workload_of(record).1));
        Self {
            checker,
            workloads,
            policies,
            simulation,
            gone,
            busy,
            namespaces: HashMap::default(),
            classes: Interner::default(),
        }
    }

    /// The position of the first policy that selects the pod and lists the reason.
    pub fn deciding(&mut self, reason: MoveReason, pod: &'a Pod) -> Option<usize> {
        let policies = self.policies;
        let decides = |at: &usize| policies[*at].moves_for(reason) && policies[*at].selects_pod(pod);
        self.namespace_of(pod).0.iter().copied().find(decides).filter(|&at| policies[at].errors.is_empty())
    }

    fn namespace_of(&mut self, pod: &'a Pod) -> &mut (Vec<usize>, usize) {
        let (cluster, policies, name) = (self.checker.view.cluster, self.policies, &*pod.class.namespace);
        self.namespaces.entry(name).or_insert_with(|| {
            let labels = cluster.namespaces.labels_of(name);
            let selecting = (0..policies.len()).filter(|&at| policies[at].selects_namespace(&labels));
            (selecting.collect(), steps_for(cluster.pods.in_namespace(name).count()))
        })
    }

    /// Does work for the pod, unless its namespace has had its share.
    pub fn charged_to<T>(
        &mut self,
        pod: &'a Pod,
        work: impl FnOnce(&mut Self) -> Result<T, Blocker>,
    ) -> Result<T, Blocker> {
        if pod.class.is_stripped || self.namespace_of(pod).1 == 0 {
            return Err(Blocker::NotJudged);
        }
        let spent = |mover: &Self| mover.simulation.steps() + mover.checker.detector.work() / 100;
        let before = spent(self);
        let result = work(self);
        let cost = spent(self) - before;
        let left = &mut self.namespace_of(pod).1;
        *left = left.saturating_sub(cost);
        result
    }

    /// The pods that would have to go for the node to be empty.
    pub fn staying_on(&self, node: NodeId) -> Vec<&'a Pod> {
        let pods = &self.checker.view.cluster.pods;
        let on_it = self.simulation.info(node).into_iter().flat_map(|info| pods.on(&info.node).of_workloads());
        on_it.filter(|pod| !self.is_gone(pod)).collect()
    }

    pub fn is_gone(&self, pod: &Pod) -> bool {
        self.gone.contains_key(&pod.uid)
    }

    /// The policy, the workload and the method, if nothing but a lack of room could keep the pod.
    pub fn permit(&mut self, reason: MoveReason, pod: &'a Pod) -> Result<(usize, usize, Method), Blocker> {
        let run = self.deciding(reason, pod).ok_or(Blocker::NoPolicy)?;
        let at = self.workloads.position_of(pod, self.checker.view).ok_or(Blocker::BarePod)?;
        let (policy, workload) = (self.policies[run], &self.workloads.all[at]);
        let method = self.checker.best_method(pod, workload, &policy.spec)?;
        let is_current = policy.status.observed_generation == policy.meta.generation;
        let failed = if is_current { &policy.status.failed_moves[..] } else { &[] };
        match failed.iter().find(|record| workload_of(record) == (workload.namespace, workload.uid)) {
            Some(record) if self.checker.view.now < retry_time(record) => return Err(Blocker::stopped_by(record)),
            None if Halts::new(failed, policy.spec.max_failures).covers(workload.namespace) => {
                return Err(Blocker::Halted);
            }
            _ => {}
        }
        Ok((run, at, method))
    }

    /// Whether its workload can spare it now, or could if valet were not moving another of its pods.
    pub fn check_now(&mut self, reason: MoveReason, pod: &'a Pod) -> Result<(), Blocker> {
        let (_, at, method) = self.permit(reason, pod)?;
        let workload = &self.workloads.all[at];
        if self.busy.contains(&workload.uid) { Ok(()) } else { self.checker.check_now(pod, workload, method) }
    }

    /// `Err(NoNode)` if no node would be a gain, however much room it had.
    pub fn find(&mut self, reason: MoveReason, pod: &'a Pod, aim: Aim) -> Result<Relocation<'a>, Blocker> {
        self.charged_to(pod, |mover| {
            let (policy, workload, method) = mover.permit(reason, pod)?;
            let mut outcome = Blocker::NoNode { by_valet: false };
            for subset in mover.subsets_for(pod, aim) {
                let mut replacement = mover.checker.foreseen(pod, subset)?;
                mover.classes.share(&mut replacement.class);
                match mover.node_for(pod, &replacement, method, (&mover.workloads.all[workload], aim)) {
                    Ok(node) => {
                        let (target, replacement) = (Target { node, subset }, Arc::new(replacement));
                        return Ok(Relocation { policy, workload, pod, target, replacement });
                    }
                    Err(Blocker::NoNode { .. }) => {}
                    Err(blocker) => outcome = blocker,
                }
            }
            Err(outcome)
        })
    }

    /// The one that its replacement would be given. A hard constraint wins over the split, so for that the others follow.
    fn subsets_for(&self, pod: &Pod, aim: Aim) -> Vec<Option<usize>> {
        let Some(standing) = self.checker.census.standing(pod).filter(|it| it.next.is_some()) else {
            return vec![None];
        };
        let may_leave = matches!(aim, Aim::LowerSkew(_)) && pod.class.spec.hard_spread().next().is_some();
        let all = 0..self.checker.census.owners[standing.owner].shares.0.len();
        let others = all.map(Some).filter(|&subset| may_leave && subset != standing.next);
        [standing.next].into_iter().chain(others).collect()
    }

    fn node_for(
        &self,
        old: &Pod,
        new: &Pod,
        method: Method,
        (workload, aim): (&WorkloadPods, Aim),
    ) -> Result<NodeId, Blocker> {
        let nowhere = Blocker::NoNode { by_valet: false };
        let from = self.checker.detector.node_of(old).ok_or(nowhere.clone())?;
        let (then, skews) =
            (when_scheduled(&self.simulation, old, method.old_pod()), Skews::new(&self.simulation, new));
        let filters = then.filters(new);
        let fits = |info: &NodeInfo| {
            info.node.name != from.name
                && self.checker.destinations.is_open(new, &info.node)
                && filters.quick_verdict(info) == Verdict::Fits
        };
        match aim {
            Aim::FirstOf(nodes) => {
                let keeps_apart = self.keeping_apart(old, from, workload);
                let may_use = LazyCell::new(|| then.may_use(new));
                let nodes = nodes(new).enumerate().filter(|&(tried, node)| tried < FIRST_TRIES || may_use(node));
                let mut nodes = nodes.filter_map(|(_, node)| then.info(node));
                let found =
                    nodes.find(|info| fits(info) && keeps_apart(&info.node) && skews.gain(from, &info.node).is_some());
                found.map(|info| info.id).ok_or(Blocker::NoRoomElsewhere)
            }
            Aim::LowerSkew(closed) => {
                let allowed = then.allowed(new).into_iter().filter(|info| !closed.contains(&info.id));
                let better =
                    allowed.filter_map(|info| Some((info, skews.gain(from, &info.node).filter(|gain| *gain > 0)?)));
                let better = Some(Vec::from_iter(better)).filter(|better| !better.is_empty()).ok_or(nowhere)?;
                let ranking = Ranking::new(&then, new, None, &[]);
                let best = better.into_iter().filter(|(info, _)| fits(info)).min_by_key(|(info, gain)| {
                    let rank = ranking.rank(info.id, &info.node);
                    let pods: usize = skews.0.iter().filter_map(|(spread, _)| spread.pods_beside(&info.node)).sum();
                    let was_freed = rank.is_discouraged() && info.pods.of_workloads().next().is_none();
                    (std::cmp::Reverse(*gain), pods, was_freed, rank)
                });
                best.map(|(info, _)| info.id).ok_or(Blocker::NoRoomElsewhere)
            }
        }
    }

    /// Whether the pod may go to a node without bringing its whole workload onto one node, or into one zone.
    fn keeping_apart<'s>(
        &'s self,
        pod: &Pod,
        from: &'s Node,
        workload: &WorkloadPods,
    ) -> impl Fn(&Node) -> bool + use<'s> {
        let (mut nodes, mut zones) = (BTreeSet::new(), BTreeSet::new());
        for other in workload.pods.iter().filter(|other| !other.is(pod)) {
            let own = || self.simulation.id_of(other.node.as_deref().or(other.nominated_node())?);
            let node =
                self.gone.get(&other.uid).copied().unwrap_or_else(own).and_then(|node| self.simulation.info(node));
            nodes.extend(node.map(|info| &*info.node.name));
            zones.extend(node.map(|info| zone(&info.node.labels)));
            if zones.len() > 1 {
                break;
            }
        }
        self.simulation.count_steps(workload.pods.len() / 16);
        let only_node = nodes.first().copied().filter(|_| nodes.len() == 1);
        let only_zone = zones.first().copied().filter(|own| zones.len() == 1 && *own != zone(&from.labels));
        move |node| Some(&*node.name) != only_node && Some(zone(&node.labels)) != only_zone
    }

    /// Counts the move as made.
    pub fn keep(&mut self, relocation: &Relocation) {
        self.simulation.remove(relocation.pod);
        self.simulation.place(relocation.replacement.clone(), relocation.target.node);
        self.gone.insert(relocation.pod.uid, Some(relocation.target.node));
    }

    /// Finds and keeps a move for each of the pods, or for none. Then returns the first pod that has none.
    pub fn move_all<'n>(
        &mut self,
        reason: MoveReason,
        pods: &[&'a Pod],
        nodes: &'n dyn Fn(&Pod, &Pod) -> Box<dyn Iterator<Item = NodeId> + 'n>,
    ) -> Result<Vec<Relocation<'a>>, (&'a Pod, Blocker)> {
        let trial = self.simulation.fork();
        let before = std::mem::replace(&mut self.simulation, trial);
        let mut relocate = |&pod: &&'a Pod| {
            let found =
                self.find(reason, pod, Aim::FirstOf(&|new| nodes(pod, new))).map_err(|blocker| (pod, blocker))?;
            self.keep(&found);
            Ok(found)
        };
        let found: Result<Vec<_>, _> = pods.iter().map(&mut relocate).collect();
        self.simulation = before;
        pods.iter().for_each(|pod| _ = self.gone.remove(&pod.uid));
        found.iter().flatten().for_each(|relocation| self.keep(relocation));
        found
    }
}
