//! Which values a label can still have under a set of requirements. This tells whether one requirement implies
//! another, and whether requirements contradict each other.

use std::collections::BTreeMap;

use foldhash::HashSet;
use valet_api::Labels;

use super::names;
use super::requirement::{Operator, Requirement};

/// The possible values of each label that a set of requirements names.
pub(crate) struct Domains<'a>(BTreeMap<&'a str, Domain<'a>>);

impl<'a> Domains<'a> {
    pub fn of(requirements: impl IntoIterator<Item = &'a Requirement>) -> Self {
        Self::by_key(requirements, |requirement| &requirement.key)
    }

    /// The same with a deprecated label and its successor as one. A node may lack the deprecated one, though.
    pub fn of_current(requirements: impl IntoIterator<Item = &'a Requirement>) -> Self {
        Self::by_key(requirements, |it| {
            if it.operator == Operator::DoesNotExist { &it.key } else { names::current(&it.key) }
        })
    }

    fn by_key(requirements: impl IntoIterator<Item = &'a Requirement>, key: fn(&Requirement) -> &str) -> Self {
        let mut domains = BTreeMap::new();
        for requirement in requirements {
            domains.entry(key(requirement)).or_insert_with(Domain::any).narrow(requirement);
        }
        Self(domains)
    }

    /// Whether the label `key` may have `value`.
    pub fn allows(&self, key: &str, value: &str) -> bool {
        self.0.get(key).is_none_or(|domain| domain.allows(value))
    }

    /// Whether every node that meets the requirements also meets `wanted`.
    pub fn implies(&self, wanted: &Requirement) -> bool {
        self.0.get(wanted.key.as_str()).is_some_and(|domain| domain.implies(wanted))
    }

    /// The keys on which no node can meet both the requirements and `node_selector`.
    pub fn impossible(self, node_selector: &Labels) -> impl Iterator<Item = &'a str> {
        let is_impossible = |key: &str, domain: &Domain| {
            let by_old_name =
                names::twin(key).filter(|_| names::current(key) == key).and_then(|it| node_selector.get(it));
            match node_selector.get(key).or(by_old_name) {
                Some(value) => !domain.allows(value),
                None => !domain.may_be_absent && domain.all_values(|_| false) == Some(true),
            }
        };
        self.0.into_iter().filter(move |(key, domain)| is_impossible(key, domain)).map(|(key, _)| key)
    }
}

/// The values that one label may have, and whether it may be absent.
struct Domain<'a> {
    may_be_absent: bool,
    /// The only values left; `None` while all but `excluded` are.
    only: Option<HashSet<&'a str>>,
    excluded: HashSet<&'a str>,
    /// With Gt or Lt, the value is a number strictly between these.
    above: Option<i64>,
    below: Option<i64>,
}

impl<'a> Domain<'a> {
    fn any() -> Self {
        Self { may_be_absent: true, only: None, excluded: HashSet::default(), above: None, below: None }
    }

    fn narrow(&mut self, requirement: &'a Requirement) {
        let values = requirement.values.iter();
        self.may_be_absent &= requirement.allows(None);
        match requirement.operator {
            _ if !requirement.is_valid() => self.keep([]),
            Operator::In => self.keep(values),
            Operator::NotIn => self.excluded.extend(values),
            Operator::Exists => {}
            Operator::Gt => self.above = self.above.max(requirement.bound()),
            Operator::Lt => self.below = self.below.into_iter().chain(requirement.bound()).min(),
            Operator::DoesNotExist | Operator::Other(_) => self.keep([]),
        }
    }

    fn keep(&mut self, values: impl IntoIterator<Item = &'a str>) {
        let kept = values.into_iter().filter(|value| self.only.as_ref().is_none_or(|only| only.contains(value)));
        self.only = Some(kept.collect());
    }

    fn allows(&self, value: &str) -> bool {
        let in_range = |n: i64| self.above.is_none_or(|above| n > above) && self.below.is_none_or(|below| n < below);
        self.only.as_ref().is_none_or(|only| only.contains(value))
            && !self.excluded.contains(value)
            && (self.above.or(self.below).is_none() || value.parse().is_ok_and(in_range))
    }

    /// Whether every value that is left passes `test`; `None` where there are too many to try.
    fn all_values(&self, test: impl Fn(&str) -> bool) -> Option<bool> {
        // A label value has no sign, so with no Gt the least number is 0.
        if self.below.is_some_and(|below| below - 1 <= self.above.unwrap_or(-1)) {
            return Some(true);
        }
        Some(self.only.as_ref()?.iter().all(|value| !self.allows(value) || test(value)))
    }

    fn implies(&self, wanted: &Requirement) -> bool {
        if self.may_be_absent && !wanted.allows(None) {
            return false;
        }
        if wanted.operator == Operator::NotIn {
            return wanted.values.iter().all(|value| !self.allows(value));
        }
        if wanted.operator == Operator::In {
            let listed: HashSet<_> = wanted.values.iter().collect();
            return self.all_values(|value| listed.contains(value)).unwrap_or(false);
        }
        self.all_values(|value| wanted.allows(Some(value))).unwrap_or_else(|| match wanted.operator {
            Operator::Exists => true,
            Operator::Gt => self.above.zip(wanted.bound()).is_some_and(|(above, bound)| above >= bound),
            Operator::Lt => self.below.zip(wanted.bound()).is_some_and(|(below, bound)| below <= bound),
            _ => false,
        })
    }
}
