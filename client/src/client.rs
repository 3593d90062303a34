//! The connection to one API server.

use std::sync::Arc;
use std::time::Duration;

use futures::AsyncBufRead;
use tokio::sync::watch;

use crate::deadline::{self, Streamed};
use crate::history::History;
use crate::oidc::Login;
use crate::{error::CallError, query::BuiltRequest, resource::Resource, watch_metrics::WatchMetrics};

/// Called when a list proves longer than a page, with the number of objects if the API server tells it. The closure
/// that it returns is called with the size of each page but the last, and is dropped when the list ends.
pub type ListProgress = fn(Resource, Option<u64>) -> Box<dyn FnMut(u64) + Send>;

/// Clones share their connections and their watch metrics.
#[derive(Clone)]
pub struct Client {
    /// For kube's typed `Api`. Its calls have the same deadline.
    pub kube: kube::Client,
    server: String,
    pub(crate) field_manager: Option<String>,
    pub(crate) list_progress: Option<ListProgress>,
    pub(crate) watch_metrics: WatchMetrics,
    /// `None` if a watch that is cut off lists again.
    pub(crate) history: Option<Arc<History>>,
    /// How often [`Self::catch_up`] has been called.
    pub(crate) catch_ups: watch::Sender<u64>,
}

impl Client {
    /// Does not call the API server. Every call but a list or a watch fails after `deadline`.
    pub fn new(config: kube::Config, deadline: Duration) -> kube::Result<Self> {
        Self::with_login(config, None, deadline)
    }

    pub(crate) fn with_login(
        mut config: kube::Config,
        login: Option<Arc<Login>>,
        deadline: Duration,
    ) -> kube::Result<Self> {
        let server = server_of(&config);
        // `on_every_call` retries instead, since it can leave out watches.
        config.default_retry = false;
        let kube = match login {
            Some(login) => login.authorize(config.try_into()?),
            None => config.try_into()?,
        };
        Ok(Self::from_kube(deadline::on_every_call(kube, deadline), server))
    }

    pub(crate) fn from_kube(kube: kube::Client, server: String) -> Self {
        let (field_manager, list_progress, watch_metrics, history, catch_ups) = Default::default();
        Self { kube, server, field_manager, list_progress, watch_metrics, history, catch_ups }
    }

    /// Its watches go on where they were cut off, as long as it runs [`Self::follow_leader`] and etcd has not been restored.
    pub fn with_resuming_watches(self) -> Self {
        Self { history: Some(Arc::default()), ..self }
    }

    /// Names the author of this client's writes in `managedFields`.
    pub fn with_field_manager(self, name: &str) -> Self {
        Self { field_manager: Some(name.to_owned()), ..self }
    }

    pub fn with_list_progress(self, progress: ListProgress) -> Self {
        Self { list_progress: Some(progress), ..self }
    }

    /// The API server's URL.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn namespace(&self) -> &str {
        self.kube.default_namespace()
    }

    pub fn watch_metrics(&self) -> &WatchMetrics {
        &self.watch_metrics
    }

    /// Sends a request with no deadline: the caller must set its own.
    pub(crate) async fn stream(&self, request: BuiltRequest) -> kube::Result<impl AsyncBufRead + use<>> {
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        request.extensions_mut().insert(Streamed);
        self.kube.request_stream(request).await
    }

    pub(crate) fn error(&self, verb: &'static str, resource: Resource, cause: kube::Error) -> CallError {
        CallError { verb, resource, server: self.server.clone(), cause: Box::new(cause) }
    }
}

pub(crate) fn server_of(config: &kube::Config) -> String {
    config.cluster_url.to_string().trim_end_matches('/').to_owned()
}
