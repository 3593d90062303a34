//! A rule made ready for one pod: with the values from its namespace, and the keys of its groups.

use std::borrow::Cow;

use valet_api::v1alpha1::{Labels, MergeStrategy, Placement};

use super::refusal::Refusal;
use crate::catalog::{AdmissionAttributes, Catalog, Injection, Rule};
use crate::k8s::{Operator, Requirement, Toleration, Values};
use crate::validation::{NamedPools, RuleKind};

pub(super) struct ResolvedRule<'a> {
    pub rule: &'a Rule,
    pub injection: &'a Injection,
    pub node_selector: Cow<'a, Labels>,
    /// Without those of its split.
    pub pools: Vec<ResolvedPool<'a>>,
    /// Its split is the one that counts.
    pub splits: bool,
}

pub(super) struct ResolvedPool<'a> {
    group: &'a str,
    pub placement: Placement,
    pub weight: i32,
    /// What the placement asks of the group's label.
    pub requirement: Requirement,
}

impl<'a> ResolvedRule<'a> {
    pub fn new(rule: &'a Rule, pod: &AdmissionAttributes, catalog: &Catalog) -> Result<Self, Refusal> {
        let injection = rule.injection.as_ref().map_err(|errors| Refusal::InvalidEnforcedRule {
            rule: rule.id.clone(),
            cause: errors.first().map(ToString::to_string).unwrap_or_default(),
        })?;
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
        let pools = injection.pools.iter().filter(|pool| pool.subset.is_none()).map(|pool| {
            let assignments = match &pool.from_namespace_label {
                Some(label) => Values::from_iter([from_namespace(label)?]),
                None => pool.assignments.clone(),
            };
            Ok(ResolvedPool::new(pool, catalog.key_of_group(&pool.group), assignments))
        });
        Ok(Self { rule, injection, node_selector, splits: false, pools: pools.collect::<Result<_, Refusal>>()? })
    }

    /// The exclusive assignments of `group` that this rule opens to the pod. Whoever may write a
    /// namespace's rules must not be able to open one, so only cluster rules do.
    pub fn grants(&self, group: &str) -> impl Iterator<Item = &str> {
        let may_grant = self.rule.id.kind() == RuleKind::Cluster;
        let opened = self.pools.iter().filter(move |pool| may_grant && pool.group == group && pool.lets_in());
        let of_subsets = self.subset_pools().filter(move |pool| may_grant && pool.group == group);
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
        self.injection.pools.iter().zip(&self.pools).filter_map(move |(named, pool)| {
            let (label, value) = (named.from_namespace_label.as_ref()?, pool.requirement.values.single()?);
            let problem =
                catalog.named_group(&named.group).problem_with_label(&named.group, namespace, label, value)?;
            Some(format!("{}: {problem}", self.rule.id))
        })
    }

    /// Whether it constrains this node label even if the pod has chosen another value.
    pub fn binds(&self, key: &str) -> bool {
        let mut required = self.injection.fields.requirements();
        let binding = self.pools.iter().filter(|pool| matches!(pool.placement, Placement::Require | Placement::Forbid));
        self.injection.anti_affinity.iter().any(|forbidden| forbidden.key == key)
            || self.rule.strategy() != MergeStrategy::IfUnset
                && (self.node_selector.contains_key(key)
                    || required.any(|wanted| wanted.key == key)
                    || binding.into_iter().any(|pool| pool.requirement.key == key))
    }
}

impl<'a> ResolvedPool<'a> {
    pub fn new(pool: &'a NamedPools, key: String, values: Values) -> Self {
        let operator = match (pool.placement, values.is_empty()) {
            (Placement::Avoid | Placement::Forbid, true) => Operator::DoesNotExist,
            (Placement::Avoid | Placement::Forbid, false) => Operator::NotIn,
            (_, true) => Operator::Exists,
            (_, false) => Operator::In,
        };
        let requirement = Requirement { key, operator, values, ..Requirement::default() };
        Self { group: &pool.group, placement: pool.placement, weight: pool.weight, requirement }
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
