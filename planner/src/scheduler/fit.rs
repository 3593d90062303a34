//! The filters that read only a pod and a node: its labels, its taints, and the volumes that it reaches.

use std::sync::Arc;

use super::failure::FilterFailure;
use super::filters::{Findings, node_affinity, taint_toleration};
use crate::cluster::{Node, PersistentVolume};
use crate::k8s::{NodeLabels, SchedulingSpec, Taint};

#[derive(Clone, Copy)]
pub struct Fit<'a> {
    spec: &'a SchedulingSpec,
    volumes: &'a [Arc<PersistentVolume>],
    is_ignored: &'a dyn Fn(&Taint) -> bool,
    changed_label: Option<(&'a str, Option<&'a str>)>,
}

impl<'a> Fit<'a> {
    pub fn new(spec: &'a SchedulingSpec) -> Self {
        Self { spec, volumes: &[], is_ignored: &|_| false, changed_label: None }
    }

    pub(crate) fn with_volumes(self, volumes: &'a [Arc<PersistentVolume>]) -> Self {
        Self { volumes, ..self }
    }

    pub fn ignoring_taints(self, is_ignored: &'a dyn Fn(&Taint) -> bool) -> Self {
        Self { is_ignored, ..self }
    }

    /// As if the node had this value under the key, or none.
    pub(crate) fn with_label(self, key: &'a str, value: Option<&'a str>) -> Self {
        Self { changed_label: Some((key, value)), ..self }
    }

    pub fn fits(&self, node: &Node) -> bool {
        !self.check(node, Findings::without_reasons()).has_failed()
    }

    /// All that keeps the pod off the node. Empty where it fits.
    pub fn failures(&self, node: &Node) -> Vec<FilterFailure> {
        self.check(node, Findings::with_reasons()).into_failures()
    }

    fn check(&self, node: &Node, mut findings: Findings) -> Findings {
        let labels = NodeLabels { name: &node.name, labels: &node.labels, changed: self.changed_label };
        node_affinity::check(self.spec, labels, &mut findings);
        taint_toleration::check(self.spec, node, self.is_ignored, &mut findings);
        for volume in
            self.volumes.iter().filter(|volume| !volume.has_affinity_to(labels) || !volume.is_in_zone_of(node))
        {
            findings.fail(|| FilterFailure::Volume(volume.name.to_string()));
        }
        findings
    }
}
