//! The JSON Patch from the pod that came to the pod that is admitted.
//!
//! A changed list or map is written whole, in one `add`, which sets a member whether it is absent, null or there. A
//! general diff would need the whole pod decoded, and would patch lists by index.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::k8s::{Affinity, IncomingPod, PREFERRED, PodAffinity, REQUIRED, SchedulingSpec, is_empty};

#[derive(Default)]
pub(super) struct PatchBuilder(Vec<PatchOperation>);

impl PatchBuilder {
    pub fn spec(
        &mut self,
        pod: &IncomingPod,
        before: &SchedulingSpec,
        after: &SchedulingSpec,
    ) -> serde_json::Result<()> {
        if pod.spec.is_none() && before != after {
            self.add(&["spec"], Map::new().into());
        }
        self.change(&["spec", "nodeSelector"], &before.node_selector, &after.node_selector)?;
        self.affinity(&before.affinity, &after.affinity)?;
        self.change(&["spec", "tolerations"], &before.tolerations, &after.tolerations)?;
        self.change(&["spec", "topologySpreadConstraints"], &before.spread, &after.spread)?;
        self.change(&["spec", "schedulerName"], &before.scheduler_name, &after.scheduler_name)
    }

    /// Goes into a parent only where it had content, and so is known to be there.
    fn affinity(&mut self, before: &Affinity, after: &Affinity) -> serde_json::Result<()> {
        if is_empty(before) || before.unknown != after.unknown {
            return self.change(&["spec", "affinity"], before, after);
        }
        let (old, new) = (&before.node, &after.node);
        // With no terms, `required` may be there yet empty, which the API server refuses; written whole, it is left out.
        if old.required.terms.is_empty() || is_empty(new) || old.unknown != new.unknown {
            self.change(&["spec", "affinity", "nodeAffinity"], old, new)?;
        } else {
            self.change(&["spec", "affinity", "nodeAffinity", REQUIRED], &old.required, &new.required)?;
            self.change(&["spec", "affinity", "nodeAffinity", PREFERRED], &old.preferred, &new.preferred)?;
        }
        let pods: [(_, &PodAffinity, _); 2] =
            [("podAffinity", &before.pod, &after.pod), ("podAntiAffinity", &before.pod_anti, &after.pod_anti)];
        pods.into_iter().try_for_each(|(field, old, new)| self.change(&["spec", "affinity", field], old, new))
    }

    /// Sets each of valet's annotations to its value, or removes it.
    pub fn annotations<'k>(&mut self, pod: &IncomingPod, wanted: impl IntoIterator<Item = (&'k str, Option<String>)>) {
        let Some(present) = pod.annotations() else {
            let all: Map<_, _> =
                wanted.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect();
            if !all.is_empty() {
                if pod.metadata.is_none() {
                    self.add(&["metadata"], Map::new().into());
                }
                self.add(&["metadata", "annotations"], all.into());
            }
            return;
        };
        for (key, value) in wanted {
            let path = ["metadata", "annotations", key];
            match value {
                Some(value) if pod.annotation(key).as_ref() != Some(&value) => self.add(&path, value.into()),
                None if present.get(key).is_some() => self.remove(&path),
                _ => {}
            }
        }
    }

    /// The patch as text, or `None` if nothing changes.
    pub fn finish(self) -> serde_json::Result<Option<String>> {
        (!self.0.is_empty()).then(|| serde_json::to_string(&Patch(self.0))).transpose()
    }

    fn change<T: Serialize + PartialEq + Default>(
        &mut self,
        path: &[&str],
        old: &T,
        new: &T,
    ) -> serde_json::Result<()> {
        if old != new {
            if is_empty(new) { self.remove(path) } else { self.add(path, serde_json::to_value(new)?) }
        }
        Ok(())
    }

    fn add(&mut self, path: &[&str], value: Value) {
        self.0.push(PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.iter().copied()), value }));
    }

    fn remove(&mut self, path: &[&str]) {
        self.0.push(PatchOperation::Remove(RemoveOperation { path: PointerBuf::from_tokens(path.iter().copied()) }));
    }
}
