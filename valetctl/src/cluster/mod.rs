//! The API server: paged reads, a deadline on every call, and failures in plain words.

mod failure;
mod resource;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::core::Request;
use kube::core::params::{GetParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Client, Config};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use valet_planner::nodes::{Footprint, Workload};

pub use failure::Failure;
pub use resource::Resource;

const PAGE: u32 = 500;
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const CALL_DEADLINE: Duration = Duration::from_secs(60);

pub struct Cluster {
    client: Client,
    server: String,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
    items: Vec<T>,
}

impl Cluster {
    pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let mut config = configure(kubeconfig, context).await?;
        config.connect_timeout = Some(CONNECT_DEADLINE);
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client = Client::try_from(config)
            .map_err(|error| anyhow!("cannot use the credentials for {server}: {}", failure::root_cause(&error)))?;
        Ok(Self { client, server })
    }

    pub fn server(&self) -> &str {
        &self.server
    }

    /// The namespace of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
    ) -> Result<Vec<T>, Failure> {
        let mut all = Vec::new();
        self.each(resource, namespace, ListParams::default(), |item| all.push(item)).await?;
        Ok(all)
    }

    /// Hands over one object at a time, so that a large cluster is never in memory whole.
    pub async fn each<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        params: ListParams,
        mut visit: impl FnMut(T),
    ) -> Result<(), Failure> {
        let request = Request::new(resource.path(namespace));
        let mut params = params.limit(PAGE);
        let mut progress = None;
        loop {
            let page: Page<T> = self.call("list", resource, request.list(&params)).await?;
            let size = page.items.len() as u64;
            page.items.into_iter().for_each(&mut visit);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
            let left = page.metadata.remaining_item_count.map(i64::unsigned_abs);
            progress.get_or_insert_with(|| progress_bar(resource.plural, left.map(|left| left + size))).inc(size);
        }
    }

    /// Every pod, summed up by node.
    pub async fn workload(&self) -> Result<Workload, Failure> {
        let mut workload = Workload::default();
        self.each(Resource::PODS, None, ListParams::default(), |pod: Footprint| workload.add(&pod)).await?;
        Ok(workload)
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        resource: Resource,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<T>, Failure> {
        if name.contains(['/', '?', '#', '%', ' ']) {
            return Ok(None);
        }
        let request = Request::new(resource.path(namespace)).get(name, &GetParams::default());
        match self.call("get", resource, request).await {
            Err(Failure::NotFound(_)) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn create(&self, resource: Resource, namespace: Option<&str>, object: &Value) -> Result<Value, Failure> {
        let params = PostParams { field_manager: Some("valetctl".into()), ..PostParams::default() };
        let request = Request::new(resource.path(namespace)).create(&params, object.to_string().into_bytes());
        self.call("create", resource, request).await
    }

    pub async fn merge(&self, resource: Resource, name: &str, patch: &Value) -> Result<Value, Failure> {
        let request = Request::new(resource.path(None)).patch(name, &PatchParams::default(), &Patch::Merge(patch));
        self.call("patch", resource, request).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        verb: &'static str,
        resource: Resource,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<T, Failure> {
        let answer = async { self.client.request(request.map_err(kube::Error::BuildRequest)?).await };
        match tokio::time::timeout(CALL_DEADLINE, answer).await {
            Ok(answer) => answer.map_err(|error| Failure::new(error, &self.server, verb, resource)),
            Err(_) => Err(Failure::Unreachable {
                server: self.server.clone(),
                cause: format!("no answer within {} seconds", CALL_DEADLINE.as_secs()),
            }),
        }
    }
}

async fn configure(path: Option<&Path>, context: Option<&str>) -> Result<Config> {
    let listed = std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    let at_home = std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists());
    let kubeconfig = match path {
        Some(path) => Kubeconfig::read_from(path),
        None if listed || at_home || context.is_some() => Kubeconfig::read(),
        // Only without any kubeconfig: a broken one must not send commands to the cluster that this runs in.
        None => {
            return Config::incluster().ok().context("no cluster is configured; pass --kubeconfig or set KUBECONFIG");
        }
    };
    let kubeconfig = kubeconfig.map_err(unusable)?;
    if let Some(context) = context {
        let known: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
        anyhow::ensure!(
            known.contains(&context),
            "the kubeconfig has no context {context:?}; it has: {}",
            known.join(", ")
        );
    }
    let options = KubeConfigOptions { context: context.map(Into::into), ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(unusable)
}

fn unusable(error: KubeconfigError) -> anyhow::Error {
    match error {
        KubeconfigError::ReadConfig(cause, path) => anyhow!("cannot read the kubeconfig {}: {cause}", path.display()),
        // After its first line, a parse error quotes the file, which holds credentials.
        _ => anyhow!("cannot use the kubeconfig: {}", error.to_string().lines().next().unwrap_or_default()),
    }
}

/// Drawn on standard error, and only if that is a terminal.
pub fn progress_bar(what: &'static str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{msg} {bar:30} {human_pos}/{human_len}"),
        None => (ProgressBar::no_length(), "{msg} {spinner} {human_pos}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_message(what)
}
