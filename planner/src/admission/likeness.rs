//! What pods have in common that get the same decision, as the replicas of a ReplicaSet do.

use std::hash::{Hash, Hasher};

use crate::catalog::{Catalog, Request};
use crate::k8s::IncomingPod;

/// All that [`admit`](super::admit) reads of a pod and its request, as bytes. It is no digest, so no two decisions can
/// collide. It holds for as long as the catalog is unchanged.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Likeness(Vec<u8>);

impl Likeness {
    /// `None` for a pod whose device claims or unreadable containers may matter.
    pub fn of(catalog: &Catalog, pod: &IncomingPod, request: &Request) -> Option<Self> {
        let (Request { namespace, namespace_labels, username }, mut bytes) = (request, Vec::with_capacity(2048));
        // Their text differs in the name of a token's volume, so only what rules select by counts.
        let containers = if catalog.reads_containers() { Some(pod.containers().ok()?) } else { None };
        let recorder = &mut Recorder(&mut bytes);
        (namespace, namespace_labels, username, containers).hash(recorder);
        pod.hash_without_containers(recorder);
        pod.device_claims().is_empty().then_some(Self(bytes))
    }

    pub fn bytes(&self) -> usize {
        self.0.capacity()
    }
}

/// `Hash` promises that unequal values write sequences of which neither begins with the other.
struct Recorder<'a>(&'a mut Vec<u8>);

impl Hasher for Recorder<'_> {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        crate::k8s::stable_hash(&self.0)
    }
}
