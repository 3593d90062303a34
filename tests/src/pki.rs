//! Certificates for tests. ECDSA keys save the seconds that the API server takes to make RSA ones.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A serving certificate and its key, in PEM.
pub struct Identity {
    pub cert: String,
    pub key: String,
}

impl Authority {
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test authority");
        Self(CertifiedIssuer::self_signed(params, new_key()).expect("a CA certificate"))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// For these DNS names and IP addresses.
    pub fn issue(&self, names: &[&str]) -> Identity {
        let key = new_key();
        let params = CertificateParams::new(crate::options::owned(names)).expect("valid names");
        let cert = params.signed_by(&key, &self.0).expect("a certificate");
        Identity { cert: cert.pem(), key: key.serialize_pem() }
    }
}

pub(crate) fn new_key() -> KeyPair {
    KeyPair::generate().expect("a key")
}
