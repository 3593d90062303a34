//! The owners whose next pod is a replacement for which a node has been planned.

use std::collections::BTreeSet;

use valet_api::v1alpha1::PodMove;

use crate::k8s::{IncomingPod, Uid};

/// Each with its namespace, since anyone can write a reference to another's owner.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AwaitedReplacements(BTreeSet<(String, Uid)>);

impl AwaitedReplacements {
    pub fn of<'a>(active_moves: impl Iterator<Item = &'a PodMove>) -> Self {
        let steered = active_moves.filter(|record| record.to.is_some());
        Self(steered.map(|record| (record.namespace.clone(), Uid::parse(&record.owner_hash))).collect())
    }

    pub(crate) fn has(&self, namespace: &str, pod: &IncomingPod) -> bool {
        let owners = pod.metadata.iter().flat_map(|metadata| &metadata.owner_references);
        let mut uids = owners.filter(|owner| owner.controller == Some(true)).filter_map(|owner| owner.uid.as_deref());
        !self.0.is_empty() && uids.any(|uid| self.0.contains(&(namespace.to_owned(), Uid::new(uid))))
    }
}
