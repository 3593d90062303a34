//! The conditions under which one pod may be moved.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use valet_api::v1alpha1::{PolicySpec, SingleReplica};

use super::blocker::{Blocker, NoSurge};
use super::destination::{Destination, Destinations, OldPod, Target};
use super::dry_run::{DryRunAnswer, subject_of};
use super::filters::{pools_allow, steering_away};
use super::memory::Answered;
use super::view::EvictionView;
use super::workloads::WorkloadPods;
use super::{protections, surge};
use crate::admission::allowance_for;
use crate::cluster::{DisruptionBudget, Pod};
use crate::drift::{Detector, Drift, Replacement};
use crate::k8s::{Resources, Uid};
use crate::scheduler::{Unknown, steps_for};
use crate::split::Census;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The old pod serves until its replacement is available.
    ReplaceFirst,
    EvictFirst,
}

/// A pod may be moved, once its workload is steady.
#[derive(Clone)]
pub(super) struct Clearance {
    pub method: Method,
    /// `None` for a pod that goes on trial.
    pub destination: Option<Destination>,
}

pub(super) struct Checker<'a> {
    pub view: EvictionView<'a>,
    pub detector: Detector<'a>,
    pub destinations: Destinations<'a>,
    pub census: Census,
    /// `None` where no move begins, and so the API server is not asked.
    dry_runs: Option<HashMap<Uid, Answered>>,
    /// By namespace, each with the evictions that it has left.
    budgets: HashMap<&'a str, Vec<(&'a DisruptionBudget, u32)>>,
}

/// How far a checker may go for one namespace, in the work of admission and in the steps of the simulation.
pub(super) struct Allowance {
    work: usize,
    steps: usize,
}

impl Method {
    pub(super) fn old_pod(self) -> OldPod {
        if self == Self::ReplaceFirst { OldPod::Stays } else { OldPod::Leaves }
    }
}

impl<'a> Checker<'a> {
    pub fn new(view: EvictionView<'a>, dry_runs: Option<HashMap<Uid, Answered>>) -> Self {
        let mut budgets = HashMap::<_, Vec<_>>::default();
        for budget in view.cluster.budgets.values() {
            budgets.entry(&*budget.namespace).or_default().push((&**budget, budget.allowed));
        }
        let (detector, destinations) = (Detector::new(view.cluster), Destinations::new(view));
        Self { view, detector, destinations, census: view.census(), dry_runs, budgets }
    }

    /// For so many pods, from now on.
    pub fn allowance(&self, pods: usize) -> Allowance {
        Allowance {
            work: self.detector.work() + allowance_for(pods),
            steps: self.destinations.simulation.steps() + steps_for(pods),
        }
    }

    pub fn has_spent(&self, allowance: &Allowance) -> bool {
        self.detector.work() > allowance.work || self.destinations.simulation.steps() > allowance.steps
    }

    /// `None` for a pod that is where it should be.
    pub fn drift(&mut self, pod: &Pod) -> Option<Drift> {
        // A label that the running pod has been given may put it under a split that its replacement would not have.
        self.detector
            .check(pod)
            .or_else(|| self.census.off_split(pod).filter(|_| self.detector.replacement(pod).split.is_some()))
    }

    /// What the API server has lately said of the pod's replacement, under the rules as they are.
    pub fn dry_run_of(&mut self, pod: &Pod) -> Option<DryRunAnswer> {
        let all = self.dry_runs.as_ref().filter(|all| !all.is_empty())?;
        let answered = all.get(&subject_of(pod, &self.view.cluster.owners))?;
        (answered.rules_hash == self.detector.replacement(pod).rules_hash()).then(|| answered.answer.clone())
    }

    /// The conditions that waiting does not change, for a pod that the rules want elsewhere.
    pub fn clear(&mut self, pod: &Pod, workload: &WorkloadPods, spec: &PolicySpec) -> Result<Clearance, Blocker> {
        let surge = self.check_pod(pod, workload, spec)?;
        let clearance = self.choose_method(pod, workload, spec, surge)?;
        self.check_budgets_exist(pod, workload).map(|()| clearance)
    }

    /// The same for a move that is only worth making if the replacement goes to the target.
    pub fn clear_for(
        &mut self,
        target: Target,
        pod: &Pod,
        workload: &WorkloadPods,
        spec: &PolicySpec,
    ) -> Result<Clearance, Blocker> {
        let (method, replacement) = (self.best_method(pod, workload, spec)?, self.foreseen(pod, target.subset)?);
        let destination = self.destinations.on(target.node, pod, replacement, method.old_pod())?;
        Ok(Clearance { method, destination: Some(destination) })
    }

    /// How the pod would be moved if there were room.
    pub fn best_method(&mut self, pod: &Pod, workload: &WorkloadPods, spec: &PolicySpec) -> Result<Method, Blocker> {
        let surge = self.check_pod(pod, workload, spec)?;
        self.check_budgets_exist(pod, workload)?;
        let is_only_replica = pod.has_started && workload.replicas() <= 1;
        match (surge, spec.single_replica) {
            _ if pod.class.skipped_the_scheduler() => Err(Blocker::WouldReturn),
            (_, SingleReplica::Skip) if is_only_replica => Err(Blocker::SingleReplica(NoSurge::Skipped)),
            (Ok(()), _) if pod.has_started => Ok(Method::ReplaceFirst),
            (Err(why), SingleReplica::Restart) if is_only_replica => Err(Blocker::SingleReplica(why)),
            _ => Ok(Method::EvictFirst),
        }
    }

    /// Returns whether its replacement may start first.
    fn check_pod(
        &mut self,
        pod: &Pod,
        workload: &WorkloadPods,
        spec: &PolicySpec,
    ) -> Result<Result<(), NoSurge>, Blocker> {
        protections::check(pod, workload, spec, self.view)?;
        if let Some(why) = self.view.cluster.skips(pod) {
            return Err(Blocker::OutOfScope(Some(why)));
        }
        let surge = surge::check(pod, workload, self.view.cluster);
        match self.dry_run_of(pod) {
            Some(DryRunAnswer::Refused(answer)) => Err(Blocker::RefusedInDryRun(answer)),
            Some(DryRunAnswer::NeedsOldPodsQuota) => Ok(surge.and(Err(NoSurge::Quota))),
            _ => Ok(surge),
        }
    }

    fn check_budgets_exist(&self, pod: &Pod, workload: &WorkloadPods) -> Result<(), Blocker> {
        self.destinations.simulation.count_steps(self.budgets.get(workload.namespace).map_or(0, Vec::len));
        match self.budgets_of(pod).count() {
            0 if !workload.is_known_kind => Err(Blocker::NoBudget),
            // The Eviction API does not look at budgets for a Pending pod.
            2.. if pod.has_started => Err(Blocker::SeveralBudgets),
            _ => Ok(()),
        }
    }

    /// Replaces first wherever that is possible. Only if no node is sure to take the replacement does a pod go on trial.
    fn choose_method(
        &mut self,
        pod: &Pod,
        workload: &WorkloadPods,
        spec: &PolicySpec,
        surge: Result<(), NoSurge>,
    ) -> Result<Clearance, Blocker> {
        let is_only_replica = pod.has_started && workload.replicas() <= 1;
        let is_skipped = is_only_replica && spec.single_replica == SingleReplica::Skip;
        let may_surge = pod.has_started && surge.is_ok() && !is_skipped;
        let may_evict = !is_only_replica || spec.single_replica == SingleReplica::Evict;
        if may_surge && let Ok(destination) = self.destination(pod, OldPod::Stays) {
            return Ok(Clearance { method: Method::ReplaceFirst, destination: Some(destination) });
        }
        let destination = match self.destination(pod, OldPod::Leaves) {
            Err(blocker) if blocker.may_be_tried() && !spec.require_room => None,
            // The dry run will show whether another webhook gives it that toleration again.
            Err(Blocker::Unknown(Unknown::ForeignToleration))
                if self.dry_runs.is_some() && self.dry_run_of(pod).is_none() =>
            {
                None
            }
            found => Some(found?),
        };
        if may_evict && (destination.is_some() || !may_surge) {
            Ok(Clearance { method: Method::EvictFirst, destination })
        } else if may_surge && (destination.is_none() || !spec.require_room) {
            Ok(Clearance { method: Method::ReplaceFirst, destination: None })
        } else if is_skipped {
            Err(Blocker::SingleReplica(NoSurge::Skipped))
        } else {
            Err(Blocker::SingleReplica(surge.err().unwrap_or(NoSurge::Room)))
        }
    }

    /// The conditions that come and go. A pod that has never started serves nobody, and has none.
    pub fn check_now(&self, pod: &Pod, workload: &WorkloadPods, method: Method) -> Result<(), Blocker> {
        if !pod.has_started {
            return Ok(());
        }
        workload.check_steady()?;
        if method == Method::ReplaceFirst && workload.pods.len() > workload.replicas() as usize {
            return Err(Blocker::NotWhole);
        }
        self.check_budget(pod, method)
    }

    pub fn check_budget(&self, pod: &Pod, method: Method) -> Result<(), Blocker> {
        let needed = i64::from(method == Method::EvictFirst);
        let allows = |(budget, left): &(&DisruptionBudget, u32)| *left > 0 || (needed == 0 && budget.is_met);
        match self.budgets_of(pod).find(|budget| !allows(budget)) {
            Some((budget, _)) if budget.allowed_at_best.is_some_and(|allowed| allowed < needed) => {
                Err(Blocker::BudgetForGood(budget.name.clone()))
            }
            Some((budget, _)) => Err(Blocker::Budget(budget.name.clone())),
            None => Ok(()),
        }
    }

    /// For a pod that the rules want elsewhere.
    pub fn destination(&mut self, pod: &Pod, old_pod: OldPod) -> Result<Destination, Blocker> {
        let Some((standing, next)) = self.census.standing(pod).and_then(|it| Some((it, it.next?))) else {
            return self.destination_within(pod, None, old_pod);
        };
        if let Some(wanted) = standing.belongs_in.filter(|&it| it != next && self.detector.check(pod).is_none()) {
            return Err(Blocker::Shunned(self.census.subset_name(standing, wanted)));
        }
        match self.destination_within(pod, Some(next), old_pod) {
            Err(Blocker::NoNode { .. }) => match self.destination_within(pod, None, old_pod) {
                Err(nowhere @ Blocker::NoNode { .. }) => Err(nowhere),
                _ => Err(Blocker::EmptySubset(self.census.subset_name(standing, next))),
            },
            found => found,
        }
    }

    fn destination_within(
        &mut self,
        pod: &Pod,
        subset: Option<usize>,
        old_pod: OldPod,
    ) -> Result<Destination, Blocker> {
        let (replacement, admitted) = self.replacement(pod, subset);
        let spec = admitted.as_ref().map(|pod| &*pod.class.spec).or(replacement.admitted.as_ref().ok());
        if let (Some(node), Some(spec)) = (self.detector.node_of(pod), spec) {
            let catalog = &self.view.cluster.catalog;
            let is_welcome = pools_allow(catalog, spec, node) && steering_away(catalog, spec, node).is_none();
            if is_welcome || pod.class.skipped_the_scheduler() {
                return Err(Blocker::WouldReturn);
            }
        }
        self.destinations.find(pod, &replacement, admitted, old_pod)
    }

    /// For any pod, in the subset that its replacement would be given. Its own node counts too, if that is available.
    pub fn any_destination(&mut self, pod: &Pod, old_pod: OldPod) -> Result<Destination, Blocker> {
        let standing = self.census.standing(pod);
        let subset = standing.and_then(|it| if pod.node.is_none() { it.subset.or(it.next) } else { it.next });
        let (replacement, admitted) = self.replacement(pod, subset);
        self.destinations.find(pod, &replacement, admitted, old_pod)
    }

    /// The pod that would take the place of `old` in the subset.
    pub fn foreseen(&mut self, old: &Pod, subset: Option<usize>) -> Result<Pod, Blocker> {
        let (replacement, admitted) = self.replacement(old, subset);
        let pod =
            admitted.map_or_else(|| replacement.pod(old), Ok).map_err(|refusal| Blocker::Refused(refusal.clone()))?;
        let is_unconfirmed =
            matches!(self.dry_run_of(old), Some(DryRunAnswer::NotAllowed | DryRunAnswer::NeedsOldPodsQuota));
        Ok(is_unconfirmed.then(|| replacement.without_foreign_tolerations(&pod)).flatten().unwrap_or(pod))
    }

    /// As valet foresees it, and as a dry run has returned it, if one has.
    fn replacement(&mut self, old: &Pod, subset: Option<usize>) -> (Rc<Replacement<'a>>, Option<Pod>) {
        let foreseen = self.detector.replacement(old);
        let admitted = match self.dry_run_of(old) {
            Some(DryRunAnswer::Accepted(mut pod)) => {
                if let Some((split, subset)) = foreseen.split.as_ref().zip(subset) {
                    let class = Arc::make_mut(&mut pod.class);
                    class.before_subset = foreseen.admitted.clone().ok().map(Arc::new);
                    class.spec = Arc::new(split.narrow(&class.spec, subset));
                }
                Some(old.successor(pod.class.clone(), Resources::clone(&pod.requests)))
            }
            _ => None,
        };
        (subset.map_or_else(|| foreseen.clone(), |subset| foreseen.within(subset)), admitted)
    }

    /// Counts a move that is about to begin.
    pub fn begin(&mut self, pod: &Pod, Clearance { method, destination }: Clearance) {
        destination.into_iter().for_each(|destination| self.destinations.begin(pod, destination, method.old_pod()));
        if method == Method::EvictFirst {
            self.spend_budget(pod);
        }
    }

    pub fn spend_budget(&mut self, pod: &Pod) {
        let budgets = self.budgets.get_mut(&*pod.class.namespace).into_iter().flatten();
        for (_, left) in budgets.filter(|(budget, _)| pod.has_started && budget.selects(pod)) {
            *left = left.saturating_sub(1);
        }
    }

    pub fn budgets_of(&self, pod: &Pod) -> impl Iterator<Item = (&'a DisruptionBudget, u32)> {
        self.budgets.get(&*pod.class.namespace).into_iter().flatten().filter(|(it, _)| it.selects(pod)).copied()
    }
}
