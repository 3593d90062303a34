//! What each rule and exclusive pool makes of a pod, for people.

use super::admit::Refusal;
use super::fields::Fields;
use super::merge::Program;
use super::rule::{Rule, Source};
use super::step::Step;
use super::target::Miss;
use super::view::{Pod, Request, Subject};
use super::{Policy, summary};
use crate::Problem;
use crate::fit::Constraints;
use crate::requirement::{Requirement, Term};

/// What one rule or group makes of a pod.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Verdict {
    pub source: Source,
    pub outcome: Outcome,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    Applies(Effect),
    /// It would apply, were it not being audited.
    Audited(Effect),
    Missed(Miss),
    /// It selects the pod, and refuses it whatever the other rules do.
    Refuses(Refusal),
    /// It is skipped.
    Invalid(Vec<Problem>),
}

/// What a rule or group would give to a pod that has no scheduling fields of its own.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Effect {
    /// In words, such as `requires: zone in (a)` or `tolerates: gpu=true`.
    pub lines: Vec<String>,
    pub constraints: Constraints,
}

impl From<Fields> for Effect {
    fn from(fields: Fields) -> Self {
        Self { lines: summary::all_lines(&fields), constraints: fields.into_constraints() }
    }
}

impl Policy {
    /// A verdict for every cluster rule and every rule of the pod's namespace, in the order of application,
    /// and then for every group with closed assignments. A group with both exclusive and audited ones has two.
    pub fn explain(&self, pod: &Pod, request: &Request) -> Vec<Verdict> {
        let pod = Subject::new(pod, request);
        let in_reach = |rule: &&Rule| rule.id.namespace().is_none_or(|namespace| namespace == request.namespace);
        let mut rules: Vec<_> = self.rules().filter(in_reach).collect();
        rules.sort_unstable_by(|a, b| a.order(b));

        let mut steps = Vec::new();
        let mut verdicts = Vec::new();
        for rule in rules {
            let outcome = self.outcome(rule, &pod, &mut steps);
            verdicts.push(Verdict { source: Source::Rule(rule.id.clone()), outcome });
        }
        for (group, barred) in self.groups.barred(&pod, &steps) {
            let outcomes = match barred {
                Ok(barred) => [
                    barred.exclusive.map(requiring).map(Outcome::Applies),
                    barred.audited.map(requiring).map(Outcome::Audited),
                ],
                Err(miss) => [Some(Outcome::Missed(miss)), None],
            };
            verdicts.extend(
                outcomes.into_iter().flatten().map(|outcome| Verdict { source: Source::Group(group.clone()), outcome }),
            );
        }
        verdicts
    }

    /// Adds the rule to `steps` if it applies.
    fn outcome<'a>(&self, rule: &'a Rule, pod: &Subject, steps: &mut Vec<Step<'a>>) -> Outcome {
        if let (Err(errors), false) = (&rule.injection, rule.is_live()) {
            return Outcome::Invalid(errors.clone());
        }
        if let Err(missed) = rule.target.check(pod, rule.enforced) {
            return Outcome::Missed(missed.into());
        }
        let alone = Step::new(rule, &pod.request, &self.groups).and_then(|step| {
            let program = Program { steps: vec![step], exclusions: Vec::new(), excluders: Vec::new() };
            Ok((program.run(pod, &Fields::default())?, program.steps))
        });
        match alone {
            Ok((fields, _)) if rule.is_audit => Outcome::Audited(fields.into()),
            Ok((fields, mut step)) => {
                steps.append(&mut step);
                Outcome::Applies(fields.into())
            }
            Err(refusal) if rule.is_audit => {
                Outcome::Audited(Effect { lines: vec![format!("refuses: {refusal}")], ..Effect::default() })
            }
            Err(refusal) => Outcome::Refuses(refusal),
        }
    }
}

fn requiring(requirement: Requirement) -> Effect {
    let mut fields = Fields::default();
    fields.terms_mut().push(Term::of(requirement));
    fields.into()
}
