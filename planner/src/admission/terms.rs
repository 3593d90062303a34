//! The algebra of required node affinity, whose terms are ORed.

use std::collections::BTreeSet;

use foldhash::HashSet;
use valet_api::Labels;

use super::budget::{self, Budget, COMPARE, Exhausted, VALUE};
use crate::k8s::domain::Domains;
use crate::k8s::{Operator, Requirement, Term, Values, names};

pub(super) const MAX_TERMS: usize = 256;
/// More than etcd would store in a pod. Terms multiply, so without this a small pod and a small rule could fill memory.
pub(super) const MAX_VALUES: usize = 131_072;

#[derive(Debug)]
pub(super) enum MergeError {
    /// The result would pass [`MAX_TERMS`] or [`MAX_VALUES`].
    TooLarge,
    TooMuchWork,
}

impl From<Exhausted> for MergeError {
    fn from(_: Exhausted) -> Self {
        Self::TooMuchWork
    }
}

fn size(term: &Term) -> usize {
    term.requirements().map(|requirement| requirement.values.len().max(1)).sum()
}

/// Narrows `terms` to the nodes that also match one of `wanted`.
pub(super) fn require(terms: &mut Vec<Term>, wanted: &[Term], budget: &mut Budget) -> Result<(), MergeError> {
    budget.spend_each(terms.len().max(1), budget::of_terms(wanted))?;
    if terms.is_empty() || wanted.is_empty() {
        terms.extend_from_slice(wanted);
        return Ok(());
    }
    budget.spend_each(wanted.len(), budget::of_terms(terms))?;
    // Whether a term implies a requirement can depend on each of the term's values.
    budget.spend_each(
        wanted.iter().flat_map(Term::requirements).count(),
        terms.iter().map(size).sum::<usize>() * VALUE,
    )?;
    let mut joined = Vec::with_capacity(terms.len());
    let (mut values, mut grew) = (0, false);
    for mut term in std::mem::take(terms) {
        let Some(mut additions) = additions(&term, wanted) else {
            values += size(&term);
            joined.push(term);
            continue;
        };
        grew = true;
        values += additions.iter().map(|addition| size(&term) + size(addition)).sum::<usize>();
        if values > MAX_VALUES || joined.len() + additions.len() > MAX_TERMS {
            return Err(MergeError::TooLarge);
        }
        let last = additions.len() - 1;
        for (i, addition) in additions.iter_mut().enumerate() {
            let mut both = if i == last { std::mem::take(&mut term) } else { term.clone() };
            both.match_expressions.append(&mut addition.match_expressions);
            both.match_fields.append(&mut addition.match_fields);
            joined.push(both);
        }
    }
    if grew && joined.len() > MAX_TERMS {
        return Err(MergeError::TooLarge);
    }
    *terms = joined;
    Ok(())
}

/// What each of `wanted` would add to `term`, or `None` if the term already implies one of them.
fn additions(term: &Term, wanted: &[Term]) -> Option<Vec<Term>> {
    // An empty term matches no node; adding to it would open it to nearly all of them.
    if term.is_empty() {
        return None;
    }
    let (labels, fields) = (Domains::of(&term.match_expressions), Domains::of(&term.match_fields));
    let missing =
        |have: &Domains, wanted: &[Requirement]| wanted.iter().filter(|r| !have.implies(r)).cloned().collect();
    let addition = |wanted: &Term| Term {
        match_expressions: missing(&labels, &wanted.match_expressions),
        match_fields: missing(&fields, &wanted.match_fields),
        ..Term::default()
    };
    wanted.iter().map(|wanted| Some(addition(wanted)).filter(|addition| !addition.is_empty())).collect()
}

/// Puts `key NotIn values` into every term.
pub(super) fn forbid(terms: &mut Vec<Term>, not_in: &Requirement, budget: &mut Budget) -> Result<(), MergeError> {
    let Requirement { key, values, .. } = not_in;
    add_not_in(terms, not_in, budget, |term| {
        let present = term.match_expressions.iter().filter(|r| r.operator == Operator::NotIn && r.key == *key);
        if values.len() == 1 && present.clone().next().is_none() {
            return values.clone();
        }
        let mut present: HashSet<_> = present.flat_map(|requirement| requirement.values.iter()).collect();
        values.iter().filter(|value| present.insert(value)).collect()
    })
}

/// As [`forbid`], but leaves out the values that a term rules out already, in whatever way.
pub(super) fn exclude(terms: &mut Vec<Term>, not_in: &Requirement, budget: &mut Budget) -> Result<(), MergeError> {
    let Requirement { key, values, .. } = not_in;
    add_not_in(terms, not_in, budget, |term| {
        let left = Domains::of(term.match_expressions.iter().filter(|requirement| requirement.key == *key));
        values.iter().filter(|value| left.allows(key, value)).collect()
    })
}

fn add_not_in(
    terms: &mut Vec<Term>,
    not_in: &Requirement,
    budget: &mut Budget,
    missing: impl Fn(&Term) -> Values,
) -> Result<(), MergeError> {
    let key = not_in.key.as_str();
    let reading = terms
        .iter()
        .flat_map(Term::requirements)
        .map(|it| if it.key == key { 3 * budget::of_requirement(it) } else { 2 * COMPARE });
    // A list on the same key is read, put into a set and written again.
    budget.spend(reading.sum())?;
    budget.spend_each(terms.len().max(1), 2 * budget::of_requirement(not_in))?;
    if terms.is_empty() {
        terms.push(Term::of(Requirement::new(key, Operator::NotIn, missing(&Term::default()))));
        return Ok(());
    }
    let (count, mut values) = (terms.len(), terms.iter().map(size).sum::<usize>());
    for term in terms.iter_mut().filter(|term| !term.is_empty()) {
        let missing = missing(term);
        if missing.is_empty() {
            continue;
        }
        values += missing.len();
        if count > MAX_TERMS || values > MAX_VALUES {
            return Err(MergeError::TooLarge);
        }
        // A NotIn with no values is a fault that makes its term match nothing; values would open that term.
        let is_not_in = |r: &&mut Requirement| r.operator == Operator::NotIn && r.key == key && r.is_valid();
        match term.match_expressions.iter_mut().find(is_not_in) {
            Some(present) => present.values = present.values.iter().chain(missing.iter()).collect(),
            None => term.match_expressions.push(Requirement::new(key, Operator::NotIn, missing)),
        }
    }
    Ok(())
}

/// `None` if some node could match `node_selector`, one of `terms` and all of `also`. Else the keys that none can meet.
pub(super) fn contradiction<'a>(
    node_selector: &Labels,
    terms: &'a [Term],
    also: &[&'a Requirement],
    budget: &mut Budget,
) -> Result<Option<BTreeSet<&'a str>>, Exhausted> {
    budget.spend(budget::of_terms(terms) * 3 / 2)?;
    budget.spend_each(terms.len().max(1), also.iter().map(|it| budget::of_requirement(it)).sum())?;
    Ok(impossible_keys(node_selector, terms, also))
}

fn impossible_keys<'a>(
    node_selector: &Labels,
    terms: &'a [Term],
    also: &[&'a Requirement],
) -> Option<BTreeSet<&'a str>> {
    if let Some(key) = names::at_odds(node_selector).next() {
        return Some(BTreeSet::from([key]));
    }
    if also.is_empty() && (terms.is_empty() || terms.iter().any(|term| is_plainly_satisfiable(term, node_selector))) {
        return None;
    }
    let impossible = |labels: &'a [Requirement], fields: &'a [Requirement]| {
        let by_label = Domains::of_current(labels.iter().chain(also.iter().copied())).impossible(node_selector);
        by_label.chain(Domains::of(fields).impossible(&Labels::new())).collect::<BTreeSet<_>>()
    };
    if terms.is_empty() {
        return Some(impossible(&[], &[])).filter(|keys| !keys.is_empty());
    }
    let mut keys = BTreeSet::new();
    for term in terms.iter().filter(|term| !term.is_empty()) {
        let found = impossible(&term.match_expressions, &term.match_fields);
        if found.is_empty() {
            return None;
        }
        keys.extend(found);
    }
    Some(keys)
}

/// A shortcut for everyday terms: a few requirements, each on a label of its own, none of which compares numbers.
fn is_plainly_satisfiable(term: &Term, node_selector: &Labels) -> bool {
    let all = &term.match_expressions;
    let is_alone = |(i, it): (usize, &Requirement)| {
        let twin = names::twin(&it.key);
        names::values_in(node_selector, &it.key).next().is_none()
            && all[..i].iter().all(|earlier| earlier.key != it.key && Some(&*earlier.key) != twin)
    };
    (1..=8).contains(&all.len())
        && term.match_fields.is_empty()
        && all.iter().all(|it| it.is_valid() && !matches!(it.operator, Operator::Gt | Operator::Lt))
        && all.iter().enumerate().all(is_alone)
}
