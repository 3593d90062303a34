//! What a rule's selectors must be, beyond their schema.

use valet_api::keys::SUBSET_LABEL;
use valet_api::v1alpha1::{Placement, RuleSpec};

use super::findings::{Findings, entries};
use super::scheduling;
use crate::k8s::{Selector, names};
use crate::text::quoted;

/// Which of the two kinds a rule is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    Cluster,
    Namespaced,
}

pub(super) fn check(kind: RuleKind, spec: &RuleSpec, found: &mut Findings) {
    found.labels("spec.targetLabels", &spec.target_labels, Findings::key);
    found.selector("spec.targetSelector", spec.target_selector.as_ref(), Findings::key);
    found.selector("spec.namespaceSelector", spec.namespace_selector.as_ref(), Findings::key);
    for (at, owner) in entries("spec.targetOwnerKinds", &spec.target_owner_kinds) {
        owner_kind(&at, owner, found);
    }
    for (at, owner) in entries("spec.excludeOwnerKinds", &spec.exclude_owner_kinds) {
        if spec.enforced && owner != "DaemonSet" {
            found.refuse(at, "an enforced rule can exclude only DaemonSet, since any other owner can be forged");
        } else {
            owner_kind(&at, owner, found);
        }
    }
    for (at, resource) in entries("spec.targetResources", &spec.target_resources) {
        if !is_resource_pattern(resource) {
            let remedy = "write it like nvidia.com/gpu, or nvidia.com/* with the * last";
            found.refuse(at, format!("{} is not a resource's name; {remedy}", quoted(resource)));
        }
    }
    for (at, name) in entries("spec.targetDeviceClasses", &spec.target_device_classes) {
        found.object_name(&at, "DeviceClass", name);
    }
    for (at, name) in entries("spec.targetServiceAccounts", &spec.target_service_accounts) {
        found.object_name(&at, "ServiceAccount", name);
    }
    for (at, pattern) in entries("spec.targetImages", &spec.target_images) {
        image_pattern(&at, pattern, found);
    }

    match kind {
        RuleKind::Cluster if selects_everything(spec) => {
            found.warn(
                "spec.targetLabels",
                "with no selector, the rule applies to every pod in every namespace in scope",
            );
        }
        RuleKind::Cluster => {}
        RuleKind::Namespaced => {
            let fields =
                [("spec.enforced", spec.enforced), ("spec.namespaceSelector", spec.namespace_selector.is_some())];
            for (field, _) in fields.into_iter().filter(|(_, set)| *set) {
                found.refuse(field, "only a ClusterPodAssignmentRule can set this; remove it, or use that kind");
            }
        }
    }
    let selector = Selector::compile(&spec.target_labels, spec.target_selector.as_ref());
    if selector.requirements().iter().any(|wanted| wanted.key == SUBSET_LABEL) {
        let field = if spec.target_labels.contains_key(SUBSET_LABEL) { "targetLabels" } else { "targetSelector" };
        found
            .warn(format!("spec.{field}"), format!("a pod gets the label {SUBSET_LABEL} after the rules have applied"));
    }
    daemon_set_tolerations(spec, found);
    scheduling::check(&spec.scheduling, found);
}

fn owner_kind(at: &str, kind: &str, found: &mut Findings) {
    let is_kind = kind.len() <= 63
        && kind.starts_with(|c: char| c.is_ascii_uppercase())
        && kind.chars().all(|c| c.is_ascii_alphanumeric());
    match kind {
        "Deployment" => found.refuse(at, "a Deployment's pods are owned by a ReplicaSet; write ReplicaSet"),
        "CronJob" => found.refuse(at, "a CronJob's pods are owned by a Job; write Job"),
        _ if !is_kind => found.refuse(at, format!("{} is not a kind; write it like ReplicaSet, or None", quoted(kind))),
        _ => {}
    }
}

fn is_resource_pattern(pattern: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => start.len() < 317 && start.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)),
        None => names::is_label_key(pattern),
    }
}

fn image_pattern(at: &str, pattern: &str, found: &mut Findings) {
    if !(1..=512).contains(&pattern.len())
        || !pattern.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@*".contains(c))
    {
        let remedy = "write it like registry.example.com/team/*, in at most 512 characters";
        found.refuse(at, format!("{} is not an image or a pattern for one; {remedy}", quoted(pattern)));
    } else if !pattern.rsplit('/').next().is_some_and(|name| name.contains([':', '*'])) {
        found.warn(at, format!("matches only the tag latest; for every tag, write {pattern}:*"));
    }
}

fn selects_everything(spec: &RuleSpec) -> bool {
    Selector::compile(&spec.target_labels, spec.target_selector.as_ref()).is_empty()
        && Selector::compile(&Default::default(), spec.namespace_selector.as_ref()).is_empty()
        && [&spec.target_owner_kinds, &spec.target_service_accounts, &spec.target_images].iter().all(|it| it.is_empty())
        && (spec.target_resources.is_empty() && spec.target_device_classes.is_empty())
}

fn daemon_set_tolerations(spec: &RuleSpec, found: &mut Findings) {
    let tolerates = |placement| !matches!(placement, Placement::Avoid | Placement::Forbid);
    let field = if !spec.scheduling.tolerations.is_empty() {
        "spec.scheduling.tolerations"
    } else if spec.scheduling.pools.iter().any(|pool| tolerates(pool.placement)) {
        "spec.scheduling.pools"
    } else {
        return;
    };
    if spec.target_owner_kinds.iter().any(|kind| kind == "DaemonSet") {
        let why = "a DaemonSet makes no pod for a node whose taint its template does not tolerate";
        found.warn(field, format!("{why}; put the tolerations in the template"));
    }
}
