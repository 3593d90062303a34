//! Which pods the webhook is called for.
//!
//! The API server decides that, from the selectors in the webhook configuration. The chart records what it
//! rendered them from, and this reads the record the same way.

use regex_lite::Regex;
use serde::{Deserialize, Deserializer};
use valet_api::v1alpha1::LabelSelector;
use valet_api::{Labels, keys};

use crate::k8s::{Requirement, Selector};

/// The chart's record of the webhook's scope.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scope {
    excluded: Vec<String>,
    honor_ignore_label: bool,
    opt_in: bool,
    process_namespaces: Vec<Pattern>,
    bypass_namespaces: Vec<Pattern>,
    #[serde(deserialize_with = "compiled")]
    pub(super) object_selector: Selector,
}

fn compiled<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Selector, D::Error> {
    Ok(Selector::compile(&Labels::new(), Some(&LabelSelector::deserialize(deserializer)?)))
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text).map(Self).map_err(|error| format!("the expression {text:?}: {error}"))
    }
}

/// Why the webhook never sees a namespace's pods.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OutOfScope {
    #[error("kube-system and valet's own namespace are always left alone")]
    Excluded,
    #[error("it has the label {}", keys::IGNORE_LABEL)]
    Ignored,
    #[error("the webhook is opt-in, and the namespace lacks the label {}", keys::ENABLED_LABEL)]
    NotOptedIn,
    #[error("it matches {0} in webhook.bypassNamespaces")]
    Bypassed(String),
    #[error("it matches nothing in webhook.processNamespaces")]
    NotProcessed,
}

/// Why the webhook is not called for a pod.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Skip {
    #[error(transparent)]
    Namespace(OutOfScope),
    #[error("its labels do not match {0} in webhook.objectSelector")]
    Labels(Requirement),
}

impl Skip {
    /// What the reason speaks of.
    pub fn subject(&self) -> &'static str {
        match self {
            Self::Namespace(_) => "namespace",
            Self::Labels(_) => "pod",
        }
    }
}

impl Scope {
    /// valet's own, which the chart lists last.
    pub fn own_namespace(&self) -> Option<&str> {
        self.excluded.last().map(String::as_str)
    }

    /// What the chart installs when no value is set, as far as that is the same in every cluster.
    pub fn chart_default() -> Self {
        Self { excluded: vec!["kube-system".into()], honor_ignore_label: true, ..Self::default() }
    }

    /// The scope that a MutatingWebhookConfiguration records. `None` for one that the chart did not render.
    pub fn recorded_on(configuration: &serde_json::Value) -> Option<Result<Self, String>> {
        let record = configuration["metadata"]["annotations"][keys::SCOPE_ANNOTATION].as_str()?;
        let unreadable = |error| format!("cannot read the annotation {}: {error}", keys::SCOPE_ANNOTATION);
        Some(serde_json::from_str(record).map_err(unreadable))
    }

    /// `None` if the webhook is called for a pod with these labels.
    pub(crate) fn skips(&self, namespace: &str, namespace_labels: &Labels, labels: &Labels) -> Option<Skip> {
        let by_labels = || self.object_selector.first_miss(labels).cloned().map(Skip::Labels);
        self.excludes(namespace, namespace_labels).map(Skip::Namespace).or_else(by_labels)
    }

    /// A requirement of the `objectSelector` that some of the selected pods fail.
    pub(crate) fn gap_in(&self, selected: &Selector) -> Option<&Requirement> {
        self.object_selector.requirements().iter().find(|requirement| !selected.implies(requirement))
    }

    /// `None` if the namespace is in scope.
    pub fn excludes(&self, namespace: &str, labels: &Labels) -> Option<OutOfScope> {
        let matching = |pattern: &&Pattern| pattern.0.is_match(namespace);
        if self.excluded.iter().any(|name| name == namespace) {
            Some(OutOfScope::Excluded)
        } else if self.honor_ignore_label && labels.contains_key(keys::IGNORE_LABEL) {
            Some(OutOfScope::Ignored)
        } else if let Some(pattern) = self.bypass_namespaces.iter().find(matching) {
            Some(OutOfScope::Bypassed(pattern.0.as_str().into()))
        } else if self.opt_in && !labels.contains_key(keys::ENABLED_LABEL) {
            Some(OutOfScope::NotOptedIn)
        } else if !self.process_namespaces.is_empty() && !self.process_namespaces.iter().any(|p| matching(&p)) {
            Some(OutOfScope::NotProcessed)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn verdict(scope: Value, namespace: &str, labels: &[&str]) -> Option<OutOfScope> {
        let labels = labels.iter().map(|key| (key.to_string(), "false".to_owned())).collect();
        serde_json::from_value::<Scope>(scope).unwrap().excludes(namespace, &labels)
    }

    #[test]
    fn an_excluded_namespace_cannot_opt_in() {
        let scope = json!({"excluded": ["valet"], "optIn": true});
        assert_eq!(verdict(scope, "valet", &[keys::ENABLED_LABEL]), Some(OutOfScope::Excluded));
    }

    #[test]
    fn the_labels_count_whatever_their_value() {
        assert_eq!(verdict(json!({"honorIgnoreLabel": true}), "a", &[keys::IGNORE_LABEL]), Some(OutOfScope::Ignored));
        assert_eq!(verdict(json!({"honorIgnoreLabel": false}), "a", &[keys::IGNORE_LABEL]), None);
        assert_eq!(verdict(json!({"optIn": true}), "a", &[keys::ENABLED_LABEL]), None);
        assert_eq!(verdict(json!({"optIn": true}), "a", &[]), Some(OutOfScope::NotOptedIn));
    }

    #[test]
    fn expressions_are_unanchored_and_bypass_wins() {
        let scope = || json!({"processNamespaces": ["team"], "bypassNamespaces": ["-dev$"]});
        assert_eq!(verdict(scope(), "my-team-prod", &[]), None);
        assert_eq!(verdict(scope(), "my-team-dev", &[]), Some(OutOfScope::Bypassed("-dev$".into())));
        assert_eq!(verdict(scope(), "other", &[]), Some(OutOfScope::NotProcessed));
    }

    #[test]
    fn a_selector_has_a_gap_if_it_selects_a_pod_that_is_skipped() {
        let selector = |text: &str| {
            let expression = |words: &str| {
                let words = Vec::from_iter(words.split(' '));
                json!({"key": words[0], "operator": words[1], "values": words[2..]})
            };
            json!({"matchExpressions": Vec::from_iter(text.split(", ").map(expression))})
        };
        for (scope, rule, has_gap) in [
            ("a Exists", "a In x", false),
            ("a Exists", "b In x", true),
            ("a Exists", "a NotIn x", true),
            ("a In x y", "a In x", false),
            ("a In x", "a In x y", true),
            ("a In x", "a In x y, a NotIn y", false),
            ("a In x", "a Exists", true),
            ("a NotIn x", "a NotIn x y", false),
            ("a NotIn x y", "a NotIn x", true),
            ("a NotIn x", "a DoesNotExist", false),
            ("a DoesNotExist", "a NotIn x", true),
            ("a Exists, b Exists", "a In x", true),
        ] {
            let recorded: Scope = serde_json::from_value(json!({"objectSelector": selector(scope)})).unwrap();
            assert_eq!(recorded.gap_in(&compiled(selector(rule)).unwrap()).is_some(), has_gap, "{rule} under {scope}");
        }
    }

    #[test]
    fn an_unreadable_expression_is_named() {
        let error = serde_json::from_value::<Scope>(json!({"bypassNamespaces": ["a("]})).unwrap_err();
        assert!(error.to_string().contains(r#""a(""#), "{error}");
    }
}
