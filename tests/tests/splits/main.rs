//! Workloads are split over subsets, on a real control plane with a stand-in for the kubelets.

mod fallback;
mod history;
mod migration;
mod outages;
mod overrides;
mod rollouts;
mod scaling;
mod site;
mod spread;
mod tenants;

use serde_json::Value;
use valet_tests::text;

const GATE: &str = "kube-valet.io/split";

fn subset_of(pod: &Value) -> &str {
    text(&pod["metadata"]["labels"]["kube-valet.io/subset"])
}

fn is_gated(pod: &Value) -> bool {
    pod["spec"]["schedulingGates"].as_array().into_iter().flatten().any(|gate| gate["name"] == GATE)
}

/// The label `kind` of the pod's node, which a site's nodes have at the end of their names. Empty if it has none.
fn kind_of(pod: &Value) -> &str {
    text(&pod["spec"]["nodeName"]).rsplit('.').next().unwrap_or_default()
}
