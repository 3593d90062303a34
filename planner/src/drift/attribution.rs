//! Who gave a pod the requirement, or a node the taint, that keeps the two apart.

use std::fmt;

use valet_api::keys::LEAVING_PREFIX;

use super::incoming::Certainty;
use crate::admission::{Evaluation, RuleOutcome};
use crate::catalog::{Catalog, Keys, RuleId, Source};
use crate::cluster::{Node, PodClass};
use crate::k8s::{PodConstraint, SchedulingSpec, Taint, Term};
use crate::scheduler::{FilterFailure, Fit};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Attribution {
    /// A rule, or a group through an exclusive pool.
    Valet(Source),
    /// The group whose members have the taint.
    Pool(String),
    PackLeft,
    /// PackLeft of a group that is paused, invalid, unstable or gone, and so opens no node.
    StoppedPackLeft(String),
    Pod,
    /// It ties each of its pods to one node.
    DaemonSetController,
    /// valet added it, and today's rules would not.
    OutdatedRule,
    /// A RuntimeClass or another webhook.
    OtherAdmission,
    /// For a pod that does not record what valet changed.
    PodOrOutdatedRule,
    /// A taint that is no pool's, or a limit of the node.
    Node,
    OtherPods,
}

impl fmt::Display for Attribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Valet(source) => source.fmt(f),
            Self::Pool(group) => write!(f, "nag/{group}"),
            Self::PackLeft | Self::StoppedPackLeft(_) => f.write_str("PackLeft"),
            Self::Pod => f.write_str("the pod's own spec"),
            Self::DaemonSetController => f.write_str("the DaemonSet controller"),
            Self::OutdatedRule => f.write_str("an outdated rule"),
            Self::OtherAdmission => f.write_str("a RuntimeClass or another webhook"),
            Self::PodOrOutdatedRule => f.write_str("the pod's own spec or an outdated rule"),
            Self::Node => f.write_str("the node"),
            Self::OtherPods => f.write_str("other pods"),
        }
    }
}

/// What a rule or an exclusive pool adds, taken alone.
pub(crate) type Effect = (Source, SchedulingSpec);

pub(crate) fn applied_effects(evaluations: impl IntoIterator<Item = Evaluation>) -> Vec<Effect> {
    let effects = evaluations.into_iter().filter_map(|evaluation| match evaluation.outcome {
        RuleOutcome::Applies(spec) => Some((evaluation.source, spec)),
        _ => None,
    });
    effects.collect()
}

pub(crate) struct Attributor<'a> {
    pub(super) catalog: &'a Catalog,
    /// The pod's fields as they reach valet.
    pub(super) incoming: &'a SchedulingSpec,
    pub(super) certainty: Certainty,
    pub(super) effects: Vec<&'a Effect>,
    /// For a pod that exists: its class, and the template that it was made from if that is known.
    pub(super) existing: Option<(&'a PodClass, Option<&'a SchedulingSpec>)>,
    /// Whether the rules that shaped the pod have changed since.
    pub(super) rules_changed: bool,
    /// Whether the failures are those of the pod as stored, rather than those of its replacement.
    pub(super) of_stored_pod: bool,
    /// What the subset that a stored pod was given asks of a node.
    pub(super) subset: Option<(&'a RuleId, &'a Term)>,
}

impl<'a> Attributor<'a> {
    pub fn for_new_pod(catalog: &'a Catalog, incoming: &'a SchedulingSpec, effects: &'a [Effect]) -> Self {
        let (certainty, effects) = (Certainty::Recorded, effects.iter().collect());
        Self {
            catalog,
            incoming,
            certainty,
            effects,
            existing: None,
            rules_changed: false,
            of_stored_pod: false,
            subset: None,
        }
    }

    pub fn attribute(&self, failure: &FilterFailure, node: &Node) -> Attribution {
        if let FilterFailure::Taint(taint) = failure {
            if let Some(name) = Keys::packing_group_of(taint, node) {
                let is_kept = self.catalog.group(name).is_some_and(|group| group.is_moving_nodes());
                return if is_kept { Attribution::PackLeft } else { Attribution::StoppedPackLeft(name.into()) };
            }
            return self.pool_of_taint(taint).map_or(Attribution::Node, |it| Attribution::Pool(it.into()));
        }
        if self.existing.and_then(|(class, _)| class.pin()).is_some_and(|pin| failure.requirement() == Some(pin)) {
            return Attribution::DaemonSetController;
        }
        if let Some((rule, term)) = self.subset
            && term.requirements().any(|wanted| failure.requirement() == Some(wanted))
            && !unmet(self.incoming, node).contains(failure)
        {
            return Attribution::Valet(Source::Rule(rule.clone()));
        }
        let is_same = |found: &FilterFailure| found == failure;
        // Merging joins lists of values and changes which term is the closest, so the author's requirement may match
        // only by its key. But a rule that has changed must not be named for a requirement that it no longer adds.
        let is_alike =
            |found: &FilterFailure| found.key() == failure.key() && !(self.rules_changed && self.of_stored_pod);
        let pod = |test: &dyn Fn(&FilterFailure) -> bool| {
            unmet(self.incoming, node).iter().any(test).then(|| self.before_valet(failure))
        };
        let rule =
            |test: &dyn Fn(&FilterFailure) -> bool| self.last_rule(|effect| unmet(effect, node).iter().any(test));
        if self.certainty == Certainty::Unknown {
            let otherwise = if self.rules_changed { Attribution::PodOrOutdatedRule } else { Attribution::Pod };
            return rule(&is_same).or_else(|| rule(&is_alike)).unwrap_or(otherwise);
        }
        let by_failure =
            pod(&is_same).or_else(|| rule(&is_same)).or_else(|| rule(&is_alike)).or_else(|| pod(&is_alike));
        let by_other_term = || self.last_rule(|effect| requires(effect, failure) && !unmet(effect, node).is_empty());
        by_failure.or_else(by_other_term).unwrap_or_else(|| match self.certainty {
            _ if requires(self.incoming, failure) => self.before_valet(failure),
            Certainty::Estimated if !self.rules_changed => Attribution::OtherAdmission,
            _ => Attribution::OutdatedRule,
        })
    }

    /// For a failure that is not one of labels or taints.
    pub fn attribute_other(&self, failure: &FilterFailure) -> Attribution {
        let by_rule = |key: &str, constraints: fn(&SchedulingSpec) -> &[PodConstraint]| {
            let has_it =
                |spec: &SchedulingSpec| constraints(spec).iter().any(|constraint| constraint.topology_key() == key);
            self.last_rule(has_it).filter(|_| !has_it(self.incoming)).unwrap_or(Attribution::Pod)
        };
        match failure {
            FilterFailure::PodAffinity(key) => by_rule(key, |spec| &spec.affinity.pod.required),
            FilterFailure::PodAntiAffinity(key) => by_rule(key, |spec| &spec.affinity.pod_anti.required),
            FilterFailure::Spread(key) => by_rule(key, |spec| &spec.spread),
            FilterFailure::AntiAffinityOfOthers(_) => Attribution::OtherPods,
            FilterFailure::AttachLimit(_) => Attribution::Node,
            _ => Attribution::Pod,
        }
    }

    /// The group whose members have the taint.
    pub fn pool_of_taint<'t>(&'t self, taint: &'t Taint) -> Option<&'t str> {
        self.catalog.group_of_key(&taint.key).or(taint.key.strip_prefix(LEAVING_PREFIX))
    }

    /// All that it tests a node against.
    pub fn specs(&self) -> impl Iterator<Item = &'a SchedulingSpec> {
        self.effects.iter().map(|(_, effect)| effect).chain([self.incoming])
    }

    /// Whether the failure is a rule's or a pool's doing.
    pub fn is_valets(&self, failure: &FilterFailure, from: &Attribution) -> bool {
        matches!(from, Attribution::Valet(_))
            || failure.key().is_some_and(|key| self.catalog.group_of_key(key).is_some())
    }

    fn last_rule(&self, test: impl Fn(&SchedulingSpec) -> bool) -> Option<Attribution> {
        self.effects.iter().rfind(|(_, effect)| test(effect)).map(|(source, _)| Attribution::Valet(source.clone()))
    }

    /// For a requirement that is not valet's: whether the pod's owner wrote it. Without evidence, it did.
    fn before_valet(&self, failure: &FilterFailure) -> Attribution {
        let Some((class, template)) = self.existing else { return Attribution::Pod };
        let is_own = match (failure, template.or(class.last_applied.as_deref()), class.client_fields) {
            (FilterFailure::NodeSelector(entry), Some(own), _) => own.node_selector.contains_key(&entry.key),
            (FilterFailure::NodeAffinity(unmet), Some(own), _) => own.requirements().any(|it| it.key == unmet.key),
            (FilterFailure::NodeSelector(_), None, Some(written)) => written.node_selector,
            (FilterFailure::NodeAffinity(_), None, Some(written)) => written.affinity,
            _ => true,
        };
        if is_own { Attribution::Pod } else { Attribution::OtherAdmission }
    }
}

/// What the node fails of the nodeSelector and the required node affinity.
pub(super) fn unmet(spec: &SchedulingSpec, node: &Node) -> Vec<FilterFailure> {
    Fit::new(spec).ignoring_taints(&|_| true).failures(node)
}

fn requires(spec: &SchedulingSpec, failure: &FilterFailure) -> bool {
    matches!(failure, FilterFailure::NodeAffinity(unmet) if spec.requirements().any(|requirement| requirement == unmet))
}
