//! `lint`

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use valet_planner::catalog::Catalog;
use valet_planner::validation::POLICY_KIND;

use crate::exit_status::ExitStatus;
use crate::options::{Files, Global};
use crate::output::{self, Format, Tone, count, paint};
use valet_manifests::overlay;
use valet_manifests::{Diagnostic, Input};

#[derive(Args)]
#[command(after_help = "Examples:
  valetctl lint -f examples/
  helm template my-rules/ | valetctl lint --strict -f -
  kubectl get valet -A -o yaml | valetctl lint -f -")]
pub struct Lint {
    #[command(flatten)]
    files: Files,
    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    files: usize,
    /// Groups, rules and policies; other kinds are not judged.
    checked: usize,
    #[serde(skip)]
    policies: usize,
    errors: usize,
    warnings: usize,
    findings: Vec<&'a Diagnostic>,
}

impl Lint {
    pub fn run(self, global: &Global) -> Result<ExitStatus> {
        let input = Input::read(&self.files.filename)?;
        let (checked, findings) =
            overlay::groups_and_rules(&mut Catalog::default(), &input, global.offline_namespace());
        let errors = findings.errors();
        let policies = input.objects().filter(|object| object.kind == POLICY_KIND).count();
        let report = Report {
            files: input.files.len(),
            checked: checked.len() + policies,
            policies,
            errors,
            warnings: findings.warnings(),
            findings: findings.kept(),
        };
        global.output.report(&report, |report| render(report, findings.omissions()))?;
        if global.output != Format::Table {
            findings.omissions().for_each(output::remark);
        }
        Ok(ExitStatus::findings_if(errors > 0 || self.strict && report.warnings > 0))
    }
}

fn render(report: &Report, omissions: impl Iterator<Item = String>) -> String {
    let mut lines: Vec<_> = report.findings.iter().copied().map(output::finding).chain(omissions).collect();
    let others = report.checked - report.policies;
    let rules = format!("{others} {}", if others == 1 { "group or rule" } else { "groups and rules" });
    let policies = format!("{} {}", report.policies, if report.policies == 1 { "policy" } else { "policies" });
    let subject = match (others, report.policies) {
        (_, 0) => rules,
        (0, _) => policies,
        _ => format!("{rules}, and {policies},"),
    };
    let summary = format!(
        "{subject} in {}: {}, {}",
        count(report.files, "file"),
        count(report.errors, "error"),
        count(report.warnings, "warning"),
    );
    lines.push(paint(if report.errors == 0 { Tone::Good } else { Tone::Bad }, summary));
    lines.join("\n") + "\n"
}
