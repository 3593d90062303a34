//! What a request without a valid token gets.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::response::Html;

use super::{Empty, Page};

#[derive(Template)]
#[template(path = "parts/sign_in.html")]
struct Form<'a> {
    next: &'a str,
    problem: Option<&'static str>,
}

impl HtmlSafe for Form<'_> {}

pub fn page(is_local: bool, next: &str, problem: Option<&'static str>) -> Html<String> {
    let mut page = Page { is_live: false, ..Page::bare("Sign in") };
    match is_local {
        true => page.section("").add(Empty("Open the address that valetctl ui printed, with its token.", "")),
        false => page.section("").add(Form { next, problem }),
    };
    Html(page.render().unwrap_or_default())
}
