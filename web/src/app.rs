//! What all requests share.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Semaphore;
use valet_client::Client;

use crate::{follower::Follower, reviews::Reviews, sessions::Sessions};

const PAGES_AT_ONCE: usize = 2;

pub struct App {
    pub client: Client,
    pub follower: Follower,
    pub access: Access,
    pub sessions: Sessions,
    pub pages: Arc<Semaphore>,
    /// Pasted YAML may take as much memory as a file, so one is read at a time.
    pub previews: Arc<Semaphore>,
}

/// Who may see the page.
pub enum Access {
    /// Whoever has the token sees all.
    Local {
        token: String,
        address: SocketAddr,
    },
    Kubernetes(Box<Reviews>),
}

impl App {
    pub fn start(client: Client, access: Access, namespace: Option<String>) -> Result<Arc<Self>> {
        let client = client.with_resuming_watches();
        let [pages, previews] = [PAGES_AT_ONCE, 1].map(|permits| Arc::new(Semaphore::new(permits)));
        let (follower, sessions) = (Follower::start(client.clone(), namespace)?, Sessions::default());
        Ok(Arc::new(Self { follower, client, access, sessions, pages, previews }))
    }
}
