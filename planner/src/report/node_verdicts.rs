//! What all of the scheduler's filters say of a pod, node by node.

use std::collections::{BTreeMap, BTreeSet};

use super::cause::Cause;
use super::node_filter::Exclusion;
use crate::cluster::Pod;
use crate::drift::Attributor;
use crate::scheduler::{FilterFailure, Simulation, Unknown, Verdict};

#[derive(Default)]
pub(super) struct NodeVerdicts {
    pub schedulable: Vec<String>,
    pub unknown: Vec<String>,
    pub not_judged: BTreeSet<Unknown>,
    /// The nodes that each failure excludes, but for those of labels and taints.
    failing: BTreeMap<FilterFailure, Vec<String>>,
    /// What fails on the nodes that labels and taints allow.
    decisive: BTreeSet<FilterFailure>,
}

impl NodeVerdicts {
    pub fn new(simulation: &Simulation, pod: &Pod) -> Self {
        let (mut all, filters) = (Self::default(), simulation.filters(pod));
        for (id, node) in simulation.nodes() {
            match filters.verdict(id) {
                Verdict::Fits => all.schedulable.push(node.name.clone()),
                Verdict::Unknown(unknown) => {
                    all.unknown.push(node.name.clone());
                    all.not_judged.insert(unknown);
                }
                Verdict::Fails(failures) => {
                    if !failures.iter().any(FilterFailure::is_of_labels_or_taints) {
                        all.decisive.extend(failures.iter().cloned());
                    }
                    for failure in failures.into_iter().filter(|failure| !failure.is_of_labels_or_taints()) {
                        all.failing.entry(failure).or_default().push(node.name.clone());
                    }
                }
            }
        }
        all
    }

    pub fn exclusions(&self, attributor: &Attributor) -> Vec<Exclusion> {
        let exclusion = |(by, nodes): (&FilterFailure, &Vec<String>)| Exclusion {
            from: attributor.attribute_other(by),
            by: by.clone(),
            nodes: nodes.clone(),
        };
        self.failing.iter().map(exclusion).collect()
    }

    /// What keeps the pod off the nodes that labels and taints allow.
    pub fn causes(&self) -> Vec<Cause> {
        let reasons = BTreeSet::from_iter(self.decisive.iter().map(FilterFailure::reason));
        reasons.into_iter().map(|reason| Cause::Scheduler { reason, narrowed_by: Vec::new() }).collect()
    }
}
