//! The split that decides on a pod: what all its subsets together ask of a node, and what each one asks.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use valet_api::keys::WEIGHTS_ANNOTATION;

use super::budget::{Budget, Exhausted};
use super::resolved_rule::ResolvedPool;
use super::terms;
use crate::catalog::{AdmissionAttributes, Catalog, Rule, RuleId, Split, winner};
use crate::k8s::{Operator, Preferred, Requirement, SchedulingSpec, Term, Toleration, names};

/// With the keys of its pools' groups.
#[derive(Clone, Debug)]
pub(crate) struct ResolvedSplit {
    pub rule: RuleId,
    pub split: Arc<Split>,
    /// For each subset.
    terms: Vec<Term>,
    tolerations: Vec<Vec<Toleration>>,
}

/// Of rules in the order of application, the one whose split counts: the one that would win a field.
pub(super) fn decider<'a>(rules: impl Iterator<Item = &'a Rule> + Clone) -> Option<&'a Rule> {
    winner(rules.filter(|rule| rule.has_split()), |rule| rule)
}

/// The split of a rule that selects a pod, where another rule's counts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LostSplit {
    #[serde(serialize_with = "crate::as_text::one")]
    pub rule: RuleId,
    /// What it guarantees and the other does not, in words.
    pub drops: Vec<String>,
}

impl LostSplit {
    pub(super) fn new(loser: &Rule, winner: &Split) -> Option<Self> {
        Some(Self { rule: loser.id.clone(), drops: loser.split()?.dropped_by(winner) })
    }

    /// To follow a sentence that says who overrides whom.
    pub fn consequence(&self) -> String {
        if self.drops.is_empty() { String::new() } else { format!(", which drops its {}", self.drops.join(", ")) }
    }
}

impl fmt::Display for LostSplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "overrides the split of {}{}", self.rule, self.consequence())
    }
}

impl ResolvedSplit {
    pub(super) fn new(rule: &Rule, catalog: &Catalog) -> Option<Self> {
        let split = rule.split()?.clone();
        let (mut terms, mut tolerations) = (Vec::new(), Vec::new());
        for subset in &split.subsets {
            let labels = subset.node_selector.iter().map(|(key, value)| Requirement::equals(key, value));
            terms.push(Term { match_expressions: labels.collect(), ..Term::default() });
            tolerations.push(subset.tolerations.clone());
        }
        for (at, named) in rule.pools().iter().filter_map(|pool| Some((pool.subset?, pool))) {
            let pool = ResolvedPool::new(named, named.assignments.clone(), catalog);
            tolerations[at].extend(pool.tolerations());
            terms[at].match_expressions.push(pool.requirement);
        }
        Some(Self { rule: rule.id.clone(), split, terms, tolerations })
    }

    /// One term where the subsets differ only in the value of one label, as most do.
    pub(super) fn union(&self) -> Vec<Term> {
        let all = || self.terms.iter().flat_map(Term::requirements);
        let key = all().next().map_or("", |first| &first.key);
        if all().count() != self.terms.len() || all().any(|it| it.key != key || it.operator != Operator::In) {
            return self.terms.clone();
        }
        let mut seen = foldhash::HashSet::default();
        let values = all().flat_map(|it| it.values.iter()).filter(|value| seen.insert(*value));
        vec![Term::of(Requirement::new(key, Operator::In, values.collect()))]
    }

    pub(super) fn tolerations(&self) -> impl Iterator<Item = &Toleration> {
        self.tolerations.iter().flatten()
    }

    pub(super) fn binds(&self, key: &str) -> bool {
        self.terms.iter().flat_map(Term::requirements).any(|wanted| names::current(&wanted.key) == key)
    }

    pub fn term(&self, subset: usize) -> &Term {
        &self.terms[subset]
    }

    pub fn name(&self, subset: usize) -> &str {
        &self.split.subsets[subset].name
    }

    /// For each subset, whether some node of it could meet the pod's constraints, and the pod has its tolerations.
    pub fn open_to(&self, spec: &SchedulingSpec, budget: &mut Budget) -> Result<Vec<bool>, Exhausted> {
        let own: foldhash::HashSet<_> = spec.tolerations.iter().map(Toleration::taints).collect();
        let is_open = |(term, tolerations): (&Term, &Vec<Toleration>)| {
            let wanted = Vec::from_iter(term.requirements());
            Ok(terms::contradiction(&spec.node_selector, spec.terms(), &wanted, budget)?.is_none()
                && tolerations.iter().all(|given| own.contains(&given.taints())))
        };
        self.terms.iter().zip(&self.tolerations).map(is_open).collect()
    }

    /// Takes the weights of a pod's annotation. If they do not count, returns the warning.
    pub fn tune(&mut self, weights: Option<&str>) -> Option<String> {
        match self.split.tuned(weights?) {
            Ok(tuned) => self.split = Arc::new(tuned),
            Err(error) => {
                return Some(format!("{} keeps its weights, and ignores {WEIGHTS_ANNOTATION}: {error}", self.rule));
            }
        }
        None
    }

    /// Whether such a pod only prefers its subset, since falling back by an eviction could fail its owner.
    pub fn is_only_preferred_by(&self, pod: &AdmissionAttributes) -> bool {
        self.split.fallback.is_some() && !pod.is_replaceable
    }

    /// The scheduler would count the domains of the pod's subset alone, and find too few. So the controller keeps `minDomains`
    /// when it gives the pod its subset, and reads it from the undo annotation.
    pub(super) fn take_over_min_domains(&self, pod: &AdmissionAttributes, spec: &mut SchedulingSpec) {
        let counted_by_subset = spec.spread.iter_mut().filter(|constraint| constraint.term().honors_node_affinity);
        for constraint in counted_by_subset.filter(|_| !self.is_only_preferred_by(pod)) {
            *constraint = constraint.without_min_domains();
        }
    }

    /// Whether such a pod is to wait at the gate for its subset.
    pub(super) fn gates(
        &self,
        pod: &AdmissionAttributes,
        result: &SchedulingSpec,
        budget: &mut Budget,
    ) -> Result<bool, Exhausted> {
        Ok(pod.may_be_gated() && self.open_to(result, budget)?.contains(&true))
    }

    /// Requires the subset, in the ways that the API server allows for a gated pod: new keys in the nodeSelector, and
    /// expressions at the end of each term.
    pub fn narrow(&self, spec: &SchedulingSpec, subset: usize) -> SchedulingSpec {
        let mut narrowed = spec.clone();
        for wanted in self.terms[subset].requirements() {
            match wanted.values.single() {
                Some(value) => drop(narrowed.node_selector.insert(wanted.key.clone(), value.to_owned())),
                None => narrowed.require(wanted),
            }
        }
        narrowed
    }

    pub fn prefer(&self, spec: &SchedulingSpec, subset: usize) -> SchedulingSpec {
        let term = Preferred { weight: 100, preference: self.terms[subset].clone(), ..Preferred::default() };
        let mut preferring = spec.clone();
        if !preferring.affinity.node.preferred.contains(&term) {
            preferring.affinity.node.preferred.push(term);
        }
        preferring
    }
}
