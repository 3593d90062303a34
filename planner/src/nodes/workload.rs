//! All pods, summed up by node.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::pod::{Demand, State};
use super::{Footprint, Fullness, Node, Resources};

/// What runs on each node, and what cannot be scheduled. Collect it from [`Footprint`]s, or keep it
/// current with [`Self::add`] and [`Self::remove`].
#[derive(Clone, Debug, Default)]
pub struct Workload {
    loads: HashMap<Arc<str>, Load>,
    queues: BTreeMap<String, Queue>,
    shared_requests: HashSet<Arc<Resources>>,
    /// How many of `shared_requests` were in use when it was last swept.
    swept_to: usize,
}

#[derive(Clone, Debug, Default)]
struct Load {
    requested: Resources,
    /// The pods that are neither a DaemonSet's nor mirrors.
    guests: usize,
}

/// The unschedulable pods with one demand.
#[derive(Clone, Debug)]
pub(super) struct Queue {
    pub demand: Demand,
    /// How many have waited since each time.
    pub since: BTreeMap<Option<Timestamp>, usize>,
}

/// Orders nodes from the emptiest up. A node that only has its DaemonSets is emptier than any with
/// a guest, however little that guest requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Occupancy {
    pub has_guests: bool,
    pub fullness: Fullness,
    guests: usize,
}

impl Workload {
    pub fn add(&mut self, pod: &Footprint) {
        match &pod.0 {
            State::Bound { node, requests, resident } => {
                let load = self.loads.entry(node.clone()).or_default();
                load.requested.add(requests);
                load.guests += usize::from(!resident);
            }
            State::Unschedulable(waiting) => {
                let queue = self.queues.entry(waiting.demand.identity.clone());
                let queue = queue.or_insert_with(|| Queue { demand: waiting.demand.clone(), since: BTreeMap::new() });
                *queue.since.entry(waiting.since).or_default() += 1;
            }
            State::Weightless => {}
        }
    }

    /// Undoes an earlier [`Self::add`] of an equal footprint.
    pub fn remove(&mut self, pod: &Footprint) {
        match &pod.0 {
            State::Bound { node, requests, resident } => {
                let Some(load) = self.loads.get_mut(node) else { return };
                load.requested.subtract(requests);
                load.guests = load.guests.saturating_sub(usize::from(!resident));
                if !load.requested.get("pods").is_positive() {
                    self.loads.remove(node);
                }
            }
            State::Unschedulable(waiting) => {
                let Some(queue) = self.queues.get_mut(&waiting.demand.identity) else { return };
                match queue.since.get_mut(&waiting.since) {
                    Some(count @ 2..) => *count -= 1,
                    _ => drop(queue.since.remove(&waiting.since)),
                }
                if queue.since.is_empty() {
                    self.queues.remove(&waiting.demand.identity);
                }
            }
            State::Weightless => {}
        }
    }

    /// An equal footprint that shares its memory with those seen before, for a caller that keeps
    /// one for each pod.
    pub fn share(&mut self, mut pod: Footprint) -> Footprint {
        if let State::Bound { node, requests, .. } = &mut pod.0 {
            if let Some((known, _)) = self.loads.get_key_value(&**node) {
                *node = known.clone();
            }
            match self.shared_requests.get(&**requests) {
                Some(known) => *requests = known.clone(),
                None => drop(self.shared_requests.insert(requests.clone())),
            }
            if self.shared_requests.len() > 2 * self.swept_to {
                (self.shared_requests).retain(|requests| Arc::strong_count(requests) > 1);
                self.swept_to = self.shared_requests.len();
            }
        }
        pod
    }

    pub fn fullness(&self, node: &Node) -> Fullness {
        self.occupancy(node).fullness
    }

    pub(super) fn occupancy(&self, node: &Node) -> Occupancy {
        (self.loads.get(&*node.name)).map_or_else(Occupancy::default, |load| Occupancy {
            has_guests: load.guests > 0,
            fullness: Fullness::of(&load.requested, &node.allocatable),
            guests: load.guests,
        })
    }

    /// What the node has left.
    pub(super) fn room(&self, node: &Node) -> Resources {
        let mut room = node.allocatable.clone();
        if let Some(load) = self.loads.get(&*node.name) {
            room.subtract(&load.requested);
        }
        room
    }

    pub(super) fn queues(&self) -> impl ExactSizeIterator<Item = &Queue> {
        self.queues.values()
    }
}

impl FromIterator<Footprint> for Workload {
    fn from_iter<I: IntoIterator<Item = Footprint>>(pods: I) -> Self {
        let mut workload = Self::default();
        pods.into_iter().for_each(|pod| workload.add(&pod));
        workload
    }
}
