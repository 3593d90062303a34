//! `rule create`

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use valet_api::Labels;
use valet_planner::catalog::{RuleId, Source};
use valet_planner::k8s::{PREFERRED, REQUIRED};

use super::create;
use crate::exit_status::ExitStatus;
use crate::options::Global;

const WEIGHT: u8 = 100;

#[derive(Args)]
#[command(after_help = "With -n the rule is a PodAssignmentRule of that namespace, else a ClusterPodAssignmentRule.

Examples:
  # Batch pods must run in the pool jobs of the group work, and tolerate its taint
  valetctl rule create batch require -t workload=batch -A work/jobs

  # Caches in this namespace prefer fast disks
  valetctl rule create cache prefer -n default -t app=cache -a disk=ssd,nvme

  # No two database pods in one zone
  valetctl rule create db deny-others -t app=db -F topology.kubernetes.io/zone")]
pub struct RuleCreate {
    /// The rule's name
    name: String,
    /// What the rule asks of the scheduler
    kind: Kind,
    /// Only pods with these labels
    #[arg(short, long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = create::label)]
    target_labels: Vec<(String, String)>,
    /// For nodes: the labels that a node must have
    #[arg(short = 'S', long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = create::label)]
    node_selector: Vec<(String, String)>,
    /// For prefer and require: nodes whose label has one of these values, or with KEY alone any value
    #[arg(short = 'a', long, value_name = "KEY=V1,V2")]
    node_affinity: Vec<String>,
    /// For prefer and require: these pools, or with GROUP alone any of the group's. Their taint is tolerated
    #[arg(short = 'A', long, value_name = "GROUP[/A,B]")]
    assignment: Vec<String>,
    /// For the -others kinds: the node label that says what is near [default: kubernetes.io/hostname]
    #[arg(short = 'F', long, alias = "topology-key", value_name = "KEY")]
    fault_key: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    /// Rather on the nodes of -A or -a
    Prefer,
    /// Only on the nodes of -A or -a
    Require,
    /// Only on nodes with the labels of -S
    Nodes,
    /// Rather near pods with the labels of -t
    PreferOthers,
    /// Only near such pods
    RequireOthers,
    /// Rather not near such pods
    AvoidOthers,
    /// Never near such pods
    DenyOthers,
}

impl RuleCreate {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        self.refuse_unused_flags()?;
        let targets = create::labels("-t", self.target_labels.clone())?;
        let scheduling = match self.kind {
            Kind::Prefer | Kind::Require => self.toward_nodes()?,
            Kind::Nodes if self.node_selector.is_empty() => bail!("the kind nodes needs -S KEY=VALUE"),
            Kind::Nodes => json!({"nodeSelector": create::labels("-S", self.node_selector)?}),
            Kind::PreferOthers => self.toward_pods("podAffinity", PREFERRED, &targets)?,
            Kind::RequireOthers => self.toward_pods("podAffinity", REQUIRED, &targets)?,
            Kind::AvoidOthers => self.toward_pods("podAntiAffinity", PREFERRED, &targets)?,
            Kind::DenyOthers => self.toward_pods("podAntiAffinity", REQUIRED, &targets)?,
        };
        let mut spec = json!({"scheduling": scheduling});
        if !targets.is_empty() {
            spec["targetLabels"] = json!(targets);
        }
        let id = Source::Rule(RuleId::new(global.namespace.as_deref(), &self.name));
        create::submit(global, &id, spec).await
    }

    /// A flag that is dropped in silence leaves a rule that does less than its author believes.
    fn refuse_unused_flags(&self) -> Result<()> {
        let by_affinity = matches!(self.kind, Kind::Prefer | Kind::Require);
        let by_selector = self.kind == Kind::Nodes;
        ensure!(by_affinity || self.assignment.is_empty(), "-A goes only with the kinds prefer and require");
        ensure!(by_affinity || self.node_affinity.is_empty(), "-a goes only with the kinds prefer and require");
        ensure!(by_selector || self.node_selector.is_empty(), "-S goes only with the kind nodes");
        ensure!(!(by_affinity || by_selector) || self.fault_key.is_none(), "-F goes only with the -others kinds");
        Ok(())
    }

    fn toward_nodes(&self) -> Result<Value> {
        ensure!(
            !self.assignment.is_empty() || !self.node_affinity.is_empty(),
            "the kinds prefer and require need -A GROUP[/A,B] or -a KEY=V1,V2"
        );
        let prefers = self.kind == Kind::Prefer;
        let mut scheduling = json!({});
        if !self.assignment.is_empty() {
            scheduling["pools"] = self.assignment.iter().map(|text| pool(text, prefers)).collect();
        }
        if !self.node_affinity.is_empty() {
            let term =
                json!({"matchExpressions": self.node_affinity.iter().map(|it| expression(it)).collect::<Value>()});
            scheduling["affinity"]["nodeAffinity"] = if prefers {
                json!({PREFERRED: [{"weight": WEIGHT, "preference": term}]})
            } else {
                json!({REQUIRED: {"nodeSelectorTerms": [term]}})
            };
        }
        Ok(scheduling)
    }

    fn toward_pods(&self, side: &str, strength: &str, targets: &Labels) -> Result<Value> {
        ensure!(!targets.is_empty(), "the -others kinds need -t KEY=VALUE, to say which pods are meant");
        let key = self.fault_key.as_deref().unwrap_or("kubernetes.io/hostname");
        let mut term = json!({"labelSelector": {"matchLabels": targets}, "topologyKey": key});
        if strength == PREFERRED {
            term = json!({"weight": WEIGHT, "podAffinityTerm": term});
        }
        Ok(json!({"affinity": {side: {strength: [term]}}}))
    }
}

fn pool(text: &str, prefers: bool) -> Value {
    let mut pool = match text.split_once('/') {
        Some((group, assignments)) => json!({"group": group, "assignments": list(assignments)}),
        None => json!({"group": text}),
    };
    pool["placement"] = if prefers { "Prefer" } else { "Require" }.into();
    if prefers {
        pool["weight"] = WEIGHT.into();
    }
    pool
}

fn expression(text: &str) -> Value {
    match text.split_once('=') {
        Some((key, values)) => json!({"key": key, "operator": "In", "values": list(values)}),
        None => json!({"key": text, "operator": "Exists"}),
    }
}

fn list(text: &str) -> Value {
    text.split(',').map(str::trim).collect()
}
