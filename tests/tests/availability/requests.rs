//! What the webhook answers, to good requests and to bad ones.

use serde_json::{Value, json};
use valet_tests::{cluster_rule, group, merge, node, rule};

use crate::support::{SHARED, answer, applies, decoded, marking_rule, marking_spec, pod_for, review, side_webhook};

#[test]
fn an_answer_echoes_the_uid_and_carries_a_base64_patch_only_when_there_is_one() {
    SHARED.create(marking_rule("shape"));
    SHARED.sync_webhook();
    let whole =
        |response: Value| json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});

    let patched = answer(&SHARED.webhook(), "/mutate", &review(pod_for("shape")));
    let patch = &patched["response"]["patch"];
    assert_eq!(patched, whole(json!({"uid": "the-uid", "allowed": true, "patchType": "JSONPatch", "patch": patch})));
    let operations: Vec<Value> = serde_json::from_str(&decoded(patch)).unwrap();
    assert!(operations.contains(&json!({"op": "add", "path": "/spec/nodeSelector", "value": {"shape": "yes"}})));

    let mut update = review(pod_for("shape"));
    update["request"]["operation"] = "UPDATE".into();
    let mut other_kind = review(node("a").label("test", "shape"));
    other_kind["request"]["object"]["spec"] = "no pod's spec".into();
    for untouched in [review(pod_for("no-rule")), update, other_kind] {
        assert_eq!(answer(&SHARED.webhook(), "/mutate", &untouched), whole(json!({"uid": "the-uid", "allowed": true})));
    }
}

#[test]
fn a_pod_that_cannot_be_read_is_refused_rather_than_let_through() {
    let pod = pod_for("any").spec(json!({"nodeName": 7}));
    let response = answer(&SHARED.webhook(), "/mutate", &review(pod))["response"].take();
    assert_eq!((&response["uid"], &response["allowed"]), (&json!("the-uid"), &json!(false)));
    assert!(response["status"]["message"].as_str().unwrap().contains("the pod cannot be read"), "{response}");
}

#[test]
fn validate_names_every_faulty_field_and_warns_of_unknown_pools() {
    let validate = |object| answer(&SHARED.webhook(), "/validate", &review(object))["response"].take();

    let refused =
        validate(group("g", json!({"assignments": [{"name": "a", "numDesired": -1}, {"name": "no label!"}]})));
    assert_eq!(refused["allowed"], false);
    for field in ["spec.assignments[0].numDesired", "spec.assignments[1].name"] {
        assert!(refused["status"]["message"].as_str().unwrap().contains(field), "{refused}");
    }

    SHARED.create(group("known", json!({"existingLabel": "test/pool", "assignments": [{"name": "a"}]})));
    SHARED.sync_webhook();
    let pools = json!([{"group": "known", "assignments": ["a"]}, {"group": "unknown"}]);
    let warned = validate(rule("default", "r", json!({"scheduling": {"pools": pools}})));
    assert_eq!(warned["allowed"], true);
    let [warning] = &warned["warnings"].as_array().unwrap()[..] else { panic!("{warned}") };
    assert!(warning.as_str().unwrap().starts_with("spec.scheduling.pools[1].group"), "{warning}");
}

#[test]
fn a_stored_object_may_change_anything_but_its_spec_however_invalid_that_is() {
    let stored = cluster_rule("r", json!({"scheduling": {}}));
    let allowed = |change| {
        let mut update = review(stored.clone());
        merge(&mut update["request"], json!({"operation": "UPDATE", "oldObject": stored, "object": change}));
        answer(&SHARED.webhook(), "/validate", &update)["response"]["allowed"].take()
    };
    assert_eq!(allowed(json!({"metadata": {"finalizers": []}})), true);
    assert_eq!(allowed(json!({"spec": {"priority": 1}})), false);
}

#[test]
fn what_would_swell_in_memory_is_denied_undecoded_but_a_long_environment_is_not() {
    SHARED.create(marking_rule("dense"));
    SHARED.sync_webhook();
    let many = vec![json!({"name": "a"}); 20_001];
    let pod = |fields| ("/mutate", pod_for("dense").with(fields).json());
    for (path, object) in [
        pod(json!({"spec": {"topologySpreadConstraints": many}})),
        pod(json!({"metadata": {"ownerReferences": many}})),
        ("/validate", cluster_rule("r", json!({"scheduling": {"tolerations": many}}))),
    ] {
        let response = answer(&SHARED.webhook(), path, &review(object))["response"].take();
        assert!(response["status"]["message"].as_str().unwrap().contains("limit of 20000 objects"), "{response}");
    }
    let (path, long) = pod(json!({"spec": {"containers": [{"env": many}]}}));
    assert_eq!(answer(&SHARED.webhook(), path, &review(long))["response"]["patchType"], "JSONPatch");
}

#[test]
fn bad_bodies_get_a_4xx_that_names_the_cause_and_the_server_goes_on() {
    SHARED.create(marking_rule("survivor"));
    SHARED.sync_webhook();
    let sound = review(pod_for("survivor").spec(json!({"unknown": "HERE"}))).to_string();
    let with = |value: String| sound.replace("\"HERE\"", &value).into_bytes();
    let cases: [(Vec<u8>, u16, &str); 9] = [
        (Vec::new(), 400, "not an AdmissionReview"),
        ("hello".into(), 400, "not an AdmissionReview"),
        ("{}".into(), 400, "not an AdmissionReview"),
        (sound[..sound.len() / 2].into(), 400, "not an AdmissionReview"),
        (sound.replace("admission.k8s.io/v1", "v1").into(), 400, "admission.k8s.io/v1"),
        (sound.replace("the-uid", "").into(), 400, "uid"),
        (vec![0xff; 64], 400, "UTF-8"),
        (with(["[", "]"].map(|bracket| bracket.repeat(100_000)).concat()), 400, "deeper than the limit"),
        (with(format!("\"{}\"", "x".repeat(8 << 20))), 413, "8 MiB"),
    ];
    let webhook = SHARED.webhook().https();
    for path in ["/mutate", "/validate"] {
        for (body, code, cause) in &cases {
            let reply = webhook.post(path, body.clone()).unwrap();
            assert!(reply.code == *code && reply.body.contains(cause), "{path}, expecting {cause}: {reply:?}");
        }
    }
    let codes = ["/mutate", "/elsewhere", "/healthz"].map(|path| webhook.get(path).unwrap().code);
    assert_eq!(codes, [405, 404, 200]);
    // Large enough to take a share of the memory budget, and over HTTP/2.
    let container = json!({"name": "main", "image": "app", "args": ["x".repeat(1 << 20)]});
    let large = pod_for("survivor").spec(json!({"containers": [container]}));
    assert_eq!(SHARED.dry_run(large).unwrap().object["spec"]["nodeSelector"]["survivor"], "yes");
}

#[test]
fn logs_never_hold_a_pods_environment() {
    let mut strict = marking_spec("quiet");
    strict["onConflict"] = "Deny".into();
    SHARED.create(cluster_rule("quiet", strict));
    let webhook = side_webhook(&SHARED, &["RUST_LOG=trace"], &["--log-format=json"]);
    webhook.wait_ready();

    let container = json!({"name": "main", "env": [{"name": "PASSWORD", "value": "hunter2"}]});
    let pod = pod_for("quiet").spec(json!({"containers": [container]}));
    let conflicting = pod.clone().spec(json!({"nodeSelector": {"quiet": "no"}}));
    let unreadable = pod.clone().spec(json!({"tolerations": container.to_string()}));
    let allowed = [pod.clone(), conflicting, unreadable]
        .map(|pod| answer(&webhook, "/mutate", &review(pod))["response"]["allowed"].take());
    assert_eq!(allowed, [true, false, false]);
    let no_review = json!({"request": pod.json().to_string()});
    assert_eq!(webhook.https().post("/mutate", no_review.to_string()).unwrap().code, 400);

    let log = webhook.log();
    assert!(log.contains("cpar/quiet"), "reviews are logged at this level");
    for line in log.lines() {
        assert!(serde_json::from_str::<Value>(line).unwrap()["level"].is_string(), "{line}");
        assert!(!line.contains("hunter2") && !line.contains("PASSWORD"), "{line}");
    }
}

#[test]
fn matches_are_counted_by_rule_and_a_deleted_rules_series_goes() {
    let mut audit = marking_spec("counted");
    audit["action"] = "Audit".into();
    SHARED.create(marking_rule("counted"));
    SHARED.create(rule("default", "counted", audit));
    let webhook = side_webhook(&SHARED, &[], &[]);
    webhook.wait_ready();
    let counts = || {
        let local = [("kind", "par"), ("rule_namespace", "default"), ("name", "counted")];
        [
            webhook.metric("valet_webhook_rule_matches_total", &[("kind", "cpar"), ("name", "counted")]),
            webhook.metric("valet_webhook_audit_matches_total", &local),
        ]
    };

    assert!(applies(&webhook, "counted") && applies(&webhook, "counted") && !applies(&webhook, "no-rule"));
    assert_eq!(counts(), [Some(2.0); 2]);
    let reviews = ["patched", "allowed", "denied"]
        .map(|outcome| webhook.metric("valet_webhook_reviews_total", &[("outcome", outcome)]));
    assert_eq!(reviews, [2.0, 1.0, 0.0].map(Some));
    assert_eq!(webhook.metric("valet_webhook_review_duration_seconds_count", &[]), Some(3.0));

    SHARED.delete("ClusterPodAssignmentRule", "counted");
    SHARED.delete("PodAssignmentRule", "default/counted");
    webhook.wait_until("drops both series", || counts() == [None; 2]);
}
