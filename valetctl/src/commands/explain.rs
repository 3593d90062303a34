//! `explain`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Args, ValueHint};
use serde::Serialize;
use serde_json::value::RawValue;
use valet_client::{Client, LoadWarning, PastEvent, Query, Resource};
use valet_planner::Finding;
use valet_planner::cluster::{ClusterState, Kind, Phase, Pod};
use valet_planner::k8s::Uid;
use valet_planner::moves::room_outlook;
use valet_planner::report::{self, Cause, Explanation, HELD_BY_PLACEMENT, PodSplit, Replicas, RuleHistory};

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::{Tone, count, paint, printable, some_of, table};
use crate::{advice, load, output};
use valet_manifests::Input;
use valet_manifests::WorkloadManifest;

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true))]
#[command(
    after_help = "The status is 1 if the pod is misplaced, cannot be scheduled, or would be refused, and if a workload's replicas do not all fit.

Examples:
  valetctl explain web-0 -n shop
  kubectl create deployment web --image=nginx --dry-run=client -o yaml | valetctl explain -f -"
)]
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
    /// The message of the controller's last Event on why it is held, for someone who may not read the rules or the nodes.
    held: Option<String>,
    /// What could not be read.
    #[serde(rename = "missingRights")]
    missing_rights: Vec<MissingRight>,
    #[serde(flatten)]
    explanation: Explanation,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum MissingRight {
    Rules,
    Nodes,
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
    let pod: Option<Box<RawValue>> = cluster.get(Resource::PODS, Some(namespace), name).await?;
    let pod = pod.with_context(|| format!("there is no pod {name} in the namespace {namespace}"))?;
    let pod = Pod::decode_whole(pod.get()).with_context(|| format!("cannot read the pod {name}"))?;
    let rules = load::if_allowed(load::rules(&cluster, Some(namespace)).await)?;
    let mut missing_rights = Vec::from_iter(rules.is_none().then_some(MissingRight::Rules));
    let mut state = rules.unwrap_or_else(ClusterState::unlisted);
    let nodes = load::if_allowed(cluster.load(&mut state, Kind::Node, None).await.map_err(Into::into))?;
    missing_rights.extend(nodes.is_none().then_some(MissingRight::Nodes));

    let (mut explanation, held) = match missing_rights.first() {
        None => {
            load::if_allowed(cluster.load_rest(&mut state, Some(namespace)).await.map_err(Into::into))?;
            (report::explain(&state, &pod), None)
        }
        Some(MissingRight::Nodes) => (report::explain_without_nodes(&state, &pod), held(&cluster, &pod).await?),
        Some(MissingRight::Rules) => (report::explain_alone(&pod), held(&cluster, &pod).await?),
    };
    if missing_rights.is_empty() && pod.is_unschedulable() && !state.gaps.contains_key(&Kind::Pod) {
        let policies = load::policies(&cluster).await?;
        explanation.room = room_outlook(load::view(&state), &Vec::from_iter(&policies), &pod);
    }
    let mut restart = None;
    // Its subset, and what is safe, depend on the workload's other pods.
    if !state.lacks(Kind::Pod) && (explanation.has_split || explanation.needs_restart()) {
        LoadWarning::of_gaps(&state).iter().for_each(output::warn);
        explanation.split = report::split_of(load::view(&state), &pod);
        if explanation.needs_restart() {
            let policies = load::policies(&cluster).await?;
            let prospect = report::prospect_of(load::view(&state), &Vec::from_iter(&policies), &pod);
            // Someone who may not list policies cannot tell that there is none.
            explanation.prospect = prospect.filter(|_| !policies.is_empty()).map(|prospect| prospect.finding());
            let found = load::drift(&state, Some(namespace));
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
        held,
        missing_rights,
        explanation,
    };
    Ok(Report { nodes: state.nodes.len(), pods: vec![entry] })
}

async fn held(cluster: &Client, pod: &Pod) -> Result<Option<String>> {
    let selector = format!("involvedObject.kind=Pod,involvedObject.name={},reason={HELD_BY_PLACEMENT}", pod.name);
    let events = cluster.list(Query::within(Resource::EVENTS, Some(&pod.class.namespace)).fields(&selector)).await;
    let events: Vec<PastEvent> = load::if_allowed(events.map_err(Into::into))?.unwrap_or_default();
    // A StatefulSet's pod has the name of the one before it.
    let own =
        events.into_iter().filter(|it| it.involved_object.uid.as_deref().is_some_and(|uid| Uid::new(uid) == pod.uid));
    Ok(own.max_by_key(|event| event.last_timestamp).filter(|_| pod.is_unschedulable()).map(|event| event.message))
}

async fn manifests(global: &Global, input: &Input) -> Result<Report> {
    let cluster = global.connect().await?;
    let namespace = global.namespace.as_deref().unwrap_or(cluster.namespace());
    let (workloads, faults) = WorkloadManifest::all(input.objects(), namespace, true);
    // Within one namespace, the rights to that one are enough.
    let only = workloads
        .first()
        .map(|first| first.namespace)
        .filter(|&first| workloads.iter().all(|it| it.namespace == first));
    let mut state = load::rules(&cluster, only).await?;
    cluster.load(&mut state, Kind::Node, None).await?;
    load::if_allowed(cluster.load_rest(&mut state, only).await.map_err(Into::into))?;
    let given = load::files(&mut state, input, namespace);
    output::require_no_error(&faults.into_iter().collect())?;
    given?;
    ensure!(!workloads.is_empty(), "the input has no pod or workload");
    let pods = workloads.iter().map(|workload| Entry {
        name: workload.title(),
        namespace: workload.namespace.into(),
        state: "New",
        restart: None,
        held: None,
        missing_rights: Vec::new(),
        explanation: report::foresee(load::view(&state), &workload.pod, workload.object.value),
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
        _ => prospect(it, nodes),
    };
    let mut text = paint(Tone::Heading, printable(&format!("{} in {} {headline}", entry.name, entry.namespace))) + "\n";
    let mut say = |tone, label: &str, words: &dyn std::fmt::Display| {
        text +=
            &format!("  {} {}\n", paint(tone, format!("{:<10}", format!("{label}:"))), printable(&words.to_string()))
    };
    let knows_nodes = entry.missing_rights.is_empty();
    match &entry.held {
        Some(cause) => say(Tone::Bad, "Cause", cause),
        None => it.causes.iter().map(Cause::finding).for_each(|finding| {
            say(finding.severity.into(), "Cause", &finding.message);
            say(Tone::Heading, "Next", &finding.next);
        }),
    }
    if it.node.is_none() && !it.causes.is_empty() && !it.requests.to_string().is_empty() {
        say(Tone::Heading, "Requests", &it.requests);
    }
    if entry.state == "Pending" && it.causes.is_empty() && entry.held.is_none() {
        let allowed = if knows_nodes { format!("; labels and taints allow {fitting}") } else { String::new() };
        let words =
            if it.scheduler.is_some() { "none that valet can name" } else { "the scheduler has not tried it yet" };
        say(Tone::Caution, "Cause", &format!("{words}{allowed}"));
    }
    if let Some(Replicas { wanted, fit, unknown }) = it.replicas.filter(|replicas| replicas.wanted > 1) {
        let tone = if fit == wanted {
            Tone::Good
        } else if fit + unknown == wanted {
            Tone::Caution
        } else {
            Tone::Bad
        };
        let more = if unknown > 0 { format!(", and {unknown} may") } else { String::new() };
        say(tone, "Replicas", &format!("{fit} of {wanted} fit{more}"));
    }
    it.room.iter().for_each(|room| say(Tone::Caution, "Room", room));
    it.overridden.iter().for_each(|own| say(Tone::Caution, "Overrode", &format!("the pod's own {own}")));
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
    if let Some(Finding { severity, message, next, until, .. }) = &it.prospect {
        let until = until.map(|time| format!(", until {time:.0}")).unwrap_or_default();
        say((*severity).into(), "Policy", &format!("{message}{until}"));
        say(Tone::Heading, "Next", next);
    }
    entry.restart.iter().for_each(|command| say(Tone::Caution, "Restart", command));
    it.warnings.iter().for_each(|warning| say(Tone::Caution, "Warning", &warning.trim_start_matches("valet: ")));
    it.scheduler.iter().for_each(|message| say(Tone::Caution, "Scheduler", message));
    let knows_rules = !entry.missing_rights.contains(&MissingRight::Rules);
    match &it.out_of_scope {
        Some(why) => {
            say(Tone::Caution, "Scope", &format!("the webhook is not called for this {}: {why}", why.subject()))
        }
        None if knows_rules => say(Tone::Good, "Scope", &"the webhook is called for this namespace"),
        None => {
            let applied = Vec::from_iter(it.rules.iter().map(|rule| rule.source.to_string()));
            say(Tone::Good, "Rules", &if applied.is_empty() { "none applied".into() } else { applied.join(", ") });
            it.asks.iter().for_each(|line| say(Tone::Good, "Has", line));
        }
    }

    if knows_rules && !it.rules.is_empty() {
        text += &format!("\n{}", table(["RULE", "STATE", "DETAIL"], it.rules.iter().flat_map(rule_rows)));
    } else if knows_rules && it.out_of_scope.is_none() {
        text += "\nThere is no rule for this namespace, and no exclusive pool.\n";
    }
    if !knows_nodes {
        let more = entry.missing_rights.iter().map(|right| match right {
            MissingRight::Rules => {
                "  groups, rules and the namespace: what each rule gives, and whether it has changed\n"
            }
            MissingRight::Nodes => {
                "  nodes: which nodes fit, what excludes the others, and whether the pod is misplaced\n"
            }
        });
        let more: String = more.collect();
        return format!("{text}\nThe ClusterRole valet-reader would let you read more:\n{more}");
    }
    if entry.state != "New" || it.refused.is_none() {
        let not_judged = Vec::from_iter(it.not_judged.iter().map(ToString::to_string)).join("; ");
        let open = [
            (&it.schedulable, format!("({})", it.against_schedulable())),
            (&it.unknown, format!("(unknown: {not_judged})")),
        ];
        let open = open.into_iter().filter(|(nodes, _)| !nodes.is_empty());
        let open = open.map(|(nodes, by)| [nodes.len().to_string(), by, String::new(), some_of(nodes)]);
        let excluded = it
            .excluded
            .iter()
            .map(|by| [by.nodes.len().to_string(), by.by.to_string(), by.from.to_string(), some_of(&by.nodes)]);
        text += &format!("\n{}", table(["NODES", "EXCLUDED BY", "FROM", "WHICH"], open.chain(excluded)));
    }
    text
}

/// For a pod that is yet to be created, and that would not be refused.
fn prospect(explanation: &Explanation, nodes: usize) -> String {
    let of_all = |some: &[String]| format!("{} of {}", some.len(), count(nodes, "node"));
    if !explanation.schedulable.is_empty() {
        format!("would fit {}", of_all(&explanation.schedulable))
    } else if !explanation.unknown.is_empty() {
        format!("may fit {}", of_all(&explanation.unknown))
    } else if explanation.waits_for_pack_left() {
        "would wait for a node to be opened".into()
    } else if explanation.replicas.is_some_and(|replicas| replicas.fit + replicas.unknown > 0) {
        "would fit once a pool has grown, or its present pods have made way".into()
    } else {
        "would stay Pending".into()
    }
}

fn rule_rows(rule: &RuleHistory) -> Vec<[String; 3]> {
    let mut details = rule.note().map(String::from).into_iter().chain(rule.details());
    let first = [rule.source.to_string(), format!("{:?}", rule.state), details.next().unwrap_or_default()];
    std::iter::once(first).chain(details.map(|detail| [" ".into(), " ".into(), detail])).collect()
}
