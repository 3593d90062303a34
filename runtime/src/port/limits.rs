//! How the two ports share the process's descriptors and memory.

use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit};

/// Descriptors that neither port may use, for watches, calls to the API server and files.
const RESERVED_DESCRIPTORS: usize = 64;

#[derive(Clone, Copy)]
pub struct Limits {
    pub(super) name: &'static str,
    pub(super) connections: usize,
    pub(super) bytes: usize,
    /// How long a new connection has to send its request before it can be closed to make room for another.
    pub(super) grace: Duration,
}

impl Limits {
    pub fn https() -> Self {
        let connections = (spare_descriptors() - Self::admin().connections).min(512);
        Self { name: "https", connections, bytes: 8 << 20, grace: Duration::from_millis(250) }
    }

    /// A page that is being sent is not charged, so there are few connections.
    pub fn web() -> Self {
        Self { name: "web", connections: Self::https().connections.min(64), ..Self::https() }
    }

    pub(crate) fn admin() -> Self {
        let connections = (spare_descriptors() / 4).min(128);
        Self { name: "admin", connections, bytes: 2 << 20, grace: Duration::from_millis(50) }
    }
}

fn spare_descriptors() -> usize {
    let limit = getrlimit(Resource::RLIMIT_NOFILE).ok().and_then(|(soft, _)| usize::try_from(soft).ok());
    limit.unwrap_or(usize::MAX).saturating_sub(RESERVED_DESCRIPTORS).max(8)
}
