//! The real chart, rendered by Helm and fitted to programs that run on loopback.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Api, Options, Output, eventually, namespace, run, tool, yaml_documents};

/// The namespace of the release, and of both programs.
pub const NAMESPACE: &str = "valet-system";

/// `helm template` with these values. `helm` is `"helm"` or `"helm3"`.
pub fn helm_template(helm: &str, values: &Value) -> Output {
    let mut command = Command::new(tool(helm));
    command.args(["template", "valet", "charts/valet", "--namespace", NAMESPACE, "--values=-"]);
    run(&mut command, values.to_string())
}

#[track_caller]
pub fn render_chart(values: &Value) -> Vec<Value> {
    yaml_documents(&helm_template("helm", values).success())
}

/// Installs all but the workloads, with `url` in place of the Service.
pub(crate) fn install(cluster: &Api, options: &Options, url: &str, ca: Option<&str>) {
    cluster.create(namespace(NAMESPACE, &[]));
    let mut wanted = Vec::new();
    for mut object in render_chart(&options.values) {
        match object["kind"].as_str().unwrap_or_default() {
            _ if object["metadata"]["annotations"]["helm.sh/hook"].is_string() => continue,
            "CustomResourceDefinition" | "ServiceAccount" | "ConfigMap" => {}
            "ClusterRole" | "ClusterRoleBinding" | "Role" | "RoleBinding" => {}
            "ValidatingAdmissionPolicy" | "ValidatingAdmissionPolicyBinding" => {}
            "MutatingWebhookConfiguration" => point_at(&mut object, url, ca, options.mutate),
            "ValidatingWebhookConfiguration" => point_at(&mut object, url, ca, options.validate),
            _ => continue,
        }
        if options.mutate || object["webhooks"].is_null() {
            wanted.push(object);
        }
    }
    cluster.create_all(wanted);
    for plural in valet_api::crds().into_iter().map(|crd| crd.spec.names.plural) {
        let path = format!("/apis/{}/{plural}", crate::objects::VALET);
        eventually("the CRDs are served", || cluster.request("GET", &path, &Value::Null));
    }
}

/// A configuration that is not `active` still exists, for the webhook to keep its `caBundle` in.
fn point_at(configuration: &mut Value, url: &str, ca: Option<&str>, active: bool) {
    for webhook in configuration["webhooks"].as_array_mut().into_iter().flatten() {
        let path = webhook["clientConfig"]["service"]["path"].as_str().expect("a path");
        webhook["clientConfig"] = json!({
            "url": format!("{url}{path}"),
            "caBundle": ca.map(|pem| BASE64_STANDARD.encode(pem)),
        });
        if !active {
            webhook["rules"] = json!([]);
        }
    }
}
