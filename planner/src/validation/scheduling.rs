//! What a rule may inject: nothing that the API server would refuse in a pod, or the scheduler fail to parse.

use valet_api::keys;
use valet_api::v1alpha1::{
    Affinity, LabelSelector, NodeOperator, NodeSelectorTerm, PodAffinity, PodAffinityTerm, PoolRef, Scheduling,
    SpreadConstraint, WhenUnsatisfiable,
};

use super::findings::{Findings, entries};
use super::{split, toleration};
use crate::cluster::DELETION_COST;
use crate::k8s::{MIRROR_ANNOTATION, Operator, PREFERRED, REQUIRED, Requirement, Selector, names};
use crate::text::quoted;

const AT: &str = "spec.scheduling";

pub(super) fn check(rule: &Scheduling, found: &mut Findings) {
    if injects_nothing(rule) && found.is_whole(AT) {
        found.refuse(AT, "the rule injects nothing; set nodeSelector, affinity, tolerations, pools or another field");
    }
    found.labels(&format!("{AT}.nodeSelector"), &rule.node_selector, Findings::node_key);
    for (key, source) in &rule.node_selector_from_namespace {
        let at = format!("{AT}.nodeSelectorFromNamespace.{key}");
        found.node_key(&at, key);
        found.key(&at, source);
        if rule.node_selector.contains_key(key) {
            found.refuse(at, "nodeSelector has this key too; remove one of the two");
        }
    }
    if let Some(given) = &rule.affinity {
        affinity(given, found);
    }
    for (at, given) in entries(&format!("{AT}.tolerations"), &rule.tolerations) {
        toleration::check(&at, given, found);
    }
    let spreads = &rule.topology_spread_constraints;
    for (i, (at, given)) in entries(&format!("{AT}.topologySpreadConstraints"), spreads).enumerate() {
        spread(&at, given, &spreads[..i], found);
    }
    if rule.scheduler_name.as_ref().is_some_and(|name| name.is_empty() || name.len() > 253) {
        found.refuse(format!("{AT}.schedulerName"), "must have 1 to 253 characters");
    }
    for (at, forbidden) in entries(&format!("{AT}.nodeAntiAffinity"), &rule.node_anti_affinity) {
        found.node_key(&format!("{at}.key"), &forbidden.key);
        found.values(&format!("{at}.values"), &forbidden.values);
    }
    for (at, given) in entries(&format!("{AT}.pools"), &rule.pools) {
        pool(&at, given, found);
    }
    rule.split.iter().for_each(|given| split::check(given, found));
    spread_over(rule, found);
    let classes = [
        ("priorityClassName", "PriorityClass", &rule.priority_class_name),
        ("runtimeClassName", "RuntimeClass", &rule.runtime_class_name),
    ];
    for (field, kind, name) in classes {
        name.iter().for_each(|name| found.object_name(&format!("{AT}.{field}"), kind, name));
    }
    for (key, value) in &rule.annotations {
        annotation(&format!("{AT}.annotations.{key}"), key, value, found);
    }
}

fn spread_over(rule: &Scheduling, found: &mut Findings) {
    let mut seen =
        Vec::from_iter(rule.topology_spread_constraints.iter().map(|it| (&it.topology_key, it.when_unsatisfiable)));
    for (at, over) in entries(&format!("{AT}.spreadOver"), &rule.spread_over) {
        found.node_key(&format!("{at}.topologyKey"), &over.topology_key);
        let identity = (&over.topology_key, over.when_unsatisfiable.unwrap_or(WhenUnsatisfiable::ScheduleAnyway));
        if seen.contains(&identity) {
            found.refuse(at, "another constraint has the same topologyKey and whenUnsatisfiable; keep one of the two");
        }
        seen.push(identity);
    }
}

fn annotation(at: &str, key: &str, value: &str, found: &mut Findings) {
    const WRITTEN: [&str; 6] = [
        keys::RULES_ANNOTATION,
        keys::PLACEMENT_ANNOTATION,
        keys::AUDIT_ANNOTATION,
        keys::UNDO_ANNOTATION,
        keys::SLOT_ANNOTATION,
        DELETION_COST,
    ];
    // Unlike a label's, its prefix may have capitals.
    if !names::is_label_key(&key.to_ascii_lowercase()) {
        found.refuse(at, format!("{} is not an annotation's key; write it like example.com/name", quoted(key)));
    } else if WRITTEN.contains(&key) || key == MIRROR_ANNOTATION {
        let writer = if key == MIRROR_ANNOTATION { "a kubelet" } else { "valet" };
        found.refuse(at, format!("only {writer} writes this annotation; remove it"));
    } else if value.chars().count() > 2048 {
        found.refuse(at, "is longer than 2048 characters; shorten it");
    }
}

fn injects_nothing(rule: &Scheduling) -> bool {
    let no_affinity = rule.affinity.as_ref().is_none_or(|affinity| {
        affinity.node_affinity.iter().all(|node| *node == Default::default())
            && affinity.pod_affinity.iter().chain(&affinity.pod_anti_affinity).all(|pod| *pod == Default::default())
    });
    no_affinity
        && (rule.node_selector.is_empty() && rule.node_selector_from_namespace.is_empty())
        && (rule.tolerations.is_empty() && rule.topology_spread_constraints.is_empty() && rule.scheduler_name.is_none())
        && (rule.node_anti_affinity.is_empty() && rule.pools.is_empty() && rule.split.is_none())
        && (rule.spread_over.is_empty() && rule.annotations.is_empty())
        && (rule.priority_class_name.is_none() && rule.runtime_class_name.is_none())
}

fn affinity(affinity: &Affinity, found: &mut Findings) {
    if let Some(node) = &affinity.node_affinity {
        let terms = node.required.as_ref().map_or(&[][..], |required| &required.node_selector_terms);
        for (at, term) in entries(&format!("{AT}.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms"), terms) {
            node_term(&at, term, found);
        }
        for (at, term) in entries(&format!("{AT}.affinity.nodeAffinity.{PREFERRED}"), &node.preferred) {
            node_term(&format!("{at}.preference"), &term.preference, found);
        }
    }
    for (name, pods) in [("podAffinity", &affinity.pod_affinity), ("podAntiAffinity", &affinity.pod_anti_affinity)] {
        let Some(PodAffinity { required, preferred, .. }) = pods else { continue };
        for (at, term) in entries(&format!("{AT}.affinity.{name}.{REQUIRED}"), required) {
            pod_term(&at, term, found);
        }
        for (at, term) in entries(&format!("{AT}.affinity.{name}.{PREFERRED}"), preferred) {
            pod_term(&format!("{at}.podAffinityTerm"), &term.pod_affinity_term, found);
        }
    }
}

fn node_term(at: &str, term: &NodeSelectorTerm, found: &mut Findings) {
    if *term == NodeSelectorTerm::default() && found.is_whole(at) {
        found.refuse(at, "an empty term matches no node; give it matchExpressions or remove it");
    }
    for (at, wanted) in entries(&format!("{at}.matchExpressions"), &term.match_expressions) {
        found.node_key(&format!("{at}.key"), &wanted.key);
        let at = format!("{at}.values");
        match wanted.operator {
            NodeOperator::In | NodeOperator::NotIn => found.operands(&at, true, &wanted.values),
            NodeOperator::Exists | NodeOperator::DoesNotExist => found.operands(&at, false, &wanted.values),
            // Gt and Lt.
            _ => {
                if !Requirement::new(&wanted.key, Operator::Gt, wanted.values.iter().collect()).is_valid()
                    && found.is_whole(&at)
                {
                    found.refuse(at, "Gt and Lt take exactly one value, a whole number with no sign, such as \"4\"");
                }
            }
        }
    }
    for (at, wanted) in entries(&format!("{at}.matchFields"), &term.match_fields) {
        for (at, name) in entries(&format!("{at}.values"), &wanted.values) {
            found.object_name(&at, "node", name);
        }
    }
}

fn pod_term(at: &str, term: &PodAffinityTerm, found: &mut Findings) {
    let selector = term.label_selector.as_ref();
    found.selector(&format!("{at}.labelSelector"), selector, Findings::key);
    found.selector(&format!("{at}.namespaceSelector"), term.namespace_selector.as_ref(), Findings::key);
    found.node_key(&format!("{at}.topologyKey"), &term.topology_key);
    for (at, name) in entries(&format!("{at}.namespaces"), &term.namespaces) {
        found.namespace(&at, name);
    }
    label_keys(at, selector, &term.match_label_keys, &term.mismatch_label_keys, found);
}

/// The API server adds these keys to the selector, and refuses a pod that then has one of `matched` there twice.
fn label_keys(
    at: &str,
    selector: Option<&LabelSelector>,
    matched: &[String],
    mismatched: &[String],
    found: &mut Findings,
) {
    if selector.is_none() && !(matched.is_empty() && mismatched.is_empty()) {
        found.refuse(
            format!("{at}.labelSelector"),
            "is needed with matchLabelKeys and mismatchLabelKeys; {} selects every pod",
        );
    }
    let mut seen = Vec::new();
    let matched = entries(&format!("{at}.matchLabelKeys"), matched).map(|entry| (entry, true));
    let mismatched = entries(&format!("{at}.mismatchLabelKeys"), mismatched).map(|entry| (entry, false));
    let selector = Selector::compile(&Default::default(), selector);
    for ((at, key), is_matched) in matched.chain(mismatched) {
        found.key(&at, key);
        if seen.contains(&key) {
            found.refuse(at, format!("{} is repeated; name it once", quoted(key)));
        } else if is_matched && selector.requirements().iter().any(|wanted| wanted.key == *key) {
            found.refuse(at, format!("{} is in labelSelector too; remove one of the two", quoted(key)));
        }
        seen.push(key);
    }
}

fn spread(at: &str, spread: &SpreadConstraint, earlier: &[SpreadConstraint], found: &mut Findings) {
    found.node_key(&format!("{at}.topologyKey"), &spread.topology_key);
    found.selector(&format!("{at}.labelSelector"), spread.label_selector.as_ref(), Findings::key);
    label_keys(at, spread.label_selector.as_ref(), &spread.match_label_keys, &[], found);
    if spread.min_domains.is_some() && spread.when_unsatisfiable != WhenUnsatisfiable::DoNotSchedule {
        found.refuse(format!("{at}.minDomains"), "needs whenUnsatisfiable: DoNotSchedule; set that, or remove it");
    }
    let is_like = |other: &SpreadConstraint| {
        other.topology_key == spread.topology_key && other.when_unsatisfiable == spread.when_unsatisfiable
    };
    if earlier.iter().any(is_like) {
        found.refuse(at, "an earlier constraint has the same topologyKey and whenUnsatisfiable; keep one of the two");
    }
    if spread.label_selector.is_none() {
        found.warn(format!("{at}.labelSelector"), "with none, no pod is counted and nothing is spread; add one");
    }
}

fn pool(at: &str, pool: &PoolRef, found: &mut Findings) {
    found.group_name(&format!("{at}.group"), &pool.group);
    for (at, name) in entries(&format!("{at}.assignments"), &pool.assignments) {
        found.assignment_name(&at, name);
    }
    if let Some(key) = &pool.assignment_from_namespace_label {
        found.key(&format!("{at}.assignmentFromNamespaceLabel"), key);
        if !pool.assignments.is_empty() {
            found.refuse(format!("{at}.assignments"), "set this or assignmentFromNamespaceLabel, not both");
        }
    }
}
