//! A pod in the cluster, and what it was before admission.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use valet_api::keys;

use super::candidate::{Candidate, apply_defaults, tolerate_as_a_daemon};
use crate::fit::Constraints;
use crate::pods::{DAEMON_SET_CONTROLLER, NODE_USER_PREFIX, RuleId, Source};

const SCHEDULING: [&str; 5] = ["nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName"];

/// The scheduling fields that a workload's template gives its pods.
#[derive(Clone, Debug, Default)]
pub struct Origin(Map<String, Value>);

impl Origin {
    /// From a pod's or a template's `spec`.
    pub fn of(spec: &Value) -> Self {
        Self(SCHEDULING.iter().filter_map(|&field| Some((field.into(), spec.get(field)?.clone()))).collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage<'a> {
    Unscheduled,
    /// Bound to this node, whether or not its containers have started.
    Running(&'a str),
    /// Finished, or being deleted.
    Over,
}

/// A pod as the API server returns it.
#[derive(Clone, Copy, Debug)]
pub struct StoredPod<'a> {
    pub(super) pod: &'a Value,
    template: Option<&'a Origin>,
}

impl<'a> StoredPod<'a> {
    /// `template` is its owner's, where that can be had.
    pub fn new(pod: &'a Value, template: Option<&'a Origin>) -> Self {
        Self { pod, template }
    }

    pub fn stage(&self) -> Stage<'a> {
        let finished = matches!(self.pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        if finished || !self.pod["metadata"]["deletionTimestamp"].is_null() {
            return Stage::Over;
        }
        self.node().map_or(Stage::Unscheduled, Stage::Running)
    }

    /// The reference to an object's controlling owner.
    pub fn controller_of(object: &Value) -> Option<&Value> {
        object["metadata"]["ownerReferences"].as_array()?.iter().find(|owner| owner["controller"] == true)
    }

    pub(super) fn node(&self) -> Option<&'a str> {
        self.pod["spec"]["nodeName"].as_str().filter(|name| !name.is_empty())
    }

    pub(super) fn created(&self) -> Option<Timestamp> {
        self.pod["metadata"]["creationTimestamp"].as_str()?.parse().ok()
    }

    pub(super) fn constraints(&self) -> Constraints {
        Constraints::deserialize(&self.pod["spec"]).unwrap_or_default()
    }

    /// What applied when it was created.
    pub(super) fn recorded(&self) -> Vec<Source> {
        let sources = self.annotation(keys::RULES_ANNOTATION).unwrap_or_default().split(',');
        let sources = sources.filter_map(|source| match source.split_once('/')? {
            ("cpar", name) => Some(Source::Rule(RuleId::new(None, name))),
            ("par", name) => Some(Source::Rule(RuleId::new(Some(self.namespace()), name))),
            ("nag", name) => Some(Source::Group(name.into())),
            _ => None,
        });
        sources.collect()
    }

    pub(super) fn is_mirror(&self) -> bool {
        self.annotation("kubernetes.io/config.mirror").is_some() && self.is_owned_by("v1", "Node")
    }

    /// The scheduler's binding has no field manager, so a nodeName that has one was there from the start.
    pub(super) fn skipped_the_scheduler(&self) -> bool {
        self.is_mirror() || self.was_given("nodeName") == Some(true)
    }

    /// The pod as it is, sent through admission once more.
    pub(super) fn resubmitted(&self) -> Candidate {
        let (metadata, spec) = (&self.pod["metadata"], self.pod["spec"].as_object());
        let metadata = ["labels", "annotations", "ownerReferences"].map(|field| (field, metadata[field].clone()));
        let mut spec = spec.cloned().unwrap_or_default();
        if !self.skipped_the_scheduler() {
            spec.remove("nodeName");
        }
        // Who created it is not stored; its owner is the best evidence.
        let username = match self.node() {
            Some(node) if self.is_mirror() => format!("{NODE_USER_PREFIX}{node}"),
            _ if self.is_owned_by("apps/v1", "DaemonSet") => DAEMON_SET_CONTROLLER.into(),
            _ => String::new(),
        };
        let pod = json!({"metadata": Value::from_iter(metadata), "spec": spec});
        Candidate { pod, namespace: self.namespace().into(), username }
    }

    /// The pod that would take its place: without what rules gave it, as far as that can be told.
    pub(super) fn replacement(&self) -> Candidate {
        let mut candidate = self.resubmitted();
        let Value::Object(spec) = &mut candidate.pod["spec"] else { return candidate };
        if self.annotation(keys::RULES_ANNOTATION).is_none() {
            return candidate;
        }
        match self.origin() {
            Some(origin) => {
                spec.retain(|field, _| !SCHEDULING.contains(&field.as_str()));
                spec.extend(origin.0);
            }
            // Field managers are recorded before admission, so what has none was added there.
            None => {
                spec.retain(|field, _| !SCHEDULING.contains(&field.as_str()) || self.was_given(field) != Some(false))
            }
        }
        if self.is_owned_by("apps/v1", "DaemonSet") {
            tolerate_as_a_daemon(&mut candidate.pod["spec"]);
        }
        apply_defaults(&mut candidate.pod["spec"]);
        candidate
    }

    /// Whether [`Self::replacement`] is sure to be free of the node constraints that rules added.
    pub(super) fn origin_is_known(&self) -> bool {
        self.annotation(keys::RULES_ANNOTATION).is_none()
            || self.origin().is_some()
            || ["nodeSelector", "affinity"].iter().all(|field| self.was_given(field) == Some(false))
    }

    fn origin(&self) -> Option<Origin> {
        self.template.cloned().or_else(|| {
            let applied = self.annotation("kubectl.kubernetes.io/last-applied-configuration")?;
            let applied = serde_json::from_str::<Value>(applied).ok().filter(|applied| applied["kind"] == "Pod")?;
            Some(Origin::of(&applied["spec"]))
        })
    }

    /// Whether a client wrote this field of the spec. `None` if the record is missing.
    fn was_given(&self, field: &str) -> Option<bool> {
        let managers = self.pod["metadata"]["managedFields"].as_array()?.iter();
        let specs: Vec<_> = managers.filter_map(|manager| manager["fieldsV1"]["f:spec"].as_object()).collect();
        (!specs.is_empty()).then(|| specs.iter().any(|spec| spec.contains_key(&format!("f:{field}"))))
    }

    fn namespace(&self) -> &'a str {
        self.pod["metadata"]["namespace"].as_str().unwrap_or_default()
    }

    fn annotation(&self, key: &str) -> Option<&'a str> {
        self.pod["metadata"]["annotations"][key].as_str()
    }

    fn is_owned_by(&self, api_version: &str, kind: &str) -> bool {
        Self::controller_of(self.pod).is_some_and(|owner| owner["apiVersion"] == api_version && owner["kind"] == kind)
    }
}
