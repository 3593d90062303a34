//! One test's corner of a cluster: a namespace and nodes of its name, which differ in the label `kind`.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::LazyLock;

use serde_json::{Value, json};
use valet_tests::{
    Cluster, NodeBuilder, Options, Output, PodBuilder, is_ready, namespace, node, pod, policy, rule, with,
};

use crate::kind_of;

static SHARED: LazyLock<Cluster> = LazyLock::new(|| Options::new().kubelets().start());

pub struct Site<'a> {
    pub name: &'static str,
    cluster: &'a Cluster,
}

impl Deref for Site<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

impl Site<'static> {
    pub fn new(name: &'static str, kinds: &[&str]) -> Self {
        Self::on(&SHARED, name, kinds)
    }
}

pub fn subset(kind: &str, fields: Value) -> Value {
    with(json!({"name": kind, "nodeSelector": {"kind": kind}}), fields)
}

/// 70% on `spot`, whose nodes are tainted, and at least two `on-demand`.
pub fn spot_with_a_floor(fields: Value) -> Value {
    let spot = json!({"weight": 70, "max": 50, "tolerations": [{"key": "spot", "operator": "Exists"}]});
    with(json!({"subsets": [subset("on-demand", json!({"weight": 30, "min": 2})), subset("spot", spot)]}), fields)
}

impl<'a> Site<'a> {
    /// With a node of each of these kinds.
    pub fn on(cluster: &'a Cluster, name: &'static str, kinds: &[&str]) -> Self {
        let site = Self { name, cluster };
        site.create_all(kinds.iter().map(|kind| site.node(kind).json()).chain([namespace(name, &[])]));
        site
    }

    pub fn node_name(&self, kind: &str) -> String {
        format!("{}.{kind}", self.name)
    }

    pub fn node(&self, kind: &str) -> NodeBuilder {
        let node = node(&self.node_name(kind)).label("site", self.name).label("kind", kind).allocatable("pods", "500");
        if kind == "spot" { node.taint("spot", "", "NoSchedule") } else { node }
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.name)
    }

    pub fn pod(&self, name: &str) -> PodBuilder {
        pod(name).namespace(self.name).spec(json!({"nodeSelector": {"site": self.name}}))
    }

    pub fn rule(&self, split: Value) -> Value {
        rule(self.name, "split", json!({"scheduling": {"split": split}}))
    }

    pub fn split(&self, split: Value) {
        self.apply(self.rule(split));
        self.sync_webhook();
        for webhook in self.webhooks() {
            webhook.wait_until("gates pods", || webhook.metric("valet_webhook_gating", &[]) == Some(1.0));
        }
    }

    pub fn status(&self) -> Value {
        self.get("PodAssignmentRule", &self.path("split"))["status"].take()
    }

    /// A policy for the site, which waits for nothing.
    pub fn evict(&self, spec: Value) {
        let own = json!({"matchLabels": {"kubernetes.io/metadata.name": self.name}});
        let defaults = json!({"action": "Evict", "afterSeconds": 0, "maxPerMinute": 600, "namespaceSelector": own});
        self.apply(policy(self.name, with(defaults, spec)));
    }

    pub fn scale(&self, kind: &str, name: &str, replicas: usize) {
        self.patch(kind, &self.path(name), json!({"spec": {"replicas": replicas}}));
    }

    /// Those that are not being deleted.
    pub fn pods(&self, workload: &str) -> Vec<Value> {
        let is_it = |pod: &Value| {
            pod["metadata"]["labels"]["workload-name"] == workload && pod["metadata"]["deletionTimestamp"].is_null()
        };
        self.list_in("Pod", self.name).into_iter().filter(is_it).collect()
    }

    /// Waits until the workload has just these Ready pods on each kind of node.
    #[track_caller]
    pub fn wait_for(&self, workload: &str, expected: &[(&str, usize)]) -> Vec<Value> {
        let expected = BTreeMap::from_iter(expected.iter().copied().filter(|(_, pods)| *pods > 0));
        self.eventually(&format!("{workload} has {expected:?}"), || {
            let (pods, mut counts) = (self.pods(workload), BTreeMap::new());
            for pod in &pods {
                *counts.entry(if is_ready(pod) { kind_of(pod) } else { "not Ready" }).or_default() += 1;
            }
            if counts == expected { Ok(pods.clone()) } else { Err(format!("{counts:?}")) }
        })
    }

    /// Gives the Deployment another image, and waits until only pods of that run.
    pub fn roll(&self, name: &str, image: &str) {
        self.kubectl(&["set", "image", "-n", self.name, &format!("deployment/{name}"), &format!("main={image}")])
            .success();
        self.eventually("the rollout is over", || {
            let pods = self.pods(name);
            let is_new = |pod: &Value| is_ready(pod) && pod["spec"]["containers"][0]["image"] == image;
            let state = |pod: &Value| {
                json!([pod["spec"]["containers"][0]["image"], pod["spec"]["nodeName"], crate::subset_of(pod)])
            };
            pods.iter().all(is_new).then_some(()).ok_or(Value::from_iter(pods.iter().map(state)))
        });
    }

    pub fn events(&self) -> Vec<Value> {
        self.list_in("Event", self.name).into_iter().filter(|event| event["reason"] == "MovedByPlacement").collect()
    }

    /// Runs valetctl in the site's namespace, with arguments that are separated by spaces.
    pub fn ctl(&self, arguments: &str) -> Output {
        self.valetctl(&Vec::from_iter(["-n", self.name].into_iter().chain(arguments.split(' '))))
    }
}
