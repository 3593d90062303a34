//! Pods that would fare otherwise if they were created today.

use serde_json::Value;

use super::blame::{Author, Blame, key_of};
use super::{Admitted, Candidate, Rulebook, Site, StoredPod};
use crate::fit::Misfit;
use crate::pods::Source;

/// Constraints that depend on other pods, so that only the scheduler can say which nodes they close.
const BETWEEN_PODS: [&str; 3] = [
    "/affinity/podAffinity/requiredDuringSchedulingIgnoredDuringExecution",
    "/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution",
    "/topologySpreadConstraints",
];

impl Rulebook {
    /// Why today's rules and pools would not let the pod's replacement onto the node. Empty if they would.
    pub fn misplaced(&self, pod: &StoredPod, site: &Site) -> Vec<String> {
        if pod.is_mirror() {
            return Vec::new();
        }
        let replacement = pod.replacement();
        let mut misfits = match self.admit(&replacement) {
            Ok(admitted) => site.misfits(&admitted.constraints()),
            Err(refusal) => return vec![format!("its replacement would be refused: {refusal}")],
        };
        // Taints that only the scheduler heeds do not concern a pod that never met it.
        let unheeded = |misfit: &Misfit| matches!(misfit, Misfit::Taint(taint) if taint.effect != "NoExecute");
        misfits.retain(|misfit| !(unheeded(misfit) && pod.skipped_the_scheduler()));
        if misfits.is_empty() {
            return Vec::new();
        }
        let blame = self.blame(pod, &replacement);
        let blamed = misfits.iter().map(|misfit| (misfit, blame.author(misfit, site)));
        let reasons = blamed.filter(|(misfit, author)| blame.is_valets(misfit, author)).map(|blamed| match blamed {
            (Misfit::Taint(taint), _) => format!("does not tolerate {taint}"),
            (_, group @ Author::Valet(Source::Group(_))) => format!("is in an exclusive pool of {group}"),
            (misfit, author) => format!("fails {misfit}, from {author}"),
        });
        reasons.collect()
    }

    /// How the rules have changed since an unscheduled pod was created, if that is what holds it. Else empty.
    pub fn held(&self, pod: &StoredPod, sites: &[Site]) -> Vec<String> {
        let replacement = pod.replacement();
        let Ok(fresh) = self.admit(&replacement) else { return Vec::new() };
        let (mut changes, recorded) = (self.changes(pod, &fresh), pod.recorded());
        let rules_changed = !changes.is_empty();
        let added = fresh.applied.iter().filter(|source| !recorded.contains(source));
        changes.extend(added.map(|source| format!("it was admitted without {source}")));
        if changes.is_empty() {
            // Times are in whole seconds, so a rule may have been loosened in the second of the pod's creation.
            let as_old = |source: &&Source| self.changed.get(source).is_some_and(|at| *at == pod.created());
            changes.extend(recorded.iter().filter(as_old).map(|source| format!("{source} has changed")));
        }
        let unsure = rules_changed && !pod.origin_is_known();
        if changes.is_empty() || !self.would_fare_better(pod, &fresh, sites, unsure) {
            changes.clear();
        }
        changes
    }

    pub(super) fn blame(&self, pod: &StoredPod, replacement: &Candidate) -> Blame<'_> {
        let mut blame = Blame::new(self, replacement);
        blame.own_is_certain = pod.origin_is_known();
        blame.rules_changed = self.admit(replacement).is_ok_and(|fresh| !self.changes(pod, &fresh).is_empty());
        blame
    }

    /// What has become of the rules that were applied to the pod.
    fn changes(&self, pod: &StoredPod, fresh: &Admitted) -> Vec<String> {
        let recorded = pod.recorded();
        let change = |source: &Source| match self.changed.get(source) {
            None => Some(format!("{source} is gone")),
            Some(_) if !fresh.applied.contains(source) => Some(format!("{source} no longer applies")),
            Some(changed) => (*changed > pod.created()).then(|| format!("{source} has changed")),
        };
        let changes: Vec<_> = recorded.iter().filter_map(change).collect();
        // A namespace's labels have no date. But a second pass of the same rules changes nothing.
        let differs = || self.admit(&pod.resubmitted()).is_ok_and(|again| again.patched && again.applied == recorded);
        if changes.is_empty() && !recorded.is_empty() && differs() {
            let names: Vec<_> = recorded.iter().map(Source::to_string).collect();
            return vec![format!("{} would now give it something else", names.join(", "))];
        }
        changes
    }

    /// `unsure`: the old rules' clauses cannot be told from the pod's own, so that `fresh` still has them.
    fn would_fare_better(&self, pod: &StoredPod, fresh: &Admitted, sites: &[Site], unsure: bool) -> bool {
        let (then, now) = (&pod.pod["spec"], &fresh.pod["spec"]);
        let (stored, fresh) = (pod.constraints(), fresh.constraints());
        // A DaemonSet's pod is for one node, whatever its template would allow.
        let is_elsewhere = |misfits: &[Misfit]| misfits.iter().any(|misfit| key_of(misfit) == Some("metadata.name"));
        let nodes = sites.iter().map(|site| (site, site.misfits(&stored)));
        let nodes: Vec<_> = nodes.filter(|(_, misfits)| !is_elsewhere(misfits)).collect();
        let stuck = nodes.iter().all(|(_, misfits)| !misfits.is_empty());
        if !stuck
            && (then["schedulerName"] != now["schedulerName"] || BETWEEN_PODS.iter().any(|at| drops(then, now, at)))
        {
            return true;
        }
        if stuck && unsure {
            return true;
        }
        let blame = self.blame(pod, &pod.replacement());
        nodes.iter().any(|(site, before)| {
            let after = site.misfits(&fresh);
            // Even if the new rule finds no node yet, the old one will keep the pod from those that it gets.
            let only_valets = || after.iter().all(|misfit| blame.is_valets(misfit, &blame.author(misfit, site)));
            before.iter().any(|misfit| !after.contains(misfit)) && (after.is_empty() || stuck && only_valets())
        })
    }
}

/// Whether the list had a binding entry then that it has not now. The API server rewrites their label selectors.
fn drops(then: &Value, now: &Value, list: &str) -> bool {
    let keys = |spec: &Value| -> Vec<Value> {
        let entries = spec.pointer(list).and_then(Value::as_array).into_iter().flatten();
        let binding = entries.filter(|entry| entry["whenUnsatisfiable"] != "ScheduleAnyway");
        binding.map(|entry| [entry["topologyKey"].clone(), entry["maxSkew"].clone()].into_iter().collect()).collect()
    };
    let (then, now) = (keys(then), keys(now));
    then.len() > now.len() || then.iter().any(|key| !now.contains(key))
}
