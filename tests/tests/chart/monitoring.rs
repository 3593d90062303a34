use std::collections::BTreeSet;

use serde_json::{Value, json};
use valet_tests::{Options, cluster_rule, group, node, pod, render_chart};

use crate::{everything, find};

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect()
}

#[test]
fn the_alerts_and_the_dashboard_use_only_metrics_that_the_servers_export() {
    let objects = render_chart(&everything());
    let dashboard = find(&objects, "ConfigMap", "valet-dashboard")["data"]["valet.json"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(dashboard).unwrap();
    let queries = format!("{dashboard} {}", find(&objects, "PrometheusRule", "valet")["spec"]);
    let used: BTreeSet<_> = words(&queries).into_iter().filter(|word| word.contains("valet_")).collect();
    assert!(used.contains("valet_leader") && used.contains("valet_webhook_reviews_total"), "{used:?}");

    let cluster = Options::new().start();
    cluster.create(node("a"));
    cluster.create(group("g", json!({"defaultAssignment": {"name": "packed", "schedulingMode": "PackLeft"}})));
    for action in ["Apply", "Audit"] {
        let spec = json!({"action": action, "scheduling": {"nodeSelector": {"a": "b"}}});
        cluster.create(cluster_rule(&action.to_lowercase(), spec));
    }
    cluster.eventually("every metric that is used is exported", || {
        cluster.dry_run(pod("p")).unwrap();
        let exported = cluster.webhook().metrics() + &cluster.controller().metrics();
        let missing: Vec<_> = used.difference(&words(&exported)).map(ToString::to_string).collect();
        if missing.is_empty() { Ok(()) } else { Err(missing) }
    });
}
