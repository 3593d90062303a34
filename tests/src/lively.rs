//! A cluster with something to look at, for `make dev` and for the tests of the page.

use serde_json::json;

use crate::{Cluster, cluster_rule, demo_nodes, group, is_ready, namespace, pod, policy, rule, text};

const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

impl Cluster {
    /// Adds a split, a Pending pod, and a move whose replacement never gets Ready. The cluster must have kubelets,
    /// [`demo_nodes`] and `examples/quickstart.yaml`.
    pub fn liven_up(&self) {
        for (number, node) in demo_nodes().enumerate() {
            let labels = json!({CAPACITY_TYPE: if number % 2 == 0 { "on-demand" } else { "spot" }});
            self.patch("Node", text(&node.json()["metadata"]["name"]), json!({"metadata": {"labels": labels}}));
        }
        self.create_all(["shop", "research"].map(|name| namespace(name, &[])));
        self.kubectl(&["apply", "-f", "examples/spot-with-a-floor.yaml"]).success();
        self.create(group(
            "accelerators",
            json!({"existingLabel": "example.com/accelerator", "assignments": [{"name": "gpu"}]}),
        ));
        let on_gpus = json!({"pools": [{"group": "accelerators", "assignments": ["gpu"]}]});
        self.create(cluster_rule("training", json!({"targetLabels": {"app": "train"}, "scheduling": on_gpus})));
        self.sync_webhook();

        let sized =
            |name, namespace, cpu, memory| pod(name).namespace(namespace).request("cpu", cpu).request("memory", memory);
        let cache = sized("cache", "shop", "500m", "6Gi").label("app", "cache");
        let cache = cache
            .with(json!({"spec": {"containers": [{"name": "main", "image": "example.com/cache"}]}}))
            .request("memory", "6Gi");
        self.create(sized("checkout", "shop", "1", "2Gi").label("spot", "allowed").workload("Deployment", 10));
        self.create(cache.workload("Deployment", 4));
        self.create(sized("simulation", "research", "3", "4Gi").label("workload", "job").workload("Job", 4));
        self.create(sized("train", "research", "2", "8Gi").label("app", "train"));
        let ready =
            || self.list("Pod").into_iter().filter(|pod| is_ready(pod) && pod["metadata"]["namespace"] != "default");
        self.eventually("the pods are Ready", || ready().count() == 18);

        self.kubelets().break_image("example.com/cache");
        let hosts = ready()
            .filter(|pod| pod["metadata"]["labels"]["app"] == "cache")
            .map(|pod| pod["spec"]["nodeName"].clone());
        let hosts = std::collections::BTreeSet::from_iter(hosts.map(|name| text(&name).to_owned()));
        let avoided = json!([{"key": "kubernetes.io/hostname", "values": Vec::from_iter(hosts.iter().take(2))}]);
        let in_shop = json!({"matchLabels": {"kubernetes.io/metadata.name": "shop"}});
        let spec = json!({"action": "Evict", "afterSeconds": 0, "replacementTimeoutSeconds": 86_400, "namespaceSelector": in_shop});
        self.create(policy("active-shop", spec));
        self.create(rule(
            "shop",
            "maintenance",
            json!({"targetLabels": {"app": "cache"}, "scheduling": {"nodeAntiAffinity": avoided}}),
        ));
        self.eventually("a move is under way", || {
            self.get("PodEvictionPolicy", "active-shop")["status"]["moving"] == 1
        });
        self.eventually("its replacement has been scheduled", || {
            let pods = self.list_labelled("Pod", "app=cache");
            pods.len() == 5
                && pods.iter().filter(|pod| !is_ready(pod) && pod["status"]["phase"] == "Running").count() == 1
        });
    }
}
