//! `simulate`

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::{ArgGroup, Args, ValueHint};
use serde::Serialize;
use valet_manifests::{Input, what_if};
use valet_planner::scenario::{NodeQuery, Outcome, Question, Simulator, tally};

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::{Tone, paint, printable, table};
use crate::{load, output};

/// Of each list. JSON and YAML have them all.
const MOST_LINES: usize = 20;

#[derive(Args)]
#[command(group = ArgGroup::new("question").required(true).multiple(true))]
#[command(
    after_help = "Nothing is written, and no autoscaler is assumed. The status is 1 if a pod would be left without a node \
or lost, or if a drain would not end.

Examples:
  valetctl simulate --lose-each topology.kubernetes.io/zone
  valetctl simulate --drain node/n3
  valetctl simulate --scale deployment/web=max"
)]
pub struct Simulate {
    /// Nodes that fail: a label selector, or node/NAME
    #[arg(long, group = "question", value_name = "NODES")]
    lose: Vec<NodeQuery>,
    /// Lose the nodes of each value of this label in turn
    #[arg(long, group = "question", value_name = "KEY")]
    lose_each: Vec<String>,
    /// As --lose, and what would block the drain or dip
    #[arg(long, group = "question", value_name = "NODES")]
    drain: Vec<NodeQuery>,
    /// A workload's replicas: a number, or max for as many as fit
    #[arg(long, group = "question", value_name = "KIND/NAME=REPLICAS")]
    scale: Vec<String>,
    /// Rules, groups, workloads and Nodes to add: files, folders, or - for standard input
    #[arg(short, long, group = "question", num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    scenarios: Vec<Outcome>,
}

impl Simulate {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let input = (!self.filename.is_empty()).then(|| Input::read(&self.filename)).transpose()?;
        let cluster = global.connect().await?;
        let namespace = global.namespace.as_deref().unwrap_or(cluster.namespace());
        let scale = |text: &String| what_if::scale(text, namespace).map_err(|error| anyhow!("--scale {text}: {error}"));
        let scale = self.scale.iter().map(scale).collect::<Result<_>>()?;
        let Self { lose, lose_each, drain, .. } = self;
        let mut question = Question { lose, lose_each, drain, scale, workloads: Vec::new() };

        let mut today = load::rules(&cluster, None).await?;
        load::rest(&cluster, None, &mut today).await?;
        if let Some(missing) = today.lacks_for_moves() {
            bail!("you lack the right to list {missing}; the ClusterRole valet-reader has it");
        }
        let mut changed = today.clone();
        if let Some(input) = &input {
            let findings = what_if::add_files(&mut changed, &mut question, input, namespace);
            output::require_no_error(&findings.map_err(anyhow::Error::msg)?)?;
        }
        let policies = load::policies(&cluster).await?;
        let policies = Vec::from_iter(&policies);
        let simulator =
            Simulator::new(load::view(&today), &changed, &policies, &question).map_err(anyhow::Error::msg)?;
        let report = Report { scenarios: simulator.scenarios.iter().map(|it| simulator.run(it).0).collect() };
        global.output.report(&report, render)?;
        Ok(ExitStatus::findings_if(report.scenarios.iter().any(Outcome::needs_attention)))
    }
}

fn render(Report { scenarios }: &Report) -> String {
    if let [only] = &scenarios[..] {
        return verdict(only) + &details(only);
    }
    let (failed, others): (Vec<_>, Vec<_>) = scenarios.iter().partition(|it| it.needs_attention());
    let headline = paint(if failed.is_empty() { Tone::Good } else { Tone::Bad }, tally(scenarios.iter()));
    let blocks = failed.iter().take(MOST_LINES).map(|it| format!("{}{}\n", verdict(it), details(it)));
    let rest = failed.iter().skip(MOST_LINES).chain(&others).map(|it| verdict(it));
    format!("{headline}\n\n{}", String::from_iter(blocks.chain(rest))).trim_end().to_owned() + "\n"
}

fn verdict(outcome: &Outcome) -> String {
    let tone = outcome.severity().map_or(Tone::Good, Tone::from);
    format!("{}: {} ({})\n", printable(&outcome.name), paint(tone, outcome.verdict()), outcome.summary())
}

fn details(outcome: &Outcome) -> String {
    let mut text = String::new();
    if !outcome.workloads.is_empty() {
        let rows = outcome.workloads.iter().take(MOST_LINES).flat_map(|it| {
            let (placed, why) = (format!("{}/{}", it.placed, it.replicas), it.cause.clone().unwrap_or_default());
            let next = it.next.iter().map(|next| [" ".into(), " ".into(), " ".into(), format!("next: {next}")]);
            [[it.workload.namespace.clone(), it.workload.to_string(), placed, why]].into_iter().chain(next)
        });
        text +=
            &format!("\n{}{}", table(["NAMESPACE", "WORKLOAD", "PLACED", "WHY"], rows), more(outcome.workloads.len()));
    }
    let shortages =
        outcome.shortages.iter().map(|it| format!("{} {}\n", paint(Tone::Bad, "Lacking:"), printable(&it.to_string())));
    let moves = outcome.moves.iter().map(|it| format!("Pools: {}\n", printable(&it.to_string())));
    let findings = outcome.findings.iter().map(|it| {
        let (label, workload) = (paint(it.finding.severity.into(), format!("{}:", it.finding.reason)), &it.workload);
        let words = format!("{workload} in {}: {}", workload.namespace, it.finding.message);
        format!("{label} {}\n  next: {}\n", printable(&words), it.finding.next)
    });
    for lines in [Vec::from_iter(shortages), findings.collect(), moves.collect()].iter().filter(|it| !it.is_empty()) {
        text += &format!("\n{}{}", lines[..lines.len().min(MOST_LINES)].concat(), more(lines.len()));
    }
    text
}

fn more(all: usize) -> String {
    if all > MOST_LINES { format!("and {} more\n", all - MOST_LINES) } else { String::new() }
}
