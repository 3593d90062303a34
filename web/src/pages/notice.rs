//! Pages that only say why there is nothing to show.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use super::{Empty, Page, Rendered};
use crate::sight::Sight;

/// The same whether the thing does not exist or the viewer may not see it.
pub fn not_found(sight: &Sight, what: &str) -> Rendered {
    let mut page = Page::new(sight, &format!("No such {what}"));
    page.section("")
        .add(Empty("It does not exist, it has been deleted, or you may not see it. Search under Workloads.", ""));
    Ok((StatusCode::NOT_FOUND, page.render()?))
}

pub fn needs_everything(sight: &Sight, title: &str) -> Rendered {
    let mut page = Page::new(sight, title);
    let advice =
        "This needs the right to list groups, rules, pods, namespaces and nodes. Ask for the ClusterRole valet-reader.";
    page.section("").add(Empty(advice, ""));
    Ok((StatusCode::FORBIDDEN, page.render()?))
}

pub fn unavailable(why: &'static str) -> Response {
    let mut page = Page::bare("Not available yet");
    page.section("").add(Empty(why, ""));
    (StatusCode::SERVICE_UNAVAILABLE, Html(page.render().unwrap_or_default())).into_response()
}
