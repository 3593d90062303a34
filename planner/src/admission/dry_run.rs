//! Takes a manifest's pod through admission as the API server would.

use serde_json::Value;

use super::admit::preview;
use super::manifest::{PodManifest, apply_defaults};
use super::refusal::Refusal;
use crate::catalog::{Catalog, Request};
use crate::k8s::{IncomingPod, Namespaces};

/// A pod as the API server would store it, as far as valet has a say.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Admitted {
    pub pod: Value,
    pub warnings: Vec<String>,
}

pub fn dry_run(catalog: &Catalog, namespaces: &Namespaces, manifest: &PodManifest) -> Result<Admitted, Refusal> {
    let mut admitted = Admitted { pod: manifest.pod.clone(), warnings: Vec::new() };
    if catalog.scope.excludes(&manifest.namespace, &namespaces.labels_of(&manifest.namespace)).is_some() {
        return Ok(admitted);
    }
    // After a webhook's change the API server fills in its defaults again, and if that is a change, calls again.
    for first in [true, false] {
        let admission = manifest.review(namespaces, &admitted.pod, |pod, request| preview(catalog, pod, request))??;
        if first {
            admitted.warnings = admission.warnings;
        }
        let Some(patch) = admission.patch else { break };
        let patch: json_patch::Patch = serde_json::from_str(&patch).map_err(unreadable)?;
        json_patch::patch(&mut admitted.pod, &patch).map_err(unreadable)?;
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

impl PodManifest {
    /// Hands `pod` to `read` as a review of this manifest's pod would.
    pub(crate) fn review<T>(
        &self,
        namespaces: &Namespaces,
        pod: &Value,
        read: impl FnOnce(&IncomingPod, &Request) -> T,
    ) -> Result<T, Refusal> {
        let (text, labels) = (pod.to_string(), namespaces.labels_of(&self.namespace));
        let request = Request { namespace: &self.namespace, namespace_labels: &labels, username: &self.username };
        Ok(read(&serde_json::from_str(&text).map_err(unreadable)?, &request))
    }
}

fn unreadable(error: impl ToString) -> Refusal {
    Refusal::Unreadable { field: "spec".into(), cause: crate::text::line(&error.to_string(), 200) }
}
