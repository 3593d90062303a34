//! The little that the planner reads of a pod and of its request.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use valet_api::{Labels, keys};

use super::fields::Fields;
use crate::quantity::Quantity;
use crate::wire::{bounded, decode_bounded};

/// The user that creates the pods of DaemonSets.
pub const DAEMON_SET_CONTROLLER: &str = "system:serviceaccount:kube-system:daemon-set-controller";
/// The same, where the controller manager runs without `--use-service-account-credentials`.
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
/// Followed by a node's name: the user that creates its mirror pods.
pub const NODE_USER_PREFIX: &str = "system:node:";

const MAX_RESOURCE_BYTES: usize = 1 << 20;

/// Where a pod is being created, and by whom.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub namespace: &'a str,
    /// May be left empty while [`super::Policy::reads_namespaces`] is false.
    pub namespace_labels: &'a Labels,
    pub username: &'a str,
}

/// A pod, borrowed from its JSON text: deserialize it with `serde_json::from_str` or `from_slice`.
///
/// Its scheduling fields and containers are parsed only once a rule needs them.
#[derive(Debug, Deserialize)]
pub struct Pod<'a> {
    #[serde(borrow)]
    pub(super) metadata: Option<Metadata<'a>>,
    #[serde(borrow)]
    pub(super) spec: Option<Spec<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata<'a> {
    #[serde(deserialize_with = "bounded")]
    labels: Labels,
    #[serde(borrow)]
    pub annotations: Option<Annotations<'a>>,
    #[serde(deserialize_with = "bounded")]
    owner_references: Vec<Owner>,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Annotations<'a> {
    #[serde(rename = "kube-valet.io/rules", borrow)]
    rules: Option<&'a RawValue>,
    #[serde(rename = "kube-valet.io/placement", borrow)]
    placement: Option<&'a RawValue>,
    #[serde(rename = "kube-valet.io/audit", borrow)]
    audit: Option<&'a RawValue>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

impl<'a> Annotations<'a> {
    /// One of valet's own annotations, as JSON.
    pub fn get(&self, key: &str) -> Option<&'a RawValue> {
        match key {
            keys::RULES_ANNOTATION => self.rules,
            keys::PLACEMENT_ANNOTATION => self.placement,
            keys::AUDIT_ANNOTATION => self.audit,
            _ => None,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    api_version: Option<String>,
    kind: Option<String>,
    controller: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec<'a> {
    node_name: Option<String>,
    runtime_class_name: Option<String>,
    scheduler_name: Option<String>,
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
pub(super) struct Unreadable {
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

impl Pod<'_> {
    pub(super) fn fields(&self) -> Result<Fields, Unreadable> {
        let Some(spec) = &self.spec else { return Ok(Fields::default()) };
        Ok(Fields {
            node_selector: parse("nodeSelector", spec.node_selector)?,
            affinity: parse("affinity", spec.affinity)?,
            tolerations: parse("tolerations", spec.tolerations)?,
            spread: parse("topologySpreadConstraints", spec.topology_spread_constraints)?,
            scheduler_name: spec.scheduler_name.clone().filter(|name| !name.is_empty()),
        })
    }

    /// The resources of which some container asks for more than zero.
    fn resources(&self) -> Result<Vec<String>, Unreadable> {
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
                serde_json::from_str(list.get()).map_err(|error| Unreadable::new(field, &error))?;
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

/// A pod with its request: what selectors look at, and what makes it special.
pub(super) struct Subject<'a> {
    pod: &'a Pod<'a>,
    pub request: Request<'a>,
    pub labels: &'a Labels,
    /// The kind of its controlling owner, or `None`.
    pub owner_kind: &'a str,
    pub is_mirror: bool,
    pub is_daemon: bool,
    /// Its required affinity ties it to one node, and its controller makes another pod if that tie is cut.
    pub is_pinned: bool,
    pub has_node_name: bool,
    pub has_runtime_class: bool,
    pub opted_out: bool,
    resources: OnceCell<Result<Vec<String>, Unreadable>>,
}

impl<'a> Subject<'a> {
    pub fn new(pod: &'a Pod<'a>, request: &Request<'a>) -> Self {
        static NO_LABELS: Labels = Labels::new();
        let (metadata, spec) = (pod.metadata.as_ref(), pod.spec.as_ref());
        let labels = metadata.map_or(&NO_LABELS, |metadata| &metadata.labels);
        let owner = metadata.and_then(|metadata| metadata.owner_references.iter().find(|o| o.controller == Some(true)));
        let claimed_kind = owner.and_then(|owner| owner.kind.as_deref()).unwrap_or("None");
        // Anyone can write an owner reference or the mirror annotation; only the creator proves them.
        let claims_daemon = claimed_kind == "DaemonSet";
        let is_daemon = claims_daemon && matches!(request.username, DAEMON_SET_CONTROLLER | CONTROLLER_MANAGER);
        let is_foreign = owner.and_then(|owner| owner.api_version.as_deref()).is_some_and(|api| api != "apps/v1");
        let claims_mirror = metadata.and_then(|metadata| metadata.annotations.as_ref()?.mirror).is_some();
        let is_set = |text: Option<&String>| text.is_some_and(|text| !text.is_empty());
        Self {
            pod,
            request: *request,
            labels,
            owner_kind: if claims_daemon && !is_daemon { "None" } else { claimed_kind },
            is_mirror: claims_mirror && request.username.starts_with(NODE_USER_PREFIX),
            is_daemon,
            is_pinned: is_daemon || (claims_daemon && is_foreign),
            has_node_name: is_set(spec.and_then(|spec| spec.node_name.as_ref())),
            has_runtime_class: is_set(spec.and_then(|spec| spec.runtime_class_name.as_ref())),
            opted_out: labels.get(keys::PROTECTED_POD_LABEL).is_some_and(|value| value == "true"),
            resources: OnceCell::new(),
        }
    }

    /// Empty where they cannot be read; see [`Self::check_resources`].
    pub fn resources(&self) -> &[String] {
        self.resources.get_or_init(|| self.pod.resources()).as_deref().unwrap_or_default()
    }

    /// Fails if a rule asked for resources that could not be read. Such a pod must not slip past that rule.
    pub fn check_resources(&self) -> Result<(), Unreadable> {
        self.resources.get().and_then(|read| read.as_ref().err()).cloned().map_or(Ok(()), Err)
    }
}
