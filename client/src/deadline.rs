//! A deadline on every call, so that none can hang.

use std::time::Duration;

use http::{Request, Response};
use kube::client::Body;

/// Marks a request whose caller reads the response as a stream, under deadlines of its own.
#[derive(Clone, Copy)]
pub(crate) struct Streamed;

/// Wraps `inner`, so that the deadline covers kube's own retries and the whole body of the response.
pub(crate) fn on_every_call(inner: kube::Client, deadline: Duration) -> kube::Client {
    let namespace = inner.default_namespace().to_owned();
    kube::Client::new(tower::service_fn(move |request| send(inner.clone(), request, deadline)), namespace)
}

async fn send(client: kube::Client, request: Request<Body>, deadline: Duration) -> kube::Result<Response<Body>> {
    if request.extensions().get::<Streamed>().is_some() {
        return client.send(request).await;
    }
    within(deadline, async {
        let (head, body) = client.send(request).await?.into_parts();
        Ok(Response::from_parts(head, Body::from(body.collect_bytes().await?)))
    })
    .await
}

pub(crate) async fn within<T>(deadline: Duration, call: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let late = |_| kube::Error::Service(format!("the API server did not answer within {deadline:?}").into());
    tokio::time::timeout(deadline, call).await.map_err(late)?
}
