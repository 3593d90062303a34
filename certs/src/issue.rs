//! New authorities and serving certificates, each with a new P-384 key.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;

use crate::{error::Error, pair::Pair};

/// Certificates start in the past, for an API server whose clock is behind.
pub(crate) const BACKDATE: Duration = Duration::from_secs(3600);

pub(crate) fn authority(now: OffsetDateTime, life: Duration) -> Result<Pair, Error> {
    let name = format!("valet-webhook-ca@{}", now.unix_timestamp());
    let mut params = params(&name, Vec::new(), now, life)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let key = KeyPair::generate()?;
    pair(&params.self_signed(&key)?, &key)
}

pub(crate) fn serving(
    authority: &Pair,
    names: Vec<String>,
    now: OffsetDateTime,
    life: Duration,
) -> Result<Pair, Error> {
    let mut params = params("valet-webhook", names, now, life)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    pair(&params.signed_by(&key, &issuer(authority)?)?, &key)
}

/// Fails for an authority that someone else made with a kind of key that cannot be used here.
pub(crate) fn issuer(authority: &Pair) -> Result<Issuer<'static, KeyPair>, Error> {
    let key = KeyPair::from_pem(&authority.key_pem)?;
    Ok(Issuer::from_ca_cert_der(&authority.certificate.der, key)?)
}

fn params(
    common_name: &str,
    names: Vec<String>,
    now: OffsetDateTime,
    life: Duration,
) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(names)?;
    (params.distinguished_name).push(DnType::CommonName, common_name);
    params.not_before = now - BACKDATE;
    params.not_after = now + life;
    Ok(params)
}

fn pair(certificate: &rcgen::Certificate, key: &KeyPair) -> Result<Pair, Error> {
    Pair::parse(certificate.pem().as_bytes(), key.serialize_pem().as_bytes())
}
