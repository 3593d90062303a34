//! Watches every state of a site's pods.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use valet_client::{Event, Resource};
use valet_tests::{Background, is_ready, text, with};

use crate::kind_of;
use crate::site::Site;

pub struct History {
    seen: Arc<Mutex<Seen>>,
    _watch: Background,
}

#[derive(Default)]
pub struct Seen {
    is_listed: bool,
    /// By UID: the last state of each pod, and how often it was written, other than by its binding or its status.
    pub pods: BTreeMap<String, (Value, usize)>,
    ready: BTreeMap<String, BTreeSet<String>>,
    /// For each kind of node, the fewest Ready pods that it was left with when it lost one.
    pub fewest_ready: BTreeMap<String, usize>,
}

fn written_part(pod: &Value) -> [Value; 3] {
    let spec = with(pod["spec"].clone(), json!({"nodeName": null}));
    [spec, pod["metadata"]["labels"].clone(), pod["metadata"]["annotations"].clone()]
}

impl Seen {
    fn apply(&mut self, pod: Value) {
        let (uid, kind) = (text(&pod["metadata"]["uid"]).to_owned(), kind_of(&pod).to_owned());
        let ready = self.ready.entry(kind.clone()).or_default();
        if is_ready(&pod) {
            ready.insert(uid.clone());
        } else if ready.remove(&uid) {
            let fewest = self.fewest_ready.entry(kind).or_insert(usize::MAX);
            *fewest = ready.len().min(*fewest);
        }
        let earlier = self.pods.get(&uid);
        let writes = earlier.map_or(0, |(old, writes)| writes + usize::from(written_part(old) != written_part(&pod)));
        self.pods.insert(uid, (pod, writes));
    }
}

impl History {
    pub fn start(site: &Site) -> Self {
        let (seen, namespace) = (Arc::<Mutex<Seen>>::default(), site.name);
        let shared = seen.clone();
        let watch = site.watch(Resource::PODS, move |event| match event {
            Event::Applied(key, pod) if key.namespace() == Some(namespace) => shared.lock().unwrap().apply(pod),
            Event::Listed => shared.lock().unwrap().is_listed = true,
            _ => {}
        });
        site.eventually("the pods are listed", || seen.lock().unwrap().is_listed);
        Self { seen, _watch: watch }
    }

    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    /// Every pod that was bound had been written once, and went to a node of the subset that it was given.
    #[track_caller]
    pub fn assert_each_was_written_once(&self) {
        let seen = self.seen();
        let bound = Vec::from_iter(seen.pods.values().filter(|(pod, _)| !kind_of(pod).is_empty()));
        assert!(!bound.is_empty(), "no pod was bound");
        for (pod, writes) in bound {
            // In a rollout, a pod that holds a subset's `max` is marked to go first.
            let marks = usize::from(pod["metadata"]["annotations"]["kube-valet.io/slot"] == "1000000");
            assert_eq!((*writes, kind_of(pod)), (1 + marks, crate::subset_of(pod)), "{pod}");
        }
    }
}
