//! Why a server could not start.

use std::{io, net::SocketAddr};

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] valet_client::ConnectError),
    #[error("cannot listen on {address} (--admin-listen)")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("cannot handle signals")]
    Signals(#[source] io::Error),
}
