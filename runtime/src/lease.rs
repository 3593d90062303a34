//! Taking, renewing and releasing one Lease.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, api::PostParams};
use tokio::time::Instant;

/// How long others must see the Lease unchanged before they take it.
const DURATION_SECONDS: i32 = 15;

pub(crate) struct LeaseLock {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The last record seen, and when it was first seen. Expiry is judged from
    /// this, on the local clock, because the holder's clock may be anywhere.
    seen: Option<(LeaseSpec, Instant)>,
}

impl LeaseLock {
    pub(crate) fn new(api: Api<Lease>, name: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| name.to_owned());
        Self {
            api,
            name: name.to_owned(),
            // The suffix makes the identity differ after the container restarts.
            identity: format!("{host}_{:08x}", rand::random::<u32>()),
            seen: None,
        }
    }

    pub(crate) fn identity(&self) -> &str {
        &self.identity
    }

    /// Takes or renews the Lease; `false` if another replica holds it. The `annotation` gets this one's identity.
    pub(crate) async fn claim(&mut self, annotation: Option<&str>) -> kube::Result<bool> {
        let stored = self.api.get_opt(&self.name).await?;
        // A deleted Lease leaves `seen` as it is: its holder may still be at work.
        if let Some(lease) = &stored {
            let spec = lease.spec.clone().unwrap_or_default();
            if self.seen.as_ref().is_none_or(|(seen, _)| *seen != spec) {
                let known = self.seen.as_ref().and_then(|(seen, _)| seen.holder_identity.as_ref());
                if let Some(leader) = spec.holder_identity.as_ref().filter(|&holder| Some(holder) != known) {
                    tracing::info!(leader, "following");
                }
                self.seen = Some((spec, Instant::now()));
            }
        }
        if self.held_by_another_until().is_some() {
            return Ok(false);
        }

        let exists = stored.is_some();
        let mut lease = stored.unwrap_or_default();
        lease.metadata.name = Some(self.name.clone());
        if let Some(annotations) = &mut lease.metadata.annotations {
            annotations.retain(|_, value| *value != self.identity);
        }
        if let Some(key) = annotation {
            lease.metadata.annotations.get_or_insert_default().insert(key.to_owned(), self.identity.clone());
        }
        let spec = lease.spec.get_or_insert_default();
        let now = MicroTime(Timestamp::now());
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(DURATION_SECONDS);

        // The object carries the resourceVersion that was read, so one writer wins.
        let params = PostParams::default();
        let written = if exists {
            self.api.replace(&self.name, &params, &lease).await?
        } else {
            self.api.create(&params, &lease).await?
        };
        self.seen = written.spec.map(|spec| (spec, Instant::now()));
        Ok(true)
    }

    /// Clears the holder, if that is this candidate, so that the next need not wait.
    pub(crate) async fn release(&self) -> kube::Result<()> {
        while let Some(mut lease) = self.api.get_opt(&self.name).await? {
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take().as_ref() != Some(&self.identity) {
                break;
            }
            let params = PostParams::default();
            match self.api.replace(&self.name, &params, &lease).await {
                // A renewal that was abandoned in flight may have landed since.
                Err(kube::Error::Api(status)) if status.is_conflict() => {}
                result => return result.map(drop),
            }
        }
        Ok(())
    }

    /// When another replica's hold ends, unless it is renewed. `None` if no other has one.
    pub(crate) fn held_by_another_until(&self) -> Option<Instant> {
        let (spec, since) = self.seen.as_ref()?;
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let seconds = spec.lease_duration_seconds.unwrap_or(DURATION_SECONDS);
        let end = *since + Duration::from_secs(seconds.unsigned_abs().into());
        (!holder.is_empty() && holder != self.identity && Instant::now() < end).then_some(end)
    }
}
