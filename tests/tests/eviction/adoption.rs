//! A cluster that has run without valet's rules gets tenant pools, and then loses a zone.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use valet_tests::{
    Cluster, Observer, Options, PodBuilder, bound_claim, cluster_rule, group, is_ready, namespace, node, pod, policy,
    workload_of,
};

use crate::{
    POLICY, ZONE, apart, blocked, budget, operate, operators_pods, strict_budget, text, wait_ready, with, with_claims,
};

const POOL: &str = "nag.assignments.kube-valet.io/tenants";
/// The workloads that must stay, with the reason.
const UNMOVABLE: [(&str, &str); 6] = [
    ("acme/batch", "Job"),
    ("acme/bare", "BarePod"),
    ("globex/scratch", "LocalStorage"),
    ("globex/lone", "SingleReplica"),
    ("shared/strict", "DisruptionBudget"),
    ("shared/agent", "DaemonSet"),
];
/// Each budget's workload and `minAvailable`.
const BUDGETS: [(&str, &str, u32); 5] =
    [("acme", "web", 3), ("acme", "db", 2), ("globex", "operated", 2), ("shared", "tools", 2), ("shared", "strict", 3)];

fn app(namespace: &str, name: &str) -> PodBuilder {
    pod(name).namespace(namespace).request("cpu", "500m")
}

fn workloads() -> Vec<Value> {
    let recreate = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let everywhere = |namespace| pod("agent").namespace(namespace).workload("DaemonSet", 0);
    let nightly =
        json!({"schedule": "0 3 29 2 *", "jobTemplate": {"spec": app("shared", "nightly").workload("Job", 1)["spec"]}});
    vec![
        app("acme", "web").workload("Deployment", 4),
        app("acme", "api").workload("Deployment", 3),
        app("acme", "single").workload("Deployment", 1),
        with(app("acme", "db").workload("StatefulSet", 3), json!({"spec": {"updateStrategy": {"type": "OnDelete"}}})),
        app("acme", "legacy").workload("ReplicationController", 2),
        app("acme", "apart").spec(apart("apart", "kubernetes.io/hostname")).workload("Deployment", 3),
        app("acme", "batch").workload("Job", 3),
        app("acme", "bare").json(),
        with(app("globex", "recreated").workload("Deployment", 2), recreate.clone()),
        with(app("globex", "lone").workload("Deployment", 1), recreate),
        app("globex", "paused").workload("Deployment", 2),
        app("globex", "plain").workload("ReplicaSet", 3),
        app("globex", "queue").workload("StatefulSet", 2),
        app("globex", "scratch").spec(json!({"volumes": [{"name": "tmp", "emptyDir": {}}]})).workload("Deployment", 2),
        app("shared", "tools").workload("Deployment", 4),
        app("shared", "strict").workload("StatefulSet", 3),
        app("shared", "exact").workload("Deployment", 2),
        strict_budget("shared", "exact"),
        with_claims(app("shared", "zonal").workload("StatefulSet", 2)),
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"namespace": "shared", "name": "nightly"}, "spec": nightly}),
        everywhere("shared"),
        everywhere("logging"),
    ]
}

fn tenant_pools() -> [Value; 3] {
    let pool = |name, size| json!({"name": name, "numDesired": size, "access": "Exclusive", "spreadBy": ZONE});
    let pools = json!({
        "daemonSetNamespaces": ["logging"], "assignments": [pool("acme", 9), pool("globex", 6)],
        "defaultAssignment": {"name": "shared"},
    });
    let rule = json!({
        "enforced": true, "namespaceSelector": {"matchExpressions": [{"key": "tenant", "operator": "Exists"}]},
        "scheduling": {"pools": [{"group": "tenants", "assignmentFromNamespaceLabel": "tenant"}]},
    });
    let all = json!({"action": "Evict", "afterSeconds": 3, "maxPerMinute": 300});
    [group("tenants", pools), cluster_rule("tenants", rule), policy("all", all)]
}

/// Applies the objects in one `kubectl apply`, and waits until only what must stay is on a node that `is_right` refuses.
fn converge(
    cluster: &Cluster,
    objects: &[Value],
    unmovable: &[(&str, &str)],
    is_right: impl Fn(&Value, &Value) -> bool,
) {
    let observer = Observer::start(cluster, None);
    let moved_before = cluster.try_get(POLICY, "all").map_or(0, |it| it["status"]["moved"].as_u64().unwrap());
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    cluster.kubectl_with_input(&["apply", "-f", "-"], &list.to_string()).success();
    cluster.kubectl(&["wait", "--for=condition=Ready", "nag/tenants", "--timeout=2m"]).success();
    let nodes = || {
        BTreeMap::from_iter(
            cluster
                .list("Node")
                .into_iter()
                .map(|it| (text(&it["metadata"]["name"]).to_owned(), it["metadata"]["labels"].clone())),
        )
    };
    let labels = nodes();
    let is_wrong = |pod: &Value| !is_right(pod, &labels[text(&pod["spec"]["nodeName"])]);

    let status = cluster.eventually("only what must stay is misplaced, and the status says so", || {
        let (pods, status) = (cluster.list("Pod"), cluster.get(POLICY, "all")["status"].take());
        if !pods.iter().all(is_ready) {
            return Err(format!("some pod is not Ready: {status}"));
        }
        let mut expected = BTreeMap::<_, u64>::new();
        for workload in pods.iter().filter(|pod| is_wrong(pod)).map(workload_of) {
            let reason = unmovable.iter().find(|(name, _)| *name == workload).ok_or(format!("{workload}: {status}"))?.1;
            *expected.entry(reason.to_owned()).or_default() += 1;
        }
        let is_done = blocked(&status) == expected && status["conditions"][0]["reason"] == "Blocked";
        if is_done && status["misplaced"] == expected.values().sum::<u64>() {
            Ok(status)
        } else {
            Err(format!("{expected:?}: {status}"))
        }
    });

    let removed = observer.removed();
    println!("moved {} pods; {}", removed.len(), status["conditions"][0]["message"]);
    assert_eq!(nodes(), labels, "a node has changed pool");
    assert!(removed.len() >= 5, "only {} pods had to move", removed.len());
    assert_eq!(status["moved"], moved_before + removed.len() as u64);
    removed.iter().for_each(|pod| assert!(is_wrong(pod), "{} was well placed", pod["metadata"]["name"]));
    observer.assert_no_outage();
    observer.assert_never_short(&["web", "api", "single", "apart", "paused", "tools", "exact"]);
    assert!(
        cluster.list("Deployment").iter().all(|it| it["metadata"]["generation"] == 1 || it["spec"]["paused"] == true)
    );
    for (namespace, name, min_available) in BUDGETS {
        assert!(observer.fewest_ready(&format!("{namespace}/{name}")) >= min_available as usize, "{name}'s budget");
    }
}

#[test]
fn one_apply_brings_tenant_pools_to_a_running_cluster_and_another_evacuates_a_zone() {
    let cluster = Options::new().kubelets().start();
    let nodes = (0..30).map(|i| node(&format!("n{i:02}")).zone(["a", "b", "c"][i % 3]));
    cluster
        .create_all(nodes.enumerate().map(|(i, it)| if i == 28 { it.taint("foreign", "", "NoSchedule") } else { it }));
    cluster.create_all(["acme", "globex"].map(|name| namespace(name, &[("tenant", name)])));
    cluster.create_all(["shared", "logging"].map(|name| namespace(name, &[])));
    cluster
        .create_all(["data-zonal-0", "data-zonal-1"].into_iter().flat_map(|it| bound_claim("shared", it, (ZONE, "c"))));
    cluster.create_all(
        workloads().into_iter().chain(BUDGETS.map(|(namespace, name, least)| budget(namespace, name, least))),
    );
    let _operator = operate(&cluster, operators_pods(&cluster, app("globex", "operated"), 3));
    for (namespace, pods) in [("acme", 20), ("globex", 15), ("shared", 11 + 29), ("logging", 29)] {
        wait_ready(&cluster, namespace, pods);
    }
    cluster.patch("Deployment", "globex/paused", json!({"spec": {"paused": true}}));

    let is_in_its_pool = |pod: &Value, node: &Value| {
        let namespace = text(&pod["metadata"]["namespace"]);
        namespace == "logging" || node[POOL] == namespace
    };
    converge(&cluster, &tenant_pools(), &UNMOVABLE, is_in_its_pool);

    let off_c = json!({"nodeAntiAffinity": [{"key": ZONE, "values": ["c"]}]});
    let evacuation = cluster_rule("evacuate-c", json!({"scheduling": off_c}));
    let unmovable = [&UNMOVABLE[..], &[("shared/zonal", "Volume")]].concat();
    converge(&cluster, &[evacuation], &unmovable, |pod, node| {
        is_in_its_pool(pod, node) && (node[ZONE] != "c" || pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet")
    });
}
