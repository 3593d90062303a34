//! A rule made ready for one pod: with the values from its namespace, and the keys of its groups.

use std::borrow::Cow;

use valet_api::v1alpha1::{Labels, MergeStrategy, Placement};

use super::refusal::Refusal;
use super::spread_over;
use crate::catalog::{AdmissionAttributes, Catalog, Injection, Reach, Rule};
use crate::cluster::{KARPENTER_CAPACITY_TYPE, KARPENTER_NODE_POOL};
use crate::k8s::{Operator, PodConstraint, Requirement, Toleration, Values, names};
use crate::validation::{NamedPools, RuleKind};

pub(super) struct ResolvedRule<'a> {
    pub rule: &'a Rule,
    pub injection: &'a Injection,
    pub node_selector: Cow<'a, Labels>,
    /// Its `topologySpreadConstraints`, and those that its `spreadOver` makes for the pod.
    pub spread: Cow<'a, [PodConstraint]>,
    pub reach: Reach,
    /// Whoever may write a namespace's rules must not be able to open an exclusive pool, nor may whoever passes a pod off
    /// as a DaemonSet's.
    pub may_grant: bool,
    /// Without those of its split.
    pub pools: Vec<ResolvedPool<'a>>,
    /// Its split is the one that counts.
    pub splits: bool,
}

pub(super) struct ResolvedPool<'a> {
    named: &'a NamedPools,
    pub placement: Placement,
    pub weight: i32,
    /// What the placement asks of the group's label.
    pub requirement: Requirement,
}

impl<'a> ResolvedRule<'a> {
    pub fn new(rule: &'a Rule, reach: Reach, pod: &AdmissionAttributes, catalog: &Catalog) -> Result<Self, Refusal> {
        let injection = rule.injection.as_ref().map_err(|errors| Refusal::InvalidEnforcedRule {
            rule: rule.id.clone(),
            cause: errors.first().map(ToString::to_string).unwrap_or_default(),
        })?;
        let injection = rule.allowing.as_deref().filter(|_| reach == Reach::AllowedPools).unwrap_or(injection);
        let from_namespace = |label: &String| {
            pod.namespace_labels.get(label).cloned().ok_or_else(|| Refusal::MissingNamespaceLabel {
                rule: rule.id.clone(),
                namespace: crate::text::line(pod.namespace, 80),
                label: label.clone(),
            })
        };
        let mut node_selector = Cow::Borrowed(&injection.fields.node_selector);
        for (key, label) in &injection.selector_from_namespace {
            node_selector.to_mut().insert(key.clone(), from_namespace(label)?);
        }
        // A pod that the rule as a whole leaves alone is not refused for its namespace's labels.
        let is_wanted = |pool: &&NamedPools| match &pool.from_namespace_label {
            Some(label) => reach == Reach::Whole || pod.namespace_labels.contains_key(label),
            None => pool.subset.is_none(),
        };
        let pools = injection.pools.iter().filter(is_wanted).map(|pool| {
            let assignments = match &pool.from_namespace_label {
                Some(label) => Values::from_iter([from_namespace(label)?]),
                None => pool.assignments.clone(),
            };
            if pool.placement == Placement::Forbid && !catalog.knows_key_of_group(&pool.group) {
                return Err(Refusal::UnknownForbiddenGroup { rule: rule.id.clone(), group: pool.group.clone() });
            }
            Ok(ResolvedPool::new(pool, assignments, catalog))
        });
        let (pools, mut spread) = (pools.collect::<Result<_, Refusal>>()?, Cow::from(&injection.fields.spread));
        if let Some(label) = injection.spread_over.first().and_then(|_| spread_over::sibling_label(pod)) {
            spread
                .to_mut()
                .extend(injection.spread_over.iter().filter_map(|over| spread_over::constraint(over, &label)));
        }
        let may_grant = rule.id.kind() == RuleKind::Cluster && (rule.enforced || !pod.is_foreign_daemon);
        Ok(Self { rule, injection, node_selector, spread, reach, may_grant, splits: false, pools })
    }

    /// The exclusive pools of `group` that this rule opens to the pod.
    pub fn grants(&self, group: &str) -> impl Iterator<Item = &str> {
        let opened =
            self.pools.iter().filter(move |pool| self.may_grant && pool.named.group == group && pool.lets_in());
        let of_subsets = self.subset_pools().filter(move |pool| self.may_grant && pool.group == group);
        opened
            .map(|pool| &pool.requirement.values)
            .chain(of_subsets.map(|pool| &pool.assignments))
            .flat_map(Values::iter)
    }

    pub fn subset_pools(&self) -> impl Iterator<Item = &NamedPools> {
        self.injection.pools.iter().filter(|pool| self.splits && pool.subset.is_some())
    }

    /// At most how many keys [`Self::binds`] compares.
    pub fn keys_bound(&self) -> usize {
        let Injection { fields, anti_affinity, .. } = self.injection;
        let subsets = self.rule.split().into_iter().flat_map(|split| &split.subsets);
        let of_subsets: usize = subsets.map(|subset| 1 + subset.node_selector.len()).sum();
        8 + fields.terms().len() + fields.requirements().count() + anti_affinity.len() + self.pools.len() + of_subsets
    }

    /// A warning for each label of the namespace that should name a pool and does not.
    pub fn unknown_pools(&self, catalog: &Catalog, namespace: &str) -> impl Iterator<Item = String> {
        self.pools.iter().filter_map(move |pool @ ResolvedPool { named, .. }| {
            let (label, value) = (named.from_namespace_label.as_ref()?, pool.requirement.values.single()?);
            let problem =
                catalog.named_group(&named.group).problem_with_label(&named.group, namespace, label, value)?;
            Some(format!("{}: {problem}", self.rule.id))
        })
    }

    /// Whether it constrains this node label, which has its current name, even if the pod has chosen another value.
    pub fn binds(&self, key: &str) -> bool {
        let is_it = |wanted: &Requirement| names::current(&wanted.key) == key;
        let binding = self.pools.iter().filter(|pool| matches!(pool.placement, Placement::Require | Placement::Forbid));
        self.injection.anti_affinity.iter().any(is_it)
            || self.rule.strategy() != MergeStrategy::IfUnset
                && (names::values_in(&self.node_selector, key).next().is_some()
                    || self.injection.fields.requirements().chain(binding.map(|pool| &pool.requirement)).any(is_it))
    }
}

impl<'a> ResolvedPool<'a> {
    pub fn new(pool: &'a NamedPools, values: Values, catalog: &Catalog) -> Self {
        let key = catalog.key_of_group(&pool.group);
        let operator = match (pool.placement, values.is_empty()) {
            (Placement::Avoid | Placement::Forbid, true) => Operator::DoesNotExist,
            (Placement::Avoid | Placement::Forbid, false) => Operator::NotIn,
            (_, true) => Operator::Exists,
            (_, false) => Operator::In,
        };
        let requirement = match (pool.placement, &operator, &*key) {
            (Placement::Avoid, Operator::DoesNotExist, KARPENTER_NODE_POOL) => avoiding_karpenter(&pool.group, catalog),
            _ => Requirement { key, operator, values, ..Requirement::default() },
        };
        Self { named: pool, placement: pool.placement, weight: pool.weight, requirement }
    }

    fn lets_in(&self) -> bool {
        matches!(self.requirement.operator, Operator::In | Operator::Exists)
    }

    /// These name no effect, and an untainted pool gets them too, so that they still hold after the group is edited.
    pub fn tolerations(&self) -> Vec<Toleration> {
        let toleration = |operator: &str, value: &str| Toleration {
            key: self.requirement.key.clone(),
            operator: operator.to_owned(),
            value: value.to_owned(),
            ..Toleration::default()
        };
        match self.requirement.operator {
            Operator::In => self.requirement.values.iter().map(|value| toleration("Equal", value)).collect(),
            Operator::Exists => vec![toleration("Exists", "")],
            _ => Vec::new(),
        }
    }
}

/// Karpenter makes no node for a pod that so much as prefers its NodePool label not to exist. So this names the group's
/// pools, or if it lists none, another label that each of Karpenter's nodes has.
fn avoiding_karpenter(group: &str, catalog: &Catalog) -> Requirement {
    let pools = catalog.group(group).into_iter().flat_map(|group| &group.pools);
    match Values::from_iter(pools.filter(|name| names::is_name(name))) {
        pools if pools.is_empty() => Requirement::new(KARPENTER_CAPACITY_TYPE, Operator::DoesNotExist, pools),
        pools => Requirement::new(KARPENTER_NODE_POOL, Operator::NotIn, pools),
    }
}
