//! A Kubernetes client whose calls cannot hang.

use std::{error::Error as _, path::Path, time::Duration};

use http::{Request, Response};
use kube::{
    Client, Config,
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use tower::BoxError;

use crate::Error;

const DEADLINE: Duration = Duration::from_secs(10);

/// Marks a request whose caller reads the response bit by bit, under deadlines of its own.
#[derive(Clone, Copy)]
pub(crate) struct Streamed;

pub(crate) async fn connect(kubeconfig: Option<&Path>) -> Result<Client, Error> {
    let config = match kubeconfig {
        Some(path) => read(path).await.map_err(|source| Error::Kubeconfig { path: path.to_owned(), source })?,
        None => Config::infer().await.map_err(Error::NoCluster)?,
    };
    let namespace = config.default_namespace.clone();
    let inner = Client::try_from(config).map_err(|error| Error::Client(Box::new(error)))?;
    let service = tower::service_fn(move |request| call(inner.clone(), request));
    Ok(Client::new(service, namespace))
}

async fn read(path: &Path) -> Result<Config, kube::config::KubeconfigError> {
    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default()).await
}

async fn call(client: Client, request: Request<Body>) -> Result<Response<Body>, BoxError> {
    if request.extensions().get::<Streamed>().is_some() {
        return Ok(client.send(request).await?);
    }
    let whole = async {
        let (head, body) = client.send(request).await?.into_parts();
        let body = Body::from(body.collect_bytes().await?);
        Ok(Response::from_parts(head, body))
    };
    tokio::time::timeout(DEADLINE, whole)
        .await
        .map_err(|_| format!("the API server did not answer within {DEADLINE:?}"))?
}

/// A failed call in one line for people: the server's own message, or the root cause.
pub fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return format!("{} ({})", status.message, status.code);
    }
    std::iter::successors(error.source(), |&cause| cause.source())
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}
