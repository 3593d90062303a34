//! `mutate`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueHint};
use serde_json::{Value, json};
use similar::TextDiff;
use valet_api::keys::OWNER_LABEL;
use valet_planner::admission::{self, Admitted, Refusal};
use valet_planner::catalog::Skip;
use valet_planner::cluster::ClusterState;

use crate::exit_status::ExitStatus;
use crate::load;
use crate::options::{Files, Global};
use crate::output::{self, Format, Tone, paint, printable};
use valet_manifests::WorkloadManifest;
use valet_manifests::{Input, Severity};

#[derive(Args)]
#[command(
    after_help = "Rules, groups, Namespaces, classes, claims and valet's webhook configuration count in --rules and in -f alike.
The status is 1 if a pod would be refused; its manifest is then printed unchanged.

Examples:
  kubectl create deployment web --image=nginx --dry-run=client -o yaml | valetctl mutate --rules examples/ -f -
  valetctl mutate --rules rules.yaml -f app/ --diff"
)]
pub struct Mutate {
    #[command(flatten)]
    files: Files,
    /// Files and folders with rules, groups and Namespaces, which are not printed
    #[arg(short, long, num_args = 1.., value_name = "PATH", value_hint = ValueHint::AnyPath)]
    rules: Vec<PathBuf>,
    /// Print only what valet would change, as a unified diff
    #[arg(long)]
    diff: bool,
    /// Exit with 1 on a warning too, as for a pod that no node could satisfy
    #[arg(long)]
    strict: bool,
    /// Also handle the pod templates of custom kinds, such as a Rollout, a JobSet or a RayCluster
    #[arg(long)]
    custom_kinds: bool,
}

impl Mutate {
    pub fn run(self, global: &Global) -> Result<ExitStatus> {
        ensure!(!self.diff || global.output != Format::Json, "--diff compares YAML; leave out -o json");
        let mut input = Input::read(&self.files.filename)?;
        let printed = input.documents.len();
        input.read_more(&self.rules)?;
        let (documents, namespace) = (&input.documents[..printed], global.offline_namespace());
        let (workloads, faults): (Vec<_>, Vec<_>) =
            documents.iter().map(|it| WorkloadManifest::all(it.objects(), namespace, self.custom_kinds)).unzip();
        let mut state = ClusterState::empty();
        let given = load::files(&mut state, &input, namespace);
        output::require_no_error(&faults.into_iter().flatten().collect())?;
        let given = given?;
        let mut warnings =
            of_namespaces(&state, workloads.iter().flatten().map(|workload| workload.namespace).collect());
        if given.groups_and_rules.is_empty() {
            warnings.insert(0, "the input has no rule or group; name them with --rules".into());
        }
        warnings.iter().for_each(output::warn);
        let mut has_warned = given.has_warnings || !warnings.is_empty();
        for object in documents.iter().flat_map(|document| document.objects()) {
            if !self.custom_kinds && !admission::custom_templates(object.api_version, object.value).is_empty() {
                let message =
                    format!("passed over the {} {}; to handle it, add --custom-kinds", object.kind, object.name());
                output::remark(output::finding(&object.diagnostic(Severity::Warning, "kind", message)));
                has_warned = true;
            }
        }

        let (mut values, mut texts, mut diffs, mut refused) = (Vec::new(), Vec::new(), String::new(), false);
        for (document, workloads) in documents.iter().zip(&workloads) {
            let mut value = document.value.clone();
            for workload in workloads {
                let Some(Admitted { pod, warnings, is_unsatisfiable, .. }) = admit(&state, workload) else {
                    refused = true;
                    continue;
                };
                has_warned |= is_unsatisfiable || !warnings.is_empty();
                if self.diff {
                    diffs += &diff(workload, &pod)?;
                }
                let pointer = format!("{}{}", workload.object.pointer, workload.template.pointer);
                value.pointer_mut(&pointer).into_iter().for_each(|template| set_pod(template, &pod));
            }
            texts.push(document.text.clone().filter(|_| value == document.value));
            values.push(value);
        }
        if self.diff {
            output::print(&diffs)?;
        } else if global.output == Format::Json {
            global.output.manifests(&values)?;
        } else {
            let texts =
                texts.into_iter().zip(&values).map(|(text, value)| text.map_or_else(|| output::yaml(value), Ok));
            output::print(&texts.collect::<Result<Vec<_>>>()?.join("---\n"))?;
        }
        Ok(ExitStatus::findings_if(refused || self.strict && has_warned))
    }
}

/// The warnings about the pods' namespaces.
fn of_namespaces(state: &ClusterState, namespaces: BTreeSet<&str>) -> Vec<String> {
    let warning = |namespace| match state.out_of_scope(namespace) {
        Some(why) => Some(format!("the namespace {namespace} is out of the webhook's scope: {why}")),
        None => (state.catalog.reads_namespaces() && !state.namespaces.contains(namespace))
            .then(|| format!("rules read namespaces' labels, but the input has no Namespace {namespace}")),
    };
    namespaces.into_iter().filter_map(warning).collect()
}

/// `None` for a pod that is refused.
fn admit(state: &ClusterState, workload: &WorkloadManifest) -> Option<Admitted> {
    let tell = |severity, field: &str, message: &str| {
        output::remark(output::finding(&workload.diagnostic(severity, field, message)))
    };
    if let Some(why @ Skip::Labels(_)) = workload.pod.skip(&state.catalog, &state.namespaces) {
        output::remark(format!(
            "the webhook is not called for the pod of {} {}: {why}",
            workload.object.kind,
            workload.object.name()
        ));
    }
    match admission::dry_run(&state.catalog, &state.namespaces, &workload.pod) {
        Ok(admitted) => {
            admitted.warnings.iter().for_each(|it| tell(Severity::Warning, "spec", it.trim_start_matches("valet: ")));
            if admitted.is_unsatisfiable && admitted.warnings.is_empty() {
                tell(Severity::Warning, "spec", "no node can satisfy all that the pod requires");
            }
            return Some(admitted);
        }
        Err(Refusal::Unreadable { field, cause }) => tell(Severity::Error, &field, &cause),
        Err(refusal) => tell(Severity::Error, "spec", &format!("refused: {refusal}")),
    }
    None
}

/// Gives the template this pod's spec and annotations. The labels and the owner that a controller adds stay out.
fn set_pod(template: &mut Value, pod: &Value) {
    template["spec"] = pod["spec"].clone();
    if let Some(owner) = pod["metadata"]["labels"].get(OWNER_LABEL) {
        template["metadata"]["labels"][OWNER_LABEL] = owner.clone();
    }
    let annotations = &pod["metadata"]["annotations"];
    if *annotations != template["metadata"]["annotations"] {
        template["metadata"]["annotations"] = if annotations.is_null() { json!({}) } else { annotations.clone() };
    }
}

fn diff(workload: &WorkloadManifest, admitted: &Value) -> Result<String> {
    let with_pod = |pod: &Value| {
        let mut object = workload.object.value.clone();
        object.pointer_mut(&workload.template.pointer).into_iter().for_each(|template| set_pod(template, pod));
        output::yaml(&object)
    };
    let (before, after) = (with_pod(workload.pod.pod())?, with_pod(admitted)?);
    let title = printable(&format!("{}/{}", workload.namespace, workload.title()));
    let text =
        TextDiff::from_lines(&before, &after).unified_diff().header(&title, &format!("{title} (admitted)")).to_string();
    let lines = text.lines().enumerate().map(|(number, line)| match line.chars().next() {
        _ if number < 2 => paint(Tone::Heading, line) + "\n",
        Some('+') => paint(Tone::Good, line) + "\n",
        Some('-') => paint(Tone::Bad, line) + "\n",
        _ => format!("{line}\n"),
    });
    Ok(lines.collect())
}
