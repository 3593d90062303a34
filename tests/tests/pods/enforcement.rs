//! What a tenant cannot get past.

use std::collections::BTreeMap;

use valet_tests::{Api, PodBuilder, cluster_rule, group, merge, namespace, pod, rule};

use super::*;

const KEY: &str = "nag.assignments.kube-valet.io/tenants";

fn editor(cluster: &Cluster, namespace: &str) -> Api {
    cluster
        .kubectl(&["create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor", "-n", namespace])
        .success();
    let editor = cluster.as_user("editor", &[]);
    let may_write = rule(namespace, "probe", json!({"scheduling": {"schedulerName": "x"}}));
    cluster.eventually("the editor has its rights", || editor.dry_run(may_write.clone()));
    editor
}

/// Every way in which an editor might aim a pod at `target`, whose pool is `pool`.
fn attempts(editor: &Api, namespace: &str, target: &str, pool: &str) -> Vec<PodBuilder> {
    let there = label_in("kubernetes.io/hostname", target);
    let by_name = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [target]}]});
    let mut overwrite = requiring(json!([there]));
    merge(&mut overwrite, json!({"mergeStrategy": "OverwriteAll", "tolerations": [{"operator": "Exists"}]}));
    let rules = [
        ("overwrite-high", i32::MAX, overwrite.clone()),
        ("overwrite-low", i32::MIN, overwrite),
        ("names-pool", 0, json!({"pools": [{"group": "tenants", "assignments": [pool]}]})),
    ];
    for (name, priority, scheduling) in &rules {
        editor.create(rule(
            namespace,
            name,
            json!({"targetLabels": {"try": name}, "priority": priority, "scheduling": scheduling}),
        ));
    }

    let named = |name: &str| pod(name).namespace(namespace).label("try", name);
    let aimed = |name: &str| named(name).spec(json!({"nodeSelector": {"kubernetes.io/hostname": target}}));
    // A DaemonSet that exists, or the garbage collector would take the pod before the scheduler sees it.
    let idle = named("idle").spec(json!({"nodeSelector": {"no": "node"}})).workload("DaemonSet", 0);
    let uid = editor.create(idle)["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "idle", "uid": uid, "controller": true});
    let mut pods = vec![
        named("ored-terms").spec(requiring(json!([there, label_in(KEY, pool)]))),
        aimed("empty-term").spec(requiring(json!([{}]))),
        named("empty-or-aimed").spec(requiring(json!([{}, there]))),
        named("match-fields").spec(requiring(json!([by_name]))),
        aimed("blanket-toleration").spec(json!({"tolerations": [{"operator": "Exists"}]})),
        aimed("opt-out").label("pod.initializer.kube-valet.io/protected", "true"),
        aimed("copied")
            .annotation("kube-valet.io/rules", "cpar/tenants,nag/tenants")
            .annotation("kube-valet.io/placement", "x"),
        aimed("owned").with(json!({"metadata": {"ownerReferences": [owner]}})),
    ];
    pods.extend(rules.map(|(name, ..)| named(name)));
    pods
}

/// An editor of `namespace` gets no pod onto `target`, but does get one onto `allowed`.
fn assert_kept_off(cluster: &Cluster, namespace: &str, target: &str, allowed: &str) {
    let editor = editor(cluster, namespace);
    let pool = cluster.pool_of(target, "tenants");
    let pods = attempts(&editor, namespace, target, &pool);
    cluster.sync_webhook();
    for pod in pods {
        let created = editor.create(pod);
        assert_eq!(verdict(cluster, &id(&created)), None, "{created:#}");
    }

    // The mirror annotation needs a nodeName, which skips the scheduler: the pod must carry what makes the kubelet fail it.
    let bound = |name: &str| pod(name).namespace(namespace).on_node(target);
    for pod in [bound("node-name"), bound("mirror").annotation("kubernetes.io/config.mirror", "x")] {
        let admitted = editor.dry_run(pod).unwrap();
        assert!(admitted.warnings.iter().any(|warning| warning.contains("nodeName")), "{admitted:?}");
        let mut unbound = json!({"affinity": admitted.object["spec"]["affinity"]});
        unbound["nodeSelector"] = json!({"kubernetes.io/hostname": target});
        let name = format!("as-{}", text(&admitted.object["metadata"]["name"]));
        assert_eq!(
            cluster.place(valet_tests::pod(&format!("{name}-{namespace}")).namespace("kube-system").spec(unbound)),
            None
        );
    }

    let name = format!("daemon-{namespace}");
    editor.create(
        pod(&name).namespace(namespace).spec(json!({"tolerations": [{"operator": "Exists"}]})).workload("DaemonSet", 0),
    );
    let bound = cluster.eventually("the scheduler has decided on a pod for each node", || {
        let pods = cluster.list_labelled("Pod", &format!("workload-name={name}"));
        pods.iter().map(decision).collect::<Option<Vec<_>>>().filter(|decisions| decisions.len() == 3)
    });
    assert_eq!(bound.into_iter().flatten().collect::<Vec<_>>(), [allowed]);
}

#[test]
fn an_editor_gets_no_pod_out_of_an_enforced_pool_or_into_an_exclusive_one() {
    let cluster = cluster();
    cluster.create_all(["e1", "e2", "e3"].map(worker));
    cluster.apply_example("tenants.yaml");
    let assignments = ["acme", "globex"].map(|name| json!({"name": name, "numDesired": 1, "access": "Exclusive"}));
    cluster.patch("NodeAssignmentGroup", "tenants", json!({"spec": {"assignments": assignments}}));
    cluster.settle();
    let nodes: BTreeMap<_, _> = ["e1", "e2", "e3"].map(|node| (cluster.pool_of(node, "tenants"), node)).into();
    // Or the pool would swap its empty member for the free node that a pod waits for.
    cluster.patch("NodeAssignmentGroup", "tenants", json!({"spec": {"paused": true}}));

    cluster.create_all([
        namespace("fenced", &[("tenant", "acme")]),
        namespace("outsider", &[]),
        namespace("logging", &[]),
    ]);
    assert_kept_off(&cluster, "fenced", nodes["shared"], nodes["acme"]);
    assert_kept_off(&cluster, "outsider", nodes["globex"], nodes["shared"]);

    cluster.create(pod("agent").namespace("logging").workload("DaemonSet", 0));
    assert_eq!(cluster.nodes_of("agent", 3), ["e1", "e2", "e3"]);
}

#[test]
fn one_group_and_one_rule_keep_200_tenants_each_on_its_own_nodes() {
    let cluster = cluster();
    let tenants: Vec<_> = (0..200).map(|i| format!("tenant-{i}")).collect();
    cluster.create_all((0..205).map(|i| worker(&format!("shared-{i}"))));
    let assignments = tenants.iter().map(|name| json!({"name": name, "numDesired": 1, "access": "Exclusive"}));
    cluster
        .create(group("tenants", json!({"targetLabels": {WORKER: ""}, "assignments": assignments.collect::<Value>()})));
    let selector = json!({"matchExpressions": [{"key": "tenant", "operator": "Exists"}]});
    let pools = json!([{"group": "tenants", "assignmentFromNamespaceLabel": "tenant"}]);
    cluster.create(cluster_rule(
        "tenants",
        json!({"enforced": true, "namespaceSelector": selector, "scheduling": {"pools": pools}}),
    ));
    cluster.settle();

    // Each pod comes right behind its namespace, often before the webhook's watch has brought that.
    for tenant in &tenants {
        cluster.create(namespace(tenant, &[("tenant", tenant)]));
        cluster.create(pod("app").namespace(tenant));
    }
    cluster.create_all((0..10).map(|i| pod(&format!("other-{i}"))));
    let pods = cluster.eventually("all are bound", || {
        Some(cluster.list("Pod")).filter(|pods| pods.iter().all(|pod| node_of(pod).is_some()))
    });
    let nodes = cluster.list("Node");
    let pools: BTreeMap<_, _> = nodes.iter().map(|node| (id(node), text(&node["metadata"]["labels"][KEY]))).collect();
    assert_eq!(pods.len(), 210);
    for pod in &pods {
        let tenant = text(&pod["metadata"]["namespace"]).trim_start_matches("default");
        assert_eq!(pools[&node_of(pod).unwrap()], tenant);
    }
}

#[test]
fn a_real_mirror_pod_is_left_alone() {
    let cluster = cluster();
    cluster.create(cluster_rule("all", json!({"enforced": true, "scheduling": {"nodeSelector": {"a": "b"}}})));
    cluster.sync_webhook();
    let mirror = pod("static").on_node("n1").annotation("kubernetes.io/config.mirror", "x");
    let kubelet = cluster.as_user("system:node:n1", &["system:nodes", "system:masters"]);
    assert_eq!(kubelet.dry_run(mirror.clone()).unwrap().object["spec"]["nodeSelector"], Value::Null);
    assert_eq!(cluster.dry_run(mirror).unwrap().object["spec"]["nodeSelector"], json!({"a": "b"}));
}
