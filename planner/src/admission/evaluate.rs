//! What each rule and exclusive pool, taken alone, makes of a pod.

use super::budget::{Budget, FULL};
use super::exclusion;
use super::merge::merge;
use super::plan::{MutationPlan, select};
use super::refusal::Refusal;
use super::resolved_rule::ResolvedRule;
use super::split::{LostSplit, decider};
use super::summary;
use crate::Problem;
use crate::catalog::{AdmissionAttributes, Catalog, Miss, Reach, Request, Rule, Source};
use crate::k8s::{IncomingPod, Requirement, SchedulingSpec, Term};

#[derive(Clone, Debug)]
pub struct Evaluation {
    pub source: Source,
    pub outcome: RuleOutcome,
    /// In words, what it gives beside the spec in its `outcome`: a split that counts, is audited or is lost, and annotations.
    pub also: Vec<String>,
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
    evaluate_all(catalog, &AdmissionAttributes::incoming(pod, request, &catalog.device_claims))
}

pub(crate) fn evaluate_all(catalog: &Catalog, pod: &AdmissionAttributes) -> Vec<Evaluation> {
    let in_reach = |rule: &&Rule| rule.id.namespace().is_none_or(|namespace| namespace == pod.namespace);
    let mut rules: Vec<_> = catalog.rules().map(AsRef::as_ref).filter(in_reach).collect();
    rules.sort_unstable_by(|a, b| a.order(b));
    evaluate_rules(catalog, pod, rules)
}

/// The same for only the rules that select the pod, which the index finds.
pub(crate) fn effects(catalog: &Catalog, pod: &AdmissionAttributes) -> Vec<Evaluation> {
    let selected = select(catalog, pod, &mut Budget::new(FULL)).unwrap_or_default().rules;
    evaluate_rules(catalog, pod, selected.into_iter().map(|(rule, _)| rule).collect())
}

fn evaluate_rules(catalog: &Catalog, pod: &AdmissionAttributes, rules: Vec<&Rule>) -> Vec<Evaluation> {
    let (mut applied, mut evaluations) = (Vec::new(), Vec::new());
    let reaches_whole = |rule: &Rule| matches!(rule.reach(pod), Ok(Reach::Whole));
    let decider = decider(rules.iter().copied().filter(|rule| rule.has_split() && reaches_whole(rule)));
    for &rule in &rules {
        let splits = rule.is_audit() || decider.is_some_and(|it| it.id == rule.id);
        let outcome = outcome(catalog, rule, splits, pod, &mut applied);
        let is_given = matches!(outcome, RuleOutcome::Applies(_) | RuleOutcome::Audited(Ok(_))) && reaches_whole(rule);
        let loss = decider.filter(|_| !splits).and_then(|winner| {
            Some(format!("loses its split to {}{}", winner.id, LostSplit::new(rule, winner.split()?)?.consequence()))
        });
        let lines = rule.injection.iter().flat_map(|it| summary::other_lines(it, splits)).chain(loss);
        let also = lines.filter(|_| is_given).collect();
        evaluations.push(Evaluation { source: Source::Rule(rule.id.clone()), outcome, also });
    }
    for (group, pools) in catalog.closed_pools() {
        let outcomes = match exclusion::closed_to(pod, group, pools, &applied) {
            Ok(closed) => [
                closed.exclusive.map(|not_in| RuleOutcome::Applies(requiring(not_in))),
                closed.audited.map(|not_in| RuleOutcome::Audited(Ok(requiring(not_in)))),
            ],
            Err(miss) => [Some(RuleOutcome::Missed(miss)), None],
        };
        let evaluation = |outcome| Evaluation { source: Source::Group(group.clone()), outcome, also: Vec::new() };
        evaluations.extend(outcomes.into_iter().flatten().map(evaluation));
    }
    evaluations
}

/// Adds the rule to `applied` if it applies.
fn outcome<'a>(
    catalog: &'a Catalog,
    rule: &'a Rule,
    splits: bool,
    pod: &AdmissionAttributes,
    applied: &mut Vec<ResolvedRule<'a>>,
) -> RuleOutcome {
    if !rule.is_live() {
        return RuleOutcome::Invalid(rule.errors().to_vec());
    }
    let reach = match rule.reach(pod) {
        Ok(reach) => reach,
        Err(miss) => return RuleOutcome::Missed(miss.into()),
    };
    let mut plan = MutationPlan::empty(catalog);
    let alone = plan
        .add(rule, reach, splits && reach == Reach::Whole, pod)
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
