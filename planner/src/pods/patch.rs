//! The JSON Patch from the pod that came to the pod that is admitted.
//!
//! A changed list or map is written whole, in one `add`, which sets a member whether it is absent, null or there.

use serde::Serialize;

use super::fields::{Affinity, Fields, PodAffinity, is_empty};
use super::view::Pod;

const REQUIRED: &str = "/requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "/preferredDuringSchedulingIgnoredDuringExecution";

/// The operations so far, as JSON text.
#[derive(Default)]
pub(super) struct Patch(Vec<u8>);

impl Patch {
    pub fn fields(&mut self, pod: &Pod, before: &Fields, after: &Fields) -> serde_json::Result<()> {
        if pod.spec.is_none() && before != after {
            self.add(&["/spec"], &serde_json::Map::new())?;
        }
        self.change(&["/spec/nodeSelector"], &before.node_selector, &after.node_selector)?;
        self.affinity(&before.affinity, &after.affinity)?;
        self.change(&["/spec/tolerations"], &before.tolerations, &after.tolerations)?;
        self.change(&["/spec/topologySpreadConstraints"], &before.spread, &after.spread)?;
        self.change(&["/spec/schedulerName"], &before.scheduler_name, &after.scheduler_name)
    }

    /// Goes into a parent only where it had content, and so is known to be there.
    fn affinity(&mut self, before: &Affinity, after: &Affinity) -> serde_json::Result<()> {
        const AT: &str = "/spec/affinity";
        if is_empty(before) || before.unknown != after.unknown {
            return self.change(&[AT], before, after);
        }
        let (old, new) = (&before.node, &after.node);
        // With no terms, `required` may be there yet empty, which the API server refuses; written whole, it is left out.
        if old.required.terms.is_empty() || is_empty(new) || old.unknown != new.unknown {
            self.change(&[AT, "/nodeAffinity"], old, new)?;
        } else {
            self.change(&[AT, "/nodeAffinity", REQUIRED], &old.required, &new.required)?;
            self.change(&[AT, "/nodeAffinity", PREFERRED], &old.preferred, &new.preferred)?;
        }
        let pods: [(_, &PodAffinity, _); 2] =
            [("/podAffinity", &before.pod, &after.pod), ("/podAntiAffinity", &before.pod_anti, &after.pod_anti)];
        pods.into_iter().try_for_each(|(field, old, new)| self.change(&[AT, field], old, new))
    }

    /// Sets each of valet's annotations to its value, or removes it.
    pub fn annotations(&mut self, pod: &Pod, wanted: &[(&str, Option<String>)]) -> serde_json::Result<()> {
        let Some(present) = pod.metadata.as_ref().and_then(|metadata| metadata.annotations.as_ref()) else {
            let all: std::collections::BTreeMap<_, _> =
                wanted.iter().filter_map(|(key, value)| Some((key, value.as_ref()?))).collect();
            if all.is_empty() {
                return Ok(());
            }
            if pod.metadata.is_none() {
                self.add(&["/metadata"], &serde_json::Map::new())?;
            }
            return self.add(&["/metadata/annotations"], &all);
        };
        for (key, value) in wanted {
            let old = present.get(key);
            let is_set = |value: &String| {
                old.is_some_and(|old| serde_json::from_str::<String>(old.get()).is_ok_and(|old| old == *value))
            };
            match value {
                Some(value) if !is_set(value) => {
                    self.add(&["/metadata/annotations/", &key.replace('/', "~1")], value)?
                }
                None if old.is_some() => self.remove(&["/metadata/annotations/", &key.replace('/', "~1")]),
                _ => {}
            }
        }
        Ok(())
    }

    /// The patch, or `None` if nothing changes.
    pub fn finish(mut self) -> Option<String> {
        *self.0.first_mut()? = b'[';
        self.0.push(b']');
        String::from_utf8(self.0).ok()
    }

    fn change<T: Serialize + PartialEq + Default>(
        &mut self,
        path: &[&str],
        old: &T,
        new: &T,
    ) -> serde_json::Result<()> {
        if old == new {
            Ok(())
        } else if is_empty(new) {
            self.remove(path);
            Ok(())
        } else {
            self.add(path, new)
        }
    }

    fn add(&mut self, path: &[&str], value: &impl Serialize) -> serde_json::Result<()> {
        self.open("add", path);
        self.0.extend_from_slice(br#","value":"#);
        serde_json::to_writer(&mut self.0, value)?;
        self.0.push(b'}');
        Ok(())
    }

    fn remove(&mut self, path: &[&str]) {
        self.open("remove", path);
        self.0.push(b'}');
    }

    /// Paths are made of valet's own constants, which need no escaping in JSON.
    fn open(&mut self, op: &str, path: &[&str]) {
        self.0.reserve(512);
        for piece in [r#",{"op":""#, op, r#"","path":""#].iter().chain(path).chain(&["\""]) {
            self.0.extend_from_slice(piece.as_bytes());
        }
    }
}
