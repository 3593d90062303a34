//! Finds the cluster that a person at a terminal means.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::client::{Client, server_of};
use crate::error::root_cause;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const CALL_DEADLINE: Duration = Duration::from_secs(60);

/// No message quotes the kubeconfig, which holds credentials.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    #[error("no cluster is configured; pass --kubeconfig or set KUBECONFIG")]
    NoCluster,
    #[error("cannot read the kubeconfig {path}: {cause}")]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("cannot use the kubeconfig: {0}")]
    Unusable(String),
    #[error("the kubeconfig has no context {context:?}; it has: {}", known.join(", "))]
    NoContext { context: String, known: Vec<String> },
    #[error("cannot use the credentials for {server}: {cause}")]
    Credentials { server: String, cause: String },
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        match error {
            KubeconfigError::ReadConfig(cause, path) => Self::Unreadable { path, cause },
            // After its first line, a parse error quotes the file.
            _ => Self::Unusable(error.to_string().lines().next().unwrap_or_default().to_owned()),
        }
    }
}

impl Client {
    /// Uses `path`, else `$KUBECONFIG`, else `~/.kube/config`, else the pod's service account.
    pub async fn from_kubeconfig(path: Option<&Path>, context: Option<&str>) -> Result<Self, ConnectError> {
        let mut config = load(path, context).await?;
        config.connect_timeout = Some(CONNECT_DEADLINE);
        let server = server_of(&config);
        Self::new(config, CALL_DEADLINE)
            .map_err(|error| ConnectError::Credentials { server, cause: root_cause(&error) })
    }
}

async fn load(path: Option<&Path>, context: Option<&str>) -> Result<Config, ConnectError> {
    let listed = std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    let at_home = std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists());
    let kubeconfig = match path {
        Some(path) => Kubeconfig::read_from(path)?,
        None if listed || at_home || context.is_some() => Kubeconfig::read()?,
        // `Config::infer` also comes here when a kubeconfig is broken, and would send commands to the wrong cluster.
        None => return Config::incluster().map_err(|_| ConnectError::NoCluster),
    };
    let known: Vec<_> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
    if let Some(context) = context.filter(|context| !known.iter().any(|name| name == context)) {
        return Err(ConnectError::NoContext { context: context.to_owned(), known });
    }
    let options = KubeConfigOptions { context: context.map(Into::into), ..KubeConfigOptions::default() };
    Ok(Config::from_custom_kubeconfig(kubeconfig, &options).await?)
}
