//! Why a pod is where it is, or why it is nowhere.

use serde::Serialize;

use super::blame::Blame;
use super::fits::{Cause, Exclusion, Survey};
use super::{Candidate, Rulebook, Site, Stage, StoredPod};
use crate::fit::Constraints;
use crate::pods::{Outcome, Source, Verdict};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Explanation {
    /// The node that the pod is bound to.
    pub node: Option<String>,
    /// Why the webhook is not called for the pod's namespace.
    pub out_of_scope: Option<String>,
    /// Why the pod, or one like it, would be refused today.
    pub refused: Option<String>,
    pub warnings: Vec<String>,
    pub rules: Vec<RuleReport>,
    /// The nodes that its labels and taints allow. Room, ports, volumes and other pods are not reckoned with.
    pub fitting: Vec<String>,
    pub excluded: Vec<Exclusion>,
    /// Why no node fits a pod that needs one.
    pub causes: Vec<Cause>,
    /// Why today's rules and pools would not allow its node.
    pub misplaced: Vec<String>,
    /// The changes since its creation that a new pod would profit from.
    pub outdated: Vec<String>,
}

/// What one rule or exclusive pool makes of the pod.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RuleReport {
    pub name: String,
    pub state: RuleState,
    /// What it adds, or why it does not.
    pub details: Vec<String>,
    /// Whether the pod was created before the rule, or before its last change.
    pub newer_than_pod: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum RuleState {
    Applied,
    /// It selects the pod, but was not applied when the pod was created.
    NotApplied,
    /// It was applied when the pod was created, and no longer selects it.
    Outdated,
    /// It was applied when the pod was created, and has been deleted.
    Gone,
    Audited,
    Missed,
    Refuses,
    Invalid,
}

impl Rulebook {
    /// For a pod that is yet to be created.
    pub fn foresee(&self, candidate: &Candidate, sites: &[Site]) -> Explanation {
        let mut explanation = Explanation {
            out_of_scope: self.excludes(&candidate.namespace).map(|why| why.to_string()),
            rules: self.verdicts(candidate).into_iter().map(RuleReport::from).collect(),
            ..Explanation::default()
        };
        match self.admit(candidate) {
            Ok(admitted) => {
                explanation.survey(self, &admitted.constraints(), &Blame::new(self, candidate), sites);
                explanation.warnings = admitted.warnings;
            }
            Err(refusal) => explanation.refused = Some(refusal.to_string()),
        }
        explanation
    }

    /// For a pod that exists, and so keeps what the rules of its day gave it.
    pub fn explain(&self, pod: &StoredPod, sites: &[Site]) -> Explanation {
        let (replacement, recorded) = (pod.replacement(), pod.recorded());
        let mut explanation = Explanation {
            node: pod.node().map(Into::into),
            out_of_scope: self.excludes(&replacement.namespace).map(|why| why.to_string()),
            refused: self.admit(&replacement).err().map(|refusal| refusal.to_string()),
            rules: self.history(pod, &recorded, self.verdicts(&replacement)),
            ..Explanation::default()
        };
        match pod.stage() {
            Stage::Unscheduled => explanation.outdated = self.held(pod, sites),
            Stage::Running(node) if explanation.refused.is_none() => {
                let site = sites.iter().find(|site| site.name == node);
                explanation.misplaced = site.map(|site| self.misplaced(pod, site)).unwrap_or_default();
            }
            _ => {}
        }
        let blame = self.blame(pod, &replacement).looking_back(&recorded);
        explanation.survey(self, &pod.constraints(), &blame, sites);
        if pod.stage() != Stage::Unscheduled {
            explanation.causes.clear();
        }
        explanation
    }

    fn history(&self, pod: &StoredPod, recorded: &[Source], verdicts: Vec<Verdict>) -> Vec<RuleReport> {
        let unjudged = recorded.iter().filter(|source| !verdicts.iter().any(|verdict| verdict.source == **source));
        let mut reports: Vec<_> = unjudged
            .map(|source| RuleReport {
                name: source.to_string(),
                state: if self.changed.contains_key(source) { RuleState::Outdated } else { RuleState::Gone },
                details: Vec::new(),
                newer_than_pod: false,
            })
            .collect();
        for verdict in verdicts {
            let was_applied = recorded.contains(&verdict.source);
            let newer_than_pod = self.changed.get(&verdict.source).is_some_and(|changed| *changed > pod.created());
            let mut report = RuleReport { newer_than_pod, ..verdict.into() };
            match report.state {
                RuleState::Applied if !was_applied => report.state = RuleState::NotApplied,
                RuleState::Missed if was_applied => report.state = RuleState::Outdated,
                _ => {}
            }
            reports.push(report);
        }
        reports
    }
}

impl Explanation {
    fn survey(&mut self, book: &Rulebook, pod: &Constraints, blame: &Blame, sites: &[Site]) {
        let survey = Survey::new(pod, blame, sites);
        (self.fitting, self.excluded, self.causes) = (survey.fitting(), survey.exclusions(), survey.causes(book));
    }
}

impl From<Verdict> for RuleReport {
    fn from(verdict: Verdict) -> Self {
        let (state, details) = match verdict.outcome {
            Outcome::Applies(effect) => (RuleState::Applied, effect.lines),
            Outcome::Audited(effect) => (RuleState::Audited, effect.lines),
            Outcome::Missed(miss) => (RuleState::Missed, vec![miss.to_string()]),
            Outcome::Refuses(refusal) => (RuleState::Refuses, vec![refusal.to_string()]),
            Outcome::Invalid(problems) => (RuleState::Invalid, problems.iter().map(ToString::to_string).collect()),
        };
        Self { name: verdict.source.to_string(), state, details, newer_than_pod: false }
    }
}
