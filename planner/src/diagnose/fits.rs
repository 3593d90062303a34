//! Which nodes a pod fits, and if none, why.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::blame::{Author, Blame};
use super::{Rulebook, Site};
use crate::fit::{Constraints, Misfit};
use crate::pods::Source;
use crate::requirement::{Operator, Requirement, Term};

/// The nodes that one clause or taint keeps the pod off.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exclusion {
    pub by: String,
    /// Whose clause or taint it is.
    pub from: String,
    pub nodes: Vec<String>,
}

/// A reason why no node fits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Cause {
    pub kind: CauseKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum CauseKind {
    NoNodes,
    EmptyPool,
    /// The nodeSelector or the required node affinity.
    Affinity,
    ExclusivePool,
    Taint,
    /// Only until the controller has opened a node.
    PackLeft,
}

type Obstacle = (Misfit, Author);

/// Every node, with all that keeps the pod off it.
pub(super) struct Survey<'a> {
    pod: &'a Constraints,
    nodes: Vec<(&'a Site, Vec<Obstacle>)>,
}

impl<'a> Survey<'a> {
    pub fn new(pod: &'a Constraints, blame: &Blame, sites: &'a [Site]) -> Self {
        let obstacles = |site| {
            let blamed = Site::misfits(site, pod).into_iter().map(|misfit| (blame.author(&misfit, site), misfit));
            blamed.map(|(author, misfit)| (misfit, author)).collect::<BTreeSet<_>>().into_iter().collect()
        };
        Self { pod, nodes: sites.iter().map(|site| (site, obstacles(site))).collect() }
    }

    pub fn fitting(&self) -> Vec<String> {
        self.nodes.iter().filter(|(_, obstacles)| obstacles.is_empty()).map(|(site, _)| site.name.clone()).collect()
    }

    /// The widest first. A node is listed under everything that excludes it.
    pub fn exclusions(&self) -> Vec<Exclusion> {
        let mut by_obstacle = BTreeMap::<_, Vec<_>>::new();
        for (site, obstacles) in &self.nodes {
            obstacles.iter().for_each(|obstacle| by_obstacle.entry(obstacle).or_default().push(site.name.clone()));
        }
        let exclusions = by_obstacle.into_iter();
        let mut exclusions: Vec<_> = exclusions
            .map(|((misfit, author), nodes)| Exclusion { by: misfit.to_string(), from: author.to_string(), nodes })
            .collect();
        exclusions.sort_by_key(|exclusion| std::cmp::Reverse(exclusion.nodes.len()));
        exclusions
    }

    /// What stands between the pod and the nodes that come closest to what it asks for. Empty if a node fits.
    pub fn causes(&self, book: &Rulebook) -> Vec<Cause> {
        let unmet = |obstacles: &[Obstacle]| obstacles.iter().filter(|obstacle| is_demand(obstacle)).count();
        let Some(fewest) = self.nodes.iter().map(|(_, obstacles)| unmet(obstacles)).min() else {
            return vec![Cause { kind: CauseKind::NoNodes, message: "the cluster has no node".into() }];
        };
        if self.nodes.iter().any(|(_, obstacles)| obstacles.is_empty()) {
            return Vec::new();
        }
        if self.nodes.iter().any(|(_, obstacles)| obstacles.iter().all(|(_, author)| *author == Author::PackLeft)) {
            let message = "PackLeft has closed the nodes that would do; the controller opens one that has room".into();
            return vec![Cause { kind: CauseKind::PackLeft, message }];
        }
        let closest = self.nodes.iter().filter(|(_, obstacles)| unmet(obstacles) == fewest);
        // While no node meets the pod's demands, the doors that are closed to it do not matter.
        let mut found: BTreeSet<_> = closest
            .flat_map(|(_, all)| all)
            .filter(|it| it.1 != Author::PackLeft && (fewest == 0 || is_demand(it)))
            .collect();
        if found.iter().any(|obstacle| is_demand(obstacle) && self.excludes_all(&obstacle.0)) {
            found.retain(|obstacle| self.excludes_all(&obstacle.0));
        }
        let causes: BTreeSet<_> = found.into_iter().map(|obstacle| self.cause(book, obstacle)).collect();
        causes.into_iter().collect()
    }

    fn excludes_all(&self, misfit: &Misfit) -> bool {
        self.nodes.iter().all(|(_, obstacles)| obstacles.iter().any(|(found, _)| found == misfit))
    }

    fn cause(&self, book: &Rulebook, (misfit, author): &Obstacle) -> Cause {
        let (kind, message) = match (misfit, author, self.empty_pool(book, misfit)) {
            (Misfit::Taint(taint), ..) => (
                CauseKind::Taint,
                format!("nodes that would do have the taint {taint}, which the pod does not tolerate"),
            ),
            (_, Author::Valet(Source::Group(_)), _) => (
                CauseKind::ExclusivePool,
                format!(
                    "nodes that would do are in an exclusive pool of {author}, and no cluster rule lets the pod in"
                ),
            ),
            (.., Some(pool)) => (CauseKind::EmptyPool, format!("{author} requires the pool {pool}, which has no node")),
            (Misfit::EmptyTerm, ..) => (CauseKind::Affinity, format!("{author} has {misfit}, which matches no node")),
            _ if self.excludes_all(misfit) => (CauseKind::Affinity, format!("no node matches {misfit}, from {author}")),
            _ => (CauseKind::Affinity, format!("the closest nodes fail {misfit}, from {author}")),
        };
        Cause { kind, message }
    }

    /// The pool that a clause asks for, if it is one and has no member.
    fn empty_pool(&self, book: &Rulebook, misfit: &Misfit) -> Option<String> {
        let wanted = match misfit {
            Misfit::NodeSelector { key, value } => Requirement::equals(key, value),
            Misfit::Affinity { clause, .. } => {
                self.pod.terms.iter().flat_map(Term::requirements).find(|wanted| wanted.to_string() == *clause)?.clone()
            }
            _ => return None,
        };
        let group = book.group_of(&wanted.key)?;
        let pool = match wanted.operator {
            Operator::In => format!("{group}/{}", wanted.values.join(",")),
            Operator::Exists => format!("{group}/*"),
            _ => return None,
        };
        self.nodes.iter().all(|(site, _)| !wanted.matches(&site.labels)).then_some(pool)
    }
}

/// Something that the pod asks of a node, as opposed to a door that is closed to it.
fn is_demand((misfit, author): &Obstacle) -> bool {
    !matches!(misfit, Misfit::Taint(_)) && !matches!(author, Author::Valet(Source::Group(_)))
}
