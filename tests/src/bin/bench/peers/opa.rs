//! The rules as data for Open Policy Agent, which serves as the webhook itself.

use serde_json::{Value, json};
use valet_tests::{Cluster, Program, tool};

use super::{TERMS, listening};
use crate::cases::objects::{INSTANCE_TYPE, team};

#[derive(Debug)]
pub enum Form {
    Scanning,
    Keyed,
}

pub fn start(cluster: &Cluster, form: Form, rules: usize) -> Program {
    let rules = (0..rules).map(team);
    let (find, rules): (_, Value) = match form {
        Form::Scanning => (
            "some rule in data.rules; rule.team == pod.metadata.labels.team; forbidden := rule.forbidden",
            rules.map(|(team, forbidden)| json!({"team": team, "forbidden": forbidden})).collect(),
        ),
        Form::Keyed => ("forbidden := data.rules[pod.metadata.labels.team]", rules.collect()),
    };
    let terms = TERMS.replace('/', ".");
    let policy = format!(
        r#"package system

        patch := [operation |
            pod := input.request.object
            {find}
            some i, _ in pod{terms}
            operation := {{
                "op": "add", "path": sprintf("{TERMS}/%d/matchExpressions/-", [i]),
                "value": {{"key": "{INSTANCE_TYPE}", "operator": "NotIn", "values": [forbidden]}},
            }}
        ]

        main := {{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {{
            "uid": input.request.uid, "allowed": true,
            "patchType": "JSONPatch", "patch": base64.encode(json.marshal(patch)),
        }}}}"#
    );
    let sandbox = cluster.sandbox();
    let (port, (cert, key)) = (sandbox.port(), cluster.cert_files());
    let flags = ["run", "--server", "--skip-version-check", "--log-level=error", "--optimize-store-for-read-speed"];
    let mut args = Vec::from(flags.map(str::to_owned));
    args.extend([
        format!("--addr=https://127.0.0.1:{port}"),
        format!("--tls-cert-file={}", cert.display()),
        format!("--tls-private-key-file={}", key.display()),
        sandbox.write(&format!("{form:?}.rego"), policy).display().to_string(),
        sandbox.write(&format!("{form:?}.json"), json!({"rules": rules}).to_string()).display().to_string(),
    ]);
    listening(Program::start(sandbox, "opa", tool("opa"), args, None, Some(port)))
}
