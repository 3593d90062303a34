//! Annotations, warnings and explanations.

use valet_planner::admission::RuleOutcome;

use super::*;

#[test]
fn the_placement_has_a_clause_a_line() {
    let apart = json!({"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "host"});
    let preferred = json!([{"weight": 100, "preference": term("disk In ssd")}]);
    let rule = injecting(json!({
        "affinity": {"nodeAffinity": {PREFERRED: preferred}, "podAntiAffinity": {REQUIRED: [apart]}},
        "nodeAntiAffinity": [{"key": "pool", "values": ["gpu"]}],
    }));
    let expected = [
        "requires: zone in (a), pool notin (gpu)",
        "or: zone in (b), pool notin (gpu)",
        "prefers (100): disk in (ssd)",
        "requires: away from pods with app in (web) per host",
    ];
    assert_eq!(rule.placement(&pod(requiring(&["zone In a", "zone In b"]))), expected.join("\n"));
}

#[test]
fn a_pods_own_text_cannot_stretch_or_break_the_placement_or_a_warning() {
    let values: Vec<_> = (0..300).map(|i| format!("v{i}")).collect();
    let long = format!("{} Exists; zone In {}; x In a\nor:\u{1b}é", "é".repeat(200), values.join(","));
    let own = pod(merged(requiring(&[long.as_str(); 40]), json!({"nodeSelector": {"disk": "\n".repeat(500)}})));
    let rule = injecting(json!({"nodeSelector": {"disk": "ssd"}}));
    let placement = rule.placement(&own);
    assert!(placement.len() <= 4096 && placement.ends_with("... and more in spec.affinity"), "{placement}");
    assert!(placement.contains(" more)") && placement.contains(r"x in (a\nor:\u{1b}é)"), "{placement}");
    assert!(placement.lines().all(|line| line.len() < 130), "{placement}");
    let warning = &rule.review(&own).unwrap().warnings[0];
    assert!(warning.len() <= 256 && !warning.contains('\n'), "{warning}");
}

#[test]
fn incoming_annotations_are_replaced_or_removed() {
    let forged = json!({
        "kube-valet.io/rules": "cpar/x", "kube-valet.io/placement": "", "kube-valet.io/audit": "y",
        "kube-valet.io/undo": "no JSON", "own": "z",
    });
    let own = merged(bare_pod(), json!({"metadata": {"annotations": forged}}));
    assert_eq!(world().admit(&own)["metadata"]["annotations"], json!({"own": "z"}));
    let result = injecting(json!({"schedulerName": "other"})).admit(&own);
    let undo = r#"{"schedulerName":"default-scheduler"}"#;
    assert_eq!(
        result["metadata"]["annotations"],
        json!({"own": "z", "kube-valet.io/rules": "cpar/rule", "kube-valet.io/undo": undo})
    );
}

#[test]
fn a_patch_names_only_what_changes() {
    let own =
        pod(merged(requiring(&["zone In a"]), json!({"nodeSelector": {"a": "b"}, "tolerations": [{"key": "x"}]})));
    let patch = injecting(merged(own["spec"].clone(), json!({"schedulerName": "other"}))).review(&own).unwrap().patch;
    let patch: Vec<Value> = serde_json::from_str(&patch.unwrap()).unwrap();
    assert_eq!(
        patch.iter().map(|op| &op["path"]).collect::<Vec<_>>(),
        ["/spec/schedulerName", "/metadata/annotations"]
    );
}

#[test]
fn absent_and_null_parents_are_made() {
    let nulls =
        json!({"metadata": {"annotations": null, "labels": null}, "spec": {"affinity": {"nodeAffinity": null}}});
    for own in [json!({}), json!({"metadata": null, "spec": null}), nulls] {
        let result = injecting(requiring(&["zone In a"])).admit(&own);
        assert_eq!((&result["spec"], annotation(&result, "rules")), (&requiring(&["zone In a"]), "cpar/rule"));
    }
}

#[test]
fn a_field_of_the_wrong_type_is_named() {
    let refusal = injecting(json!({"schedulerName": "other"})).refusal(&pod(json!({"tolerations": "all"})));
    assert_eq!(
        refusal,
        r#"the pod's spec.tolerations cannot be read: invalid type: string "all", expected a sequence"#
    );
}

#[test]
fn an_explanation_gives_what_each_rule_adds_or_the_selector_that_missed() {
    let scheduling = json!({"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]});
    let world =
        injecting(scheduling.clone()).par("db", json!({"targetLabels": {"app": "db"}, "scheduling": scheduling}));
    let verdicts = world.evaluate(&bare_pod());
    let words = verdicts.iter().map(|verdict| match &verdict.outcome {
        RuleOutcome::Applies(_) => format!("{}: {}", verdict.source, verdict.outcome.details().join("; ")),
        RuleOutcome::Missed(miss) => format!("{}: {miss}", verdict.source),
        other => panic!("{other:?}"),
    });
    let expected =
        ["cpar/rule: nodeSelector: disk=ssd; tolerates: gpu", "par/db: the pod's labels do not match app in (db)"];
    assert_eq!(words.collect::<Vec<_>>(), expected);
}

#[test]
fn a_value_of_the_pods_own_that_a_rule_overrode_is_named_also_after_a_second_review() {
    let spread = |skew: u8| json!([{"topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "maxSkew": skew}]);
    let fields = |value: &str, skew| {
        let own = json!({
            "nodeSelector": {"disk": value}, "schedulerName": value, "priorityClassName": value,
            "tolerations": [{"key": value, "operator": "Exists"}], "topologySpreadConstraints": spread(skew),
        });
        merged(requiring(&[&format!("zone In {value}")]), own)
    };
    let world = injecting(merged(fields("given", 1), json!({"mergeStrategy": "OverwriteAll"})));
    let admitted = world.admit(&world.admit(&pod(fields("own", 2))));
    let named =
        annotation(&admitted, "placement").lines().filter_map(|line| line.strip_prefix("overrode the pod's own "));
    let expected = [
        "nodeSelector disk=own",
        "node affinity zone in (own)",
        "schedulerName own",
        "priorityClassName own",
        "toleration own",
        "spread per zone",
    ];
    assert_eq!(Vec::from_iter(named), expected);
    assert!(!world.placement(&bare_pod()).contains("overrode"));
}
