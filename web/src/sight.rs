//! A snapshot, as far as one viewer may see it. Every page reads through this.
//!
//! Names of nodes, pools, taints and rules often name their tenants. So a viewer without rights on the cluster's own
//! objects gets only the pools that its pods belong in, the rules that select them, and counts.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;

use valet_api::v1alpha1::PodMove;
use valet_planner::catalog::{RuleId, Source};
use valet_planner::cluster::Pod;
use valet_planner::drift::{Attribution, Drift, Violation};
use valet_planner::k8s::Operator;
use valet_planner::report::{self, Cause, OccupantRow, PodRow, PodState, RuleRow, WorkloadRow};
use valet_planner::scheduler::FilterFailure;

use crate::follower::Outages;
use crate::parts::{Badge, Filters, Finding, Link, Pager, Sentence, Time, cut};
use crate::{links, snapshot::Snapshot, viewer::Viewer};

pub struct Sight<'a> {
    pub snapshot: &'a Snapshot,
    pub viewer: &'a Viewer,
    pub path: &'a str,
    pub filters: &'a Filters,
    pub outages: Outages,
    selected: OnceCell<HashMap<Source, usize>>,
}

impl<'a> Sight<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        viewer: &'a Viewer,
        path: &'a str,
        filters: &'a Filters,
        outages: Outages,
    ) -> Self {
        Self { snapshot, viewer, path, filters, outages, selected: OnceCell::new() }
    }

    pub fn pager(&self, total: usize) -> Pager {
        Pager::new(self.path, self.filters, total)
    }

    pub fn workloads(&self) -> impl Iterator<Item = &'a WorkloadRow> + use<'a> {
        let viewer = self.viewer;
        self.snapshot.inventory.workloads.iter().filter(|row| viewer.sees_pods_in(&row.workload.namespace))
    }

    pub fn pods(&self) -> impl Iterator<Item = &'a PodRow> + use<'a> {
        self.workloads().flat_map(|workload| &workload.pods)
    }

    /// Of these pods. A misplaced pod may be on another's pool.
    pub fn occupants_among(&self, pods: impl Iterator<Item = &'a PodRow>) -> Vec<OccupantRow> {
        let known = pods.filter(|row| self.viewer.cluster || matches!(row.state, PodState::Placed | PodState::Pending));
        let state = &self.snapshot.state;
        report::occupants(&state.catalog, &state.nodes, known.map(|row| &*row.pod))
    }

    pub fn occupants(&self) -> Cow<'a, [OccupantRow]> {
        match self.viewer.everywhere.pods && self.viewer.cluster {
            true => Cow::Borrowed(&self.snapshot.occupants),
            false => Cow::Owned(self.occupants_among(self.pods())),
        }
    }

    /// The rules and groups that select some pod of the viewer's, with the number of those that run.
    fn selected(&self) -> &HashMap<Source, usize> {
        self.selected.get_or_init(|| {
            let mut counts = HashMap::new();
            for pods in self.workloads().flat_map(|it| it.pods.chunk_by(|a, b| a.sources == b.sources)) {
                let running = pods.iter().filter(|pod| pod.state != PodState::Pending).count();
                pods[0].sources.iter().for_each(|source| *counts.entry(source.clone()).or_default() += running);
            }
            counts
        })
    }

    pub fn sees(&self, source: &Source) -> bool {
        let may_list = match source {
            Source::Rule(id) if let Some(namespace) = id.namespace() => self.viewer.sees_rules_in(namespace),
            _ => self.viewer.cluster,
        };
        self.snapshot.state.catalog.contains(source) && (may_list || self.selected().contains_key(source))
    }

    pub fn rules(&self) -> impl Iterator<Item = &'a RuleRow> {
        self.snapshot.inventory.rules.iter().filter(|rule| self.sees(&rule.name))
    }

    /// Those under way.
    pub fn pod_moves(&self) -> impl Iterator<Item = &'a PodMove> + use<'a> {
        let policies = if self.viewer.sees_policies() { &self.snapshot.policies[..] } else { &[] };
        policies.iter().flat_map(|policy| &policy.status.active_moves)
    }

    pub fn running_under(&self, rule: &RuleRow) -> usize {
        if self.viewer.everywhere.pods { rule.pods } else { self.selected().get(&rule.name).copied().unwrap_or(0) }
    }

    /// Its selector for namespaces, its faults and its last match may all tell of other namespaces.
    pub fn sees_all_of(&self, rule: &RuleRow) -> bool {
        rule.namespace.is_some() || self.viewer.cluster
    }

    pub fn source(&self, source: &Source) -> Link {
        if self.sees(source) { links::source(source) } else { Link::plain(&source.to_string()) }
    }

    /// The pod itself names its node, so whoever sees the pod knows that.
    pub fn node_of(&self, pod: &Pod) -> Link {
        match pod.node.as_deref() {
            Some(name) if self.viewer.cluster => links::node(name),
            name => Link::plain(name.unwrap_or_default()),
        }
    }

    /// The planner's words, with a link for each rule, group, pool and policy. A `par/` is in `namespace`.
    pub fn sentence(&self, text: &str, namespace: &str) -> Sentence {
        let link = |word: &str| match word.split_once('/')? {
            ("pep", name) => Some(links::policy(name)).filter(|_| self.viewer.sees_policies()),
            ("nag", name) => Some(self.source(&Source::Group(name.into()))),
            ("cpar", name) => Some(self.source(&Source::Rule(RuleId::new(None, name)))),
            ("par", name) => Some(self.source(&Source::Rule(RuleId::new(Some(namespace), name)))),
            (group, pool) => {
                let row = self.snapshot.groups.iter().find(|it| it.name == group && self.viewer.cluster)?;
                row.pools.iter().any(|it| it.name == pool).then(|| links::whole_pool(group, pool))
            }
        };
        let (text, mut parts, mut plain) = (cut(text), Vec::new(), String::new());
        for piece in text.split_inclusive(' ') {
            let word = piece.trim_end_matches([' ', ',', ';', ':']);
            match link(word) {
                Some(link) => parts.extend([
                    Link { href: None, text: std::mem::replace(&mut plain, piece[word.len()..].into()) },
                    link,
                ]),
                None => plain += piece,
            }
        }
        parts.push(Link { href: None, text: plain });
        Sentence(parts)
    }

    /// Of an object that the viewer may see all of.
    pub fn finding(&self, finding: &valet_planner::Finding, namespace: &str) -> Finding {
        let (badge, message) = (Badge::of(finding), self.sentence(&finding.message, namespace));
        let next = Some(self.sentence(&finding.next, namespace));
        Finding { next, until: finding.until.map(Time), ..Finding::new(badge, vec![message]) }
    }

    /// A taint or a NotIn names the pools of others. That holds also once their group has changed or gone.
    pub fn failure(&self, failure: &FilterFailure, from: &Attribution) -> String {
        let is_not_in = failure.requirement().is_some_and(|it| it.operator == Operator::NotIn);
        let is_on_a_pool = failure.key().is_some_and(|key| self.snapshot.state.catalog.group_of_key(key).is_some());
        match from {
            _ if self.viewer.cluster => failure.to_string(),
            _ if failure.is_taint() => "a taint that it does not tolerate".into(),
            Attribution::Valet(Source::Group(_)) => "an exclusive pool".into(),
            Attribution::Pod if !is_on_a_pool => failure.to_string(),
            _ if is_not_in => "its node affinity against some pools".into(),
            _ => failure.to_string(),
        }
    }

    /// `text` tells of the failure.
    fn with_failure(&self, text: &impl ToString, failure: &FilterFailure, from: &Attribution) -> String {
        text.to_string().replace(&failure.to_string(), &self.failure(failure, from))
    }

    pub fn cause(&self, cause: &Cause, namespace: &str) -> Finding {
        let message = match cause {
            Cause::Taint(_) if !self.viewer.cluster => {
                "nodes that would do have a taint that the pod does not tolerate".into()
            }
            Cause::NoNodeMatches { failure, from } | Cause::ClosestNodesFail { failure, from } => {
                self.with_failure(cause, failure, from)
            }
            _ => cause.to_string(),
        };
        self.finding(&valet_planner::Finding { message, ..cause.finding() }, namespace)
    }

    /// A line for each reason.
    pub fn drift(&self, drift: &Drift, namespace: &str) -> Vec<Sentence> {
        let lines = match drift {
            Drift::Misplaced(violations) => Vec::from_iter(violations.iter().map(|violation| match violation {
                Violation::PoolTaint(_) if !self.viewer.cluster => {
                    "it does not tolerate the taint of its node's pool".into()
                }
                Violation::Unmet { failure, from } => format!("it {}", self.with_failure(violation, failure, from)),
                _ => format!("it {violation}"),
            })),
            Drift::OffSplit(_) | Drift::FallsBack(_) => {
                drift.reasons().iter().map(|reason| format!("it {reason}")).collect()
            }
            _ => drift.reasons(),
        };
        lines.iter().take(4).map(|line| self.sentence(line, namespace)).collect()
    }
}
