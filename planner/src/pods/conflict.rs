//! Where a pod and its rules contradict each other.

use std::collections::BTreeSet;

use valet_api::MergeStrategy;

use super::admit::Refusal;
use super::fields::Fields;
use super::merge::Program;
use super::step::Step;
use super::view::Subject;
use crate::text::{line, quoted};

/// The warnings for a pod that came with `incoming` and ends with `result`, or the refusal.
/// `impossible` holds the keys on which no node can satisfy the result.
pub(super) fn review(
    program: &Program,
    pod: &Subject,
    (incoming, result): (&Fields, &Fields),
    impossible: &BTreeSet<&str>,
) -> Result<Vec<String>, Refusal> {
    if pod.has_runtime_class {
        runtime_class(&program.steps, result)?;
    }
    let unsatisfiable = |key: &str| format!("no node can satisfy all that is required of {}", line(key, 400));
    let mut warnings = Vec::new();
    for step in &program.steps {
        let clashes = step.node_selector.iter().filter(|_| step.rule.strategy != MergeStrategy::IfUnset);
        let clashes = clashes.filter_map(|(key, value)| clash(key, value, incoming, result));
        for cause in clashes.chain(impossible.iter().filter(|key| step.binds(key)).map(|key| unsatisfiable(key))) {
            if step.rule.denies_conflicts {
                return Err(Refusal::Conflict { rule: step.rule.id.clone(), cause });
            }
            warnings.push(format!("{}: {cause}", step.rule.id));
        }
    }
    for (barred, group) in program.exclusions.iter().zip(&program.excluders) {
        if impossible.contains(barred.key.as_str()) {
            warnings
                .push(format!("{group}: {}; only a cluster rule opens an exclusive pool", unsatisfiable(&barred.key)));
        }
    }
    Ok(warnings)
}

fn clash(key: &str, wanted: &str, incoming: &Fields, result: &Fields) -> Option<String> {
    let own = incoming.node_selector.get(key).filter(|own| *own != wanted);
    let outcome = match (own, result.node_selector.get(key)) {
        (None, Some(last)) if last == wanted => return None,
        (Some(own), _) => format!("the pod asked for {}", quoted(own)),
        (None, Some(last)) => format!("another rule sets {}", quoted(last)),
        (None, None) => "another rule overwrites the nodeSelector".to_owned(),
    };
    Some(format!("nodeSelector {key} is {} in the rule, but {outcome}", quoted(wanted)))
}

/// An enforced rule cannot yield to a RuntimeClass as an ordinary one does.
fn runtime_class(steps: &[Step], result: &Fields) -> Result<(), Refusal> {
    // Of several enforced rules on one key, the last has the say.
    let mut decided = BTreeSet::new();
    for step in steps.iter().rev().filter(|step| step.rule.enforced) {
        for (key, value) in step.node_selector.iter() {
            if decided.insert(key) && result.node_selector.get(key) != Some(value) {
                return Err(Refusal::RuntimeClass {
                    rule: step.rule.id.clone(),
                    key: key.clone(),
                    value: value.clone(),
                });
            }
        }
    }
    Ok(())
}
