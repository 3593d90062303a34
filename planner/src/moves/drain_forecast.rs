//! What would become of each pod's eviction if its node were drained.

use super::blocker::{Blocker, NoSurge};
use super::checks::{Checker, Method};
use super::destination::OldPod;
use super::drain_log::Hold;
use super::policy::Policy;
use super::surge;
use super::view::EvictionView;
use super::workloads::Workloads;
use crate::cluster::Pod;

pub(crate) enum DrainEffect {
    Blocked(Blocker),
    /// It would stop before its replacement is Ready. `None` if a policy could prevent that.
    Dips(Option<NoSurge>),
}

/// The nodes are cordoned in the `view`. Each pod comes with whether its replacement would get a node. Those that would be
/// replaced first, or that serve nobody, have no effect.
pub(crate) fn drain_effects<'p>(
    view: EvictionView,
    policies: &[&Policy],
    pods: impl Iterator<Item = (&'p Pod, bool)>,
) -> Vec<(&'p Pod, DrainEffect)> {
    let (mut checker, workloads) = (Checker::new(view, None), Workloads::new(view));
    let mut effect = |pod: &Pod, has_successor: bool| {
        if checker.budgets_of(pod).count() > 1 {
            return Some(DrainEffect::Blocked(Blocker::SeveralBudgets));
        } else if !pod.is_ready {
            return None;
        } else if !has_successor {
            // What this eviction takes of a budget never comes back.
            let blocker = checker.check_budget(pod, Method::EvictFirst).err().map(|blocker| match blocker {
                Blocker::Budget(name) => Blocker::BudgetSpent(name),
                other => other,
            });
            checker.spend_budget(pod);
            return blocker.map(DrainEffect::Blocked);
        }
        let workload = workloads.position_of(pod, view).map(|at| &workloads.all[at]);
        let mut surge =
            workload.map_or(Err(NoSurge::NoDeployment), |workload| surge::check(pod, workload, view.cluster));
        let minds_old_pod = pod.class.spec.pod_constraints().next().is_some();
        if surge.is_ok()
            && minds_old_pod
            && checker.any_destination(pod, OldPod::Stays).is_err()
            && checker.any_destination(pod, OldPod::Leaves).is_ok()
        {
            surge = Err(NoSurge::Room);
        }
        let namespace = view.cluster.namespaces.labels_of(&pod.class.namespace);
        let is_held =
            view.cluster.skips(pod).is_none() && Hold::policy(pod, &namespace, policies.iter().copied()).is_some();
        let method = if is_held && surge.is_ok() { Method::ReplaceFirst } else { Method::EvictFirst };
        // An earlier eviction only delays this one, so the budget counts as it is today.
        match checker.check_budget(pod, method) {
            Err(blocker) => Some(DrainEffect::Blocked(blocker)),
            Ok(()) => (method == Method::EvictFirst).then(|| DrainEffect::Dips(surge.err())),
        }
    };
    let mut pods = Vec::from_iter(pods.filter(|(pod, _)| pod.has_started));
    pods.sort_by_key(|(_, has_successor)| !has_successor);
    pods.into_iter().filter_map(|(pod, has_successor)| Some((pod, effect(pod, has_successor)?))).collect()
}
