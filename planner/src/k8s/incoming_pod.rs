//! A pod in an admission review. It borrows from the review's text, and decodes only what a rule asks about.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use valet_api::{Labels, keys};

use super::pod::SchedulingGate;
use super::quantity::Quantity;
use super::scheduling::SchedulingSpec;
use crate::json::{bounded_list, bounded_list_of_small, bounded_map, check_bound, decode_bounded};

const MAX_RESOURCE_BYTES: usize = 1 << 20;

/// A pod, borrowed from its JSON text: deserialize it with `serde_json::from_str` or `from_slice`.
///
/// Its scheduling fields and containers are parsed only once a rule needs them.
#[derive(Debug, Deserialize)]
pub struct IncomingPod<'a> {
    #[serde(borrow)]
    pub(crate) metadata: Option<Metadata<'a>>,
    #[serde(borrow)]
    pub(crate) spec: Option<Spec<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata<'a> {
    #[serde(deserialize_with = "bounded_map")]
    pub labels: Labels,
    #[serde(borrow)]
    pub annotations: Option<Annotations<'a>>,
    #[serde(deserialize_with = "bounded_list")]
    pub owner_references: Vec<IncomingOwner>,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Annotations<'a> {
    #[serde(rename = "kube-valet.io/rules", borrow)]
    rules: Option<&'a RawValue>,
    #[serde(rename = "kube-valet.io/placement", borrow)]
    placement: Option<&'a RawValue>,
    #[serde(rename = "kube-valet.io/audit", borrow)]
    audit: Option<&'a RawValue>,
    #[serde(rename = "kube-valet.io/undo", borrow)]
    undo: Option<&'a RawValue>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    pub mirror: Option<IgnoredAny>,
}

impl<'a> Annotations<'a> {
    /// One of valet's own annotations, as JSON.
    pub fn get(&self, key: &str) -> Option<&'a RawValue> {
        match key {
            keys::RULES_ANNOTATION => self.rules,
            keys::PLACEMENT_ANNOTATION => self.placement,
            keys::AUDIT_ANNOTATION => self.audit,
            keys::UNDO_ANNOTATION => self.undo,
            _ => None,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct IncomingOwner {
    pub api_version: Option<String>,
    pub kind: Option<String>,
    pub controller: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spec<'a> {
    pub node_name: Option<String>,
    pub runtime_class_name: Option<String>,
    /// The API server has filled it in from the priority class.
    pub priority: Option<i32>,
    scheduler_name: Option<String>,
    #[serde(default, deserialize_with = "bounded_list")]
    scheduling_gates: Vec<SchedulingGate>,
    #[serde(borrow)]
    node_selector: Option<&'a RawValue>,
    #[serde(borrow)]
    affinity: Option<&'a RawValue>,
    #[serde(borrow)]
    tolerations: Option<&'a RawValue>,
    #[serde(borrow)]
    topology_spread_constraints: Option<&'a RawValue>,
    #[serde(borrow)]
    containers: Option<&'a RawValue>,
    #[serde(borrow)]
    init_containers: Option<&'a RawValue>,
}

/// A field of the pod that does not have the type that Kubernetes gives it.
#[derive(Clone, Debug)]
pub(crate) struct Unreadable {
    pub field: &'static str,
    pub cause: String,
}

impl Unreadable {
    fn new(field: &'static str, error: &serde_json::Error) -> Self {
        // The position is within the field's own text, and would mislead.
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
        Self { field, cause: crate::text::line(cause, 200) }
    }
}

fn parse<T: DeserializeOwned + Default>(field: &'static str, raw: Option<&RawValue>) -> Result<T, Unreadable> {
    raw.map_or_else(|| Ok(T::default()), |raw| decode_bounded(raw).map_err(|error| Unreadable::new(field, &error)))
}

impl<'a> IncomingPod<'a> {
    pub(crate) fn annotations(&self) -> Option<&Annotations<'a>> {
        self.metadata.as_ref()?.annotations.as_ref()
    }

    pub(crate) fn gates(&self) -> impl Iterator<Item = &str> + Clone {
        self.spec.iter().flat_map(|spec| &spec.scheduling_gates).map(|gate| &*gate.name)
    }

    /// One of valet's own annotations, if it is there and is text.
    pub(crate) fn annotation(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.annotations()?.get(key)?.get()).ok()
    }

    /// The text of each field that [`Self::scheduling_spec`] would decode, or why it would not.
    pub(crate) fn scheduling_json(&self) -> impl Iterator<Item = Result<&str, Unreadable>> {
        let fields = self.spec.iter().flat_map(|spec| {
            [
                ("nodeSelector", spec.node_selector),
                ("affinity", spec.affinity),
                ("tolerations", spec.tolerations),
                ("topologySpreadConstraints", spec.topology_spread_constraints),
            ]
        });
        let fields = fields.filter_map(|(field, raw)| Some((field, raw?.get())));
        fields.map(|(field, text)| check_bound(text).map(|()| text).map_err(|error| Unreadable::new(field, &error)))
    }

    pub(crate) fn scheduling_spec(&self) -> Result<SchedulingSpec, Unreadable> {
        let Some(spec) = &self.spec else { return Ok(SchedulingSpec::default()) };
        Ok(SchedulingSpec {
            node_selector: parse("nodeSelector", spec.node_selector)?,
            affinity: parse("affinity", spec.affinity)?,
            tolerations: parse("tolerations", spec.tolerations)?,
            spread: parse("topologySpreadConstraints", spec.topology_spread_constraints)?,
            scheduler_name: spec.scheduler_name.clone().filter(|name| !name.is_empty()),
        })
    }

    /// The resources of which some container asks for more than zero.
    pub(crate) fn container_resources(&self) -> Result<Vec<String>, Unreadable> {
        // Containers may be long with what is only skipped, such as their environment: the bound is on this part.
        #[derive(Deserialize)]
        struct Container<'a> {
            #[serde(borrow)]
            resources: Option<&'a RawValue>,
        }
        #[derive(Default, Deserialize)]
        struct Resources {
            requests: Option<BTreeMap<String, serde_json::Value>>,
            limits: Option<BTreeMap<String, serde_json::Value>>,
        }
        let is_positive = |amount: &serde_json::Value| match amount.as_str() {
            Some(text) => Quantity::parse(text).is_ok_and(Quantity::is_positive),
            None => amount.as_f64().is_some_and(|number| number > 0.0),
        };
        let (mut asked, mut bytes) = (Vec::new(), 0);
        let lists = self
            .spec
            .iter()
            .flat_map(|spec| [("containers", spec.containers), ("initContainers", spec.init_containers)]);
        for (field, list) in lists.filter_map(|(field, list)| Some((field, list?))) {
            let containers: Vec<Container> =
                bounded_list_of_small(list.get()).map_err(|error| Unreadable::new(field, &error))?;
            for raw in containers.into_iter().filter_map(|container| container.resources) {
                bytes += raw.get().len();
                if bytes > MAX_RESOURCE_BYTES {
                    return Err(Unreadable {
                        field,
                        cause: "their resources take more than the limit of 1 MiB".into(),
                    });
                }
                let Resources { requests, limits } = parse(field, Some(raw))?;
                // A limit stands in for a request that is left out.
                let mut amounts = limits.unwrap_or_default();
                amounts.append(&mut requests.unwrap_or_default());
                asked.extend(amounts.into_iter().filter(|(_, amount)| is_positive(amount)).map(|(name, _)| name));
            }
        }
        Ok(asked)
    }
}
