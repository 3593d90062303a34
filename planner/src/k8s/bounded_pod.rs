//! Pods for a server, which cannot keep whatever a tenant writes.

use std::sync::Arc;

use super::pod::{Pod, PodClass};
use super::pod_usage::{PodUsage, SizedClass};

/// A pod that was decoded within a bound of memory.
#[derive(Clone, Debug)]
pub struct BoundedPod {
    pub(super) pod: Pod,
    /// `None` if its labels and scheduling fields were too large to decode.
    pub(super) class_bytes: Option<usize>,
    pub(super) uid: String,
    pub(crate) audit_annotation: Option<String>,
}

impl BoundedPod {
    pub fn pod(&self) -> &Pod {
        &self.pod
    }

    /// The pod's record has only a hash of it.
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// `None` if it was too large to decode whole.
    pub fn into_whole(self) -> Option<Pod> {
        self.class_bytes.map(|_| self.pod)
    }

    pub fn usage(&self) -> PodUsage {
        PodUsage::new(&self.pod, self.class_bytes)
    }

    /// Whether nothing that decides on an eviction differs.
    pub(crate) fn is_still(&self, earlier: &Pod) -> bool {
        let Pod { uid, node, phase, is_ready, requests, class, .. } = &self.pod;
        (uid, node, phase, is_ready) == (&earlier.uid, &earlier.node, &earlier.phase, &earlier.is_ready)
            && *requests == earlier.requests
            && **class == PodClass { last_applied: None, ..PodClass::clone(&earlier.class) }
    }
}

/// A pod whose class counts toward the budget of a [`ClusterUsage`](super::ClusterUsage). Beyond that it is stripped.
#[derive(Clone, Debug, PartialEq)]
pub struct KeptPod {
    pub pod: Pod,
    pub(super) class: Option<Arc<SizedClass>>,
}

impl KeptPod {
    /// Of a bound pod, the same as before it was kept, unless its class has been stripped.
    pub fn usage(&self) -> PodUsage {
        PodUsage::with_class(&self.pod, |_| self.class.clone())
    }
}
