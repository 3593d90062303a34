//! Undoes the move of a pod that has left its ReplicaSet.
//!
//! This needs no list of pods, so that a new leader can see to it at once. A plan undoes a move by dropping its record.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::policy::Policy;
use crate::cluster::{ClusterState, DELETION_COST, Kind, Pod, Replaced};
use crate::k8s::Uid;

/// Why the pod with this mark must go back to its ReplicaSet now. `None` while its move goes on.
pub fn must_give_back(
    (namespace, uid): (&str, Uid),
    mark: &Replaced,
    policies: &[&Policy],
    cluster: &ClusterState,
    now: Timestamp,
) -> Option<&'static str> {
    let knows_owners = [Kind::Deployment, Kind::ReplicaSet].iter().all(|kind| !cluster.gaps.contains_key(kind));
    if knows_owners && is_overtaken(namespace, mark, cluster) {
        return Some("its Deployment has changed");
    }
    if let Some(until) = mark.until {
        return (now >= until).then_some("the command that began its move has gone");
    }
    let mut records = policies.iter().filter(|policy| policy.evicts()).flat_map(|policy| &policy.status.active_moves);
    (!records.any(|record| Uid::parse(&record.pod_hash) == uid)).then_some("no policy is moving it")
}

/// Whether the Deployment has been scaled, rolled out or deleted since the pod was marked.
pub(super) fn is_overtaken(namespace: &str, mark: &Replaced, cluster: &ClusterState) -> bool {
    [&mark.deployment, &mark.replica_set].into_iter().any(|owner| {
        let state = cluster.owners.get(namespace, Uid::new(&owner.uid)).map(|owner| owner.state);
        state.is_none_or(|state| state.is_over || state.is_rolling_out || state.replicas != mark.replicas)
    })
}

/// A ReplicaSet that gets its pod back has one too many, and would delete the old one. Of the `siblings`, this finds the
/// replacement, with the patch that has the ReplicaSet delete that instead. After a scaling the ReplicaSet may choose.
pub fn surplus_after_giving_back<'a>(mark: &Replaced, siblings: &'a [Pod]) -> Option<(&'a Pod, Value)> {
    let is_own = |pod: &&Pod| pod.class.owner.as_ref().is_some_and(|owner| owner.uid == mark.replica_set.uid);
    let own = Vec::from_iter(siblings.iter().filter(|pod| pod.is_active()).filter(is_own));
    if own.len() != mark.replicas as usize {
        return None;
    }
    let newest = own
        .into_iter()
        .min_by_key(|pod| (pod.node.is_some(), pod.has_started, pod.is_ready, Reverse(pod.created())))?;
    Some((newest, json!({"metadata": {"annotations": {DELETION_COST: i32::MIN.to_string()}}})))
}
