//! Merge, OverwriteAll and IfUnset, field by field.

use valet_planner::catalog::DAEMON_SET_CONTROLLER;

use super::*;

fn with(strategy: &str, scheduling: Value) -> World {
    injecting(merged(scheduling, json!({"mergeStrategy": strategy})))
}

fn not_ready(seconds: u32) -> Value {
    json!({"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds})
}

#[test]
fn a_node_selector_is_added_to_replaced_or_filled() {
    let own = pod(merged(json!({"nodeSelector": {"disk": "hdd", "os": "linux"}}), requiring(&["zone In b"])));
    let selector = |strategy| {
        with(strategy, json!({"nodeSelector": {"disk": "ssd", "zone": "b", "gpu": "no"}})).admit(&own)["spec"]["nodeSelector"].take()
    };
    assert_eq!(selector("Merge"), json!({"disk": "ssd", "os": "linux", "zone": "b", "gpu": "no"}));
    assert_eq!(selector("OverwriteAll"), json!({"disk": "ssd", "zone": "b", "gpu": "no"}));
    assert_eq!(selector("IfUnset"), json!({"disk": "hdd", "os": "linux", "gpu": "no"}));
}

#[test]
fn each_pod_term_is_joined_with_each_rule_term() {
    let result = injecting(requiring(&["disk In ssd", "metadata.name In n1"]))
        .admit(&pod(requiring(&["zone In a", "gpu Exists"])));
    let joined = [
        "zone In a; disk In ssd",
        "zone In a; metadata.name In n1",
        "gpu Exists; disk In ssd",
        "gpu Exists; metadata.name In n1",
    ];
    assert_eq!(result["spec"], requiring(&joined));
}

#[test]
fn a_term_that_implies_a_rule_term_stays_as_it_is() {
    let cases = [
        ("zone In a", "zone In a,b", true),
        ("zone In a,b; zone NotIn b", "zone In a", true),
        ("zone In a", "zone NotIn b", true),
        ("zone In a", "zone Exists", true),
        ("zone DoesNotExist", "zone NotIn b", true),
        ("cores Gt 8", "cores Gt 4", true),
        ("cores In 8,16", "cores Gt 4", true),
        ("cores Lt 4", "cores NotIn 8,many", true),
        ("zone NotIn b", "zone Exists", false),
        ("zone In a,b", "zone In a", false),
        ("cores Gt 4", "cores Gt 8", false),
    ];
    for (own, wanted, stays) in cases {
        let own = pod(requiring(&[own]));
        let result = injecting(requiring(&["other Exists", wanted])).admit(&own);
        assert_eq!(result["spec"] == own["spec"], stays, "{own} and {wanted}");
    }
}

#[test]
fn no_terms_are_no_constraint_but_an_empty_term_stays_empty() {
    let rule =
        injecting(merged(requiring(&["disk In ssd"]), json!({"nodeAntiAffinity": [{"key": "zone", "values": ["a"]}]})));
    for none in [json!(null), json!({"nodeSelectorTerms": null}), json!({"nodeSelectorTerms": []})] {
        let own = pod(json!({"affinity": {"nodeAffinity": {REQUIRED: none}}}));
        assert_eq!(rule.admit(&own)["spec"], requiring(&["disk In ssd; zone NotIn a"]));
    }
    assert_eq!(rule.admit(&pod(requiring(&[""])))["spec"], requiring(&[""]));
}

#[test]
fn anti_affinity_joins_a_not_in_that_is_there() {
    let rule = injecting(json!({"nodeAntiAffinity": [{"key": "zone", "values": ["a", "b", "b"]}]}));
    let result = rule.admit(&pod(requiring(&["zone NotIn c,a", "zone In d"])));
    assert_eq!(result["spec"], requiring(&["zone NotIn c,a,b", "zone In d; zone NotIn a,b"]));
}

#[test]
fn what_valet_does_not_know_in_a_pods_own_terms_is_kept() {
    let own =
        json!({"matchExpressions": [{"key": "v", "operator": "SemverGt", "values": ["1"], "x": 1}], "matchCel": ["y"]});
    let affinity =
        json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [own], "z": 2}, "w": 3}, "volumeAffinity": {}});
    let rule = injecting(merged(requiring(&["disk Exists"]), json!({"tolerations": [{"key": "gpu"}]})));
    let mut expected = pod(json!({"affinity": affinity, "tolerations": [{"key": "a", "new": true}]}));
    let result = rule.admit(&expected);
    let terms = &mut expected["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"];
    terms[0]["matchExpressions"].as_array_mut().unwrap().push(json!({"key": "disk", "operator": "Exists"}));
    expected["spec"]["tolerations"].as_array_mut().unwrap().push(json!({"key": "gpu"}));
    assert_eq!(result["spec"], expected["spec"]);
}

#[test]
fn an_equal_preferred_or_pod_term_is_not_added_twice() {
    let near = |app: &str| json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": "zone"});
    let fields = |apps: &[&str]| {
        let preferred = json!([{"weight": 5, "preference": term("disk In ssd")}]);
        let required: Vec<_> = apps.iter().map(|app| near(app)).collect();
        json!({"affinity": {"nodeAffinity": {PREFERRED: preferred}, "podAntiAffinity": {REQUIRED: required}}})
    };
    assert_eq!(injecting(fields(&["db", "web"])).admit(&pod(fields(&["web"])))["spec"], fields(&["web", "db"]));
    assert_eq!(with("IfUnset", fields(&["db"])).admit(&pod(fields(&["web"])))["spec"], fields(&["web"]));
}

#[test]
fn overwriting_replaces_the_whole_affinity_and_no_field_that_the_rule_leaves_out() {
    let others = json!({"nodeSelector": {"os": "linux"}, "tolerations": [{"key": "a"}]});
    let own =
        merged(requiring(&["zone In a"]), json!({"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": "zone"}]}}}));
    let result = with("OverwriteAll", requiring(&["zone In b"])).admit(&pod(merged(own, others.clone())));
    assert_eq!(result["spec"], merged(requiring(&["zone In b"]), others));
}

#[test]
fn overwriting_keeps_a_daemon_set_pod_on_its_node() {
    let scheduling = merged(requiring(&["disk In ssd"]), json!({"mergeStrategy": "OverwriteAll"}));
    let own = owned_by("DaemonSet", pod(requiring(&["metadata.name In n1"])));
    let pinned = requiring(&["disk In ssd; metadata.name In n1"]);
    let rule = world().cpar("r", json!({"targetOwnerKinds": ["DaemonSet"], "scheduling": scheduling}));
    assert_eq!(rule.clone().created_by(DAEMON_SET_CONTROLLER).admit(&own)["spec"], pinned);

    let mut foreign = own.clone();
    foreign["metadata"]["ownerReferences"][0]["apiVersion"] = "apps.kruise.io/v1alpha1".into();
    let enforced = json!({"enforced": true, "scheduling": scheduling});
    assert_eq!(rule.admit(&foreign)["spec"], pinned);
    assert_eq!(world().cpar("r", enforced).admit(&foreign)["spec"], pinned);
}

#[test]
fn a_like_toleration_is_replaced_in_its_place() {
    let own = pod(json!({"tolerations": [not_ready(300), {"key": "a", "operator": "Equal", "value": "1"}]}));
    let result =
        injecting(json!({"tolerations": [{"key": "b"}, {"key": "a", "value": "1"}, not_ready(30)]})).admit(&own);
    assert_eq!(
        result["spec"]["tolerations"],
        json!([not_ready(30), {"key": "a", "operator": "Equal", "value": "1"}, {"key": "b"}])
    );
}

#[test]
fn overwriting_tolerations_keeps_those_for_node_conditions() {
    let own = pod(json!({"tolerations": [{"key": "a"}, not_ready(300)]}));
    let result =
        |given: Value| with("OverwriteAll", json!({"tolerations": [given]})).admit(&own)["spec"]["tolerations"].take();
    assert_eq!(result(json!({"key": "b"})), json!([not_ready(300), {"key": "b"}]));
    assert_eq!(result(not_ready(30)), json!([not_ready(30)]));
}

#[test]
fn if_unset_adds_the_tolerations_whose_key_the_pod_lacks() {
    let given = json!([{"key": "a", "value": "2"}, {"key": "b", "value": "1"}, {"key": "b", "value": "2"}]);
    let result = with("IfUnset", json!({"tolerations": given})).admit(&pod(json!({"tolerations": [{"key": "a"}]})));
    assert_eq!(result["spec"]["tolerations"], json!([{"key": "a"}, given[1], given[2]]));
}

#[test]
fn if_unset_yields_to_a_chosen_key_and_to_a_contradiction() {
    let rule = with("IfUnset", requiring(&["arch In amd64"]));
    for own in [
        json!({"nodeSelector": {"arch": "arm64"}}),
        requiring(&["arch In arm64,amd64"]),
        requiring(&["arch NotIn amd64"]),
    ] {
        assert_eq!(rule.admit(&pod(own.clone()))["spec"], own);
        assert_eq!(rule.review(&pod(own)).unwrap().warnings, [""; 0]);
    }
    assert_eq!(rule.admit(&pod(requiring(&["arch Exists"])))["spec"], requiring(&["arch Exists; arch In amd64"]));
}

#[test]
fn spread_constraints_are_added_replaced_or_filled() {
    let spread =
        |key: &str, skew: u32| json!({"maxSkew": skew, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"});
    let own = pod(json!({"topologySpreadConstraints": [spread("zone", 5), spread("rack", 5)]}));
    let result = |strategy, pod: &Value| {
        with(strategy, json!({"topologySpreadConstraints": [spread("zone", 1)]})).admit(pod)["spec"]["topologySpreadConstraints"].take()
    };
    assert_eq!(result("Merge", &own), json!([spread("zone", 1), spread("rack", 5)]));
    assert_eq!(result("OverwriteAll", &own), json!([spread("zone", 1)]));
    assert_eq!(result("IfUnset", &own), json!([spread("zone", 5), spread("rack", 5)]));
    assert_eq!(result("IfUnset", &bare_pod()), json!([spread("zone", 1)]));
}

#[test]
fn if_unset_replaces_only_the_default_scheduler_and_not_an_enforced_one() {
    let scheduler =
        |world: &World, own: &str| world.admit(&pod(json!({"schedulerName": own})))["spec"]["schedulerName"].take();
    let rule = with("IfUnset", json!({"schedulerName": "yunikorn"}));
    assert_eq!(scheduler(&rule, "default-scheduler"), "yunikorn");
    assert_eq!(scheduler(&rule, "volcano"), "volcano");
    let enforced = rule.cpar("stay", json!({"enforced": true, "scheduling": {"schedulerName": "default-scheduler"}}));
    assert_eq!(scheduler(&enforced, "volcano"), "default-scheduler");
}

#[test]
fn a_runtime_class_keeps_its_keys_and_tolerations() {
    let own = json!({"runtimeClassName": "gvisor", "nodeSelector": {"sandbox": "gvisor"}, "tolerations": [{"key": "sandbox"}]});
    let scheduling = json!({"nodeSelector": {"sandbox": "none", "disk": "ssd"}, "tolerations": [{"key": "b"}]});
    let added = json!({"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "sandbox"}, {"key": "b"}]});
    assert_eq!(with("OverwriteAll", scheduling.clone()).admit(&pod(own.clone()))["spec"], merged(own.clone(), added));
    let enforced = world().cpar("r", json!({"enforced": true, "scheduling": scheduling}));
    assert!(enforced.refusal(&pod(own)).starts_with("cpar/r enforces the nodeSelector sandbox=none"));
}

#[test]
fn a_merge_may_reach_256_terms_and_not_pass_them() {
    let many = |key: &str, count| {
        let terms: Vec<_> = (0..count).map(|i| format!("{key} In v{i}")).collect();
        requiring(&terms.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let rule = injecting(many("rack", 16));
    let result = rule.admit(&pod(many("zone", 16)));
    assert_eq!(
        result["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"].as_array().unwrap().len(),
        256
    );
    assert!(
        rule.refusal(&pod(many("zone", 17)))
            .starts_with("with cpar/rule, the required node affinity would pass 256 terms")
    );
}

#[test]
fn a_rule_with_the_longest_lists_merges_but_a_product_of_huge_ones_is_refused() {
    let names = |list: usize| (0..1024).map(|i| format!("v{list}-{i}")).collect::<Vec<_>>();
    let pools = |lists: usize| {
        (0..lists)
            .map(|list| json!({"group": "g", "placement": "Allow", "assignments": names(list)}))
            .collect::<Value>()
    };
    let large = injecting(json!({"pools": pools(1), "nodeAntiAffinity": [{"key": "zone", "values": names(0)}]}));
    assert_eq!(large.review(&large.admit(&pod(requiring(&["disk Exists"; 64])))).unwrap().patch, None);
    assert!(
        injecting(json!({"pools": pools(8)})).refusal(&bare_pod()).contains("up to cpar/rule, are too large to merge")
    );
}
