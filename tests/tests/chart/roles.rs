use serde_json::{Value, json};
use valet_tests::{Api, NAMESPACE, Options, pod, render_chart};

use crate::VALET_DOWN;

/// Asks about `VERB GROUP/RESOURCE NAMESPACE NAME`, of which the last two may be left out.
fn may(user: &Api, action: &str) -> bool {
    let words: Vec<_> = action.split(' ').collect();
    let (group, resource) = words[1].split_once('/').unwrap();
    let attributes = json!({"verb": words[0], "group": group, "resource": resource, "namespace": words.get(2), "name": words.get(3)});
    let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    let review = user.request("POST", path, &json!({"spec": {"resourceAttributes": attributes}})).unwrap();
    review.object["status"]["allowed"] == true
}

#[track_caller]
fn expect(user: &Api, allowed: &[&str], forbidden: &[&str]) {
    for action in allowed {
        VALET_DOWN.eventually(&format!("the user may {action}"), || may(user, action));
    }
    for action in forbidden {
        assert!(!may(user, action), "the user may {action}");
    }
}

#[test]
fn the_webhook_writes_no_node_and_reads_no_secret_but_its_own() {
    expect(
        &VALET_DOWN.as_service_account(NAMESPACE, "valet-webhook"),
        &[
            "get /secrets valet-system valet-webhook-tls",
            "patch admissionregistration.k8s.io/mutatingwebhookconfigurations  valet",
        ],
        &[
            "patch /nodes",
            "update /nodes",
            "list /pods",
            "patch /namespaces",
            "get /secrets valet-system other",
            "list /secrets valet-system",
            "create /secrets default",
            "patch admissionregistration.k8s.io/mutatingwebhookconfigurations  other",
            "patch assignments.kube-valet.io/nodeassignmentgroups",
        ],
    );
}

#[test]
fn the_controller_reads_no_secret_and_removes_nothing() {
    expect(
        &VALET_DOWN.as_service_account(NAMESPACE, "valet-controller"),
        &["patch /nodes", "update coordination.k8s.io/leases valet-system valet-controller"],
        &[
            "get /secrets valet-system valet-webhook-tls",
            "list /secrets valet-system",
            "delete /nodes",
            "delete /pods default",
            "update coordination.k8s.io/leases valet-system other",
            "patch assignments.kube-valet.io/clusterpodassignmentrules",
            "patch admissionregistration.k8s.io/mutatingwebhookconfigurations  valet",
        ],
    );
}

/// The API server takes up to a second to load a ValidatingAdmissionPolicy.
fn wait_for_policy(object: &str) {
    let user = format!("--as=system:serviceaccount:{NAMESPACE}:valet-controller");
    let label = ["label", "-n", "kube-system", object, "probe=yes", "--dry-run=server", &user];
    VALET_DOWN.eventually("the policy is in force", || VALET_DOWN.kubectl(&label).stderr.contains("may only"));
}

#[test]
fn the_controller_writes_no_workload() {
    let kinds = ["deployments", "replicasets", "statefulsets", "daemonsets"].map(|plural| format!("apps/{plural}"));
    let kinds = kinds.iter().map(String::as_str).chain([
        "batch/jobs",
        "/replicationcontrollers",
        "policy/poddisruptionbudgets",
    ]);
    let writes = Vec::from_iter(
        kinds.flat_map(|kind| ["patch", "update", "create"].map(|verb| format!("{verb} {kind} default"))),
    );
    let controller = VALET_DOWN.as_service_account(NAMESPACE, "valet-controller");
    expect(&controller, &["get apps/deployments default"], &Vec::from_iter(writes.iter().map(String::as_str)));
}

#[test]
fn each_of_two_locks_keeps_the_controller_from_really_creating_a_pod_and_a_value_withholds_the_right() {
    let cluster = Options::new().without_controller().start();
    let controller = cluster.as_service_account(NAMESPACE, "valet-controller");
    let refused_for = |words: &str| {
        for namespace in ["default", "kube-system", NAMESPACE] {
            cluster.eventually(words, || {
                controller.try_create(pod("real").namespace(namespace)).unwrap_err().message.contains(words)
            });
            controller.dry_run(pod("dry").namespace(namespace)).unwrap();
        }
    };
    refused_for("valet-controller may only create a pod in a dry run");
    cluster.kubectl(&["delete", "validatingadmissionpolicybinding", "valet-controller-dry-runs"]).success();
    refused_for("valet's controller may create a pod only in a dry run");

    let rendered = render_chart(&json!({"controller": {"dryRunPods": false}}));
    let role =
        rendered.iter().find(|it| it["kind"] == "ClusterRole" && it["metadata"]["name"] == "valet-controller").unwrap();
    cluster.patch("ClusterRole", "valet-controller", json!({"rules": role["rules"]}));
    cluster.eventually("the right is gone", || !may(&controller, "create /pods default"));
}

#[test]
fn the_controller_takes_a_pod_out_of_its_replica_set_and_back_and_gives_it_no_other_owner() {
    let controller = VALET_DOWN.as_service_account(NAMESPACE, "valet-controller");
    let deployment = VALET_DOWN.create(pod("owner").namespace("kube-system").workload("Deployment", 0));
    let replica_set = VALET_DOWN.create(pod("owner").namespace("kube-system").workload("ReplicaSet", 0));
    let owners = |owner: &Value, kind: &str| json!([{"apiVersion": "apps/v1", "kind": kind, "name": "owner", "uid": owner["metadata"]["uid"], "controller": true}]);
    let (inside, outside) = (owners(&replica_set, "ReplicaSet"), owners(&deployment, "Deployment"));
    let change = |hash: Value, mark: Value, owners: &Value| json!({"metadata": {"labels": {"pod-template-hash": hash, "kube-valet.io/replaced": mark}, "ownerReferences": owners}});
    let stored = pod("moved").namespace("kube-system").label("pod-template-hash", "1");
    VALET_DOWN.create(stored);
    wait_for_policy("pod/moved");
    let patch = |patch: Value| controller.try_patch("Pod", "kube-system/moved", patch);
    for forbidden in [
        change(json!("2"), Value::Null, &Value::Null),
        change(json!("1"), Value::Null, &outside),
        change(json!("1"), json!("true"), &outside),
        change(Value::Null, json!("true"), &owners(&deployment, "StatefulSet")),
        change(Value::Null, json!("true"), &Value::Null),
    ] {
        assert!(patch(forbidden.clone()).unwrap_err().message.contains("may only"), "{forbidden}");
    }
    patch(change(Value::Null, json!("true"), &outside)).unwrap();
    patch(change(json!("1"), Value::Null, &inside)).unwrap();
}

#[test]
fn the_controller_nominates_a_gated_replacement_and_changes_nothing_else_of_a_status() {
    let controller = VALET_DOWN.as_service_account(NAMESPACE, "valet-controller");
    let gated = |name, gate| pod(name).namespace("kube-system").spec(json!({"schedulingGates": [{"name": gate}]}));
    VALET_DOWN.create_all([gated("steered", "kube-valet.io/move"), gated("unsteered", "example.com/quota")]);
    let patch = |name, query, patch: Value| {
        controller.request("PATCH", &format!("/api/v1/namespaces/kube-system/pods/{name}/status{query}"), &patch)
    };
    let nomination = json!({"status": {"nominatedNodeName": "a"}});
    VALET_DOWN.eventually("the policy is in force", || {
        patch("unsteered", "?dryRun=All", nomination.clone())
            .is_err_and(|failure| failure.message.contains("may only nominate"))
    });
    for forbidden in [json!({"status": {"phase": "Failed"}}), json!({"metadata": {"labels": {"a": "b"}}})] {
        assert!(
            patch("steered", "", forbidden.clone()).unwrap_err().message.contains("may only nominate"),
            "{forbidden}"
        );
    }
    patch("steered", "", nomination).unwrap();
}

#[test]
fn the_controller_gives_a_pod_its_subset_and_changes_nothing_else_of_it() {
    let controller = VALET_DOWN.as_service_account(NAMESPACE, "valet-controller");
    expect(&controller, &["patch /pods default"], &["update /pods default"]);
    let [ours, other] = ["kube-valet.io/split", "example.com/quota"].map(|name| json!({"name": name}));
    let gated =
        |name, gates| pod(name).namespace("kube-system").label("app", "a").spec(json!({"schedulingGates": gates}));
    VALET_DOWN.create_all([gated("gated", json!([ours, other])), gated("anothers", json!([other]))]);
    let patch = |name: &str, patch| controller.try_patch("Pod", &format!("kube-system/{name}"), patch);
    let forbidden = [
        ("gated", json!({"spec": {"containers": [{"name": "main", "image": "other"}]}})),
        ("gated", json!({"spec": {"activeDeadlineSeconds": 1}})),
        ("gated", json!({"spec": {"schedulingGates": null}})),
        ("gated", json!({"metadata": {"labels": {"app": null}}})),
        ("gated", json!({"metadata": {"annotations": {"a": "b"}}})),
        ("gated", json!({"metadata": {"finalizers": ["example.com/stay"]}})),
        ("anothers", json!({"spec": {"nodeSelector": {"a": "b"}}})),
    ];
    wait_for_policy("pod/gated");
    for (name, change) in forbidden {
        let refusal = patch(name, change.clone()).unwrap_err();
        assert!(refusal.message.contains("may only give a pod its subset"), "{change}: {refusal}");
    }
    let metadata = json!({"labels": {"kube-valet.io/subset": "a"}, "annotations": {"kube-valet.io/slot": "1"}});
    patch("gated", json!({"metadata": metadata, "spec": {"schedulingGates": [other], "nodeSelector": {"a": "b"}}}))
        .unwrap();
}

#[test]
fn a_namespaces_editor_writes_its_rules_and_its_viewer_reads_them() {
    let [list, create] =
        ["list", "create"].map(|verb| format!("{verb} assignments.kube-valet.io/podassignmentrules default"));
    for role in ["view", "edit"] {
        VALET_DOWN.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]).success();
    }
    expect(
        &VALET_DOWN.as_user("edit", &[]),
        &[&list, &create],
        &[
            "create assignments.kube-valet.io/podassignmentrules other",
            "create assignments.kube-valet.io/clusterpodassignmentrules",
            "create assignments.kube-valet.io/nodeassignmentgroups",
            "create assignments.kube-valet.io/podevictionpolicies",
        ],
    );
    expect(&VALET_DOWN.as_user("view", &[]), &[&list], &[&create]);
}
