//! Other webhooks: one that mutates pods after valet and has the last word, and one that refuses evictions.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::{Background, Cluster, block_on, pod};

/// Unregisters it when dropped.
pub struct OtherWebhook<'a> {
    cluster: &'a Cluster,
    kind: &'static str,
    name: String,
    /// Of the probe that tells whether the API server calls it.
    namespace: String,
    asks: Arc<AtomicUsize>,
    _server: Background,
}

const MUTATING: &str = "MutatingWebhookConfiguration";
const PROBE: &str = "probe";

impl Cluster {
    /// Gives each new pod the label `second=yes`, and applies these further operations of a JSON Patch to it.
    pub fn other_webhook(&self, operations: &[Value]) -> OtherWebhook<'_> {
        self.other_webhook_when("true", operations)
    }

    /// The same for the pods of one namespace.
    pub fn other_webhook_for(&self, namespace: &str, operations: &[Value]) -> OtherWebhook<'_> {
        self.mutate(namespace, &format!("request.namespace == '{namespace}'"), operations)
    }

    /// The same for the requests that meet a condition in CEL. It gets updates too if that names them.
    pub fn other_webhook_when(&self, condition: &str, operations: &[Value]) -> OtherWebhook<'_> {
        self.mutate("default", &format!("request.?name.orValue('') == '{PROBE}' || ({condition})"), operations)
    }

    fn mutate(&self, namespace: &str, condition: &str, operations: &[Value]) -> OtherWebhook<'_> {
        let label = json!({"op": "add", "path": "/metadata/labels/second", "value": "yes"});
        let patch = BASE64_STANDARD.encode(json!([&[label], operations].concat()).to_string());
        register(
            self,
            MUTATING,
            namespace,
            condition,
            json!({"allowed": true, "patchType": "JSONPatch", "patch": patch}),
        )
    }

    /// Answers each eviction in the namespace with 429, as one does that moves pods in its own way.
    pub fn eviction_refuser(&self, namespace: &str) -> OtherWebhook<'_> {
        let response = json!({"allowed": false, "status": {"code": 429, "message": "the operator moves this pod"}});
        register(
            self,
            "ValidatingWebhookConfiguration",
            namespace,
            &format!("request.namespace == '{namespace}'"),
            response,
        )
    }
}

#[allow(deprecated, reason = "ring is the one provider in this workspace")]
fn register<'a>(
    cluster: &'a Cluster,
    kind: &'static str,
    namespace: &str,
    condition: &str,
    response: Value,
) -> OtherWebhook<'a> {
    let identity = cluster.authority().issue(&["127.0.0.1"]);
    let chain = vec![CertificateDer::from_pem_slice(identity.cert.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let tls =
        tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
    let asks = Arc::<AtomicUsize>::default();
    let counted = asks.clone();
    let (address, server) = block_on(async move {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        (listener.local_addr().unwrap(), Background::spawn(serve(listener, Arc::new(tls).into(), response, counted)))
    });
    let resource = if kind == MUTATING { "pods" } else { "pods/eviction" };
    let operations = if condition.contains("UPDATE") { json!(["CREATE", "UPDATE"]) } else { json!(["CREATE"]) };
    let mut webhook = json!({
        "name": "second.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"url": format!("https://{address}"), "caBundle": BASE64_STANDARD.encode(cluster.authority().pem())},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": operations, "resources": [resource]}],
        "matchConditions": [{"name": "wanted", "expression": condition}],
    });
    if kind == MUTATING {
        webhook["reinvocationPolicy"] = "IfNeeded".into();
    }
    // Configurations are called in the order of their names.
    let name = format!("valet-is-before-{namespace}");
    cluster.create(json!({"kind": kind, "apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}, "webhooks": [webhook]}));
    let other = OtherWebhook { cluster, kind, name, namespace: namespace.to_owned(), asks, _server: server };
    cluster.eventually("the second webhook is called", || other.is_called() == Some(true));
    other
}

impl OtherWebhook<'_> {
    /// How many reviews it has answered.
    pub fn asks(&self) -> usize {
        self.asks.load(Ordering::Relaxed)
    }

    fn is_called(&self) -> Option<bool> {
        if self.kind == MUTATING {
            let admitted = self.cluster.dry_run(pod(PROBE).namespace(&self.namespace).label("a", "b")).ok()?;
            return Some(admitted.object["metadata"]["labels"]["second"] == "yes");
        }
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": PROBE}});
        let path = format!("/api/v1/namespaces/{}/pods/{PROBE}/eviction", self.namespace);
        Some(self.cluster.request("POST", &path, &eviction).err()?.code == 429)
    }
}

impl Drop for OtherWebhook<'_> {
    fn drop(&mut self) {
        self.cluster.delete(self.kind, &self.name);
        self.cluster.eventually("the second webhook is gone", || self.is_called() == Some(false));
    }
}

async fn serve(
    listener: tokio::net::TcpListener,
    tls: tokio_rustls::TlsAcceptor,
    response: Value,
    asks: Arc<AtomicUsize>,
) {
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).unwrap();
        let Ok(stream) = tls.accept(stream).await else { continue };
        let (response, asks) = (response.clone(), asks.clone());
        let service = hyper::service::service_fn(move |request| answer(request, response.clone(), asks.clone()));
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn answer(
    request: hyper::Request<Incoming>,
    mut response: Value,
    asks: Arc<AtomicUsize>,
) -> anyhow::Result<hyper::Response<Full<Bytes>>> {
    let review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    asks.fetch_add(usize::from(review["request"]["name"] != PROBE), Ordering::Relaxed);
    response["uid"] = review["request"]["uid"].clone();
    let body = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).to_string();
    Ok(hyper::Response::builder().header("content-type", "application/json").body(body.into())?)
}
