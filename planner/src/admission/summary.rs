//! Scheduling fields in words, since `kubectl describe pod` prints no affinity.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde::Deserialize;
use serde_json::Value;
use valet_api::v1alpha1::{LabelSelector, Labels};

use super::split::ResolvedSplit;
use crate::catalog::Injection;
use crate::k8s::{Affinity, PodConstraint, SchedulingSpec, Selector, Term};
use crate::text::{is_line, line};

/// `kubectl describe` cuts longer lines of an annotation.
const MAX_LINE: usize = 129;
const MAX_ANNOTATION: usize = 4096;

/// The placement annotation; `None` if there is nothing to say. `impossible` is there if no node can satisfy it.
/// A `split` comes with the pod's subset, once it has one.
pub(crate) fn placement(
    affinity: &Affinity,
    impossible: Option<&BTreeSet<&str>>,
    split: Option<(&ResolvedSplit, Option<&str>)>,
    overridden: &[String],
) -> Option<String> {
    const MORE: &str = "\n... and more in spec.affinity";
    // First, so that it is never cut off.
    let verdict = impossible.map(|keys| match keys.iter().copied().collect::<Vec<_>>().join(", ") {
        keys if keys.is_empty() => "unsatisfiable: every required term is empty".to_owned(),
        keys => line(&format!("unsatisfiable: no node can match on {keys}"), MAX_LINE),
    });
    let mut text = String::new();
    let split = split.into_iter().flat_map(|(it, subset)| {
        let whole = line(&format!("split by {}: {}", it.rule, it.split), MAX_LINE);
        subset.map(|name| format!("subset: {name}")).into_iter().chain([whole])
    });
    let overridden = overridden.iter().map(|value| line(&format!("overrode the pod's own {value}"), MAX_LINE));
    for next in verdict.into_iter().chain(split).chain(overridden).chain(affinity_lines(affinity)) {
        if text.len() + 1 + next.len() + MORE.len() > MAX_ANNOTATION {
            text.push_str(MORE);
            break;
        }
        text.extend([if text.is_empty() { "" } else { "\n" }, &next]);
    }
    Some(text).filter(|text| !text.is_empty())
}

/// All the fields, a line for each thing that they ask.
pub(crate) fn all_lines(fields: &SchedulingSpec) -> Vec<String> {
    let selector = fields.node_selector.iter().map(|(key, value)| format!("nodeSelector: {key}={value}"));
    let tolerations = fields.tolerations.iter().map(|toleration| format!("tolerates: {toleration}"));
    let spread = fields.spread.iter().map(PodConstraint::to_value).map(|constraint| {
        let (skew, mode) = (&constraint["maxSkew"], constraint["whenUnsatisfiable"].as_str().unwrap_or_default());
        format!("spreads: {}, maxSkew {skew}, {mode}", pods_per_topology(&constraint))
    });
    let names = [
        ("scheduler", &fields.scheduler_name),
        ("priority class", &fields.priority_class_name),
        ("runtime class", &fields.runtime_class_name),
    ];
    let names =
        names.into_iter().filter_map(|(what, name)| Some(format!("{what}: {}", line(name.as_ref()?, MAX_LINE))));
    selector.chain(affinity_lines(&fields.affinity)).chain(tolerations).chain(spread).chain(names).collect()
}

/// The same for what a rule gives beside scheduling fields.
pub(crate) fn other_lines(injection: &Injection, with_split: bool) -> impl Iterator<Item = String> {
    let split = injection.split.iter().filter(move |_| with_split).map(|split| format!("splits: {split}"));
    split.chain(injection.annotations.iter().map(|(key, value)| line(&format!("annotation: {key}={value}"), MAX_LINE)))
}

fn affinity_lines(affinity: &Affinity) -> impl Iterator<Item = String> {
    let required = affinity.node.required.terms.iter().enumerate();
    let required = required.flat_map(|(i, term)| clause(if i == 0 { "requires" } else { "or" }, term));
    let preferred = affinity.node.preferred.iter();
    let preferred = preferred.flat_map(|term| clause(&format!("prefers ({})", term.weight), &term.preference));
    let pods =
        [("near", &affinity.pod), ("away from", &affinity.pod_anti)].into_iter().flat_map(|(relation, terms)| {
            let required = terms
                .required
                .iter()
                .map(move |term| format!("requires: {relation} {}", pods_per_topology(&term.to_value())));
            required.chain(terms.preferred.iter().map(PodConstraint::to_value).map(move |term| {
                format!("prefers ({}): {relation} {}", term["weight"], pods_per_topology(&term["podAffinityTerm"]))
            }))
        });
    required.chain(preferred).chain(pods.map(|text| line(&text, MAX_LINE)))
}

/// One term: a line, and further ones that start with `and:` if it is too long.
fn clause(label: &str, term: &Term) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut words = String::with_capacity(MAX_LINE);
    for requirement in term.requirements().take(MAX_ANNOTATION / 8) {
        words.clear();
        // Writing to a string cannot fail.
        let _ = write!(words, "{requirement}");
        if !is_line(&words, MAX_LINE) {
            words = line(&words, MAX_LINE);
        }
        match lines.last_mut() {
            Some(last) if last.len() + 2 + words.len() <= MAX_LINE => last.extend([", ", &words]),
            last => {
                let label = if last.is_some() { "  and" } else { label };
                let mut next = String::with_capacity(MAX_LINE);
                next.extend([label, ": ", &words]);
                lines.push(next);
            }
        }
    }
    if lines.is_empty() {
        lines.push(format!("{label}: (an empty term, which matches no node)"));
    }
    for long in lines.iter_mut().filter(|text| text.len() > MAX_LINE) {
        long.truncate(long.floor_char_boundary(MAX_LINE - 3));
        long.push_str("...");
    }
    lines
}

fn pods_per_topology(term: &Value) -> String {
    let pods = match Option::<LabelSelector>::deserialize(&term["labelSelector"]) {
        Ok(None) => "no pods".to_owned(),
        Ok(Some(selector)) => match Selector::compile(&Labels::new(), Some(&selector)) {
            all if all.is_empty() => "all pods".to_owned(),
            some => format!("pods with {some}"),
        },
        Err(_) => "some pods".to_owned(),
    };
    format!("{pods} per {}", term["topologyKey"].as_str().unwrap_or_default())
}
