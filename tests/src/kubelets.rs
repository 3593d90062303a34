//! A stand-in for the kubelets of all nodes. It runs nothing, and only says what a kubelet would.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use valet_client::{Client, Event, Key, Resource};

use crate::http::RUNTIME;
use crate::{Api, Background};

/// How long a pod takes to start and to stop, so that a workload is visibly short meanwhile.
const DELAY: Duration = Duration::from_millis(150);

/// Makes each bound pod Running and Ready, and confirms the end of each deleted one.
pub struct Kubelets {
    /// Each image, with the only node that it is broken on.
    broken: Arc<Mutex<BTreeMap<String, Option<String>>>>,
    /// Each image with a node on which its pods never start.
    withheld: Arc<Mutex<BTreeMap<String, String>>>,
    api: Api,
    _watch: Background,
}

impl Kubelets {
    pub(crate) fn start(api: &Api) -> Self {
        let broken = Arc::<Mutex<BTreeMap<String, Option<String>>>>::default();
        let (client, images) = (api.valet_client(), broken.clone());
        let withheld = Arc::<Mutex<BTreeMap<String, String>>>::default();
        let missing = withheld.clone();
        let watch = api.watch(Resource::PODS, move |event| {
            if let Event::Applied(key, pod) = event {
                let is_here = |node: &Option<String>| node.as_ref().is_none_or(|node| pod["spec"]["nodeName"] == *node);
                let is_broken = images.lock().unwrap().get(image(&pod)).is_some_and(is_here);
                let is_missing =
                    missing.lock().unwrap().get(image(&pod)).is_some_and(|node| pod["spec"]["nodeName"] == *node);
                if !is_missing || pod["metadata"]["deletionTimestamp"].is_string() {
                    RUNTIME.spawn(act(client.clone(), key, pod, is_broken));
                }
            }
        });
        Self { broken, withheld, api: api.clone(), _watch: watch }
    }

    /// From now on, pods of this image start but never get Ready. Those that are Ready stay so.
    pub fn break_image(&self, image: &str) {
        self.broken.lock().unwrap().insert(image.to_owned(), None);
    }

    pub fn break_image_on(&self, image: &str, node: &str) {
        self.broken.lock().unwrap().insert(image.to_owned(), Some(node.to_owned()));
    }

    /// From now on, pods of this image stay Pending on the node, as if it could not be pulled there.
    pub fn withhold_image_on(&self, image: &str, node: &str) {
        self.withheld.lock().unwrap().insert(image.to_owned(), node.to_owned());
    }

    pub fn mend_image(&self, mended: &str) {
        self.broken.lock().unwrap().remove(mended);
        for pod in self.api.list("Pod").iter().filter(|pod| image(pod) == mended && pod["spec"]["nodeName"].is_string())
        {
            let [namespace, name] = ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap());
            // It may have gone meanwhile.
            let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/status");
            let _ = self.api.request("PATCH", &path, &json!({"status": running(pod, true)}));
        }
    }
}

fn image(pod: &Value) -> &str {
    pod["spec"]["containers"][0]["image"].as_str().unwrap_or_default()
}

fn running(pod: &Value, is_ready: bool) -> Value {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }, "lastTransitionTime": now});
    let others = pod["status"]["conditions"].as_array().into_iter().flatten().filter(|it| it["type"] != "Ready");
    let conditions = Vec::from_iter(others.chain([&ready]));
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
    let containers =
        Vec::from_iter(containers.map(|it| json!({"name": it["name"], "ready": is_ready, "state": {"running": {}}})));
    json!({"phase": "Running", "startTime": now, "conditions": conditions, "containerStatuses": containers})
}

/// A call that fails has lost a race with a change of the pod, which brings another event.
async fn act(client: Client, key: Key, pod: Value, is_broken: bool) {
    let metadata = &pod["metadata"];
    let is_stopping = metadata["deletionGracePeriodSeconds"].as_u64() > Some(0);
    if pod["spec"]["nodeName"].is_null() || !(is_stopping || pod["status"]["phase"] == "Pending") {
        return;
    }
    tokio::time::sleep(DELAY).await;
    if is_stopping {
        let path = format!("/api/v1/namespaces/{}/pods/{}", key.namespace().unwrap_or_default(), key.name());
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
        let request = http::Request::delete(path).header("content-type", "application/json");
        let _ = client.kube.request_text(request.body(options.to_string().into()).expect("a valid request")).await;
    } else {
        let version = metadata["resourceVersion"].as_str().unwrap_or_default();
        let _ = client.set_status::<Value>(Resource::PODS, &key, version, &running(&pod, !is_broken)).await;
    }
}
