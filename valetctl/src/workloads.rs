//! The pods that manifests would make.

use serde_json::Value;
use valet_planner::admission::{CUSTOM_TEMPLATE, PodManifest, is_custom_workload, template_pointer};

use valet_manifests::{Diagnostic, Object, Severity};

pub struct WorkloadManifest<'a> {
    pub object: Object<'a>,
    /// Where its pod is, as a JSON pointer.
    pub template: &'static str,
    pub namespace: &'a str,
    pub pod: PodManifest,
}

impl<'a> WorkloadManifest<'a> {
    /// The workloads among the objects, and the faults of those whose pod cannot be read.
    pub fn all(
        objects: impl IntoIterator<Item = Object<'a>>,
        namespace: &'a str,
        custom_kinds: bool,
    ) -> (Vec<Self>, Vec<Diagnostic>) {
        let (mut workloads, mut faults) = (Vec::new(), Vec::new());
        for object in objects {
            let template = template_pointer(object.api_version, object.kind).unwrap_or_else(|problem| {
                faults.push(object.diagnostic(Severity::Error, &problem.field, problem.message));
                None
            });
            let is_custom = custom_kinds && is_custom_workload(object.api_version, object.value);
            let Some(template) = template.or(is_custom.then_some(CUSTOM_TEMPLATE)) else { continue };
            if !matches!(object.value["metadata"]["namespace"], Value::Null | Value::String(_)) {
                faults.push(object.diagnostic(Severity::Error, "metadata.namespace", "must be text; put it in quotes"));
            }
            let namespace = object.namespace().unwrap_or(namespace);
            let pod = object.value.pointer(template).unwrap_or_default();
            let manifest = match is_custom {
                true => PodManifest::of_custom_kind(object.api_version, object.kind, object.name(), namespace, pod),
                false => PodManifest::new(object.kind, object.name(), namespace, pod),
            };
            match manifest {
                Ok(pod) => workloads.push(Self { object, template, namespace, pod }),
                Err(problem) => {
                    faults.push(object.diagnostic(Severity::Error, &path(template, &problem.field), problem.message));
                }
            }
        }
        (workloads, faults)
    }

    pub fn title(&self) -> String {
        format!("{}/{}", self.object.kind.to_lowercase(), self.object.name())
    }

    /// A finding at a field of the pod.
    pub fn diagnostic(&self, severity: Severity, field: &str, message: &str) -> Diagnostic {
        self.object.diagnostic(severity, &path(self.template, field), format!("{}: {message}", self.title()))
    }
}

fn path(template: &str, field: &str) -> String {
    template.split('/').skip(1).chain([field]).collect::<Vec<_>>().join(".")
}
