//! A stored group, compiled for planning.

use std::collections::HashMap;

use jiff::SignedDuration;
use serde::Deserialize;
use valet_api::keys::{FINALIZER, PACK_LEFT_FINALIZER, PROTECTED_NODE_LABEL};
use valet_api::{Access, Assignment, GroupSpec, GroupStatus, Mode, PackLeft, TaintEffect, TakeNodes};

use super::{Node, Reason, Resources, marks::Keys, node::Graces, seat::Place};
use crate::{Selector, quantity::Quantity, stored::Stored, validate};

/// A NodeAssignmentGroup, deserialized from the API's JSON. That succeeds however wrong its spec is.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Stored")]
#[non_exhaustive]
pub struct Group {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    /// As far as it could be decoded, valid or not.
    pub spec: Option<GroupSpec>,
    pub status: GroupStatus,
    pub(super) generation: Option<i64>,
    finalizers: Vec<String>,
    pub(super) role: Role,
    pub(super) layout: Layout,
}

/// What there is to do for a group.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Role {
    Keep,
    Paused,
    /// Something else keeps the label.
    Observe,
    Invalid(String),
    /// Deleted: its marks go.
    Clean,
    /// Deleted: its marks stay.
    Orphan,
}

#[derive(Clone, Debug)]
pub(super) struct Layout {
    /// None selects no node.
    selector: Option<Selector>,
    pub keys: Keys,
    pub graces: Graces,
    pub moves_per_minute: Option<usize>,
    pub startup_taint: Option<String>,
    pub pools: Vec<Pool>,
    pub default: Option<Pool>,
    places: HashMap<String, Place>,
}

#[derive(Clone, Debug)]
pub(super) struct Pool {
    pub name: String,
    effect: Option<&'static str>,
    pub num: usize,
    pub percent: usize,
    pub capacity: Resources,
    pub max: usize,
    pub spread_by: Option<String>,
    pub take: TakeNodes,
    pub takes_emptiest: bool,
    pub packing: Option<PackLeft>,
}

impl Group {
    /// Whether the two differ in nothing that a plan reads or writes.
    pub fn plans_like(&self, other: &Self) -> bool {
        (&self.uid, self.generation, &self.role) == (&other.uid, other.generation, &other.role)
            && (&self.finalizers, &self.status) == (&other.finalizers, &other.status)
    }

    /// The finalizers that it must have before any node is written for it, unless it has just those.
    pub fn finalizers_to_hold(&self) -> Option<Vec<String>> {
        let wanted = matches!(self.role, Role::Keep | Role::Paused);
        let mut finalizers = self.finalizers.clone();
        finalizers.retain(|name| name != PACK_LEFT_FINALIZER);
        if wanted && !finalizers.iter().any(|name| name == FINALIZER) {
            finalizers.push(FINALIZER.to_owned());
        }
        (!self.is_deleted() && finalizers != self.finalizers).then_some(finalizers)
    }

    /// Its finalizers without valet's, if it has any of those.
    pub fn finalizers_once_released(&self) -> Option<Vec<String>> {
        let mut finalizers = self.finalizers.clone();
        finalizers.retain(|name| name != FINALIZER && name != PACK_LEFT_FINALIZER);
        (finalizers != self.finalizers).then_some(finalizers)
    }

    pub(super) fn is_deleted(&self) -> bool {
        matches!(self.role, Role::Clean | Role::Orphan)
    }

    /// Whether pod data should be at hand at all times: a failover cannot wait for a list of every pod.
    pub(super) fn needs_pods(&self) -> bool {
        self.role == Role::Keep && (self.layout.packs() || self.layout.pools.iter().any(|pool| pool.takes_emptiest))
    }
}

impl Layout {
    fn empty(group: &str) -> Self {
        Self {
            selector: None,
            keys: Keys::new(group),
            graces: Graces::default(),
            moves_per_minute: None,
            startup_taint: None,
            pools: Vec::new(),
            default: None,
            places: HashMap::new(),
        }
    }

    fn new(group: &str, spec: &GroupSpec) -> Self {
        let pools = spec.assignments.iter().enumerate().map(|(at, it)| (it.name.clone(), Place::Pool(at)));
        let default = spec.default_assignment.iter().map(|it| (it.name.clone(), Place::Default));
        Self {
            selector: Some(Selector::new(&spec.target_labels, spec.target_selector.as_ref())),
            keys: Keys { member: spec.key(group), ..Keys::new(group) },
            graces: Graces {
                cordoned: SignedDuration::from_secs(spec.cordon_grace_seconds.into()),
                not_ready: SignedDuration::from_secs(spec.not_ready_grace_seconds.into()),
            },
            moves_per_minute: Some(spec.max_moves_per_minute as usize).filter(|&limit| limit > 0),
            startup_taint: spec.startup_taint.clone(),
            pools: spec.assignments.iter().map(Pool::new).collect(),
            default: spec.default_assignment.as_ref().map(Pool::new),
            places: pools.chain(default).collect(),
        }
    }

    pub fn matches(&self, node: &Node) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&node.labels))
            && node.label(PROTECTED_NODE_LABEL) != Some("true")
    }

    pub fn place_of(&self, node: &Node) -> Place {
        let named = |name| self.places.get(name).copied().unwrap_or(Place::Dropped);
        node.label(&self.keys.member).map_or(Place::Nowhere, named)
    }

    /// Where the nodes go that no pool takes.
    pub fn leftover(&self) -> Place {
        if self.default.is_some() { Place::Default } else { Place::Nowhere }
    }

    pub fn reason_to_leave(&self) -> Reason {
        if self.selector.is_some() { Reason::LeftGroup } else { Reason::GroupDeleted }
    }

    pub fn pool(&self, place: Place) -> Option<&Pool> {
        match place {
            Place::Pool(at) => self.pools.get(at),
            Place::Default => self.default.as_ref(),
            Place::Nowhere | Place::Dropped => None,
        }
    }

    /// The pools by falling priority, the default last.
    pub fn all_pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().chain(&self.default)
    }

    /// The position of a place among [`Self::all_pools`].
    pub fn position(&self, place: Place) -> Option<usize> {
        if place == Place::Default { Some(self.pools.len()) } else { place.pool() }
    }

    /// The value and effect of the taint that goes with a place.
    pub fn taint(&self, place: Place) -> Option<(&str, &'static str)> {
        self.pool(place).and_then(|pool| Some((&*pool.name, pool.effect?)))
    }

    pub fn packs(&self) -> bool {
        self.all_pools().any(|pool| pool.packing.is_some())
    }
}

impl Pool {
    fn new(assignment: &Assignment) -> Self {
        let effect = (assignment.mode == Mode::LabelAndTaint).then_some(match assignment.taint_effect {
            TaintEffect::NoSchedule => "NoSchedule",
            TaintEffect::PreferNoSchedule => "PreferNoSchedule",
            TaintEffect::NoExecute => "NoExecute",
        });
        let capacity = assignment.capacity_desired.iter();
        Self {
            name: assignment.name.clone(),
            effect,
            num: assignment.num_desired as usize,
            percent: assignment.percent_desired as usize,
            capacity: capacity.filter_map(|(name, amount)| Some((name, Quantity::parse(&amount.0).ok()?))).collect(),
            max: assignment.max_desired.map_or(usize::MAX, |max| max as usize),
            spread_by: assignment.spread_by.clone(),
            take: assignment.take_nodes,
            takes_emptiest: effect.is_some()
                || assignment.access == Access::Exclusive
                || assignment.take_nodes == TakeNodes::Empty,
            packing: assignment.scheduling_mode.map(|_| assignment.pack_left.clone().unwrap_or_default()),
        }
    }
}

impl From<Stored> for Group {
    fn from(Stored { metadata, spec: raw, status }: Stored) -> Self {
        let name = metadata.name;
        let report = validate::group(&name, &raw);
        // Read from the raw spec, so that an undecodable group is deleted the way its author chose.
        let cleans =
            raw["existingLabel"].is_null() && (raw["deletionPolicy"].is_null() || raw["deletionPolicy"] == "Clean");
        let role = match (&metadata.deletion_timestamp, &report.spec) {
            (Some(_), _) if cleans => Role::Clean,
            (Some(_), _) => Role::Orphan,
            (None, Some(spec)) => match spec.existing_label {
                Some(_) => Role::Observe,
                None if spec.paused => Role::Paused,
                None => Role::Keep,
            },
            (None, None) => Role::Invalid(crate::condition::summary(&report.errors)),
        };
        let spec = report.spec.or(report.remains);
        let layout = match &spec {
            Some(spec) if metadata.deletion_timestamp.is_none() => Layout::new(&name, spec),
            _ => Layout::empty(&name),
        };
        Self {
            name,
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            spec,
            status: serde_json::from_value(status).unwrap_or_default(),
            generation: metadata.generation,
            finalizers: metadata.finalizers.unwrap_or_default(),
            role,
            layout,
        }
    }
}
