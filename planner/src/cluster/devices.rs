//! Dynamic resource allocation: the devices that nodes offer, and what claims ask for and hold.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::table::Table;
use crate::json::or_default;
use crate::k8s::{ClaimRef, Key, Required, Term, Uid, stable_hash};

#[derive(Clone, Debug, Default)]
pub struct Devices {
    pub(crate) classes: Table<DeviceClass>,
    pub(crate) slices: Table<ResourceSlice>,
    pub(crate) claims: Table<ResourceClaim>,
    pub(crate) templates: Table<ResourceClaim>,
}

impl Devices {
    pub(crate) fn claim(&self, namespace: &str, claim: &ClaimRef) -> Option<&ResourceClaim> {
        let table = if claim.is_template { &self.templates } else { &self.claims };
        table.get(&Key::new(Some(namespace), &claim.name)).map(AsRef::as_ref)
    }

    /// Whether pods may ask for this extended resource where no node advertises it.
    pub(crate) fn provide(&self, resource: &str) -> bool {
        resource.starts_with("deviceclass.resource.kubernetes.io/")
            || self.classes.values().any(|class| class.extended_resource.as_deref() == Some(resource))
    }
}

/// A hash of a device's driver, pool and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DeviceId(u64);

impl DeviceId {
    fn new(driver: &str, pool: &str, name: &str) -> Self {
        Self(stable_hash((driver, pool, name)))
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "Object<RawClass>")]
pub(crate) struct DeviceClass {
    /// What its CEL selectors ask of a device. `None` if they ask anything subtler.
    conditions: Option<Vec<Condition>>,
    extended_resource: Option<String>,
}

#[derive(Debug, PartialEq)]
enum Condition {
    Driver(String),
    /// With its name as `domain/name`.
    Attribute(String, String),
}

impl DeviceClass {
    /// `None` if valet cannot tell.
    pub fn selects(&self, slice: &ResourceSlice, device: &Device) -> Option<bool> {
        Some(self.conditions.as_ref()?.iter().all(|condition| match condition {
            Condition::Driver(name) => slice.driver == *name,
            Condition::Attribute(name, value) => device.attributes.get(name) == Some(value),
        }))
    }
}

impl Condition {
    /// Reads `device.driver == 'a'` or `device.attributes['a'].b == 'c'`, which are what drivers' own classes use.
    fn parse(comparison: &str) -> Option<Self> {
        fn literal(text: &str) -> Option<&str> {
            let inner = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))?;
            (!inner.contains(['"', '\'', '\\'])).then_some(inner)
        }
        let (field, value) = comparison.split_once("==")?;
        let value = literal(value.trim())?.to_owned();
        if field.trim() == "device.driver" {
            return Some(Self::Driver(value));
        }
        let (domain, name) = field.trim().strip_prefix("device.attributes[")?.split_once("].")?;
        let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        is_plain.then_some(Self::Attribute(format!("{}/{name}", literal(domain)?), value))
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "Object<RawSlice>")]
pub(crate) struct ResourceSlice {
    pub driver: String,
    pub pool: DevicePool,
    /// `None` if its devices are not those of one node.
    pub node: Option<String>,
    pub devices: Vec<Device>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(crate) struct DevicePool {
    pub name: String,
    /// Only the slices of the highest count.
    pub generation: i64,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Device {
    pub id: DeviceId,
    /// Those that are text.
    attributes: BTreeMap<String, String>,
    /// It has no taint, shares nothing with other devices, and goes to one claim.
    pub is_plain: bool,
}

/// A ResourceClaim, or the one that a ResourceClaimTemplate makes.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "RawClaim")]
pub(crate) struct ResourceClaim {
    /// How many devices of each class. `None` if it asks for anything subtler.
    pub requests: Option<Vec<(String, usize)>>,
    pub allocation: Option<Allocation>,
    pub is_deleted: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Allocation {
    pub devices: Vec<DeviceId>,
    /// A node must match one of these. With none, any node will do.
    pub terms: Vec<Term>,
    /// The pods that it is reserved for. It ends with the last of them.
    pub users: Vec<Uid>,
}

#[derive(Deserialize)]
struct Object<T> {
    spec: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawClass {
    selectors: Option<Vec<RawSelector>>,
    extended_resource_name: Option<String>,
}

#[derive(Deserialize)]
struct RawSelector {
    cel: RawCel,
}

#[derive(Deserialize)]
struct RawCel {
    expression: String,
}

impl From<Object<RawClass>> for DeviceClass {
    fn from(Object { spec }: Object<RawClass>) -> Self {
        let comparisons = spec.selectors.iter().flatten().flat_map(|selector| selector.cel.expression.split("&&"));
        Self { conditions: comparisons.map(Condition::parse).collect(), extended_resource: spec.extended_resource_name }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawSlice {
    driver: String,
    pool: DevicePool,
    node_name: Option<String>,
    devices: Option<Vec<RawDevice>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawDevice {
    name: String,
    attributes: Option<BTreeMap<String, RawAttribute>>,
    taints: Option<IgnoredAny>,
    consumes_counters: Option<IgnoredAny>,
    allow_multiple_allocations: Option<bool>,
}

#[derive(Deserialize)]
struct RawAttribute {
    string: Option<String>,
}

impl From<Object<RawSlice>> for ResourceSlice {
    fn from(Object { spec: RawSlice { driver, pool, node_name, devices } }: Object<RawSlice>) -> Self {
        let with_domain = |name: String| if name.contains('/') { name } else { format!("{driver}/{name}") };
        let device = |raw: RawDevice| Device {
            id: DeviceId::new(&driver, &pool.name, &raw.name),
            attributes: (raw.attributes.into_iter().flatten())
                .filter_map(|(name, value)| Some((with_domain(name), value.string?)))
                .collect(),
            is_plain: raw.taints.or(raw.consumes_counters).is_none() && raw.allow_multiple_allocations != Some(true),
        };
        Self { devices: devices.into_iter().flatten().map(device).collect(), driver, pool, node: node_name }
    }
}

#[derive(Deserialize)]
struct RawClaim {
    metadata: RawMetadata,
    spec: RawClaimSpec,
    #[serde(default, deserialize_with = "or_default")]
    status: RawStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawMetadata {
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct RawClaimSpec {
    /// A template has the claim's.
    spec: Option<Box<RawClaimSpec>>,
    #[serde(default, deserialize_with = "or_default")]
    devices: RawRequests,
}

#[derive(Default, Deserialize)]
struct RawRequests {
    requests: Option<Vec<RawRequest>>,
    constraints: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct RawRequest {
    exactly: Option<RawExactRequest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawExactRequest {
    device_class_name: String,
    allocation_mode: Option<String>,
    count: Option<usize>,
    selectors: Option<IgnoredAny>,
    capacity: Option<IgnoredAny>,
    admin_access: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawStatus {
    allocation: Option<RawAllocation>,
    reserved_for: Option<Vec<RawUser>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawAllocation {
    devices: Option<RawResults>,
    node_selector: Option<Required>,
}

#[derive(Deserialize)]
struct RawResults {
    results: Option<Vec<RawResult>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawResult {
    driver: String,
    pool: String,
    device: String,
    admin_access: Option<bool>,
}

#[derive(Deserialize)]
struct RawUser {
    uid: String,
}

impl RawRequest {
    fn count_of_a_class(self) -> Option<(String, usize)> {
        let request = self.exactly?;
        let is_plain = request.selectors.or(request.capacity).is_none()
            && request.admin_access != Some(true)
            && request.allocation_mode.is_none_or(|mode| mode == "ExactCount");
        is_plain.then_some((request.device_class_name, request.count.unwrap_or(1)))
    }
}

impl From<RawClaim> for ResourceClaim {
    fn from(RawClaim { metadata, spec, status }: RawClaim) -> Self {
        let RawRequests { requests, constraints } = spec.spec.map_or(spec.devices, |inner| inner.devices);
        let requests: Option<_> = requests.into_iter().flatten().map(RawRequest::count_of_a_class).collect();
        let allocation = status.allocation.map(|allocation| {
            let results = allocation.devices.and_then(|devices| devices.results).into_iter().flatten();
            let held = results.filter(|result| result.admin_access != Some(true));
            Allocation {
                devices: held.map(|result| DeviceId::new(&result.driver, &result.pool, &result.device)).collect(),
                terms: allocation.node_selector.unwrap_or_default().terms,
                users: status.reserved_for.iter().flatten().map(|user| Uid::new(&user.uid)).collect(),
            }
        });
        let is_deleted = metadata.deletion_timestamp.is_some();
        Self { requests: requests.filter(|_| constraints.is_none()), allocation, is_deleted }
    }
}
