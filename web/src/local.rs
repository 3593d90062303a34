//! `valetctl ui`: the page for one user, on loopback.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use valet_client::{Client, Resource};

use crate::app::{Access, App};
use crate::{follower, routes};

pub struct LocalPage {
    listener: TcpListener,
    app: Arc<App>,
    url: String,
}

impl LocalPage {
    /// Fails if the user may not read all that the page needs.
    pub async fn start(client: Client, address: SocketAddr) -> Result<Self> {
        // A watch would retry for ever where the CRDs are missing.
        client.get::<serde::de::IgnoredAny>(Resource::GROUPS, None, "any").await?;
        let mut missing = Vec::new();
        for resource in follower::needed() {
            let may = futures::try_join!(client.may("list", resource, ""), client.may("watch", resource, ""))?;
            missing.extend((may != (true, true)).then(|| resource.to_string()));
        }
        ensure!(
            missing.is_empty(),
            "you lack the right to list and watch {}; the ClusterRole valet-reader has it",
            missing.join(", ")
        );

        let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        let (address, token) = (listener.local_addr()?, format!("{:032x}", rand::random::<u128>()));
        let url = format!("http://{address}/?token={token}");
        Ok(Self { listener, app: App::start(client, Access::Local { token, address }, None)?, url })
    }

    /// With the token.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn serve(self) -> Result<()> {
        tokio::select! {
            served = axum::serve(self.listener, routes::all(self.app.clone())).into_future() => Ok(served?),
            error = self.app.follower.ended() => Err(error),
        }
    }
}
