//! What every request must pass, and the cookie that names a viewer's session.

use std::sync::Arc;

use axum::Form;
use axum::extract::{Query, Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::app::{Access, App};
use crate::pages::{notice, sign_in};
use crate::viewer::Viewer;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];
const BAD_TOKEN: &str = "This token is not accepted. It may have expired.";
const NO_ANSWER: &str = "The API server does not answer, so your token cannot be checked. Try again in a moment.";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    token: Option<String>,
    namespace: Option<String>,
}

#[derive(Deserialize)]
pub struct SignIn {
    token: String,
    #[serde(default)]
    next: String,
}

fn header(headers: &HeaderMap, name: impl axum::http::header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// For every request, assets included.
pub async fn same_site(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (headers, is_read) = (request.headers(), [Method::GET, Method::HEAD].contains(request.method()));
    // Any site can point a name of its own at loopback.
    let is_misdirected = matches!(&app.access, Access::Local { address, .. } if {
        let own = [address.to_string(), format!("localhost:{}", address.port())];
        !header(headers, HOST).is_some_and(|host| own.iter().any(|own| own == host))
    });
    let mut response = if is_misdirected {
        (StatusCode::FORBIDDEN, "This page answers only at the address that valetctl ui printed.\n").into_response()
    } else if !is_read && header(headers, "sec-fetch-site").is_some_and(|site| site != "same-origin") {
        (StatusCode::FORBIDDEN, "A form of another site may not be sent here.\n").into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Gives the request its [`Viewer`], or answers it.
pub async fn signed_in(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    let (headers, uri) = (request.headers(), request.uri());
    let Query(address) = Query::<Address>::try_from_uri(uri).unwrap_or_default();
    if let (Access::Local { .. }, Some(token)) = (&app.access, address.token) {
        // So that the token does not stay in the address bar.
        return accept(&app, headers, &token, uri.path()).await;
    }
    let named = address.namespace.or_else(|| namespace_in(uri).map(str::to_owned));
    let back = uri.path_and_query().map_or("/", |it| it.as_str());
    let token = bearer(headers).map(str::to_owned).or_else(|| app.sessions.token_of(&session_of(&app, headers)?));
    let found = match token {
        Some(token) => viewer(&app, &token, named.as_deref()).await,
        None => return unauthorized(&app, back, None),
    };
    match found {
        Ok(viewer) => {
            request.extensions_mut().insert(viewer);
            next.run(request).await
        }
        Err(Refusal::BadToken) => unauthorized(&app, back, Some(BAD_TOKEN)),
        Err(Refusal::NoAnswer) => notice::unavailable(NO_ANSWER),
    }
}

/// A browser that reloads a refused form may ask for this.
pub async fn sign_in_form(State(app): State<Arc<App>>) -> Response {
    form(&app, "/", None).into_response()
}

pub async fn sign_in(State(app): State<Arc<App>>, headers: HeaderMap, Form(form): Form<SignIn>) -> Response {
    accept(&app, &headers, form.token.trim().trim_start_matches("Bearer "), &form.next).await
}

pub async fn sign_out(State(app): State<Arc<App>>, headers: HeaderMap) -> Response {
    session_of(&app, &headers).into_iter().for_each(|session| app.sessions.end(&session));
    let mut gone = cookie(&app, &headers, String::new());
    gone.make_removal();
    ([(SET_COOKIE, gone.to_string())], Redirect::to("/")).into_response()
}

async fn accept(app: &App, headers: &HeaderMap, token: &str, next: &str) -> Response {
    // A browser takes `//host` and `/\host` for another site.
    let is_own_path = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let next = if is_own_path { next } else { "/" };
    match viewer(app, token, None).await {
        Ok(viewer) => {
            session_of(app, headers).into_iter().for_each(|earlier| app.sessions.end(&earlier));
            let session = app.sessions.begin(token, viewer.name.as_deref().unwrap_or_default());
            ([(SET_COOKIE, cookie(app, headers, session).to_string())], Redirect::to(next)).into_response()
        }
        Err(Refusal::BadToken) => unauthorized(app, next, Some(BAD_TOKEN)),
        Err(Refusal::NoAnswer) => (StatusCode::SERVICE_UNAVAILABLE, form(app, next, Some(NO_ANSWER))).into_response(),
    }
}

enum Refusal {
    BadToken,
    NoAnswer,
}

async fn viewer(app: &App, token: &str, namespace: Option<&str>) -> Result<Arc<Viewer>, Refusal> {
    let found = match &app.access {
        _ if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) => None,
        Access::Local { token: own, .. } => {
            bool::from(own.as_bytes().ct_eq(token.as_bytes())).then(|| Viewer::of_everything().into())
        }
        Access::Kubernetes(reviews) => {
            let (snapshot, none) = (app.follower.snapshot(), Default::default());
            let namespaces = snapshot.as_ref().map_or(&none, |it| &it.state.namespaces);
            reviews.viewer(token, namespaces, namespace).await.map_err(|error| {
                tracing::warn!(error = error.describe(), "cannot review a token");
                Refusal::NoAnswer
            })?
        }
    };
    found.ok_or(Refusal::BadToken)
}

fn form(app: &App, next: &str, problem: Option<&'static str>) -> impl IntoResponse + use<> {
    sign_in::page(matches!(app.access, Access::Local { .. }), next, problem)
}

fn unauthorized(app: &App, next: &str, problem: Option<&'static str>) -> Response {
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], form(app, next, problem)).into_response()
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header(headers, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn session_of(app: &App, headers: &HeaderMap) -> Option<String> {
    let (lines, name) = (headers.get_all(COOKIE).iter().filter_map(|it| it.to_str().ok()), cookie_name(app));
    Some(lines.flat_map(Cookie::split_parse).flatten().find(|it| it.name() == name)?.value().to_owned())
}

/// Browsers share a host's cookies among its ports.
fn cookie_name(app: &App) -> String {
    match &app.access {
        Access::Local { address, .. } => format!("valet-token-{}", address.port()),
        Access::Kubernetes(_) => "valet-token".into(),
    }
}

/// Lax, so that a link from a chat opens without signing in again. No GET changes anything.
fn cookie(app: &App, headers: &HeaderMap, session: String) -> Cookie<'static> {
    let is_https = header(headers, "x-forwarded-proto") == Some("https");
    Cookie::build((cookie_name(app), session))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https)
        .build()
}

fn namespace_in(uri: &Uri) -> Option<&str> {
    ["/pods/", "/workloads/", "/rules/par/"].iter().find_map(|start| uri.path().strip_prefix(start))?.split('/').next()
}
