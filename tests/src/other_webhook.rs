//! Another mutating webhook, which runs after valet and has the last word.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::{Background, Cluster, block_on, pod};

/// Configurations are called in the order of their names.
const NAME: &str = "valet-is-before-this";

/// Unregisters it when dropped.
pub struct OtherWebhook<'a> {
    cluster: &'a Cluster,
    _server: Background,
}

impl Cluster {
    /// Gives each new pod the label `second=yes`, and applies these further operations of a JSON Patch to it.
    pub fn other_webhook(&self, operations: &[Value]) -> OtherWebhook<'_> {
        let label = json!({"op": "add", "path": "/metadata/labels/second", "value": "yes"});
        register(self, BASE64_STANDARD.encode(json!([&[label], operations].concat()).to_string()))
    }
}

#[allow(deprecated, reason = "ring is the one provider in this workspace")]
fn register(cluster: &Cluster, patch: String) -> OtherWebhook<'_> {
    let identity = cluster.authority().issue(&["127.0.0.1"]);
    let chain = vec![CertificateDer::from_pem_slice(identity.cert.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
    let tls = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let tls =
        tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap();
    let (address, server) = block_on(async move {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        (listener.local_addr().unwrap(), Background::spawn(serve(listener, Arc::new(tls).into(), patch)))
    });
    cluster.create(json!({
        "kind": "MutatingWebhookConfiguration", "apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": NAME},
        "webhooks": [{
            "name": "second.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "reinvocationPolicy": "IfNeeded",
            "clientConfig": {"url": format!("https://{address}"), "caBundle": BASE64_STANDARD.encode(cluster.authority().pem())},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }],
    }));
    cluster.eventually("the second webhook is called", || is_called(cluster) == Some(true));
    OtherWebhook { cluster, _server: server }
}

impl Drop for OtherWebhook<'_> {
    fn drop(&mut self) {
        self.cluster.delete("MutatingWebhookConfiguration", NAME);
        self.cluster.eventually("the second webhook is gone", || is_called(self.cluster) == Some(false));
    }
}

fn is_called(cluster: &Cluster) -> Option<bool> {
    Some(cluster.dry_run(pod("probe").label("a", "b")).ok()?.object["metadata"]["labels"]["second"] == "yes")
}

async fn serve(listener: tokio::net::TcpListener, tls: tokio_rustls::TlsAcceptor, patch: String) {
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).unwrap();
        let Ok(stream) = tls.accept(stream).await else { continue };
        let patch = patch.clone();
        let service = hyper::service::service_fn(move |request| answer(request, patch.clone()));
        tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn answer(request: hyper::Request<Incoming>, patch: String) -> anyhow::Result<hyper::Response<Full<Bytes>>> {
    let review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    let response = json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    let body = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}).to_string();
    Ok(hyper::Response::builder().header("content-type", "application/json").body(body.into())?)
}
