//! The conditions under which one pod may be moved.

use foldhash::HashMap;
use valet_api::v1alpha1::{Inclusion, PolicySpec, SingleReplica};

use super::blocker::{Blocker, Unrollable};
use super::destination::{Destination, Destinations};
use super::filters::{pools_allow, steering_away};
use super::moves::Method;
use super::view::EvictionView;
use super::workloads::WorkloadPods;
use crate::admission::allowance_for;
use crate::cluster::{DisruptionBudget, Pod, Rollout};
use crate::drift::{Detector, Drift};
use crate::scheduler::steps_for;
use crate::split::Census;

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
    /// By namespace, each with the evictions that it has left.
    budgets: HashMap<&'a str, Vec<(&'a DisruptionBudget, u32)>>,
}

/// How far a checker may go for one namespace, in the work of admission and in the steps of the simulation.
pub(super) struct Allowance {
    work: usize,
    steps: usize,
}

impl<'a> Checker<'a> {
    pub fn new(view: EvictionView<'a>) -> Self {
        let mut budgets = HashMap::<_, Vec<_>>::default();
        for budget in view.cluster.budgets.values() {
            budgets.entry(&*budget.namespace).or_default().push((&**budget, budget.allowed));
        }
        let (detector, destinations) = (Detector::new(view.cluster), Destinations::new(view));
        Self { view, detector, destinations, census: view.census(), budgets }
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

    /// The conditions that waiting does not change.
    pub fn clear(&mut self, pod: &Pod, workload: &WorkloadPods, spec: &PolicySpec) -> Result<Clearance, Blocker> {
        check_protections(pod, workload, spec)?;
        if let Some(risk) = self.view.data_at_risk(pod) {
            return Err(Blocker::DataAtRisk(risk));
        }
        if let Some(why) = self.view.cluster.skips(pod) {
            return Err(Blocker::OutOfScope(Some(why)));
        }
        let method = self.method(pod, workload, spec.single_replica);
        let destination = match self.destination(pod, method == Ok(Method::Restart)) {
            Err(blocker) if blocker.may_be_tried() && !spec.require_room => None,
            found => Some(found?),
        };
        self.destinations.simulation.count_steps(self.budgets.get(workload.namespace).map_or(0, Vec::len));
        let method = method?;
        match self.budgets_of(pod).count() {
            0 if !workload.is_known_kind => Err(Blocker::NoBudget),
            // The Eviction API does not look at budgets for a Pending pod.
            2.. if method == Method::Evict && pod.node.is_some() => Err(Blocker::SeveralBudgets),
            _ => Ok(Clearance { method, destination }),
        }
    }

    /// The conditions that come and go.
    pub fn check_now(&self, pod: &Pod, workload: &WorkloadPods, method: Method) -> Result<(), Blocker> {
        if pod.node.is_none() {
            return Ok(());
        }
        workload.check_steady()?;
        match self.budgets_of(pod).find(|(_, left)| *left == 0) {
            Some((budget, _)) if method == Method::Evict => Err(Blocker::Budget(budget.name.clone())),
            _ => Ok(()),
        }
    }

    /// `stays`: the pod runs until its replacement is Ready.
    pub fn destination(&mut self, pod: &Pod, stays: bool) -> Result<Destination, Blocker> {
        let Some((standing, next)) = self.census.standing(pod).and_then(|it| Some((it, it.next?))) else {
            return self.destination_within(pod, None, stays);
        };
        if let Some(wanted) = standing.belongs_in.filter(|&it| it != next && self.detector.check(pod).is_none()) {
            return Err(Blocker::Shunned(self.census.subset_name(standing, wanted)));
        }
        match self.destination_within(pod, Some(next), stays) {
            Err(Blocker::NoNode { .. }) => match self.destination_within(pod, None, stays) {
                Err(nowhere @ Blocker::NoNode { .. }) => Err(nowhere),
                _ => Err(Blocker::EmptySubset(self.census.subset_name(standing, next))),
            },
            found => found,
        }
    }

    fn destination_within(&mut self, pod: &Pod, subset: Option<usize>, stays: bool) -> Result<Destination, Blocker> {
        let replacement = self.detector.replacement(pod);
        let replacement = subset.map_or_else(|| replacement.clone(), |subset| replacement.within(subset));
        if let (Some(node), Ok(admitted)) = (self.detector.node_of(pod), &replacement.admitted) {
            let catalog = &self.view.cluster.catalog;
            let is_welcome = pools_allow(catalog, admitted, node) && steering_away(catalog, admitted, node).is_none();
            if is_welcome || pod.class.skipped_the_scheduler() {
                return Err(Blocker::WouldReturn);
            }
        }
        self.destinations.find(pod, &replacement, stays)
    }

    /// Counts a move that is about to begin.
    pub fn begin(&mut self, pod: &Pod, Clearance { method, destination }: Clearance) {
        match destination {
            Some(destination) if method == Method::Evict => self.destinations.begin(pod, destination),
            Some(destination) => self.destinations.reserve(destination),
            None => {}
        }
        let budgets = self.budgets.get_mut(&*pod.class.namespace).into_iter().flatten();
        for (_, left) in budgets.filter(|(it, _)| method == Method::Evict && pod.node.is_some() && it.selects(pod)) {
            *left = left.saturating_sub(1);
        }
    }

    pub fn budgets_of(&self, pod: &Pod) -> impl Iterator<Item = (&'a DisruptionBudget, u32)> {
        self.budgets.get(&*pod.class.namespace).into_iter().flatten().filter(|(it, _)| it.selects(pod)).copied()
    }

    pub fn method(&self, pod: &Pod, workload: &WorkloadPods, single: SingleReplica) -> Result<Method, Blocker> {
        if pod.node.is_none() || workload.replicas() > 1 || single == SingleReplica::Evict {
            return Ok(Method::Evict);
        }
        let state = workload.state().unwrap_or_default();
        Err(Blocker::SingleReplica(match single {
            SingleReplica::Restart if !workload.is_a("Deployment") => Unrollable::NoDeployment,
            SingleReplica::Restart if state.is_paused => Unrollable::Paused,
            SingleReplica::Restart if state.rollout != (Rollout::Replaces { max_unavailable: 0 }) => {
                Unrollable::MaxUnavailable
            }
            SingleReplica::Restart if !self.view.cluster.storage.are_shared(pod) => Unrollable::Claim,
            SingleReplica::Restart => return Ok(Method::Restart),
            _ => Unrollable::Skipped,
        }))
    }
}

fn check_protections(pod: &Pod, workload: &WorkloadPods, spec: &PolicySpec) -> Result<(), Blocker> {
    let class = &pod.class;
    let needed = [
        (workload.is_a("Job"), Inclusion::Jobs),
        (class.refuses_eviction, Inclusion::OptedOut),
        (class.has_local_storage, Inclusion::LocalStorage),
    ];
    let left_out = needed.into_iter().find(|(applies, inclusion)| *applies && !spec.include.contains(inclusion));
    Err(match (workload.state(), left_out) {
        _ if class.owner.is_none() || class.has_mirror_annotation => Blocker::BarePod,
        _ if class.has_daemon_set_owner() => Blocker::DaemonSet,
        _ if class.is_critical() => Blocker::SystemCritical,
        (_, Some((_, inclusion))) => Blocker::NotIncluded(inclusion),
        (state, _) if workload.is_known_kind && state.is_none_or(|state| state.is_over) => Blocker::UnknownOwner,
        _ if !workload.survives_evictions(1) => Blocker::JobWouldFail,
        _ => return Ok(()),
    })
}
