//! `drift`

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use crate::drifted::{self, WorkloadEntry};
use crate::exit_status::ExitStatus;
use crate::load;
use crate::options::Global;
use crate::output::{Tone, count, paint};

#[derive(Args)]
#[command(after_help = "Without -n, every namespace is searched.

Examples:
  valetctl drift
  valetctl drift --enforce -n default -o json")]
pub struct Drift {
    /// Judge as if audited rules had action: Apply, and audited pools access: Exclusive
    #[arg(long)]
    enforce: bool,
}

#[derive(Serialize)]
struct Report {
    /// The pods that were looked at: all that have not finished.
    checked: usize,
    misplaced: Vec<WorkloadEntry>,
    held: Vec<WorkloadEntry>,
    pending: Vec<WorkloadEntry>,
    idle: Vec<WorkloadEntry>,
}

impl Drift {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let (cluster, namespace) = (global.connect().await?, global.namespace.as_deref());
        let mut state = load::rules(&cluster, namespace).await?;
        if self.enforce {
            state.catalog.enforce();
        }
        load::rest(&cluster, namespace, &mut state).await?;
        let found = load::drift(&state, namespace);
        let has_findings = !found.misplaced.is_empty() || !found.held.is_empty() || found.has_dead_end();
        let stranded = found.stranded();
        let [misplaced, held, pending, idle] = [found.misplaced, found.held, found.pending, found.idle]
            .map(|workloads| drifted::entries(global, workloads));
        let report = Report { checked: found.checked, misplaced, held, pending, idle };
        global.output.report(&report, |report| render(report, &stranded, has_findings))?;
        Ok(ExitStatus::findings_if(has_findings))
    }
}

fn render(Report { checked, misplaced, held, pending, idle }: &Report, stranded: &str, has_findings: bool) -> String {
    let summary = format!(
        "{}: {} misplaced, {} held by an outdated rule{stranded}",
        count(*checked, "pod"),
        drifted::pods_in(misplaced),
        drifted::pods_in(held),
    );
    let summary = paint(if has_findings { Tone::Bad } else { Tone::Good }, summary);
    [misplaced, held, pending, idle].map(|workloads| drifted::render(workloads)).concat() + &summary + "\n"
}
