//! The CustomResourceDefinitions, and the schemas inside them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, ValidationRule,
};
use kube::CustomResourceExt;

use crate::v1alpha1::{ClusterPodAssignmentRule, NodeAssignmentGroup, PodAssignmentRule, PodEvictionPolicy};

/// The definitions of the four kinds.
pub fn crds() -> [CustomResourceDefinition; 4] {
    [group(), namespaced_rule(), finish(ClusterPodAssignmentRule::crd(), |_| {}), policy()]
}

/// The schema of an eviction policy's `spec`, as the API server applies it.
pub fn policy_schema() -> JSONSchemaProps {
    spec_of(policy())
}

/// The schema of a group's `spec`, as the API server applies it.
pub fn group_schema() -> JSONSchemaProps {
    spec_of(group())
}

/// The schema of a rule's `spec`, as the API server applies it.
pub fn rule_schema() -> JSONSchemaProps {
    spec_of(namespaced_rule())
}

fn policy() -> CustomResourceDefinition {
    finish(PodEvictionPolicy::crd(), |_| {})
}

fn group() -> CustomResourceDefinition {
    finish(NodeAssignmentGroup::crd(), |root| {
        // On creation only, so that a group which kube-valet stored can still be deleted.
        let name = ValidationRule {
            rule: "oldSelf.hasValue() || size(self.metadata.name) <= 63".to_owned(),
            message: Some("metadata.name becomes part of a label key; use at most 63 characters".to_owned()),
            optional_old_self: Some(true),
            ..ValidationRule::default()
        };
        root.x_kubernetes_validations = Some(vec![name]);
    })
}

/// The fields of cluster rules stay in this schema to be refused: left out, they would be dropped
/// without a word, and the rule would apply more widely or more weakly than it was written.
fn namespaced_rule() -> CustomResourceDefinition {
    finish(PodAssignmentRule::crd(), |root| {
        let Some(spec) = spec_mut(root) else { return };
        let refused = [("!self.enforced", ".enforced"), ("!has(self.namespaceSelector)", ".namespaceSelector")];
        spec.x_kubernetes_validations.get_or_insert_default().extend(refused.map(|(rule, field)| ValidationRule {
            rule: rule.to_owned(),
            message: Some("only a ClusterPodAssignmentRule can set this".to_owned()),
            field_path: Some(field.to_owned()),
            ..ValidationRule::default()
        }));
    })
}

fn finish(mut crd: CustomResourceDefinition, edit: impl FnOnce(&mut JSONSchemaProps)) -> CustomResourceDefinition {
    if let Some(root) = root_mut(&mut crd) {
        tidy(root);
        root.x_kubernetes_preserve_unknown_fields = Some(true);
        spec_mut(root).into_iter().for_each(keep_unknown_fields);
        edit(root);
    }
    crd
}

/// Turns what Rust's types suggest into what Kubernetes' own kinds do: a null field is an absent
/// one, and a count is an `int32`.
fn tidy(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    if let Some(values) = &mut schema.enum_ {
        values.retain(|value| !value.0.is_null());
    }
    if matches!(schema.format.as_deref(), Some("uint32" | "int32")) {
        schema.format = Some("int32".to_owned());
        // Older API servers do not check the format.
        schema.minimum.get_or_insert(i32::MIN.into());
        schema.maximum.get_or_insert(i32::MAX.into());
    }
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(tidy);
    if let Some(JSONSchemaPropsOrArray::Schema(entry)) = &mut schema.items {
        tidy(entry);
    }
}

/// The API server would drop a misspelt selector, and leave an object that selects everything. Kept, the field reaches
/// valet's validator, whichever client has sent it.
fn keep_unknown_fields(schema: &mut JSONSchemaProps) {
    if let Some(fields) = &mut schema.properties {
        schema.x_kubernetes_preserve_unknown_fields = Some(true);
        fields.values_mut().for_each(keep_unknown_fields);
    }
    if let Some(JSONSchemaPropsOrArray::Schema(entry)) = &mut schema.items {
        keep_unknown_fields(entry);
    }
}

fn root_mut(crd: &mut CustomResourceDefinition) -> Option<&mut JSONSchemaProps> {
    crd.spec.versions.first_mut()?.schema.as_mut()?.open_api_v3_schema.as_mut()
}

fn spec_mut(root: &mut JSONSchemaProps) -> Option<&mut JSONSchemaProps> {
    root.properties.as_mut()?.get_mut("spec")
}

fn spec_of(mut crd: CustomResourceDefinition) -> JSONSchemaProps {
    root_mut(&mut crd).and_then(spec_mut).map(std::mem::take).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::v1alpha1::{GroupSpec, PolicySpec};

    fn undescribed(path: &str, schema: &JSONSchemaProps) -> Vec<String> {
        let mut found = Vec::new();
        for (name, field) in schema.properties.iter().flatten() {
            let path = format!("{path}.{name}");
            if field.description.as_deref().unwrap_or_default().is_empty() {
                found.push(path.clone());
            }
            found.extend(undescribed(&path, field));
        }
        if let Some(JSONSchemaPropsOrArray::Schema(entry)) = &schema.items {
            found.extend(undescribed(path, entry));
        }
        found
    }

    #[test]
    fn every_field_has_a_description() {
        for mut crd in crds() {
            let kind = crd.spec.names.kind.clone();
            assert_eq!(undescribed(&kind, root_mut(&mut crd).unwrap()), Vec::<String>::new());
        }
    }

    #[test]
    fn an_empty_spec_gets_the_same_defaults_from_json_as_from_rust() {
        assert_eq!(serde_json::from_str::<GroupSpec>("{}").unwrap(), GroupSpec::default());
        assert_eq!(serde_json::from_str::<PolicySpec>("{}").unwrap(), PolicySpec::default());
    }
}
