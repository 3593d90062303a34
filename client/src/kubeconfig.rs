//! Finds the cluster and the credentials for it, as kubectl does.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::client::{Client, server_of};
use crate::error::root_cause;
use crate::oidc::Login;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const OLD_CERTIFICATE: &str = "the client certificate is not X.509 version 3, the only version that valet reads; \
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
    /// Uses `path`, else `$KUBECONFIG`, else `~/.kube/config`, else the pod's service account. It does not call the API
    /// server. Every call but a list or a watch fails after `deadline`.
    pub async fn from_kubeconfig(
        path: Option<&Path>,
        context: Option<&str>,
        deadline: Duration,
    ) -> Result<Self, ConnectError> {
        let (mut config, login) = match read_files(path, context.is_some())? {
            files if files.is_empty() => (Config::incluster().map_err(|_| ConnectError::NoCluster)?, None),
            files => load(files, context).await?,
        };
        config.connect_timeout = Some(CONNECT_DEADLINE);
        let server = server_of(&config);
        let unusable = |cause| ConnectError::Credentials { server: server.clone(), cause };
        // If a command's own call refreshed the token, a failure would read as the cluster's.
        if let Some(login) = login.clone() {
            login.id_token().await.map_err(|error| unusable(error.to_string()))?;
        }
        Self::with_login(config, login, deadline).map_err(|error| unusable(credentials_fault(&error)))
    }
}

fn credentials_fault(error: &kube::Error) -> String {
    let cause = root_cause(error);
    // rustls gives this error of its certificate parser no type of its own.
    if cause.contains("UnsupportedCertVersion") { OLD_CERTIFICATE.to_owned() } else { cause }
}

/// In the order in which they decide. Empty if none is named and there is none at home, unless one `is_needed`.
fn read_files(path: Option<&Path>, is_needed: bool) -> Result<Vec<(PathBuf, Kubeconfig)>, KubeconfigError> {
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let listed = Vec::from_iter(std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()));
    let at_home = std::env::home_dir().map(|home| home.join(".kube/config")).filter(|path| is_needed || path.exists());
    let paths = match path {
        Some(path) => vec![path.to_owned()],
        None if listed.is_empty() => Vec::from_iter(at_home),
        None => listed,
    };
    let (mut files, mut missing) = (Vec::new(), None);
    for path in paths {
        match Kubeconfig::read_from(&path) {
            Ok(kubeconfig) => files.push((path, kubeconfig)),
            Err(KubeconfigError::ReadConfig(cause, path)) if cause.kind() == io::ErrorKind::NotFound => {
                missing.get_or_insert(KubeconfigError::ReadConfig(cause, path));
            }
            Err(error) => return Err(error),
        }
    }
    match missing {
        // As in kubectl, a missing file is skipped. With every file missing, any other cluster would be the wrong one.
        Some(error) if files.is_empty() => Err(error),
        _ => Ok(files),
    }
}

async fn load(
    files: Vec<(PathBuf, Kubeconfig)>,
    context: Option<&str>,
) -> Result<(Config, Option<Arc<Login>>), ConnectError> {
    let mut merged = Kubeconfig::default();
    for (_, next) in &files {
        // kubectl writes an empty name for no context, and a later file may then name one.
        let current_context = next.current_context.clone().filter(|name| !name.is_empty());
        merged = merged.merge(Kubeconfig { current_context, ..next.clone() })?;
    }
    let known: Vec<_> = merged.contexts.iter().map(|context| context.name.clone()).collect();
    if let Some(context) = context.filter(|context| !known.iter().any(|name| name == context)) {
        return Err(ConnectError::NoContext { context: context.to_owned(), known });
    }
    let name = context.or(merged.current_context.as_deref());
    let user = merged.contexts.iter().find(|context| Some(&*context.name) == name);
    let user = user.and_then(|named| named.context.as_ref()?.user.clone()).unwrap_or_default();
    let options = KubeConfigOptions { context: context.map(Into::into), ..KubeConfigOptions::default() };
    let mut config = Config::from_custom_kubeconfig(merged, &options).await?;

    let provider = config.auth_info.auth_provider.take_if(|provider| provider.name == "oidc");
    let file = files.into_iter().find(|(_, kubeconfig)| kubeconfig.auth_infos.iter().any(|named| named.name == user));
    let login = provider.zip(file).map(|(mut provider, (path, _))| {
        Login::new(path, user, provider.config.remove("id-token").unwrap_or_default())
    });
    Ok((config, login))
}
