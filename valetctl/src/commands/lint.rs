//! `lint`

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use valet_planner::catalog::Catalog;

use crate::exit_status::ExitStatus;
use crate::input::{Diagnostic, Input};
use crate::options::{Files, Global};
use crate::output::{Tone, count, paint};
use crate::overlay;

#[derive(Args)]
#[command(after_help = "Examples:
  valetctl lint -f examples/
  kubectl get valet -A -o yaml | valetctl lint -f -")]
pub struct Lint {
    #[command(flatten)]
    files: Files,
}

#[derive(Serialize)]
struct Report {
    files: usize,
    /// Groups and rules; other kinds are not judged.
    checked: usize,
    errors: usize,
    warnings: usize,
    findings: Vec<Diagnostic>,
}

impl Lint {
    pub fn run(self, global: &Global) -> Result<ExitStatus> {
        let input = Input::read(&self.files.filename)?;
        let (checked, findings) =
            overlay::groups_and_rules(&mut Catalog::default(), &input, global.offline_namespace());
        let errors = findings.iter().filter(|finding| finding.is_error()).count();
        let report = Report {
            files: input.files.len(),
            checked: checked.len(),
            errors,
            warnings: findings.len() - errors,
            findings,
        };
        global.output.report(&report, render)?;
        Ok(ExitStatus::findings_if(errors > 0))
    }
}

fn render(report: &Report) -> String {
    let mut lines: Vec<_> = report.findings.iter().map(Diagnostic::to_string).collect();
    let subject = if report.checked == 1 { "group or rule" } else { "groups and rules" };
    let summary = format!(
        "{} {subject} in {}: {}, {}",
        report.checked,
        count(report.files, "file"),
        count(report.errors, "error"),
        count(report.warnings, "warning"),
    );
    lines.push(paint(if report.errors == 0 { Tone::Good } else { Tone::Bad }, summary));
    lines.join("\n") + "\n"
}
