//! Whether the scheduler may put a pod on a node, and if not, why.

use std::fmt;
use std::ops::ControlFlow;

use super::node::Node;
use super::quantity::Quantity;
use super::requirement::{NodeLabels, Requirement, Term};
use super::resources::Resources;
use super::scheduling::SchedulingSpec;
use super::taint::Taint;
use super::volume::PersistentVolume;
use crate::text;

/// One reason why a pod may not go to a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FilterFailure {
    /// The node lacks this entry of the nodeSelector, which is an In with one value.
    NodeSelector(Requirement),
    /// The node fails this requirement of the required term that it comes closest to.
    NodeAffinity(Requirement),
    /// Every required term is empty.
    EmptyTerm,
    /// The pod does not tolerate this taint.
    Taint(Taint),
    Insufficient {
        resource: String,
        requested: Quantity,
        free: Quantity,
    },
    /// The node cannot reach this volume of the pod, since it fails these requirements of the closest term.
    Volume {
        name: String,
        unmet: Vec<Requirement>,
    },
}

impl FilterFailure {
    /// What the pod's nodeSelector or node affinity asks of the node.
    pub fn requirement(&self) -> Option<&Requirement> {
        match self {
            Self::NodeSelector(requirement) | Self::NodeAffinity(requirement) => Some(requirement),
            _ => None,
        }
    }

    /// The key of the label or the taint in question.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Taint(taint) => Some(&taint.key),
            _ => self.requirement().map(|requirement| requirement.key.as_str()),
        }
    }

    pub fn is_taint(&self) -> bool {
        matches!(self, Self::Taint(_))
    }
}

impl fmt::Display for FilterFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeSelector(entry) => write!(f, "nodeSelector {}={}", entry.key, entry.values),
            Self::NodeAffinity(unmet) => write!(f, "node affinity {}", text::line(&unmet.to_string(), 500)),
            Self::EmptyTerm => f.write_str("an empty node selector term"),
            Self::Taint(taint) => write!(f, "untolerated taint {taint}"),
            Self::Insufficient { resource, requested, free } => {
                write!(f, "a request for {requested} of {resource}, where {free} is free")
            }
            Self::Volume { name, .. } => write!(f, "the node affinity of the volume {name}"),
        }
    }
}

/// The scheduler's filters for one pod. Labels, taints and cordons always count; room and volumes where they are given.
#[derive(Clone, Copy)]
pub struct Fit<'a> {
    spec: &'a SchedulingSpec,
    room: Option<(&'a Resources, &'a Resources)>,
    volumes: &'a [PersistentVolume],
    is_ignored: &'a dyn Fn(&Taint) -> bool,
    changed_label: Option<(&'a str, Option<&'a str>)>,
}

/// Gets each filter that fails, as a function that lists its failures, and says whether to go on.
type OnFailure<'a> = &'a mut dyn FnMut(&dyn Fn() -> Vec<FilterFailure>) -> ControlFlow<()>;

impl<'a> Fit<'a> {
    pub fn new(spec: &'a SchedulingSpec) -> Self {
        Self { spec, room: None, volumes: &[], is_ignored: &|_| false, changed_label: None }
    }

    /// `free` is what the node has left.
    pub fn with_room(self, requests: &'a Resources, free: &'a Resources) -> Self {
        Self { room: Some((requests, free)), ..self }
    }

    pub fn with_volumes(self, volumes: &'a [PersistentVolume]) -> Self {
        Self { volumes, ..self }
    }

    pub fn ignoring_taints(self, is_ignored: &'a dyn Fn(&Taint) -> bool) -> Self {
        Self { is_ignored, ..self }
    }

    /// As if the node had this value under the key, or none.
    pub(crate) fn with_label(self, key: &'a str, value: Option<&'a str>) -> Self {
        Self { changed_label: Some((key, value)), ..self }
    }

    /// Stops at the first filter that fails, and allocates nothing.
    pub fn fits(&self, node: &Node) -> bool {
        self.filter(node, &mut |_| ControlFlow::Break(())).is_continue()
    }

    /// All that keeps the pod off the node. Empty where it fits.
    pub fn failures(&self, node: &Node) -> Vec<FilterFailure> {
        let mut all = Vec::new();
        let _ = self.filter(node, &mut |failures| {
            all.extend(failures());
            ControlFlow::Continue(())
        });
        all
    }

    fn filter(&self, node: &Node, fail: OnFailure) -> ControlFlow<()> {
        if let Some((requests, free)) = self.room {
            for (resource, requested) in requests.iter().filter(|(resource, amount)| free.get(resource) < *amount) {
                let free = free.get(resource);
                fail(&|| vec![FilterFailure::Insufficient { resource: resource.to_owned(), requested, free }])?;
            }
        }
        let labels = NodeLabels { name: &node.name, labels: &node.labels, changed: self.changed_label };
        for (key, value) in self.spec.node_selector.iter().filter(|(key, value)| labels.get(key) != Some(value)) {
            fail(&|| vec![FilterFailure::NodeSelector(Requirement::equals(key, value))])?;
        }
        if !any_matches(self.spec.terms(), labels) {
            fail(&|| match closest_unmet(self.spec.terms(), labels) {
                unmet if unmet.is_empty() => vec![FilterFailure::EmptyTerm],
                unmet => unmet.into_iter().map(FilterFailure::NodeAffinity).collect(),
            })?;
        }
        for taint in node.scheduling_taints().filter(|taint| !self.spec.tolerates(taint) && !(self.is_ignored)(taint)) {
            fail(&|| vec![FilterFailure::Taint(taint.clone())])?;
        }
        for PersistentVolume { name, terms, .. } in
            self.volumes.iter().filter(|volume| !any_matches(&volume.terms, labels))
        {
            fail(&|| vec![FilterFailure::Volume { name: name.to_string(), unmet: closest_unmet(terms, labels) }])?;
        }
        ControlFlow::Continue(())
    }
}

fn any_matches(terms: &[Term], node: NodeLabels) -> bool {
    terms.is_empty() || terms.iter().any(|term| term.matches(node))
}

fn closest_unmet(terms: &[Term], node: NodeLabels) -> Vec<Requirement> {
    let unmet = terms.iter().filter(|term| !term.is_empty()).map(|term| term.unmet(node).collect());
    unmet.min_by_key(Vec::<&Requirement>::len).into_iter().flatten().cloned().collect()
}
