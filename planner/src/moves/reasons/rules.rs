//! Rules: a pod is not where today's rules, pools and splits would put it.

use std::ops::Range;

use valet_api::v1alpha1::MoveReason;

use crate::cluster::Pod;
use crate::moves::blocker::Blocker;
use crate::moves::planner::{Candidate, Planner};
use crate::moves::policy::Policy;

impl Planner<'_, '_> {
    pub(in crate::moves) fn find_misplaced(&mut self, wanted: &dyn Fn(&Pod) -> bool) {
        let namespaces = self.workloads.all.chunk_by(|a, b| a.namespace == b.namespace).map(<[_]>::len);
        let mut first = 0;
        for count in Vec::from_iter(namespaces) {
            self.survey(first..first + count, wanted);
            first += count;
        }
        self.keep_largest();
    }

    /// Sorts the pods of one namespace's workloads into the well placed, the blocked, the waiting and the due.
    fn survey(&mut self, workloads: Range<usize>, wanted: &dyn Fn(&Pod) -> bool) {
        let all = &self.workloads.all;
        let labels = self.checker.view.cluster.namespaces.labels_of(all[workloads.start].namespace);
        let decides = |policy: &Policy| policy.moves_for(MoveReason::Rules) && policy.selects_namespace(&labels);
        let runs = Vec::from_iter((0..self.runs.len()).filter(|&run| decides(self.runs[run].policy)));
        let pods =
            workloads.flat_map(|at| all[at].pods.iter().map(move |&pod| (at, pod))).filter(|(_, pod)| wanted(pod));
        let decider = |pod: &Pod| runs.iter().copied().find(|&run| self.runs[run].policy.selects_pod(pod));
        let pods = Vec::from_iter(pods.filter_map(|(workload, pod)| Some((decider(pod)?, workload, pod))));
        // Once for judging the pods, and once more for checking them.
        let (count, mut misplaced) = (pods.len(), Vec::new());
        let allowance = self.checker.allowance(count);
        for (run, workload, pod) in pods {
            if pod.class.is_stripped || self.checker.has_spent(&allowance) {
                self.runs[run].tally.block(pod, &Blocker::NotJudged);
            } else if self.checker.drift(pod).is_some() {
                self.runs[run].tally.misplaced += 1;
                let since = self.memory.causes.note(pod.uid, self.now);
                misplaced.push((run, Candidate { workload, pod, since, planned: None }));
            }
        }
        let allowance = self.checker.allowance(count);
        for (run, candidate) in misplaced {
            match self.checker.has_spent(&allowance) {
                true => self.runs[run].tally.block(candidate.pod, &Blocker::NotJudged),
                false => drop(self.offer(run, candidate)),
            }
        }
    }
}
