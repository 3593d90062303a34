//! What a group must be, beyond its schema.

use std::collections::HashSet;

use serde_json::Value;
use valet_api::keys;
use valet_api::v1alpha1::{Assignment, GroupSpec, Labels, Mode, ReleaseNodes, TaintEffect};

use super::findings::{Findings, entries};
use crate::k8s::{NODE_TAINT_PREFIX, Quantity, Selector};
use crate::text::{line, quoted};

/// `raw` is the spec as it was written.
pub(super) fn check(name: &str, spec: &GroupSpec, raw: &Value, found: &mut Findings) {
    found.group_name("metadata.name", name);
    found.labels("spec.targetLabels", &spec.target_labels, Findings::node_key);
    found.selector("spec.targetSelector", spec.target_selector.as_ref(), Findings::node_key);
    for (at, namespace) in entries("spec.daemonSetNamespaces", &spec.daemon_set_namespaces) {
        if namespace != "*" {
            found.namespace(&at, namespace);
        }
    }
    if let Some(key) = &spec.startup_taint {
        startup_taint(key, found);
    }

    let mut names = HashSet::new();
    for (at, pool) in all_pools(spec) {
        if !names.insert(&pool.name) {
            found.refuse(format!("{at}.name"), format!("{} is repeated; choose another name", quoted(&pool.name)));
        }
        assignment(&at, pool, found);
    }
    if let Some(default) = &spec.default_assignment {
        for field in size_fields(default) {
            found.warn(format!("spec.defaultAssignment.{field}"), "is ignored: the default gets every node left over");
        }
    }

    match &spec.existing_label {
        Some(key) => existing_label(key, spec, found),
        None => {
            selection(name, spec, found);
            elastic_sizes(spec, found);
            missing_sizes(raw, found);
        }
    }
}

/// Each with its path.
fn all_pools(spec: &GroupSpec) -> impl Iterator<Item = (String, &Assignment)> {
    let default = spec.default_assignment.iter().map(|default| ("spec.defaultAssignment".to_owned(), default));
    entries("spec.assignments", &spec.assignments).chain(default)
}

fn startup_taint(key: &str, found: &mut Findings) {
    found.key("spec.startupTaint", key);
    let kept_by_others = [NODE_TAINT_PREFIX, keys::ASSIGNMENT_PREFIX, keys::PACK_LEFT_PREFIX, keys::LEAVING_PREFIX]
        .iter()
        .any(|own| key.starts_with(own));
    if kept_by_others {
        found.refuse(
            "spec.startupTaint",
            "Kubernetes or valet sets this taint, and would put it back; use a key of your own",
        );
    }
}

fn assignment(at: &str, pool: &Assignment, found: &mut Findings) {
    found.assignment_name(&format!("{at}.name"), &pool.name);
    for (resource, amount) in &pool.capacity_desired {
        let at = format!("{at}.capacityDesired.{resource}");
        found.key(&at, resource);
        match Quantity::parse(&amount.0) {
            Ok(amount) if amount.is_negative() => found.refuse(at, "is negative; use 0 or more"),
            Ok(_) => {}
            Err(error) => found.refuse(at, line(&error.to_string(), 200)),
        }
    }
    found.selector(&format!("{at}.targetSelector"), pool.target_selector.as_ref(), Findings::node_key);
    if pool.release_timeout_seconds.is_some() && pool.release_nodes == Some(ReleaseNodes::Now) {
        found.warn(format!("{at}.releaseTimeoutSeconds"), "is ignored with releaseNodes: Now");
    }
    if let Some(key) = &pool.spread_by {
        found.node_key(&format!("{at}.spreadBy"), key);
    }
    if pool.mode == Mode::LabelAndTaint && pool.taint_effect == TaintEffect::NoExecute {
        let harm = "NoExecute evicts the pods that do not tolerate it, whatever their disruption budgets";
        found.warn(format!("{at}.taintEffect"), format!("{harm}; NoSchedule leaves running pods alone"));
    }
    if pool.pack_left.is_some() && pool.scheduling_mode.is_none() {
        found.warn(format!("{at}.packLeft"), "is ignored without schedulingMode: PackLeft");
    }
}

fn size_fields(pool: &Assignment) -> impl Iterator<Item = &'static str> + use<> {
    let fields = [
        ("numDesired", pool.num_desired > 0),
        ("percentDesired", pool.percent_desired > 0),
        ("capacityDesired", !pool.capacity_desired.is_empty()),
        ("maxDesired", pool.max_desired.is_some()),
        ("elastic", pool.elastic.is_some()),
        ("spreadBy", pool.spread_by.is_some()),
        ("takeNodes", pool.take_nodes != Default::default()),
    ];
    fields.into_iter().filter_map(|(field, set)| set.then_some(field))
}

fn existing_label(key: &str, spec: &GroupSpec, found: &mut Findings) {
    const WHY: &str = "cannot be set with existingLabel, since such a group writes no node; remove it";
    found.node_key("spec.existingLabel", key);
    if spec.default_assignment.is_some() {
        found.refuse("spec.defaultAssignment", WHY);
    }
    if spec.startup_taint.is_some() {
        found.refuse("spec.startupTaint", WHY);
    }
    for (at, pool) in entries("spec.assignments", &spec.assignments) {
        let others = [
            ("mode", pool.mode != Mode::default()),
            ("taintEffect", pool.taint_effect != TaintEffect::default()),
            ("schedulingMode", pool.scheduling_mode.is_some()),
            ("packLeft", pool.pack_left.is_some()),
            ("targetSelector", pool.target_selector.is_some()),
            ("releaseNodes", pool.release_nodes.is_some()),
            ("releaseTimeoutSeconds", pool.release_timeout_seconds.is_some()),
        ];
        for field in size_fields(pool).chain(others.into_iter().filter_map(|(field, set)| set.then_some(field))) {
            found.refuse(format!("{at}.{field}"), WHY);
        }
    }
}

fn elastic_sizes(spec: &GroupSpec, found: &mut Findings) {
    for (at, pool) in entries("spec.assignments", &spec.assignments).filter(|(_, pool)| pool.elastic.is_some()) {
        let at = format!("{at}.maxDesired");
        match pool.max_desired {
            None => found.refuse(at, "is required with elastic; set the most nodes that the pool may grow to"),
            Some(max) if max <= pool.num_desired => found.warn(at, "is not above numDesired, so the pool cannot grow"),
            Some(_) => {}
        }
    }
}

/// Only a file can lack them all, since the API server fills in zeros. A zero that is written is taken as meant.
fn missing_sizes(raw: &Value, found: &mut Findings) {
    for (at, pool) in entries("spec.assignments", raw["assignments"].as_array().map_or(&[], Vec::as_slice)) {
        if ["numDesired", "percentDesired", "capacityDesired", "elastic"].iter().all(|field| pool[field].is_null()) {
            found.warn(at, "has no size, so it gets no node, where kube-valet gave it one; set numDesired");
        }
    }
}

fn selection(name: &str, spec: &GroupSpec, found: &mut Findings) {
    let selector = Selector::compile(&spec.target_labels, spec.target_selector.as_ref());
    let taints = spec.all_assignments().any(|pool| pool.mode == Mode::LabelAndTaint || pool.scheduling_mode.is_some());
    if taints && selector.is_empty() {
        let harm = "with no selector, the group may taint any node, the control plane too";
        found.warn("spec.targetLabels", format!("{harm}; set targetLabels or targetSelector"));
    }

    // Each write would change which nodes the group selects, and so call for the next.
    const WHY: &str = "is written by this very group, so nodes would join and leave for ever; use another label";
    let own = [
        keys::assignment_key(name),
        format!("{}{name}", keys::PACK_LEFT_PREFIX),
        format!("{}{name}", keys::PACKED_NODE_PREFIX),
    ];
    if let Some(key) = own.iter().find(|key| selector.requirements().iter().any(|wanted| wanted.key == **key)) {
        let field = if spec.target_labels.contains_key(key) { "spec.targetLabels" } else { "spec.targetSelector" };
        found.refuse(field, format!("{key} {WHY}"));
    }
    for (at, pool) in entries("spec.assignments", &spec.assignments) {
        if let Some(key) = pool.spread_by.as_ref().filter(|key| own.contains(key)) {
            found.refuse(format!("{at}.spreadBy"), format!("{key} {WHY}"));
        }
    }
    for (at, pool) in all_pools(spec) {
        let selector = Selector::compile(&Labels::new(), pool.target_selector.as_ref());
        if let Some(wanted) = selector.requirements().iter().find(|wanted| own.contains(&wanted.key)) {
            found.refuse(format!("{at}.targetSelector"), format!("{} {WHY}", wanted.key));
        }
    }
}
