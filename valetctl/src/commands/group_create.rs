//! `group create`

use anyhow::{Result, bail};
use clap::Args;
use serde_json::{Value, json};
use valet_planner::catalog::Source;

use super::create;
use crate::exit_status::ExitStatus;
use crate::options::Global;

#[derive(Args)]
#[command(after_help = "Examples:
  # One tainted node for jobs, a tenth of the nodes for web, the others in rest
  valetctl group create work jobs:1:LabelAndTaint web:10% rest:DEFAULT

  # Print a group of the SSD nodes, and create nothing
  valetctl group create disks -t disk=ssd fast:2 --dry-run")]
pub struct GroupCreate {
    /// The group's name
    name: String,
    /// NAME:SIZE[:MODE], highest priority first. SIZE is a number of nodes, a percentage, or DEFAULT for all
    /// that are left. MODE is LabelOnly (the default) or LabelAndTaint
    #[arg(required = true, value_name = "POOL", value_parser = assignment)]
    assignments: Vec<Assignment>,
    /// Only nodes with these labels
    #[arg(short, long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = create::label)]
    target_labels: Vec<(String, String)>,
}

#[derive(Clone)]
struct Assignment {
    is_default: bool,
    fields: Value,
}

fn assignment(text: &str) -> Result<Assignment, String> {
    let mut parts = text.splitn(3, ':');
    let mut fields = json!({"name": parts.next()});
    let size = parts.next().unwrap_or("DEFAULT");
    let is_default = size == "DEFAULT";
    if !is_default {
        let (field, digits) = size.strip_suffix('%').map_or(("numDesired", size), |digits| ("percentDesired", digits));
        let number = digits.parse::<u32>();
        fields[field] = number.map_err(|_| format!("{size:?} is no size; write 3, 25% or DEFAULT"))?.into();
    }
    if let Some(mode) = parts.next() {
        fields["mode"] = mode.into();
    }
    Ok(Assignment { is_default, fields })
}

impl GroupCreate {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let mut spec = json!({});
        if !self.target_labels.is_empty() {
            spec["targetLabels"] = json!(create::labels("-t", self.target_labels)?);
        }
        let (defaults, sized): (Vec<_>, Vec<_>) = self.assignments.into_iter().partition(|it| it.is_default);
        if !sized.is_empty() {
            spec["assignments"] = sized.into_iter().map(|assignment| assignment.fields).collect();
        }
        match &defaults[..] {
            [] => {}
            [default] => spec["defaultAssignment"] = default.fields.clone(),
            [one, other, ..] => {
                bail!("{} and {} are both DEFAULT; give one a size", one.fields["name"], other.fields["name"])
            }
        }
        create::submit(global, &Source::Group(self.name.into()), spec).await
    }
}
