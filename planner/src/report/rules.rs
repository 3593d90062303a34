//! Each rule, with the running pods that it selects.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use valet_api::v1alpha1::{Action, MergeStrategy, Placement};

use crate::admission::summary;
use crate::as_text;
use crate::catalog::{Rule, Source};
use crate::cluster::{ClusterState, Phase, Pod};
use crate::drift::Detector;
use crate::finding::{Finding, Severity};
use crate::k8s::condition;
use crate::{Problem, text};

const UNUSED_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Debug, Serialize)]
pub struct RuleRow {
    #[serde(serialize_with = "as_text::one")]
    pub name: Source,
    pub namespace: Option<String>,
    /// The running pods that it selects today.
    pub pods: usize,
    pub priority: i32,
    pub strategy: MergeStrategy,
    pub action: Action,
    pub enforced: bool,
    /// Its selectors, in words.
    pub selects: Vec<String>,
    /// The reason of its Ready condition.
    pub state: &'static str,
    #[serde(serialize_with = "as_text::each")]
    pub problems: Vec<Problem>,
    /// When the last pod that it matched was created. `None` if no such pod is known.
    #[serde(rename = "lastMatched")]
    pub last_matched: Option<Timestamp>,
    /// It selects some pod, or the next one of a workload that has none now.
    #[serde(skip)]
    is_selecting: bool,
}

/// It counts the pods of one namespace, or of all.
pub fn rules(cluster: &ClusterState, namespace: Option<&str>) -> Vec<RuleRow> {
    let (mut detector, mut tally) = (Detector::new(cluster), RuleTally::default());
    let pods = cluster.pods.iter().filter(|pod| namespace.is_none_or(|namespace| namespace == pod.class.namespace));
    pods.filter(|pod| pod.is_active()).for_each(|pod| tally.add(pod, &detector.selecting(pod)));
    tally.rows(cluster)
}

/// Those of the `rules` that select no pod, nor the next one of a workload that has none now.
pub(super) fn selecting_nothing(cluster: &ClusterState, mut rules: BTreeSet<Source>) -> BTreeSet<Source> {
    let mut detector = Detector::new(cluster);
    for pod in cluster.pods.iter().cloned().chain(next_pods(cluster).map(Arc::new)) {
        if rules.is_empty() {
            break;
        }
        detector.selecting(&pod).iter().for_each(|source| _ = rules.remove(source));
    }
    rules
}

fn next_pods(cluster: &ClusterState) -> impl Iterator<Item = Pod> {
    cluster.owners.iter().filter(|owner| owner.may_be_idle()).filter_map(|owner| cluster.next_pod_of(owner))
}

#[derive(Default)]
pub(super) struct RuleTally<'a> {
    /// For each that selects some pod.
    running: HashMap<Source, usize>,
    /// By a namespace and the value of its pods' rules annotation.
    newest: HashMap<(&'a str, &'a str), Option<Timestamp>>,
}

impl<'a> RuleTally<'a> {
    /// `sources` are those that select the pod today.
    pub fn add(&mut self, pod: &'a Pod, sources: &[Source]) {
        for source in sources {
            *self.running.entry(source.clone()).or_default() += usize::from(pod.phase == Phase::Bound);
        }
        if let Some(recorded) = &pod.class.rules_annotation {
            let newest = self.newest.entry((&pod.class.namespace, recorded)).or_default();
            *newest = pod.created().max(*newest);
        }
    }

    pub fn rows(mut self, cluster: &ClusterState) -> Vec<RuleRow> {
        let mut detector = Detector::new(cluster);
        for source in next_pods(cluster).flat_map(|pod| detector.selecting(&pod)) {
            self.running.entry(source).or_default();
        }
        let mut matched = HashMap::<Source, Option<Timestamp>>::default();
        for ((namespace, recorded), created) in self.newest {
            for source in Source::parse_list(recorded, namespace) {
                matched.entry(source).and_modify(|last| *last = created.max(*last)).or_insert(created);
            }
        }
        let namespaces = cluster.namespaces.labels();
        let rows = cluster.catalog.rules().map(|rule| {
            let (name, validity) = (Source::Rule(rule.id.clone()), cluster.catalog.validity_of(rule, &namespaces));
            RuleRow {
                pods: self.running.get(&name).copied().unwrap_or_default(),
                last_matched: matched.get(&name).copied().flatten().max(rule.last_match()),
                is_selecting: self.running.contains_key(&name),
                name,
                namespace: rule.id.namespace().map(Into::into),
                priority: rule.priority,
                strategy: rule.merge_strategy,
                action: rule.action,
                enforced: rule.enforced,
                selects: selects(rule, true),
                state: validity.reason(),
                problems: validity.problems().to_vec(),
            }
        });
        rows.collect()
    }
}

impl RuleRow {
    /// What is wrong with it, or else that nothing uses it.
    pub fn finding(&self, now: Timestamp) -> Option<Finding> {
        if !self.problems.is_empty() {
            let severity = if self.state == "Invalid" { Severity::Critical } else { Severity::Warning };
            return Some(Finding::new(severity, self.state, condition::summary(&self.problems), "correct the rule"));
        }
        let is_unused =
            !self.is_selecting && self.last_matched.is_none_or(|time| now.duration_since(time) > UNUSED_AFTER);
        let message = "it selects no pod and no idle workload, and has matched no pod for a week";
        is_unused.then(|| Finding::new(Severity::Info, "Unused", message, "check its selectors, or delete it"))
    }

    /// Audit, Enforced, or its strategy.
    pub fn mode(&self) -> String {
        match self.action {
            Action::Audit => "Audit".into(),
            _ if self.enforced => "Enforced".into(),
            _ => format!("{:?}", self.strategy),
        }
    }
}

/// What a rule gives to a pod, a line for each thing. Empty for an invalid rule.
pub fn gives(rule: &Rule) -> Vec<String> {
    let Ok(injection) = &rule.injection else { return Vec::new() };
    let pools = injection.pools.iter().map(|pool| {
        let subset = pool.subset.zip(injection.split.as_ref()).map(|(at, split)| &split.subsets[at].name);
        let verb = match pool.placement {
            Placement::Prefer => format!("prefers ({})", pool.weight),
            Placement::Avoid => format!("avoids ({})", pool.weight),
            Placement::Allow => "allows".into(),
            Placement::Forbid => "forbids".into(),
            _ => subset.map_or("requires".into(), |name| format!("subset {name}")),
        };
        let which = match &pool.from_namespace_label {
            Some(label) => format!("the pool that the namespace's label {label} names"),
            None if pool.assignments.is_empty() => "any pool".into(),
            None => format!("the pool {}", text::line(&pool.assignments.to_string(), 200)),
        };
        format!("{verb}: {which} in nag/{}", pool.group)
    });
    let subsets = injection.split.iter().flat_map(|split| &split.subsets).flat_map(|subset| {
        subset.node_selector.iter().map(|(key, value)| format!("subset {}: {key}={value}", subset.name))
    });
    let from_namespace = injection.selector_from_namespace.iter();
    let from_namespace =
        from_namespace.map(|(key, label)| format!("nodeSelector: {key}, from the namespace's label {label}"));
    let forbidden = injection.anti_affinity.iter().map(|it| text::line(&format!("requires: {it}"), 200));
    let spread = injection.spread_over.iter().map(|over| format!("spreads: each workload per {}", over.topology_key));
    let rest = summary::all_lines(&injection.fields).into_iter().chain(from_namespace).chain(forbidden).chain(spread);
    summary::other_lines(injection, true).chain(subsets).chain(pools).chain(rest).collect()
}

/// Its selectors, in words. That for namespaces may name some, which not everyone may see.
pub fn selects(Rule { selector, .. }: &Rule, with_namespaces: bool) -> Vec<String> {
    let parts = [
        ("", selector.pod.to_string()),
        ("namespace ", if with_namespaces { selector.namespace.to_string() } else { String::new() }),
        ("owner ", selector.owner_kinds.join(" or ")),
        ("owner not ", selector.excluded_owner_kinds.join(" or ")),
        ("account ", selector.service_accounts.join(" or ")),
        ("image ", selector.images.join(" or ")),
        ("asks for ", [&selector.resources[..], &selector.device_classes].concat().join(" or ")),
    ];
    parts.iter().filter(|(_, what)| !what.is_empty()).map(|(by, what)| format!("{by}{what}")).collect()
}
