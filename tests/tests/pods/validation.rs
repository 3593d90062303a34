//! Bad groups and rules: refused by `/validate`, by the CRDs alone where they can, and reported in the status.

use valet_tests::{cluster_rule, group, merge, pod, rule, yaml};

use super::*;

fn tolerating() -> Value {
    json!({"tolerations": [{"key": "a"}]})
}

fn cases() -> Vec<Value> {
    let many = |count: usize, entry: fn(usize) -> Value| (0..count).map(entry).collect::<Value>();
    let limit = |kind: &str, spec: Value, field: &str, most: u32| json!({kind: spec, "field": field, "says": format!("at most {most}"), "crd": format!("at most {most}")});
    let mut cases: Vec<Value> = serde_json::from_value(yaml(include_str!("refusals.yaml"))).unwrap();
    cases.extend([
        limit("group", json!({"assignments": many(1025, |i| json!({"name": format!("a{i}")}))}), "assignments", 1024),
        limit("scheduling", json!({"tolerations": many(65, |i| json!({"key": format!("k{i}")}))}), "tolerations", 64),
        limit(
            "scheduling",
            json!({"nodeAntiAffinity": [{"key": "a", "values": many(1025, |i| i.to_string().into())}]}),
            "values",
            1024,
        ),
    ]);
    cases
}

fn object(case: &Value) -> Value {
    let on_top_of = |mut base: Value, fields: &Value| {
        merge(&mut base, fields.clone());
        base
    };
    let injecting = |scheduling: Value| cluster_rule("case", json!({"scheduling": scheduling}));
    let forms = case.as_object().unwrap().iter().find_map(|(form, given)| {
        Some(match form.as_str() {
            "group" => group(case["name"].as_str().unwrap_or("case"), given.clone()),
            "rule" => cluster_rule("case", on_top_of(json!({"scheduling": tolerating()}), given)),
            "namespaced" => rule("default", "case", on_top_of(json!({"scheduling": tolerating()}), given)),
            "scheduling" => injecting(given.clone()),
            "term" => injecting(requiring(json!([given]))),
            "podTerm" => injecting(json!({"affinity": {"podAffinity": {REQUIRED: [given]}}})),
            "toleration" => injecting(json!({"tolerations": [given]})),
            "spread" => {
                let base = json!({"maxSkew": 1, "topologyKey": "a", "whenUnsatisfiable": "ScheduleAnyway"});
                injecting(json!({"topologySpreadConstraints": [on_top_of(base, given)]}))
            }
            _ => return None,
        })
    });
    forms.unwrap()
}

/// The API server's answer to a strict dry run, as kubectl would ask for.
fn refusal(cluster: &Cluster, object: &Value) -> Option<String> {
    let scope = object["metadata"]["namespace"].as_str().map(|name| format!("namespaces/{name}/")).unwrap_or_default();
    let plural = format!("{}s", text(&object["kind"]).to_lowercase());
    let path = format!("/apis/{}/{scope}{plural}?dryRun=All&fieldValidation=Strict", text(&object["apiVersion"]));
    cluster.request("POST", &path, object).err().map(|failure| failure.message)
}

fn names_the_fault(case: &Value, message: &str) -> bool {
    message.contains(&format!("{}: ", text(&case["field"]))) && message.contains(text(&case["says"]))
}

#[test]
fn validate_refuses_each_fault_once_naming_the_field_and_the_remedy() {
    let cluster = cluster();
    let webhook = cluster.webhook().https();
    let mut wrong = Vec::new();
    for case in cases() {
        let object = object(&case);
        // Directly too, since the API server does not call it for what the CRD refuses.
        let kind = json!({"group": "assignments.kube-valet.io", "version": "v1alpha1", "kind": object["kind"]});
        let request = json!({"uid": "1", "kind": kind, "operation": "CREATE", "object": object});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let answer: Value = serde_json::from_str(&webhook.post("/validate", review.to_string()).unwrap().body).unwrap();
        let message = text(&answer["response"]["status"]["message"]);
        if answer["response"]["allowed"] != false || !names_the_fault(&case, message) || message.contains(" | ") {
            wrong.push(format!("{}: /validate said {message:?}", case["field"]));
        }
        match refusal(&cluster, &object) {
            Some(message) if case["crd"].is_string() || names_the_fault(&case, &message) => {}
            other => wrong.push(format!("{}: the API server said {other:?}", case["field"])),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_crds_refuse_what_they_cover_and_the_status_reports_the_rest() {
    let _turn = cluster();
    let cluster = Options::new().without_validate().start();
    let mut wrong = Vec::new();
    for case in cases() {
        let object = object(&case);
        match (refusal(&cluster, &object), case["crd"].as_str()) {
            (Some(message), Some(expected)) if message.contains(expected) => {}
            (None, None) => {
                let (kind, id) = (text(&object["kind"]), id(&cluster.create(object.clone())));
                let stored = cluster.eventually("it is reported", || {
                    Some(cluster.get(kind, &id)).filter(|stored| ready_reason(stored) == "Invalid")
                });
                assert!(names_the_fault(&case, text(&condition(&stored, "Ready")["message"])), "{stored}");
                cluster.delete(kind, &id);
                cluster.eventually("it is gone", || cluster.try_get(kind, &id).is_err());
            }
            (other, _) => wrong.push(format!("{}: the API server said {other:?}", case["field"])),
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");

    let broken =
        json!({"enforced": true, "targetLabels": {"app": "x"}, "scheduling": {"nodeSelector": {"not valid": "a"}}});
    cluster.create(cluster_rule("broken", broken));
    cluster.sync_webhook();
    assert!(
        cluster
            .dry_run(pod("p").label("app", "x"))
            .unwrap_err()
            .message
            .contains("cpar/broken is enforced but invalid")
    );
    assert!(cluster.dry_run(pod("p")).is_ok());
}

#[test]
fn what_may_not_be_meant_is_stored_with_one_warning() {
    let cluster = cluster();
    cluster.create(group("known", json!({"existingLabel": "pool", "assignments": [{"name": "jobs"}]})));
    cluster.create(group("reader", json!({"targetLabels": {"nag.assignments.kube-valet.io/case": "a"}})));
    cluster.sync_webhook();
    let workers = |assignment: Value| group("case", json!({"targetLabels": {WORKER: ""}, "assignments": [assignment]}));
    let injecting = |scheduling: Value| rule("default", "case", json!({"scheduling": scheduling}));
    let cases = [
        (cluster_rule("case", json!({"scheduling": tolerating()})), "every pod in every namespace"),
        (group("case", json!({"assignments": [{"name": "a", "mode": "LabelAndTaint"}]})), "the control plane too"),
        (workers(json!({"name": "a", "mode": "LabelAndTaint", "taintEffect": "NoExecute"})), "NoExecute evicts"),
        (
            workers(json!({"name": "a", "spreadBy": "failure-domain.beta.kubernetes.io/zone"})),
            "use topology.kubernetes.io/zone",
        ),
        (group("case", json!({"defaultAssignment": {"name": "a", "numDesired": 2}})), "numDesired: is ignored"),
        (
            workers(json!({"name": "a", "releaseNodes": "Now", "releaseTimeoutSeconds": 1})),
            "is ignored with releaseNodes: Now",
        ),
        (
            group("case", json!({"targetLabels": {"nag.assignments.kube-valet.io/reader": "a"}})),
            "the groups case, reader select",
        ),
        (injecting(json!({"pools": [{"group": "unknown"}]})), "there is no NodeAssignmentGroup"),
        (injecting(json!({"pools": [{"group": "known", "assignments": ["job"]}]})), "did you mean jobs?"),
        (injecting(json!({"nodeSelector": {"beta.kubernetes.io/arch": "a"}})), "use kubernetes.io/arch"),
        (
            cluster_rule("case", json!({"targetOwnerKinds": ["DaemonSet"], "scheduling": tolerating()})),
            "in the template",
        ),
    ];
    for (object, expected) in cases {
        let warnings = cluster.dry_run(object).unwrap().warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(expected), "{expected}: {warnings:?}");
    }
    let sound = injecting(json!({"pools": [{"group": "known", "assignments": ["jobs"]}]}));
    assert_eq!(cluster.dry_run(sound).unwrap().warnings, [""; 0]);
}

#[test]
fn existing_label_can_be_neither_changed_nor_added_nor_removed() {
    let cluster = cluster();
    cluster.create_all([group("with", json!({"existingLabel": "a"})), group("without", json!({}))]);
    for (name, label) in [("with", json!("b")), ("with", Value::Null), ("without", json!("a"))] {
        let refused =
            cluster.try_patch("NodeAssignmentGroup", name, json!({"spec": {"existingLabel": label}})).unwrap_err();
        assert!(refused.message.contains("existingLabel cannot be changed"), "{refused}");
    }
}
