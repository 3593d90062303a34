//! The pod that a workload with no pods would make.

use serde::Deserialize;
use serde_json::{Value, json};

use super::pod::Pod;

impl Pod {
    /// From a pod that its controller has made of `workload`'s template, and that has yet to be admitted.
    pub(crate) fn to_be_created(mut pod: Value, workload: &Value) -> Option<Self> {
        let name = workload["metadata"]["name"].as_str()?;
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["namespace"] = workload["metadata"]["namespace"].clone();
        // A template may have been copied from a pod that valet had seen.
        pod["metadata"]["annotations"].take();
        let spec = &mut pod["spec"];
        for list in ["containers", "initContainers"] {
            let containers = spec[list].as_array_mut().into_iter().flatten();
            containers.filter_map(|container| container.get_mut("resources")).for_each(request_the_limits);
        }
        let first = workload["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
        let claims = workload["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
        let claims = claims.filter_map(|claim| claim["metadata"]["name"].as_str());
        let claims = claims.map(|it| json!({"persistentVolumeClaim": {"claimName": format!("{it}-{name}-{first}")}}));
        spec["volumes"] = spec["volumes"].as_array().into_iter().flatten().cloned().chain(claims).collect();
        Self::deserialize(pod).ok()
    }
}

/// As the API server does for a pod, and not for a template.
fn request_the_limits(resources: &mut Value) {
    for (resource, limit) in resources["limits"].as_object().cloned().into_iter().flatten() {
        if resources["requests"][&resource].is_null() {
            resources["requests"][&resource] = limit;
        }
    }
}
