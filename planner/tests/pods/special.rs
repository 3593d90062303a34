//! Deprecated labels, the API server's tolerations, and pods that ordinary rules leave alone.

use super::*;

const ARCH: &str = "kubernetes.io/arch";
const OLD_ARCH: &str = "beta.kubernetes.io/arch";

#[test]
fn a_deprecated_label_and_its_successor_are_one_key_for_what_a_pod_has_chosen() {
    let zones = ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone");
    for (own, given) in [(OLD_ARCH, ARCH), (ARCH, OLD_ARCH), zones] {
        for mut default in [json!({"nodeSelector": {given: "a"}}), requiring(&[&format!("{given} In a")])] {
            default["mergeStrategy"] = "IfUnset".into();
            for spec in [json!({"nodeSelector": {own: "b"}}), requiring(&[&format!("{own} In a,b")])] {
                assert_eq!(injecting(default.clone()).admit(&pod(spec.clone()))["spec"], spec, "{default}");
            }
        }
    }
}

#[test]
fn they_are_one_key_for_conflicts() {
    let old = pod(json!({"nodeSelector": {OLD_ARCH: "arm64"}}));
    let forbidding = json!({"nodeAntiAffinity": [{"key": ARCH, "values": ["arm64"]}]});
    for scheduling in [json!({"nodeSelector": {ARCH: "amd64"}}), requiring(&[&format!("{ARCH} In amd64")]), forbidding]
    {
        let world = world().cpar("rule", json!({"onConflict": "Deny", "scheduling": scheduling}));
        assert!(world.refusal(&old).contains(ARCH), "{scheduling}");
    }
    let winning = injecting(json!({"nodeSelector": {ARCH: "amd64"}}));
    assert_eq!(winning.admit(&old)["spec"]["nodeSelector"], json!({ARCH: "amd64", OLD_ARCH: "amd64"}));
}

#[test]
fn of_two_defaults_for_an_outage_the_higher_wins_even_if_it_says_300_seconds() {
    let lasting = |seconds: u32| json!([{"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}]);
    let default = |priority: i32, seconds| json!({"priority": priority, "scheduling": {"mergeStrategy": "IfUnset", "tolerations": lasting(seconds)}});
    for (higher, lower) in [(60, 10), (300, 10)] {
        let world = world().cpar("higher", default(1, higher)).cpar("lower", default(0, lower));
        assert_eq!(world.admit(&pod(json!({"tolerations": lasting(300)})))["spec"]["tolerations"], lasting(higher));
    }
}

fn with_exclusive_pool(placement: &str) -> World {
    let pools = json!([{"group": "g", "assignments": ["gpu"], "placement": placement}]);
    let group = json!({"assignments": [{"name": "gpu", "access": "Exclusive", "mode": "LabelAndTaint"}]});
    injecting(json!({"pools": pools, "nodeSelector": {"a": "b"}})).nag("g", group)
}

#[test]
fn allow_opens_its_pool_to_pods_that_have_opted_out_or_have_a_node_and_gives_them_nothing_else() {
    let opted_out =
        merged(bare_pod(), json!({"metadata": {"labels": {"pod.initializer.kube-valet.io/protected": "true"}}}));
    for pod in [opted_out, pod(json!({"nodeName": "n"}))] {
        let tolerations = json!([{"key": "nag.assignments.kube-valet.io/g", "operator": "Equal", "value": "gpu"}]);
        let expected = merged(pod["spec"].clone(), json!({"tolerations": tolerations}));
        assert_eq!(with_exclusive_pool("Allow").admit(&pod)["spec"], expected);
        for placement in ["Require", "Prefer"] {
            assert_eq!(with_exclusive_pool(placement).applied(&pod), "nag/g", "{placement}");
        }
        let group = json!({"assignments": [{"name": "gpu", "access": "Exclusive"}]});
        let own = json!({"scheduling": {"pools": [{"group": "g", "assignments": ["gpu"], "placement": "Allow"}]}});
        assert_eq!(world().nag("g", group).par("own", own).applied(&pod), "nag/g");
    }
    let daemon = owned_by("DaemonSet", bare_pod());
    assert_eq!(
        with_exclusive_pool("Allow").created_by(valet_planner::catalog::DAEMON_SET_CONTROLLER).applied(&daemon),
        "nag/g"
    );
}

#[test]
fn ordinary_rules_take_another_projects_daemon_for_one_and_enforcement_does_not() {
    let owner =
        json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "DaemonSet", "name": "agent", "controller": true});
    let of_kruise = |spec| merged(pod(spec), json!({"metadata": {"ownerReferences": [owner]}}));
    let pinned = of_kruise(requiring(&["metadata.name In n"]));
    let selecting =
        |spec: Value| world().cpar("rule", merged(spec, json!({"scheduling": {"nodeSelector": {"a": "b"}}})));

    assert_eq!(selecting(json!({})).applied(&pinned), "");
    assert_eq!(selecting(json!({})).applied(&of_kruise(json!({}))), "cpar/rule");
    assert_eq!(selecting(json!({"targetOwnerKinds": ["DaemonSet"]})).applied(&pinned), "cpar/rule");
    assert_eq!(selecting(json!({"enforced": true, "excludeOwnerKinds": ["DaemonSet"]})).applied(&pinned), "cpar/rule");

    let group = json!({"daemonSetNamespaces": ["*"], "assignments": [{"name": "gpu", "access": "Exclusive"}]});
    let pools = json!([{"group": "g", "assignments": ["gpu"], "placement": "Allow"}]);
    let world = world()
        .nag("g", group)
        .cpar("daemons", json!({"targetOwnerKinds": ["DaemonSet"], "scheduling": {"pools": pools}}));
    assert!(world.placement(&pinned).contains("notin (gpu)"));
}
