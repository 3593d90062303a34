//! What each rule and exclusive pool, taken alone, makes of a pod.

use super::budget::{Budget, FULL};
use super::exclusion;
use super::merge::merge;
use super::plan::{MutationPlan, select};
use super::refusal::Refusal;
use super::resolved_rule::ResolvedRule;
use super::split::decider;
use crate::Problem;
use crate::catalog::{AdmissionAttributes, Catalog, Miss, Request, Rule, Source};
use crate::k8s::{IncomingPod, Requirement, SchedulingSpec, Term};

#[derive(Clone, Debug)]
pub struct Evaluation {
    pub source: Source,
    pub outcome: RuleOutcome,
    /// In words, if it is the one that counts, or is audited.
    pub split: Option<String>,
}

/// A spec here is what the rule or the group would give to a pod that has no scheduling fields of its own.
#[derive(Clone, Debug)]
pub enum RuleOutcome {
    Applies(SchedulingSpec),
    /// What it would do, were it not only audited.
    Audited(Result<SchedulingSpec, Refusal>),
    Missed(Miss),
    /// It selects the pod, and refuses it whatever the other rules do.
    Refuses(Refusal),
    /// It is skipped.
    Invalid(Vec<Problem>),
}

/// Evaluates every cluster rule and every rule of the pod's namespace, in the order of application, and then every
/// group with closed pools. A group with both exclusive and audited pools appears twice.
pub fn evaluate(catalog: &Catalog, pod: &IncomingPod, request: &Request) -> Vec<Evaluation> {
    evaluate_all(catalog, &AdmissionAttributes::incoming(pod, request))
}

pub(crate) fn evaluate_all(catalog: &Catalog, pod: &AdmissionAttributes) -> Vec<Evaluation> {
    let in_reach = |rule: &&Rule| rule.id.namespace().is_none_or(|namespace| namespace == pod.namespace);
    let mut rules: Vec<_> = catalog.rules().map(AsRef::as_ref).filter(in_reach).collect();
    rules.sort_unstable_by(|a, b| a.order(b));
    evaluate_rules(catalog, pod, rules)
}

/// The same for only the rules that select the pod, which the index finds.
pub(crate) fn effects(catalog: &Catalog, pod: &AdmissionAttributes) -> Vec<Evaluation> {
    evaluate_rules(catalog, pod, select(catalog, pod, &mut Budget::new(FULL)).unwrap_or_default())
}

fn evaluate_rules(catalog: &Catalog, pod: &AdmissionAttributes, rules: Vec<&Rule>) -> Vec<Evaluation> {
    let (mut applied, mut evaluations) = (Vec::new(), Vec::new());
    let selects = |rule: &&Rule| rule.has_split() && rule.selector.check(pod, rule.enforced).is_ok();
    let decider = decider(rules.iter().copied().filter(selects));
    for &rule in &rules {
        let splits = rule.is_audit() || decider.is_some_and(|it| it.id == rule.id);
        let outcome = outcome(catalog, rule, splits, pod, &mut applied);
        let is_given = splits && matches!(outcome, RuleOutcome::Applies(_) | RuleOutcome::Audited(Ok(_)));
        let split = rule.split().filter(|_| is_given).map(|split| split.to_string());
        evaluations.push(Evaluation { source: Source::Rule(rule.id.clone()), outcome, split });
    }
    for (group, pools) in catalog.closed_pools() {
        let outcomes = match exclusion::closed_to(pod, group, pools, &applied) {
            Ok(closed) => [
                closed.exclusive.map(|not_in| RuleOutcome::Applies(requiring(not_in))),
                closed.audited.map(|not_in| RuleOutcome::Audited(Ok(requiring(not_in)))),
            ],
            Err(miss) => [Some(RuleOutcome::Missed(miss)), None],
        };
        let evaluation = |outcome| Evaluation { source: Source::Group(group.clone()), outcome, split: None };
        evaluations.extend(outcomes.into_iter().flatten().map(evaluation));
    }
    evaluations
}

/// Adds the rule to `applied` if it applies.
fn outcome<'a>(
    catalog: &Catalog,
    rule: &'a Rule,
    splits: bool,
    pod: &AdmissionAttributes,
    applied: &mut Vec<ResolvedRule<'a>>,
) -> RuleOutcome {
    if !rule.is_live() {
        return RuleOutcome::Invalid(rule.errors().to_vec());
    }
    if let Err(miss) = rule.selector.check(pod, rule.enforced) {
        return RuleOutcome::Missed(miss.into());
    }
    let mut plan = MutationPlan::default();
    let alone = plan
        .add(rule, splits, pod, catalog)
        .and_then(|()| Ok((merge(&plan, pod, &SchedulingSpec::default(), &mut Budget::new(FULL))?, plan.rules)));
    match alone {
        alone if rule.is_audit() => RuleOutcome::Audited(alone.map(|(spec, _)| spec)),
        Ok((spec, resolved)) => {
            applied.extend(resolved);
            RuleOutcome::Applies(spec)
        }
        Err(refusal) => RuleOutcome::Refuses(refusal),
    }
}

fn requiring(requirement: Requirement) -> SchedulingSpec {
    let mut spec = SchedulingSpec::default();
    spec.terms_mut().push(Term::of(requirement));
    spec
}
