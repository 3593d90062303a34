//! The part of a simulation's question that is written as `KIND/NAME` or in files.

use valet_planner::cluster::{ClusterState, Workload};
use valet_planner::report;
use valet_planner::scenario::{NewWorkload, Question, Scale};

use crate::{Findings, Input, ObjectName, Severity, WorkloadManifest, nodes, overlay};

/// From `KIND/NAME=REPLICAS`.
pub fn scale(text: &str, namespace: &str) -> Result<Scale, String> {
    let (workload, replicas) =
        text.trim().rsplit_once('=').ok_or("write it as KIND/NAME=REPLICAS, or KIND/NAME=max")?;
    let ObjectName { kind, name } = ObjectName::parse(workload)?;
    Ok(Scale { workload: Workload { namespace: namespace.to_owned(), kind, name }, replicas: replicas.parse()? })
}

/// Lays the files' rules, groups and nodes over the state, and adds their workloads to the question. Returns all that is
/// wrong with the files, or `Err` if they cannot be simulated for another reason.
pub fn add_files(
    state: &mut ClusterState,
    question: &mut Question,
    input: &Input,
    namespace: &str,
) -> Result<Findings, String> {
    let before = state.catalog.clone();
    let (given, mut findings) = overlay::everything(state, input, namespace);
    let nodes = Vec::from_iter(input.objects().filter(|object| (object.api_version, object.kind) == ("v1", "Node")));
    findings.extend(nodes.iter().filter_map(|node| nodes::add(state, node).err()));
    let (workloads, faults) = WorkloadManifest::all(input.objects(), namespace, true);
    findings.extend(faults);
    for workload in &workloads {
        let is_countable =
            ["", "/spec/template"].contains(&&*workload.template.pointer) || workload.object.kind == "CronJob";
        if is_countable {
            question.workloads.push(NewWorkload { pod: workload.pod.clone(), object: workload.object.value.clone() });
        } else {
            let message = "valet cannot tell how many pods this makes; write them as a Deployment";
            findings.push(workload.diagnostic(Severity::Error, "spec", message));
        }
    }
    let has_namespace = input.objects().any(|object| object.kind == "Namespace");
    if given.is_empty() && nodes.is_empty() && workloads.is_empty() && !has_namespace && findings.errors() == 0 {
        return Err("the input has no group, rule, namespace, node or workload".into());
    }
    match report::immutable_change(&before, &state.catalog) {
        Some(group) => Err(overlay::immutable(&group)),
        None => Ok(findings),
    }
}
