//! The answers that were given lately, for pods that are like one before them.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};
use valet_planner::admission::{Admission, Likeness};
use valet_planner::catalog::Source;

use crate::answer::{AdmissionResponse, EncodedResponse, HttpError};

/// For all of them. Once that is used up they are all forgotten, which costs each workload one more decision.
const BUDGET: usize = 512 << 10;
const LARGEST: usize = BUDGET / 16;
/// About what an entry takes apart from its texts.
const ENTRY: usize = 256;
const MOST_SEEN: usize = 1000;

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
    /// The hashes of pods that have come once. Keeping an answer for a pod like no other would only cost time.
    seen: HashSet<u64>,
}

impl LikePods {
    pub(crate) fn get(&self, pod: &Likeness) -> Option<Arc<Admitted>> {
        self.entries().all.get(pod).cloned()
    }

    /// Keeps the decision if such a pod has come before.
    pub(crate) fn offer(&self, pod: Likeness, admitted: Admitted) {
        let sources = admitted.applied.len() + admitted.audited.len();
        let bytes = ENTRY + pod.bytes() + admitted.response.bytes() + sources * size_of::<Source>();
        let Entries { all, bytes: used, seen } = &mut *self.entries();
        if seen.len() >= MOST_SEEN {
            seen.clear();
        }
        if bytes > LARGEST || seen.insert(all.hasher().hash_one(&pod)) {
            return;
        }
        if *used + bytes > BUDGET {
            (*all, *used) = Default::default();
        }
        *used += bytes;
        all.insert(pod, Arc::new(admitted));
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
    fn an_answer_is_kept_from_the_second_pod_on() {
        let like = LikePods::default();
        let kept = [(); 2].map(|()| {
            like.offer(pod("web"), Admitted::new(Admission::default()).ok().unwrap());
            like.get(&pod("web")).is_some()
        });
        assert_eq!(kept, [false, true]);
    }

    #[test]
    fn neither_many_pods_nor_a_large_one_take_more_than_the_budget() {
        let (like, large) = (LikePods::default(), "x".repeat(LARGEST));
        for label in (0..900).map(|i| i.to_string()).chain([large.clone()]) {
            (0..2).for_each(|_| like.offer(pod(&label), Admitted::new(Admission::default()).ok().unwrap()));
            assert!(like.entries().all.keys().map(Likeness::bytes).sum::<usize>() <= BUDGET);
        }
        assert_eq!(["0", "899", &large].map(|label| like.get(&pod(label)).is_some()), [false, true, false]);
    }
}
