//! That the pieces of each mode fit. `make test-cluster` runs selfManaged and existingSecret.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use valet_tests::{Authority, render_chart};

use crate::find;

const HOST: &str = "valet-webhook.valet-system.svc";

fn render(mut tls: Value) -> Vec<Value> {
    tls["secretName"] = "serving".into();
    render_chart(&json!({"crds": {"install": false}, "webhook": {"tls": tls}}))
}

fn pod_spec(objects: &[Value]) -> &Value {
    &find(objects, "Deployment", "valet-webhook")["spec"]["template"]["spec"]
}

fn configurations(objects: &[Value]) -> [&Value; 2] {
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"].map(|kind| find(objects, kind, "valet"))
}

#[track_caller]
fn assert_reads_files_and_has_no_rights_to_certificates(objects: &[Value]) {
    assert_eq!(pod_spec(objects)["volumes"][0]["secret"]["secretName"], "serving");
    assert!(pod_spec(objects)["containers"][0]["args"].to_string().contains("--cert=/tls/tls.crt"));
    let webhooks = objects.iter().filter(|object| object["metadata"]["name"] == "valet-webhook");
    let rules: String = webhooks.map(|object| object["rules"].to_string()).collect();
    assert!(rules.contains("namespaces"), "{rules}");
    assert!(!rules.contains("secrets") && !rules.contains("webhookconfigurations"), "{rules}");
}

#[test]
fn a_self_managed_webhook_may_write_the_secret_that_it_is_told_to() {
    let objects = render(json!({"lifetime": "720h"}));
    let args = pod_spec(&objects)["containers"][0]["args"].as_array().unwrap();
    for arg in ["--cert-secret=serving", &format!("--cert-name={HOST}"), "--cert-lifetime=720h"] {
        assert!(args.contains(&arg.into()), "no {arg} in {args:?}");
    }
    assert_eq!(find(&objects, "Role", "valet-webhook")["rules"][1]["resourceNames"], json!(["serving"]));
}

#[test]
fn cert_manager_issues_for_the_service_and_injects_both_configurations() {
    let objects = render(json!({"mode": "cert-manager"}));
    assert_reads_files_and_has_no_rights_to_certificates(&objects);
    for configuration in configurations(&objects) {
        assert_eq!(
            configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"],
            "valet-system/valet-webhook"
        );
    }
    let spec = |kind, name: &Value| &find(&objects, kind, name.as_str().unwrap())["spec"];
    let serving = spec("Certificate", &json!("valet-webhook"));
    assert_eq!((&serving["secretName"], &serving["dnsNames"]), (&json!("serving"), &json!([HOST])));
    let ca = spec("Certificate", &json!("valet-ca"));
    assert_eq!(spec("Issuer", &serving["issuerRef"]["name"])["ca"]["secretName"], ca["secretName"]);
    assert!(spec("Issuer", &ca["issuerRef"]["name"])["selfSigned"].is_object());
}

#[test]
fn an_issuer_of_the_users_replaces_the_charts_ca() {
    let issuer = json!({"kind": "ClusterIssuer", "name": "internal"});
    let objects = render(json!({"mode": "cert-manager", "issuerRef": issuer}));
    assert_eq!(find(&objects, "Certificate", "valet-webhook")["spec"]["issuerRef"], issuer);
    assert_eq!(objects.iter().filter(|object| object["apiVersion"] == "cert-manager.io/v1").count(), 1);
}

#[test]
fn an_existing_secrets_ca_goes_into_both_configurations() {
    let ca = Authority::generate().pem();
    let objects = render(json!({"mode": "existingSecret", "caBundle": ca}));
    assert_reads_files_and_has_no_rights_to_certificates(&objects);
    for configuration in configurations(&objects) {
        assert_eq!(configuration["webhooks"][0]["clientConfig"]["caBundle"], BASE64_STANDARD.encode(&ca));
    }
}
