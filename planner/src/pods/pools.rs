//! Groups as pods see them: the keys of their labels, and their closed assignments.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use valet_api::{Access, GroupSpec, keys};

use super::step::Step;
use super::target::Miss;
use super::view::Subject;
use crate::names;
use crate::requirement::{Operator, Requirement};

#[derive(Clone, Debug, Default)]
pub(super) struct Groups {
    existing_labels: HashMap<String, String>,
    /// Only the groups with an exclusive or audited assignment, which every review has to look at.
    closed: BTreeMap<Arc<str>, Closed>,
}

#[derive(Clone, Debug)]
pub(super) struct Closed {
    key: String,
    exclusive: Vec<String>,
    audited: Vec<String>,
    daemon_set_namespaces: Vec<String>,
}

/// The assignments of one group that a pod is, or would be, kept out of: a NotIn on the group's key.
pub(super) struct Barred {
    pub exclusive: Option<Requirement>,
    pub audited: Option<Requirement>,
}

impl Groups {
    /// Takes an invalid group too. A name or a key that cannot be a label is on no node, and would get every pod refused.
    pub fn set(&mut self, name: &str, spec: &GroupSpec) {
        self.remove(name);
        let key = spec.key(name);
        if !names::is_label_key(&key) {
            return;
        }
        if spec.existing_label.is_some() {
            self.existing_labels.insert(name.to_owned(), key.clone());
        }
        let with = |access| -> Vec<String> {
            let mut seen = HashSet::new();
            let names = spec.all_assignments().filter(|pool| pool.access == access).map(|pool| &pool.name);
            names.filter(|name| names::is_name(name) && seen.insert(*name)).cloned().collect()
        };
        let (exclusive, audited) = (with(Access::Exclusive), with(Access::Audit));
        if !(exclusive.is_empty() && audited.is_empty()) {
            let daemon_set_namespaces = spec.daemon_set_namespaces.clone();
            self.closed.insert(name.into(), Closed { key, exclusive, audited, daemon_set_namespaces });
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.existing_labels.remove(name);
        self.closed.remove(name);
    }

    /// A group that does not exist yet has the usual key, so that pods which require it wait for it.
    pub fn key(&self, group: &str) -> String {
        self.existing_labels.get(group).cloned().unwrap_or_else(|| keys::assignment_key(group))
    }

    /// For each group with closed assignments, by name: those that `steps` do not let the pod into.
    pub fn barred<'a>(
        &'a self,
        pod: &'a Subject,
        steps: &'a [Step],
    ) -> impl Iterator<Item = (&'a Arc<str>, Result<Barred, Miss>)> {
        self.closed.iter().map(|(name, group)| (name, group.barred(name, pod, steps)))
    }
}

impl Closed {
    fn barred(&self, name: &str, pod: &Subject, steps: &[Step]) -> Result<Barred, Miss> {
        if pod.is_mirror {
            return Err(Miss::MirrorPod);
        }
        if pod.is_daemon && self.daemon_set_namespaces.iter().any(|open| open == "*" || open == pod.request.namespace) {
            return Err(Miss::DaemonSetNamespace);
        }
        let granted: HashSet<_> = steps.iter().flat_map(|step| step.grants(name)).collect();
        let not_in = |closed: &[String]| {
            let barred: Vec<_> = closed.iter().filter(|pool| !granted.contains(pool)).cloned().collect();
            (!barred.is_empty()).then(|| Requirement::new(&self.key, Operator::NotIn, barred))
        };
        match (not_in(&self.exclusive), not_in(&self.audited)) {
            (None, None) => Err(Miss::Granted),
            (exclusive, audited) => Ok(Barred { exclusive, audited }),
        }
    }
}
