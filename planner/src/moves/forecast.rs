//! What would become of each pod that is out of place, if all were moved one after another.

use std::rc::Rc;

use valet_api::v1alpha1::PolicySpec;

use super::advice::Restart;
use super::blocker::Blocker;
use super::checks::{Checker, Method};
use super::destination::OldPod;
use super::view::EvictionView;
use super::workloads::Workloads;
use crate::cluster::{Phase, Pod};
use crate::drift::{Drift, Replacement};
use crate::scheduler::NodeShapes;
use crate::split::Census;

/// A pod that finds no room may find it once others have left. Longer chains than this are rare.
const PASSES: usize = 4;

pub(crate) struct Forecast<'a> {
    pub pod: &'a Pod,
    /// `None` for a Pending pod that a replacement would not help.
    pub drift: Option<Drift>,
    /// What would keep its replacement off every node.
    pub obstacle: Option<Blocker>,
    pub method: Result<Method, Blocker>,
    pub is_only_replica: bool,
    pub restart: Restart,
}

pub(crate) struct Forecaster<'a> {
    workloads: Workloads<'a>,
    checker: Checker<'a>,
    /// For each workload, how many of its pods would have been moved so far.
    moved: Vec<usize>,
}

/// Whether it is worth telling of a pod that has not drifted.
fn is_valets_doing(obstacle: &Blocker) -> bool {
    obstacle.is_valets_dead_end() || matches!(obstacle, Blocker::EmptyPool(_) | Blocker::EmptySubset(_))
}

impl<'a> Forecaster<'a> {
    pub fn new(view: EvictionView<'a>) -> Self {
        let workloads = Workloads::new(view);
        Self { moved: vec![0; workloads.all.len()], workloads, checker: Checker::new(view, None) }
    }

    /// For those of the `wanted` pods that have drifted, or that are Pending because of today's rules.
    pub fn run<'s>(
        &mut self,
        spec: &dyn Fn(&Pod) -> &'s PolicySpec,
        wanted: &dyn Fn(&Pod) -> bool,
    ) -> Vec<Forecast<'a>> {
        let all = self.workloads.all.iter().enumerate().flat_map(|(at, it)| it.pods.iter().map(move |&pod| (at, pod)));
        let judged = all.filter(|(_, pod)| wanted(pod)).map(|(at, pod)| (at, pod, self.checker.drift(pod)));
        let mut open =
            Vec::from_iter(judged.filter(|(_, pod, drift)| drift.is_some() || pod.phase == Phase::Unscheduled));
        let mut done = Vec::new();
        for pass in 1..=PASSES {
            let (before, mut crowded) = (done.len(), Vec::new());
            for (at, pod, drift) in open {
                match self.forecast(at, pod, drift, spec(pod)) {
                    Some(it) if it.obstacle == Some(Blocker::NoRoom) => crowded.push((at, it)),
                    other => done.extend(other),
                }
            }
            if pass == PASSES || done.len() == before {
                done.extend(crowded.into_iter().map(|(_, forecast)| forecast));
                break;
            }
            open = crowded.into_iter().map(|(at, it)| (at, it.pod, it.drift)).collect();
        }
        done
    }

    fn forecast(&mut self, at: usize, pod: &'a Pod, drift: Option<Drift>, spec: &PolicySpec) -> Option<Forecast<'a>> {
        let (workload, checker) = (&self.workloads.all[at], &mut self.checker);
        let is_only_replica = workload.replicas() <= 1;
        let Some(found) = &drift else {
            // A refusal stops new pods, and is not why this one waits.
            let obstacle =
                checker.destination(pod, OldPod::Leaves).err().filter(|it| !matches!(it, Blocker::Refused(_)));
            let obstacle = obstacle.filter(is_valets_doing)?;
            let (method, restart) = (Err(obstacle.clone()), Restart::Blocked(obstacle.clone()));
            return Some(Forecast { pod, drift, obstacle: Some(obstacle), method, is_only_replica, restart });
        };
        let clearance = match checker.clear(pod, workload, spec) {
            Ok(_) if !workload.survives_evictions(self.moved[at] + 1) => Err(Blocker::JobWouldFail),
            clearance => clearance,
        };
        let old_pod = clearance.as_ref().map_or(OldPod::Leaves, |clearance| clearance.method.old_pod());
        let method = clearance.and_then(|it| checker.check_now(pod, workload, it.method).map(|()| it.method));
        let is_tied = pod.class.has_daemon_set_owner() && matches!(found, Drift::Misplaced(_));
        let destination = (!is_tied).then(|| checker.destination(pod, old_pod)).transpose();
        let restart = Restart::of(pod, Some(found), destination.as_ref().err(), &method, workload, checker);
        let obstacle = destination.as_ref().err().cloned();
        if let Ok(Some(destination)) = destination
            && (method.is_ok() || !matches!(restart, Restart::Blocked(_)))
        {
            checker.destinations.complete(pod, destination);
            self.moved[at] += 1;
        }
        Some(Forecast { pod, drift, obstacle, method, is_only_replica, restart })
    }

    /// What valet has against a pod that does not exist yet.
    pub fn obstacle_to_new(&mut self, pod: &Pod) -> Option<Blocker> {
        self.checker.destination(pod, OldPod::Leaves).err().filter(is_valets_doing)
    }

    pub fn shapes(&self) -> &NodeShapes<'a> {
        &self.checker.detector.shapes
    }

    pub fn census(&self) -> &Census {
        &self.checker.census
    }

    pub fn replacement(&mut self, pod: &Pod) -> Rc<Replacement<'a>> {
        self.checker.detector.replacement(pod)
    }
}
