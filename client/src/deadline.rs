//! A deadline on every call, so that none can hang.

use std::time::Duration;

use futures::{FutureExt, TryFutureExt};
use http::{Request, Response};
use kube::client::{Body, retry::RetryPolicy};
use tower::{BoxError, ServiceExt, retry::Retry};

use crate::query::BuiltRequest;

/// Marks a request whose caller reads the response as a stream, under deadlines of its own.
#[derive(Clone, Copy)]
pub(crate) struct Streamed;

/// Marks a request whose caller tries again by itself. kube's retries would wait a second or more, and hide the failure.
#[derive(Clone, Copy)]
pub(crate) struct SentOnce;

pub(crate) fn once(mut request: BuiltRequest) -> BuiltRequest {
    if let Ok(request) = &mut request {
        request.extensions_mut().insert(SentOnce);
    }
    request
}

/// Wraps `inner`, which must not retry, so that the deadline covers the retries and the whole body of the response.
pub(crate) fn on_every_call(inner: kube::Client, deadline: Duration) -> kube::Client {
    let namespace = inner.default_namespace().to_owned();
    let once = tower::service_fn(move |request| {
        let inner = inner.clone();
        async move { inner.send(request).await.map_err(BoxError::from) }
    });
    let service = tower::service_fn(move |request: Request<Body>| {
        let streamed = request.extensions().get::<Streamed>().is_some();
        let response = match request.extensions().get::<SentOnce>() {
            Some(_) => once.clone().oneshot(request).boxed(),
            None => Retry::new(RetryPolicy::server_retry(), once.clone()).oneshot(request).boxed(),
        };
        receive(response, streamed, deadline)
    });
    kube::Client::new(service, namespace)
}

async fn receive(
    response: impl Future<Output = Result<Response<Body>, BoxError>>,
    streamed: bool,
    deadline: Duration,
) -> kube::Result<Response<Body>> {
    let response = response.map_err(|error| error.downcast().map_or_else(kube::Error::Service, |error| *error));
    if streamed {
        return response.await;
    }
    within(deadline, async {
        let (head, body) = response.await?.into_parts();
        Ok(Response::from_parts(head, Body::from(body.collect_bytes().await?)))
    })
    .await
}

pub(crate) async fn within<T>(deadline: Duration, call: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let late = |_| kube::Error::Service(format!("the API server did not answer within {deadline:.0?}").into());
    tokio::time::timeout(deadline, call).await.map_err(late)?
}
