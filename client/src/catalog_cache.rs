//! A catalog for a program that also writes the rules and groups in it.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use valet_planner::catalog::{Catalog, Group, Rule, Source};

use crate::{assume_cache::AssumeCache, event::Key};

#[derive(Default)]
pub struct CatalogCache {
    pub groups: AssumeCache<Arc<Group>>,
    pub cluster_rules: AssumeCache<Arc<Rule>>,
    pub namespaced_rules: AssumeCache<Arc<Rule>>,
    catalog: RefCell<Catalog>,
}

impl CatalogCache {
    /// For what the catalog holds beside rules and groups.
    pub fn change(&self, change: impl FnOnce(&mut Catalog)) {
        change(&mut self.catalog.borrow_mut());
    }

    pub fn is_complete(&self) -> bool {
        self.groups.read().is_complete()
            && [&self.cluster_rules, &self.namespaced_rules].iter().all(|it| it.read().is_complete())
    }

    /// The catalog, brought up to date with the three caches, whose records it shares. Must not be held across an `await`.
    pub fn read(&self) -> Ref<'_, Catalog> {
        let (groups, rules) = (self.groups.read(), [self.cluster_rules.read(), self.namespaced_rules.read()]);
        let mut catalog = self.catalog.borrow_mut();
        let mut cached = 0;
        for (_, group) in groups.iter().inspect(|_| cached += 1) {
            if !catalog.group(&group.name).is_some_and(|held| Arc::ptr_eq(held, group)) {
                catalog.insert_group(group.clone());
            }
        }
        for (_, rule) in rules.iter().flat_map(|rules| rules.iter()).inspect(|_| cached += 1) {
            if !catalog.rule(&rule.id).is_some_and(|held| Arc::ptr_eq(held, rule)) {
                catalog.insert_rule(rule.clone());
            }
        }
        if catalog.groups().count() + catalog.rules().count() > cached {
            let is_gone = |source: &Source| match source {
                Source::Group(name) => groups.get(&Key::new(None, name)).is_none(),
                Source::Rule(id) => rules.iter().all(|rules| rules.get(&Key::new(id.namespace(), id.name())).is_none()),
            };
            let held = catalog.groups().map(|group| Source::Group(group.name.clone()));
            let held = held.chain(catalog.rules().map(|rule| Source::Rule(rule.id.clone())));
            let gone: Vec<_> = held.filter(is_gone).collect();
            gone.iter().for_each(|source| catalog.remove(source));
        }
        drop(catalog);
        self.catalog.borrow()
    }
}
