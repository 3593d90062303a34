//! What the policies will do about a pod that is out of place, for someone who only reads their status.

use std::cell::RefCell;
use std::fmt;

use jiff::Timestamp;
use valet_api::v1alpha1::{MoveReason, PodMove};

use super::blocker::Blocker;
use super::policy::Policy;
use super::progress::Halts;
use crate::cluster::{Namespaces, Pod, Workload};

/// Each with the name of the policy that decides on the pod.
#[derive(Clone, Debug, PartialEq)]
pub enum Prospect {
    /// With what would keep the pod in place even under one.
    NoPolicy(Option<Blocker>),
    /// The policy only audits, or is invalid.
    NotEvicting(String),
    Blocked(String, Blocker),
    Waiting(String),
    Moving(String),
}

impl fmt::Display for Prospect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoPolicy(None) => f.write_str("no eviction policy selects it; create one, or run valetctl evict"),
            Self::NoPolicy(Some(blocker)) => write!(f, "no eviction policy selects it, and {blocker}"),
            Self::NotEvicting(policy) => write!(f, "pep/{policy} decides on it, and only audits or is invalid"),
            Self::Blocked(policy, blocker) => write!(f, "pep/{policy} does not move it: {blocker}"),
            Self::Waiting(policy) => write!(f, "it waits for its turn under pep/{policy}"),
            Self::Moving(policy) => write!(f, "pep/{policy} is moving it"),
        }
    }
}

pub(crate) struct Policies<'a> {
    all: &'a [&'a Policy],
    namespaces: &'a Namespaces,
    /// The last namespace that was asked about, with the policies that select it.
    last: RefCell<(String, Vec<&'a Policy>)>,
}

impl<'a> Policies<'a> {
    pub fn new(all: &'a [&'a Policy], namespaces: &'a Namespaces) -> Self {
        Self { all, namespaces, last: RefCell::default() }
    }

    pub fn deciding(&self, pod: &Pod) -> Option<&'a Policy> {
        let (namespace, selecting) = &mut *self.last.borrow_mut();
        if *namespace != pod.class.namespace {
            let labels = self.namespaces.labels_of(&pod.class.namespace);
            namespace.clone_from(&pod.class.namespace);
            let for_rules = self.all.iter().copied().filter(|policy| policy.moves_for(MoveReason::Rules));
            *selecting = for_rules.filter(|policy| policy.selects_namespace(&labels)).collect();
        }
        selecting.iter().copied().find(|policy| policy.selects_pod(pod))
    }

    /// `blocker` is what the checks of the deciding policy find.
    pub fn prospect(&self, pod: &Pod, workload: &Workload, blocker: Option<Blocker>, now: Timestamp) -> Prospect {
        let Some(policy) = self.deciding(pod) else { return Prospect::NoPolicy(blocker) };
        let (name, status, own) = (policy.name.clone(), &policy.status, workload.to_string());
        let is_own = |record: &&PodMove| record.namespace == workload.namespace && record.workload == own;
        let mut active = status.active_moves.iter().filter(is_own).peekable();
        let blocker = match status.failed_moves.iter().find(is_own).and_then(|record| record.failure) {
            _ if !policy.evicts() => return Prospect::NotEvicting(name),
            Some(failure) => Some(Blocker::Stopped(failure, None)),
            None if active.peek().is_none() => blocker,
            None if active.any(|record| record.pod_hash == pod.uid.to_string()) => return Prospect::Moving(name),
            None => blocker.filter(|blocker| !blocker.is_passing()),
        };
        let is_halted = Halts::new(&status.failed_moves, policy.spec.max_failures).covers(&workload.namespace);
        let unavailable =
            status.blocked.iter().find(|it| it.reason == Blocker::WebhookUnavailable(String::new()).reason());
        let blocker = blocker
            .or(is_halted.then_some(Blocker::Halted))
            .or((!policy.is_open(now)).then_some(Blocker::OutsideWindow))
            .or(unavailable.map(|it| Blocker::WebhookUnavailable(it.message.clone())));
        blocker.map_or(Prospect::Waiting(name.clone()), |blocker| Prospect::Blocked(name, blocker))
    }
}
