//! `explain`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args, ValueHint};
use serde::Serialize;
use valet_client::Resource;
use valet_planner::k8s::{Phase, Pod};
use valet_planner::report::{self, Explanation, PodSplit, RuleHistory, RuleState};

use crate::exit_status::ExitStatus;
use crate::input::Input;
use crate::options::Global;
use crate::output::{Tone, count, paint, printable, some_of, table};
use crate::workloads::WorkloadManifest;
use crate::{advice, load, overlay};

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true))]
#[command(after_help = "The status is 1 if the pod is misplaced, cannot be scheduled, or would be refused.

Examples:
  valetctl explain web-0 -n shop
  kubectl create deployment web --image=nginx --dry-run=client -o yaml | valetctl explain -f -")]
pub struct Explain {
    /// A pod in the cluster: NAME or pod/NAME
    #[arg(group = "subject")]
    pod: Option<String>,
    /// Pods and workloads that are yet to be created; rules among them count as if applied
    #[arg(short, long, group = "subject", num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    filename: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    nodes: usize,
    pods: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    namespace: String,
    /// Running, Pending, Finished, or New for a manifest.
    state: &'static str,
    restart: Option<String>,
    #[serde(flatten)]
    explanation: Explanation,
}

impl Explain {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let report = match &self.pod {
            Some(name) => {
                stored(global, name.strip_prefix("pod/").or(name.strip_prefix("pods/")).unwrap_or(name)).await?
            }
            None => manifests(global, &Input::read(&self.filename)?).await?,
        };
        let render_all =
            |report: &Report| report.pods.iter().map(|pod| render(pod, report.nodes)).collect::<Vec<_>>().join("\n");
        global.output.report(&report, render_all)?;
        Ok(ExitStatus::findings_if(report.pods.iter().any(|pod| pod.explanation.needs_attention())))
    }
}

async fn stored(global: &Global, name: &str) -> Result<Report> {
    ensure!(
        !name.is_empty() && !name.contains('/'),
        "{name:?} is not a pod's name; give the namespace with -n, and a workload with -f"
    );
    let cluster = global.connect().await?;
    let namespace = global.namespace.as_deref().unwrap_or(cluster.namespace());
    let pod: Option<Pod> = cluster.get(Resource::PODS, Some(namespace), name).await?;
    let pod = pod.with_context(|| format!("there is no pod {name} in the namespace {namespace}"))?;
    let mut state = load::rules(&cluster, Some(namespace)).await?;
    (state.nodes, state.owners) = (cluster.nodes().await?, cluster.owner_of(&pod).await?);

    let mut explanation = report::explain(state.view(), &pod);
    let mut restart = None;
    // Its subset, and what is safe, depend on the workload's other pods.
    if explanation.has_split || explanation.needs_restart() {
        let all = load::population(&cluster, Some(namespace), &mut state).await?;
        explanation.split = all.with_view(&state, |view| report::split_of(view, &pod));
        if explanation.needs_restart() {
            let found = load::drift(&all, Some(namespace), &state);
            let own = found.misplaced.iter().chain(&found.held).find(|it| it.pods.iter().any(|it| it.uid == pod.uid));
            restart = own.map(|own| advice::line(global, &own.restart, &own.workload, &[name]));
        }
    }
    let entry = Entry {
        name: format!("pod/{name}"),
        namespace: namespace.into(),
        state: match pod.phase {
            Phase::Bound => "Running",
            Phase::Unscheduled => "Pending",
            Phase::Terminating | Phase::Finished => "Finished",
        },
        restart,
        explanation,
    };
    Ok(Report { nodes: state.nodes.len(), pods: vec![entry] })
}

async fn manifests(global: &Global, input: &Input) -> Result<Report> {
    let cluster = global.connect().await?;
    let namespace = global.namespace.as_deref().unwrap_or(cluster.namespace());
    let (workloads, faults) = WorkloadManifest::all(input.objects(), namespace, false);
    // Within one namespace, the rights to that one are enough.
    let only = workloads
        .first()
        .map(|first| first.namespace)
        .filter(|&first| workloads.iter().all(|it| it.namespace == first));
    let mut state = load::rules(&cluster, only).await?;
    let given = overlay::everything(&mut state, input, namespace);
    overlay::require_no_error(&faults.into_iter().collect())?;
    given?;
    ensure!(!workloads.is_empty(), "the input has no pod or workload");
    state.nodes = cluster.nodes().await?;
    let pods = workloads.iter().map(|workload| Entry {
        name: workload.title(),
        namespace: workload.namespace.into(),
        state: "New",
        restart: None,
        explanation: report::foresee(state.view(), &workload.pod),
    });
    Ok(Report { nodes: state.nodes.len(), pods: pods.collect() })
}

fn render(entry: &Entry, nodes: usize) -> String {
    let it = &entry.explanation;
    let fitting = format!("{} of {}", it.fitting.len(), count(nodes, "node"));
    let headline = match (entry.state, &it.node) {
        ("Running", Some(node)) => format!("is on {node}"),
        ("Finished", _) => "has finished, or is being deleted".into(),
        ("Pending", _) => "is Pending".into(),
        _ if it.refused.is_some() => "would be refused".into(),
        _ if it.waits_for_pack_left() => "would wait for a node to be opened".into(),
        _ if it.fitting.is_empty() => "would stay Pending".into(),
        _ => format!("would fit {fitting}"),
    };
    let mut text = paint(Tone::Heading, printable(&format!("{} in {} {headline}", entry.name, entry.namespace))) + "\n";
    let mut say = |tone, label: &str, words: &dyn std::fmt::Display| {
        text +=
            &format!("  {} {}\n", paint(tone, format!("{:<10}", format!("{label}:"))), printable(&words.to_string()))
    };
    it.causes.iter().for_each(|cause| say(Tone::Bad, "Cause", cause));
    if it.gated {
        say(
            Tone::Caution,
            "Cause",
            &"it waits for the controller to give it a subset; if that is down, run valetctl ungate",
        );
    } else if entry.state == "Pending" && it.causes.is_empty() {
        say(Tone::Caution, "Cause", &format!("none in labels or taints, which allow {fitting}"));
    }
    it.refused.iter().for_each(|why| say(Tone::Bad, "Refused", why));
    it.misplaced.iter().for_each(|why| say(Tone::Bad, "Misplaced", &format!("it {why}")));
    if let Some(PodSplit { subset, belongs_in, workload }) = &it.split {
        let own = subset.as_ref().map_or("it has no subset".into(), |subset| format!("it is in {subset}"));
        match belongs_in {
            Some(other) => say(Tone::Bad, "Subset", &format!("{own}, and belongs in {other}")),
            None => say(Tone::Good, "Subset", &own),
        }
        say(Tone::Good, "Split", &format!("{} has {workload}", workload.owner));
    }
    it.outdated.iter().for_each(|change| say(Tone::Caution, "Outdated", change));
    entry.restart.iter().for_each(|command| say(Tone::Caution, "Restart", command));
    it.warnings.iter().for_each(|warning| say(Tone::Caution, "Warning", &warning.trim_start_matches("valet: ")));
    it.scheduler.iter().for_each(|message| say(Tone::Caution, "Scheduler", message));
    match &it.out_of_scope {
        Some(why) => say(Tone::Caution, "Scope", &format!("the webhook is not called for this namespace: {why}")),
        None => say(Tone::Good, "Scope", &"the webhook is called for this namespace"),
    }

    if !it.rules.is_empty() {
        text += &format!("\n{}", table(["RULE", "STATE", "DETAIL"], it.rules.iter().flat_map(rule_rows)));
    } else if it.out_of_scope.is_none() {
        text += "\nThere is no rule for this namespace, and no exclusive pool.\n";
    }
    if entry.state != "New" || it.refused.is_none() {
        let fits = [it.fitting.len().to_string(), "(nothing: they fit)".into(), String::new(), some_of(&it.fitting)];
        let excluded = it
            .excluded
            .iter()
            .map(|by| [by.nodes.len().to_string(), by.by.to_string(), by.from.to_string(), some_of(&by.nodes)]);
        let rows = (!it.fitting.is_empty()).then_some(fits).into_iter().chain(excluded);
        text += &format!("\n{}", table(["NODES", "EXCLUDED BY", "FROM", "WHICH"], rows));
    }
    text
}

fn rule_rows(rule: &RuleHistory) -> Vec<[String; 3]> {
    let note = match rule.state {
        RuleState::NotApplied if rule.newer_than_pod => Some("the pod predates the rule; a new pod would get this:"),
        RuleState::NotApplied => Some("the pod was admitted without it; a new pod would get this:"),
        RuleState::Applied if rule.newer_than_pod => {
            Some("changed since the pod was created; a new pod would get this:")
        }
        RuleState::Outdated => Some("applied when the pod was created, but would not be now"),
        RuleState::Gone => Some("applied when the pod was created, and deleted since"),
        _ => None,
    };
    let mut details = note.map(String::from).into_iter().chain(rule.details());
    let first = [rule.source.to_string(), format!("{:?}", rule.state), details.next().unwrap_or_default()];
    std::iter::once(first).chain(details.map(|detail| [" ".into(), " ".into(), detail])).collect()
}
