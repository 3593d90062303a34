//! Why some of a workload's pods are Pending or misplaced: a finding for each reason, with its count.

use valet_manifests::count;
use valet_planner::report::{PodRow, PodState, WorkloadRow};

use crate::links;
use crate::parts::{Badge, Finding, Link, Sentence, Tone};
use crate::sight::Sight;

/// The pods of any further reason are counted together.
const MOST_REASONS: usize = 12;
const MOST_CAUSES: usize = 3;

/// Pending first, and then the commonest.
pub fn of(sight: &Sight, row: &WorkloadRow, is_named: bool) -> Vec<Finding> {
    let (mut reasons, mut others) = (Vec::<(&PodRow, usize)>::new(), 0);
    for pod in row.pods.iter().filter(|pod| pod.state <= PodState::Misplaced) {
        let is_like =
            |other: &PodRow| (other.state, &other.causes, &other.drifted) == (pod.state, &pod.causes, &pod.drifted);
        match reasons.iter().position(|(first, _)| is_like(first)) {
            Some(known) => reasons[known].1 += 1,
            None if reasons.len() < MOST_REASONS => reasons.push((pod, 1)),
            None => others += 1,
        }
    }
    reasons.sort_by_key(|(first, pods)| (first.state, std::cmp::Reverse(*pods)));
    let namespace = &row.workload.namespace;
    let finding = |(first, pods): (&PodRow, usize)| {
        let pods = links::pod(namespace, &first.pod.name).named(&count(pods, "pod"));
        let named =
            [Link::plain(" of "), links::workload(&row.workload), Link::plain(" in "), links::namespace(namespace)];
        let subject = match &*row.workload.kind {
            "Pod" => named[1..].to_vec(),
            _ => [pods].into_iter().chain(named.into_iter().filter(|_| is_named)).collect(),
        };
        of_pod(sight, first).about(Sentence(subject))
    };
    let rest = (others > 0).then(|| Finding::plain(Tone::Caution, "More", &format!("{others} have other reasons")));
    reasons.into_iter().map(finding).chain(rest).collect()
}

fn of_pod(sight: &Sight, row: &PodRow) -> Finding {
    let namespace = &row.pod.class.namespace;
    let causes = row.causes.iter().flat_map(|causes| causes.iter().take(MOST_CAUSES));
    let mut parts = Vec::from_iter(causes.map(|cause| sight.cause(cause, namespace)));
    if let Some((drift, prospect)) = row.drifted.as_deref() {
        let mut finding = sight.finding(&prospect.finding(), namespace);
        finding.lines.splice(..0, sight.drift(drift, namespace));
        parts.push(finding);
    }
    let badge = Badge::of_pod(row.state);
    let Some(gravest) = parts.iter().min_by_key(|part| part.badge.tone) else {
        return Finding::plain(Tone::Busy, &badge.text, "the scheduler has not placed it yet");
    };
    let (badge, next, until) = (Badge { tone: gravest.badge.tone, ..badge }, gravest.next.clone(), gravest.until);
    Finding { next, until, ..Finding::new(badge, parts.into_iter().flat_map(|part| part.lines).collect()) }
}
