//! When a member may lose its label: only once its pods allow, unless it is available and has `releaseNodes: Now`.

use jiff::{SignedDuration, Timestamp};

use super::dependents::{GroupPods, REMEMBERED};
use super::group_node::GroupNode;
use super::moves::Reason;
use super::steps::Step;
use crate::catalog::{Drain, Layout, Membership};

/// The taint must reach the scheduler, and a pod that was bound meanwhile the controller. `timeAdded` is in whole
/// seconds, so this is one second at least.
const SETTLING: SignedDuration = SignedDuration::from_secs(2);
/// A `timeAdded` that is further ahead is from a wrong clock.
const MOST_SKEW: SignedDuration = SignedDuration::from_secs(60);

pub(super) enum Release {
    Now,
    /// The node is unavailable, and stays a member without counting as one. With the time of the next decision.
    Kept(Option<Timestamp>),
    /// That cannot be told until the pods have been listed.
    Unknown,
    /// It has or gets the leaving taint, as of `since`.
    Draining {
        since: Timestamp,
        again_at: Option<Timestamp>,
    },
}

/// `is_patient` is false for a plan that looks ahead, which waits for pods but not for time to pass.
pub(super) fn release(layout: &Layout, step: &Step, node: &GroupNode, pods: &GroupPods, is_patient: bool) -> Release {
    if step.from == step.to || (step.from.pool().is_none() && node.drain.is_none()) {
        return Release::Now;
    }
    // Protecting a node is how an operator frees it in a hurry.
    if node.is_new || Layout::is_protected(node.object) {
        return Release::Now;
    }
    match node.drain {
        _ if !node.is_available() => release_unavailable(step.node, node, pods, is_patient),
        Some(drain) => release_drained(layout, step, node, drain, pods, is_patient),
        None => Release::Now,
    }
}

fn after(time: Option<Timestamp>, wait: SignedDuration) -> Option<Timestamp> {
    time?.checked_add(wait).ok()
}

fn release_unavailable(at: usize, node: &GroupNode, pods: &GroupPods, is_patient: bool) -> Release {
    let sits_out_outage = node.membership.pool().is_some() && node.is_in_outage && !node.counts && node.matched;
    if pods.current.is_none() || pods.is_needed(at) || sits_out_outage {
        return Release::Kept(None);
    }
    match after(pods.needed_until(at), REMEMBERED) {
        Some(until) if is_patient && until > pods.now => Release::Kept(Some(until)),
        _ => Release::Now,
    }
}

fn release_drained(
    layout: &Layout,
    step: &Step,
    node: &GroupNode,
    drain: Drain,
    pods: &GroupPods,
    is_patient: bool,
) -> Release {
    let (at, now, must_drain) = (step.node, pods.now, pods.must_drain(step.node, step.to));
    if drain.is_soft {
        // A pool that is short does not wait out a relist for a free node.
        let may_go_by_last_known =
            step.from == Membership::Default && step.reason == Reason::Short && pods.were_known();
        if pods.current.is_none() && !may_go_by_last_known {
            return Release::Unknown;
        }
        let is_renamed = step.from == Membership::Dropped && step.to.pool().is_some();
        if is_renamed || !(must_drain || pods.is_pool_in_use(at)) {
            return Release::Now;
        }
    }
    let tainted = node.object.tainted_since(&layout.keys.leaving, drain.effect());
    let since = tainted.filter(|time| time.duration_since(now) < MOST_SKEW).unwrap_or_else(|| {
        // A pod that was bound in this very second must not be taken for one that came in spite of the taint.
        let next_second = pods.bound(at).map(|pod| pod.bound_at().as_second() + 1).max().unwrap_or(0);
        let second = now.as_second().max(next_second.min(now.as_second() + MOST_SKEW.as_secs() / 2));
        Timestamp::from_second(second).unwrap_or(now)
    });
    // The taint was added at some time within its second.
    let deadline = after(Some(since), drain.timeout.saturating_add(SignedDuration::from_secs(1)));
    if deadline.is_some_and(|deadline| deadline <= now) {
        return Release::Now;
    }
    if must_drain || (pods.current.is_none() && !drain.is_soft) {
        return Release::Draining { since, again_at: deadline };
    }
    let last_pod_left = pods.needed_until(at).filter(|_| !pods.is_needed(at));
    match after(last_pod_left.max(Some(since)), SETTLING) {
        Some(settled) if is_patient && settled > now => {
            Release::Draining { since, again_at: deadline.into_iter().chain([settled]).min() }
        }
        _ => Release::Now,
    }
}
