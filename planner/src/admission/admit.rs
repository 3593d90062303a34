//! The decision on one new pod.

use valet_api::keys;

use super::budget::{self, Budget};
use super::merge::merge;
use super::packing::Packing;
use super::patch::PatchBuilder;
use super::plan::MutationPlan;
use super::refusal::Refusal;
use super::undo::Undo;
use super::{annotations, conflict, spread_over, summary, terms};
use crate::catalog::{AdmissionAttributes, Catalog, Request, Source};
use crate::k8s::{ClaimRef, IncomingPod, SchedulingSpec};
use crate::text::line;

/// The API server's limits on one warning, and on all of a response's.
const MAX_WARNING: usize = 256;
const MAX_WARNINGS: usize = 4096;

/// A pod is admitted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Admission {
    /// A JSON Patch, as text; `None` where the pod stays as it is.
    pub patch: Option<String>,
    /// For whoever created the pod: one line each, and within the API server's limits.
    pub warnings: Vec<String>,
    /// The rules and groups that applied, in order, whether or not they changed anything.
    pub applied: Vec<Source>,
    /// The audited ones that would have.
    pub audited: Vec<Source>,
    /// No node can meet all that the pod requires.
    pub is_unsatisfiable: bool,
}

/// Decides on a pod that is being created.
pub fn admit(catalog: &Catalog, pod: &IncomingPod, request: &Request) -> Result<Admission, Refusal> {
    decide(catalog, pod, request, &mut Budget::new(budget::FULL))
}

/// The same answer if it takes no more than a few milliseconds, and otherwise `None`.
pub fn admit_quickly(catalog: &Catalog, pod: &IncomingPod, request: &Request) -> Option<Result<Admission, Refusal>> {
    let mut budget = Budget::new(budget::QUICK);
    let answer = decide(catalog, pod, request, &mut budget);
    (!budget.is_exhausted()).then_some(answer)
}

/// The device claims that a decision on the pod depends on. For a catalog that knows none, fetch them and give them to
/// the pod.
pub fn claims_to_fetch<'p>(catalog: &Catalog, pod: &'p IncomingPod, request: &Request) -> &'p [ClaimRef] {
    let is_needed = || {
        let pod = AdmissionAttributes::incoming(pod, request, &catalog.device_claims);
        catalog.candidates_for(&pod).iter().any(|rule| rule.selector.may_select_by_claims(&pod, rule.enforced))
    };
    Some(pod.device_claims()).filter(|claims| !claims.is_empty() && is_needed()).unwrap_or_default()
}

fn decide(catalog: &Catalog, pod: &IncomingPod, request: &Request, budget: &mut Budget) -> Result<Admission, Refusal> {
    let attributes = AdmissionAttributes::incoming(pod, request, &catalog.device_claims);
    let mut plan = MutationPlan::new(catalog, &attributes, budget)?;
    let weights = plan.split.as_mut().and_then(|split| split.tune(pod.annotation(keys::WEIGHTS_ANNOTATION).as_deref()));
    let is_awaited = !catalog.is_leaderless && attributes.may_be_gated() && catalog.awaited.has(request.namespace, pod);
    if is_awaited {
        plan.packing.extend(catalog.packing_groups().map(Packing::for_replacement));
    }
    let applied = plan.sources();

    let unwritable = |error: serde_json::Error| Refusal::Unreadable { field: "spec".into(), cause: error.to_string() };
    let (mut patch, mut warnings, mut placement, mut undo) =
        (PatchBuilder::default(), Vec::from_iter(weights), None, None);
    let (mut is_gated, mut is_unsatisfiable) = (false, false);
    let too_much = |_| plan.too_much_work();
    match &plan.undecided {
        Some((rule, miss)) if rule.enforced => {
            return Err(Refusal::UnknownDevices { rule: rule.id.clone(), cause: miss.to_string() });
        }
        Some((rule, miss)) => warnings.push(format!("{} does not apply: {miss}; create that first", rule.id)),
        None => {}
    }
    if !applied.is_empty() || !plan.packing.is_empty() {
        for field in pod.scheduling_json() {
            budget.spend(budget::of_json(field?)).map_err(too_much)?;
        }
        let incoming = pod.scheduling_spec()?;
        let mut result = merge(&plan, &attributes, &incoming, budget)?;
        budget.spend(budget::of_writing(&result).saturating_sub(budget::of_writing(&incoming))).map_err(too_much)?;
        if let Some(split) = &plan.split {
            is_gated = !catalog.is_leaderless && split.gates(&attributes, &result, budget).map_err(too_much)?;
            // A manifest may be saved without the undo annotation, and would lose the field for good.
            if is_gated && !pod.is_from_manifest {
                split.take_over_min_domains(&attributes, &mut result);
            }
        }
        let impossible = terms::contradiction(&result.node_selector, result.terms(), &[], budget).map_err(too_much)?;
        is_unsatisfiable = impossible.is_some();
        if !applied.is_empty() {
            let (record, overridden) = Undo::annotation(pod.annotation(keys::UNDO_ANNOTATION), &incoming, &result);
            let split = plan.split.as_ref().map(|split| (split, None));
            placement = summary::placement(&result.affinity, impossible.as_ref(), split, &overridden);
            undo = Some(record);
        }
        warnings.extend(plan.rules.iter().flat_map(|rule| rule.unknown_pools(catalog, request.namespace)).take(4));
        let fields = (&incoming, &result);
        warnings.extend(conflict::review(&plan, fields, &impossible.unwrap_or_default(), budget)?);
        if attributes.has_node_name && plan.restricts() {
            let applied = Source::list(&applied).unwrap_or_default();
            warnings.push(format!(
                "nodeName skips the scheduler; the kubelet fails the pod if its node is not allowed by {applied}"
            ));
        }
        patch.spec(pod, &incoming, &result).map_err(unwritable)?;
        write_what_goes_with_classes(&plan, pod, (&incoming, &result), &mut patch).map_err(unwritable)?;
        if result.spread.iter().any(|constraint| constraint.text().contains(keys::OWNER_LABEL))
            && let Some((keys::OWNER_LABEL, owner)) = spread_over::sibling_label(&attributes)
        {
            patch.label(attributes.labels, keys::OWNER_LABEL, owner);
        }
    }
    patch.gates(pod, [(keys::SPLIT_GATE, is_gated), (keys::MOVE_GATE, is_awaited)]);
    if plan.split.is_some() && attributes.labels.contains_key(keys::SUBSET_LABEL) {
        patch.remove_label(keys::SUBSET_LABEL);
    }
    let annotations = [
        (keys::RULES_ANNOTATION, Source::list(&applied)),
        (keys::PLACEMENT_ANNOTATION, placement),
        (keys::AUDIT_ANNOTATION, Source::list(&plan.audited)),
        (keys::UNDO_ANNOTATION, undo),
    ];
    let given = annotations::given(&plan, |key| pod.has_annotation(key), budget).map_err(too_much)?;
    patch.annotations(pod, given.into_iter().map(|(key, value)| (key, Some(value.to_owned()))).chain(annotations));
    let patch = patch.finish().map_err(unwritable)?;
    Ok(Admission { patch, warnings: within_limits(warnings), applied, audited: plan.audited, is_unsatisfiable })
}

fn write_what_goes_with_classes(
    plan: &MutationPlan,
    pod: &IncomingPod,
    (incoming, result): (&SchedulingSpec, &SchedulingSpec),
    patch: &mut PatchBuilder,
) -> serde_json::Result<()> {
    let new_runtime = result.runtime_class().filter(|_| incoming.runtime_class().is_none());
    let overhead = new_runtime.and_then(|name| plan.catalog.runtime_classes.get(name)?.overhead());
    overhead.into_iter().for_each(|overhead| patch.overhead(overhead));
    let class = result.priority_class().and_then(|name| plan.catalog.priority_classes.get(name));
    // Of a class that valet does not know, the API server has filled in the rest by the second call.
    if incoming.priority_class() != result.priority_class() || (class.is_some() && plan.gives_priority_of(result)) {
        patch.priority(pod, class)?;
    }
    Ok(())
}

fn within_limits(warnings: Vec<String>) -> Vec<String> {
    let mut total = 0;
    // Their text is escaped already, and printable, so this only cuts it.
    let cut = warnings.iter().map(|warning| line(&format!("valet: {warning}"), MAX_WARNING));
    cut.take_while(|warning| {
        total += warning.len();
        total <= MAX_WARNINGS
    })
    .collect()
}
