//! The rules and groups in force.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::index::Index;
use super::pools::Groups;
use super::rule::{Rule, RuleId};
use crate::{Problem, validate};

/// Compiled rules and groups. A change to one recompiles that one alone.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Each rule, with its shelves in the index.
    rules: HashMap<RuleId, (Arc<Rule>, Vec<u64>)>,
    pub(super) index: Index,
    pub(super) groups: Groups,
    namespace_readers: usize,
}

impl Policy {
    /// Adds or replaces a rule, given its `spec` as stored, and returns what is wrong with it.
    ///
    /// An invalid rule is skipped, unless it is enforced: then it refuses the pods that it selects.
    pub fn set_rule(&mut self, id: RuleId, spec: &Value) -> Vec<Problem> {
        self.remove_rule(&id);
        let rule = Arc::new(Rule::compile(id.clone(), spec));
        let errors = rule.injection.as_ref().err().cloned().unwrap_or_default();
        let shelves = if rule.is_live() { self.index.insert(&rule) } else { Vec::new() };
        self.namespace_readers += usize::from(rule.reads_namespaces());
        self.rules.insert(id, (rule, shelves));
        errors
    }

    pub fn remove_rule(&mut self, id: &RuleId) {
        if let Some((rule, shelves)) = self.rules.remove(id) {
            self.index.remove(&rule, &shelves);
            self.namespace_readers -= usize::from(rule.reads_namespaces());
        }
    }

    /// Adds or replaces a group, given its `spec` as stored, and returns what is wrong with it.
    ///
    /// The exclusive assignments of an invalid group still apply.
    pub fn set_group(&mut self, name: &str, spec: &Value) -> Vec<Problem> {
        let report = validate::group(name, spec);
        self.groups.set(name, &report.spec.or(report.remains).unwrap_or_default());
        report.errors
    }

    pub fn remove_group(&mut self, name: &str) {
        self.groups.remove(name);
    }

    /// Whether any rule looks at the labels of a pod's namespace.
    pub fn reads_namespaces(&self) -> bool {
        self.namespace_readers > 0
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.values().map(|(rule, _)| rule.as_ref())
    }
}
