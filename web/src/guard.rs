//! What every request must pass, and the cookie that holds a viewer's token.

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
/// Browsers drop a cookie whose name and value are longer than 4,096 bytes together.
const MAX_COOKIE_TOKEN: usize = 4000;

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
    let found = match token_of(&app, headers) {
        Some(token) => viewer(&app, &token, named.as_deref(), back).await,
        None => Err(unauthorized(&app, back, None)),
    };
    match found {
        Ok(viewer) => {
            request.extensions_mut().insert(viewer);
            next.run(request).await
        }
        Err(response) => *response,
    }
}

pub async fn sign_in(State(app): State<Arc<App>>, headers: HeaderMap, Form(form): Form<SignIn>) -> Response {
    accept(&app, &headers, form.token.trim().trim_start_matches("Bearer "), &form.next).await
}

pub async fn sign_out(State(app): State<Arc<App>>, headers: HeaderMap) -> Response {
    let mut gone = cookie(&app, &headers, "");
    gone.make_removal();
    ([(SET_COOKIE, gone.to_string())], Redirect::to("/")).into_response()
}

async fn accept(app: &App, headers: &HeaderMap, token: &str, next: &str) -> Response {
    // A browser takes `//host` and `/\host` for another site.
    let is_own_path = next.starts_with('/')
        && !next.starts_with("//")
        && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let next = if is_own_path { next } else { "/" };
    if token.len() > MAX_COOKIE_TOKEN {
        return *unauthorized(
            app,
            next,
            Some("This token is too long for a cookie. Have a proxy send it as Authorization: Bearer."),
        );
    }
    match viewer(app, token, None, next).await {
        Ok(_) => ([(SET_COOKIE, cookie(app, headers, token).to_string())], Redirect::to(next)).into_response(),
        Err(response) => *response,
    }
}

async fn viewer(app: &App, token: &str, namespace: Option<&str>, next: &str) -> Result<Arc<Viewer>, Box<Response>> {
    let is_token = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic() && !b";,\"\\".contains(&byte));
    let found = match &app.access {
        _ if !is_token => None,
        Access::Local { token: own, .. } => {
            bool::from(own.as_bytes().ct_eq(token.as_bytes())).then(|| Viewer::of_everything().into())
        }
        Access::Kubernetes(reviews) => {
            let (snapshot, none) = (app.follower.snapshot(), Default::default());
            let namespaces = snapshot.as_ref().map_or(&none, |it| &it.state.namespaces);
            reviews.viewer(token, namespaces, namespace).await.map_err(|error| {
                tracing::warn!(error = error.describe(), "cannot review a token");
                Box::new(notice::unavailable("The API server does not answer, so your token cannot be checked."))
            })?
        }
    };
    found.ok_or_else(|| unauthorized(app, next, Some("This token is not accepted. It may have expired.")))
}

fn unauthorized(app: &App, next: &str, problem: Option<&'static str>) -> Box<Response> {
    let page = sign_in::page(matches!(app.access, Access::Local { .. }), next, problem);
    Box::new((StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], page).into_response())
}

fn token_of(app: &App, headers: &HeaderMap) -> Option<String> {
    let bearer = header(headers, AUTHORIZATION)
        .and_then(|it| it.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let mut cookies =
        headers.get_all(COOKIE).iter().filter_map(|it| it.to_str().ok()).flat_map(Cookie::split_parse).flatten();
    let name = cookie_name(app);
    bearer
        .map(|(_, token)| token.trim().to_owned())
        .or_else(|| Some(cookies.find(|it| it.name() == name)?.value().to_owned()))
}

/// Browsers share a host's cookies among its ports.
fn cookie_name(app: &App) -> String {
    match &app.access {
        Access::Local { address, .. } => format!("valet-token-{}", address.port()),
        Access::Kubernetes(_) => "valet-token".into(),
    }
}

/// Lax, so that a link from a chat opens without signing in again. No GET changes anything.
fn cookie(app: &App, headers: &HeaderMap, token: &str) -> Cookie<'static> {
    let is_https = header(headers, "x-forwarded-proto") == Some("https");
    Cookie::build((cookie_name(app), token.to_owned()))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https)
        .build()
}

fn namespace_in(uri: &Uri) -> Option<&str> {
    ["/pods/", "/workloads/", "/rules/par/"].iter().find_map(|start| uri.path().strip_prefix(start))?.split('/').next()
}
