//! `drift`

use anyhow::Result;
use serde::Serialize;
use valet_planner::report;

use crate::drifted::{self, WorkloadEntry};
use crate::exit_status::ExitStatus;
use crate::load;
use crate::options::Global;
use crate::output::{Tone, count, paint};

#[derive(Serialize)]
struct Report {
    /// The pods that were looked at: all that have not finished.
    checked: usize,
    misplaced: Vec<WorkloadEntry>,
    held: Vec<WorkloadEntry>,
}

pub async fn run(global: &Global) -> Result<ExitStatus> {
    let (cluster, namespace) = (global.connect().await?, global.namespace.as_deref());
    let mut state = load::rules(&cluster, namespace).await?;
    load::nodes_and_owners(&cluster, namespace, &mut state).await?;
    let found = report::drift(state.view(), &cluster.pods(namespace).await?);

    let [misplaced, held] = [found.misplaced, found.held].map(|workloads| drifted::entries(global, workloads));
    let report = Report { checked: found.checked, misplaced, held };
    global.output.report(&report, render)?;
    Ok(ExitStatus::findings_if(!report.misplaced.is_empty() || !report.held.is_empty()))
}

fn render(report: &Report) -> String {
    let (misplaced, held) = (drifted::pods_in(&report.misplaced), drifted::pods_in(&report.held));
    let summary = format!("{}: {misplaced} misplaced, {held} held by an outdated rule", count(report.checked, "pod"));
    let summary = paint(if misplaced + held == 0 { Tone::Good } else { Tone::Bad }, summary);
    format!("{}{}{summary}\n", drifted::render(&report.misplaced), drifted::render(&report.held))
}
