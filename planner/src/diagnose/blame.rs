//! Who put in a pod the clause that keeps it off a node.

use std::fmt;

use serde::Deserialize;

use super::{Candidate, Rulebook, Site};
use crate::fit::{Constraints, Misfit};
use crate::pods::{Outcome, Source};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Author {
    /// A rule, or a group through an exclusive pool.
    Valet(Source),
    /// The group whose members have the taint.
    Pool(String),
    PackLeft,
    Pod,
    /// A clause that today's rules would not add, and the pod did not bring.
    Earlier,
    /// The same, though the rules have not changed.
    Stranger,
    /// A clause that is the pod's own or an earlier rule's.
    Unknown,
    /// A taint that is no pool's.
    Node,
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Valet(source) => source.fmt(f),
            Self::Pool(group) => write!(f, "nag/{group}"),
            Self::PackLeft => f.write_str("PackLeft"),
            Self::Pod => f.write_str("the pod's own spec"),
            Self::Earlier => f.write_str("an outdated rule"),
            Self::Stranger => f.write_str("a RuntimeClass or another webhook"),
            Self::Unknown => f.write_str("the pod's own spec or an outdated rule"),
            Self::Node => f.write_str("the node"),
        }
    }
}

pub(super) fn key_of(misfit: &Misfit) -> Option<&str> {
    match misfit {
        Misfit::NodeSelector { key, .. } | Misfit::Affinity { key, .. } => Some(key),
        Misfit::Taint(taint) => Some(&taint.key),
        Misfit::EmptyTerm => None,
    }
}

pub(super) struct Blame<'a> {
    book: &'a Rulebook,
    own: Constraints,
    /// Whether `own` is free of what earlier rules added.
    pub own_is_certain: bool,
    /// Whether the rules that shaped the pod have changed since.
    pub rules_changed: bool,
    /// Whether the clauses in question are those that the pod was created with, rather than its replacement's.
    of_stored_pod: bool,
    effects: Vec<(Source, Constraints)>,
}

impl<'a> Blame<'a> {
    pub fn new(book: &'a Rulebook, candidate: &Candidate) -> Self {
        let effects = book.verdicts(candidate).into_iter().filter_map(|verdict| match verdict.outcome {
            Outcome::Applies(effect) => Some((verdict.source, effect.constraints)),
            _ => None,
        });
        let own = Constraints::deserialize(&candidate.pod["spec"]).unwrap_or_default();
        Self { book, own, own_is_certain: true, rules_changed: false, of_stored_pod: false, effects: effects.collect() }
    }

    /// For the clauses of a stored pod, to which only `recorded` were applied.
    pub fn looking_back(mut self, recorded: &[Source]) -> Self {
        self.effects.retain(|(source, _)| recorded.contains(source));
        Self { of_stored_pod: true, ..self }
    }

    pub fn author(&self, misfit: &Misfit, site: &Site) -> Author {
        if let Misfit::Taint(taint) = misfit {
            if site.is_packing(taint) {
                return Author::PackLeft;
            }
            return self.book.group_of(&taint.key).map_or(Author::Node, |group| Author::Pool(group.into()));
        }
        // Merging joins lists of values and changes which term is the closest, so the words may differ from the author's.
        let same = |found: &Misfit| found == misfit;
        let alike = |found: &Misfit| !matches!(found, Misfit::Taint(_)) && key_of(found) == key_of(misfit);
        // But a rule that has changed must not be blamed for a clause that it no longer adds.
        let alike = |found: &Misfit| !(self.rules_changed && self.of_stored_pod) && alike(found);
        let pod = |test: &dyn Fn(&Misfit) -> bool| site.misfits(&self.own).iter().any(test).then_some(Author::Pod);
        let rule = |test: &dyn Fn(&Misfit) -> bool| {
            let last = self.effects.iter().rfind(|(_, effect)| site.misfits(effect).iter().any(test));
            last.map(|(source, _)| Author::Valet(source.clone()))
        };
        if !self.own_is_certain {
            let otherwise = if self.rules_changed { Author::Unknown } else { Author::Pod };
            return rule(&same).or_else(|| rule(&alike)).unwrap_or(otherwise);
        }
        let by_words = pod(&same).or_else(|| rule(&same)).or_else(|| rule(&alike)).or_else(|| pod(&alike));
        let by_node = || {
            let last = self
                .effects
                .iter()
                .rfind(|(_, effect)| effect.mentions(misfit) && !effect.selects(&site.name, &site.labels));
            last.map(|(source, _)| Author::Valet(source.clone()))
        };
        by_words.or_else(by_node).unwrap_or(match self.rules_changed {
            _ if self.own.mentions(misfit) => Author::Pod,
            true => Author::Earlier,
            false => Author::Stranger,
        })
    }

    /// Whether it is a rule's or a pool's doing.
    pub fn is_valets(&self, misfit: &Misfit, author: &Author) -> bool {
        matches!(author, Author::Valet(_)) || key_of(misfit).is_some_and(|key| self.book.group_of(key).is_some())
    }
}

impl Constraints {
    /// Whether some required term has the very clause.
    fn mentions(&self, misfit: &Misfit) -> bool {
        let Misfit::Affinity { clause, .. } = misfit else { return false };
        self.terms.iter().flat_map(|term| term.requirements()).any(|requirement| requirement.to_string() == *clause)
    }
}
