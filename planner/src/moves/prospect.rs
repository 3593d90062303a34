//! What the policies will do about a pod that is out of place, for someone who only reads their status.

use std::cell::RefCell;
use std::fmt;

use jiff::Timestamp;
use valet_api::v1alpha1::{MoveReason, PodMove};

use super::blocker::Blocker;
use super::policy::Policy;
use super::progress::{Halts, retry_time};
use crate::cluster::{Namespaces, Pod, Workload};
use crate::finding::{Finding, Severity};
use crate::pace::MoveBudget;

/// Each with the name of the policy that decides on the pod.
#[derive(Clone, Debug, PartialEq)]
pub enum Prospect {
    /// With what would keep the pod in place even under one.
    NoPolicy(Option<Blocker>),
    /// The policy only audits, or is invalid.
    NotEvicting(String),
    /// With when that ends, or is tried again.
    Blocked(String, Blocker, Option<Timestamp>),
    Waiting(String, Wait),
    Moving(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    Turn,
    /// For so many seconds. The status may say until when.
    AfterSeconds(u32, Option<Timestamp>),
    /// The policy has made its moves for this minute.
    Pace(Option<Timestamp>),
}

impl Prospect {
    pub fn finding(&self) -> Finding {
        let (severity, reason, next, until) = match self {
            Self::NoPolicy(None) => (Severity::Warning, "NoPolicy", "create one, or run valetctl evict".into(), None),
            Self::NoPolicy(Some(blocker)) => (Severity::Warning, blocker.reason(), blocker.next_step(), None),
            Self::NotEvicting(_) => (Severity::Warning, "NotEvicting", "correct it, or set action: Evict".into(), None),
            Self::Blocked(_, blocker, until) => (Severity::Warning, blocker.reason(), blocker.next_step(), *until),
            Self::Waiting(_, Wait::AfterSeconds(_, until) | Wait::Pace(until)) => {
                (Severity::Info, "Waiting", "wait, or run valetctl evict".into(), *until)
            }
            Self::Waiting(_, Wait::Turn) => (Severity::Info, "Waiting", "wait".into(), None),
            Self::Moving(_) => (Severity::Info, "Moving", "wait".into(), None),
        };
        Finding { until, ..Finding::new(severity, reason, self, next) }
    }
}

impl fmt::Display for Prospect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoPolicy(None) => f.write_str("no eviction policy selects it"),
            Self::NoPolicy(Some(blocker)) => write!(f, "no eviction policy selects it, and {blocker}"),
            Self::NotEvicting(policy) => write!(f, "pep/{policy} decides on it, and only audits or is invalid"),
            Self::Blocked(policy, blocker, _) => write!(f, "pep/{policy} does not move it: {blocker}"),
            Self::Waiting(policy, Wait::Turn) => write!(f, "it waits for its turn under pep/{policy}"),
            Self::Waiting(policy, Wait::AfterSeconds(seconds, _)) => {
                write!(f, "pep/{policy} moves a pod only once it has been out of place for {seconds} s (afterSeconds)")
            }
            Self::Waiting(policy, Wait::Pace(_)) => {
                write!(f, "pep/{policy} has made as many moves as maxPerMinute allows")
            }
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
        let (failed, mut active) = (status.failed_moves.iter().find(is_own), status.active_moves.iter().filter(is_own));
        let is_busy = active.clone().next().is_some();
        let delay = status.delayed.iter().find(|it| it.namespace == workload.namespace && it.workload == own);
        let (until, refusal) = (delay.and_then(|it| it.until.parse().ok()), delay.and_then(|it| it.refusal.clone()));
        let unavailable =
            status.blocked.iter().find(|it| it.reason == Blocker::WebhookUnavailable(String::new()).reason());

        if !policy.evicts() {
            Prospect::NotEvicting(name)
        } else if let Some(failed) = failed {
            Prospect::Blocked(name, Blocker::stopped_by(failed), Some(retry_time(failed)).filter(|time| *time > now))
        } else if active.any(|record| record.pod_hash == pod.uid.to_string()) {
            Prospect::Moving(name)
        } else if let Some(blocker) = blocker.filter(|blocker| !(is_busy && blocker.is_passing())) {
            Prospect::Blocked(name, blocker, None)
        } else if Halts::new(&status.failed_moves, policy.spec.max_failures).covers(&workload.namespace) {
            Prospect::Blocked(name, Blocker::Halted, None)
        } else if !policy.is_open(now) {
            Prospect::Blocked(name, Blocker::OutsideWindow, policy.opens_after(now))
        } else if let Some(answer) = refusal {
            Prospect::Blocked(name, Blocker::EvictionRefused(answer), until)
        } else if let Some(unavailable) = unavailable {
            Prospect::Blocked(name, Blocker::WebhookUnavailable(unavailable.message.clone()), None)
        } else if until.is_some() {
            Prospect::Waiting(name, Wait::AfterSeconds(policy.spec.after_seconds, until))
        } else {
            let pace = MoveBudget::new(policy.spec.max_per_minute as usize, &status.recent_moves, now);
            Prospect::Waiting(name, if pace.remaining() == 0 { Wait::Pace(pace.refills_at()) } else { Wait::Turn })
        }
    }
}
