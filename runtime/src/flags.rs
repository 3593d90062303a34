//! The flags that both servers take.

use std::{net::SocketAddr, path::PathBuf};

use crate::logs::LogFormat;

#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    /// Kubeconfig to use [default: KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, env = "VALET_KUBECONFIG", value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// The server's own namespace [default: the context's, or the pod's]
    #[arg(long, env = "VALET_NAMESPACE", value_name = "NS")]
    pub(crate) namespace: Option<String>,

    /// Where to serve /healthz, /readyz and /metrics, in plain HTTP
    #[arg(long, env = "VALET_ADMIN_LISTEN", value_name = "ADDR")]
    #[arg(default_value = "0.0.0.0:8080")]
    pub(crate) admin_listen: SocketAddr,

    /// How log lines are written to standard error
    #[arg(long, env = "VALET_LOG_FORMAT", value_name = "FORMAT")]
    #[arg(default_value = "text")]
    pub(crate) log_format: LogFormat,
}
