//! Trades a refresh token for new tokens.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Uri};
use kube::client::Body;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::Value;
use tower::BoxError;

use crate::error::root_cause;

const DEADLINE: Duration = Duration::from_secs(30);

/// The `config` of a user's `auth-provider`.
pub(super) type Settings = BTreeMap<String, String>;

#[derive(Deserialize)]
pub(super) struct Tokens {
    pub id_token: String,
    /// `None` if the old one stays valid.
    pub refresh_token: Option<String>,
}

/// Fails with the cause in words.
pub(super) async fn refresh(settings: &Settings) -> Result<Tokens, String> {
    let answer = tokio::time::timeout(DEADLINE, ask(settings)).await;
    answer.map_err(|_| format!("the issuer did not answer within {DEADLINE:?}"))?.map_err(|error| root_cause(&*error))
}

async fn ask(settings: &Settings) -> Result<Tokens, BoxError> {
    let required = |name: &str| settings.get(name).ok_or_else(|| format!("the kubeconfig has no {name}"));
    let (client_id, refresh_token) = (required("client-id")?, required("refresh-token")?);
    let discovery = format!("{}/.well-known/openid-configuration", required("idp-issuer-url")?.trim_end_matches('/'));
    let discovery = send(settings, Request::get(discovery).body(Vec::new())?).await?;
    let endpoint = discovery["token_endpoint"].as_str().ok_or("the issuer names no token_endpoint")?;

    let grant = [("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
    let post = || Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let secret = settings.get("client-secret").map_or("", String::as_str);
    // An issuer takes the client's credentials in a header or in the form, and only a try tells which.
    let [user, password] =
        [client_id, secret].map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
    let answer = match send(settings, post().header(AUTHORIZATION, basic).body(form(&grant))?).await {
        Ok(answer) => answer,
        Err(_) => {
            let client = [("client_id", &**client_id), ("client_secret", secret)];
            send(settings, post().body(form(&[grant, client].concat()))?).await?
        }
    };
    Tokens::deserialize(answer).map_err(|_| "the issuer's answer has no id_token".into())
}

fn form(fields: &[(&str, &str)]) -> Vec<u8> {
    let fields = fields.iter().filter(|(_, value)| !value.is_empty());
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into()
}

/// `request` has a whole URL.
async fn send(settings: &Settings, mut request: Request<Vec<u8>>) -> Result<Value, BoxError> {
    let mut origin = request.uri().clone().into_parts();
    if origin.scheme != Some(http::uri::Scheme::HTTPS) {
        return Err(format!("{} is not an https URL", request.uri()).into());
    }
    *request.uri_mut() = origin.path_and_query.replace("/".parse()?).map(Uri::from).unwrap_or_default();
    let mut config = kube::Config::new(Uri::from_parts(origin)?);
    (config.root_cert, config.default_retry) = (authorities(settings)?, false);
    let response = kube::Client::try_from(config)?.send(request.map(Body::from)).await?;
    let (status, body) = (response.status(), response.into_body().collect_bytes().await?);
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    match status.is_success() {
        true => Ok(answer),
        false => Err(format!("the issuer answered {status} {}", answer["error"]).into()),
    }
}

/// `None` stands for the system's.
fn authorities(settings: &Settings) -> Result<Option<Vec<Vec<u8>>>, BoxError> {
    let given = |name: &str| settings.get(name).filter(|value| !value.is_empty());
    let pem = match (given("idp-certificate-authority-data"), given("idp-certificate-authority")) {
        (Some(data), _) => BASE64_STANDARD.decode(data)?,
        (None, Some(path)) => std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?,
        (None, None) => return Ok(None),
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).map(|certificate| Ok(certificate?.to_vec()));
    certificates.collect::<Result<_, BoxError>>().map(Some)
}
