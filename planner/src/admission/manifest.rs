//! The pod that a manifest would make, with what its controller and the API server add before the webhook sees it.

use serde::Deserialize;
use serde_json::{Value, json};
use valet_api::Labels;

use crate::catalog::DAEMON_SET_CONTROLLER;
use crate::k8s::controllers::{DAEMON_TAINTS, controller_labels, owner_of_pods};
use crate::k8s::{DEFAULT_SCHEDULER, DEFAULT_SECONDS, NODE_TAINT_PREFIX, OUTAGES};
use crate::{Problem, text};

/// A pod that is about to be created.
#[derive(Clone, Debug)]
pub struct PodManifest {
    /// Its `metadata` and `spec` are objects.
    pub(super) pod: Value,
    pub(crate) namespace: String,
    pub(super) username: String,
}

/// The kinds that make pods: API group, kind, and where the pod is.
const WORKLOADS: [(&str, &str, &str); 8] = [
    ("", "Pod", ""),
    ("", "ReplicationController", "/spec/template"),
    ("apps", "Deployment", "/spec/template"),
    ("apps", "ReplicaSet", "/spec/template"),
    ("apps", "StatefulSet", "/spec/template"),
    ("apps", "DaemonSet", "/spec/template"),
    ("batch", "Job", "/spec/template"),
    ("batch", "CronJob", "/spec/jobTemplate/spec/template"),
];

/// Where an object keeps its pod, as a JSON pointer. `None` for kinds that make no pods.
///
/// A workload whose type is miswritten is a problem, so that it is not mistaken for one that no rule touches.
pub fn template_pointer(api_version: &str, kind: &str) -> Result<Option<&'static str>, Problem> {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    let problem = |field: &str, message| Err(Problem { field: field.into(), message });
    match WORKLOADS.iter().find(|(_, known, _)| known.eq_ignore_ascii_case(kind)) {
        Some(&(home, known, pointer)) if (home, known) == (group, kind) => Ok(Some(pointer)),
        // Custom kinds may have any name, and their groups have a dot.
        _ if group.contains('.') || api_version.is_empty() || kind.is_empty() => Ok(None),
        Some(&(home, known, _)) if known == kind => {
            problem("apiVersion", format!("a {kind} needs {}", format!("{home}/v1").trim_start_matches('/')))
        }
        Some((_, known, _)) => problem("kind", format!("unknown kind; did you mean {known}?")),
        None if matches!(group, "apps" | "batch") && kind != "ControllerRevision" => {
            let known: Vec<_> =
                WORKLOADS.iter().filter(|(home, ..)| *home == group).map(|(_, kind, _)| *kind).collect();
            problem("kind", format!("{} is not one of {}", text::quoted(kind), known.join(", ")))
        }
        None => Ok(None),
    }
}

/// How many pods a workload with this `spec` runs at once. `None` for a DaemonSet, which makes one for each node.
pub(crate) fn pods_at_once(kind: &str, spec: &Value) -> Option<u32> {
    match kind {
        "DaemonSet" => None,
        "CronJob" => pods_at_once("Job", &spec["jobTemplate"]["spec"]),
        "Job" => Some(count(&spec["parallelism"]).unwrap_or(1).min(count(&spec["completions"]).unwrap_or(u32::MAX))),
        _ => Some(count(&spec["replicas"]).unwrap_or(1)),
    }
}

/// Of a StatefulSet with this `spec`.
pub(crate) fn first_ordinal(spec: &Value) -> u32 {
    count(&spec["ordinals"]["start"]).unwrap_or(0)
}

fn count(field: &Value) -> Option<u32> {
    field.as_u64()?.try_into().ok()
}

/// The fields whose types the steps here rely on.
#[derive(Deserialize)]
struct Shape {
    #[serde(rename = "metadata")]
    _metadata: Option<MetadataShape>,
    #[serde(rename = "spec")]
    _spec: SpecShape,
}

#[derive(Deserialize)]
struct MetadataShape {
    #[serde(rename = "labels")]
    _labels: Option<Labels>,
    #[serde(rename = "annotations")]
    _annotations: Option<serde_json::Map<String, Value>>,
}

#[derive(Deserialize)]
struct SpecShape {
    #[serde(rename = "nodeSelector")]
    _node_selector: Option<Labels>,
    #[serde(rename = "tolerations")]
    _tolerations: Option<Vec<valet_api::v1alpha1::Toleration>>,
}

impl PodManifest {
    /// The pod that an object of this kind and name would make from `template`; for a Pod, the pod itself.
    /// A problem's field starts at the template.
    pub fn new(kind: &str, name: &str, namespace: &str, template: &Value) -> Result<Self, Problem> {
        let mut manifest = Self::bare(namespace, template)?;
        let (api_version, owner) = owner_of_pods(kind);
        if kind != "Pod" {
            manifest.set_owner(api_version, owner, name, controller_labels(kind, name));
        }
        if kind == "DaemonSet" {
            manifest.username = DAEMON_SET_CONTROLLER.into();
            tolerate_as_a_daemon(&mut manifest.pod["spec"]);
        }
        apply_defaults(&mut manifest.pod["spec"]);
        Ok(manifest)
    }

    /// The same for a custom kind. It is taken to own its pods, unless it is known to make them through another kind.
    pub fn of_custom_kind(
        api_version: &str,
        kind: &str,
        name: &str,
        namespace: &str,
        template: &Value,
    ) -> Result<Self, Problem> {
        let mut manifest = Self::bare(namespace, template)?;
        match (api_version.split('/').next().unwrap_or_default(), kind) {
            ("argoproj.io", "Rollout") => {
                manifest.set_owner("apps/v1", "ReplicaSet", name, vec![("rollouts-pod-template-hash", String::new())]);
            }
            // As a CronJob does, these choose the names of their Jobs.
            ("jobset.x-k8s.io", "JobSet") | ("keda.sh", "ScaledJob") => {
                manifest.set_owner("batch/v1", "Job", name, controller_labels("CronJob", name));
            }
            ("leaderworkerset.x-k8s.io", "LeaderWorkerSet") => {
                manifest.set_owner("apps/v1", "StatefulSet", name, controller_labels("StatefulSet", name));
            }
            ("ray.io", "RayJob" | "RayService") => manifest.set_owner(api_version, "RayCluster", name, Vec::new()),
            _ => manifest.set_owner(api_version, kind, name, Vec::new()),
        }
        apply_defaults(&mut manifest.pod["spec"]);
        Ok(manifest)
    }

    fn set_owner(&mut self, api_version: &str, kind: &str, name: &str, labels: Vec<(&str, String)>) {
        let metadata = &mut self.pod["metadata"];
        metadata["ownerReferences"] =
            json!([{"apiVersion": api_version, "kind": kind, "name": name, "controller": true}]);
        labels.into_iter().for_each(|(key, value)| metadata["labels"][key] = value.into());
    }

    fn bare(namespace: &str, template: &Value) -> Result<Self, Problem> {
        let mut pod = template.clone();
        replace_nulls(&mut pod);
        let is_map = |field: &str| pod[field].is_object();
        let shape = serde_path_to_error::deserialize::<_, Shape>(&pod);
        if !is_map("spec") || !(is_map("metadata") || pod["metadata"].is_null()) {
            let field = if is_map("spec") { "metadata" } else { "spec" };
            return Err(Problem { field: field.into(), message: "must be there, and be a mapping".into() });
        }
        if let Err(error) = shape {
            return Err(Problem {
                field: error.path().to_string(),
                message: text::line(&error.inner().to_string(), 200),
            });
        }
        if pod["metadata"].is_null() {
            pod["metadata"] = json!({});
        }
        if let (None | Some(""), Some(alias)) =
            (pod["spec"]["serviceAccountName"].as_str(), pod["spec"].get("serviceAccount"))
        {
            pod["spec"]["serviceAccountName"] = alias.clone();
        }
        Ok(Self { pod, namespace: namespace.into(), username: String::new() })
    }

    /// The pod, with the defaults that it gets before valet sees it.
    pub fn pod(&self) -> &Value {
        &self.pod
    }
}

/// To the API server a null field is an absent one, and a null label an empty one.
fn replace_nulls(pod: &mut Value) {
    for pointer in ["/metadata/labels", "/spec/nodeSelector"] {
        let labels = pod.pointer_mut(pointer).and_then(Value::as_object_mut).into_iter().flat_map(|it| it.values_mut());
        labels.filter(|value| value.is_null()).for_each(|value| *value = "".into());
    }
    let tolerations = pod.pointer_mut("/spec/tolerations").and_then(Value::as_array_mut).into_iter().flatten();
    tolerations.filter_map(Value::as_object_mut).for_each(|fields| fields.retain(|_, value| !value.is_null()));
}

fn tolerations(spec: &mut Value) -> Vec<Value> {
    match spec["tolerations"].take() {
        Value::Array(tolerations) => tolerations,
        _ => Vec::new(),
    }
}

fn node_toleration(taint: &str, effect: &str) -> Value {
    json!({"key": format!("{NODE_TAINT_PREFIX}{taint}"), "operator": "Exists", "effect": effect})
}

fn tolerate_as_a_daemon(spec: &mut Value) {
    let network = (spec["hostNetwork"] == true).then_some("network-unavailable");
    let wanted = OUTAGES.map(|taint| node_toleration(taint, "NoExecute")).into_iter();
    let wanted = wanted.chain(DAEMON_TAINTS.into_iter().chain(network).map(|it| node_toleration(it, "NoSchedule")));
    let mut all = tolerations(spec);
    for wanted in wanted {
        match all.iter_mut().find(|has| ["key", "operator", "effect"].iter().all(|field| has[field] == wanted[field])) {
            Some(like) => *like = wanted,
            None => all.push(wanted),
        }
    }
    spec["tolerations"] = all.into();
}

/// The scheduler's name and the two five-minute tolerations.
pub(super) fn apply_defaults(spec: &mut Value) {
    if spec["schedulerName"].as_str().is_none_or(str::is_empty) {
        spec["schedulerName"] = DEFAULT_SCHEDULER.into();
    }
    let mut all = tolerations(spec);
    for mut wanted in OUTAGES.map(|taint| node_toleration(taint, "NoExecute")) {
        let covers = |has: &Value, field| has[field] == wanted[field] || has[field].as_str().is_none_or(str::is_empty);
        if !all.iter().any(|has| covers(has, "key") && covers(has, "effect")) {
            wanted["tolerationSeconds"] = DEFAULT_SECONDS.into();
            all.push(wanted);
        }
    }
    spec["tolerations"] = all.into();
}
