//! Whether the API server calls the webhook for a pod, going by the configurations themselves and not by the chart's
//! record of them, which an edit by hand leaves as it was.

use serde::Deserialize;
use serde_json::Value;
use valet_api::Labels;
use valet_api::v1alpha1::LabelSelector;

use crate::cluster::Pod;
use crate::k8s::Selector;

const MUTATING: &str = "pods.kube-valet.io";
const VALIDATING: &str = "validate.kube-valet.io";

/// The mutating webhook, which the API server is known to reach.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registration {
    namespaces: Selector,
    pods: Selector,
}

impl Registration {
    /// The name of both configurations.
    pub const CONFIGURATION: &str = "valet";

    /// `answer` is the error, if any, of a dry run of [`Self::probe`]. Only the validating webhook's own refusal shows
    /// that it was reached, and it speaks for the mutating one only if both are called in the same way.
    pub fn new(mutating: Option<&Value>, validating: Option<&Value>, answer: Option<&str>) -> Result<Self, String> {
        let has = |rule: &Value, field: &str, wanted: &str| {
            rule[field].as_array().into_iter().flatten().any(|entry| entry == wanted || entry == "*")
        };
        let is_for_new_pods = |webhook: &&Value| {
            let mut rules = webhook["rules"].as_array().into_iter().flatten();
            rules.any(|rule| has(rule, "operations", "CREATE") && has(rule, "resources", "pods"))
        };
        let mutating =
            webhook(mutating, MUTATING).filter(is_for_new_pods).ok_or("the webhook is not registered for pods")?;
        let validating = webhook(validating, VALIDATING)
            .ok_or("the validating webhook, through which it is probed, is not registered")?;
        if endpoint(mutating) != endpoint(validating) {
            return Err("the two webhook configurations differ in their address or caBundle".into());
        }
        let selector = |field| match Option::<LabelSelector>::deserialize(&mutating[field]) {
            Ok(selector) => Ok(Selector::compile(&Labels::new(), selector.as_ref())),
            Err(error) => Err(format!("the webhook's {field} cannot be read: {error}")),
        };
        match answer {
            Some(refusal) if refusal.contains(&format!("\"{VALIDATING}\" denied")) => {
                Ok(Self { namespaces: selector("namespaceSelector")?, pods: selector("objectSelector")? })
            }
            Some(error) => Err(format!("the probe of the webhook failed: {error}")),
            None => Err("the validating webhook was not called for a rule that it would refuse".into()),
        }
    }

    /// A rule that its schema allows, and that the validating webhook refuses.
    pub fn probe() -> Value {
        serde_json::json!({
            "apiVersion": valet_api::keys::API_VERSION, "kind": "PodAssignmentRule",
            "metadata": {"generateName": "valet-probe-"},
            "spec": {"scheduling": {"nodeSelector": {"a probe": ""}}},
        })
    }

    pub(crate) fn covers(&self, namespace: &Labels, pod: &Pod) -> bool {
        self.namespaces.matches(namespace) && pod.is_selected_by(&self.pods)
    }
}

fn webhook<'a>(configuration: Option<&'a Value>, name: &str) -> Option<&'a Value> {
    configuration?["webhooks"].as_array()?.iter().find(|webhook| webhook["name"] == name)
}

/// All of its `clientConfig` but the path.
fn endpoint(webhook: &Value) -> ([&Value; 4], Option<&str>) {
    let (config, service) = (&webhook["clientConfig"], &webhook["clientConfig"]["service"]);
    let server = config["url"].as_str().and_then(|url| url.rsplit_once('/')).map(|(server, _)| server);
    ([&config["caBundle"], &service["namespace"], &service["name"], &service["port"]], server)
}
