//! When a member may lose its label: an unavailable one, and any under `releaseNodes: Idle`, only once its pods allow.

use jiff::{SignedDuration, Timestamp};

use super::dependents::{GroupPods, REMEMBERED};
use super::group_node::GroupNode;
use super::steps::Step;
use crate::catalog::{Layout, Membership};

/// The taint must reach the scheduler, and a pod that was bound meanwhile the controller. `timeAdded` is in whole
/// seconds, so this is one second at least.
const SETTLING: SignedDuration = SignedDuration::from_secs(2);
/// A `timeAdded` that is further ahead is from a wrong clock.
const MOST_SKEW: SignedDuration = SignedDuration::from_secs(60);

pub(super) enum Release {
    Now,
    /// The node is unavailable, and stays a member without counting as one. With the time of the next decision.
    Kept(Option<Timestamp>),
    /// It has or gets the leaving taint, as of `since`.
    Draining {
        since: Timestamp,
        again_at: Option<Timestamp>,
    },
}

/// `is_patient` is false for a plan that looks ahead, which waits for pods but not for time to pass.
pub(super) fn release(layout: &Layout, step: &Step, node: &GroupNode, pods: &GroupPods, is_patient: bool) -> Release {
    let Some(pool) = layout.pool(step.from).filter(|_| step.from != step.to) else { return Release::Now };
    // Protecting a node is how an operator frees it in a hurry.
    if node.is_new || Layout::is_protected(node.object) {
        return Release::Now;
    }
    let (at, now) = (step.node, pods.now);
    let is_needed = pods.usage.is_none() || pods.is_needed(at);
    let after = |time: Option<Timestamp>, wait| time?.checked_add(wait).ok();
    let is_ahead = |time: &Timestamp| is_patient && *time > now;

    if !node.is_available() && (step.from != Membership::Default || pool.release_timeout.is_some()) {
        let until = after(pods.needed_until(at), REMEMBERED).filter(is_ahead);
        return match until {
            _ if is_needed || (node.is_in_outage && !node.counts && node.matched) => Release::Kept(None),
            Some(_) => Release::Kept(until),
            None => Release::Now,
        };
    }
    let Some(timeout) = pool.release_timeout else { return Release::Now };
    let tainted = node.object.tainted_since(&layout.keys.leaving).filter(|time| time.duration_since(now) < MOST_SKEW);
    let since = tainted.unwrap_or_else(|| {
        // A pod that was bound in this very second must not be taken for one that came in spite of the taint.
        let next_second = pods.bound(at).map(|pod| pod.bound_at().as_second() + 1).max().unwrap_or(0);
        let second = now.as_second().max(next_second.min(now.as_second() + MOST_SKEW.as_secs() / 2));
        Timestamp::from_second(second).unwrap_or(now)
    });
    // The taint was added at some time within its second.
    let deadline = after(Some(since), timeout.saturating_add(SignedDuration::from_secs(1)));
    let settled = after(pods.needed_until(at).max(Some(since)), SETTLING).filter(is_ahead);
    match settled {
        _ if deadline.is_some_and(|deadline| deadline <= now) => Release::Now,
        _ if is_needed => Release::Draining { since, again_at: deadline },
        Some(_) => Release::Draining { since, again_at: settled.into_iter().chain(deadline).min() },
        None => Release::Now,
    }
}
