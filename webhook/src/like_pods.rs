//! The answers that were given lately, for pods that are like one before them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use valet_planner::admission::{Admission, Likeness};
use valet_planner::catalog::Source;

use crate::answer::{AdmissionResponse, EncodedResponse, HttpError};

/// For all of them. Once that is used up they are all forgotten, which costs each workload one more decision.
const BUDGET: usize = 512 << 10;
const LARGEST: usize = BUDGET / 16;
/// About what an entry takes apart from its texts.
const ENTRY: usize = 256;

/// The decision to admit a pod.
pub(crate) struct Admitted {
    pub(crate) response: EncodedResponse,
    pub(crate) applied: Vec<Source>,
    pub(crate) audited: Vec<Source>,
}

impl Admitted {
    pub(crate) fn new(admission: Admission) -> Result<Self, HttpError> {
        let Admission { patch, warnings, applied, audited, .. } = admission;
        Ok(Self { response: AdmissionResponse::Allow { patch, warnings }.encode()?, applied, audited })
    }
}

#[derive(Default)]
pub(crate) struct LikePods(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    all: HashMap<Likeness, Arc<Admitted>>,
    bytes: usize,
}

impl LikePods {
    pub(crate) fn get(&self, pod: &Likeness) -> Option<Arc<Admitted>> {
        self.entries().all.get(pod).cloned()
    }

    pub(crate) fn insert(&self, pod: Likeness, admitted: Admitted) {
        let sources = admitted.applied.len() + admitted.audited.len();
        let bytes = ENTRY + pod.bytes() + admitted.response.bytes() + sources * size_of::<Source>();
        if bytes <= LARGEST {
            let mut entries = self.entries();
            if entries.bytes + bytes > BUDGET {
                *entries = Entries::default();
            }
            entries.bytes += bytes;
            entries.all.insert(pod, Arc::new(admitted));
        }
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use valet_planner::Labels;
    use valet_planner::catalog::{Catalog, Request};

    use super::*;

    fn pod(label: &str) -> Likeness {
        let text = json!({"metadata": {"labels": {"app": label}}}).to_string();
        let request = Request { namespace: "shop", namespace_labels: &Labels::new(), username: "someone" };
        Likeness::of(&Catalog::default(), &serde_json::from_str(&text).unwrap(), &request).unwrap()
    }

    #[test]
    fn neither_many_pods_nor_a_large_one_take_more_than_the_budget() {
        let (like, large) = (LikePods::default(), "x".repeat(LARGEST));
        for label in (0..1000).map(|i| i.to_string()).chain([large.clone()]) {
            like.insert(pod(&label), Admitted::new(Admission::default()).ok().unwrap());
            assert!(like.entries().all.keys().map(Likeness::bytes).sum::<usize>() <= BUDGET);
        }
        assert_eq!(["0", "999", &large].map(|label| like.get(&pod(label)).is_some()), [false, true, false]);
    }
}
