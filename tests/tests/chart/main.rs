//! The chart, as Helm renders it and as a real API server applies it.

mod migration;
mod monitoring;
mod prometheus;
mod rendering;
mod roles;
mod scope;
mod tls;
mod workloads;

use std::sync::LazyLock;

use serde_json::{Value, json};
use valet_tests::{Cluster, Options};

/// The chart's roles and webhook configurations are in place, and neither server runs.
static VALET_DOWN: LazyLock<Cluster> =
    LazyLock::new(|| Options::new().webhooks(0).controllers(0).controller_manager().start());

#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("the chart has no {kind} {name}"))
}

/// Every optional object turned on.
fn everything() -> Value {
    let on = json!({"enabled": true});
    json!({"monitoring": {"serviceMonitor": on, "alerts": on, "dashboard": on}, "networkPolicy": on, "web": {"enabled": true, "ingress": on}})
}
