//! The three strategies, and the order in which rules and exclusive pools apply.

use serde_json::Value;
use valet_api::{MergeStrategy, Placement};

use super::admit::Refusal;
use super::budget::Budget;
use super::fields::{Fields, PodAffinity, Preferred, is_empty};
use super::rule::Source;
use super::step::{Pool, Step};
use super::terms::{self, TooLarge};
use super::view::Subject;
use crate::domain::Domains;
use crate::requirement::{Operator, Requirement, Term};
use crate::toleration::Toleration;

const DEFAULT_SCHEDULER: &str = "default-scheduler";
/// A field that no rule overwrites only ever gains entries, so a few passes are enough. This bounds the work regardless.
const MAX_PASSES: usize = 16;

/// All that applies to one pod, in order.
pub(super) struct Program<'a> {
    pub steps: Vec<Step<'a>>,
    /// For each group in `excluders`, a NotIn on its exclusive assignments.
    pub exclusions: Vec<Requirement>,
    pub excluders: Vec<Source>,
}

impl Program<'_> {
    /// The pod's fields once everything has applied. Running it on its own result changes nothing,
    /// which matters because the API server calls the webhook again if another one changes the pod.
    pub fn run(&self, pod: &Subject, incoming: &Fields) -> Result<Fields, Refusal> {
        let budget = &mut Budget::default();
        let mut result = self.pass(pod, incoming, budget)?;
        // Overwriting can reopen a gap, or close one, that an IfUnset rule saw differently the first time.
        if self.steps.iter().any(|step| step.rule.strategy == MergeStrategy::OverwriteAll) {
            for _ in 1..MAX_PASSES {
                let next = self.pass(pod, &result, budget)?;
                if next == result {
                    break;
                }
                result = next;
            }
            result.keep_order_of(incoming);
        }
        Ok(result)
    }

    fn pass(&self, pod: &Subject, before: &Fields, budget: &mut Budget) -> Result<Fields, Refusal> {
        let mut pass = Pass {
            fields: before.clone(),
            kept: pod.has_runtime_class.then_some(before),
            is_pinned: pod.is_pinned,
            exclusions: &self.exclusions,
            scheduler_is_enforced: false,
            tolerations_were_replaced: false,
        };
        for step in &self.steps {
            if !budget.allows(step, &pass.fields) {
                return Err(Refusal::TooMuchWork(step.rule.id.clone()));
            }
            pass.apply(step).map_err(|TooLarge| Refusal::TooManyTerms(Source::Rule(step.rule.id.clone())))?;
        }
        let mut fields = pass.fields;
        for (barred, group) in self.exclusions.iter().zip(&self.excluders) {
            terms::exclude(fields.terms_mut(), &barred.key, &barred.values)
                .map_err(|TooLarge| Refusal::TooManyTerms(group.clone()))?;
        }
        fields.keep_order_of(before);
        Ok(fields)
    }
}

struct Pass<'a> {
    fields: Fields,
    /// With a RuntimeClass: the fields whose nodeSelector and tolerations must stay. The API server has
    /// merged the class's into the pod's own by now, and refuses a pod that contradicts them.
    kept: Option<&'a Fields>,
    is_pinned: bool,
    exclusions: &'a [Requirement],
    scheduler_is_enforced: bool,
    tolerations_were_replaced: bool,
}

impl Pass<'_> {
    fn apply(&mut self, step: &Step) -> Result<(), TooLarge> {
        match step.rule.strategy {
            MergeStrategy::Merge => self.merge(step)?,
            MergeStrategy::OverwriteAll => {
                self.clear(step);
                self.merge(step)?;
            }
            MergeStrategy::IfUnset => self.fill(step)?,
        }
        let mut anti_affinity = step.injection.anti_affinity.iter();
        anti_affinity
            .try_for_each(|forbidden| terms::forbid(self.fields.terms_mut(), &forbidden.key, &forbidden.values))
    }

    fn merge(&mut self, step: &Step) -> Result<(), TooLarge> {
        let rule = &step.injection.fields;
        for (key, value) in step.node_selector.iter() {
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
            self.scheduler_is_enforced |= step.rule.enforced;
        }
        for pool in &step.pools {
            place(&mut self.fields, pool)?;
            pool.tolerations().into_iter().for_each(|toleration| self.tolerate(toleration));
        }
        Ok(())
    }

    /// Empties the fields that the rule sets, but for what must outlive an overwrite.
    fn clear(&mut self, step: &Step) {
        let (rule, fields) = (&step.injection.fields, &mut self.fields);
        if !step.node_selector.is_empty() {
            fields.node_selector = self.kept.map(|kept| kept.node_selector.clone()).unwrap_or_default();
        }
        if !is_empty(&rule.affinity) {
            let replaced = std::mem::take(&mut fields.affinity);
            if self.is_pinned {
                fields.affinity.node.required = replaced.node.required;
            }
        }
        if !rule.tolerations.is_empty() {
            // Without these a pod is evicted the moment its node blinks.
            let is_vital = |own: &Toleration| {
                own.key.starts_with("node.kubernetes.io/")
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

    fn fill(&mut self, step: &Step) -> Result<(), TooLarge> {
        let rule = &step.injection.fields;
        // Gaps are judged on the pod as the rule found it, so that one part of a rule does not shut out another.
        let found = self.fields.clone();
        for (key, value) in step.node_selector.iter().filter(|(key, _)| !found.has_chosen(key)) {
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
        let has_default_scheduler = found.scheduler_name.as_deref().is_none_or(|name| name == DEFAULT_SCHEDULER);
        if rule.scheduler_name.is_some() && has_default_scheduler && !self.scheduler_is_enforced {
            self.fields.scheduler_name.clone_from(&rule.scheduler_name);
        }
        step.pools.iter().try_for_each(|pool| self.fill_pool(pool, &found))
    }

    fn fill_pool(&mut self, pool: &Pool, found: &Fields) -> Result<(), TooLarge> {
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
    fn attempt(&mut self, change: impl FnOnce(&mut Fields) -> Result<(), TooLarge>) -> Result<bool, TooLarge> {
        let before = self.fields.terms().to_vec();
        change(&mut self.fields)?;
        let yields = self.fields.terms() != before && self.is_contradictory();
        if yields {
            *self.fields.terms_mut() = before;
        }
        Ok(!yields)
    }

    fn is_contradictory(&self) -> bool {
        terms::contradiction(&self.fields.node_selector, self.fields.terms(), self.exclusions).is_some()
    }

    /// In the place of a like one, since the first toleration that matches a taint sets the time of eviction.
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
fn place(fields: &mut Fields, pool: &Pool) -> Result<(), TooLarge> {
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
        Placement::Allow => {}
    }
    Ok(())
}

/// Two equal preferred terms would count twice.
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
