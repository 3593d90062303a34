use serde_json::json;
use valet_tests::{Api, NAMESPACE, pod};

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
            "create /pods default",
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
fn the_controller_restarts_a_deployment_and_changes_nothing_else_of_a_workload() {
    let controller = VALET_DOWN.as_service_account(NAMESPACE, "valet-controller");
    let owners = ["apps/replicasets", "apps/statefulsets", "apps/daemonsets", "batch/jobs", "/replicationcontrollers"];
    let writes = ["policy/poddisruptionbudgets"].into_iter().chain(owners);
    let writes = Vec::from_iter(writes.flat_map(|it| ["patch", "update"].map(|verb| format!("{verb} {it} default"))));
    expect(&controller, &["patch apps/deployments default"], &Vec::from_iter(writes.iter().map(String::as_str)));

    VALET_DOWN.create(pod("guarded").namespace("kube-system").workload("Deployment", 0));
    let patch = |subresource: &str, patch: &str| {
        let user = format!("--as=system:serviceaccount:{NAMESPACE}:valet-controller");
        let subresource = format!("--subresource={subresource}");
        VALET_DOWN.kubectl(&["patch", "-n", "kube-system", "deployment/guarded", &user, &subresource, "-p", patch])
    };
    let template = |template: serde_json::Value| json!({"spec": {"template": template}});
    let restart = json!({"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"});
    let forbidden = [
        json!({"spec": {"replicas": 3}}),
        json!({"spec": {"paused": true}}),
        json!({"metadata": {"labels": {"a": "b"}}}),
        json!({"metadata": {"finalizers": ["example.com/stay"]}}),
        template(json!({"spec": {"containers": [{"name": "main", "image": "other"}]}})),
        template(json!({"metadata": {"annotations": restart}, "spec": {"serviceAccountName": "other"}})),
        template(json!({"metadata": {"annotations": {"sidecar.example.com/image": "other"}}})),
        template(json!({"metadata": {"labels": {"a": "b"}}})),
    ];
    wait_for_policy("deployment/guarded");
    for change in forbidden {
        let refusal = patch("", &change.to_string()).stderr;
        assert!(refusal.contains("may only restart a Deployment"), "{change}: {refusal}");
    }
    assert!(patch("scale", r#"{"spec": {"replicas": 3}}"#).stderr.contains("Forbidden"));
    patch("", &template(json!({"metadata": {"annotations": restart}})).to_string()).success();
    let stored = VALET_DOWN.get("Deployment", "kube-system/guarded");
    assert_eq!(stored["spec"]["template"]["metadata"]["annotations"], restart);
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
