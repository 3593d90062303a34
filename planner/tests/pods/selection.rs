//! Which rules apply to which pods, and in what order.

use valet_planner::catalog::{DAEMON_SET_CONTROLLER, Source};

use super::*;

fn rule(selectors: Value) -> Value {
    merged(json!({"scheduling": {"tolerations": [{"key": "x"}]}}), selectors)
}

fn selects(selectors: Value, pod: &Value) -> bool {
    !world().namespace_label("env", "prod").cpar("r", rule(selectors)).applied(pod).is_empty()
}

#[test]
fn every_selector_that_is_given_must_hold() {
    let expression =
        |key, operator| json!({"targetSelector": {"matchExpressions": [{"key": key, "operator": operator}]}});
    let cases = [
        (json!({}), true),
        (json!({"targetLabels": {"app": "web"}}), true),
        (json!({"targetLabels": {"app": "web", "tier": ""}}), false),
        (merged(json!({"targetLabels": {"app": "web"}}), expression("tier", "Exists")), false),
        (expression("app", "Exists"), true),
        (expression("tier", "DoesNotExist"), true),
        (json!({"namespaceSelector": {"matchLabels": {"env": "prod"}}}), true),
        (json!({"namespaceSelector": {"matchLabels": {"env": "dev"}}}), false),
        (json!({"targetOwnerKinds": ["Job", "None"]}), true),
        (json!({"targetOwnerKinds": ["Job"]}), false),
        (json!({"excludeOwnerKinds": ["None"]}), false),
    ];
    for (selectors, expected) in cases {
        assert_eq!(selects(selectors.clone(), &bare_pod()), expected, "{selectors}");
    }
    assert!(selects(json!({"targetOwnerKinds": ["Job"]}), &owned_by("Job", bare_pod())));
}

#[test]
fn a_resource_counts_if_some_container_asks_for_more_than_zero() {
    let asks = |list: &str, resources: Value| {
        selects(
            json!({"targetResources": ["nvidia.com/*"]}),
            &pod(json!({list: [{"name": "a"}, {"resources": resources}]})),
        )
    };
    assert!(asks("containers", json!({"limits": {"nvidia.com/gpu": "1"}})));
    assert!(asks("initContainers", json!({"requests": {"nvidia.com/mig-1g.5gb": 2}})));
    assert!(!asks("containers", json!({"limits": {"nvidia.com/gpu": "0", "amd.com/gpu": "1"}})));
}

#[test]
fn resources_that_cannot_be_read_refuse_the_pod_rather_than_miss_the_rule() {
    let world = world().cpar("gpu", rule(json!({"enforced": true, "targetResources": ["nvidia.com/gpu"]})));
    let gpu = json!({"resources": {"limits": {"nvidia.com/gpu": "1"}}});
    assert!(world.refusal(&pod(json!({"containers": vec![&gpu; 40_000]}))).ends_with("more than the limit of 1 MiB"));
    assert!(world.refusal(&pod(json!({"containers": [{"resources": {"limits": 1}}]}))).contains("spec.containers"));
    let long = merged(gpu, json!({"env": vec![json!({"name": "A"}); 40_000]}));
    assert_eq!(world.applied(&pod(json!({"containers": [long]}))), "cpar/gpu");
}

#[test]
fn rules_apply_cluster_first_then_enforced_then_if_unset_in_reverse() {
    let at = |priority: i32| rule(json!({"priority": priority}));
    let filling = |priority: i32| merged(at(priority), json!({"scheduling": {"mergeStrategy": "IfUnset"}}));
    let world = world()
        .cpar("b", at(0))
        .cpar("a", at(0))
        .cpar("low", at(-1))
        .par("own", at(-9))
        .cpar("enforced", merged(filling(-9), json!({"enforced": true})))
        .cpar("fill-low", filling(1))
        .cpar("fill-high", filling(2))
        .par("fill-own", filling(0))
        .nag("gpu", json!({"assignments": [{"name": "a", "access": "Exclusive"}]}));
    assert_eq!(
        world.applied(&bare_pod()),
        "cpar/low,cpar/a,cpar/b,par/own,cpar/enforced,par/fill-own,cpar/fill-high,cpar/fill-low,nag/gpu"
    );
}

#[test]
fn a_rule_of_another_namespace_and_a_removed_or_changed_rule_do_not_apply() {
    let mut world =
        world().cpar("gone", rule(json!({}))).cpar("changed", rule(json!({"targetLabels": {"app": "web"}})));
    world.set_rule(RuleId::new(Some("other"), "theirs"), &rule(json!({})));
    world.catalog.remove(&Source::Rule(RuleId::new(None, "gone")));
    let world = world.cpar("changed", rule(json!({"targetLabels": {"app": "db"}})));
    assert_eq!(world.review(&bare_pod()).unwrap(), Admission::default());
}

#[test]
fn special_pods_get_what_the_table_promises() {
    let world = world()
        .cpar("ordinary", rule(json!({})))
        .cpar("daemons", rule(json!({"targetOwnerKinds": ["DaemonSet"]})))
        .cpar("enforced", rule(json!({"enforced": true})))
        .nag("closed", json!({"assignments": [{"name": "a", "access": "Exclusive"}]}))
        .nag("logged", json!({"daemonSetNamespaces": ["shop"], "assignments": [{"name": "a", "access": "Exclusive"}]}));
    let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}, "spec": {"nodeName": "n1"}});
    let opted_out = json!({"metadata": {"labels": {"pod.initializer.kube-valet.io/protected": "true"}}, "spec": {}});
    let (daemon, bound) = (owned_by("DaemonSet", bare_pod()), pod(json!({"nodeName": "n1"})));
    let cases = [
        (&mirror, "system:node:n1", ""),
        (&mirror, "dev", "cpar/enforced,nag/closed,nag/logged"),
        (&daemon, DAEMON_SET_CONTROLLER, "cpar/daemons,cpar/enforced,nag/closed"),
        (&daemon, "system:kube-controller-manager", "cpar/daemons,cpar/enforced,nag/closed"),
        (&daemon, "dev", "cpar/ordinary,cpar/enforced,nag/closed,nag/logged"),
        (&bound, "dev", "cpar/enforced,nag/closed,nag/logged"),
        (&opted_out, "dev", "cpar/enforced,nag/closed,nag/logged"),
    ];
    for (pod, creator, expected) in cases {
        assert_eq!(world.clone().created_by(creator).applied(pod), expected, "{pod} by {creator}");
    }
    assert!(world.review(&bound).unwrap().warnings[0].contains("nodeName skips the scheduler"));
}

#[test]
fn an_audited_rule_is_recorded_and_changes_nothing_else() {
    let scheduling = json!({"nodeSelectorFromNamespace": {"zone": "missing"}});
    let result = world().cpar("trial", json!({"action": "Audit", "scheduling": scheduling})).admit(&bare_pod());
    assert_eq!(result, merged(bare_pod(), json!({"metadata": {"annotations": {"kube-valet.io/audit": "cpar/trial"}}})));
}

#[test]
fn an_invalid_rule_is_skipped_unless_it_is_enforced() {
    let broken = json!({"targetLabels": {"app": "web"}, "scheduling": {"tolerations": "all"}});
    let with = |namespace, more: Value| {
        let mut world = injecting(json!({"schedulerName": "other"}));
        assert_ne!(world.set_rule(RuleId::new(namespace, "broken"), &merged(broken.clone(), more)), []);
        world
    };
    assert_eq!(with(None, json!({})).applied(&bare_pod()), "cpar/rule");
    assert_eq!(with(Some("shop"), json!({"enforced": true})).applied(&bare_pod()), "cpar/rule");
    assert_eq!(with(None, json!({"enforced": true, "action": "Audit"})).applied(&bare_pod()), "cpar/rule");

    let unreadable = json!({"matchExpressions": [{"key": "app", "operator": "notin", "values": ["db"]}]});
    for more in
        [json!({"enforced": true}), json!({"enforced": "yes"}), json!({"enforced": true, "targetSelector": unreadable})]
    {
        let world = with(None, more);
        assert!(world.refusal(&bare_pod()).starts_with("cpar/broken is enforced but invalid"));
        assert_eq!(world.applied(&json!({"metadata": {"labels": {"app": "db"}}})), "cpar/rule");
    }
}

#[test]
fn namespaces_are_read_only_while_a_rule_needs_them() {
    let mut world = injecting(json!({"schedulerName": "other"}));
    assert!(!world.catalog.reads_namespaces());
    world = world.cpar("r", rule(json!({"namespaceSelector": {"matchLabels": {"env": "prod"}}})));
    assert!(world.catalog.reads_namespaces());
    world.catalog.remove(&Source::Rule(RuleId::new(None, "r")));
    assert!(!world.catalog.reads_namespaces());
}

fn selects_by(selector: Value, spec: Value) -> bool {
    let rule = merged(selector, json!({"scheduling": {"schedulerName": "other"}}));
    !world().cpar("rule", rule).applied(&pod(spec)).is_empty()
}

#[test]
fn a_pod_that_names_no_account_runs_as_default() {
    let cases = [
        ("batch", json!("batch"), true),
        ("batch", json!(null), false),
        ("default", json!(null), true),
        ("default", json!(""), true),
    ];
    for (listed, own, expected) in cases {
        assert_eq!(
            selects_by(json!({"targetServiceAccounts": [listed]}), json!({"serviceAccountName": own})),
            expected,
            "{own}"
        );
    }
}

#[test]
fn a_star_in_an_image_stands_for_any_text_and_nothing_else_is_special() {
    for (pattern, image, expected) in [
        ("r.io/ml/*", "r.io/ml/team/train:1", true),
        ("r.io/ml/*", "r.io/mlops/train", false),
        ("r.io/ml/*", "rxio/ml/train", false),
        ("r.io/ml/*", "evil.io/r.io/ml/train", false),
        ("*/train:*", "r.io:5000/a/b/c/d/train:1", true),
        ("r.io/a/b/c/d/e:*", "r.io/a/b/c/d/e:1", true),
        ("nginx*", "nginx", true),
        ("a*a", "a", false),
        ("*@sha256:*", "nginx@sha256:00", true),
    ] {
        for list in ["containers", "initContainers"] {
            let spec = json!({list: [{"image": "sidecar"}, {"image": image}, {}]});
            assert_eq!(selects_by(json!({"targetImages": [pattern]}), spec), expected, "{pattern} on {image}");
        }
    }
}

#[test]
fn the_spellings_of_one_image_match_alike() {
    let official =
        ["app:1", "library/app:1", "docker.io/app:1", "index.docker.io/library/app:1", "Docker.IO:443/app:1"];
    let latest = ["team/app", "team/app:latest", "registry-1.docker.io/team/app"];
    let private = ["r.io/app:1", "R.io:443/app:1"];
    let all = [&official[..], &latest, &private, &["r.io:5000/app:1"], &["localhost/app:1"], &["r.io/library/app:1"]];
    let matches = |pattern: &str, image: &str| {
        selects_by(json!({"targetImages": [pattern]}), json!({"containers": [{"image": image}]}))
    };
    for (patterns, images) in all.iter().flat_map(|patterns| all.iter().map(move |images| (patterns, images))) {
        for (pattern, image) in patterns.iter().flat_map(|pattern| images.iter().map(move |image| (pattern, image))) {
            assert_eq!(matches(pattern, image), patterns == images, "{pattern} on {image}");
        }
    }
    for (pattern, image, expected) in [
        ("docker.io/*", "app", true),
        ("docker.io/*", "quay.io/app", false),
        ("docker.io/library/app:*", "app", true),
        ("app:*", "app@sha256:00", true),
        ("app:1", "app:1@sha256:00", true),
        ("app@sha256:00", "app:1@sha256:00", true),
        ("app", "app:1", false),
        ("app:latest", "app@sha256:00", false),
        ("index.docker.*", "index.docker.io/app", true),
    ] {
        assert_eq!(matches(pattern, image), expected, "{pattern} on {image}");
    }
}
