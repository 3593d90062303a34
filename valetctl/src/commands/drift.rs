//! `drift`

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use valet_client::{Query, Resource};
use valet_planner::diagnose::{Site, Stage};

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::{Tone, count, paint};
use crate::owners::Owners;
use crate::setting::Setting;
use crate::strays::{self, Flock, Strays};

#[derive(Serialize)]
struct Report {
    /// The pods that were looked at: all that have not finished.
    checked: usize,
    misplaced: Vec<Flock>,
    held: Vec<Flock>,
}

pub async fn run(global: &Global) -> Result<ExitStatus> {
    let (cluster, namespace) = (global.connect().await?, global.namespace.as_deref());
    let book = Setting::fetch(&cluster, namespace).await?.rulebook();
    let sites: Vec<Site> = cluster.list(Query::all(Resource::NODES)).await?;
    let by_name: HashMap<_, _> = sites.iter().map(|site| (site.name.as_str(), site)).collect();
    let owners = Owners::fetch(&cluster, namespace).await?;

    let (mut checked, mut misplaced, mut held) = (0, Strays::default(), Strays::default());
    let judge = |pod: Value| {
        let stored = owners.stored(&pod);
        match stored.stage() {
            Stage::Running(node) => {
                let reasons = by_name.get(node).map(|site| book.misplaced(&stored, site));
                misplaced.add(&owners, &pod, Some(node), reasons.unwrap_or_default());
            }
            Stage::Unscheduled => held.add(&owners, &pod, None, book.held(&stored, &sites)),
            Stage::Over => return,
        }
        checked += 1;
    };
    cluster.each(Query::within(Resource::PODS, namespace), judge).await?;

    let report = Report { checked, misplaced: misplaced.into_flocks(global), held: held.into_flocks(global) };
    global.output.report(&report, render)?;
    Ok(ExitStatus::findings_if(!report.misplaced.is_empty() || !report.held.is_empty()))
}

fn render(report: &Report) -> String {
    let (misplaced, held) = (strays::pods_in(&report.misplaced), strays::pods_in(&report.held));
    let summary = format!("{}: {misplaced} misplaced, {held} held by an outdated rule", count(report.checked, "pod"));
    let summary = paint(if misplaced + held == 0 { Tone::Good } else { Tone::Bad }, summary);
    format!("{}{}{summary}\n", strays::render(&report.misplaced), strays::render(&report.held))
}
