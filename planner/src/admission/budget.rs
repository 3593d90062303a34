//! A bound on the work of one review.
//!
//! Whoever may edit a namespace writes both its pods and its rules, and the cost of a merge is the product of their
//! sizes. So each part of a review spends from one budget before it does its work. Work is counted rather than timed,
//! so that the webhook and valetctl refuse the same pods. A unit is about a nanosecond, and the prices of what is
//! decoded, copied or written bound the memory of a review too.

use serde_json::Value;

use crate::json::{self, Unknown};
use crate::k8s::{Operator, PodConstraint, Requirement, SchedulingSpec, Term, Toleration};

/// For a review that may take its time. An everyday pod and rule need some tens of thousands.
pub(crate) const FULL: usize = 120_000_000;
/// For a review that shares its thread with others.
pub(super) const QUICK: usize = 2_000_000;

/// Comparing two entries, of which one is a rule's and so has short keys.
pub(super) const COMPARE: usize = 12;
/// Putting a value into a set, or looking it up there.
pub(super) const VALUE: usize = 40;
/// Copying an entry of a list or a map.
pub(super) const ENTRY: usize = 300;
const COPIED_BYTE: usize = 4;
// JSON that is decoded, and perhaps written back.
const JSON_OBJECT: usize = 2500;
const JSON_ENTRY: usize = 250;
const JSON_BYTE: usize = 16;

pub(crate) struct Budget {
    left: usize,
    is_exhausted: bool,
}

#[derive(Debug)]
pub(crate) struct Exhausted;

impl Budget {
    pub fn new(units: usize) -> Self {
        Self { left: units, is_exhausted: false }
    }

    pub fn spend(&mut self, units: usize) -> Result<(), Exhausted> {
        self.is_exhausted |= units > self.left;
        self.left = self.left.saturating_sub(units);
        if self.is_exhausted { Err(Exhausted) } else { Ok(()) }
    }

    /// For doing something that costs `units` so many times.
    pub(super) fn spend_each(&mut self, times: usize, units: usize) -> Result<(), Exhausted> {
        self.spend(times.saturating_mul(units))
    }

    pub fn left(&self) -> usize {
        self.left
    }

    pub fn is_exhausted(&self) -> bool {
        self.is_exhausted
    }
}

/// The price of decoding this JSON and writing it into the patch.
pub(super) fn of_json(text: &str) -> usize {
    let (objects, entries) = json::count(text);
    objects * JSON_OBJECT + entries * JSON_ENTRY + text.len() * JSON_BYTE
}

/// What a server spends at most on judging a namespace with this many pods.
pub(crate) fn allowance_for(pods: usize) -> usize {
    FULL + 20_000 * pods
}

pub(super) fn of_annotation(key: &str, value: &str) -> usize {
    JSON_OBJECT + (key.len() + value.len()) * JSON_BYTE
}

/// The price of copying the requirement and working out the values that it allows.
pub(super) fn of_requirement(it: &Requirement) -> usize {
    ENTRY + text_of(it) * COPIED_BYTE + it.values.len() * VALUE + it.values.bytes() + of_unknown(&it.unknown)
}

pub(super) fn of_term(term: &Term) -> usize {
    ENTRY + term.requirements().map(of_requirement).sum::<usize>() + of_unknown(&term.unknown)
}

pub(super) fn of_terms(terms: &[Term]) -> usize {
    terms.iter().map(of_term).sum()
}

/// The price of copying, hashing and comparing all of the spec.
pub(crate) fn of_spec(spec: &SchedulingSpec) -> usize {
    let affinity = &spec.affinity;
    let preferred = affinity.node.preferred.iter().map(|term| of_term(&term.preference) + of_unknown(&term.unknown));
    let selector = spec.node_selector.iter().map(|(key, value)| ENTRY + (key.len() + value.len()) * COPIED_BYTE);
    let tolerations = spec.tolerations.iter().map(|it| ENTRY + bytes_of(it) * COPIED_BYTE + of_unknown(&it.unknown));
    let between_pods = pod_constraints(spec).map(|constraint| VALUE + constraint.text().len() / 2);
    let unknown = [&affinity.unknown, &affinity.node.unknown, &affinity.node.required.unknown];
    let unknown = unknown.into_iter().chain([&affinity.pod.unknown, &affinity.pod_anti.unknown]).map(of_unknown);
    let scheduler = spec.scheduler_name.as_ref().map_or(0, String::len);
    of_terms(spec.terms())
        + scheduler
        + preferred.chain(selector).chain(tolerations).chain(between_pods).chain(unknown).sum::<usize>()
}

/// The price of writing the spec into a patch.
pub(super) fn of_writing(spec: &SchedulingSpec) -> usize {
    let requirement = |it: &Requirement| {
        JSON_OBJECT
            + it.values.len() * JSON_ENTRY
            + (text_of(it) + it.values.bytes()) * JSON_BYTE
            + of_unknown(&it.unknown)
    };
    let terms = spec.terms().iter().chain(spec.affinity.node.preferred.iter().map(|term| &term.preference));
    let terms =
        terms.map(|term| JSON_OBJECT + term.requirements().map(requirement).sum::<usize>() + of_unknown(&term.unknown));
    let selector = spec.node_selector.iter().map(|(key, value)| JSON_ENTRY + (key.len() + value.len()) * JSON_BYTE);
    let tolerations = spec.tolerations.iter().map(|it| JSON_OBJECT + bytes_of(it) * JSON_BYTE);
    terms.chain(selector).chain(tolerations).chain(pod_constraints(spec).map(|it| of_json(it.text()))).sum()
}

fn pod_constraints(spec: &SchedulingSpec) -> impl Iterator<Item = &PodConstraint> {
    let (pod, anti) = (&spec.affinity.pod, &spec.affinity.pod_anti);
    [&pod.required, &pod.preferred, &anti.required, &anti.preferred, &spec.spread].into_iter().flatten()
}

/// An operator that valet does not know can be as long as a key.
fn text_of(requirement: &Requirement) -> usize {
    requirement.key.len() + if let Operator::Other(name) = &requirement.operator { name.len() } else { 0 }
}

fn bytes_of(toleration: &Toleration) -> usize {
    toleration.key.len() + toleration.operator.len() + toleration.value.len() + toleration.effect.len()
}

fn of_unknown(fields: &Unknown) -> usize {
    fn of_value(value: &Value) -> usize {
        match value {
            Value::Object(fields) => JSON_ENTRY + of_unknown(fields),
            Value::Array(entries) => JSON_ENTRY + entries.iter().map(of_value).sum::<usize>(),
            other => JSON_ENTRY + other.as_str().map_or(0, str::len) * JSON_BYTE,
        }
    }
    if fields.is_empty() {
        return 0;
    }
    JSON_OBJECT + fields.iter().map(|(name, value)| name.len() * JSON_BYTE + of_value(value)).sum::<usize>()
}
