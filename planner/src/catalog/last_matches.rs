//! When each rule last matched a new pod. The webhook keeps no record, so the controller reads the pods' annotations.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::rule::Rule;
use super::set::Catalog;
use super::source::{RuleId, Source};
use crate::cluster::Pod;

/// A rule's status is written for a match at most this often.
const PAUSE: SignedDuration = SignedDuration::from_mins(10);

/// The matches that are newer than their rules' status.
#[derive(Debug, Default)]
pub struct LastMatches(HashMap<RuleId, Timestamp>);

impl LastMatches {
    /// Returns whether the pod is the first to match some rule since that rule's status was written.
    pub fn note(&mut self, new: &Pod, rule: impl Fn(&RuleId) -> Option<Arc<Rule>>) -> bool {
        let (class, before) = (&new.class, self.0.len());
        let lists = [class.rules_annotation.as_deref(), class.audit_annotation.as_deref()].into_iter().flatten();
        for source in lists.flat_map(|list| Source::parse_list(list, &class.namespace)) {
            if let (Source::Rule(id), Some(created)) = (source, new.created())
                && rule(&id).is_some_and(|rule| rule.last_match() < Some(created))
            {
                self.0.entry(id).and_modify(|last| *last = created.max(*last)).or_insert(created);
            }
        }
        self.0.len() > before
    }

    /// The `lastMatchTime` that the rule's status should have.
    pub fn to_store(&self, rule: &Rule, now: Timestamp) -> Option<String> {
        let due = self.0.get(&rule.id).filter(|_| due_at(rule) <= now);
        due.max(rule.last_match().as_ref()).map(Timestamp::to_string)
    }

    /// Forgets what has been stored, and says when the next of the rest will be due.
    pub fn sweep(&mut self, catalog: &Catalog, now: Timestamp) -> Option<Timestamp> {
        self.0.retain(|id, last| catalog.rule(id).is_some_and(|rule| rule.last_match() < Some(*last)));
        self.0.keys().filter_map(|id| Some(due_at(catalog.rule(id)?))).filter(|time| *time > now).min()
    }
}

fn due_at(rule: &Rule) -> Timestamp {
    rule.last_match().and_then(|last| last.checked_add(PAUSE).ok()).unwrap_or(Timestamp::MIN)
}
