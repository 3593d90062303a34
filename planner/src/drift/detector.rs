//! Judges many pods, doing the work once for each class of like pods and node.

use std::collections::HashMap;
use std::sync::Arc;

use super::replacement::{History, Replacement, history};
use super::verdict::Drift;
use super::view::ClusterView;
use crate::catalog::{Rule, Source};
use crate::k8s::{NODE_NAME_FIELD, Node, POD_IDENTITY_LABELS, Phase, Pod, PodClass};

/// Holds for one state of the cluster. Make a new one when a rule, a group, a namespace or a node has changed.
pub struct Detector<'a> {
    view: ClusterView<'a>,
    nodes: HashMap<&'a str, &'a Node>,
    /// Whether some rule can tell the pods of one class apart.
    reads_identity: bool,
    classes: HashMap<(Arc<PodClass>, History), Verdicts<'a>>,
}

struct Verdicts<'a> {
    replacement: Replacement<'a>,
    /// `None` stands for the pods that are not bound.
    by_node: HashMap<Option<&'a str>, Option<Drift>>,
}

impl<'a> Detector<'a> {
    pub fn new(view: ClusterView<'a>) -> Self {
        Self {
            view,
            nodes: view.nodes.iter().map(|node| (node.name.as_str(), node)).collect(),
            reads_identity: view.catalog.rules().any(|rule| reads_identity(rule)),
            classes: HashMap::new(),
        }
    }

    /// `None` for a pod that is where it should be, has ended, or is on a node that is not known.
    pub fn check(&mut self, pod: &Pod) -> Option<Drift> {
        let node = match pod.phase {
            Phase::Bound => Some(*self.nodes.get(pod.node.as_deref()?)?),
            Phase::Unscheduled => None,
            Phase::Terminating | Phase::Finished => return None,
        };
        let Verdicts { replacement, by_node } = self.verdicts(pod);
        let judge = || node.map_or_else(|| replacement.held(), |node| replacement.misplaced_on(node));
        by_node.entry(node.map(|node| node.name.as_str())).or_insert_with(judge).clone()
    }

    /// The rules and groups that select the pod today, whether to apply, to audit or to refuse.
    pub fn selecting(&mut self, pod: &Pod) -> Vec<Source> {
        self.verdicts(pod).replacement.selecting()
    }

    /// How many replacements have been worked out so far, and how many verdicts.
    pub fn work_done(&self) -> (usize, usize) {
        (self.classes.len(), self.classes.values().map(|verdicts| verdicts.by_node.len()).sum())
    }

    fn verdicts(&mut self, pod: &Pod) -> &mut Verdicts<'a> {
        // A pod that is pinned and not bound has only its pin to say which node it is for.
        let is_apart = self.reads_identity || (pod.is_pinned() && pod.node.is_none());
        let class = if is_apart { pod.exact_class() } else { pod.class.clone() };
        let history = history(self.view.catalog, &class, pod.created);
        self.classes.entry((class, history)).or_insert_with_key(|(class, history)| Verdicts {
            replacement: Replacement::new(self.view, class.clone(), history.clone()),
            by_node: HashMap::new(),
        })
    }
}

fn reads_identity(rule: &Rule) -> bool {
    let mut by_name = rule.injection.iter().flat_map(|injection| injection.fields.requirements());
    rule.selector.pod.requirements().iter().any(|requirement| POD_IDENTITY_LABELS.contains(&requirement.key.as_str()))
        || by_name.any(|requirement| requirement.key == NODE_NAME_FIELD)
}
