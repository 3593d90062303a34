//! The least that a webhook can do on valet's TLS and HTTP stack: echo the uid, with a fixed patch or with none.
//!
//! `bench-floor PORT CERT KEY [PATCH_IN_BASE64]`

use std::sync::Arc;

use anyhow::Context;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [port, cert, key, patch @ ..] = args.as_slice() else {
        anyhow::bail!("usage: bench-floor PORT CERT KEY [PATCH_IN_BASE64]");
    };
    let patch = patch.first().map(|patch| format!(r#""patchType":"JSONPatch","patch":"{patch}","#)).unwrap_or_default();
    let envelope = r#""apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview""#;
    let opening: &str = format!(r#"{{{envelope},"response":{{"allowed":true,{patch}"uid":""#).leak();

    let (cert, key) = (CertificateDer::from_pem_file(cert)?, PrivateKeyDer::from_pem_file(key)?);
    #[allow(deprecated, reason = "valet too uses ring")]
    let mut tls = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![cert], key)?;
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let tls = TlsAcceptor::from(Arc::new(tls));
    let listener = TcpListener::bind(("127.0.0.1", port.parse()?)).await?;
    loop {
        tokio::spawn(serve(tls.clone(), listener.accept().await?.0, opening));
    }
}

async fn serve(tls: TlsAcceptor, stream: TcpStream, opening: &'static str) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let stream = TokioIo::new(tls.accept(stream).await?);
    let service = service_fn(|request| answer(request, opening));
    Builder::new(TokioExecutor::new()).serve_connection(stream, service).await.map_err(anyhow::Error::from_boxed)
}

async fn answer(request: Request<Incoming>, opening: &str) -> anyhow::Result<Response<Full<Bytes>>> {
    const UID: &[u8] = br#""uid":""#;
    let body = request.into_body().collect().await?.to_bytes();
    // The API server writes the request's own uid before any other.
    let start = body.windows(UID.len()).position(|text| text == UID).context("no uid")? + UID.len();
    let uid = body[start..].split(|&byte| byte == b'"').next().unwrap_or_default();
    let answer = [opening.as_bytes(), uid, br#""}}"#].concat();
    Ok(Response::builder().header("content-type", "application/json").body(answer.into())?)
}
