//! All that decides a pod's admission: the webhook's scope, the namespaces, the rules and the groups.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use valet_api::{Labels, keys};

use super::candidate::apply_defaults;
use super::{Candidate, StoredPod};
use crate::fit::Constraints;
use crate::pods::{Outcome, Pod, Policy, Refusal, Request, Source, Verdict};
use crate::scope::{OutOfScope, Scope};

pub struct Rulebook {
    policy: Policy,
    scope: Scope,
    namespaces: HashMap<String, Labels>,
    /// The keys of groups with `existingLabel`, and their names.
    borrowed_keys: HashMap<String, String>,
    /// Every rule and group, and when its spec was last written.
    pub(super) changed: BTreeMap<Source, Option<Timestamp>>,
}

/// A pod as the API server would store it, as far as valet has a say.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Admitted {
    pub pod: Value,
    pub warnings: Vec<String>,
    pub(super) applied: Vec<Source>,
    audited: Vec<Source>,
    pub(super) patched: bool,
}

impl Admitted {
    pub(super) fn constraints(&self) -> Constraints {
        Constraints::deserialize(&self.pod["spec"]).unwrap_or_default()
    }
}

impl Rulebook {
    /// `objects` are whole rules and groups, valid or not.
    pub fn new<'a>(
        scope: Scope,
        namespaces: HashMap<String, Labels>,
        objects: impl IntoIterator<Item = (&'a Source, &'a Value)>,
    ) -> Self {
        let mut book = Self {
            policy: Policy::default(),
            scope,
            namespaces,
            borrowed_keys: HashMap::new(),
            changed: BTreeMap::new(),
        };
        for (source, object) in objects {
            match source {
                Source::Rule(id) => drop(book.policy.set_rule(id.clone(), &object["spec"])),
                Source::Group(name) => {
                    book.policy.set_group(name, &object["spec"]);
                    let key = object["spec"]["existingLabel"].as_str();
                    book.borrowed_keys.extend(key.map(|key| (key.to_owned(), name.to_string())));
                }
            }
            book.changed.insert(source.clone(), changed_at(object));
        }
        book
    }

    /// `None` if the webhook is called for the namespace.
    pub fn excludes(&self, namespace: &str) -> Option<OutOfScope> {
        self.scope.excludes(namespace, &self.labels_of(namespace))
    }

    /// Whether a rule may want labels of this namespace that are not known.
    pub fn lacks_labels_of(&self, namespace: &str) -> bool {
        self.policy.reads_namespaces() && !self.namespaces.contains_key(namespace)
    }

    pub fn admit(&self, candidate: &Candidate) -> Result<Admitted, Refusal> {
        let mut admitted =
            Admitted { pod: candidate.pod.clone(), warnings: vec![], applied: vec![], audited: vec![], patched: false };
        if self.excludes(&candidate.namespace).is_some() {
            return Ok(admitted);
        }
        // After a webhook's change the API server fills in its defaults again, and if that is a change, calls again.
        for first in [true, false] {
            let admission = self.ask(candidate, &admitted.pod, |pod, request| self.policy.admit(pod, request))??;
            if first {
                admitted.warnings = admission.warnings;
                (admitted.applied, admitted.audited) = (admission.applied, admission.audited);
            }
            let Some(patch) = admission.patch else { break };
            let patch: json_patch::Patch = serde_json::from_str(&patch).map_err(unreadable)?;
            json_patch::patch(&mut admitted.pod, &patch).map_err(unreadable)?;
            admitted.patched = true;
            let before = admitted.pod["spec"].clone();
            if first {
                apply_defaults(&mut admitted.pod["spec"]);
            }
            if admitted.pod["spec"] == before {
                break;
            }
        }
        Ok(admitted)
    }

    /// The rules and groups that select the pod today, whether to apply, to audit or to refuse.
    pub fn selecting(&self, pod: &StoredPod) -> Vec<Source> {
        let candidate = pod.replacement();
        self.admit(&candidate).map(|admitted| [admitted.applied, admitted.audited].concat()).unwrap_or_else(|_| {
            let verdicts = self.verdicts(&candidate).into_iter();
            let selecting = verdicts.filter(|it| !matches!(it.outcome, Outcome::Missed(_) | Outcome::Invalid(_)));
            selecting.map(|verdict| verdict.source).collect()
        })
    }

    /// None for a pod that is out of scope.
    pub(super) fn verdicts(&self, candidate: &Candidate) -> Vec<Verdict> {
        if self.excludes(&candidate.namespace).is_some() {
            return Vec::new();
        }
        self.ask(candidate, &candidate.pod, |pod, request| self.policy.explain(pod, request)).unwrap_or_default()
    }

    /// The group whose pools are told apart by this label or taint.
    pub(super) fn group_of<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        key.strip_prefix(keys::ASSIGNMENT_PREFIX).or_else(|| self.borrowed_keys.get(key).map(String::as_str))
    }

    fn ask<T>(&self, of: &Candidate, pod: &Value, question: impl FnOnce(&Pod, &Request) -> T) -> Result<T, Refusal> {
        let (text, labels) = (pod.to_string(), self.labels_of(&of.namespace));
        let request = Request { namespace: &of.namespace, namespace_labels: &labels, username: &of.username };
        Ok(question(&serde_json::from_str(&text).map_err(unreadable)?, &request))
    }

    fn labels_of(&self, namespace: &str) -> Labels {
        let mut labels = self.namespaces.get(namespace).cloned().unwrap_or_default();
        labels.insert("kubernetes.io/metadata.name".into(), namespace.into());
        labels
    }
}

fn unreadable(error: impl ToString) -> Refusal {
    Refusal::Unreadable { field: "spec".into(), cause: crate::text::line(&error.to_string(), 200) }
}

/// When a stored object's spec was last written, as far as its field managers tell.
fn changed_at(object: &Value) -> Option<Timestamp> {
    let metadata = &object["metadata"];
    let managers = metadata["managedFields"].as_array().into_iter().flatten();
    let edits = managers.filter(|manager| metadata["generation"] != 1 && manager["fieldsV1"]["f:spec"].is_object());
    let times = edits.map(|manager| &manager["time"]).chain([&metadata["creationTimestamp"]]);
    times.filter_map(|time| time.as_str()?.parse().ok()).max()
}
