//! The webhook's picture of the cluster survives bad objects, restarts and broken links.

use std::time::Instant;

use serde_json::json;
use valet_tests::{Options, Program, cluster_rule, namespace};

use crate::support::{SHARED, answer, applies, decoded, marking_rule, marking_spec, pod_for, review, side_webhook};
use valet_tests::Proxy;

const RULES: [(&str, &str); 1] = [("resource", "clusterpodassignmentrules")];

fn behind_proxy() -> (Proxy, Program) {
    let proxy = Proxy::start(&SHARED, "valet-webhook");
    let webhook = side_webhook(&SHARED, &[], &[&proxy.flag]);
    webhook.wait_ready();
    (proxy, webhook)
}

#[test]
fn the_webhook_is_not_ready_and_answers_no_review_until_its_rules_are_loaded() {
    SHARED.create(marking_rule("early"));
    let proxy = Proxy::start(&SHARED, "valet-webhook");
    proxy.cut();
    let webhook = side_webhook(&SHARED, &[], &[&proxy.flag]);
    webhook.wait_until("has failed to list", || webhook.log().contains("cannot watch"));

    let reply = webhook.wait_until("listens", || webhook.https().post("/mutate", review(pod_for("early")).to_string()));
    assert_eq!(reply.code, 503);
    let readiness = webhook.admin().get("/readyz").unwrap();
    assert!(readiness.code == 503 && readiness.body.contains("nodeassignmentgroups"), "{readiness:?}");
    assert_eq!(webhook.admin().get("/healthz").unwrap().code, 200);

    proxy.mend();
    webhook.wait_ready();
    assert!(applies(&webhook, "early"));
}

#[test]
fn a_namespace_that_the_watch_has_not_brought_is_looked_up_and_never_guessed() {
    let mut spec = marking_spec("newcomer");
    spec["namespaceSelector"] = json!({"matchLabels": {"age": "new"}});
    SHARED.create(cluster_rule("newcomer", spec));
    let (proxy, webhook) = behind_proxy();
    proxy.silence();
    SHARED.create(namespace("newcomer", &[("age", "new")]));
    let ask = |namespace| review(pod_for("newcomer").namespace(namespace));

    // A look-up may meet a silenced connection first, and then gives no answer at all.
    let reply = webhook.wait_until("answers", || {
        webhook.https().post("/mutate", ask("newcomer").to_string()).ok().filter(|reply| reply.code != 503)
    });
    let response = serde_json::from_str::<serde_json::Value>(&reply.body).unwrap()["response"].take();
    assert!(decoded(&response["patch"]).contains("cpar/newcomer"), "{response}");
    assert!(webhook.metric("valet_webhook_namespace_lookups_total", &[]) >= Some(1.0));
    assert_eq!(answer(&SHARED.webhook(), "/mutate", &ask("absent"))["response"]["allowed"], false);

    proxy.cut();
    let reply = webhook.https().post("/mutate", ask("absent").to_string()).unwrap();
    assert!(reply.code == 503 && reply.body.contains("namespace absent"), "{reply:?}");
}

#[test]
fn a_silent_connection_is_replaced() {
    let (proxy, webhook) = behind_proxy();
    // An event proves that the watch is open, and so is among the connections silenced.
    SHARED.create(marking_rule("heard"));
    webhook.wait_until("follows the rules", || applies(&webhook, "heard"));
    proxy.silence();
    let began = Instant::now();
    SHARED.create(marking_rule("unheard"));

    let age = || webhook.metric("valet_watch_age_seconds", &RULES).unwrap();
    webhook.wait_until("shows the silence", || age() > 10.0);
    assert!(webhook.is_ready() && applies(&webhook, "heard"));
    webhook.wait_until("catches up", || applies(&webhook, "unheard"));
    println!("a silent watch was replaced after {:.1?}", began.elapsed());
    assert!(age() < began.elapsed().as_secs_f64() - 10.0);
    assert!(webhook.log().contains("the connection went silent"));
}

#[test]
fn after_an_api_server_restart_a_relist_brings_what_is_new_and_drops_what_vanished() {
    let cluster = Options::new().cert_files().without_validate().without_controller().start();
    // More than a page.
    cluster.create_all((0..260).map(|index| marking_rule(&format!("r{index:03}"))));
    let proxy = Proxy::start(&cluster, "valet-webhook");
    let cut_off = side_webhook(&cluster, &[], &[&proxy.flag]);
    cut_off.wait_ready();
    assert!(applies(&cut_off, "r000") && applies(&cut_off, "r259"));

    // The restart forgets these events, so the replica that missed them cannot resume.
    proxy.cut();
    cluster.delete("ClusterPodAssignmentRule", "r000");
    cluster.create(marking_rule("during"));
    cluster.api_server().kill();
    assert!(cut_off.is_ready() && applies(&cut_off, "r000"));
    cluster.start_api_server();
    cluster.eventually("rules are served again", || cluster.try_create(marking_rule("after")));
    proxy.mend();

    for webhook in [&cut_off, &cluster.webhook()] {
        webhook.wait_until("catches up", || applies(webhook, "after") && !applies(webhook, "r000"));
        assert!(applies(webhook, "during") && applies(webhook, "r259"));
    }
    assert!(cut_off.metric("valet_watch_lists_total", &RULES) >= Some(2.0));
    assert_eq!(cut_off.metric("valet_webhook_objects", &[("kind", "cpar"), ("state", "valid")]), Some(261.0));
}

#[test]
fn a_rule_created_as_the_api_server_returns_is_applied() {
    let cluster = Options::new().cert_files().without_validate().without_controller().start();
    let webhook = cluster.webhook();
    // The first rule also pays for building the validator, which is no part of the delay to be measured.
    cluster.create(marking_rule("before"));
    webhook.wait_until("applies the rule", || applies(&webhook, "before"));
    for name in ["first", "second"] {
        cluster.api_server().kill();
        cluster.api_server().start_again();
        cluster.eventually("rules are served again", || cluster.try_create(marking_rule(name)));
        let created = Instant::now();
        webhook.wait_until("applies the rule", || applies(&webhook, name));
        println!("after a restart, a new rule was applied in {:.2?}", created.elapsed());
    }
}

#[test]
fn invalid_and_undecodable_rules_are_reported_and_the_others_keep_working() {
    // As if an older or a newer schema had let these in.
    let name = "podassignmentrules.assignments.kube-valet.io";
    let mut versions = SHARED.get("CustomResourceDefinition", name)["spec"]["versions"].take();
    versions[0]["schema"]["openAPIV3Schema"] = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    SHARED.patch("CustomResourceDefinition", name, json!({"spec": {"versions": versions}}));
    SHARED.create(namespace("broken", &[]));
    let store = |name, spec| {
        let rule = valet_tests::rule("broken", name, spec);
        SHARED.eventually("the schema is gone", || SHARED.try_create(rule.clone()));
    };
    let broken = [
        ("no-map", json!("text")),
        ("wrong-type", json!({"scheduling": {"tolerations": 7}})),
        ("bad-label", json!({"scheduling": {"nodeSelector": {"key": "no label!"}}})),
        ("too-deep", (0..200).fold(json!(1), |inner, _| json!({"a": inner}))),
    ];
    for (name, spec) in broken.clone() {
        store(name, spec);
    }
    store("working", marking_spec("working"));

    // One replica meets them in its watch, the other in its list.
    SHARED.sync_webhook();
    let invalid = |webhook: &Program| webhook.metric("valet_webhook_objects", &[("kind", "par"), ("state", "invalid")]);
    for webhook in [SHARED.webhook(), side_webhook(&SHARED, &[], &[])] {
        webhook.wait_ready();
        let response = answer(&webhook, "/mutate", &review(pod_for("working").namespace("broken")))["response"].take();
        assert!(decoded(&response["patch"]).contains("\"par/working\""), "{response}");
        assert_eq!(invalid(&webhook), Some(4.0));
        for (name, _) in &broken {
            assert!(webhook.log().contains(&format!("broken/{name}")), "{}", webhook.log());
        }
    }

    SHARED.patch("PodAssignmentRule", "broken/no-map", json!({"spec": marking_spec("mended")}));
    SHARED.delete("PodAssignmentRule", "broken/too-deep");
    SHARED.eventually("two are left", || invalid(&SHARED.webhook()) == Some(2.0));
}
