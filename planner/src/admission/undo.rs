//! The undo annotation: how to take valet's changes off a pod's scheduling fields.
//!
//! A stored pod mixes what its owner wrote with what a RuntimeClass, other webhooks and valet added. To tell what a
//! replacement would get under today's rules, valet's part alone has to come off, and only the webhook can know it.
//! The pod's owner can edit the annotation, so enforcement never relies on it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::budget;
use crate::k8s::{PodAffinity, PodConstraint, Requirement, SchedulingSpec, Term, Toleration, is_empty};

/// A small part of the 256 KiB that all of a pod's annotations may take.
const MAX_BYTES: usize = 16 << 10;
/// Stands for changes that did not fit, so that a second review does not take the pod for unchanged.
const TOO_LARGE: &str = "\"too large\"";

/// Preferred node affinity is left out, since it keeps a pod off no node.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Undo {
    /// The earlier value of each key that changed. Null: it was absent.
    #[serde(skip_serializing_if = "is_empty")]
    pub(super) node_selector: BTreeMap<String, Option<String>>,
    /// The keys that the required node affinity did not name before.
    #[serde(skip_serializing_if = "is_empty")]
    added_affinity_keys: BTreeSet<String>,
    /// The earlier required terms, unless dropping those keys gives them back.
    #[serde(skip_serializing_if = "is_empty")]
    pub(super) node_selector_terms: Option<Vec<Term>>,
    #[serde(skip_serializing_if = "is_empty")]
    added_tolerations: Vec<Toleration>,
    #[serde(skip_serializing_if = "is_empty")]
    pub(super) removed_tolerations: Vec<Toleration>,
    // The earlier value of each further field that changed.
    #[serde(skip_serializing_if = "is_empty")]
    pub(super) pod_affinity: Option<PodAffinity>,
    #[serde(skip_serializing_if = "is_empty")]
    pub(super) pod_anti_affinity: Option<PodAffinity>,
    #[serde(skip_serializing_if = "is_empty")]
    pub(super) topology_spread_constraints: Option<Vec<PodConstraint>>,
    #[serde(skip_serializing_if = "is_empty")]
    pub(super) scheduler_name: Option<String>,
    /// This and the next are empty if the pod named none.
    #[serde(skip_serializing_if = "is_empty")]
    pub(super) priority_class_name: Option<String>,
    #[serde(skip_serializing_if = "is_empty")]
    runtime_class_name: Option<String>,
}

impl Undo {
    /// `None` if the annotation does not say what changed.
    pub fn parse(annotation: &str) -> Option<Self> {
        serde_json::from_str(Some(annotation).filter(|text| text.len() <= MAX_BYTES)?).ok()
    }

    /// The annotation for a pod that came as `incoming` and leaves as `result`, with the values of the pod's own that it
    /// says were overridden. The pod may bring an `earlier` one: from valet's first review of the same request, or from a
    /// backup.
    pub fn annotation(
        earlier: Option<String>,
        incoming: &SchedulingSpec,
        result: &SchedulingSpec,
    ) -> (String, Vec<String>) {
        let undo = match earlier.map(|text| (Self::parse(&text), text)) {
            Some((None, text)) if text == TOO_LARGE => return (text, Vec::new()),
            Some((Some(earlier), text)) if incoming == result => return (text, earlier.overridden(result)),
            Some((Some(earlier), _)) => Self::between(&earlier.apply(incoming), result),
            _ => Self::between(incoming, result),
        };
        match serde_json::to_string(&undo) {
            Ok(text) if text.len() <= MAX_BYTES => (text, undo.overridden(result)),
            _ => (TOO_LARGE.into(), Vec::new()),
        }
    }

    fn between(before: &SchedulingSpec, after: &SchedulingSpec) -> Self {
        fn if_changed<T: Clone + PartialEq>(before: &T, after: &T) -> Option<T> {
            (before != after).then(|| before.clone())
        }
        let name_or_empty = |name: Option<&str>| name.unwrap_or_default().to_owned();
        let (old, new) = (&before.node_selector, &after.node_selector);
        let changed_keys = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
        let mut undo = Self {
            node_selector: changed_keys.map(|key| (key.clone(), old.get(key).cloned())).collect(),
            pod_affinity: if_changed(&before.affinity.pod, &after.affinity.pod),
            pod_anti_affinity: if_changed(&before.affinity.pod_anti, &after.affinity.pod_anti),
            topology_spread_constraints: if_changed(&before.spread, &after.spread),
            scheduler_name: if_changed(&before.scheduler(), &after.scheduler()).map(str::to_owned),
            priority_class_name: if_changed(&before.priority_class(), &after.priority_class()).map(name_or_empty),
            runtime_class_name: if_changed(&before.runtime_class(), &after.runtime_class()).map(name_or_empty),
            ..Self::default()
        };
        if before.tolerations != after.tolerations {
            undo.added_tolerations = difference(&after.tolerations, &before.tolerations);
            undo.removed_tolerations = difference(&before.tolerations, &after.tolerations);
        }
        if before.terms() != after.terms() {
            let known: BTreeSet<_> = before.requirements().map(|requirement| &requirement.key).collect();
            for key in after.requirements().map(|requirement| &requirement.key).filter(|key| !known.contains(key)) {
                if !undo.added_affinity_keys.contains(key) {
                    undo.added_affinity_keys.insert(key.clone());
                }
            }
            // Most often each term has only had requirements on new keys appended, which needs no copy to see.
            let is_appended_to = |(old, new): (&Term, &Term)| {
                let added = new.match_expressions.strip_prefix(&old.match_expressions[..]);
                added.is_some_and(|added| added.iter().all(|requirement| !known.contains(&requirement.key)))
                    && (&old.match_fields, &old.unknown, old.is_empty())
                        == (&new.match_fields, &new.unknown, new.is_empty())
            };
            let (old, new) = (before.terms(), after.terms());
            let is_restored =
                (old.len() == new.len() && old.iter().zip(new).all(is_appended_to)) || undo.terms_before(new) == old;
            undo.node_selector_terms = (!is_restored).then(|| before.terms().to_vec());
        }
        undo
    }

    /// `spec` without valet's changes. What others added, before valet or after it, stays.
    pub fn apply(&self, spec: &SchedulingSpec) -> SchedulingSpec {
        let mut before = spec.clone();
        for (key, value) in &self.node_selector {
            match value {
                Some(value) => before.node_selector.insert(key.clone(), value.clone()),
                None => before.node_selector.remove(key),
            };
        }
        *before.terms_mut() = self.terms_before(spec.terms());
        before.tolerations = difference(&spec.tolerations, &self.added_tolerations);
        before.tolerations.extend(difference(&self.removed_tolerations, &before.tolerations));
        before.affinity.pod = self.pod_affinity.clone().unwrap_or(before.affinity.pod);
        before.affinity.pod_anti = self.pod_anti_affinity.clone().unwrap_or(before.affinity.pod_anti);
        before.spread = self.topology_spread_constraints.clone().unwrap_or(before.spread);
        before.scheduler_name = self.scheduler_name.clone().or(before.scheduler_name);
        let restore =
            |earlier: &Option<String>, now: Option<String>| earlier.clone().or(now).filter(|name| !name.is_empty());
        before.priority_class_name = restore(&self.priority_class_name, before.priority_class_name);
        before.runtime_class_name = restore(&self.runtime_class_name, before.runtime_class_name);
        before
    }

    fn terms_before(&self, terms: &[Term]) -> Vec<Term> {
        let Some(earlier) = &self.node_selector_terms else {
            if self.added_affinity_keys.is_empty() {
                return terms.to_vec();
            }
            let stripped = |term: &Term| {
                let rest = only(term, |requirement| !self.added_affinity_keys.contains(&requirement.key));
                // A term that held nothing but valet's requirements allowed every node before, and so did the pod.
                Some(rest).filter(|rest| term.is_empty() || !rest.is_empty())
            };
            let mut terms: Vec<_> = terms.iter().map(stripped).collect::<Option<_>>().unwrap_or_default();
            // A rule with several terms has made several of each.
            terms.dedup();
            return terms;
        };
        // A requirement on a key that neither the pod nor valet named comes from a later webhook.
        let own = earlier.iter().flat_map(Term::requirements).map(|requirement| &requirement.key);
        let known: HashSet<_> = own.chain(&self.added_affinity_keys).collect();
        let mut later = terms.iter().map(|term| only(term, |requirement| !known.contains(&requirement.key)));
        let in_every_term = later.next().filter(|first| later.all(|other| other == *first)).unwrap_or_default();
        let mut restored = earlier.clone();
        // A pod can bring any annotation, and terms times requirements could fill memory.
        if earlier.len() * budget::of_term(&in_every_term) > budget::QUICK {
            return restored;
        }
        for term in restored.iter_mut().filter(|term| !term.is_empty()) {
            term.match_expressions.extend_from_slice(&in_every_term.match_expressions);
            term.match_fields.extend_from_slice(&in_every_term.match_fields);
        }
        restored
    }
}

fn only(term: &Term, keep: impl Fn(&Requirement) -> bool) -> Term {
    let kept = |list: &[Requirement]| list.iter().filter(|requirement| keep(requirement)).cloned().collect();
    Term {
        match_expressions: kept(&term.match_expressions),
        match_fields: kept(&term.match_fields),
        unknown: term.unknown.clone(),
    }
}

fn difference(these: &[Toleration], without: &[Toleration]) -> Vec<Toleration> {
    let without: HashSet<_> = without.iter().collect();
    these.iter().filter(|toleration| !without.contains(toleration)).cloned().collect()
}
