//! The input steers the generator of rules and pods, so that every input is a case worth running.

use rand::rngs::StdRng;
use rand::{Rng, RngCore, SeedableRng};
use serde::Deserialize;
use serde_json::{Value, json};
use valet_planner::Labels;
use valet_planner::admission::{self, Refusal};
use valet_planner::arbitrary::{self, GROUP, Generator, NAMESPACE_LABEL, NODES};
use valet_planner::catalog::{Catalog, DAEMON_SET_CONTROLLER, Request, RuleId, Source};
use valet_planner::cluster::Node;
use valet_planner::k8s::SchedulingSpec;
use valet_planner::scheduler::Fit;

use crate::oddities::Oddities;

/// One byte of the input for each choice, and a fixed sequence once it runs out.
struct Steered(std::vec::IntoIter<u8>, StdRng);

impl RngCore for Steered {
    fn next_u32(&mut self) -> u32 {
        self.next_u64() as u32
    }

    fn next_u64(&mut self) -> u64 {
        u64::from_le_bytes([self.0.next().unwrap_or_else(|| self.1.random()); 8])
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        bytes.fill_with(|| self.next_u32() as u8);
    }
}

pub fn check(input: &[u8]) {
    let [shape, special, oddities, choices @ ..] = input else { return };
    let oddities = Oddities(*oddities);
    let mut random = Generator::from_rng(Steered(Vec::from(choices).into_iter(), StdRng::seed_from_u64(0)));
    random.allow_long_lists(usize::from(special >> 3 & 3));
    let mut pod = oddities.pod(random.pod("pod"));
    let mut catalog = Catalog::default();
    arbitrary::add_classes(&mut catalog);
    let mut fences = Vec::new();
    for i in 0..=shape % 6 {
        let id = RuleId::new((i % 3 == 1).then_some("shop"), &format!("r{i}"));
        random.allow_long_lists(usize::from(special >> 5 & 3));
        let rule = if shape >> 4 == i { random.doubtful_rule(id.kind()) } else { random.rule(id.kind()) };
        let mut rule = oddities.reword(rule);
        if special & 1 != 0 {
            rule["targetOwnerKinds"] = json!(["DaemonSet"]);
        }
        catalog.apply(&Source::Rule(id.clone()), &rule);
        let is_valid = catalog.rule(&id).is_some_and(|rule| rule.errors().is_empty());
        let always_applies =
            ["action", "targetLabels", "targetServiceAccounts", "targetImages"].iter().all(|it| rule[it].is_null());
        if is_valid && rule["enforced"] == true && always_applies {
            fences.push(constraints(&json!({"affinity": rule["scheduling"]["affinity"]})));
        }
        if i == 0 && oddities.has(Oddities::EARLIER_REVIEW) {
            pod = admit_twice(&catalog, &pod.to_string()).unwrap_or(pod);
        }
    }
    if special & 1 != 0 {
        pod["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "controller": true}]);
    }
    if special & 2 != 0 {
        pod["spec"]["runtimeClassName"] = "sandbox".into();
    }
    if special & 4 != 0 {
        catalog.apply(&Source::Group(GROUP.into()), &random.group());
    }
    if special & 128 != 0 {
        pod["spec"]["priority"] = 1.into();
        let packed = json!({"defaultAssignment": {"name": "all", "schedulingMode": "PackLeft"}});
        catalog.apply(&Source::Group("packed".into()), &packed);
    }

    let Ok(result) = admit_twice(&catalog, &pod.to_string()) else { return };
    let result = constraints(&result["spec"]);
    for (name, labels) in NODES.map(|name| (name, oddities.node(random.node_labels()))) {
        let node = Node::deserialize(json!({"metadata": {"name": name, "labels": labels}})).expect("a node");
        let is_fenced = fences.iter().all(|fence| Fit::new(fence).fits(&node));
        assert!(is_fenced || !Fit::new(&result).fits(&node), "past an enforced rule: {pod}");
    }
}

fn constraints(spec: &Value) -> SchedulingSpec {
    SchedulingSpec::deserialize(spec).expect("a readable spec")
}

/// The admitted pod. Its patch must apply, and a second review must not change it.
pub fn admit_twice(catalog: &Catalog, pod: &str) -> Result<Value, Refusal> {
    let namespace_labels = &Labels::from([(NAMESPACE_LABEL.into(), "a".into())]);
    let request = Request { namespace: "shop", namespace_labels, username: DAEMON_SET_CONTROLLER };
    let admit = |pod: &str| {
        let pod = serde_json::from_str(pod).expect("a readable pod");
        let answer = admission::admit(catalog, &pod, &request);
        assert!(admission::admit_quickly(catalog, &pod, &request).is_none_or(|quick| quick == answer));
        answer
    };
    let mut result: Value = serde_json::from_str(pod).expect("JSON");
    if let Some(patch) = admit(pod)?.patch {
        let patch: json_patch::Patch = serde_json::from_str(&patch).expect("a patch");
        json_patch::patch(&mut result, &patch).unwrap_or_else(|error| panic!("{error}: {patch} on {pod}"));
    }
    match admit(&result.to_string()) {
        // The pod has grown, and so has the work of reviewing it.
        Err(Refusal::TooMuchWork(_) | Refusal::TooLarge) => {}
        again => assert_eq!(again.map(|again| again.patch), Ok(None), "a second pass changes {result}"),
    }
    Ok(result)
}
