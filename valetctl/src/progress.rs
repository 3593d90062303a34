//! Progress bars. They are drawn on standard error, and only if that is a terminal.

use std::borrow::Cow;

use indicatif::{ProgressBar, ProgressStyle};
use valet_client::Resource;

pub fn bar(what: impl Into<Cow<'static, str>>, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{msg} {bar:30} {human_pos}/{human_len}"),
        None => (ProgressBar::no_length(), "{msg} {spinner} {human_pos}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_message(what)
}

/// The client's [`valet_client::ListProgress`].
pub fn of_list(resource: Resource, total: Option<u64>) -> Box<dyn FnMut(u64) + Send> {
    let bar = bar(resource.plural(), total);
    Box::new(move |objects| bar.inc(objects))
}
