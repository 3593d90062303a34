//! The verdict on a bound pod.

use super::attribution::{Attribution, unmet};
use super::dependence::held_up_by;
use super::replacement::Replacement;
use super::verdict::{Drift, Violation};
use crate::catalog::Source;
use crate::cluster::Node;
use crate::k8s::{SchedulingSpec, Taint};
use crate::scheduler::{FilterFailure, Fit};

impl Replacement<'_> {
    /// `None` if today's rules and pools would let the replacement onto the node.
    pub fn misplaced_on(&self, node: &Node) -> Option<Drift> {
        if self.class.is_mirror() || self.is_undecided {
            return None;
        }
        let admitted = match &self.admitted {
            Ok(admitted) => admitted,
            Err(refusal) => return Some(Drift::ReplacementRefused(refusal.clone())),
        };
        // Only the scheduler heeds the other effects, and such a pod never met it.
        let is_ignored = |taint: &Taint| self.class.skipped_the_scheduler() && taint.effect != "NoExecute";
        let failures = Fit::new(admitted).ignoring_taints(&is_ignored).failures(node);
        let leaving = self.holds_up(node);
        if failures.is_empty() && leaving.is_empty() {
            return None;
        }
        let attributor = self.attributor();
        let attributed = failures.into_iter().map(|failure| (attributor.attribute(&failure, node), failure));
        let mut found: Vec<_> = attributed.filter(|(from, failure)| attributor.is_valets(failure, from)).collect();
        if found.iter().all(|(_, failure)| failure.is_taint()) {
            found.splice(..0, self.failures_of_enforcement(admitted, node));
        }
        let violations = found.into_iter().map(|attributed| match attributed {
            (_, FilterFailure::Taint(taint)) => Violation::PoolTaint(taint),
            (Attribution::Valet(Source::Group(group)), _) => Violation::ExclusivePool(group),
            (from, failure) => Violation::Unmet { failure, from },
        });
        Some(violations.chain(leaving).collect()).filter(|all: &Vec<_>| !all.is_empty()).map(Drift::Misplaced)
    }

    /// The groups in which the node cannot leave its pool while the pod is there.
    fn holds_up(&self, node: &Node) -> Vec<Violation> {
        let waiting = held_up_by(&self.class.spec, node, &self.cluster.catalog);
        let waiting = waiting.filter(|_| !self.class.has_daemon_set_owner());
        waiting.map(|(_, group)| Violation::Leaving(group.name.clone())).collect()
    }

    /// What the node fails of each enforced rule and exclusive pool taken alone. The pod's own requirements, which its
    /// owner can misstate in the undo annotation, could otherwise hide these.
    fn failures_of_enforcement(&self, admitted: &SchedulingSpec, node: &Node) -> Vec<(Attribution, FilterFailure)> {
        let is_enforced = |source: &Source| match source {
            Source::Rule(id) => self.cluster.catalog.rule(id).is_some_and(|rule| rule.enforced),
            Source::Group(_) => true,
        };
        // Of several enforced rules on one key of the nodeSelector, only the last counts.
        let is_overridden = |failure: &FilterFailure| matches!(failure, FilterFailure::NodeSelector(entry) if !entry.matches(&admitted.node_selector));
        let mut found = Vec::new();
        for (source, effect) in self.effects().iter().filter(|(source, _)| is_enforced(source)) {
            let failures = unmet(effect, node).into_iter().filter(|failure| !is_overridden(failure));
            found.extend(failures.map(|failure| (Attribution::Valet(source.clone()), failure)));
        }
        found
    }
}
