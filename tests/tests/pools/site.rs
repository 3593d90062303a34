//! One test's corner of the shared cluster: its own nodes, and a group of its name that selects only those.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::{Value, json};
use valet_api::keys::assignment_key;
use valet_tests::{Cluster, NodeBuilder, Options, PodBuilder, group, merge, node, pod};

pub const GROUP: &str = "NodeAssignmentGroup";

static CLUSTER: LazyLock<Cluster> =
    LazyLock::new(|| Options::new().without_webhook().scheduler().controller_manager().start());
static LOCK: RwLock<()> = RwLock::new(());

pub struct Site {
    pub name: &'static str,
    _guards: (Option<RwLockReadGuard<'static, ()>>, Option<RwLockWriteGuard<'static, ()>>),
}

impl Deref for Site {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &CLUSTER
    }
}

impl Site {
    pub fn new(name: &'static str) -> Self {
        Self { name, _guards: (Some(LOCK.read().unwrap_or_else(PoisonError::into_inner)), None) }
    }

    /// With no other test running, for one that restarts the controller or reads its counters.
    pub fn alone(name: &'static str) -> Self {
        Self { name, _guards: (None, Some(LOCK.write().unwrap_or_else(PoisonError::into_inner))) }
    }

    /// The full name of one of the site's objects.
    pub fn id(&self, short: &str) -> String {
        format!("{}-{short}", self.name)
    }

    pub fn node(&self, short: &str) -> NodeBuilder {
        node(&self.id(short)).label("site", self.name)
    }

    /// One plain node for each letter.
    pub fn add_nodes(&self, names: &str) {
        self.create_all(names.chars().map(|name| self.node(&name.to_string())));
    }

    /// A pod that keeps to the site's nodes.
    pub fn pod(&self, short: &str) -> PodBuilder {
        pod(&self.id(short)).label("site", self.name).spec(json!({"nodeSelector": {"site": self.name}}))
    }

    /// A pod that requires one of the pools of the site's group, and tolerates its taint.
    pub fn pod_in(&self, short: &str, pool: &str) -> PodBuilder {
        self.pod(short)
            .spec(json!({"nodeSelector": {self.key(): pool}, "tolerations": [{"key": self.key(), "value": pool}]}))
    }

    /// Waits until the group's message has this text.
    #[track_caller]
    pub fn wait_message(&self, text: &str) {
        self.eventually(&format!("the status says {text}"), || {
            let message = self.get(GROUP, self.name)["status"]["conditions"][0]["message"].to_string();
            if message.contains(text) { Ok(()) } else { Err(message) }
        });
    }

    pub fn key(&self) -> String {
        assignment_key(self.name)
    }

    pub fn set_group(&self, spec: Value) {
        self.set_named_group(self.name, spec);
    }

    pub fn set_named_group(&self, name: &str, mut spec: Value) {
        merge(&mut spec, json!({"targetLabels": {"site": self.name}}));
        self.apply(group(name, spec));
    }

    pub fn cordon(&self, short: &str, cordoned: bool) {
        self.patch("Node", &self.id(short), json!({"spec": {"unschedulable": cordoned}}));
    }

    pub fn set_ready(&self, short: &str, ready: bool) {
        self.patch_status("Node", &self.id(short), node("").ready(ready).json()["status"].take());
    }

    /// By name.
    pub fn nodes(&self) -> Vec<Value> {
        self.list_labelled("Node", &format!("site={}", self.name))
    }

    pub fn versions(&self) -> Vec<Value> {
        self.nodes().iter().map(|node| node["metadata"]["resourceVersion"].clone()).collect()
    }

    /// Each node's value of a label, or `-`.
    pub fn labels(&self, key: &str) -> String {
        Vec::from_iter(self.nodes().iter().map(|node| label(node, key).unwrap_or("-"))).join(" ")
    }

    #[track_caller]
    pub fn wait_labels(&self, key: &str, expected: &str) {
        self.eventually(&format!("the nodes are {expected}"), || equal(self.labels(key), expected));
    }

    #[track_caller]
    pub fn wait_pools(&self, expected: &str) {
        self.wait_labels(&self.key(), expected);
    }

    /// Waits until the status is of the latest spec and gives this reason, and returns it.
    #[track_caller]
    pub fn wait_reason(&self, reason: &str) -> Value {
        wait_reason(self, GROUP, self.name, reason)
    }

    /// Waits until the controller has planned from all that has happened to nodes so far. A watch delivers in order,
    /// so it has once it counts a node that is added now.
    pub fn wait_caught_up(&self) {
        let marker = self.id("marker");
        self.create(group(&marker, json!({"existingLabel": marker, "assignments": [{"name": "it"}]})));
        self.create(node(&marker).label(&marker, "it"));
        self.eventually("the marker is counted", || self.get(GROUP, &marker)["status"]["numMatched"] == 1);
        // A round stores statuses before it writes nodes; the next one begins only after those writes.
        self.delete("Node", &marker);
        self.eventually("the marker is gone", || self.get(GROUP, &marker)["status"]["numMatched"] == 0);
        self.delete(GROUP, &marker);
    }

    /// Starts recording every version of the site's nodes.
    pub fn record(&self) -> Recording<'_> {
        let list = self.request("GET", &self.nodes_path(), &Value::Null).unwrap().object;
        Recording { site: self, list }
    }

    fn nodes_path(&self) -> String {
        format!("/api/v1/nodes?labelSelector=site={}", self.name)
    }

    pub fn events(&self) -> Vec<String> {
        let events = self.list_in("Event", "default");
        let ours = events.iter().filter(|event| event["involvedObject"]["name"] == self.name);
        let mut texts: Vec<_> = ours.map(|event| event["message"].as_str().unwrap().to_owned()).collect();
        texts.sort();
        texts
    }
}

pub struct Recording<'a> {
    site: &'a Site,
    list: Value,
}

impl Recording<'_> {
    /// All nodes as they were after each write since the start.
    pub fn states(self) -> Vec<Vec<Value>> {
        let by_name = |node: &Value| (node["metadata"]["name"].to_string(), node.clone());
        let version = |node: &Value| node["metadata"]["resourceVersion"].clone();
        let (start, end) = (version(&self.list), self.site.versions());
        let watch =
            format!("{}&watch=1&timeoutSeconds=1&resourceVersion={}", self.site.nodes_path(), start.as_str().unwrap());
        self.site.eventually("the replay reaches the present", || {
            let mut nodes: BTreeMap<_, _> = self.list["items"].as_array().unwrap().iter().map(by_name).collect();
            let mut states = Vec::new();
            for line in self.site.endpoint().get(&watch).unwrap().body.lines() {
                let event: Value = serde_json::from_str(line).unwrap();
                assert!(event["type"] == "ADDED" || event["type"] == "MODIFIED", "{event}");
                nodes.extend([by_name(&event["object"])]);
                states.push(Vec::from_iter(nodes.values().cloned()));
            }
            nodes.values().map(version).eq(end.iter().cloned()).then_some(states)
        })
    }
}

#[track_caller]
pub fn wait_reason(cluster: &Cluster, kind: &str, name: &str, reason: &str) -> Value {
    cluster.eventually(&format!("{name} is {reason}"), || {
        let mut object = cluster.get(kind, name);
        let status = object["status"].take();
        let current = status["observedGeneration"] == object["metadata"]["generation"];
        if current && status["conditions"][0]["reason"] == reason { Ok(status) } else { Err(status) }
    })
}

/// For `eventually`, which shows the last value that differed.
pub fn equal<T: PartialEq<U>, U>(actual: T, expected: U) -> Result<(), T> {
    if actual == expected { Ok(()) } else { Err(actual) }
}

pub fn label<'a>(node: &'a Value, key: &str) -> Option<&'a str> {
    node["metadata"]["labels"][key].as_str()
}

/// Each as `key=value:effect`.
pub fn taints(node: &Value) -> Vec<String> {
    let taints = node["spec"]["taints"].as_array().into_iter().flatten();
    let field = |taint: &Value, name| taint[name].as_str().unwrap_or_default().to_owned();
    taints.map(|it| format!("{}={}:{}", field(it, "key"), field(it, "value"), field(it, "effect"))).collect()
}

pub fn members(nodes: &[Value], key: &str, pool: &str) -> usize {
    nodes.iter().filter(|node| label(node, key) == Some(pool)).count()
}
