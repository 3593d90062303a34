//! The pods that manifests would make.

use serde_json::Value;
use valet_planner::Problem;
use valet_planner::admission::{PodManifest, TemplatePath, custom_templates, template_pointer};

use crate::{Diagnostic, Object, Severity};

pub struct WorkloadManifest<'a> {
    pub object: Object<'a>,
    /// Where its pod is.
    pub template: TemplatePath,
    /// The object has further pod templates.
    is_one_of_several: bool,
    pub namespace: &'a str,
    pub pod: PodManifest,
}

impl<'a> WorkloadManifest<'a> {
    /// One for each pod template among the objects, and the faults of those whose pod cannot be read.
    pub fn all(
        objects: impl IntoIterator<Item = Object<'a>>,
        namespace: &'a str,
        custom_kinds: bool,
    ) -> (Vec<Self>, Vec<Diagnostic>) {
        let (mut workloads, mut faults) = (Vec::new(), Vec::new());
        for object in objects {
            let built_in = template_pointer(object.api_version, object.kind).unwrap_or_else(|problem| {
                faults.push(object.diagnostic(Severity::Error, &problem.field, problem.message));
                None
            });
            let templates = match built_in {
                Some(pointer) => vec![TemplatePath::from_pointer(pointer)],
                None if custom_kinds => custom_templates(object.api_version, object.value),
                None => Vec::new(),
            };
            let is_text = matches!(object.value["metadata"]["namespace"], Value::Null | Value::String(_));
            if !templates.is_empty() && !is_text {
                faults.push(object.diagnostic(Severity::Error, "metadata.namespace", "must be text; put it in quotes"));
            }
            let (namespace, is_one_of_several) = (object.namespace().unwrap_or(namespace), templates.len() > 1);
            for template in templates {
                let pod = object.value.pointer(&template.pointer).unwrap_or_default();
                let manifest = match built_in {
                    Some(_) => PodManifest::new(object.kind, object.name(), namespace, pod),
                    None => PodManifest::of_custom_kind(object.api_version, object.kind, object.name(), namespace, pod),
                };
                match manifest {
                    Ok(pod) => {
                        workloads.push(Self { object: object.clone(), template, is_one_of_several, namespace, pod })
                    }
                    Err(Problem { field, message }) => {
                        faults.push(object.diagnostic(Severity::Error, &template.with_field(&field).field, message));
                    }
                }
            }
        }
        (workloads, faults)
    }

    pub fn title(&self) -> String {
        let title = format!("{}/{}", self.object.kind.to_lowercase(), self.object.name());
        if self.is_one_of_several { format!("{title} at {}", self.template.field) } else { title }
    }

    /// A finding at a field of the pod.
    pub fn diagnostic(&self, severity: Severity, field: &str, message: &str) -> Diagnostic {
        let (kind, name) = (self.object.kind.to_lowercase(), self.object.name());
        self.object.diagnostic(severity, &self.template.with_field(field).field, format!("{kind}/{name}: {message}"))
    }
}
