//! Takes a manifest's pod through admission as the API server would.

use serde::Deserialize;
use serde_json::Value;
use valet_api::keys::UNDO_ANNOTATION;

use super::admit::admit;
use super::manifest::{PodManifest, apply_defaults};
use super::refusal::Refusal;
use crate::catalog::{Catalog, Request, Skip, Source};
use crate::cluster::Namespaces;
use crate::k8s::{IncomingPod, Toleration};

/// A pod as the API server would store it, as far as valet has a say.
#[derive(Clone, Debug)]
pub struct Admitted {
    pub pod: Value,
    pub warnings: Vec<String>,
    /// The rules and groups that applied, in order.
    pub applied: Vec<Source>,
    pub is_unsatisfiable: bool,
}

pub fn dry_run(catalog: &Catalog, namespaces: &Namespaces, manifest: &PodManifest) -> Result<Admitted, Refusal> {
    let mut admitted =
        Admitted { pod: manifest.pod.clone(), warnings: Vec::new(), applied: Vec::new(), is_unsatisfiable: false };
    if manifest.skip(catalog, namespaces).is_some() {
        return Ok(admitted);
    }
    // After a webhook's change the API server fills in its defaults again, and if that is a change, calls again.
    for first in [true, false] {
        let admission = manifest.review(namespaces, &admitted.pod, |pod, request| admit(catalog, pod, request))??;
        if first {
            admitted.warnings = admission.warnings;
        }
        (admitted.applied, admitted.is_unsatisfiable) = (admission.applied, admission.is_unsatisfiable);
        let Some(patch) = admission.patch else { break };
        let patch: json_patch::Patch = serde_json::from_str(&patch).map_err(unreadable)?;
        json_patch::patch(&mut admitted.pod, &patch).map_err(unreadable)?;
        let before = admitted.pod["spec"].clone();
        if first {
            apply_defaults(&mut admitted.pod["spec"]);
            let given = admitted.pod["spec"]["runtimeClassName"]
                .as_str()
                .filter(|_| manifest.pod["spec"]["runtimeClassName"].is_null());
            if given
                .and_then(|name| catalog.runtime_classes.get(name))
                .is_some_and(|class| class.scheduling != Default::default())
            {
                drop_redundant_tolerations(&mut admitted.pod["spec"]["tolerations"]).map_err(unreadable)?;
            }
        }
        if admitted.pod["spec"] == before {
            break;
        }
    }
    // The result may be saved as a manifest, and what valet adds to a manifest becomes the manifest's own.
    admitted
        .pod
        .pointer_mut("/metadata/annotations")
        .and_then(Value::as_object_mut)
        .map(|all| all.remove(UNDO_ANNOTATION));
    Ok(admitted)
}

/// As the API server does when it meets a RuntimeClass that has `scheduling`.
fn drop_redundant_tolerations(list: &mut Value) -> serde_json::Result<()> {
    let all = Vec::<Toleration>::deserialize(&*list)?;
    let mut kept = Vec::<&Toleration>::new();
    for (at, one) in all.iter().enumerate() {
        let later = all[at + 1..].iter().filter(|other| *other != one);
        if !kept.iter().copied().chain(later).any(|other| other.makes_redundant(one)) {
            kept.push(one);
        }
    }
    serde_json::to_value(kept).map(|kept| *list = kept)
}

impl PodManifest {
    pub fn skip(&self, catalog: &Catalog, namespaces: &Namespaces) -> Option<Skip> {
        let labels = valet_api::Labels::deserialize(&self.pod["metadata"]["labels"]).unwrap_or_default();
        catalog.scope.skips(&self.namespace, &namespaces.labels_of(&self.namespace), &labels)
    }

    /// Hands `pod` to `read` as a review of this manifest's pod would.
    pub(crate) fn review<T>(
        &self,
        namespaces: &Namespaces,
        pod: &Value,
        read: impl FnOnce(&IncomingPod, &Request) -> T,
    ) -> Result<T, Refusal> {
        let (text, labels) = (pod.to_string(), namespaces.labels_of(&self.namespace));
        let request = Request { namespace: &self.namespace, namespace_labels: &labels, username: &self.username };
        Ok(read(&IncomingPod { is_from_manifest: true, ..serde_json::from_str(&text).map_err(unreadable)? }, &request))
    }
}

fn unreadable(error: impl ToString) -> Refusal {
    Refusal::Unreadable { field: "spec".into(), cause: crate::text::line(&error.to_string(), 200) }
}
