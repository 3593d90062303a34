//! Enforced rules that set one field to different values.
//!
//! A higher priority decides between them. A name must not, since the loser is a restriction that would silently not hold.

use std::collections::HashMap;
use std::fmt;

use super::refusal::Refusal;
use super::resolved_rule::ResolvedRule;
use crate::catalog::{Rule, Split};
use crate::k8s::names;
use crate::validation::NamedPools;

/// A part of a pod that holds one value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Field<'a> {
    NodeSelector(&'a str),
    Annotation(&'a str),
    Spread { topology_key: &'a str, is_hard: bool },
    Named(&'static str),
}

#[derive(PartialEq)]
enum Setting<'a> {
    Text(&'a str),
    Split(&'a Split, Vec<&'a NamedPools>),
}

/// `rules` are in the order of application.
pub(super) fn check(rules: &[ResolvedRule]) -> Result<(), Refusal> {
    let by_falling_priority = rules.iter().rev().filter(|resolved| resolved.rule.enforced);
    if by_falling_priority.clone().count() < 2 {
        return Ok(());
    }
    let mut decided = HashMap::<Field, (&Rule, Setting)>::new();
    for resolved in by_falling_priority {
        let rule = resolved.rule;
        for (field, setting) in settings(resolved) {
            match decided.get(&field) {
                None => drop(decided.insert(field, (rule, setting))),
                Some((other, theirs))
                    if other.priority == rule.priority && other.id != rule.id && *theirs != setting =>
                {
                    let (first, second) = (rule.id.clone(), other.id.clone());
                    return Err(Refusal::EnforcedRulesDisagree { first, second, field: field.to_string() });
                }
                Some(_) => {}
            }
        }
    }
    Ok(())
}

fn settings<'a>(resolved: &'a ResolvedRule) -> Vec<(Field<'a>, Setting<'a>)> {
    let (injection, mut all) = (resolved.injection, Vec::new());
    for (key, value) in resolved.node_selector.iter() {
        all.push((Field::NodeSelector(names::current(key)), Setting::Text(value)));
    }
    for (key, value) in &injection.annotations {
        all.push((Field::Annotation(key), Setting::Text(value)));
    }
    for constraint in resolved.spread.iter() {
        let field = Field::Spread { topology_key: constraint.topology_key(), is_hard: constraint.binding().is_some() };
        all.push((field, Setting::Text(constraint.text())));
    }
    for (field, name) in [
        ("runtimeClassName", injection.fields.runtime_class()),
        ("priorityClassName", injection.fields.priority_class()),
        ("schedulerName", injection.fields.scheduler_name.as_deref()),
    ] {
        all.extend(name.map(|name| (Field::Named(field), Setting::Text(name))));
    }
    if let Some(split) = &injection.split {
        let pools = injection.pools.iter().filter(|pool| pool.subset.is_some());
        all.push((Field::Named("the split"), Setting::Split(split, pools.collect())));
    }
    all
}

impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeSelector(key) => write!(f, "the nodeSelector {key}"),
            Self::Annotation(key) => write!(f, "the annotation {key}"),
            Self::Spread { topology_key, .. } => write!(f, "the spread over {topology_key}"),
            Self::Named(name) => f.write_str(name),
        }
    }
}
