//! The paths, and how a page becomes an answer.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use valet_client::Resource;
use valet_planner::catalog::RuleId;
use valet_planner::cluster::{Pod, Workload};

use crate::pages::{
    Rendered, group, node, notice, overview, plan, pod, policy, rule, rules, simulate, workload, workloads,
};
use crate::parts::Filters;
use crate::{app::App, guard, sight::Sight, snapshot::Snapshot, viewer::Viewer};

const ASSETS: [(&str, &str, &str); 4] = [
    ("/assets/page.css", "text/css; charset=utf-8", include_str!("../assets/page.css")),
    ("/assets/page.js", "text/javascript; charset=utf-8", include_str!("../assets/page.js")),
    ("/assets/kept.js", "text/javascript; charset=utf-8", include_str!("../assets/kept.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];
/// A form takes up to three bytes for each of the text's.
const MAX_PASTED: usize = 3 * valet_manifests::MAX_BYTES as usize + 1024;
const MAX_SIGN_IN: usize = 32 << 10;

pub fn all(app: Arc<App>) -> Router {
    let pages = Router::new()
        .route("/", get(async |it: Visit| it.show(overview::page).await))
        .route("/nodes", get(async |it: Visit| it.show(group::all_nodes).await))
        .route("/rules", get(async |it: Visit| it.show(rules::page).await))
        .route("/workloads", get(async |it: Visit| it.show(workloads::page).await))
        .route(
            "/groups/{name}",
            get(async |it: Visit, Path(name): Path<String>| it.show(move |sight| group::page(sight, &name)).await),
        )
        .route(
            "/nodes/{name}",
            get(async |it: Visit, Path(name): Path<String>| it.show(move |sight| node::page(sight, &name)).await),
        )
        .route(
            "/policies/{name}",
            get(async |it: Visit, Path(name): Path<String>| it.show(move |sight| policy::page(sight, &name)).await),
        )
        .route("/rules/cpar/{name}", get(async |it: Visit, Path(name): Path<String>| of_rule(it, None, name).await))
        .route(
            "/rules/par/{namespace}/{name}",
            get(async |it: Visit, Path((namespace, name))| of_rule(it, Some(namespace), name).await),
        )
        .route("/workloads/{namespace}/{kind}/{name}", get(of_workload))
        .route("/pods/{namespace}/{name}", get(of_pod))
        .route(
            "/plan",
            get(async |it: Visit| it.show(plan::empty).await).post(preview).layer(DefaultBodyLimit::max(MAX_PASTED)),
        )
        .route("/simulate", get(simulation).post(simulation).layer(DefaultBodyLimit::max(MAX_PASTED)))
        .fallback(async |it: Visit| it.show(|sight| notice::not_found(sight, "page")).await)
        .layer(from_fn_with_state(app.clone(), guard::signed_in));
    let open = Router::new()
        .route("/sign-in", get(guard::sign_in_form).post(guard::sign_in))
        .route("/sign-out", post(guard::sign_out));
    let open = ASSETS.into_iter().fold(open, |open, (path, kind, content)| {
        open.route(path, get(async move || ([(CONTENT_TYPE, kind)], content)))
    });
    pages
        .merge(open.layer(DefaultBodyLimit::max(MAX_SIGN_IN)))
        .layer(from_fn_with_state(app.clone(), guard::same_site))
        .with_state(app)
}

async fn of_rule(visit: Visit, namespace: Option<String>, name: String) -> Response {
    visit.show(move |sight| rule::page(sight, &RuleId::new(namespace.as_deref(), &name))).await
}

async fn of_workload(visit: Visit, Path((namespace, kind, name)): Path<(String, String, String)>) -> Response {
    visit.show(move |sight| workload::page(sight, &Workload { namespace, kind, name })).await
}

/// The pod is read afresh, since the snapshot has neither the scheduler's message nor the pods that have ended.
async fn of_pod(visit: Visit, Path((namespace, name)): Path<(String, String)>) -> Response {
    // Both go into a URL.
    let is_name = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    let found = match visit.viewer.sees_pods_in(&namespace) && is_name(&namespace) && is_name(&name) {
        true => visit.app.client.get::<Pod>(Resource::PODS, Some(&namespace), &name).await,
        false => Ok(None),
    };
    match found {
        Ok(found) => visit.show(move |sight| pod::page(sight, found)).await,
        Err(error) => {
            tracing::warn!(error = error.describe(), "cannot read a pod");
            notice::unavailable("The API server does not answer, so the pod cannot be read.")
        }
    }
}

async fn preview(visit: Visit, request: Request) -> Response {
    if !visit.viewer.sees_everything() {
        return visit.show(plan::empty).await;
    }
    let turn = visit.app.previews.clone().acquire_owned().await;
    let pasted = match Form::<plan::Pasted>::from_request(request, &()).await {
        Ok(Form(pasted)) => pasted,
        Err(rejection) => return rejection.into_response(),
    };
    let work = move |cluster: &_| {
        let _turn = turn;
        (plan::outcome(cluster, &pasted), pasted)
    };
    match visit.app.follower.on_cluster(work).await {
        Some((outcome, pasted)) => visit.show(move |sight| plan::page(sight, &pasted, outcome)).await,
        None => notice::unavailable("The cluster is being read again. Try again in a moment."),
    }
}

async fn simulation(visit: Visit, request: Request) -> Response {
    if !visit.viewer.sees_everything() {
        return visit.show(|sight| notice::needs_everything(sight, "Simulate")).await;
    }
    let turn = visit.app.previews.clone().acquire_owned().await;
    let asked = match Form::<simulate::Asked>::from_request(request, &()).await {
        Ok(Form(asked)) => asked,
        Err(rejection) => return rejection.into_response(),
    };
    let show = move |sight: &Sight| {
        let _turn = turn;
        simulate::page(sight, &asked)
    };
    visit.show(show).await
}

/// A request of someone who has signed in.
struct Visit {
    app: Arc<App>,
    viewer: Arc<Viewer>,
    snapshot: Arc<Snapshot>,
    path: String,
    filters: Filters,
    /// Of the page that the browser has.
    tag: Option<HeaderValue>,
}

impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let viewer = parts.extensions.get().cloned().ok_or_else(|| StatusCode::UNAUTHORIZED.into_response())?;
        let Query(filters) = Query::try_from_uri(&parts.uri).map_err(IntoResponse::into_response)?;
        let snapshot =
            app.follower.snapshot().ok_or_else(|| notice::unavailable("The cluster is still being read."))?;
        let (path, tag) = (parts.uri.path().to_owned(), parts.headers.get(IF_NONE_MATCH).cloned());
        Ok(Self { app: app.clone(), viewer, snapshot, path, filters, tag })
    }
}

impl Visit {
    async fn show(self, page: impl FnOnce(&Sight) -> Rendered + Send + 'static) -> Response {
        let Self { app, viewer, snapshot, path, filters, tag } = self;
        let turn = app.pages.clone().acquire_owned().await;
        let render = move || {
            let _turn = turn;
            page(&Sight::new(&snapshot, &viewer, &path, &filters, app.follower.outages()))
        };
        let Ok(Ok((status, html))) = tokio::task::spawn_blocking(render).await else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        let new_tag = format!("\"{:x}\"", BuildHasherDefault::<DefaultHasher>::default().hash_one(&html));
        match status == StatusCode::OK && tag.is_some_and(|tag| tag == new_tag) {
            true => StatusCode::NOT_MODIFIED.into_response(),
            false => (status, [(ETAG, new_tag)], Html(html)).into_response(),
        }
    }
}
