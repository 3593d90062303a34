//! Judges many pods, doing the work once for each class of like pods and node.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::dependence::came_in_spite_of_leaving;
use super::replacement::{History, Replacement, history};
use super::verdict::{Drift, Violation};
use crate::admission::of_spec;
use crate::catalog::Source;
use crate::cluster::{ClusterState, Node, Phase, Pod, PodClass};
use crate::scheduler::NodeShapes;

/// What a class costs if no rule selects it.
const CLASS_WORK: usize = 5000;

/// Holds for one state of the cluster. Make a new one when a rule, a group, a namespace or a node has changed.
pub struct Detector<'a> {
    cluster: &'a ClusterState,
    nodes: HashMap<&'a str, &'a Node>,
    pub(crate) shapes: Rc<NodeShapes<'a>>,
    /// Those of the namespace that was last asked about.
    classes: Vec<Verdicts<'a>>,
    places: HashMap<(Arc<PodClass>, History), usize>,
    /// Like pods mostly come in a row, and a class takes long to hash.
    last: Option<(Arc<PodClass>, History, usize)>,
    /// For that class alone. Those of all classes would take as much memory as the pods do.
    by_node: HashMap<&'a str, Option<Drift>>,
    judged: usize,
    work: usize,
}

struct Verdicts<'a> {
    replacement: Rc<Replacement<'a>>,
    /// For the pods that are not bound.
    held: OnceCell<Option<Drift>>,
}

impl<'a> Detector<'a> {
    pub fn new(cluster: &'a ClusterState) -> Self {
        Self {
            cluster,
            nodes: cluster.nodes.iter().map(|node| (node.name.as_str(), &**node)).collect(),
            shapes: Rc::new(NodeShapes::new(&cluster.nodes)),
            classes: Vec::new(),
            places: HashMap::default(),
            last: None,
            by_node: HashMap::default(),
            judged: 0,
            work: 0,
        }
    }

    /// `None` for a pod that is where it should be, has ended, or is on a node that is not known.
    pub fn check(&mut self, pod: &Pod) -> Option<Drift> {
        let node = match pod.phase {
            Phase::Bound => Some(*self.nodes.get(pod.node.as_deref()?)?),
            Phase::Unscheduled => None,
            Phase::Terminating | Phase::Finished => return None,
        };
        let at = self.place(pod);
        let (Verdicts { replacement, held }, shapes) = (&self.classes[at], &self.shapes);
        let mut charge = |tests: usize| {
            self.judged += 1;
            self.work += tests * replacement.admitted.as_ref().map_or(0, of_spec) / 4;
        };
        let Some(node) = node else {
            let judge = || {
                charge(shapes.for_specs([&*replacement.class.spec]).count());
                replacement.held(shapes)
            };
            return held.get_or_init(judge).clone();
        };
        let judge = || {
            charge(1);
            replacement.misplaced_on(node)
        };
        let drift = self.by_node.entry(&node.name).or_insert_with(judge).clone()?;
        self.without_latecomer(drift, pod, node)
    }

    /// When a pod was bound is its own, and so no part of its class's verdict.
    fn without_latecomer(&self, drift: Drift, pod: &Pod, node: &Node) -> Option<Drift> {
        let Drift::Misplaced(mut violations) = drift else { return Some(drift) };
        violations.retain(|violation| match violation {
            Violation::Leaving(group) => (self.cluster.catalog.group(group))
                .is_some_and(|group| !came_in_spite_of_leaving(&pod.class, pod.bound_at(), node, &group.layout)),
            _ => true,
        });
        (!violations.is_empty()).then_some(Drift::Misplaced(violations))
    }

    pub(crate) fn replacement(&mut self, pod: &Pod) -> Rc<Replacement<'a>> {
        let at = self.place(pod);
        self.classes[at].replacement.clone()
    }

    pub(crate) fn node_of(&self, pod: &Pod) -> Option<&'a Node> {
        self.nodes.get(pod.node.as_deref()?).copied()
    }

    /// What it has spent on admission, in the units of a review's budget.
    pub(crate) fn work(&self) -> usize {
        self.work
    }

    /// The rules and groups that select the pod today, whether to apply, to audit or to refuse.
    pub fn selecting(&mut self, pod: &Pod) -> Vec<Source> {
        self.replacement(pod).selecting()
    }

    /// How many replacements it remembers, and how many verdicts it has reached.
    pub fn work_done(&self) -> (usize, usize) {
        (self.classes.len(), self.judged)
    }

    /// Among the `classes`.
    fn place(&mut self, pod: &Pod) -> usize {
        // A pod that is pinned and not bound has only its pin to say which node it is for.
        let is_apart = self.cluster.catalog.reads_pod_identity() || (pod.is_pinned() && pod.node.is_none());
        let class = if is_apart { pod.exact_class() } else { pod.class.clone() };
        let history = history(&self.cluster.catalog, &class, pod.created());
        let at = match self.last.take() {
            Some((last, its_history, at)) if Arc::ptr_eq(&last, &class) && its_history == history => at,
            _ => {
                self.by_node = HashMap::default();
                self.place_of((class.clone(), history.clone()))
            }
        };
        self.last = Some((class, history, at));
        at
    }

    fn place_of(&mut self, key: (Arc<PodClass>, History)) -> usize {
        if self.classes.first().is_some_and(|known| known.replacement.class.namespace != key.0.namespace) {
            self.classes.clear();
            self.places.clear();
        }
        *self.places.entry(key).or_insert_with_key(|(class, history)| {
            let replacement = Rc::new(Replacement::new(self.cluster, class.clone(), history.clone()));
            // Finding what has changed, and who is to blame, each take about as long again.
            self.work += CLASS_WORK + 3 * replacement.work;
            self.classes.push(Verdicts { replacement, held: OnceCell::new() });
            self.classes.len() - 1
        })
    }
}
