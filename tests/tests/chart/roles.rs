use serde_json::json;
use valet_tests::{Api, NAMESPACE};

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
        ],
    );
    expect(&VALET_DOWN.as_user("view", &[]), &[&list], &[&create]);
}
