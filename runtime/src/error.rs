//! Why a server could not start.

use std::{io, net::SocketAddr};

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the kubeconfig {path}")]
    Kubeconfig { path: std::path::PathBuf, source: kube::config::KubeconfigError },
    #[error("found no cluster: pass --kubeconfig, set KUBECONFIG, or run in a pod")]
    NoCluster(#[source] kube::config::InferConfigError),
    #[error("cannot build a Kubernetes client")]
    Client(#[source] Box<kube::Error>),
    #[error("cannot listen on {address} (--admin-listen)")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("cannot handle signals")]
    Signals(#[source] io::Error),
}
