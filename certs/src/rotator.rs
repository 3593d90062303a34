//! Keeps the Secret, the `caBundle`s and the served certificate in step.
//!
//! Every replica does the same, with no leader: each write is conditional on
//! what was read, and the loser of a race reads again.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream::select_all};
use k8s_openapi::api::{
    admissionregistration::v1::{
        MutatingWebhookConfiguration as Mutating, ValidatingWebhookConfiguration as Validating,
    },
    core::v1::Secret,
};
use kube::Api;
use rustls::pki_types::ServerName;
use serde::de::IgnoredAny;
use time::OffsetDateTime;
use tokio::time::{Instant, sleep, timeout};
use valet_client::{Backoff, Query, Resource};
use valet_runtime::{Gate, Runtime};

use crate::{ca_bundle::Configuration, error::Error, pair::Pair, resolver::Resolver, rotation::Material, secret};

const LIFETIMES: RangeInclusive<Duration> = Duration::from_secs(5)..=Duration::from_secs(3650 * 86_400);
/// How long API servers get to notice a new `caBundle` before a certificate relies on it.
const SETTLE: Duration = Duration::from_secs(3);
/// The same at the start, when there is no older certificate to serve meanwhile.
const FIRST_SETTLE: Duration = Duration::from_millis(500);
/// Watches report changes; this only has to notice that time has passed.
const CHECK: Duration = Duration::from_secs(30);
/// Limits the damage when some other program keeps undoing the writes.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub struct Settings {
    /// In the server's own namespace.
    pub secret: String,
    /// DNS names and IP addresses.
    pub names: Vec<String>,
    /// The name of both the mutating and the validating configuration.
    pub webhook_config: String,
    /// Of a serving certificate.
    pub lifetime: Duration,
}

/// Issues, shares and rotates certificates in the background. The server is not
/// ready until it serves one that the webhook configurations trust.
pub fn self_issued(runtime: &Runtime, settings: Settings) -> Result<Arc<Resolver>, Error> {
    if !LIFETIMES.contains(&settings.lifetime) {
        return Err(Error::Lifetime);
    }
    if settings.names.is_empty() {
        return Err(Error::NoName);
    }
    for name in &settings.names {
        ServerName::try_from(name.as_str()).map_err(|_| Error::Name(name.clone()))?;
    }
    let resolver = Resolver::new(&runtime.metrics);
    let rotator = Rotator {
        secrets: Api::namespaced(runtime.client.clone(), &runtime.namespace),
        configurations: [
            Configuration::new::<Mutating>(&runtime.client, &settings.webhook_config),
            Configuration::new::<Validating>(&runtime.client, &settings.webhook_config),
        ],
        settings,
        resolver: resolver.clone(),
        gate: runtime.readiness.gate("certificate"),
        served: None,
        candidate: None,
    };
    tokio::spawn(rotator.run(runtime.clone()));
    Ok(resolver)
}

struct Rotator {
    settings: Settings,
    secrets: Api<Secret>,
    configurations: [Configuration; 2],
    resolver: Arc<Resolver>,
    gate: Gate,
    served: Option<Pair>,
    /// The stored certificate while it is trusted, and since when it has been.
    candidate: Option<(String, Instant)>,
}

impl Rotator {
    async fn run(mut self, runtime: Runtime) {
        let queries = [
            Query::named(Resource::SECRETS, Some(&runtime.namespace), &self.settings.secret),
            Query::named(Resource::MUTATING_WEBHOOKS, None, &self.settings.webhook_config),
            Query::named(Resource::VALIDATING_WEBHOOKS, None, &self.settings.webhook_config),
        ];
        let mut changes = select_all(queries.map(|query| runtime.api.watch::<IgnoredAny>(query.metadata_only())));
        let mut backoff = Backoff::default();
        // A replica that is being uninstalled must not put the Secret back.
        while !runtime.shutdown.is_requested() {
            let pause = match self.round().await {
                Ok(pause) => {
                    backoff.reset();
                    pause
                }
                Err(error) => {
                    if !error.is_lost_race() {
                        self.resolver.note_error(&error);
                    }
                    backoff.pause()
                }
            };
            let _ = timeout(pause, changes.next()).await;
            sleep(BETWEEN_ROUNDS).await;
            while changes.next().now_or_never().flatten().is_some() {}
        }
    }

    /// Returns how soon the next round is needed.
    async fn round(&mut self) -> Result<Duration, Error> {
        // The configurations are read before the Secret, and patched only if they
        // are unchanged since. So a slow replica cannot put an older bundle back.
        let [mutating, validating] = &mut self.configurations;
        let reads = tokio::join!(mutating.read(), validating.read());
        let in_use: Vec<_> = (mutating.bundles().chain(validating.bundles())).flatten().collect();

        let Settings { secret, names, lifetime, .. } = &self.settings;
        let material = secret::update(&self.secrets, secret, |stored| {
            Material::renew(stored, &in_use, names, *lifetime, OffsetDateTime::now_utc())
        })
        .await?;
        (self.resolver).note_expiry("ca", &material.authority.certificate);

        let bundle = material.bundle();
        let repairs = tokio::join!(mutating.repair(&bundle), validating.repair(&bundle));
        let read = reads.0.and(reads.1);
        // Judging by configurations that were never read would call anything trusted.
        let pause = match (&read, &self.served) {
            (Err(_), None) => CHECK,
            _ => self.consider(material.serving),
        };
        read.and(repairs.0).and(repairs.1).map(|()| pause)
    }

    /// Serves `stored` once it has been trusted for a while, or as soon as it
    /// is no worse than what is served. Returns when to look again.
    fn consider(&mut self, stored: Pair) -> Duration {
        let check = CHECK.min(self.settings.lifetime / 16);
        let (settle, served_works) = match &self.served {
            Some(served) if served.chain_pem == stored.chain_pem => return check,
            Some(served) => (SETTLE.min(check * 2), self.is_trusted(served)),
            None => (FIRST_SETTLE, true),
        };
        if served_works {
            if !self.is_trusted(&stored) {
                self.candidate = None;
                return check;
            }
            self.candidate.take_if(|(pem, _)| *pem != stored.chain_pem);
            let (_, since) = (self.candidate).get_or_insert_with(|| (stored.chain_pem.clone(), Instant::now()));
            if let Some(left) = settle.checked_sub(since.elapsed()) {
                return left;
            }
        }
        self.resolver.serve(&stored);
        self.served = Some(stored);
        self.gate.open();
        check
    }

    fn is_trusted(&self, pair: &Pair) -> bool {
        let now = OffsetDateTime::now_utc();
        let mut bundles = self.configurations.iter().flat_map(Configuration::bundles);
        now < pair.certificate.not_after && bundles.all(|bundle| pair.is_trusted_by(&bundle, now))
    }
}
