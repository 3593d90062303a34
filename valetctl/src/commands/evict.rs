//! `evict`

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use valet_client::LoadWarning;
use valet_planner::cluster::{ClusterState, Pod};
use valet_planner::k8s::Uid;
use valet_planner::moves::{Method, Policy};
use valet_planner::report::{self, DriftedPod, DriftedWorkload};

use crate::exit_status::ExitStatus;
use crate::options::Global;
use crate::output::{self, Tone, count, paint, printable, some_of, table};
use crate::{confirm, eviction_run, load};
use valet_manifests::ObjectName;

#[derive(Args)]
#[command(
    after_help = "It makes the checks of a PodEvictionPolicy, and waits for each replacement to be Ready. Without \
names and without -n, every namespace is searched. The status is 1 if a pod is left where it should not be.

Examples:
  valetctl evict --dry-run
  valetctl evict -n shop deployment/web statefulset/db --yes"
)]
pub struct Evict {
    /// Only the pods of these workloads, or these pods
    #[arg(value_name = "KIND/NAME", value_parser = ObjectName::parse)]
    names: Vec<ObjectName>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Move these pods too
    #[arg(long, value_name = "PODS", value_delimiter = ',', value_parser = ["LocalStorage", "Jobs", "OptedOut"])]
    include: Vec<String>,
    /// What to do with a workload of one pod [default: Restart]
    #[arg(long, value_name = "HOW", value_parser = ["Restart", "Skip", "Evict"])]
    single_replica: Option<String>,
    /// With false, one pod of a workload goes on trial where no node is known to have room [default: true]
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    require_room: Option<bool>,
    /// How many moves may begin in any minute [default: 10]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(i32).range(1..))]
    max_per_minute: Option<i32>,
    /// How long to wait for a replacement to be Ready, or for a disruption budget [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(i32).range(1..))]
    replacement_timeout_seconds: Option<i32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    /// As they were before any move.
    pods: Vec<PodEntry>,
    moved: u32,
    /// The pods that are out of place at the end.
    left: Vec<PodEntry>,
    /// The workloads whose move has failed.
    failures: Vec<String>,
}

#[derive(Clone, Serialize)]
struct PodEntry {
    #[serde(skip)]
    uid: Uid,
    namespace: String,
    owner: String,
    name: String,
    node: Option<String>,
    /// Evict; Restart, for an only replica that is replaced first; Wait; or Stay.
    action: &'static str,
    /// Whether its replacement starts before it goes.
    #[serde(rename = "replaceFirst")]
    replace_first: bool,
    reason: Option<&'static str>,
    message: Option<String>,
}

impl Evict {
    pub async fn run(self, global: &Global) -> Result<ExitStatus> {
        let cluster = global.connect().await?;
        let namespace = global.namespace.as_deref().or((!self.names.is_empty()).then(|| cluster.namespace()));
        let policy = self.policy()?;
        let state = load::for_evictions(&cluster, namespace).await?;
        LoadWarning::of_gaps(&state).iter().for_each(output::warn);
        for name in &self.names {
            let exists = state.pods.iter().any(|pod| is_in(namespace, pod) && is_named(name, pod, &state));
            ensure!(exists, "{name} has no pod in the namespace {}", namespace.unwrap_or_default());
        }
        let pods = self.entries(namespace, &state, &policy);
        let movable: HashSet<_> = pods.iter().filter(|pod| pod.action != "Stay").map(|pod| pod.uid).collect();
        let mut report = Report { left: pods.clone(), pods, moved: 0, failures: Vec::new() };
        if movable.is_empty() || global.dry_run {
            let summary =
                format!("{} out of place, of which {} can be moved.\n", count(report.pods.len(), "pod"), movable.len());
            global.output.report(&report, |report| render(&report.pods) + &summary)?;
            return Ok(ExitStatus::findings_if(!report.pods.is_empty()));
        }
        let question = format!("Move {} at {}?", count(movable.len(), "pod"), cluster.server());
        if !confirm::after_showing(global, &render(&report.pods), &question, self.yes)? {
            global.output.report(&report, |_| "Nothing was changed.\n".into())?;
            return Ok(ExitStatus::Findings);
        }

        let end = eviction_run::run(&cluster, namespace, policy.clone(), &movable).await?;
        report.left = self.entries(namespace, &end.state, &policy);
        (report.moved, report.failures) = (end.moved, end.failures);
        let is_done = report.left.is_empty() && report.failures.is_empty();
        global.output.report(&report, |report| {
            let failures = report.failures.iter().map(|failure| paint(Tone::Bad, printable(failure)) + "\n");
            let summary =
                format!("Moved {}; {} left out of place.", count(report.moved as usize, "pod"), report.left.len());
            let summary = paint(if is_done { Tone::Good } else { Tone::Bad }, summary);
            format!("{}{}{summary}\n", render(&report.left), failures.collect::<String>())
        })?;
        Ok(ExitStatus::findings_if(!is_done))
    }

    fn policy(&self) -> Result<Policy> {
        let spec = json!({
            "action": "Evict", "afterSeconds": 0, "include": self.include.iter().collect::<HashSet<_>>(),
            "singleReplica": self.single_replica, "requireRoom": self.require_room,
            "maxPerMinute": self.max_per_minute, "replacementTimeoutSeconds": self.replacement_timeout_seconds,
        });
        let policy = Policy::by_hand("valetctl evict", &spec);
        match policy.errors.first() {
            Some(error) => bail!("{error}"),
            None => Ok(policy),
        }
    }

    fn entries(&self, namespace: Option<&str>, state: &ClusterState, policy: &Policy) -> Vec<PodEntry> {
        let wanted = |pod: &Pod| {
            is_in(namespace, pod) && (self.names.is_empty() || self.names.iter().any(|name| is_named(name, pod, state)))
        };
        let found = report::drift(load::view(state), &policy.spec, &wanted);
        let of_workload = |DriftedWorkload { workload, pods, .. }| {
            pods.into_iter().map(move |DriftedPod { name, uid, node, method, is_only_replica, .. }| PodEntry {
                uid,
                namespace: workload.namespace.clone(),
                owner: workload.to_string(),
                name,
                node: node.as_deref().map(Into::into),
                action: match &method {
                    Ok(Method::ReplaceFirst) if is_only_replica => "Restart",
                    Ok(_) => "Evict",
                    Err(blocker) if blocker.is_passing() => "Wait",
                    Err(_) => "Stay",
                },
                replace_first: method == Ok(Method::ReplaceFirst),
                reason: method.as_ref().err().map(|blocker| blocker.reason()),
                message: method.err().map(|blocker| blocker.to_string()),
            })
        };
        found.misplaced.into_iter().chain(found.held).flat_map(of_workload).collect()
    }
}

fn is_in(namespace: Option<&str>, pod: &Pod) -> bool {
    namespace.is_none_or(|namespace| namespace == pod.class.namespace)
}

fn is_named(name: &ObjectName, pod: &Pod, state: &ClusterState) -> bool {
    name.is("Pod", &pod.name) || state.owners_of(pod).any(|owner| name.is(&owner.kind, &owner.name))
}

fn render(pods: &[PodEntry]) -> String {
    if pods.is_empty() {
        return String::new();
    }
    let alike = pods.chunk_by(|a, b| (&a.namespace, &a.owner, &a.message) == (&b.namespace, &b.owner, &b.message));
    let rows = alike.map(|alike| {
        let (first, names) = (&alike[0], Vec::from_iter(alike.iter().map(|pod| pod.name.clone())));
        let action = match &first.message {
            Some(why) => format!("{}: {why}", first.action),
            None if first.replace_first => "Replace, then evict".into(),
            None => first.action.into(),
        };
        [first.namespace.clone(), first.owner.clone(), some_of(&names), action]
    });
    table(["NAMESPACE", "WORKLOAD", "PODS", "ACTION"], rows) + "\n"
}
