//! The small things that pages are made of. Each escapes its text, and bounds its length.

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::Timestamp;
use serde::Deserialize;
use valet_planner::Severity;
use valet_planner::report::PodState;

use crate::links;

const MAX_TEXT: usize = 400;
pub const ROWS: usize = 100;

/// At most a few lines of anyone's text.
pub fn cut(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TEXT)];
    valet_manifests::printable(kept) + if kept.len() < text.len() { "…" } else { "" }
}

/// What an address may ask of a page. Each is empty where it does not narrow anything.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    pub q: String,
    pub state: String,
    pub namespace: String,
    pub pool: String,
    pub zone: String,
    page: Option<usize>,
    /// The page of a second list.
    splits: Option<usize>,
}

/// Plain text if it has no `href`.
#[derive(Clone, Template)]
#[template(
    ext = "html",
    source = r#"{% if let Some(href) = href %}<a href="{{ href }}">{{ text }}</a>{% else %}{{ text }}{% endif %}"#
)]
pub struct Link {
    pub href: Option<String>,
    pub text: String,
}

impl Link {
    pub fn new(href: String, text: &str) -> Self {
        Self { href: Some(href), text: cut(text) }
    }

    pub fn plain(text: &str) -> Self {
        Self { href: None, text: cut(text) }
    }

    pub fn named(self, text: &str) -> Self {
        Self { text: cut(text), ..self }
    }
}

/// Text with links in it.
#[derive(Clone, Default, Template)]
#[template(ext = "html", source = "{% for part in self.0 %}{{ part }}{% endfor %}")]
pub struct Sentence(pub Vec<Link>);

impl Sentence {
    /// The first few, with commas between.
    pub fn list(links: impl IntoIterator<Item = Link>) -> Self {
        const SHOWN: usize = 4;
        let mut links = links.into_iter();
        let shown = links.by_ref().take(SHOWN).flat_map(|link| [Link::plain(", "), link]).skip(1);
        let mut parts = Vec::from_iter(shown);
        parts
            .extend(Some(links.count()).filter(|more| *more > 0).map(|more| Link::plain(&format!(" and {more} more"))));
        Self(parts)
    }
}

impl From<Link> for Sentence {
    fn from(link: Link) -> Self {
        Self(vec![link])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Bad,
    Caution,
    Busy,
    Good,
    Plain,
}

impl Tone {
    /// `None` stands for "all is well".
    pub fn of(severity: Option<Severity>) -> Self {
        match severity {
            Some(Severity::Critical) => Self::Bad,
            Some(Severity::Warning) => Self::Caution,
            Some(Severity::Info) => Self::Busy,
            None => Self::Good,
        }
    }
}

/// A state in a word. Each tone has a sign as well as a colour.
#[derive(Clone, Template)]
#[template(ext = "html", source = r#"<span class="badge {{ "{:?}"|format(tone)|lower }}">{{ text }}</span>"#)]
pub struct Badge {
    pub tone: Tone,
    pub text: String,
}

impl Badge {
    pub fn new(tone: Tone, text: &str) -> Self {
        Self { tone, text: cut(text) }
    }

    pub fn of(finding: &valet_planner::Finding) -> Self {
        Self::new(Tone::of(Some(finding.severity)), &finding.reason)
    }

    /// For something that is in order unless it has a finding.
    pub fn of_state(finding: Option<&valet_planner::Finding>, otherwise: &str) -> Self {
        finding.map_or_else(|| Self::new(Tone::Good, otherwise), Self::of)
    }

    pub fn of_pod(state: PodState) -> Self {
        match state {
            PodState::Pending => Self::new(Tone::Bad, "Pending"),
            PodState::Misplaced => Self::new(Tone::Caution, "Misplaced"),
            PodState::NotJudged => Self::new(Tone::Plain, "Not judged"),
            PodState::Placed => Self::new(Tone::Good, "In place"),
        }
    }
}

/// How full something is by its scarcest resource.
#[derive(Clone, Template)]
#[template(
    ext = "html",
    source = r#"<span class="full"><span class="bar {{ self::fill(*percent) }}"></span><span>{{ percent }}% {{ resource }}</span></span>"#
)]
pub struct Bar {
    percent: u32,
    resource: String,
}

impl Bar {
    pub fn new(percent: u32, resource: Option<&str>) -> Self {
        Self { percent, resource: cut(resource.unwrap_or_default()) }
    }
}

/// The class for a share, in tenths. The content security policy allows no style attribute.
pub fn fill(percent: u32) -> String {
    format!("f{}", if percent == 0 { 0 } else { ((percent + 5) / 10).clamp(1, 10) })
}

/// The script shows it as an age.
#[derive(Clone, Copy, Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ "{:.0}"|format(self.0) }}">{{ self.0.strftime("%F %R UTC") }}</time>"#
)]
pub struct Time(pub Timestamp);

/// One page of a long list, with links to the pages beside it.
#[derive(Template)]
#[template(path = "parts/pager.html")]
pub struct Pager {
    first: usize,
    last: usize,
    total: usize,
    previous: Option<String>,
    next: Option<String>,
}

impl Pager {
    pub fn new(path: &str, filters: &Filters, total: usize) -> Self {
        Self::of_size(ROWS, path, filters, total)
    }

    pub fn of_size(size: usize, path: &str, filters: &Filters, total: usize) -> Self {
        Self::named(("page", filters.page), size, path, filters, total)
    }

    pub fn of_splits(path: &str, filters: &Filters, total: usize) -> Self {
        Self::named(("splits", filters.splits), ROWS, path, filters, total)
    }

    fn named((name, page): (&str, Option<usize>), size: usize, path: &str, filters: &Filters, total: usize) -> Self {
        let pages = total.div_ceil(size).max(1);
        let page = page.unwrap_or(1).clamp(1, pages);
        let Filters { q, state, namespace, pool, zone, .. } = filters;
        let href = |page: usize| {
            let parameters = [
                ("q", &**q),
                ("state", state),
                ("namespace", namespace),
                ("pool", pool),
                ("zone", zone),
                (name, &page.to_string()),
            ];
            links::with_query(path, &parameters)
        };
        let (previous, next) = ((page > 1).then(|| href(page - 1)), (page < pages).then(|| href(page + 1)));
        Self { first: (page - 1) * size, last: total.min(page * size), total, previous, next }
    }

    pub fn of<'a, T>(&self, all: &'a [T]) -> &'a [T] {
        &all[self.first..self.last]
    }
}

/// The cells of a table.
#[derive(Template)]
#[template(path = "parts/cell.html")]
pub enum Cell {
    Words(Sentence),
    Lines(Vec<Sentence>),
    Number(u64),
    Amount(f64),
    Badges(Vec<Badge>),
    Time(Option<Time>),
}

impl From<Link> for Cell {
    fn from(link: Link) -> Self {
        Self::Words(link.into())
    }
}

impl From<Badge> for Cell {
    fn from(badge: Badge) -> Self {
        Self::Badges(vec![badge])
    }
}

impl From<usize> for Cell {
    fn from(number: usize) -> Self {
        Self::Number(number as u64)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Link::plain(text).into()
    }
}

/// On a narrow screen each row becomes a card.
#[derive(Template)]
#[template(path = "parts/table.html")]
pub struct Table {
    header: Vec<&'static str>,
    rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new<const N: usize>(header: [&'static str; N], rows: impl IntoIterator<Item = [Cell; N]>) -> Self {
        Self { header: header.into(), rows: rows.into_iter().take(ROWS).map(Vec::from).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn is_numeric(&self, &column: &usize) -> bool {
        matches!(self.rows.first().map(|row| &row[column]), Some(Cell::Number(_) | Cell::Amount(_)))
    }
}

/// Names with their values.
#[derive(Default, Template)]
#[template(
    ext = "html",
    source = r#"<dl class="facts">{% for (name, value) in self.0 %}<div><dt>{{ name }}</dt><dd>{{ value }}</dd></div>{% endfor %}</dl>"#
)]
pub struct Facts(pub Vec<(&'static str, Cell)>);

impl Facts {
    pub fn add(&mut self, name: &'static str, value: impl Into<Cell>) {
        self.0.push((name, value.into()));
    }
}

/// Something that a reader should know first.
#[derive(Template)]
#[template(path = "parts/finding.html")]
pub struct Finding {
    pub badge: Badge,
    pub subject: Option<Sentence>,
    pub lines: Vec<Sentence>,
    pub until: Option<Time>,
    pub next: Option<Sentence>,
}

impl Finding {
    pub fn new(badge: Badge, lines: Vec<Sentence>) -> Self {
        Self { badge, subject: None, lines, until: None, next: None }
    }

    pub fn plain(tone: Tone, label: &str, text: &str) -> Self {
        Self::new(Badge::new(tone, label), vec![Link::plain(text).into()])
    }

    pub fn about(self, subject: impl Into<Sentence>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }
}

impl HtmlSafe for Link {}
impl HtmlSafe for Sentence {}
impl HtmlSafe for Badge {}
impl HtmlSafe for Bar {}
impl HtmlSafe for Time {}
impl HtmlSafe for Pager {}
impl HtmlSafe for Cell {}
impl HtmlSafe for Table {}
impl HtmlSafe for Facts {}
impl HtmlSafe for Finding {}
