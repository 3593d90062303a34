//! Tables, YAML and JSON on standard output; remarks on standard error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use clap::builder::styling::{AnsiColor, Style};
use comfy_table::presets::NOTHING;
use serde::Serialize;
use valet_manifests::{Diagnostic, Findings, Severity};
pub use valet_manifests::{count, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Yaml,
    Json,
    Junit,
}

impl Format {
    /// Prints a report as data, or as `text` renders it.
    pub fn report<T: Serialize>(self, report: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        print(&match self {
            Self::Table | Self::Junit => text(report),
            Self::Yaml => yaml(report)?,
            Self::Json => json(report)?,
        })
    }

    /// Prints Kubernetes objects for `kubectl apply -f -`. They have no table form, so YAML stands in.
    pub fn manifests<T: Serialize>(self, objects: &[T]) -> Result<()> {
        print(&match (self, objects) {
            (Self::Json, [only]) => json(only)?,
            (Self::Json, _) => json(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects}))?,
            _ => objects.iter().map(yaml).collect::<Result<Vec<_>>>()?.join("---\n"),
        })
    }
}

pub fn yaml<T: Serialize>(value: &T) -> Result<String> {
    let write = |blocks| {
        // Folded lines are hard to search and to compare.
        let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, prefer_block_scalars: blocks };
        serde_saphyr::to_string_with_options(value, options).context("cannot write YAML")
    };
    // kubectl cannot read a block of text that begins with a tab.
    let text = write(true)?;
    if text.lines().any(|line| line.trim_start_matches(' ').starts_with('\t')) { write(false) } else { Ok(text) }
}

fn json<T: Serialize>(value: &T) -> Result<String> {
    Ok(serde_json::to_string_pretty(value).context("cannot write JSON")? + "\n")
}

/// A reader that has seen enough, like `head`, is no error and leaves the exit status as it would have been.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

pub fn remark(text: impl Display) {
    // With standard error gone there is nowhere left to complain.
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    remark(format_args!("{}: {}", paint(Tone::Caution, "warning"), printable(&text.to_string())));
}

/// A finding, on one line.
pub fn finding(finding: &Diagnostic) -> String {
    finding.line_with(match finding.severity {
        Severity::Error => paint(Tone::Bad, "error"),
        Severity::Warning => paint(Tone::Caution, "warning"),
    })
}

/// Shows the findings on standard error, and stops if there is an error among them.
pub fn require_no_error(findings: &Findings) -> Result<()> {
    findings.kept().into_iter().map(finding).chain(findings.omissions()).for_each(remark);
    match findings.errors() {
        0 => Ok(()),
        errors => bail!("the input has {}", count(errors, "error")),
    }
}

#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Caution,
    Bad,
    Heading,
}

impl From<valet_planner::Severity> for Tone {
    fn from(severity: valet_planner::Severity) -> Self {
        match severity {
            valet_planner::Severity::Critical => Self::Bad,
            valet_planner::Severity::Warning => Self::Caution,
            valet_planner::Severity::Info => Self::Heading,
        }
    }
}

pub fn paint(tone: Tone, text: impl Display) -> String {
    static COLOUR: LazyLock<bool> = LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
    let style = match tone {
        _ if !*COLOUR => Style::new(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Caution => AnsiColor::Yellow.on_default(),
        Tone::Bad => AnsiColor::Red.on_default(),
        Tone::Heading => Style::new().bold(),
    };
    format!("{style}{text}{style:#}")
}

/// Columns as kubectl sets them: no borders, three spaces between.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(NOTHING).set_header(header);
    table.add_rows(
        rows.into_iter().map(|row| row.map(|cell| if cell.is_empty() { "-".into() } else { printable(&cell) })),
    );
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    let lines = table.lines().enumerate().map(|(number, line)| match number {
        0 => paint(Tone::Heading, line.trim_end()) + "\n",
        _ => format!("{}\n", line.trim_end()),
    });
    lines.collect()
}

/// The first few of many names. JSON and YAML output always has them all.
pub fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 3;
    match names.len() {
        length if length <= SHOWN + 1 => names.join(", "),
        length => format!("{} and {} more", names[..SHOWN].join(", "), length - SHOWN),
    }
}
