//! The decision on one new pod.

use valet_api::keys;

use super::merge::Program;
use super::patch::Patch;
use super::rule::{RuleId, Source};
use super::step::Step;
use super::terms::{self, MAX_TERMS, MAX_VALUES};
use super::view::{Pod, Request, Subject, Unreadable};
use super::{Policy, conflict, summary};
use crate::text::line;

/// The API server's limits on one warning, and on all of a response's.
const MAX_WARNING: usize = 256;
const MAX_WARNINGS: usize = 4096;

/// A pod is admitted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Admission {
    /// A JSON Patch, as text; `None` where the pod stays as it is.
    pub patch: Option<String>,
    /// For whoever created the pod: one line each, and within the API server's limits.
    pub warnings: Vec<String>,
    /// The rules and groups that applied, in order, whether or not they changed anything.
    pub applied: Vec<Source>,
    /// The audited ones that would have.
    pub audited: Vec<Source>,
}

/// Why a pod is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    #[error("{rule} needs the label {label} on the namespace {namespace}; label the namespace")]
    MissingNamespaceLabel { rule: RuleId, namespace: String, label: String },
    #[error("{rule} is enforced but invalid, so it refuses the pods that it selects; fix or delete it: {cause}")]
    InvalidEnforcedRule { rule: RuleId, cause: String },
    #[error("{rule} refuses a pod that contradicts it (onConflict: Deny): {cause}")]
    Conflict { rule: RuleId, cause: String },
    #[error("{rule} enforces the nodeSelector {key}={value}, but the pod or its RuntimeClass has another value there")]
    RuntimeClass { rule: RuleId, key: String, value: String },
    #[error(
        "with {0}, the required node affinity would pass {MAX_TERMS} terms or {MAX_VALUES} values; use fewer alternatives"
    )]
    TooManyTerms(Source),
    #[error("the pod and its rules, up to {0}, are too large to merge in good time; use shorter lists")]
    TooMuchWork(RuleId),
    #[error("the pod's {field} cannot be read: {cause}")]
    Unreadable { field: String, cause: String },
}

impl From<Unreadable> for Refusal {
    fn from(Unreadable { field, cause }: Unreadable) -> Self {
        Self::Unreadable { field: format!("spec.{field}"), cause }
    }
}

impl Policy {
    /// Decides on a pod that is being created.
    pub fn admit(&self, pod: &Pod, request: &Request) -> Result<Admission, Refusal> {
        let subject = Subject::new(pod, request);
        let mut admission = Admission::default();
        let program = self.program(&subject, &mut admission.audited)?;
        admission.applied.extend(program.steps.iter().map(|step| Source::Rule(step.rule.id.clone())));
        admission.applied.extend_from_slice(&program.excluders);

        let unwritable =
            |error: serde_json::Error| Refusal::Unreadable { field: "spec".into(), cause: error.to_string() };
        let (mut patch, mut placement) = (Patch::default(), None);
        if !admission.applied.is_empty() {
            let incoming = pod.fields()?;
            let result = program.run(&subject, &incoming)?;
            let impossible = terms::contradiction(&result.node_selector, result.terms(), &[]);
            placement = summary::placement(&result.affinity, impossible.as_ref());
            let mut warnings =
                conflict::review(&program, &subject, (&incoming, &result), &impossible.unwrap_or_default())?;
            if subject.has_node_name {
                let applied = list(&admission.applied).unwrap_or_default();
                warnings.push(format!(
                    "nodeName skips the scheduler; the kubelet fails the pod if its node is not allowed by {applied}"
                ));
            }
            admission.warnings = within_limits(warnings);
            patch.fields(pod, &incoming, &result).map_err(unwritable)?;
        }
        let annotations = [
            (keys::RULES_ANNOTATION, list(&admission.applied)),
            (keys::PLACEMENT_ANNOTATION, placement),
            (keys::AUDIT_ANNOTATION, list(&admission.audited)),
        ];
        patch.annotations(pod, &annotations).map_err(unwritable)?;
        admission.patch = patch.finish();
        Ok(admission)
    }

    fn program(&self, pod: &Subject, audited: &mut Vec<Source>) -> Result<Program<'_>, Refusal> {
        let mut rules = self.index.candidates(pod);
        rules.retain(|rule| rule.target.check(pod, rule.enforced).is_ok());
        pod.check_resources()?;
        rules.sort_unstable_by(|a, b| a.order(b));
        rules.dedup_by_key(|rule| std::ptr::from_ref(*rule));

        let mut steps = Vec::with_capacity(rules.len());
        for rule in rules {
            if rule.is_audit {
                audited.push(Source::Rule(rule.id.clone()));
            } else {
                steps.push(Step::new(rule, &pod.request, &self.groups)?);
            }
        }
        let (mut exclusions, mut excluders) = (Vec::new(), Vec::new());
        for (group, barred) in self.groups.barred(pod, &steps) {
            let Ok(barred) = barred else { continue };
            audited.extend(barred.audited.map(|_| Source::Group(group.clone())));
            if let Some(exclusion) = barred.exclusive {
                exclusions.push(exclusion);
                excluders.push(Source::Group(group.clone()));
            }
        }
        Ok(Program { steps, exclusions, excluders })
    }
}

fn list(sources: &[Source]) -> Option<String> {
    (!sources.is_empty()).then(|| sources.iter().map(Source::to_string).collect::<Vec<_>>().join(","))
}

fn within_limits(warnings: Vec<String>) -> Vec<String> {
    let mut total = 0;
    // Their text is escaped already, and printable, so this only cuts it.
    let cut = warnings.iter().map(|warning| line(&format!("valet: {warning}"), MAX_WARNING));
    cut.take_while(|warning| {
        total += warning.len();
        total <= MAX_WARNINGS
    })
    .collect()
}
