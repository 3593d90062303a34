use std::collections::HashSet;

use serde_json::{Value, json};
use valet_tests::{helm_template, merge, render_chart, repository, run, valetctl, yaml_documents};

use crate::{everything, find};

#[test]
fn the_charts_crds_are_those_of_the_types() {
    let file = std::fs::read_to_string(repository().join("charts/valet/files/crds.yaml")).unwrap();
    assert!(file == run(valetctl().arg("crds"), "").success(), "the CRDs have drifted: run `make crds`");

    let objects = render_chart(&json!({}));
    for crd in valet_api::crds() {
        let rendered = find(&objects, "CustomResourceDefinition", crd.metadata.name.as_ref().unwrap());
        assert_eq!(rendered["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
        let rendered = serde_json::from_value(rendered["spec"].clone()).unwrap();
        assert!(crd.spec == rendered, "Helm changed {:?}", crd.metadata.name);
    }
}

#[test]
fn the_charts_version_is_the_programs() {
    let objects = render_chart(&json!({}));
    let container = &find(&objects, "Deployment", "valet-webhook")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["image"], concat!("localhost/valet:", env!("CARGO_PKG_VERSION")));
}

#[test]
fn the_budget_of_rules_reaches_the_webhook_only_where_it_is_set() {
    let budget = |values: Value| {
        let objects = render_chart(&json!({"webhook": values}));
        let args = &find(&objects, "Deployment", "valet-webhook")["spec"]["template"]["spec"]["containers"][0]["args"];
        args.as_array()
            .unwrap()
            .iter()
            .filter(|arg| arg.as_str().unwrap().starts_with("--max-"))
            .cloned()
            .collect::<Value>()
    };
    assert_eq!(budget(json!({})), json!([]));
    assert_eq!(
        budget(json!({"maxRulesPerNamespace": 0, "maxRuleBytesPerNamespace": 16_777_216})),
        json!(["--max-rule-bytes-per-namespace=16777216", "--max-rules-per-namespace=0"])
    );
}

#[test]
fn rendering_gives_the_same_bytes_every_time_and_the_same_objects_in_helm_3_and_4() {
    for mode in ["selfManaged", "cert-manager", "existingSecret"] {
        let mut values = everything();
        merge(&mut values, json!({"webhook": {"tls": {"mode": mode}}}));
        let [three, four] = ["helm3", "helm"].map(|helm| {
            let text = helm_template(helm, &values).success();
            assert!(text == helm_template(helm, &values).success(), "{helm} differs from itself in {mode}");
            assert!(!text.contains("caBundle:") && !text.contains("kind: Secret"));
            yaml_documents(&text).into_iter().collect::<HashSet<_>>()
        });
        assert!(three == four, "Helm 3 and 4 differ in {mode}");
    }
}

#[test]
fn optional_objects_are_off_by_default_and_a_disabled_server_leaves_nothing() {
    let count = |objects: &[Value], kind: &str| objects.iter().filter(|object| object["kind"] == kind).count();
    let (plain, full) = (render_chart(&json!({})), render_chart(&everything()));
    for (kind, when_on) in [("ServiceMonitor", 1), ("PrometheusRule", 1), ("NetworkPolicy", 3), ("Ingress", 1)] {
        assert_eq!((count(&plain, kind), count(&full, kind)), (0, when_on), "{kind}");
    }
    assert_eq!((count(&plain, "ConfigMap"), count(&full, "ConfigMap")), (1, 2));
    for (off, on) in [("webhook", "controller"), ("controller", "webhook")] {
        let mut values = everything();
        merge(&mut values, json!({off: {"enabled": false}, "monitoring": {"dashboard": {"enabled": false}}}));
        let text = helm_template("helm", &values).success();
        // The webhook may still read the Lease, for a controller that runs apart from the chart.
        let text = text.replace("resourceNames: [valet-controller]", "");
        assert!(!text.contains(&format!("valet-{off}")), "{off} is still there");
        find(&yaml_documents(&text), "Deployment", &format!("valet-{on}"));
    }
}

#[test]
fn the_ingress_and_the_network_policy_lead_to_the_pages_port() {
    let (tls, peers) = (json!([{"hosts": ["valet.example.com"]}]), json!([{"ipBlock": {"cidr": "10.0.0.0/8"}}]));
    let ingress = json!({"enabled": true, "ingressClassName": "inner", "hosts": ["valet.example.com"], "tls": tls});
    let web = json!({"enabled": true, "port": 9000, "ingress": ingress});
    let objects = render_chart(&json!({"web": web, "networkPolicy": {"enabled": true, "webFrom": peers}}));
    let spec = |kind| &find(&objects, kind, "valet-web")["spec"];

    let backend = json!({"service": {"name": "valet-web", "port": {"name": "http"}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    let rules = json!([{"host": "valet.example.com", "http": {"paths": paths}}]);
    assert_eq!(*spec("Ingress"), json!({"ingressClassName": "inner", "tls": tls, "rules": rules}));
    assert_eq!(spec("Service")["ports"], json!([{"name": "http", "port": 80, "targetPort": "http"}]));
    let ports = spec("Deployment")["template"]["spec"]["containers"][0]["ports"].as_array().unwrap();
    assert!(ports.contains(&json!({"name": "http", "containerPort": 9000})), "{ports:?}");
    assert_eq!(spec("NetworkPolicy")["ingress"][1], json!({"ports": [{"port": 9000}], "from": peers}));
}

#[test]
fn bad_values_are_refused_by_name() {
    for (webhook, named) in [
        (json!({"replicas": 3}), "replicas"),
        (json!({"failurePolicy": "fail"}), "failurePolicy"),
        (json!({"timeoutSeconds": 31}), "timeoutSeconds"),
        (json!({"port": 443}), "port"),
        (json!({"port": 8080}), "webhook.port and webhook.adminPort must differ"),
        (json!({"optIn": "false"}), "optIn"),
        (json!({"objectSelector": {"app": "web"}}), "objectSelector"),
        (json!({"tls": {"mode": "certManager"}}), "mode"),
        (json!({"tls": {"lifetime": "1 year"}}), "lifetime"),
        (json!({"tls": {"caBundle": "LS0tLS1CRUdJTg=="}}), "caBundle"),
        (json!({"podLabels": {"critical": true}}), "podLabels"),
        (json!({"bypassNamespaces": [""]}), "bypassNamespaces"),
        (json!({"bypassNamespaces": ["^ok$", "team-("]}), "missing closing ): `team-(`"),
        (json!({"processNamespaces": "^ok$,*-dev"}), "missing argument to repetition operator"),
        (json!({"processNamespaces": "^a{1,3}$"}), "give a list instead"),
    ] {
        for helm in ["helm3", "helm"] {
            let error = helm_template(helm, &json!({"webhook": webhook})).failure();
            assert!(error.contains(named), "{helm} on {webhook}: {error}");
        }
    }
}

#[test]
fn the_api_server_adds_no_default_to_the_admission_objects_so_gitops_tools_see_no_drift() {
    let mut objects = render_chart(&json!({}));
    objects.retain(|object| object["apiVersion"] == "admissionregistration.k8s.io/v1");
    assert!(objects.len() >= 8, "{objects:?}");
    for mut rendered in objects {
        rendered["metadata"]["name"] = "as-rendered".into();
        let stored = crate::VALET_DOWN.dry_run(rendered.clone()).unwrap().object;
        assert_eq!([&stored["spec"], &stored["webhooks"]], [&rendered["spec"], &rendered["webhooks"]]);
    }
}
