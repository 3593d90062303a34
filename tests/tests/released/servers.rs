//! The routes and the metrics of the running servers.

use valet_tests::{Program, pod};

use crate::facts::Facts;
use crate::upgrade::{FROM_0_1_0, review};

/// Labels with a fixed set of values, which queries and alerts name.
const ENUMERATED_LABELS: [&str; 5] = ["certificate", "endpoint", "outcome", "pack_left_state", "state"];

fn servers() -> [(&'static str, Program); 2] {
    [("valet-controller", FROM_0_1_0.cluster.controller()), ("valet-webhook", FROM_0_1_0.cluster.webhook())]
}

#[test]
fn every_released_route_answers() {
    let mut facts = Facts::default();
    for (name, server) in servers() {
        for path in ["/healthz", "/readyz", "/metrics"] {
            facts.add(format!("{name} HTTP GET {path}"), server.admin().get(path).unwrap().code);
        }
    }
    let https = FROM_0_1_0.cluster.webhook().https();
    let group = FROM_0_1_0.release.objects.iter().find(|object| object["kind"] == "NodeAssignmentGroup").unwrap();
    for (path, object) in [("/mutate", &pod("web").json()), ("/validate", group)] {
        facts.add(format!("valet-webhook HTTPS POST {path}"), https.post(path, review(object)).unwrap().code);
    }
    for path in ["/healthz", "/mutate", "/validate"] {
        facts.add(format!("valet-webhook HTTPS GET {path}"), https.get(path).unwrap().code);
    }
    facts.check("routes.txt");
}

#[test]
fn every_released_metric_keeps_its_type_and_labels() {
    // A rule has no series until it matches. This pod matches one that applies and one that audits.
    let matching = pod("web").label("app", "web").json();
    FROM_0_1_0.cluster.webhook().https().post("/mutate", review(&matching)).unwrap();

    let mut facts = Facts::default();
    for (name, server) in servers() {
        describe(name, &server.metrics(), &mut facts);
    }
    facts.check("metrics.txt");
}

fn describe(server: &str, page: &str, facts: &mut Facts) {
    let mut metric_type = "";
    for line in page.lines() {
        if let Some(declaration) = line.strip_prefix("# TYPE ") {
            metric_type = declaration.split_once(' ').unwrap().1;
        } else if !line.starts_with('#') {
            let series = line.rsplit_once(' ').unwrap().0;
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            let subject = format!("{server} {name}");
            facts.add(&subject, metric_type);
            for (label, value) in labels.trim_end_matches('}').split(',').filter_map(|pair| pair.split_once('=')) {
                facts.add(&subject, format!("label {label}"));
                if ENUMERATED_LABELS.contains(&label) {
                    facts.add(&subject, format!("{label}={value}"));
                }
            }
        }
    }
}
