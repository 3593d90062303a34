//! One test's corner of a cluster: a namespace, a policy and nodes of its name. A rule keeps its pods on the nodes with
//! `disk=hdd`, until the test changes it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::LazyLock;

use serde_json::{Value, json};
use valet_tests::{
    Admitted, Cluster, Failure, NodeBuilder, Observer, Options, Output, PodBuilder, namespace, node, pod, policy, rule,
};

use crate::{POLICY, is_replaced, name_of, text, wait_ready, wait_status, with};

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
    pub fn new(name: &'static str) -> Self {
        Self::on(&SHARED, name)
    }
}

impl<'a> Site<'a> {
    /// With the nodes `old` and `new`.
    pub fn on(cluster: &'a Cluster, name: &'static str) -> Self {
        let site = Self { name, cluster };
        site.create_all([namespace(name, &[]), site.node("old", "hdd").json(), site.node("new", "ssd").json()]);
        site.send_to("hdd");
        site
    }

    pub fn id(&self, short: &str) -> String {
        format!("{}-{short}", self.name)
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.name)
    }

    pub fn node(&self, short: &str, disk: &str) -> NodeBuilder {
        node(&self.id(short)).label("site", self.name).label("disk", disk)
    }

    pub fn pod(&self, name: &str) -> PodBuilder {
        pod(name).namespace(self.name).spec(json!({"nodeSelector": {"site": self.name}}))
    }

    pub fn rule(&self, disk: &str) -> Value {
        let term = json!({"matchExpressions": [{"key": "disk", "operator": "In", "values": [disk]}]});
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        rule(self.name, "disk", json!({"scheduling": {"affinity": {"nodeAffinity": required}}}))
    }

    pub fn send_to(&self, disk: &str) {
        self.apply(self.rule(disk));
        self.sync_webhook();
    }

    /// Creates the objects, waits until the namespace has this many Ready pods, and watches them from then on.
    pub fn run(&self, objects: impl IntoIterator<Item = Value>, pods: usize) -> Observer {
        // Of several budgets for one pod, Kubernetes recounts only one when the pod changes.
        let (budgets, others): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|it| it["kind"] == "PodDisruptionBudget");
        self.create_all(others);
        wait_ready(self, self.name, pods);
        self.create_all(budgets);
        self.eventually("every budget has counted its pods", || {
            self.list_in("PodDisruptionBudget", self.name).iter().all(|it| {
                it["status"]["currentHealthy"] == it["status"]["expectedPods"]
                    && it["status"]["currentHealthy"].as_u64() > Some(0)
            })
        });
        Observer::start(self, Some(self.name))
    }

    /// With an image of its own, which the kubelets can be told to break.
    pub fn fragile_pod(&self, name: &str) -> PodBuilder {
        self.pod(name).spec(json!({"containers": [{"name": "main", "image": self.path(name)}]}))
    }

    pub fn pod_names(&self) -> BTreeSet<String> {
        self.list_in("Pod", self.name).iter().map(|pod| name_of(pod).to_owned()).collect()
    }

    pub fn replaced_pods(&self) -> Vec<Value> {
        self.list_in("Pod", self.name).into_iter().filter(is_replaced).collect()
    }

    /// Waits until the namespace has just these pods again, each in its ReplicaSet.
    #[track_caller]
    pub fn wait_undone(&self, before: &BTreeSet<String>) {
        self.eventually("every move is undone", || {
            let (now, replaced) = (self.pod_names(), self.replaced_pods().len());
            (now == *before && replaced == 0).then_some(()).ok_or(format!("{now:?}, of which {replaced} replaced"))
        });
    }

    pub fn ask_to_evict(&self, pod: &str, fields: Value) -> Result<Admitted, Failure> {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        self.request("POST", &format!("/api/v1/namespaces/{}/pods/{pod}/eviction", self.name), &with(eviction, fields))
    }

    /// The messages of the namespace's Events with this reason.
    pub fn events(&self, reason: &str) -> Vec<String> {
        let events = self.list_in("Event", self.name).into_iter().filter(|event| event["reason"] == reason);
        events.map(|event| text(&event["message"]).to_owned()).collect()
    }

    /// Creates or replaces the site's policy, which waits for nothing unless `spec` says so.
    pub fn evict(&self, spec: Value) {
        let own = json!({"matchLabels": {"kubernetes.io/metadata.name": self.name}});
        let defaults = json!({"action": "Evict", "afterSeconds": 0, "maxPerMinute": 600, "namespaceSelector": own});
        self.apply(policy(self.name, with(defaults, spec)));
    }

    #[track_caller]
    pub fn wait_status(&self, reason: &str, blocked: &[(&str, u64)]) -> Value {
        wait_status(self, self.name, reason, blocked)
    }

    /// Waits for the policy to have blocked these pods, and checks that it has moved none.
    #[track_caller]
    pub fn assert_blocked(&self, observer: &Observer, blocked: &[(&str, u64)]) -> Value {
        let status = self.wait_status("Blocked", blocked);
        assert_eq!((&status["moved"], &status["recentMoves"]), (&json!(0), &Value::Null), "{status}");
        assert_eq!(observer.removed(), Vec::<Value>::new());
        status
    }

    /// Waits until the policy has moved this many pods and has none left to move.
    #[track_caller]
    pub fn assert_moves(&self, observer: &Observer, moves: usize) {
        self.eventually(&format!("{moves} pods have been moved"), || {
            let status = self.get(POLICY, self.name)["status"].take();
            (status["moved"] == moves).then_some(()).ok_or(status.to_string())
        });
        self.wait_status("Settled", &[]);
        self.eventually("the observer has seen the moves", || {
            let gone = observer.removed();
            let gone = gone.iter().map(|pod| format!("{} on {}", pod["metadata"]["name"], pod["spec"]["nodeName"]));
            (gone.len() == moves).then_some(()).ok_or(Vec::from_iter(gone))
        });
    }

    /// The short names of the nodes that have the namespace's pods.
    pub fn nodes_in_use(&self) -> BTreeSet<String> {
        let pods =
            self.list_in("Pod", self.name).into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods.map(|pod| text(&pod["spec"]["nodeName"]).trim_start_matches(&self.id("")).to_owned()).collect()
    }

    /// Runs valetctl in the site's namespace, with arguments that are separated by spaces.
    pub fn ctl(&self, arguments: &str) -> Output {
        self.valetctl(&Vec::from_iter(["-n", self.name].into_iter().chain(arguments.split(' '))))
    }
}
