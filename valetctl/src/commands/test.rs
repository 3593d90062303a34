//! `test`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use askama::Template;
use clap::{Args, ValueHint};
use serde::Serialize;

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::{self, Format, Tone, count, paint, printable};
use crate::placement_test::{CaseResult, Failure, PlacementTest};
use valet_manifests::Input;

#[derive(Args)]
#[command(after_help = "Examples:
  valetctl test examples/
  valetctl test tests/ -o junit > report.xml")]
pub struct Test {
    /// Files with PlacementTests, or folders to search for *.test.yaml
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
}

#[derive(Serialize, Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="{{ cases.len() }}" failures="{{ failed }}">
{%- for suite in self.by_file() %}
  <testsuite name="{{ self::in_xml(suite[0].file) }}" tests="{{ suite.len() }}" failures="{{ self::failed_among(suite) }}">
  {%- for case in suite %}
    {%- let file = self::in_xml(case.file) %}
    <testcase name="{{ self::in_xml(case.name) }}" classname="{{ file }}" file="{{ file }}" line="{{ case.line }}">
    {%- if let Some(first) = case.failures.first() %}
      <failure message="expected: {{ self::in_xml(first.expected) }}">
      {%- for line in self::failure_lines(case) %}{{ self::in_xml(line) }}
{% endfor %}</failure>
    {% endif -%}
    </testcase>
  {%- endfor %}
  </testsuite>
{%- endfor %}
</testsuites>
"#
)]
struct Report {
    passed: usize,
    failed: usize,
    cases: Vec<CaseResult>,
}

impl Test {
    pub fn run(self, global: &Global) -> Result<ExitStatus> {
        let input = Input::read_tests(&self.paths)?;
        let (mut tests, mut faults) = (Vec::new(), input.diagnostics.clone());
        for object in input.objects() {
            match PlacementTest::new(object) {
                Ok(test) => tests.push(test),
                Err(found) => faults.extend(found),
            }
        }
        output::require_no_error(&faults)?;
        ensure!(!tests.is_empty(), "the input has no PlacementTest");
        let mut cases = Vec::new();
        for test in tests {
            cases.extend(test.run(global.offline_namespace())?);
        }
        let failed = failed_among(&cases);
        let report = Report { passed: cases.len() - failed, failed, cases };
        let text = if global.output == Format::Junit { report.render()? } else { report.text() };
        global.output.report(&report, |_| text)?;
        Ok(ExitStatus::findings_if(failed > 0))
    }
}

impl Report {
    fn by_file(&self) -> impl Iterator<Item = &[CaseResult]> {
        self.cases.chunk_by(|a, b| a.file == b.file)
    }

    fn text(&self) -> String {
        let failures = self.cases.iter().flat_map(failure_lines).map(|line| printable(&line) + "\n");
        let Self { passed, failed, cases } = self;
        let (cases, files) = (count(cases.len(), "case"), count(self.by_file().count(), "file"));
        let summary = format!("{cases} in {files}: {passed} passed, {failed} failed");
        failures.collect::<String>() + &paint(if *failed == 0 { Tone::Good } else { Tone::Bad }, summary) + "\n"
    }
}

fn failed_among(cases: &[CaseResult]) -> usize {
    cases.iter().filter(|case| !case.failures.is_empty()).count()
}

fn failure_lines(CaseResult { file, name, failures, .. }: &CaseResult) -> Vec<String> {
    let lines = |Failure { line, workload, expected, got }: &Failure| {
        [
            format!("{file}:{line}: failed: {name} ({workload})"),
            format!("  expected: {expected}"),
            format!("  got:      {got}"),
        ]
    };
    failures.iter().flat_map(lines).collect()
}

/// XML has no way to write a control character, nor these two.
fn in_xml(text: &str) -> String {
    printable(text).replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}
