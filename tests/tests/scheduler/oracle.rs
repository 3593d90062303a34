//! Asks the real scheduler which nodes pass its filters. An extender is told exactly those, and lets no pod be bound.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use valet_tests::{Background, Cluster, block_on, text};

/// By the pod's UID.
type Answers = Arc<Mutex<BTreeMap<String, BTreeSet<String>>>>;

/// The nodes for each of the pods. It starts the cluster's scheduler, which therefore knows every object from its first pod on.
pub fn ask(cluster: &Cluster, pods: &[Value]) -> Vec<BTreeSet<String>> {
    let answers = Answers::default();
    let shared = answers.clone();
    let (address, _extender) = block_on(async move {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        (listener.local_addr().unwrap(), Background::spawn(serve(listener, shared)))
    });
    let scheduler = cluster.start_scheduler(json!({
        "extenders": [{"urlPrefix": format!("http://{address}"), "filterVerb": "filter", "nodeCacheCapable": true}],
        "podInitialBackoffSeconds": 3600, "podMaxBackoffSeconds": 3600,
    }));
    // The extender is not called for a pod that no node takes.
    let wanted = BTreeSet::from_iter(pods.iter().map(uid));
    scheduler.wait_until("has tried every pod", || {
        let is_tried =
            |pod: &Value| wanted.contains(uid(pod)) && pod["status"]["conditions"][0]["type"] == "PodScheduled";
        cluster.list("Pod").into_iter().filter(is_tried).count() == pods.len()
    });
    let answers = answers.lock().unwrap();
    pods.iter().map(|pod| answers.get(uid(pod)).cloned().unwrap_or_default()).collect()
}

fn uid(pod: &Value) -> &str {
    text(&pod["metadata"]["uid"])
}

async fn serve(listener: tokio::net::TcpListener, answers: Answers) {
    while let Ok((stream, _)) = listener.accept().await {
        let answers = answers.clone();
        let service = hyper::service::service_fn(move |request| note(request, answers.clone()));
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn note(request: hyper::Request<Incoming>, answers: Answers) -> anyhow::Result<hyper::Response<Full<Bytes>>> {
    let call: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let nodes = serde_json::from_value(call["NodeNames"].clone())?;
    answers.lock().unwrap().entry(uid(&call["Pod"]).to_owned()).or_insert(nodes);
    Ok(hyper::Response::new(json!({"NodeNames": []}).to_string().into()))
}
