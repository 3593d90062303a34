//! Finds the rules that may select a pod without looking at the others.
//!
//! Each rule is filed under one thing that every pod it selects must have. A review looks up all that its pod has.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::attributes::AdmissionAttributes;
use super::image_pattern;
use super::rule::Rule;
use crate::k8s::{Operator, Selector};

/// A rule that takes more values of a label than this is filed under the key alone. A bucket takes far more memory
/// than a value.
const MAX_BUCKETS: usize = 64;

#[derive(Clone, Copy, Hash)]
enum IndexKey<'a> {
    /// A label of the pod: its key, and its value unless any will do.
    Pod(&'a str, Option<&'a str>),
    Namespace(&'a str, Option<&'a str>),
    Owner(&'a str),
    ServiceAccount(&'a str),
    /// One of the [`image_pattern::starts`] of a container's image.
    Image(&'a str),
    /// Which classes a pod's claims ask for is found out only if some rule wants to know.
    DeviceClaims,
    Anything,
}

/// Keyed by the hash of a namespace and a key, so that a look-up allocates nothing.
/// A collision costs only time: whoever gets a candidate still checks it in full.
#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    hasher: RandomState,
    buckets: HashMap<u64, Vec<Arc<Rule>>>,
    /// How many rules are filed for each namespace, and under `None` for the cluster, by the hash of that. A review
    /// skips its look-ups where there are none.
    counts: HashMap<u64, Count>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Count {
    all: usize,
    /// Without such rules, a review does not decode its containers to look.
    by_image: usize,
}

impl Index {
    /// Returns the buckets that the rule is now in.
    pub fn insert(&mut self, rule: &Arc<Rule>) -> Vec<u64> {
        let buckets_for = |keys: Vec<IndexKey>| -> Vec<u64> {
            keys.into_iter().map(|key| self.bucket(rule.id.namespace(), key)).collect()
        };
        // Many rules may share one label and differ in another: the emptier bucket tells them apart.
        let crowding =
            |buckets: &Vec<u64>| buckets.iter().filter_map(|bucket| self.buckets.get(bucket)).map(Vec::len).max();
        let best = choices(rule).map(buckets_for).min_by_key(crowding);
        let mut buckets = best.unwrap_or_else(|| buckets_for(vec![IndexKey::Anything]));
        buckets.sort_unstable();
        buckets.dedup();
        let by_image = self.is_by_image(rule, &buckets);
        let count = self.counts.entry(self.hasher.hash_one(rule.id.namespace())).or_default();
        *count = Count { all: count.all + 1, by_image: count.by_image + usize::from(by_image) };
        for bucket in &buckets {
            self.buckets.entry(*bucket).or_insert_with(|| Vec::with_capacity(1)).push(Arc::clone(rule));
        }
        buckets
    }

    pub fn remove(&mut self, rule: &Arc<Rule>, buckets: &[u64]) {
        let by_image = self.is_by_image(rule, buckets);
        if let Entry::Occupied(mut count) = self.counts.entry(self.hasher.hash_one(rule.id.namespace()))
            && !buckets.is_empty()
        {
            count.get_mut().all -= 1;
            count.get_mut().by_image -= usize::from(by_image);
            if count.get().all == 0 {
                count.remove();
            }
        }
        for bucket in buckets {
            let Some(rules) = self.buckets.get_mut(bucket) else { continue };
            rules.retain(|other| !Arc::ptr_eq(rule, other));
            if rules.is_empty() {
                self.buckets.remove(bucket);
            }
        }
    }

    /// Every rule that selects the pod, and few that do not.
    pub fn candidates<'a>(&'a self, pod: &AdmissionAttributes) -> Vec<&'a Rule> {
        let mut found = Vec::new();
        let mut look = |namespace: Option<&str>, key| {
            let rules = self.buckets.get(&self.bucket(namespace, key)).into_iter().flatten();
            found.extend(rules.map(Arc::as_ref).filter(|rule| rule.id.namespace() == namespace));
        };
        for namespace in [None, Some(pod.namespace)] {
            let Some(count) = self.counts.get(&self.hasher.hash_one(namespace)) else { continue };
            look(namespace, IndexKey::Anything);
            look(namespace, IndexKey::Owner(pod.owner_kind));
            look(namespace, IndexKey::ServiceAccount(pod.service_account));
            if pod.is_foreign_daemon {
                look(namespace, IndexKey::Owner("DaemonSet"));
            }
            if !pod.device_claims.is_empty() {
                look(namespace, IndexKey::DeviceClaims);
            }
            if count.by_image > 0 {
                let starts = pod.image_spellings().iter().flat_map(|image| image_pattern::starts(image));
                foldhash::HashSet::from_iter(starts)
                    .into_iter()
                    .for_each(|start| look(namespace, IndexKey::Image(start)));
            }
            for (key, value) in pod.labels {
                look(namespace, IndexKey::Pod(key, Some(value)));
                look(namespace, IndexKey::Pod(key, None));
            }
        }
        for (key, value) in pod.namespace_labels {
            look(None, IndexKey::Namespace(key, Some(value)));
            look(None, IndexKey::Namespace(key, None));
        }
        found
    }

    fn is_by_image(&self, rule: &Rule, buckets: &[u64]) -> bool {
        let start = rule.selector.images.first().and_then(|pattern| image_pattern::fixed_start(pattern));
        start.is_some_and(|start| buckets.contains(&self.bucket(rule.id.namespace(), IndexKey::Image(start))))
    }

    fn bucket(&self, namespace: Option<&str>, key: IndexKey) -> u64 {
        self.hasher.hash_one((namespace, key))
    }
}

/// The ways to file a rule, the most selective first. Each is a set of keys, one of which a selected pod must have.
fn choices(rule: &Rule) -> impl Iterator<Item = Vec<IndexKey<'_>>> {
    fn on<'a>(
        selector: &'a Selector,
        operator: Operator,
        key: fn(&'a str, Option<&'a str>) -> IndexKey<'a>,
    ) -> impl Iterator<Item = Vec<IndexKey<'a>>> {
        let wanted = selector.requirements().iter().filter(move |wanted| wanted.operator == operator);
        wanted.map(move |wanted| match wanted.values.is_empty() || wanted.values.len() > MAX_BUCKETS {
            true => vec![key(&wanted.key, None)],
            false => wanted.values.iter().map(|value| key(&wanted.key, Some(value))).collect(),
        })
    }
    let target = &rule.selector;
    let owners: Vec<_> = target.owner_kinds.iter().map(|kind| IndexKey::Owner(kind)).collect();
    let accounts = target.service_accounts.iter().map(|name| IndexKey::ServiceAccount(name)).collect();
    let images = target.images.iter().map(|pattern| image_pattern::fixed_start(pattern).map(IndexKey::Image));
    let only_claims = target.resources.is_empty() && !target.device_classes.is_empty();
    let others = [accounts, Vec::from_iter(only_claims.then_some(IndexKey::DeviceClaims)), owners];
    on(&target.pod, Operator::In, IndexKey::Pod)
        .chain(on(&target.namespace, Operator::In, IndexKey::Namespace))
        .chain(on(&target.pod, Operator::Exists, IndexKey::Pod))
        .chain(on(&target.namespace, Operator::Exists, IndexKey::Namespace))
        .chain(others.into_iter().chain(images.collect::<Option<_>>()).filter(|keys| !keys.is_empty()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Labels;
    use crate::catalog::{Request, RuleId};
    use crate::k8s::IncomingPod;

    #[test]
    fn a_review_sees_only_a_few_of_1500_rules_that_differ_by_label_namespace_account_or_image() {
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
                (None, json!({"targetServiceAccounts": [n]})),
                (None, json!({"targetImages": [format!("registry.example.com/{n}/*")]})),
            ];
            for (namespace, mut spec) in rules {
                spec["scheduling"] = json!({"schedulerName": "other"});
                index.insert(&Arc::new(Rule::compile(RuleId::new(namespace, &n), &spec)));
            }
        }
        let pod: IncomingPod = serde_json::from_str(
            r#"{"metadata": {"labels": {"app": "web", "team": "7", "has-7": ""}},
                "spec": {"serviceAccountName": "7", "containers": [{"image": "registry.example.com/7/app:1"}]}}"#,
        )
        .unwrap();
        let namespace_labels = &Labels::from([("tenant".to_owned(), "7".to_owned())]);
        let request = Request { namespace: "7", namespace_labels, username: "" };
        let mut names: Vec<_> = index
            .candidates(&AdmissionAttributes::incoming(&pod, &request, &Default::default()))
            .iter()
            .map(|rule| rule.id.name())
            .collect();
        names.sort_unstable();
        // The very first rule went under `app`, while that bucket was as empty as any.
        assert_eq!(names, ["0", "7", "7", "7", "7", "7", "7"]);
    }
}
