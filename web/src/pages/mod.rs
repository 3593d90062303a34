//! One module to a page. Most are a heading and some sections, in `templates/page.html`.

mod comparison;
pub mod group;
pub mod node;
pub mod notice;
pub mod overview;
pub mod plan;
pub mod pod;
pub mod policy;
mod pools;
pub mod rule;
pub mod rules;
pub mod sign_in;
pub mod simulate;
mod tables;
mod troubles;
pub mod workload;
pub mod workloads;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::http::StatusCode;

use crate::follower::Outages;
use crate::parts::{Badge, Finding, Link, Table, Time, cut};
use crate::sight::Sight;

pub type Rendered = askama::Result<(StatusCode, String)>;

/// A part of a page, which has escaped its own text.
pub trait Html: std::fmt::Display {}

impl<T: HtmlSafe> Html for T {}

#[derive(Template)]
#[template(path = "page.html")]
pub struct Page<'a> {
    title: String,
    /// What kind of thing the page is about, or the way back up.
    above: Vec<Link>,
    badge: Option<Badge>,
    sections: Vec<Section<'a>>,
    /// Each with whether this page is under it.
    navigation: Vec<(&'static str, &'static str, bool)>,
    viewer: Option<String>,
    outages: Outages,
    /// Whether the script keeps it current.
    is_live: bool,
}

struct Section<'a> {
    heading: String,
    parts: Vec<Box<dyn Html + 'a>>,
}

/// Says that there is nothing, and what to do next.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<div class="empty"><p>{{ self.0 }}</p>{% if !self.1.is_empty() %}<pre>{{ self.1 }}</pre>{% endif %}</div>"#
)]
pub struct Empty(pub &'static str, pub &'static str);

#[derive(Template)]
#[template(ext = "html", source = r#"<ul class="findings">{% for finding in self.0 %}{{ finding }}{% endfor %}</ul>"#)]
pub struct Findings(pub Vec<Finding>);

#[derive(Template)]
#[template(ext = "html", source = r#"<p class="remark">{{ self.0 }}</p>"#)]
pub struct Remark(pub crate::parts::Sentence);

impl HtmlSafe for Empty {}
impl HtmlSafe for Findings {}
impl HtmlSafe for Remark {}

impl<'a> Page<'a> {
    /// For someone who has not signed in.
    fn bare(title: &str) -> Self {
        let (above, sections, navigation) = Default::default();
        Self {
            title: cut(title),
            above,
            badge: None,
            sections,
            navigation,
            viewer: None,
            outages: Outages::default(),
            is_live: true,
        }
    }

    fn new(sight: &Sight, title: &str) -> Self {
        let viewer = sight.viewer;
        let entries: [(_, _, _, &[&str]); 6] = [
            ("/", "Overview", true, &["/groups", "/policies"]),
            ("/nodes", "Nodes", viewer.cluster, &[]),
            ("/rules", "Rules", true, &[]),
            ("/workloads", "Workloads", true, &["/pods"]),
            ("/plan", "Plan", viewer.sees_everything(), &[]),
            ("/simulate", "Simulate", viewer.sees_everything(), &[]),
        ];
        let top = &sight.path[..sight.path.match_indices('/').nth(1).map_or(sight.path.len(), |(at, _)| at)];
        let shown = entries.into_iter().filter(|(_, _, is_shown, _)| *is_shown);
        Self {
            navigation: shown.map(|(path, name, _, more)| (path, name, top == path || more.contains(&top))).collect(),
            viewer: viewer.name.as_deref().map(cut),
            outages: sight.outages,
            ..Self::bare(title)
        }
    }

    /// Begins a section. The heading may be empty.
    fn section(&mut self, heading: &str) -> &mut Self {
        self.sections.push(Section { heading: cut(heading), parts: Vec::new() });
        self
    }

    /// To the last section.
    fn add(&mut self, part: impl Html + 'a) -> &mut Self {
        if let Some(section) = self.sections.last_mut() {
            section.parts.push(Box::new(part));
        }
        self
    }

    /// A section, unless the table has no row.
    fn table(&mut self, heading: &str, table: Table) {
        if !table.is_empty() {
            self.section(heading).add(table);
        }
    }

    /// A section, unless there are none.
    fn findings(&mut self, heading: &str, findings: Vec<Finding>) {
        if !findings.is_empty() {
            self.section(heading).add(Findings(findings));
        }
    }

    fn finish(&self) -> Rendered {
        Ok((StatusCode::OK, self.render()?))
    }
}
