//! Each rule, with the running pods that it selects.

use std::collections::HashMap;

use serde::Serialize;
use valet_api::v1alpha1::{Action, MergeStrategy};

use super::as_text;
use crate::Problem;
use crate::catalog::{Rule, Source};
use crate::drift::{ClusterView, Detector};
use crate::k8s::{Phase, Pod};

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
}

pub fn rules(view: ClusterView, pods: &[Pod]) -> Vec<RuleRow> {
    let (mut detector, mut counts) = (Detector::new(view), HashMap::<Source, usize>::new());
    for pod in pods.iter().filter(|pod| pod.phase == Phase::Bound) {
        detector.selecting(pod).into_iter().for_each(|source| *counts.entry(source).or_default() += 1);
    }
    let namespaces = view.namespaces.labels();
    let rows = view.catalog.rules().map(|rule| {
        let (name, validity) = (Source::Rule(rule.id.clone()), view.catalog.validity_of(rule, &namespaces));
        RuleRow {
            pods: counts.get(&name).copied().unwrap_or_default(),
            name,
            namespace: rule.id.namespace().map(Into::into),
            priority: rule.priority,
            strategy: rule.merge_strategy,
            action: rule.action,
            enforced: rule.enforced,
            selects: selects(rule),
            state: validity.reason(),
            problems: validity.problems().to_vec(),
        }
    });
    rows.collect()
}

fn selects(Rule { selector, .. }: &Rule) -> Vec<String> {
    let parts = [
        ("", selector.pod.to_string()),
        ("namespace ", selector.namespace.to_string()),
        ("owner ", selector.owner_kinds.join(" or ")),
        ("owner not ", selector.excluded_owner_kinds.join(" or ")),
        ("account ", selector.service_accounts.join(" or ")),
        ("image ", selector.images.join(" or ")),
        ("asks for ", [&selector.resources[..], &selector.device_classes].concat().join(" or ")),
    ];
    parts.iter().filter(|(_, what)| !what.is_empty()).map(|(by, what)| format!("{by}{what}")).collect()
}
