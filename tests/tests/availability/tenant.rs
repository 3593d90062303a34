//! One tenant does its worst, all at once, and nobody else notices.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::{Value, json};
use valet_tests::{
    Api, Cluster, Flood, Options, PodBuilder, Program, group, namespace, node, pod, rule, shipped_programs,
};

use crate::floods::{assert_serves, assert_shed};
use crate::support::{answer, marking_rule, review, under_traffic};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

struct Limits {
    mib: f64,
    review_cpu: Duration,
    timeout_seconds: u32,
}

/// Half of the chart's memory limit. A build that is not optimised has 14 MiB more code, and takes up to twenty times as
/// long.
fn limits() -> Limits {
    match cfg!(debug_assertions) && shipped_programs().is_none() {
        true => Limits { mib: 128.0 + 14.0, review_cpu: Duration::from_millis(20 * 250), timeout_seconds: 30 },
        false => Limits { mib: 128.0, review_cpu: Duration::from_millis(250), timeout_seconds: 10 },
    }
}

fn expressions(salt: usize, count: usize, values: usize) -> Value {
    let expression = |i: usize| {
        let values = Vec::from_iter((0..values).map(|value| format!("{value:x}")));
        json!({"key": format!("k{salt}-{i}"), "operator": "In", "values": values})
    };
    json!({"matchExpressions": Vec::from_iter((0..count).map(expression))})
}

fn requiring(terms: Vec<Value>) -> Value {
    json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}})
}

fn huge_rule(number: usize) -> Value {
    let terms = (0..3).map(|term| expressions(3 * number + term, 64, 1024)).collect();
    rule("tenant", &format!("huge-{number}"), json!({"targetLabels": {"no": "pod"}, "scheduling": requiring(terms)}))
}

fn small_rule(number: usize) -> Value {
    let scheduling = json!({"mergeStrategy": "IfUnset", "nodeSelector": {format!("key-{number}"): "a"}});
    rule("tenant", &format!("small-{number}"), json!({"targetLabels": {"all": "rules"}, "scheduling": scheduling}))
}

/// A name, the `scheduling` of each of many rules, and a pod's spec.
type Product = (&'static str, fn(usize) -> Value, Value);

/// Further fields, whose merge costs the product of the pod's and the rules' sizes.
fn products() -> [Product; 5] {
    fn tolerations(numbers: Range<usize>) -> Value {
        json!({"tolerations": Vec::from_iter(numbers.map(|number| json!({"key": format!("k{number}")})))})
    }
    fn pod_terms(numbers: Range<usize>) -> Value {
        let term =
            |number: usize| json!({"topologyKey": "zone", "labelSelector": {"matchLabels": {"a": number.to_string()}}});
        json!({"affinity": {"podAntiAffinity": {REQUIRED: Vec::from_iter(numbers.map(term))}}})
    }
    let overwriting =
        |number: usize| json!({"mergeStrategy": "OverwriteAll", "nodeSelector": {"a": format!("{number}")}});
    [
        ("tolerations", |number| tolerations(64 * number..64 * (number + 1)), tolerations(1_000_000..1_005_000)),
        ("terms", |number| requiring(vec![expressions(number + 1, 1, 1)]), requiring(vec![expressions(0, 40, 1000)])),
        (
            "anti",
            |number| json!({"nodeAntiAffinity": [{"key": "a", "values": [number.to_string()]}]}),
            requiring((0..250).map(|number| expressions(number, 1, 10)).collect()),
        ),
        ("pods", |number| pod_terms(64 * number..64 * (number + 1)), pod_terms(1_000_000..1_002_000)),
        ("overwriting", overwriting, requiring(vec![expressions(0, 60, 1000)])),
    ]
}

fn matched_by_all() -> PodBuilder {
    pod("matched").namespace("tenant").label("all", "rules")
}

fn with_pod_affinity() -> PodBuilder {
    let term = json!({"topologyKey": "zone", "labelSelector": expressions(0, 100, 1000)});
    matched_by_all().spec(json!({"affinity": {"podAffinity": {REQUIRED: [term]}}}))
}

fn with_node_affinity() -> PodBuilder {
    matched_by_all().spec(requiring(vec![expressions(0, 100, 1000)]))
}

fn unschedulable(number: usize) -> PodBuilder {
    pod(&format!("pending-{number}")).namespace("tenant").spec(requiring(vec![expressions(number, 150, 1000)]))
}

/// The rules are stored while nothing validates them, as under a release without a budget.
fn cluster_with_tenant() -> (Cluster, Api) {
    let options = Options::new().values(json!({"webhook": {"timeoutSeconds": limits().timeout_seconds}}));
    let cluster = options.cert_files().scheduler().controller_manager().start();
    // With the real schema, the API server takes seconds for each write of a huge rule.
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1alpha1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let crd = "podassignmentrules.assignments.kube-valet.io";
    cluster.patch("CustomResourceDefinition", crd, json!({"spec": {"versions": [version]}}));
    cluster.create(namespace("tenant", &[]));
    cluster.kubectl(&["create", "rolebinding", "edit", "-n=tenant", "--clusterrole=edit", "--user=tenant"]).success();
    let tenant = cluster.as_user("tenant", &[]);
    cluster.eventually("the tenant has its rights", || tenant.dry_run(small_rule(0)));
    cluster.create_all(["a", "b", "c"].map(node));
    cluster.create(group("packed", json!({"defaultAssignment": {"name": "all", "schedulingMode": "PackLeft"}})));
    cluster.create(marking_rule("flooded"));

    let validation = cluster.get("ValidatingWebhookConfiguration", "valet")["webhooks"].take();
    cluster.patch("ValidatingWebhookConfiguration", "valet", json!({"webhooks": []}));
    let invalid = rule("tenant", "invalid", json!({"scheduling": {"nodeSelector": {"not a key": "a"}}}));
    cluster.eventually("nothing validates", || tenant.dry_run(invalid.clone()));
    tenant.create_all((0..2000).map(small_rule));
    for (name, scheduling, _) in products() {
        let spec = |number| json!({"targetLabels": {"product": name}, "scheduling": scheduling(number)});
        tenant.create_all((0..150).map(|number| rule("tenant", &format!("{name}-{number}"), spec(number))));
    }
    (0..20).for_each(|number| drop(tenant.create(huge_rule(number))));
    cluster.patch("ValidatingWebhookConfiguration", "valet", json!({"webhooks": validation}));
    cluster
        .eventually("one more rule is refused", || tenant.dry_run(small_rule(2000)).err().filter(|it| it.code == 403));
    cluster.sync_webhook();
    (cluster, tenant)
}

#[track_caller]
fn assert_small(name: &str, program: &Program) {
    let peak = program.peak_memory_mib();
    println!("{name} peaked at {peak:.1} MiB");
    assert!(peak < limits().mib, "{name} peaked at {peak} MiB");
}

#[test]
#[ignore = "takes minutes, and both cores: `make test-tenant`"]
fn a_tenant_cannot_use_up_the_servers_or_fail_anothers_pods() {
    let (cluster, tenant) = cluster_with_tenant();
    let (webhook, controller) = (cluster.webhook(), cluster.controller());

    // The stored rules keep working, with a bounded number of series.
    let admitted = tenant.dry_run(matched_by_all()).unwrap().object;
    assert_eq!(admitted["spec"]["nodeSelector"].as_object().unwrap().len(), 2000);
    assert_eq!(webhook.metrics().matches(r#"rule_namespace="tenant""#).count(), 101);
    let matches = |labels: &[_]| webhook.metric("valet_webhook_rule_matches_total", labels);
    assert_eq!(
        (matches(&[("rule_namespace", "tenant")]), matches(&[("name", "_other")])),
        (Some(2000.0), Some(1900.0))
    );

    let mut heavy = vec![
        ("/mutate", with_pod_affinity().json()),
        ("/mutate", with_node_affinity().json()),
        ("/mutate", pod("huge").namespace("tenant").label("no", "pod").json()),
        ("/mutate", unschedulable(0).json()),
        ("/validate", huge_rule(20)),
    ];
    let product = |(name, _, spec): Product| pod(name).namespace("tenant").label("product", name).spec(spec).json();
    heavy.extend(products().map(|it| ("/mutate", product(it))));
    for (path, object) in &heavy {
        let (review, before) = (review(object.clone()), webhook.cpu_time());
        let response = answer(&webhook, path, &review)["response"].take();
        let cpu = webhook.cpu_time() - before;
        println!("{path} took {cpu:?} of CPU: {}", response["status"]["message"].as_str().unwrap_or("allowed"));
        assert!(cpu < limits().review_cpu, "{path} took {cpu:?} of CPU for {}", object["metadata"]);
    }

    (0..16).for_each(|number| drop(tenant.create(unschedulable(number))));
    let (stop, reviewed) = (AtomicBool::new(false), AtomicUsize::new(0));
    let keep_sending = |object: &Value| {
        while !stop.load(SeqCst) {
            // Anything but a decision would be a timeout or a broken connection.
            if let Err(failure) = tenant.dry_run(object.clone()) {
                assert!(failure.message.contains("denied the request"), "{failure}");
            }
            reviewed.fetch_add(1, SeqCst);
        }
    };
    under_traffic(&cluster, "flooded", || {
        // Twice as many finish the handshake as the port holds. Handshakes for all would take minutes.
        let idle =
            [Flood::tcp(webhook.port(), 10_000, Vec::new()), Flood::https(&webhook, 1_000, "http/1.1", Vec::new())];
        let idle_connections: usize = idle.iter().map(Flood::opened).sum();
        std::thread::scope(|scope| {
            let senders = [0, 0, 1, 1].map(|case| &heavy[case].1).map(|object| scope.spawn(|| keep_sending(object)));
            let story = scope.spawn(|| {
                let flood = Flood::bodies(&webhook, 1_000, 128 << 10, 127 << 10);
                println!("{idle_connections} idle connections and {} stalled bodies", flood.opened());
                assert!(idle_connections > 10_000 && flood.opened() > 900);
                let goal = reviewed.load(SeqCst) + 2;
                cluster.eventually("more slow reviews are done", || {
                    assert_serves(&webhook);
                    reviewed.load(SeqCst) > goal || senders.iter().any(|sender| sender.is_finished())
                });
                senders
            });
            let senders = story.join();
            stop.store(true, SeqCst);
            senders.unwrap().into_iter().for_each(|sender| sender.join().unwrap());
        });
    });
    assert_shed(&webhook, "https", "connections");
    assert_shed(&webhook, "https", "bytes");

    // The controller has seen the pods once they have made PackLeft open its last node.
    cluster.eventually("every pod is unschedulable", || {
        cluster.list_in("Pod", "tenant").iter().all(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
    });
    cluster.eventually("no node is denied", || {
        cluster.list_labelled("Node", "nag.packleft.scheduling.kube-valet.io/packed=Deny").is_empty()
    });
    for (name, program) in [("the webhook", &webhook), ("the controller", &controller)] {
        assert_small(name, program);
        program.restart();
    }
    controller.wait_until("has listed the pods", || controller.metric("kubevalet_packleft_full_percent", &[]));
    controller.wait_until("has listed the rules", || {
        controller.metric("valet_watch_lists_total", &[("resource", "podassignmentrules")]) > Some(0.0)
    });
    assert_small("the restarted webhook", &webhook);
    assert_small("the restarted controller", &controller);
}
