//! A pod in an admission review. It borrows from the review's text, and decodes only what a rule asks about.

use std::borrow::{Borrow, Cow};
use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use valet_api::Labels;

use super::device_claim::{ClaimRef, DeviceClaims, MAX_READ};
use super::quantity::Quantity;
use super::scheduling::SchedulingSpec;
use crate::json::{bounded_list, bounded_list_of_small, bounded_map, check_bound, decode_bounded};

pub(crate) const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";
const MAX_CONTAINER_BYTES: usize = 1 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct SchedulingGate {
    pub name: String,
}

/// What rules select a pod's containers and init containers by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Containers {
    /// Those of which some container asks for more than zero.
    pub resources: Vec<String>,
    pub images: Vec<String>,
}

/// A pod, borrowed from its JSON text: deserialize it with `serde_json::from_str` or `from_slice`.
///
/// Its scheduling fields and containers are parsed only once a rule needs them.
#[derive(Debug, Deserialize)]
pub struct IncomingPod<'a> {
    #[serde(borrow)]
    pub(crate) metadata: Option<Metadata<'a>>,
    #[serde(borrow)]
    pub(crate) spec: Option<Spec<'a>>,
    /// In place of those that the catalog knows.
    #[serde(skip)]
    pub(crate) fetched_claims: Option<DeviceClaims>,
    /// It is made from a manifest, and so lacks the affinity by which a DaemonSet would tie it to a node.
    #[serde(skip)]
    pub(crate) is_from_manifest: bool,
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

#[derive(Debug, Deserialize)]
pub(crate) struct Annotations<'a>(
    #[serde(borrow, deserialize_with = "bounded_map")] BTreeMap<AnnotationKey<'a>, Option<&'a RawValue>>,
);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
struct AnnotationKey<'a>(#[serde(borrow)] Cow<'a, str>);

impl Borrow<str> for AnnotationKey<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl<'a> Annotations<'a> {
    /// As JSON.
    pub fn get(&self, key: &str) -> Option<&'a RawValue> {
        *self.0.get(key)?
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct IncomingOwner {
    pub api_version: Option<String>,
    pub kind: Option<String>,
    pub name: Option<String>,
    pub uid: Option<String>,
    pub controller: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spec<'a> {
    pub node_name: Option<String>,
    pub service_account_name: Option<String>,
    runtime_class_name: Option<String>,
    priority_class_name: Option<String>,
    /// The API server has filled in this and the next from the PriorityClass.
    pub priority: Option<i32>,
    pub preemption_policy: Option<String>,
    #[serde(default, deserialize_with = "bounded_list")]
    resource_claims: Vec<ClaimRef>,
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

    pub(crate) fn device_claims(&self) -> &[ClaimRef] {
        self.spec.as_ref().map_or(&[], |spec| &spec.resource_claims[..spec.resource_claims.len().min(MAX_READ)])
    }

    /// Gives it what [`claims_to_fetch`](crate::admission::claims_to_fetch) asked for.
    pub fn set_claims(&mut self, fetched: DeviceClaims) {
        self.fetched_claims = Some(fetched);
    }

    pub(crate) fn has_annotation(&self, key: &str) -> bool {
        self.annotations().is_some_and(|all| all.get(key).is_some())
    }

    /// If it is there and is text.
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
            priority_class_name: spec.priority_class_name.clone(),
            runtime_class_name: spec.runtime_class_name.clone(),
        })
    }

    pub(crate) fn containers(&self) -> Result<Containers, Unreadable> {
        // Containers may be long with what is only skipped, such as their environment: the bound is on this part.
        #[derive(Deserialize)]
        struct Container<'a> {
            #[serde(borrow)]
            resources: Option<&'a RawValue>,
            #[serde(borrow)]
            image: Option<&'a RawValue>,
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
        let (mut asked, mut images, mut bytes) = (Vec::new(), BTreeSet::new(), 0);
        let lists = self
            .spec
            .iter()
            .flat_map(|spec| [("containers", spec.containers), ("initContainers", spec.init_containers)]);
        for (field, list) in lists.filter_map(|(field, list)| Some((field, list?))) {
            let containers: Vec<Container> =
                bounded_list_of_small(list.get()).map_err(|error| Unreadable::new(field, &error))?;
            for Container { resources, image } in containers {
                bytes += [resources, image].iter().flatten().map(|raw| raw.get().len()).sum::<usize>();
                if bytes > MAX_CONTAINER_BYTES {
                    let cause = "their resources and images take more than the limit of 1 MiB".into();
                    return Err(Unreadable { field, cause });
                }
                images.extend(parse::<Option<String>>(field, image)?);
                let Resources { requests, limits } = parse(field, resources)?;
                // A limit stands in for a request that is left out.
                let mut amounts = limits.unwrap_or_default();
                amounts.append(&mut requests.unwrap_or_default());
                asked.extend(amounts.into_iter().filter(|(_, amount)| is_positive(amount)).map(|(name, _)| name));
            }
        }
        Ok(Containers { resources: asked, images: images.into_iter().collect() })
    }
}
