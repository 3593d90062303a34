//! Any bytes as the body of a review.

use std::sync::LazyLock;

use serde_json::Value;
use valet_planner::arbitrary::{GROUP, Generator};
use valet_planner::catalog::{Catalog, RuleId, Source};
use valet_planner::k8s::IncomingPod;
use valet_planner::validation::{self, RuleKind};

// By path, so that the fuzzer need not instrument a TLS stack and a Kubernetes client to reach it.
#[path = "../../webhook/src/review.rs"]
#[allow(dead_code, reason = "the webhook reads more of a request than this does")]
mod parser;

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let (mut catalog, mut random) = (Catalog::default(), Generator::new(7));
    for i in 0..4 {
        catalog.apply(&Source::Rule(RuleId::new(None, &format!("r{i}"))), &random.rule(RuleKind::Cluster));
    }
    let gpu = serde_json::json!({"targetResources": ["nvidia.com/*"], "scheduling": {"pools": [{"group": GROUP}]}});
    catalog.apply(&Source::Rule(RuleId::new(None, "gpu")), &gpu);
    catalog.apply(&Source::Group(GROUP.into()), &random.group());
    catalog
});

pub fn check(body: &[u8]) {
    let is_pod = parser::parse::<IncomingPod>(body).is_ok_and(|request| request.object.is_some());
    let Some(object) = parser::parse::<Value>(body).ok().and_then(|request| request.object) else { return };
    // As /validate would.
    let (rule, group) = (validation::rule(RuleKind::Cluster, &object["spec"]), validation::group("g", &object["spec"]));
    assert_eq!((rule.spec.is_some(), group.spec.is_some()), (rule.errors.is_empty(), group.errors.is_empty()));
    assert!(!rule.errors.iter().chain(&group.errors).any(|error| error.to_string().contains(char::is_control)));
    if is_pod {
        drop(crate::merge::admit_twice(&CATALOG, &object.to_string()));
    }
}
