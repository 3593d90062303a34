//! The certificate Secret. A recorded one would expire and would hold private keys, so only its layout is recorded.

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};
use valet_tests::NAMESPACE;
use x509_parser::{extensions::ParsedExtension, pem::Pem};

const NAME: &str = "valet-webhook-tls";

pub fn address() -> String {
    format!("{NAMESPACE}/{NAME}")
}

/// A Secret as 0.1.0 would have issued it ten days ago, made without any of today's code.
pub fn issue() -> Value {
    let issued = OffsetDateTime::now_utc() - Duration::days(10);
    let params = |common_name: &str, names: &[String], days| {
        let mut params = CertificateParams::new(names).unwrap();
        params.distinguished_name.push(DnType::CommonName, common_name);
        (params.not_before, params.not_after) = (issued - Duration::HOUR, issued + Duration::days(days));
        params
    };

    let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();

    let mut ca = params(&format!("valet-webhook-ca@{}", issued.unix_timestamp()), &[], 450);
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, new_key()).unwrap();

    let mut serving = params("valet-webhook", &["127.0.0.1".to_owned()], 90);
    serving.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    serving.use_authority_key_identifier_extension = true;
    let key = new_key();
    let serving = serving.signed_by(&key, &ca).unwrap();

    json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls",
        "metadata": {"name": NAME, "namespace": NAMESPACE, "labels": {"app.kubernetes.io/managed-by": "valet-webhook"}},
        "stringData": {
            "ca.crt": ca.pem(), "ca.key": ca.key().serialize_pem(),
            "tls.crt": serving.pem(), "tls.key": key.serialize_pem(),
        },
    })
}

/// The PEM blocks under one key of a stored Secret.
pub fn blocks(secret: &Value, key: &str) -> Vec<Pem> {
    let text = BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap();
    Pem::iter_from_buffer(&text).map(Result::unwrap).collect()
}

/// All of a stored Secret that depends neither on the time nor on chance.
pub fn layout(secret: &Value) -> Value {
    let keys = secret["data"].as_object().unwrap().keys();
    let data: Value = keys.map(|key| (key, blocks(secret, key).iter().map(describe).collect::<Value>())).collect();
    let metadata = &secret["metadata"];
    json!({"type": secret["type"], "labels": metadata["labels"], "annotations": metadata["annotations"], "data": data})
}

fn describe(block: &Pem) -> Value {
    if block.label != "CERTIFICATE" {
        let key = KeyPair::try_from(block.contents.as_slice()).unwrap();
        return json!({"pem": block.label, "algorithm": format!("{:?}", key.algorithm())});
    }
    let certificate = block.parse_x509().unwrap();
    let without_time = |name: String| name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
    let extensions = certificate.extensions().iter().map(|extension| match extension.parsed_extension() {
        ParsedExtension::SubjectKeyIdentifier(_) => "subject key identifier".to_owned(),
        ParsedExtension::AuthorityKeyIdentifier(_) => "authority key identifier".to_owned(),
        _ => format!("{} = {}", extension.oid, BASE64_STANDARD.encode(extension.value)),
    });
    let validity = certificate.validity();
    json!({
        "pem": block.label,
        "subject": without_time(certificate.subject().to_string()),
        "issuer": without_time(certificate.issuer().to_string()),
        "signature": certificate.signature_algorithm.algorithm.to_string(),
        "hours": (validity.not_after.timestamp() - validity.not_before.timestamp()) / 3600,
        "extensions": extensions.collect::<Vec<_>>(),
    })
}
