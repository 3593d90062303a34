//! The kinds' fields, defaults and names.

use kube::{CustomResourceExt, Resource};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use valet_api::v1alpha1::{ClusterPodAssignmentRule, NodeAssignmentGroup, PodAssignmentRule};
use valet_tests::yaml_documents;

use crate::facts::Facts;

fn round_trip(object: &Value) -> Value {
    fn through<T: DeserializeOwned + Serialize>(object: &Value) -> Value {
        json!(T::deserialize(object).unwrap_or_else(|error| panic!("cannot read {object}: {error}")))
    }
    match object["kind"].as_str().unwrap() {
        "NodeAssignmentGroup" => through::<NodeAssignmentGroup>(object),
        "PodAssignmentRule" => through::<PodAssignmentRule>(object),
        _ => through::<ClusterPodAssignmentRule>(object),
    }
}

#[test]
fn objects_with_every_field_are_written_as_they_were_read() {
    let mut objects = yaml_documents(include_str!("data/every-field.yaml"));
    let mut namespaced = objects[1].clone();
    namespaced["kind"] = json!("PodAssignmentRule");
    namespaced["metadata"]["namespace"] = json!("shop");
    objects.push(namespaced);
    for object in objects {
        assert_eq!(round_trip(&object), object);
    }
}

#[test]
fn defaults_and_names_are_the_released_ones() {
    let mut facts = Facts::default();
    // Each object has only the fields that are required.
    for object in yaml_documents(include_str!("data/fewest-fields.yaml")) {
        let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        facts.add(format!("{kind} {name}"), round_trip(&object));
    }

    names::<NodeAssignmentGroup>(&mut facts);
    names::<PodAssignmentRule>(&mut facts);
    names::<ClusterPodAssignmentRule>(&mut facts);
    facts.check("api.txt");
}

fn names<K: CustomResourceExt + Resource<DynamicType = ()>>(facts: &mut Facts) {
    let kind = K::kind(&());
    facts.add(&kind, format!("path {}", K::url_path(&(), None)));
    facts.add(&kind, format!("CRD {}", K::crd_name()));
    K::shortnames().iter().for_each(|name| facts.add(&kind, format!("short name {name}")));
    K::crd().spec.names.categories.iter().flatten().for_each(|name| facts.add(&kind, format!("category {name}")));
}
