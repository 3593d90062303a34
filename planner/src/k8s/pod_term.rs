//! A required term of pod affinity or a binding spread constraint, ready to be tested against pods.

use serde::Deserialize;
use valet_api::Labels;
use valet_api::v1alpha1::LabelSelector;

use super::namespace::Namespaces;
use super::pod::Pod;
use super::pod_constraint::PodConstraint;
use super::requirement::{Operator, Requirement};
use super::selector::Selector;

pub(crate) struct PodTerm {
    pub topology_key: String,
    /// `None` selects no pod.
    selector: Option<Selector>,
    namespaces: Vec<String>,
    namespace_selector: Option<Selector>,
    // These are for spread constraints.
    pub max_skew: usize,
    pub min_domains: usize,
    pub honors_node_affinity: bool,
    pub honors_taints: bool,
    /// About how many nanoseconds it takes to test a pod.
    pub price: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawTerm {
    topology_key: String,
    label_selector: Option<LabelSelector>,
    match_label_keys: Option<Vec<String>>,
    mismatch_label_keys: Option<Vec<String>>,
    namespaces: Option<Vec<String>>,
    namespace_selector: Option<LabelSelector>,
    max_skew: usize,
    min_domains: Option<usize>,
    node_affinity_policy: Option<String>,
    node_taints_policy: Option<String>,
}

impl PodTerm {
    /// Those of `owner`'s constraints that can keep it off a node.
    pub fn binding(constraints: &[PodConstraint], owner: &Pod) -> Vec<Self> {
        constraints.iter().filter(|it| it.binding().is_some()).map(|it| Self::new(it, owner)).collect()
    }

    fn new(constraint: &PodConstraint, owner: &Pod) -> Self {
        let raw: RawTerm = serde_json::from_str(constraint.text()).unwrap_or_default();
        let compile = |selector: LabelSelector| Selector::compile(&Labels::new(), Some(&selector));
        let by_keys = [(raw.match_label_keys, Operator::In), (raw.mismatch_label_keys, Operator::NotIn)];
        let by_keys = by_keys.iter().flat_map(|(keys, operator)| {
            let requirement =
                |key: &String| Some(Requirement::new(key, operator.clone(), [owner.label(key)?].into_iter().collect()));
            keys.iter().flatten().filter_map(requirement)
        });
        let mut namespaces = raw.namespaces.unwrap_or_default();
        if namespaces.is_empty() && raw.namespace_selector.is_none() {
            namespaces.push(owner.class.namespace.clone());
        }
        namespaces.sort_unstable();
        namespaces.dedup();
        Self {
            topology_key: raw.topology_key,
            selector: raw.label_selector.map(|selector| compile(selector).and(by_keys)),
            namespaces,
            namespace_selector: raw.namespace_selector.map(compile),
            max_skew: raw.max_skew,
            min_domains: raw.min_domains.unwrap_or(1),
            honors_node_affinity: raw.node_affinity_policy.is_none_or(|policy| policy == "Honor"),
            honors_taints: raw.node_taints_policy.is_some_and(|policy| policy == "Honor"),
            price: 20 + constraint.text().len() / 4,
        }
    }

    /// The namespaces that it reaches, unless it selects some by their labels.
    pub fn listed_namespaces(&self) -> Option<&[String]> {
        self.namespace_selector.is_none().then_some(&self.namespaces)
    }

    pub fn reaches(&self, namespace: &str, all: &Namespaces) -> bool {
        self.namespaces.iter().any(|listed| listed == namespace)
            || self.namespace_selector.as_ref().is_some_and(|it| it.is_empty() || it.matches(&all.labels_of(namespace)))
    }

    /// For a pod of a namespace that it reaches.
    pub fn selects(&self, pod: &Pod) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches_pod(pod))
    }

    /// Whether it can tell the pods of one class apart.
    pub fn reads_identity(&self) -> bool {
        self.selector.as_ref().is_some_and(Selector::reads_identity)
    }
}
