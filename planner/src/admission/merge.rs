//! The three strategies, and the order in which rules and exclusive pools apply.

use foldhash::HashSet;
use valet_api::v1alpha1::{MergeStrategy, Placement};

use super::budget::{self, Budget, COMPARE, ENTRY, Exhausted};
use super::classes;
use super::exclusion::Exclusion;
use super::packing::Packing;
use super::plan::MutationPlan;
use super::refusal::Refusal;
use super::resolved_rule::{ResolvedPool, ResolvedRule};
use super::split::ResolvedSplit;
use super::terms::{self, MergeError};
use crate::catalog::{AdmissionAttributes, Source};
use crate::k8s::domain::Domains;
use crate::k8s::{
    DEFAULT_SCHEDULER, Operator, PodAffinity, PodConstraint, Preferred, SchedulingSpec, Term, Toleration, is_empty,
    names,
};

/// A field that no rule overwrites only ever gains entries, so a few passes are enough. This bounds the work regardless.
const MAX_PASSES: usize = 16;

/// The pod's fields once everything has applied. Running it on its own result changes nothing,
/// which matters because the API server calls the webhook again if another one changes the pod.
pub(crate) fn merge(
    plan: &MutationPlan,
    pod: &AdmissionAttributes,
    incoming: &SchedulingSpec,
    budget: &mut Budget,
) -> Result<SchedulingSpec, Refusal> {
    let result = settle(plan, pod, incoming, &*classes::give(plan, incoming)?, budget)?;
    match classes::give_withheld(plan, &result)? {
        Some(with_class) => settle(plan, pod, incoming, &with_class, budget),
        None => Ok(result),
    }
}

fn settle(
    plan: &MutationPlan,
    pod: &AdmissionAttributes,
    incoming: &SchedulingSpec,
    with_classes: &SchedulingSpec,
    budget: &mut Budget,
) -> Result<SchedulingSpec, Refusal> {
    let mut result = pass(plan, pod, with_classes, budget)?;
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
    // For the copy, and for comparing the result with it.
    budget.spend_each(3, budget::of_spec(before)).map_err(|_| plan.too_much_work())?;
    let mut pass = Pass {
        fields: before.clone(),
        kept: before.runtime_class().map(|_| before),
        is_pinned: pod.is_pinned,
        exclusions: &plan.exclusions,
        scheduler_is_enforced: false,
        tolerations_were_replaced: false,
        given_defaults: Vec::new(),
        budget,
    };
    let refusal = |error, source| match (error, source) {
        (MergeError::TooLarge, source) => Refusal::TooManyTerms(source),
        (MergeError::TooMuchWork, Source::Rule(id)) => Refusal::TooMuchWork(id),
        (MergeError::TooMuchWork, Source::Group(_)) => plan.too_much_work(),
    };
    let apply = |pass: &mut Pass, resolved: &ResolvedRule| {
        pass.apply(resolved).map_err(|error| refusal(error, Source::Rule(resolved.rule.id.clone())))
    };
    let (others, defaults) =
        plan.rules.split_at(plan.rules.partition_point(|it| it.rule.strategy() != MergeStrategy::IfUnset));
    others.iter().try_for_each(|resolved| apply(&mut pass, resolved))?;
    if let Some(split) = &plan.split {
        pass.require_union(split).map_err(|error| refusal(error, Source::Rule(split.rule.clone())))?;
    }
    defaults.iter().try_for_each(|resolved| apply(&mut pass, resolved))?;
    let given = before.priority_class().filter(|_| plan.gives_priority_of(before));
    let value = |name| plan.catalog.priority_classes.get(name).map_or(0, |class| class.value);
    let has_priority = given.map_or(pod.has_priority, |name| value(name) > 0);
    for packing in plan.packing.iter().filter(|packing| has_priority || packing.is_for_replacement) {
        pass.pack(packing).map_err(|_| plan.too_much_work())?;
    }
    let Pass { mut fields, budget, .. } = pass;
    for exclusion in &plan.exclusions {
        terms::exclude(fields.terms_mut(), &exclusion.not_in, budget)
            .map_err(|error| refusal(error, exclusion.source()))?;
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
    /// The keys of the tolerations that a rule has set to just what the API server would have.
    given_defaults: Vec<String>,
    budget: &'a mut Budget,
}

/// What an IfUnset rule does with one of its pools.
enum PoolGap {
    Open,
    /// The pod has chosen the pool's key, and needs nothing.
    Closed,
    /// An earlier pass sent the pod to this pool, and an overwrite has since taken the toleration away. Without it the
    /// pod would require nodes that it cannot enter.
    LacksToleration,
}

impl Pass<'_> {
    fn apply(&mut self, resolved: &ResolvedRule) -> Result<(), MergeError> {
        self.budget.spend_each(1 + resolved.node_selector.len(), 2 * ENTRY)?;
        match resolved.rule.strategy() {
            MergeStrategy::OverwriteAll => {
                self.clear(resolved)?;
                self.merge(resolved)?;
            }
            MergeStrategy::IfUnset => self.fill(resolved)?,
            _ => self.merge(resolved)?,
        }
        let mut anti_affinity = resolved.injection.anti_affinity.iter();
        anti_affinity.try_for_each(|forbidden| terms::forbid(self.fields.terms_mut(), forbidden, self.budget))
    }

    fn merge(&mut self, resolved: &ResolvedRule) -> Result<(), MergeError> {
        let rule = &resolved.injection.fields;
        for (key, value) in resolved.node_selector.iter() {
            if self.kept.is_none_or(|kept| names::values_in(&kept.node_selector, key).next().is_none()) {
                if let Some(twin) = names::twin(key).and_then(|twin| self.fields.node_selector.get_mut(twin)) {
                    twin.clone_from(value);
                }
                self.fields.node_selector.insert(key.clone(), value.clone());
            }
        }
        terms::require(self.fields.terms_mut(), rule.terms(), self.budget)?;
        self.prefer(&rule.affinity.node.preferred)?;
        add_pod_terms(&mut self.fields.affinity.pod, &rule.affinity.pod, self.budget)?;
        add_pod_terms(&mut self.fields.affinity.pod_anti, &rule.affinity.pod_anti, self.budget)?;
        rule.tolerations.iter().try_for_each(|toleration| self.tolerate(toleration.clone()))?;
        for constraint in resolved.spread.iter() {
            self.budget.spend_each(self.fields.spread.len() + 1, 2 * COMPARE)?;
            match self.fields.spread.iter_mut().find(|own| own.spreads_like(constraint)) {
                Some(own) => *own = constraint.clone(),
                None => self.fields.spread.push(constraint.clone()),
            }
        }
        if rule.scheduler_name.is_some() {
            self.fields.scheduler_name.clone_from(&rule.scheduler_name);
            self.scheduler_is_enforced |= resolved.rule.enforced;
        }
        for pool in &resolved.pools {
            self.place(pool)?;
            pool.tolerations().into_iter().try_for_each(|toleration| self.tolerate(toleration))?;
        }
        Ok(())
    }

    fn require_union(&mut self, split: &ResolvedSplit) -> Result<(), MergeError> {
        terms::require(self.fields.terms_mut(), &split.union(), self.budget)?;
        Ok(split.tolerations().try_for_each(|toleration| self.tolerate(toleration.clone()))?)
    }

    fn pack(&mut self, packing: &Packing) -> Result<(), Exhausted> {
        packing.tolerations.iter().try_for_each(|toleration| self.tolerate(toleration.clone()))?;
        let price = |term: &PodConstraint| term.text().len();
        add_new(&mut self.fields.affinity.pod.preferred, packing.preference.as_slice(), price, self.budget)
    }

    /// Empties the fields that the rule sets. A node pin, a RuntimeClass's entries and Kubernetes' own tolerations stay.
    fn clear(&mut self, resolved: &ResolvedRule) -> Result<(), Exhausted> {
        let (rule, fields) = (&resolved.injection.fields, &mut self.fields);
        self.budget.spend(self.kept.map_or(0, |kept| budget::of_spec(kept) + budget::of_spec(fields)))?;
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
            self.budget.spend_each(fields.tolerations.len(), (rule.tolerations.len() + 1) * COMPARE)?;
            let is_vital = |own: &Toleration| {
                own.is_for_node_condition()
                    && !rule.tolerations.iter().any(|given| given.key == own.key && given.effect == own.effect)
            };
            let kept: HashSet<_> = self.kept.iter().flat_map(|kept| &kept.tolerations).collect();
            fields.tolerations.retain(|own| is_vital(own) || kept.contains(own));
            self.tolerations_were_replaced = true;
        }
        if !resolved.spread.is_empty() {
            fields.spread.clear();
        }
        Ok(())
    }

    fn fill(&mut self, resolved: &ResolvedRule) -> Result<(), MergeError> {
        let (rule, node) = (&resolved.injection.fields, &resolved.injection.fields.affinity.node);
        let all_terms = node.required.terms.iter().chain(node.preferred.iter().map(|term| &term.preference));
        let affinity_keys = all_terms.flat_map(Term::requirements).map(|wanted| &wanted.key);

        // Gaps are judged on the pod as the rule found it, so that one part of a rule does not shut out another.
        let found = &self.fields;
        let keys = resolved.node_selector.len() + affinity_keys.clone().count() + resolved.pools.len();
        if keys > 0 {
            self.budget.spend_each(keys + 1, (found.terms().len() + found.requirements().count() + 8) * COMPARE)?;
        }
        self.budget.spend_each(rule.tolerations.len(), found.tolerations.len() * COMPARE)?;
        let selector: Vec<_> = resolved.node_selector.iter().filter(|(key, _)| !found.has_chosen(key)).collect();
        let affinity_is_open = !affinity_keys.clone().any(|key| found.has_chosen(key));
        let is_chosen = |own: &Toleration| !own.is_default() || self.given_defaults.contains(&own.key);
        let lacks = |given: &&Toleration| !found.tolerations.iter().any(|own| own.key == given.key && is_chosen(own));
        let tolerations: Vec<_> = rule.tolerations.iter().filter(lacks).collect();
        let pools = resolved.pools.iter().map(|pool| self.gap_for(pool)).collect::<Result<Vec<_>, _>>()?;

        for (key, value) in selector {
            self.fields.node_selector.insert(key.clone(), value.clone());
            if self.is_contradictory()? {
                self.fields.node_selector.remove(key);
            }
        }
        let require = |pass: &mut Self| terms::require(pass.fields.terms_mut(), rule.terms(), pass.budget);
        if affinity_is_open && (rule.terms().is_empty() || self.attempt(require)?) {
            self.prefer(&node.preferred)?;
        }
        let affinity = &mut self.fields.affinity;
        for (own, given) in [(&mut affinity.pod, &rule.affinity.pod), (&mut affinity.pod_anti, &rule.affinity.pod_anti)]
        {
            if is_empty(own) {
                add_pod_terms(own, given, self.budget)?;
            }
        }
        for given in tolerations {
            // The first toleration that matches sets the time, so the API server's must not stay in front of this one.
            let is_covered =
                |own: &Toleration| given.effect.is_empty() && given.value.is_empty() && own.key == given.key;
            self.fields.tolerations.retain(|own| !(is_covered(own) && own.is_default()));
            self.tolerate(given.clone())?;
        }
        if self.fields.spread.is_empty() {
            self.fields.spread = resolved.spread.to_vec();
        }
        if rule.scheduler_name.is_some() && self.fields.scheduler() == DEFAULT_SCHEDULER && !self.scheduler_is_enforced
        {
            self.fields.scheduler_name.clone_from(&rule.scheduler_name);
        }
        resolved.pools.iter().zip(pools).try_for_each(|(pool, gap)| self.fill_pool(pool, gap))
    }

    fn gap_for(&mut self, pool: &ResolvedPool) -> Result<PoolGap, Exhausted> {
        let terms = self.fields.terms();
        if !self.fields.has_chosen(&pool.requirement.key) {
            return Ok(PoolGap::Open);
        }
        if !self.tolerations_were_replaced || pool.placement != Placement::Require || terms.is_empty() {
            return Ok(PoolGap::Closed);
        }
        self.budget.spend(2 * budget::of_terms(terms) + terms.len() * budget::of_requirement(&pool.requirement))?;
        let implied = |term: &Term| term.is_empty() || Domains::of(&term.match_expressions).implies(&pool.requirement);
        Ok(if terms.iter().all(implied) { PoolGap::LacksToleration } else { PoolGap::Closed })
    }

    fn fill_pool(&mut self, pool: &ResolvedPool, gap: PoolGap) -> Result<(), MergeError> {
        let tolerates = match gap {
            PoolGap::Open => self.attempt(|pass| pass.place(pool))?,
            PoolGap::Closed => false,
            PoolGap::LacksToleration => true,
        };
        for toleration in tolerates.then(|| pool.tolerations()).into_iter().flatten() {
            self.budget.spend(ENTRY + self.fields.tolerations.len() * COMPARE)?;
            if !self.fields.tolerations.iter().any(|own| own.is_like(&toleration)) {
                self.fields.tolerations.push(toleration);
            }
        }
        Ok(())
    }

    /// Makes the change, unless it narrows the required terms so that no node could take the pod.
    fn attempt(&mut self, change: impl FnOnce(&mut Self) -> Result<(), MergeError>) -> Result<bool, MergeError> {
        self.budget.spend(budget::of_terms(self.fields.terms()))?;
        let before = self.fields.terms().to_vec();
        change(self)?;
        let yields = self.fields.terms() != before && self.is_contradictory()?;
        if yields {
            *self.fields.terms_mut() = before;
        }
        Ok(!yields)
    }

    fn is_contradictory(&mut self) -> Result<bool, Exhausted> {
        let exclusions: Vec<_> = self.exclusions.iter().map(|exclusion| &exclusion.not_in).collect();
        Ok(terms::contradiction(&self.fields.node_selector, self.fields.terms(), &exclusions, self.budget)?.is_some())
    }

    /// Updates a toleration for the same taints instead of adding one, since the first toleration that matches a taint
    /// sets the time of eviction.
    fn tolerate(&mut self, toleration: Toleration) -> Result<(), Exhausted> {
        let kept = self.kept.map_or(&[][..], |kept| &kept.tolerations);
        let comparison = COMPARE + toleration.key.len() / 16;
        self.budget.spend(ENTRY + (kept.len() + self.fields.tolerations.len()) * comparison)?;
        if toleration.is_default() && !self.given_defaults.contains(&toleration.key) {
            self.given_defaults.push(toleration.key.clone());
        }
        if !kept.iter().any(|own| own.is_like(&toleration) && !own.is_default()) {
            match self.fields.tolerations.iter_mut().find(|own| own.is_like(&toleration)) {
                Some(own) => own.toleration_seconds = toleration.toleration_seconds,
                None => self.fields.tolerations.push(toleration),
            }
        }
        Ok(())
    }

    /// Adds a pool's node affinity.
    fn place(&mut self, pool: &ResolvedPool) -> Result<(), MergeError> {
        let (wanted, terms) = (&pool.requirement, self.fields.terms_mut());
        match pool.placement {
            Placement::Forbid if wanted.operator == Operator::NotIn => terms::forbid(terms, wanted, self.budget),
            Placement::Require | Placement::Forbid => terms::require(terms, &[Term::of(wanted.clone())], self.budget),
            Placement::Prefer | Placement::Avoid => {
                let preference = Term::of(wanted.clone());
                Ok(self.prefer(&[Preferred { weight: pool.weight, preference, ..Preferred::default() }])?)
            }
            // Allow asks for no affinity.
            _ => Ok(()),
        }
    }

    fn prefer(&mut self, given: &[Preferred]) -> Result<(), Exhausted> {
        let price = |term: &Preferred| budget::of_term(&term.preference);
        add_new(&mut self.fields.affinity.node.preferred, given, price, self.budget)
    }
}

/// Skips the entries that are there already: two equal preferred terms would count twice. `price` is that of a copy.
fn add_new<T: Clone + PartialEq>(
    own: &mut Vec<T>,
    given: &[T],
    price: impl Fn(&T) -> usize,
    budget: &mut Budget,
) -> Result<(), Exhausted> {
    for entry in given {
        let price = price(entry);
        budget.spend(price + own.len() * (COMPARE + price / 16))?;
        if !own.contains(entry) {
            own.push(entry.clone());
        }
    }
    Ok(())
}

fn add_pod_terms(own: &mut PodAffinity, given: &PodAffinity, budget: &mut Budget) -> Result<(), Exhausted> {
    let price = |term: &PodConstraint| term.text().len();
    add_new(&mut own.required, &given.required, price, budget)?;
    add_new(&mut own.preferred, &given.preferred, price, budget)
}
