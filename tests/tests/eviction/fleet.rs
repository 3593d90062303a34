//! Plain `kubectl drain` replaces every node of a cluster that has pools, a split and an enforced rule.

use serde_json::json;
use valet_tests::{Observer, Options, cluster_rule, group, namespace, node, pod, policy, rule};

use crate::{POLICY, ZONE, budget, strict_budget, text, wait_ready};

const POOL: &str = "nag.assignments.kube-valet.io/teams";
const DEPLOYMENTS: [&str; 6] = ["checkout", "single", "exact", "spread", "split", "tool"];

#[test]
fn twelve_nodes_are_replaced_three_at_a_time_and_no_deployment_is_ever_short() {
    let cluster = Options::new().kubelets().start();
    let machine = |age: &str, number: usize| {
        let kind = if number.is_multiple_of(2) { "firm" } else { "cheap" };
        node(&format!("{age}-{number}")).zone(["a", "b", "c"][number % 3]).label("kind", kind)
    };
    cluster.create_all((0..12).map(|number| machine("old", number)));
    cluster.create_all(["acme", "shop"].map(|name| namespace(name, &[])));
    let pool = json!({"name": "acme", "numDesired": 3, "access": "Exclusive", "spreadBy": ZONE});
    let in_acme = json!({"matchLabels": {"kubernetes.io/metadata.name": "acme"}});
    let to_pool = json!({"pools": [{"group": "teams", "assignments": ["acme"]}]});
    let subsets = ["firm", "cheap"].map(|kind| json!({"name": kind, "nodeSelector": {"kind": kind}, "weight": 1}));
    cluster.create_all([
        group("teams", json!({"assignments": [pool], "defaultAssignment": {"name": "shared"}})),
        cluster_rule("acme", json!({"enforced": true, "namespaceSelector": in_acme, "scheduling": to_pool})),
        rule(
            "shop",
            "split",
            json!({"targetLabels": {"workload-name": "split"}, "scheduling": {"split": {"subsets": subsets}}}),
        ),
        policy("drains", json!({"action": "Evict", "moveFor": ["Drains"]})),
    ]);
    cluster.kubectl(&["wait", "--for=condition=Ready", "nag/teams", "pep/drains", "--timeout=2m"]).success();
    cluster.sync_webhook();

    let app = |namespace, name| pod(name).namespace(namespace).request("cpu", "1");
    let selector = json!({"matchLabels": {"workload-name": "spread"}});
    let spread =
        json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector});
    cluster.create_all([
        app("acme", "checkout").workload("Deployment", 4),
        app("acme", "single").workload("Deployment", 1),
        app("shop", "exact").workload("Deployment", 2),
        app("shop", "spread").spec(json!({"topologySpreadConstraints": [spread]})).workload("Deployment", 3),
        app("shop", "split").workload("Deployment", 4),
        app("shop", "tool").workload("Deployment", 1),
        app("shop", "db").workload("StatefulSet", 3),
    ]);
    wait_ready(&cluster, "acme", 5);
    wait_ready(&cluster, "shop", 13);
    cluster.create_all([strict_budget("acme", "single"), strict_budget("shop", "exact"), budget("shop", "db", 2)]);
    let observer = Observer::start(&cluster, None);

    for batch in [0..3, 3..6, 6..9, 9..12] {
        cluster.create_all(batch.clone().map(|number| machine("new", number)));
        let names = Vec::from_iter(batch.map(|number| format!("old-{number}")));
        std::thread::scope(|scope| {
            for name in &names {
                scope.spawn(|| cluster.kubectl(&["drain", name, "--timeout=3m"]).success());
            }
        });
        names.iter().for_each(|name| cluster.delete("Node", name));
    }
    wait_ready(&cluster, "acme", 5);
    wait_ready(&cluster, "shop", 13);
    observer.assert_never_short(&DEPLOYMENTS);
    assert_eq!(observer.fewest_ready("shop/db"), 2);

    let labels_of =
        |pod: &serde_json::Value| cluster.get("Node", text(&pod["spec"]["nodeName"]))["metadata"]["labels"].take();
    assert!(cluster.list_in("Pod", "acme").iter().all(|pod| labels_of(pod)[POOL] == "acme"));
    let split = cluster.list_labelled("Pod", "workload-name=split");
    assert_eq!(split.iter().filter(|pod| labels_of(pod)["kind"] == "firm").count(), 2);
    let status = cluster.get(POLICY, "drains")["status"].take();
    println!("{} pods were replaced first", status["moved"]);
    assert!(status["moved"].as_u64() >= Some(15) && status["failedMoves"].is_null(), "{status}");
}
