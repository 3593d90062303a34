//! The alerts and the dashboard, against what a real Prometheus scrapes from the real servers.

use serde_json::{Value, json};
use valet_tests::{Cluster, Options, cluster_rule, group, node, pod, policy, render_chart, rule};

use crate::prometheus::Prometheus;
use crate::{everything, find};

/// What lies between each `open` and the next `close`.
fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| Some(rest.split_once(close)?.0.trim()))
}

/// Each metric in a query, with its matchers.
fn selectors(query: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = query;
    while let Some(start) = rest.find(|letter: char| letter.is_ascii_alphabetic() || letter == '[') {
        rest = &rest[start..];
        let word = rest.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(rest.len());
        let through = |close| rest.find(close).unwrap() + 1;
        let (length, is_selector) = match rest.split_at(word) {
            ("", _) => (through(']'), false),
            ("by", _) => (through(')'), false),
            ("or" | "and" | "unless", _) => (word, false),
            (_, after) if after.starts_with('(') || after.starts_with(" by") => (word, false),
            (_, after) if after.starts_with('{') => (through('}'), true),
            _ => (word, true),
        };
        found.extend(is_selector.then_some(&rest[..length]));
        rest = &rest[length..];
    }
    found
}

/// The selectors that find no series, and the labels that the query groups by or `shows` but its series lack.
fn faults<'a>(prometheus: &Prometheus, query: &'a str, shows: impl Iterator<Item = &'a str>) -> Vec<String> {
    let grouped = between(query, "by (", ")").flat_map(|labels| labels.split(", "));
    let labels: Vec<_> = grouped.chain(shows).collect();
    let selectors = selectors(query);
    assert!(!selectors.is_empty(), "{query} has no selector");
    let fault = |selector: &str| {
        let series = prometheus.series(selector);
        let missing = labels.iter().find(|label| series.iter().all(|series| series[**label].is_null()));
        match missing {
            _ if series.is_empty() => Some(format!("{selector} finds no series")),
            missing => missing.map(|label| format!("{selector} has no label {label}")),
        }
    };
    selectors.into_iter().filter_map(fault).collect()
}

fn alert_faults(prometheus: &Prometheus, alert: &Value) -> Vec<String> {
    let shown = between(alert["annotations"]["summary"].as_str().unwrap(), "$labels.", "}}");
    let mut faults = faults(prometheus, alert["query"].as_str().unwrap(), shown);
    faults.extend((alert["health"] != "ok").then(|| format!("is not evaluated: {}", alert["lastError"])));
    faults.iter().map(|fault| format!("alert {}: {fault}", alert["name"])).collect()
}

fn panel_faults(prometheus: &Prometheus, panel: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for target in panel["targets"].as_array().unwrap() {
        let query = target["expr"].as_str().unwrap().replace("$__rate_interval", "1m");
        all.extend(faults(prometheus, &query, between(target["legendFormat"].as_str().unwrap(), "{{", "}}")));
        all.extend(prometheus.series(&query).is_empty().then(|| "is empty".to_owned()));
    }
    all.iter().map(|fault| format!("panel {}: {fault}", panel["title"])).collect()
}

/// A cluster on which everything has happened that a series appears for only once it happens.
fn eventful_cluster() -> Cluster {
    let cluster = Options::new().webhooks(0).start();
    cluster.eventually("a pod is refused while the webhook is down", || cluster.dry_run(pod("p")).is_err());
    let ignore = r#"{"webhooks": [{"name": "pods.kube-valet.io", "failurePolicy": "Ignore"}]}"#;
    cluster.kubectl(&["patch", "mutatingwebhookconfiguration", "valet", "--patch", ignore]).success();
    cluster.eventually("a pod is admitted while the webhook is down", || cluster.dry_run(pod("p")));

    cluster.delete("ValidatingWebhookConfiguration", "valet");
    let window = json!({"from": "01:00", "to": "02:00", "timeZone": "Nowhere"});
    let invalid = policy("invalid", json!({"windows": [window]}));
    cluster.eventually("an invalid policy is stored", || cluster.try_create(invalid.clone()));

    cluster.spawn_webhook(&[]).wait_ready();
    cluster.wait_webhook_reachable();
    cluster.create(node("a"));
    cluster.create(pod("misplaced").on_node("a"));
    cluster.create(cluster_rule("enforced", json!({"enforced": true, "scheduling": {"nodeSelector": {"a": "b"}}})));
    cluster.create(policy("audits", json!({"moveFor": ["Rules", "Packing"]})));
    cluster.create(policy("evicts", json!({"action": "Evict"})));
    cluster.create(group("packed", json!({"defaultAssignment": {"name": "all", "schedulingMode": "PackLeft"}})));
    cluster.create(group("short", json!({"assignments": [{"name": "two", "numDesired": 2}]})));
    for action in ["Apply", "Audit"] {
        let spec = json!({"action": action, "scheduling": {"nodeSelector": {"a": "b"}}});
        cluster.create(cluster_rule(&action.to_lowercase(), spec.clone()));
        cluster.create(rule("default", &action.to_lowercase(), spec));
    }
    cluster
}

#[test]
fn every_alert_and_every_panel_finds_its_series_under_the_service_monitor() {
    let chart = render_chart(&everything());
    let dashboard = find(&chart, "ConfigMap", "valet-dashboard")["data"]["valet.json"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(dashboard).unwrap();
    let cluster = eventful_cluster();
    let prometheus = Prometheus::start(&cluster, &chart);

    cluster.eventually("every query finds its series", || {
        cluster.dry_run(pod("p")).unwrap();
        let (alerts, panels) = (prometheus.alerts(), dashboard["panels"].as_array().unwrap());
        assert!(!alerts.is_empty() && !panels.is_empty());
        let mut faults: Vec<_> = alerts.iter().flat_map(|alert| alert_faults(&prometheus, alert)).collect();
        faults.extend(panels.iter().flat_map(|panel| panel_faults(&prometheus, panel)));
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    });

    // Prometheus renames a server's label that is also one of its target's.
    for series in prometheus.series(r#"{job=~"valet-.+"}"#) {
        assert!(series.as_object().unwrap().keys().all(|label| !label.starts_with("exported_")), "{series}");
    }
}

#[test]
fn selectors_are_told_from_functions_labels_and_ranges() {
    let query = r#"topk(20, sum by (le, kind) (rate(a_total{b="c", d="e"}[5m]))) > 0.25 or absent(up == 1) - time()"#;
    assert_eq!(selectors(query), [r#"a_total{b="c", d="e"}"#, "up"]);
}
