//! What the API server and other controllers do to a pod, and rules must allow for.

use valet_tests::{cluster_rule, group, namespace, pod, rule, with};

use super::*;

#[test]
fn a_default_replaces_the_api_servers_300_seconds_but_not_the_pods_own() {
    let cluster = cluster();
    let unreachable = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"});
    let lasting = |seconds: Option<u32>| with(unreachable.clone(), json!({"tolerationSeconds": seconds}));
    cluster.enact([cluster_rule(
        "sooner",
        json!({"scheduling": {"mergeStrategy": "IfUnset", "tolerations": [lasting(Some(60))]}}),
    )]);
    for (own, seconds) in
        [(vec![], json!([60])), (vec![lasting(Some(5))], json!([5])), (vec![lasting(None)], json!([null]))]
    {
        let admitted = cluster.dry_run(pod("web").spec(json!({"tolerations": own}))).unwrap().object;
        let found =
            admitted["spec"]["tolerations"].as_array().unwrap().iter().filter(|it| it["key"] == unreachable["key"]);
        assert_eq!(found.map(|it| it["tolerationSeconds"].clone()).collect::<Value>(), seconds);
    }
}

#[test]
fn a_helper_pod_with_a_node_name_fits_the_exclusive_pool_that_a_rule_allows_it() {
    let cluster = cluster();
    cluster.create(node("gpu").label("example.com/pool", "gpu"));
    cluster.apply(namespace("storage", &[]));
    let in_storage = json!({"matchLabels": {"kubernetes.io/metadata.name": "storage"}});
    let allowed = json!({"pools": [{"group": "pools", "assignments": ["gpu"], "placement": "Allow"}]});
    cluster.enact([
        group(
            "pools",
            json!({"existingLabel": "example.com/pool", "assignments": [{"name": "gpu", "access": "Exclusive"}]}),
        ),
        cluster_rule("helpers", json!({"namespaceSelector": in_storage, "scheduling": allowed})),
    ]);
    let helper = cluster.try_create(pod("helper").namespace("storage").on_node("gpu")).unwrap();
    assert!(helper.object["spec"]["affinity"].is_null() && helper.warnings.is_empty(), "{helper:?}");
    cluster.ctl("drift").success();
    assert_eq!(
        annotation(&cluster.create(pod("other").on_node("gpu")), "placement"),
        "requires: example.com/pool notin (gpu)"
    );
}

#[test]
fn a_bare_pod_with_lists_of_its_own_cannot_be_applied_twice_but_can_be_replaced() {
    let cluster = cluster();
    let scheduling = json!({"nodeAntiAffinity": [{"key": "zone", "values": ["c"]}], "tolerations": [{"key": "spot", "operator": "Exists"}]});
    cluster.enact([cluster_rule("both", json!({"scheduling": scheduling}))]);
    let own = [
        json!({}),
        json!({"tolerations": [{"key": "own", "operator": "Exists"}]}),
        requiring(json!([label_in("zone", "a")])),
    ];
    for (index, spec) in own.into_iter().enumerate() {
        let manifest = pod(&format!("bare-{index}")).spec(spec).json().to_string();
        let kubectl = |verb: &[&str]| cluster.kubectl_with_input(&[verb, &["-f", "-"]].concat(), &manifest);
        kubectl(&["apply"]).success();
        assert_eq!(kubectl(&["apply"]).code != 0, index > 0, "{manifest}");
        kubectl(&["replace", "--force"]).success();
    }
}

#[test]
fn the_toleration_whitelist_must_list_a_pools_toleration_without_an_effect() {
    let plugin = ["--enable-admission-plugins=PodTolerationRestriction"];
    let cluster = Options::new().without_controller().api_server_args(&plugin).start();
    for (name, effect) in [("with-effect", "NoSchedule"), ("without", "")] {
        let listed = json!([
            {"key": "nag.assignments.kube-valet.io/work", "operator": "Equal", "value": "team", "effect": effect},
            {"key": "node.kubernetes.io/not-ready", "operator": "Exists"},
            {"key": "node.kubernetes.io/unreachable", "operator": "Exists"},
        ]);
        let annotations = json!({"scheduler.alpha.kubernetes.io/tolerationsWhitelist": listed.to_string()});
        cluster.create(with(namespace(name, &[]), json!({"metadata": {"annotations": annotations}})));
        cluster.create(rule(
            name,
            "team",
            json!({"scheduling": {"pools": [{"group": "work", "assignments": ["team"]}]}}),
        ));
        cluster.sync_webhook();
        let refusal = cluster.dry_run(pod("web").namespace(name)).err().map(|failure| failure.message);
        assert_eq!(
            refusal.as_ref().map(|it| it.contains("whitelist")),
            (!effect.is_empty()).then_some(true),
            "{refusal:?}"
        );
    }
}
