//! Changes to a catalog that are only previewed.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use valet_api::v1alpha1::{Access, Action};

use super::rule::Rule;
use super::set::Catalog;
use super::source::Source;
use crate::k8s::ObjectMeta;

impl Catalog {
    /// As if every audited rule had just been set to Apply, and every audited pool to Exclusive.
    pub fn enforce(&mut self) {
        for rule in Vec::from_iter(self.rules().filter(|rule| rule.is_audit()).cloned()) {
            let meta = ObjectMeta { spec_changed: Some(Timestamp::MAX), ..rule.meta.clone() };
            self.insert_rule(Arc::new(Rule { meta, action: Action::Apply, ..Rule::clone(&rule) }));
        }
        let audited = self.groups().filter(|group| group.closed.as_ref().is_some_and(|it| !it.audited.is_empty()));
        for (name, mut spec) in Vec::from_iter(audited.filter_map(|it| Some((it.name.clone(), it.spec.clone()?)))) {
            let pools = spec.assignments.iter_mut().chain(&mut spec.default_assignment);
            pools.filter(|pool| pool.access == Access::Audit).for_each(|pool| pool.access = Access::Exclusive);
            self.apply(&Source::Group(name), &json!(spec));
        }
    }

    /// Does what `kubectl delete` would. A group stays, marked as deleted, so that a plan can clean its nodes.
    pub fn delete(&mut self, source: &Source) {
        match source {
            Source::Group(name) if let Some(group) = self.group(name).cloned() => {
                self.insert(source, ObjectMeta { is_deleted: true, ..group.meta.clone() }, &json!(group.spec));
            }
            _ => self.remove(source),
        }
    }

    /// As it would be once the controller had let go of the deleted groups.
    pub(crate) fn without_deleted_groups(&self) -> Self {
        let mut catalog = self.clone();
        self.groups().filter(|it| it.meta.is_deleted).for_each(|it| catalog.remove(&Source::Group(it.name.clone())));
        catalog
    }
}
