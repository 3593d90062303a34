//! The JSON Patch from the pod that came to the pod that is admitted.
//!
//! A changed list or map is written whole, in one `add`, which sets a member whether it is absent, null or there. A
//! general diff would need the whole pod decoded, and would patch lists by index.

use json_patch::jsonptr::Pointer;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation};
use serde::Serialize;
use serde_json::{Map, Value, json};
use valet_api::Labels;

use crate::k8s::{Affinity, IncomingPod, PriorityClass, SchedulingSpec, is_empty};

/// The pointer to a field, none of whose names needs escaping.
macro_rules! at {
    ($($name:literal),+) => {
        const { Pointer::from_static(concat!($("/", $name),+)) }
    };
}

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
            self.add(at!("spec"), Map::new().into());
        }
        self.change(at!("spec", "nodeSelector"), &before.node_selector, &after.node_selector)?;
        self.affinity(&before.affinity, &after.affinity)?;
        self.change(at!("spec", "tolerations"), &before.tolerations, &after.tolerations)?;
        self.change(at!("spec", "topologySpreadConstraints"), &before.spread, &after.spread)?;
        self.change(at!("spec", "schedulerName"), &before.scheduler_name, &after.scheduler_name)?;
        self.change(at!("spec", "priorityClassName"), &before.priority_class_name, &after.priority_class_name)?;
        self.change(at!("spec", "runtimeClassName"), &before.runtime_class_name, &after.runtime_class_name)
    }

    /// Writes what goes with the pod's PriorityClass. For one that is not known it leaves that to the API server.
    pub fn priority(&mut self, pod: &IncomingPod, class: Option<&PriorityClass>) -> serde_json::Result<()> {
        let spec = pod.spec.as_ref();
        self.change(at!("spec", "priority"), &spec.and_then(|it| it.priority), &class.map(|it| it.value))?;
        let policy = spec.and_then(|it| it.preemption_policy.as_deref());
        self.change(at!("spec", "preemptionPolicy"), &policy, &class.map(PriorityClass::preemption_policy))
    }

    pub fn overhead(&mut self, overhead: &Value) {
        self.add(at!("spec", "overhead"), overhead.clone());
    }

    /// For a pod that has `metadata`.
    pub fn label(&mut self, labels: &Labels, key: &str, value: String) {
        match labels.get(key) {
            Some(own) if *own == value => {}
            None if labels.is_empty() => self.add(at!("metadata", "labels"), json!({key: value})),
            _ => self.add(&at!("metadata", "labels").with_trailing_token(key), value.into()),
        }
    }

    /// Goes into a parent only where it had content, and so is known to be there.
    fn affinity(&mut self, before: &Affinity, after: &Affinity) -> serde_json::Result<()> {
        if is_empty(before) || before.unknown != after.unknown {
            return self.change(at!("spec", "affinity"), before, after);
        }
        let (old, new) = (&before.node, &after.node);
        // With no terms, `required` may be there yet empty, which the API server refuses; written whole, it is left out.
        if old.required.terms.is_empty() || is_empty(new) || old.unknown != new.unknown {
            self.change(at!("spec", "affinity", "nodeAffinity"), old, new)?;
        } else {
            self.change(
                at!("spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution"),
                &old.required,
                &new.required,
            )?;
            self.change(
                at!("spec", "affinity", "nodeAffinity", "preferredDuringSchedulingIgnoredDuringExecution"),
                &old.preferred,
                &new.preferred,
            )?;
        }
        self.change(at!("spec", "affinity", "podAffinity"), &before.pod, &after.pod)?;
        self.change(at!("spec", "affinity", "podAntiAffinity"), &before.pod_anti, &after.pod_anti)
    }

    /// Adds those of valet's gates that are wanted, and takes off any other of them that the pod brought, since nobody might
    /// lift it. Other gates stay as they are.
    pub fn gates(&mut self, pod: &IncomingPod, own: [(&str, bool); 2]) {
        let (path, count) = (at!("spec", "schedulingGates"), pod.gates().count());
        let strays = pod.gates().enumerate().filter(|(_, name)| own.contains(&(name, false)));
        let strays = Vec::from_iter(strays.map(|(position, _)| position));
        let lacking = own.into_iter().filter(|(name, is_wanted)| *is_wanted && !pod.gates().any(|gate| gate == *name));
        let lacking = Vec::from_iter(lacking.map(|(name, _)| json!({"name": name})));
        if strays.len() < count {
            strays.into_iter().rev().for_each(|position| self.remove(&path.with_trailing_token(position)));
            lacking.into_iter().for_each(|gate| self.add(&path.with_trailing_token("-"), gate));
        } else if !lacking.is_empty() {
            self.add(path, lacking.into());
        } else if count > 0 {
            self.remove(path);
        }
    }

    pub fn remove_label(&mut self, key: &str) {
        self.remove(&at!("metadata", "labels").with_trailing_token(key));
    }

    /// Sets each annotation to its value, or removes it.
    pub fn annotations<'k>(&mut self, pod: &IncomingPod, wanted: impl IntoIterator<Item = (&'k str, Option<String>)>) {
        let Some(present) = pod.annotations() else {
            let all: Map<_, _> =
                wanted.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect();
            if !all.is_empty() {
                if pod.metadata.is_none() {
                    self.add(at!("metadata"), Map::new().into());
                }
                self.add(at!("metadata", "annotations"), all.into());
            }
            return;
        };
        for (key, value) in wanted {
            let path = || at!("metadata", "annotations").with_trailing_token(key);
            match value {
                Some(value) if pod.annotation(key).as_ref() != Some(&value) => self.add(&path(), value.into()),
                None if present.get(key).is_some() => self.remove(&path()),
                _ => {}
            }
        }
    }

    /// The patch as text, or `None` if nothing changes.
    pub fn finish(self) -> serde_json::Result<Option<String>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let mut text = Vec::with_capacity(1000);
        serde_json::to_writer(&mut text, &Patch(self.0))?;
        Ok(String::from_utf8(text).ok())
    }

    fn change<T: Serialize + PartialEq + Default>(
        &mut self,
        path: &Pointer,
        old: &T,
        new: &T,
    ) -> serde_json::Result<()> {
        if old != new {
            if is_empty(new) { self.remove(path) } else { self.add(path, serde_json::to_value(new)?) }
        }
        Ok(())
    }

    fn add(&mut self, path: &Pointer, value: Value) {
        self.0.push(PatchOperation::Add(AddOperation { path: path.to_buf(), value }));
    }

    fn remove(&mut self, path: &Pointer) {
        self.0.push(PatchOperation::Remove(RemoveOperation { path: path.to_buf() }));
    }
}
