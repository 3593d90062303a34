//! Each namespace's budget of rules.

use valet_tests::{cluster_rule, namespace, pod, rule};

use super::*;

/// A spec whose size grows with `values`, by four bytes each.
fn spec(values: usize) -> Value {
    json!({"scheduling": {"nodeAntiAffinity": [{"key": "zone", "values": vec!["a"; values]}]}})
}

#[test]
fn growth_past_the_budget_is_refused_by_name_and_stored_rules_keep_working() {
    let _turn = cluster();
    let budget = ["--max-rules-per-namespace=5", "--max-rule-bytes-per-namespace=3000"];
    let cluster = Options::new().without_controller().webhooks(0).behind_service().start();
    let webhook = cluster.spawn_webhook(&budget);
    webhook.wait_ready();
    cluster.wait_webhook_reachable();
    cluster.create_all(["many", "large"].map(|name| namespace(name, &[])));

    // Dry runs take nothing, and rules that come side by side count against each other.
    (0..6).for_each(|i| drop(cluster.dry_run(rule("many", &format!("dry-{i}"), spec(1))).unwrap()));
    let refusals: Vec<_> = std::thread::scope(|scope| {
        let cluster = &cluster;
        let create = |i| scope.spawn(move || cluster.try_create(rule("many", &format!("r{i}"), spec(1))).err());
        Vec::from_iter((0..12).map(create)).into_iter().filter_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(refusals.len(), 7);
    let expected = "the namespace many would have 6 rules, and its budget is 5; delete or merge some, or ask for \
                    valet's chart value webhook.maxRulesPerNamespace to be raised";
    assert!(refusals.iter().all(|it| it.code == 403 && it.message.ends_with(expected)), "{refusals:?}");
    let stored = id(&cluster.list_in("PodAssignmentRule", "many")[0]);
    cluster.patch("PodAssignmentRule", &stored, json!({"spec": spec(2)}));
    cluster.delete("PodAssignmentRule", &stored);
    cluster.eventually("a deleted rule makes room", || cluster.try_create(rule("many", "next", spec(1))));

    cluster.create(rule("large", "first", spec(500)));
    let refusal = cluster.try_create(rule("large", "second", spec(500))).unwrap_err().message;
    assert!(
        refusal.contains("its budget is 3000") && refusal.contains("webhook.maxRuleBytesPerNamespace"),
        "{refusal}"
    );
    assert!(cluster.try_patch("PodAssignmentRule", "large/first", json!({"spec": spec(1000)})).is_err());
    cluster.create(cluster_rule("unlimited", spec(1000)));

    // Under a lower budget, what is stored still applies, and may shrink.
    webhook.kill();
    cluster.spawn_webhook(&["--max-rule-bytes-per-namespace=100"]).wait_ready();
    cluster.wait_webhook_reachable();
    assert_eq!(annotation(&cluster.create(pod("p").namespace("large")), "rules"), "cpar/unlimited,par/first");
    assert!(cluster.try_patch("PodAssignmentRule", "large/first", json!({"spec": spec(501)})).is_err());
    cluster.patch("PodAssignmentRule", "large/first", json!({"spec": spec(400)}));
}
