//! The three strategies, and the order in which rules and exclusive pools apply.

use serde_json::Value;
use valet_api::v1alpha1::{MergeStrategy, Placement};

use super::budget::Budget;
use super::exclusion::Exclusion;
use super::plan::MutationPlan;
use super::refusal::Refusal;
use super::resolved_rule::{ResolvedPool, ResolvedRule};
use super::terms::{self, TooLarge};
use crate::catalog::{AdmissionAttributes, Source};
use crate::k8s::domain::Domains;
use crate::k8s::{DEFAULT_SCHEDULER, Operator, PodAffinity, Preferred, SchedulingSpec, Term, Toleration, is_empty};

/// A field that no rule overwrites only ever gains entries, so a few passes are enough. This bounds the work regardless.
const MAX_PASSES: usize = 16;

/// The pod's fields once everything has applied. Running it on its own result changes nothing,
/// which matters because the API server calls the webhook again if another one changes the pod.
pub(crate) fn merge(
    plan: &MutationPlan,
    pod: &AdmissionAttributes,
    incoming: &SchedulingSpec,
) -> Result<SchedulingSpec, Refusal> {
    let budget = &mut Budget::default();
    let mut result = pass(plan, pod, incoming, budget)?;
    // Overwriting can reopen a gap, or close one, that an IfUnset rule saw differently the first time.
    if plan.rules.iter().any(|resolved| resolved.rule.strategy() == MergeStrategy::OverwriteAll) {
        for _ in 1..MAX_PASSES {
            let next = pass(plan, pod, &result, budget)?;
            if next == result {
                break;
            }
            result = next;
        }
        result.keep_order_of(incoming);
    }
    Ok(result)
}

fn pass(
    plan: &MutationPlan,
    pod: &AdmissionAttributes,
    before: &SchedulingSpec,
    budget: &mut Budget,
) -> Result<SchedulingSpec, Refusal> {
    let mut pass = Pass {
        fields: before.clone(),
        kept: pod.has_runtime_class.then_some(before),
        is_pinned: pod.is_pinned,
        exclusions: &plan.exclusions,
        scheduler_is_enforced: false,
        tolerations_were_replaced: false,
    };
    for resolved in &plan.rules {
        if !budget.allows(resolved, &pass.fields) {
            return Err(Refusal::TooMuchWork(resolved.rule.id.clone()));
        }
        pass.apply(resolved).map_err(|TooLarge| Refusal::TooManyTerms(Source::Rule(resolved.rule.id.clone())))?;
    }
    let mut fields = pass.fields;
    for exclusion in &plan.exclusions {
        terms::exclude(fields.terms_mut(), &exclusion.not_in.key, &exclusion.not_in.values)
            .map_err(|TooLarge| Refusal::TooManyTerms(exclusion.source()))?;
    }
    fields.keep_order_of(before);
    Ok(fields)
}

struct Pass<'a> {
    fields: SchedulingSpec,
    /// With a RuntimeClass: the fields whose nodeSelector and tolerations must stay. The API server has
    /// merged the class's into the pod's own by now, and refuses a pod that contradicts them.
    kept: Option<&'a SchedulingSpec>,
    is_pinned: bool,
    exclusions: &'a [Exclusion],
    scheduler_is_enforced: bool,
    tolerations_were_replaced: bool,
}

impl Pass<'_> {
    fn apply(&mut self, resolved: &ResolvedRule) -> Result<(), TooLarge> {
        match resolved.rule.strategy() {
            MergeStrategy::OverwriteAll => {
                self.clear(resolved);
                self.merge(resolved)?;
            }
            MergeStrategy::IfUnset => self.fill(resolved)?,
            _ => self.merge(resolved)?,
        }
        let mut anti_affinity = resolved.injection.anti_affinity.iter();
        anti_affinity
            .try_for_each(|forbidden| terms::forbid(self.fields.terms_mut(), &forbidden.key, &forbidden.values))
    }

    fn merge(&mut self, resolved: &ResolvedRule) -> Result<(), TooLarge> {
        let rule = &resolved.injection.fields;
        for (key, value) in resolved.node_selector.iter() {
            if !self.kept.is_some_and(|kept| kept.node_selector.contains_key(key)) {
                self.fields.node_selector.insert(key.clone(), value.clone());
            }
        }
        terms::require(self.fields.terms_mut(), rule.terms())?;
        let affinity = &mut self.fields.affinity;
        add_new(&mut affinity.node.preferred, &rule.affinity.node.preferred);
        add_pod_terms(&mut affinity.pod, &rule.affinity.pod);
        add_pod_terms(&mut affinity.pod_anti, &rule.affinity.pod_anti);
        rule.tolerations.iter().for_each(|toleration| self.tolerate(toleration.clone()));
        for constraint in &rule.spread {
            let is_like =
                |other: &Value| ["topologyKey", "whenUnsatisfiable"].iter().all(|f| other[f] == constraint[f]);
            put(&mut self.fields.spread, constraint.clone(), is_like);
        }
        if rule.scheduler_name.is_some() {
            self.fields.scheduler_name.clone_from(&rule.scheduler_name);
            self.scheduler_is_enforced |= resolved.rule.enforced;
        }
        for pool in &resolved.pools {
            place(&mut self.fields, pool)?;
            pool.tolerations().into_iter().for_each(|toleration| self.tolerate(toleration));
        }
        Ok(())
    }

    /// Empties the fields that the rule sets. A node pin, a RuntimeClass's entries and Kubernetes' own tolerations stay.
    fn clear(&mut self, resolved: &ResolvedRule) {
        let (rule, fields) = (&resolved.injection.fields, &mut self.fields);
        if !resolved.node_selector.is_empty() {
            fields.node_selector = self.kept.map(|kept| kept.node_selector.clone()).unwrap_or_default();
        }
        if !is_empty(&rule.affinity) {
            let replaced = std::mem::take(&mut fields.affinity);
            if self.is_pinned {
                fields.affinity.node.required = replaced.node.required;
            }
        }
        if !rule.tolerations.is_empty() {
            let is_vital = |own: &Toleration| {
                own.is_for_node_condition()
                    && !rule.tolerations.iter().any(|given| given.key == own.key && given.effect == own.effect)
            };
            let is_kept = |own: &Toleration| self.kept.is_some_and(|kept| kept.tolerations.contains(own));
            fields.tolerations.retain(|own| is_vital(own) || is_kept(own));
            self.tolerations_were_replaced = true;
        }
        if !rule.spread.is_empty() {
            fields.spread.clear();
        }
    }

    fn fill(&mut self, resolved: &ResolvedRule) -> Result<(), TooLarge> {
        let rule = &resolved.injection.fields;
        // Gaps are judged on the pod as the rule found it, so that one part of a rule does not shut out another.
        let found = self.fields.clone();
        for (key, value) in resolved.node_selector.iter().filter(|(key, _)| !found.has_chosen(key)) {
            self.fields.node_selector.insert(key.clone(), value.clone());
            if self.is_contradictory() {
                self.fields.node_selector.remove(key);
            }
        }

        let node = &rule.affinity.node;
        let all_terms = node.required.terms.iter().chain(node.preferred.iter().map(|term| &term.preference));
        if !all_terms.flat_map(Term::requirements).any(|wanted| found.has_chosen(&wanted.key))
            && self.attempt(|fields| terms::require(fields.terms_mut(), rule.terms()))?
        {
            add_new(&mut self.fields.affinity.node.preferred, &node.preferred);
        }
        let affinity = &mut self.fields.affinity;
        for (own, given) in [(&mut affinity.pod, &rule.affinity.pod), (&mut affinity.pod_anti, &rule.affinity.pod_anti)]
        {
            if is_empty(own) {
                add_pod_terms(own, given);
            }
        }

        let lacks = |given: &&Toleration| !found.tolerations.iter().any(|own| own.key == given.key);
        rule.tolerations.iter().filter(lacks).for_each(|toleration| self.tolerate(toleration.clone()));
        if self.fields.spread.is_empty() {
            self.fields.spread.clone_from(&rule.spread);
        }
        let has_default_scheduler = found.scheduler() == DEFAULT_SCHEDULER;
        if rule.scheduler_name.is_some() && has_default_scheduler && !self.scheduler_is_enforced {
            self.fields.scheduler_name.clone_from(&rule.scheduler_name);
        }
        resolved.pools.iter().try_for_each(|pool| self.fill_pool(pool, &found))
    }

    fn fill_pool(&mut self, pool: &ResolvedPool, found: &SchedulingSpec) -> Result<(), TooLarge> {
        let tolerates = if found.has_chosen(&pool.requirement.key) {
            // An earlier pass may have sent the pod to this pool. If an overwrite has since taken the
            // toleration away, the pod would require nodes that it cannot enter.
            let implied = |term: &Term| Domains::of(&term.match_expressions).implies(&pool.requirement);
            let is_required = !found.terms().is_empty() && found.terms().iter().filter(|t| !t.is_empty()).all(implied);
            self.tolerations_were_replaced && pool.placement == Placement::Require && is_required
        } else {
            self.attempt(|fields| place(fields, pool))?
        };
        for toleration in pool.tolerations().into_iter().filter(|_| tolerates) {
            if !self.fields.tolerations.iter().any(|own| own.is_like(&toleration)) {
                self.fields.tolerations.push(toleration);
            }
        }
        Ok(())
    }

    /// Makes the change, unless it narrows the required terms so that no node could take the pod.
    fn attempt(&mut self, change: impl FnOnce(&mut SchedulingSpec) -> Result<(), TooLarge>) -> Result<bool, TooLarge> {
        let before = self.fields.terms().to_vec();
        change(&mut self.fields)?;
        let yields = self.fields.terms() != before && self.is_contradictory();
        if yields {
            *self.fields.terms_mut() = before;
        }
        Ok(!yields)
    }

    fn is_contradictory(&self) -> bool {
        let exclusions: Vec<_> = self.exclusions.iter().map(|exclusion| &exclusion.not_in).collect();
        terms::contradiction(&self.fields.node_selector, self.fields.terms(), &exclusions).is_some()
    }

    /// Updates a toleration for the same taints instead of adding one, since the first toleration that matches a taint sets the time of eviction.
    fn tolerate(&mut self, toleration: Toleration) {
        if !self.kept.is_some_and(|kept| kept.tolerations.iter().any(|own| own.is_like(&toleration))) {
            match self.fields.tolerations.iter_mut().find(|own| own.is_like(&toleration)) {
                Some(own) => own.toleration_seconds = toleration.toleration_seconds,
                None => self.fields.tolerations.push(toleration),
            }
        }
    }
}

/// Adds a pool's node affinity.
fn place(fields: &mut SchedulingSpec, pool: &ResolvedPool) -> Result<(), TooLarge> {
    let wanted = &pool.requirement;
    match pool.placement {
        Placement::Forbid if wanted.operator == Operator::NotIn => {
            terms::forbid(fields.terms_mut(), &wanted.key, &wanted.values)?;
        }
        Placement::Require | Placement::Forbid => terms::require(fields.terms_mut(), &[Term::of(wanted.clone())])?,
        Placement::Prefer | Placement::Avoid => {
            let term = Preferred { weight: pool.weight, preference: Term::of(wanted.clone()), ..Preferred::default() };
            add_new(&mut fields.affinity.node.preferred, &[term]);
        }
        // Allow asks for no affinity.
        _ => {}
    }
    Ok(())
}

/// Skips the entries that are there already: two equal preferred terms would count twice.
fn add_new<T: Clone + PartialEq>(own: &mut Vec<T>, given: &[T]) {
    for entry in given {
        if !own.contains(entry) {
            own.push(entry.clone());
        }
    }
}

fn add_pod_terms(own: &mut PodAffinity, given: &PodAffinity) {
    add_new(&mut own.required, &given.required);
    add_new(&mut own.preferred, &given.preferred);
}

fn put(list: &mut Vec<Value>, entry: Value, is_like: impl Fn(&Value) -> bool) {
    match list.iter_mut().find(|own| is_like(own)) {
        Some(own) => *own = entry,
        None => list.push(entry),
    }
}
