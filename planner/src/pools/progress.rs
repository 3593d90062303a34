//! What stands between a group and its target, and how its status tells of that.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::dependents::GroupPods;
use super::group_node::GroupNode;
use crate::cluster::Pod;
use crate::text;

const NODES_NAMED: usize = 5;

/// Why none of a group's moves is made.
pub(super) enum Stop {
    Paused,
    /// With the names of the other groups of its circle.
    Unstable(String),
    /// It waits for the list of pods.
    Pods,
    /// It waits for rules that may be applied with it.
    Rules,
}

/// Nodes are given by position.
#[derive(Default)]
pub(super) struct Progress {
    pub stop: Option<Stop>,
    /// Some member may not leave until the pods have been listed.
    pub awaits_pods: bool,
    /// Unavailable members that keep their label.
    pub kept: BTreeSet<usize>,
    /// Members that wait for their pods, and since when.
    pub draining: BTreeMap<usize, Timestamp>,
    /// For each elastic pool by name, the pods that it has stopped growing for.
    pub unhelped: BTreeMap<String, usize>,
    /// How many pods wait whose volumes no member reaches.
    pub cut_off: usize,
}

impl Progress {
    /// What the group waits for or works around.
    pub fn notes(&self, nodes: &[GroupNode], pods: &GroupPods) -> Vec<String> {
        let name = |at: usize| nodes[at].object.name.clone();
        let with_pods = |at: usize| {
            let count = pods.dependents(at).pods;
            match pods.bound(at).map(describe).min() {
                _ if count == 0 => name(at),
                Some(example) => format!("{} ({}, such as {})", name(at), in_words(count), text::line(&example, 120)),
                None => format!("{} ({})", name(at), in_words(count)),
            }
        };
        let mut notes = Vec::new();
        notes.extend(list("leaving once no pod depends on them", self.draining.keys().copied(), with_pods));
        let waits_unasked = |at: &usize| nodes[*at].drain.is_some_and(|drain| drain.is_soft) && pods.is_needed(*at);
        if self.draining.keys().any(waits_unasked) {
            notes.push("an eviction policy or valetctl evict moves those pods".to_owned());
        }
        notes.extend(list("unavailable, and keeping their label for now", self.kept.iter().copied(), with_pods));
        notes.extend(list("refusing writes", (0..nodes.len()).filter(|&at| nodes[at].is_unwritable), name));
        for (pool, &count) in self.unhelped.iter().take(NODES_NAMED) {
            notes.push(format!("{pool} has stopped growing for {} that a new node did not help", in_words(count)));
        }
        if self.cut_off > 0 {
            notes.push(format!(
                "no member in service reaches the volumes of {} in Pending, and none can be swapped for a node that does",
                in_words(self.cut_off)
            ));
        }
        notes
    }
}

fn list(heading: &str, nodes: impl Iterator<Item = usize>, entry: impl Fn(usize) -> String) -> Option<String> {
    let nodes = Vec::from_iter(nodes);
    let mut shown = Vec::from_iter(nodes.iter().take(NODES_NAMED).map(|&at| entry(at)));
    shown.extend((nodes.len() > NODES_NAMED).then(|| format!("and {} more", nodes.len() - NODES_NAMED)));
    (!nodes.is_empty()).then(|| format!("{heading}: {}", shown.join(", ")))
}

/// `namespace/name`, with the owner's name where the pod has one.
fn describe(pod: &Pod) -> String {
    format!("{}/{}", pod.class.namespace, pod.class.owner.as_ref().map_or(&*pod.name, |owner| &owner.name))
}

fn in_words(pods: usize) -> String {
    format!("{pods} {}", if pods == 1 { "pod" } else { "pods" })
}
