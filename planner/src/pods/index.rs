//! Finds the rules that may select a pod without looking at the others.
//!
//! Each rule is filed under one thing that every pod it selects must have. A review looks up all that its pod has.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use super::rule::Rule;
use super::view::Subject;
use crate::Selector;
use crate::requirement::Operator;

#[derive(Clone, Copy, Hash)]
enum Anchor<'a> {
    /// A label of the pod: its key, and its value unless any will do.
    Pod(&'a str, Option<&'a str>),
    Namespace(&'a str, Option<&'a str>),
    Owner(&'a str),
    Anything,
}

/// Keyed by the hash of a namespace and an anchor, so that a look-up allocates nothing.
/// A collision costs only time: whoever gets a candidate still checks it in full.
#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    hasher: RandomState,
    shelves: HashMap<u64, Vec<Arc<Rule>>>,
}

impl Index {
    /// Returns the shelves that the rule is now on.
    pub fn insert(&mut self, rule: &Arc<Rule>) -> Vec<u64> {
        let shelves_for = |anchors: Vec<Anchor>| -> Vec<u64> {
            anchors.into_iter().map(|anchor| self.shelf(rule.id.namespace(), anchor)).collect()
        };
        // Many rules may share one label and differ in another: the emptier shelf tells them apart.
        let crowding =
            |shelves: &Vec<u64>| shelves.iter().filter_map(|shelf| self.shelves.get(shelf)).map(Vec::len).max();
        let best = choices(rule).map(shelves_for).min_by_key(crowding);
        let mut shelves = best.unwrap_or_else(|| shelves_for(vec![Anchor::Anything]));
        shelves.sort_unstable();
        shelves.dedup();
        for shelf in &shelves {
            self.shelves.entry(*shelf).or_insert_with(|| Vec::with_capacity(1)).push(Arc::clone(rule));
        }
        shelves
    }

    pub fn remove(&mut self, rule: &Arc<Rule>, shelves: &[u64]) {
        for shelf in shelves {
            let Some(rules) = self.shelves.get_mut(shelf) else { continue };
            rules.retain(|other| !Arc::ptr_eq(rule, other));
            if rules.is_empty() {
                self.shelves.remove(shelf);
            }
        }
    }

    /// Every rule that selects the pod, and few that do not.
    pub fn candidates<'a>(&'a self, pod: &Subject) -> Vec<&'a Rule> {
        let mut found = Vec::new();
        let mut look = |namespace: Option<&str>, anchor| {
            let rules = self.shelves.get(&self.shelf(namespace, anchor)).into_iter().flatten();
            found.extend(rules.map(Arc::as_ref).filter(|rule| rule.id.namespace() == namespace));
        };
        for namespace in [None, Some(pod.request.namespace)] {
            look(namespace, Anchor::Anything);
            look(namespace, Anchor::Owner(pod.owner_kind));
            for (key, value) in pod.labels {
                look(namespace, Anchor::Pod(key, Some(value)));
                look(namespace, Anchor::Pod(key, None));
            }
        }
        for (key, value) in pod.request.namespace_labels {
            look(None, Anchor::Namespace(key, Some(value)));
            look(None, Anchor::Namespace(key, None));
        }
        found
    }

    fn shelf(&self, namespace: Option<&str>, anchor: Anchor) -> u64 {
        self.hasher.hash_one((namespace, anchor))
    }
}

/// The ways to file a rule, the most telling first. Each is a set of anchors, one of which a selected pod must have.
fn choices(rule: &Rule) -> impl Iterator<Item = Vec<Anchor<'_>>> {
    fn on<'a>(
        selector: &'a Selector,
        operator: Operator,
        anchor: fn(&'a str, Option<&'a str>) -> Anchor<'a>,
    ) -> impl Iterator<Item = Vec<Anchor<'a>>> {
        selector.requirements().iter().filter(move |wanted| wanted.operator == operator).map(move |wanted| match wanted
            .values
            .as_slice()
        {
            [] => vec![anchor(&wanted.key, None)],
            values => values.iter().map(|value| anchor(&wanted.key, Some(value))).collect(),
        })
    }
    let target = &rule.target;
    let owners: Vec<_> = target.owner_kinds.iter().map(|kind| Anchor::Owner(kind)).collect();
    on(&target.pod, Operator::In, Anchor::Pod)
        .chain(on(&target.namespace, Operator::In, Anchor::Namespace))
        .chain(on(&target.pod, Operator::Exists, Anchor::Pod))
        .chain(on(&target.namespace, Operator::Exists, Anchor::Namespace))
        .chain(Some(owners).filter(|owners| !owners.is_empty()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Labels;
    use crate::pods::{Pod, Request, RuleId};

    #[test]
    fn a_review_sees_only_a_few_of_a_thousand_rules_that_differ_by_label_or_namespace() {
        let mut index = Index::default();
        for i in 0..250 {
            let n = i.to_string();
            let rules = [
                (None, json!({"targetLabels": {"app": "web", "team": n}})),
                (
                    None,
                    json!({"targetSelector": {"matchExpressions": [{"key": format!("has-{n}"), "operator": "Exists"}]}}),
                ),
                (None, json!({"namespaceSelector": {"matchLabels": {"tenant": n}}})),
                (Some(n.as_str()), json!({})),
            ];
            for (namespace, mut spec) in rules {
                spec["scheduling"] = json!({"schedulerName": "other"});
                index.insert(&Arc::new(Rule::compile(RuleId::new(namespace, &n), &spec)));
            }
        }
        let pod: Pod = serde_json::from_str(r#"{"metadata":{"labels":{"app":"web","team":"7","has-7":""}}}"#).unwrap();
        let namespace_labels = &Labels::from([("tenant".to_owned(), "7".to_owned())]);
        let request = Request { namespace: "7", namespace_labels, username: "" };
        let mut names: Vec<_> =
            index.candidates(&Subject::new(&pod, &request)).iter().map(|rule| rule.id.name()).collect();
        names.sort_unstable();
        // The very first rule went under `app`, while that shelf was as empty as any.
        assert_eq!(names, ["0", "7", "7", "7", "7"]);
    }
}
