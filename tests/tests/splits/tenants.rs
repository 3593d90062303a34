//! What a namespace's user can and cannot do with a split.

use serde_json::json;
use valet_tests::{Options, cluster_rule, group, namespace, pod, text};

use crate::site::{Site, subset};
use crate::{GATE, is_gated, kind_of, subset_of};

/// The enforced pool has the nodes `a` and `b`. The node `gold` is another's exclusive pool.
fn confined(name: &'static str) -> Site<'static> {
    let (site, key) = (Site::new(name, &[]), format!("{name}.test/pool"));
    site.create_all(
        [("a", "own"), ("b", "own"), ("gold", "gold"), ("open", "none")]
            .map(|(kind, pool)| site.node(kind).label(&key, pool)),
    );
    let pools = json!([{"name": "own"}, {"name": "gold", "access": "Exclusive"}]);
    site.create(group(name, json!({"existingLabel": key, "assignments": pools})));
    let own = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let scheduling = json!({"pools": [{"group": name, "assignments": ["own"]}]});
    site.create(cluster_rule(name, json!({"enforced": true, "namespaceSelector": own, "scheduling": scheduling})));
    site
}

#[test]
fn a_split_cannot_leave_an_enforced_pool() {
    let site = confined("confined");
    let gold = json!({"name": "gold", "pool": {"group": site.name, "assignments": ["gold"]}, "weight": 1});
    let [a, b, open] = ["a", "b", "open"].map(|kind| subset(kind, json!({"weight": 1})));
    site.split(json!({"subsets": [gold, open, a, b], "fallbackSeconds": 1}));
    site.create(site.pod("web").workload("Deployment", 6));
    // `gold` contradicts the pool, and is skipped. `open` has no node in it, and its pods fall back to the first other.
    site.wait_for("web", &[("a", 4), ("b", 2)]);
}

#[test]
fn a_forged_label_gate_or_cost_gets_a_pod_nowhere_else() {
    let site = confined("forger");
    site.split(
        json!({"subsets": [subset("a", json!({"weight": 1})), subset("b", json!({})), subset("gold", json!({}))]}),
    );
    let forged = |name| {
        let pod = site.pod(name).label("kube-valet.io/subset", "gold").annotation("kube-valet.io/slot", "4000000000");
        pod.annotation("controller.kubernetes.io/pod-deletion-cost", "2147483647")
            .spec(json!({"schedulingGates": [{"name": GATE}]}))
    };
    site.create(forged("web").workload("Deployment", 3));
    for pod in site.wait_for("web", &[("a", 3)]) {
        assert_eq!(
            (subset_of(&pod), text(&pod["metadata"]["annotations"]["controller.kubernetes.io/pod-deletion-cost"])),
            ("a", "2147483647")
        );
    }

    // A pod that opts out has no split, so nobody would lift the gate that it brings.
    let out = site.create(forged("out").label("pod.initializer.kube-valet.io/protected", "true"));
    assert!(!is_gated(&out));
    site.wait_bound(&site.path("out"));
    assert!(["a", "b"].contains(&kind_of(&site.get("Pod", &site.path("out")))));

    // Another's gate stays, and keeps the pod open to its owner, who can narrow it but not widen it.
    site.create(site.pod("held").spec(json!({"schedulingGates": [{"name": "example.com/hold"}]})));
    let held = site
        .eventually("valet's gate is lifted", || Some(site.get("Pod", &site.path("held"))).filter(|it| !is_gated(it)));
    assert_eq!(held["spec"]["schedulingGates"], json!([{"name": "example.com/hold"}]));
    for change in [json!({"affinity": null}), json!({"nodeSelector": {"kind": "gold"}})] {
        assert_eq!(site.try_patch("Pod", &site.path("held"), json!({"spec": change})).unwrap_err().code, 422);
    }
}

#[test]
fn six_namespaces_that_take_all_the_memory_they_can_leave_a_seventh_its_split() {
    let cluster = Options::new().kubelets().start();
    let site = Site::on(&cluster, "seventh", &["a", "b"]);
    site.split(json!({"subsets": [subset("a", json!({"weight": 1})), subset("b", json!({"weight": 1}))]}));
    // Each of these pods is reckoned at nearly the most that is kept of one, and forty at more than a namespace may have.
    let tolerations = Vec::from_iter((0..650).map(|key| json!({"key": format!("k{key}"), "operator": "Exists"})));
    let spec = json!({"tolerations": tolerations, "schedulerName": "none"});
    for name in (1..=7).map(|number| format!("greedy-{number}")) {
        cluster.create(namespace(&name, &[]));
        let large = |number| {
            pod(&format!("p{number}")).namespace(&name).label("number", &format!("{number}")).spec(spec.clone())
        };
        cluster.create_all((0..42).map(large));
    }
    site.create(site.pod("web").workload("Deployment", 6));
    site.wait_for("web", &[("a", 3), ("b", 3)]);
    site.evict(json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "greedy-7"}}}));
    site.eventually("the last to come was refused more memory", || {
        site.get("PodEvictionPolicy", site.name)["status"]["blocked"][0]["reason"] == "NotJudged"
    });
}
