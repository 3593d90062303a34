//! The certificate that handshakes get, and its metrics.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use rustls::{
    ServerConfig,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use valet_runtime::Metrics;

use crate::{
    crypto::provider,
    error::Error,
    pair::{Certificate, Pair},
};

/// Fails handshakes until it has a certificate. Open connections outlive a change.
#[derive(Debug)]
pub struct Resolver {
    current: ArcSwapOption<CertifiedKey>,
    expiry: Family<[(&'static str, &'static str); 1], Gauge>,
    loads: Counter,
    errors: Counter,
}

impl Resolver {
    pub(crate) fn new(metrics: &Metrics) -> Arc<Self> {
        Arc::new(Self {
            current: ArcSwapOption::empty(),
            expiry: metrics.register(
                "valet_certificate_expiry_timestamp_seconds",
                "When the certificate in use expires",
                Family::default(),
            ),
            loads: metrics.register(
                "valet_certificate_loads",
                "Serving certificates put to use, the first included",
                Counter::default(),
            ),
            errors: metrics.register(
                "valet_certificate_errors",
                "Failures to load, store or publish certificates",
                Counter::default(),
            ),
        })
    }

    /// TLS 1.2 and 1.3, with whichever certificate is current.
    pub fn server_config(self: Arc<Self>) -> Result<ServerConfig, rustls::Error> {
        Ok(ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self))
    }

    pub(crate) fn serve(&self, pair: &Pair) {
        self.current.store(Some(pair.certified.clone()));
        self.note_expiry("serving", &pair.certificate);
        self.loads.inc();
        tracing::info!(
            names = pair.certificate.names.join(", "),
            expires = %pair.certificate.not_after,
            "serving a certificate"
        );
    }

    pub(crate) fn note_expiry(&self, role: &'static str, certificate: &Certificate) {
        (self.expiry.get_or_create(&[("certificate", role)])).set(certificate.not_after.unix_timestamp());
    }

    pub(crate) fn note_error(&self, error: &Error) {
        self.errors.inc();
        tracing::warn!(%error, "cannot update certificates; keeping what is in use");
    }
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current.load_full()
    }
}
