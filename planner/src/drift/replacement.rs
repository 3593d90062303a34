//! The pod that would take an existing pod's place today.

use std::cell::{OnceCell, RefCell};
use std::cmp::Ordering;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::attribution::{Attributor, Effect, applied_effects};
use super::incoming::{Certainty, as_from_template, before_valet, foreign_tolerations, template_for};
use super::verdict::RuleChange;
use crate::admission::{self, Budget, Evaluation, FULL, MutationPlan, Refusal, ResolvedSplit, RuleOutcome, Undo};
use crate::catalog::{AdmissionAttributes, Catalog, Source};
use crate::cluster::{ClusterState, Pod, PodClass};
use crate::k8s::{Resources, SchedulingSpec, Toleration, stable_hash};

/// The rules and groups that applied when a pod was created. With each, how the time of its last edit compares with
/// the pod's creation; `None` if it has been deleted.
pub(super) type History = Vec<(Source, Option<Ordering>)>;

pub(super) fn history(catalog: &Catalog, class: &PodClass, created: Option<Timestamp>) -> History {
    let sources = Source::parse_list(class.rules_annotation.as_deref().unwrap_or_default(), &class.namespace);
    let age = |source: &Source| catalog.meta_of(source).map(|meta| meta.spec_changed.cmp(&created));
    sources.into_iter().map(|source| (source.clone(), age(&source))).collect()
}

#[derive(Clone)]
pub(crate) struct Replacement<'a> {
    pub cluster: &'a ClusterState,
    /// Of the existing pod.
    pub class: Arc<PodClass>,
    /// With what rules would select the replacement by.
    made: Arc<PodClass>,
    /// Of the replacement, once it is admitted.
    admitted_class: OnceCell<Arc<PodClass>>,
    /// The same with the annotations that admission would give it.
    created_class: OnceCell<Arc<PodClass>>,
    foreign_tolerations: Vec<Toleration>,
    pub(super) history: History,
    /// Its scheduling fields before admission.
    pub incoming: SchedulingSpec,
    pub(super) certainty: Certainty,
    /// Its scheduling fields after admission.
    pub admitted: Result<SchedulingSpec, Refusal>,
    /// `admitted` has only its union.
    pub split: Option<ResolvedSplit>,
    /// `admitted` as it was before it was given a subset, if it has been.
    before_subset: Option<Arc<SchedulingSpec>>,
    /// Whether a rule selects it depends on a device claim that is not known, so the existing pod is not judged.
    pub(super) is_undecided: bool,
    by_subset: RefCell<HashMap<usize, Rc<Self>>>,
    pub(super) applied: Vec<Source>,
    audited: Vec<Source>,
    /// What has become of the rules in `history`.
    pub(super) changes: Vec<RuleChange>,
    effects: OnceCell<Vec<Effect>>,
    /// What its admission took, in the units of a review's budget.
    pub(super) work: usize,
}

impl<'a> Replacement<'a> {
    pub fn of(cluster: &'a ClusterState, class: Arc<PodClass>, created: Option<Timestamp>) -> Self {
        let history = history(&cluster.catalog, &class, created);
        Self::new(cluster, class, history)
    }

    pub(super) fn new(cluster: &'a ClusterState, class: Arc<PodClass>, history: History) -> Self {
        let labels = cluster.namespaces.labels_of(&class.namespace);
        let (catalog, budget) = (&cluster.catalog, &mut Budget::new(FULL));
        let mut plan_for = |class: &PodClass| match catalog.scope.skips(&class.namespace, &labels, &class.labels) {
            Some(_) => Ok(MutationPlan::empty(catalog)),
            None => MutationPlan::new(
                catalog,
                &AdmissionAttributes::replacing(class, &labels, &catalog.device_claims),
                budget,
            ),
        };
        let mut made = as_from_template(&class, &cluster.owners);
        let mut plan = plan_for(&made);
        // A rule that the pod got, and that selects it but not its template, goes by what another webhook adds.
        let lost = |plan: &Result<MutationPlan, Refusal>| {
            let sources = plan.as_ref().map(MutationPlan::sources).unwrap_or_default();
            history.iter().filter(|(source, age)| age.is_some() && !sources.contains(source)).count()
        };
        if lost(&plan) > 0
            && let own = plan_for(&class)
            && lost(&own) < lost(&plan)
        {
            (made, plan) = (class.clone(), own);
        }
        let pod = AdmissionAttributes::replacing(&made, &labels, &catalog.device_claims);
        let changes = plan.as_ref().map(|plan| changes(plan, &pod, &class, &history)).unwrap_or_default();
        let (incoming, certainty) = before_valet(&class, &cluster.owners, !changes.is_empty());
        let (applied, audited) = plan.as_ref().map(|plan| (plan.sources(), plan.audited.clone())).unwrap_or_default();
        let split = plan.as_ref().ok().and_then(|plan| plan.split.clone());
        let is_undecided = plan.as_ref().is_ok_and(|plan| plan.undecided.is_some());
        let admitted = plan.and_then(|plan| {
            let result = admission::merge(&plan, &pod, &incoming, budget)?;
            admission::warnings(&plan, (&incoming, &result), budget).map(|_| result)
        });
        Self {
            cluster,
            foreign_tolerations: foreign_tolerations(&class, &incoming, cluster),
            class,
            made: made.clone(),
            admitted_class: OnceCell::new(),
            created_class: OnceCell::new(),
            history,
            incoming,
            certainty,
            admitted,
            split,
            before_subset: None,
            is_undecided,
            by_subset: RefCell::default(),
            applied,
            audited,
            changes,
            effects: OnceCell::new(),
            work: FULL - budget.left(),
        }
    }

    /// The pod that would take the place of `old`, which is of its class.
    pub fn pod(&self, old: &Pod) -> Result<Pod, &Refusal> {
        let admitted = self.admitted.as_ref()?;
        let class = self.admitted_class.get_or_init(|| {
            let mut class = PodClass::clone(&self.made);
            class.spec = Arc::new(admitted.clone());
            class.before_subset = self.before_subset.clone();
            class.repels_pods = !admitted.affinity.pod_anti.required.is_empty();
            if let Some(template) = template_for(&self.class, &self.cluster.owners) {
                class.host_ports = template.class.host_ports.iter().chain(&class.host_ports).copied().collect();
            }
            self.cluster.apply_classes(&mut class);
            Arc::new(class)
        });
        Ok(old.successor(class.clone(), self.requests(old, admitted)))
    }

    /// The same pod as the cluster would store it, so that it can be judged and replaced in turn.
    pub fn created(&self, old: &Pod, now: Timestamp) -> Result<Pod, &Refusal> {
        let pod = self.pod(old)?;
        let class = self.created_class.get_or_init(|| {
            let mut class = PodClass::clone(&pod.class);
            class.subset = None;
            class.rules_annotation = Source::list(&self.applied);
            class.undo_annotation = Some(Undo::annotation(None, &self.incoming, &class.spec).0);
            Arc::new(class)
        });
        Ok(pod.with_class(class.clone()).created_at(now))
    }

    /// The same pod without the tolerations that it is not sure to get. `None` if it has none such.
    pub fn without_foreign_tolerations(&self, pod: &Pod) -> Option<Pod> {
        let is_given_by_rule =
            |toleration| self.effects().iter().any(|(_, effect)| effect.tolerations.contains(toleration));
        let unsure = Vec::from_iter(self.foreign_tolerations.iter().filter(|toleration| !is_given_by_rule(toleration)));
        let mut pod = Some(pod).filter(|_| !unsure.is_empty())?.clone();
        Arc::make_mut(&mut Arc::make_mut(&mut pod.class).spec)
            .tolerations
            .retain(|toleration| !unsure.contains(&toleration));
        Some(pod)
    }

    /// The template's. The old pod's count where they are larger, since a LimitRange or a webhook with a sidecar would add
    /// as much again, unless a resize has made them so.
    fn requests(&self, old: &Pod, admitted: &SchedulingSpec) -> Resources {
        let (mut requests, overhead) = (Resources::clone(&old.requests), self.cluster.overhead_of(admitted));
        if admitted.runtime_class() != old.class.spec.runtime_class() {
            requests.add(&overhead);
        }
        if let Some(template) = template_for(&self.class, &self.cluster.owners) {
            let mut written = Resources::clone(&template.requests);
            written.add(&overhead);
            match old.class.was_resized {
                true => written.iter().for_each(|(resource, amount)| requests.set(resource, amount)),
                false => requests.raise_to(&written),
            }
        }
        requests
    }

    /// Its scheduling fields once it has been given this subset.
    pub(super) fn narrowed(&self, subset: usize) -> Option<SchedulingSpec> {
        Some(self.split.as_ref()?.narrow(self.admitted.as_ref().ok()?, subset))
    }

    /// The replacement as it would be once it had been given this subset.
    pub fn within(self: &Rc<Self>, subset: usize) -> Rc<Self> {
        let narrow = || {
            let admitted = self.narrowed(subset).map_or_else(|| self.admitted.clone(), Ok);
            Rc::new(Self {
                admitted,
                before_subset: self
                    .admitted
                    .as_ref()
                    .ok()
                    .filter(|spec| !spec.spread.is_empty())
                    .cloned()
                    .map(Arc::new),
                admitted_class: OnceCell::new(),
                created_class: OnceCell::new(),
                by_subset: RefCell::default(),
                ..Self::clone(self)
            })
        };
        let narrowed = self.by_subset.borrow().get(&subset).cloned().unwrap_or_else(narrow);
        self.by_subset.borrow_mut().entry(subset).or_insert(narrowed).clone()
    }

    /// The position of the subset that the existing pod was given, if today's split has it.
    pub fn own_subset(&self) -> Option<usize> {
        self.split.as_ref()?.split.position(self.class.subset.as_deref()?)
    }

    /// The rules and groups that were applied to the existing pod.
    pub fn recorded(&self) -> impl Iterator<Item = &Source> {
        self.history.iter().map(|(source, _)| source)
    }

    /// The rules and groups that select the pod today, whether to apply, to audit or to refuse.
    pub fn selecting(&self) -> Vec<Source> {
        if self.admitted.is_ok() {
            return [&self.applied[..], &self.audited].concat();
        }
        let selecting =
            self.evaluate(admission::effects).into_iter().filter(|it| !matches!(it.outcome, RuleOutcome::Missed(_)));
        selecting.map(|evaluation| evaluation.source).collect()
    }

    /// Nothing for a pod that is out of scope.
    pub fn evaluate(&self, rules: fn(&Catalog, &AdmissionAttributes) -> Vec<Evaluation>) -> Vec<Evaluation> {
        let labels = self.cluster.namespaces.labels_of(&self.class.namespace);
        let catalog = &self.cluster.catalog;
        match catalog.scope.skips(&self.class.namespace, &labels, &self.made.labels) {
            Some(_) => Vec::new(),
            None => rules(catalog, &AdmissionAttributes::replacing(&self.made, &labels, &catalog.device_claims)),
        }
    }

    pub(super) fn effects(&self) -> &[Effect] {
        self.effects.get_or_init(|| applied_effects(self.evaluate(admission::effects)))
    }

    /// A hash of what the rules and exclusive pools give such a pod, whatever the pod has itself. It changes with every
    /// edit of one of them, also with one that takes another back.
    pub fn rules_hash(&self) -> u64 {
        let version = |(source, _): &Effect| self.cluster.catalog.meta_of(source).map(|it| (&it.uid, it.generation));
        stable_hash((self.effects(), Vec::from_iter(self.effects().iter().map(version))))
    }

    /// The values of the pod's own that the rules would replace, in words.
    pub fn overridden(&self) -> Vec<String> {
        self.admitted.as_ref().map(|admitted| Undo::annotation(None, &self.incoming, admitted).1).unwrap_or_default()
    }

    pub fn had_a_deleted_rule(&self) -> bool {
        self.history.iter().any(|(_, age)| age.is_none())
    }

    /// For the failures of the replacement.
    pub fn attributor(&self) -> Attributor<'_> {
        let owner = self.cluster.owners.of(&self.class).filter(|owner| owner.has_made(&self.class) != Some(false));
        Attributor {
            catalog: &self.cluster.catalog,
            incoming: &self.incoming,
            certainty: self.certainty,
            effects: self.effects().iter().collect(),
            existing: Some((&self.class, owner.and_then(|owner| owner.template()).map(|pod| &*pod.class.spec))),
            rules_changed: !self.changes.is_empty(),
            of_stored_pod: false,
            subset: None,
        }
    }

    /// For the failures of the existing pod.
    pub fn attributor_of_stored_pod(&self) -> Attributor<'_> {
        let mut attributor = Attributor { of_stored_pod: true, ..self.attributor() };
        attributor.effects.retain(|(source, _)| self.recorded().any(|recorded| recorded == source));
        attributor.subset = self.split.as_ref().zip(self.own_subset()).map(|(split, at)| (&split.rule, split.term(at)));
        attributor
    }
}

fn changes(plan: &MutationPlan, pod: &AdmissionAttributes, class: &PodClass, history: &History) -> Vec<RuleChange> {
    let applied = plan.sources();
    let change = |(source, age): &(Source, Option<Ordering>)| match age {
        None => Some(RuleChange::Deleted(source.clone())),
        Some(_) if !applied.contains(source) => Some(RuleChange::NoLongerApplies(source.clone())),
        Some(age) => age.is_gt().then(|| RuleChange::Edited(source.clone())),
    };
    let changes: Vec<_> = history.iter().filter_map(change).collect();
    // A namespace's labels have no date. But the same rules, applied to their own result, change nothing. The API
    // server rewrites the selectors in pod affinity and spread constraints, so those are not compared.
    let differs = || {
        admission::merge(plan, pod, &class.spec, &mut Budget::new(FULL)).is_ok_and(|again| {
            again.node_constraints() != class.spec.node_constraints() || again.scheduler() != class.spec.scheduler()
        })
    };
    let are_the_same_rules = !applied.is_empty() && history.iter().map(|(source, _)| source).eq(&applied);
    if changes.is_empty() && are_the_same_rules && differs() {
        return vec![RuleChange::GiveSomethingElse(applied)];
    }
    changes
}
