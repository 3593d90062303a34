//! Watches every state of the pods, and notes the worst that each workload went through.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use valet_client::{Event, Key, Resource};

use crate::{Background, Cluster, is_ready, text};

pub struct Observer {
    seen: Arc<Mutex<Seen>>,
    _watch: Background,
}

/// A workload is `namespace/name`, by the label `workload-name`.
#[derive(Default)]
struct Seen {
    is_listed: bool,
    pods: BTreeMap<Key, Value>,
    /// The Ready pods of each workload: at the start, and the fewest since.
    ready: BTreeMap<String, (usize, usize)>,
    /// As they were before their deletion began.
    removed: Vec<Value>,
}

pub fn workload_of(pod: &Value) -> String {
    let metadata = &pod["metadata"];
    let name = metadata["labels"]["workload-name"].as_str().unwrap_or(text(&metadata["name"]));
    format!("{}/{name}", text(&metadata["namespace"]))
}

impl Seen {
    fn apply(&mut self, key: Key, pod: Option<Value>) {
        let is_live = |pod: &Value| pod["metadata"]["deletionTimestamp"].is_null();
        let old = match pod.filter(is_live) {
            Some(pod) => self.pods.insert(key, pod).map(|old| (old, false)),
            None => self.pods.remove(&key).map(|old| (old, true)),
        };
        let Some((old, is_removed)) = old else { return };
        let workload = workload_of(&old);
        let ready = self.pods.values().filter(|pod| workload_of(pod) == workload && is_ready(pod)).count();
        self.ready.entry(workload).and_modify(|(_, fewest)| *fewest = ready.min(*fewest));
        self.removed.extend(is_removed.then_some(old));
    }
}

impl Observer {
    /// Of one namespace, or of all.
    pub fn start(cluster: &Cluster, namespace: Option<&'static str>) -> Self {
        let seen = Arc::<Mutex<Seen>>::default();
        let shared = seen.clone();
        let watch = cluster.watch(Resource::PODS, move |event| {
            let seen = &mut *shared.lock().unwrap();
            match event {
                Event::Applied(key, _) if namespace.is_some_and(|it| key.namespace() != Some(it)) => {}
                Event::Applied(key, pod) => seen.apply(key, Some(pod)),
                Event::Deleted(key) => seen.apply(key, None),
                Event::Listed if !std::mem::replace(&mut seen.is_listed, true) => {
                    for pod in seen.pods.values().filter(|pod| is_ready(pod)) {
                        let (count, fewest) = seen.ready.entry(workload_of(pod)).or_default();
                        (*count, *fewest) = (*count + 1, *fewest + 1);
                    }
                }
                Event::Listing | Event::Listed => {}
            }
        });
        cluster.eventually("the observer has listed the pods", || seen.lock().unwrap().is_listed);
        Self { seen, _watch: watch }
    }

    pub fn removed(&self) -> Vec<Value> {
        self.seen.lock().unwrap().removed.clone()
    }

    pub fn fewest_ready(&self, workload: &str) -> usize {
        self.seen.lock().unwrap().ready[workload].1
    }

    /// Those that ever had fewer Ready pods than at the start, each with the fewest.
    pub fn short(&self) -> BTreeMap<String, usize> {
        let ready = self.seen.lock().unwrap().ready.clone().into_iter();
        ready.filter(|(_, (count, fewest))| fewest < count).map(|(workload, (_, fewest))| (workload, fewest)).collect()
    }

    /// No workload of these names ever had fewer Ready pods than at the start.
    #[track_caller]
    pub fn assert_never_short(&self, names: &[&str]) {
        let ready = self.seen.lock().unwrap().ready.clone();
        for name in names {
            let found = ready.iter().find(|(workload, _)| workload == name || workload.ends_with(&format!("/{name}")));
            let (_, (count, fewest)) = found.unwrap_or_else(|| panic!("{name} was not Ready at the start"));
            assert_eq!(count, fewest, "{name} was short");
        }
    }

    /// No workload was ever more than one pod short, or at zero.
    #[track_caller]
    pub fn assert_no_outage(&self) {
        let ready = self.seen.lock().unwrap().ready.clone();
        assert!(!ready.is_empty(), "no workload was Ready at the start");
        for (workload, (count, fewest)) in ready {
            assert!(fewest + 1 >= count && fewest > 0, "{workload} went from {count} Ready pods to {fewest}");
        }
    }
}
