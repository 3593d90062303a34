//! A term of pod affinity or a spread constraint, decoded.

use serde::Deserialize;
use valet_api::Labels;
use valet_api::v1alpha1::LabelSelector;

use super::selector::Selector;

#[derive(Debug, Default, Deserialize)]
#[serde(from = "RawTerm")]
pub(crate) struct PodTerm {
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub match_label_keys: Vec<String>,
    pub mismatch_label_keys: Vec<String>,
    /// With neither of these two, it reaches its own pod's namespace.
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<Selector>,
    // These are for spread constraints.
    pub max_skew: usize,
    pub min_domains: usize,
    pub honors_node_affinity: bool,
    pub honors_taints: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawTerm {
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

impl From<RawTerm> for PodTerm {
    fn from(raw: RawTerm) -> Self {
        let compile = |selector: LabelSelector| Selector::compile(&Labels::new(), Some(&selector));
        let mut namespaces = raw.namespaces.unwrap_or_default();
        namespaces.sort_unstable();
        namespaces.dedup();
        Self {
            selector: raw.label_selector.map(compile),
            match_label_keys: raw.match_label_keys.unwrap_or_default(),
            mismatch_label_keys: raw.mismatch_label_keys.unwrap_or_default(),
            namespaces,
            namespace_selector: raw.namespace_selector.map(compile),
            max_skew: raw.max_skew,
            min_domains: raw.min_domains.unwrap_or(1),
            honors_node_affinity: raw.node_affinity_policy.is_none_or(|policy| policy == "Honor"),
            honors_taints: raw.node_taints_policy.is_some_and(|policy| policy == "Honor"),
        }
    }
}
