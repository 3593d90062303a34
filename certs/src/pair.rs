//! Certificates and key pairs, parsed and checked.

use std::{net::IpAddr, sync::Arc, time::Duration};

use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::CertifiedKey,
};
use time::OffsetDateTime;
use x509_parser::extensions::GeneralName;

use crate::{crypto::provider, error::Error};

const PEM_END: &str = "-----END CERTIFICATE-----";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Certificate {
    pub(crate) der: CertificateDer<'static>,
    pub(crate) pem: String,
    pub(crate) not_before: OffsetDateTime,
    pub(crate) not_after: OffsetDateTime,
    pub(crate) names: Vec<String>,
}

impl Certificate {
    pub(crate) fn parse(pem: &str) -> Result<Self, Error> {
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).map_err(|_| Error::Certificate)?;
        let (_, x509) = x509_parser::parse_x509_certificate(&der).map_err(|_| Error::Certificate)?;
        let names = x509.subject_alternative_name().ok().flatten();
        let names = names.iter().flat_map(|names| &names.value.general_names);
        Ok(Self {
            pem: format!("{}\n", pem.trim()),
            not_before: x509.validity().not_before.to_datetime(),
            not_after: x509.validity().not_after.to_datetime(),
            names: names.filter_map(name_text).collect(),
            der: der.clone(),
        })
    }

    /// The sound certificates of a bundle, in order.
    pub(crate) fn salvage(bundle: &[u8]) -> Vec<Self> {
        String::from_utf8_lossy(bundle).split_inclusive(PEM_END).filter_map(|block| Self::parse(block).ok()).collect()
    }
}

fn name_text(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(bytes)
            .map(IpAddr::from)
            .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
            .map(|address| address.to_string())
            .ok(),
        _ => None,
    }
}

/// A certificate chain, and the key that is known to belong to its first certificate.
#[derive(Clone)]
pub(crate) struct Pair {
    pub(crate) certificate: Certificate,
    pub(crate) chain_pem: String,
    pub(crate) key_pem: String,
    pub(crate) certified: Arc<CertifiedKey>,
}

impl Pair {
    pub(crate) fn parse(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let chain_pem = String::from_utf8_lossy(chain).into_owned();
        let certificate = Certificate::parse(&chain_pem)?;
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>().map_err(|_| Error::Certificate)?;
        let key_der = PrivateKeyDer::from_pem_slice(key).map_err(|_| Error::Key)?;
        let certified = CertifiedKey::from_der(chain, key_der, &provider()).map_err(Error::Mismatch)?;
        Ok(Self {
            certificate,
            chain_pem,
            key_pem: String::from_utf8_lossy(key).into_owned(),
            certified: Arc::new(certified),
        })
    }

    /// Whether a client that trusts `authorities` would accept this pair under `name`.
    pub(crate) fn passes(&self, authorities: &[Certificate], name: &str, now: OffsetDateTime) -> bool {
        let mut roots = RootCertStore::empty();
        // Go, unlike webpki, looks at a root's own dates.
        let valid = authorities.iter().filter(|ca| now < ca.not_after);
        roots.add_parsable_certificates(valid.map(|ca| ca.der.clone()));
        let (Ok(verifier), Ok(name), Some((leaf, intermediates))) = (
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider()).build(),
            ServerName::try_from(name),
            self.certified.cert.split_first(),
        ) else {
            return false;
        };
        let seconds = Duration::from_secs(now.unix_timestamp().unsigned_abs());
        let now = UnixTime::since_unix_epoch(seconds);
        (verifier.verify_server_cert(leaf, intermediates, &name, &[], now)).is_ok()
    }

    /// Like [`Self::passes`], under any one of its own names.
    pub(crate) fn is_trusted_by(&self, authorities: &[Certificate], now: OffsetDateTime) -> bool {
        (self.certificate.names.iter()).any(|name| self.passes(authorities, name, now))
    }
}
