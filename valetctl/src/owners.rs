//! The workloads behind pods: their templates, and how their pods are restarted.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;
use valet_client::{Client, ErrorKind, Query, Resource};
use valet_planner::diagnose::{Origin, StoredPod};

use crate::output;

/// By uid.
#[derive(Default)]
pub struct Owners(HashMap<String, Owner>);

struct Owner {
    template: Origin,
    /// The workload that people know: a ReplicaSet's Deployment, a Job's CronJob, or the owner itself.
    title: String,
    rolls: bool,
}

/// Whom a pod is listed under.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub namespace: String,
    pub title: String,
    /// Whether `kubectl rollout restart` replaces its pods.
    pub rolls: bool,
}

impl Owners {
    pub async fn fetch(cluster: &Client, namespace: Option<&str>) -> Result<Self> {
        let mut owners = Self::default();
        for resource in Resource::OWNERS {
            let kind = resource.kind();
            match cluster.each(Query::within(resource, namespace), |owner| owners.add(&kind, &owner)).await {
                Err(error) if error.kind() == ErrorKind::Forbidden => {
                    output::warn(format!("you may not list {resource}; judging their pods without their templates"));
                }
                listed => listed?,
            }
        }
        Ok(owners)
    }

    pub async fn fetch_for(cluster: &Client, namespace: &str, pod: &Value) -> Result<Self> {
        let mut owners = Self::default();
        let Some(reference) = StoredPod::controller_of(pod) else { return Ok(owners) };
        for resource in Resource::OWNERS.into_iter().filter(|resource| reference["kind"] == *resource.kind()) {
            match cluster.get(resource, Some(namespace), text(&reference["name"])).await {
                Err(error) if error.kind() == ErrorKind::Forbidden => {}
                owner => owner?.iter().for_each(|owner| owners.add(&resource.kind(), owner)),
            }
        }
        Ok(owners)
    }

    pub fn stored<'a>(&'a self, pod: &'a Value) -> StoredPod<'a> {
        StoredPod::new(pod, self.of(pod).map(|owner| &owner.template))
    }

    pub fn holder(&self, pod: &Value) -> Holder {
        let (title, rolls) = match (self.of(pod), StoredPod::controller_of(pod)) {
            (Some(owner), _) => (owner.title.clone(), owner.rolls),
            (None, Some(reference)) => (title(text(&reference["kind"]), &reference["name"]), false),
            (None, None) => (title("Pod", &pod["metadata"]["name"]), false),
        };
        Holder { namespace: text(&pod["metadata"]["namespace"]).into(), title, rolls }
    }

    fn of(&self, pod: &Value) -> Option<&Owner> {
        self.0.get(StoredPod::controller_of(pod)?["uid"].as_str()?)
    }

    fn add(&mut self, kind: &str, object: &Value) {
        let above = StoredPod::controller_of(object).filter(|it| it["kind"] == "Deployment" || it["kind"] == "CronJob");
        let (kind, name) = above.map_or((kind, &object["metadata"]["name"]), |it| (text(&it["kind"]), &it["name"]));
        let rolls = kind == "Deployment" || object["spec"]["updateStrategy"]["type"] == "RollingUpdate";
        let owner =
            Owner { template: Origin::of(&object["spec"]["template"]["spec"]), title: title(kind, name), rolls };
        self.0.insert(text(&object["metadata"]["uid"]).into(), owner);
    }
}

fn title(kind: &str, name: &Value) -> String {
    format!("{}/{}", kind.to_lowercase(), text(name))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
