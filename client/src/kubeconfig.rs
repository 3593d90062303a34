//! Finds the cluster that a person at a terminal means.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::Config;
use kube::client::oidc_errors;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::client::{Client, server_of};
use crate::error::root_cause;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const CALL_DEADLINE: Duration = Duration::from_secs(60);
const OLD_CERTIFICATE: &str = "the client certificate is not X.509 version 3, the only version that valetctl reads; \
    have it signed again with an extension, such as extendedKeyUsage=clientAuth in the -extfile of openssl x509 -req, \
    or through a CertificateSigningRequest";

/// No message quotes the kubeconfig, which holds credentials.
#[derive(Debug, thiserror::Error)]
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
        let provider = config.auth_info.auth_provider.as_mut().filter(|provider| provider.name == "oidc");
        let uses_oidc = provider.is_some();
        if let Some(provider) = provider {
            // A public client has no secret, and kube refreshes no token without the field.
            provider.config.entry("client-secret".into()).or_default();
        }
        let server = server_of(&config);
        let unusable = |cause| ConnectError::Credentials { server: server.clone(), cause };
        let client = Self::new(config, CALL_DEADLINE).map_err(|error| unusable(credentials_fault(&error)))?;
        // The first call refreshes the token. If a command's own call did, a failure would read as the cluster's.
        if uses_oidc && let Some(fault) = client.kube.apiserver_version().await.err().as_ref().and_then(oidc_fault) {
            return Err(unusable(fault));
        }
        Ok(client)
    }
}

fn credentials_fault(error: &kube::Error) -> String {
    let cause = root_cause(error);
    // rustls gives this error of its certificate parser no type of its own.
    if cause.contains("UnsupportedCertVersion") { OLD_CERTIFICATE.to_owned() } else { cause }
}

fn oidc_fault(error: &kube::Error) -> Option<String> {
    let mut causes = std::iter::successors(Some(error as &(dyn Error + 'static)), |&error| error.source());
    causes.any(|cause| cause.is::<oidc_errors::Error>()).then(|| {
        format!("cannot refresh the OIDC token: {}; run any kubectl command, or log in again", root_cause(error))
    })
}

/// Merges the files that `$KUBECONFIG` lists. As in kubectl, a missing one is skipped. `None` if it lists none.
pub fn listed_kubeconfig() -> Result<Option<Kubeconfig>, KubeconfigError> {
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let (mut merged, mut missing) = (None::<Kubeconfig>, None);
    for path in std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()) {
        match Kubeconfig::read_from(path) {
            Ok(mut next) => {
                // kubectl writes an empty name for no context, and a later file may then name one.
                next.current_context.take_if(|name| name.is_empty());
                merged = Some(merged.unwrap_or_default().merge(next)?);
            }
            Err(KubeconfigError::ReadConfig(cause, path)) if cause.kind() == io::ErrorKind::NotFound => {
                missing.get_or_insert(KubeconfigError::ReadConfig(cause, path));
            }
            Err(error) => return Err(error),
        }
    }
    match (merged, missing) {
        // With every file missing, any other cluster would be the wrong one.
        (None, Some(error)) => Err(error),
        (merged, _) => Ok(merged),
    }
}

async fn load(path: Option<&Path>, context: Option<&str>) -> Result<Config, ConnectError> {
    let at_home = std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists());
    let named = match path {
        Some(path) => Some(Kubeconfig::read_from(path)?),
        None => listed_kubeconfig()?,
    };
    let kubeconfig = match named {
        Some(kubeconfig) => kubeconfig,
        None if at_home || context.is_some() => Kubeconfig::read()?,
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
