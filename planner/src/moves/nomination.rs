//! Sends a replacement to the node that was planned for it.
//!
//! The webhook gates the pod. The scheduler tries a pod's nominated node first and holds the room there, but is free to use
//! another.

use foldhash::HashSet;
use serde_json::{Value, json};
use valet_api::keys::MOVE_GATE;
use valet_api::v1alpha1::PodMove;

use super::policy::Policy;
use crate::cluster::Pod;
use crate::k8s::{Key, Uid};

/// All that is kept of a pod that waits at the gate.
#[derive(Clone, Debug)]
pub struct GatedReplacement {
    pub key: Key,
    uid: String,
    /// `None` once it has been nominated.
    owner: Option<Uid>,
}

impl GatedReplacement {
    pub fn of(pod: &Pod) -> Option<Self> {
        let uid = pod.uid_for_event().filter(|_| pod.awaits_nomination())?.to_owned();
        let owner = pod.class.owner.as_ref().filter(|_| pod.nominated_node().is_none());
        Some(Self { key: pod.key(), uid, owner: owner.map(|owner| Uid::new(&owner.uid)) })
    }

    /// The merge patch for its status.
    pub fn nominating(&self, node: &str) -> Value {
        json!({"metadata": {"uid": self.uid}, "status": {"nominatedNodeName": node}})
    }

    /// The strategic merge patch that lets it go to the scheduler.
    pub fn lifting(&self) -> Value {
        json!({"metadata": {"uid": self.uid}, "spec": {"schedulingGates": [{"$patch": "delete", "name": MOVE_GATE}]}})
    }
}

/// The moves whose node has been given to a pod, each by its old pod and its time.
#[derive(Default)]
pub struct Nominations(HashSet<(String, String)>);

impl Nominations {
    /// `None` for a pod that replaces none, as when its workload is scaled up during a move.
    pub fn node_for(&mut self, pod: &GatedReplacement, policies: &[&Policy]) -> Option<String> {
        let records = || policies.iter().flat_map(|policy| &policy.status.active_moves);
        let name = |record: &PodMove| (record.pod_hash.clone(), record.time.clone());
        self.0.retain(|(pod, time)| records().any(|record| record.pod_hash == *pod && record.time == *time));
        let is_open = |record: &&PodMove| {
            pod.key.namespace() == Some(&record.namespace)
                && pod.owner == Some(Uid::parse(&record.owner_hash))
                && record.to.is_some()
                && !self.0.contains(&name(record))
        };
        // A StatefulSet's pod has the name of the one that it replaces.
        let record = records().filter(is_open).min_by_key(|record| record.pod != pod.key.name())?;
        self.0.insert(name(record));
        record.to.clone()
    }
}
