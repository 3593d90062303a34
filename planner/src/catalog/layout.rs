//! Which nodes a group selects, and the pools that it divides them into.

use std::collections::HashMap;

use jiff::SignedDuration;
use valet_api::keys::PROTECTED_NODE_LABEL;
use valet_api::v1alpha1::{
    Access, Assignment, GroupSpec, Labels, Mode, PackLeft, ReleaseNodes, TaintEffect, TakeNodes,
};

use super::keys::Keys;
use crate::cluster::{Graces, Node};
use crate::k8s::{Quantity, Resources, Selector};

const IDLE_SECONDS: u32 = 300;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// None selects no node.
    selector: Option<Selector>,
    pub keys: Keys,
    pub graces: Graces,
    pub moves_per_minute: Option<usize>,
    pub startup_taint: Option<String>,
    pub pools: Vec<Pool>,
    pub default: Option<Pool>,
    memberships: HashMap<String, Membership>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pool {
    pub name: String,
    selector: Selector,
    pub effect: Option<&'static str>,
    pub num: usize,
    pub percent: usize,
    pub capacity: Resources,
    pub max: usize,
    pub spread_by: Option<String>,
    pub take: TakeNodes,
    pub takes_emptiest: bool,
    pub packing: Option<PackLeft>,
    /// For an elastic pool: how long a node above its size may be idle.
    pub idle_limit: Option<SignedDuration>,
    pub access: Access,
    /// As it is written.
    pub release_nodes: Option<ReleaseNodes>,
    /// `None` under `releaseNodes: Now`.
    pub drain: Option<Drain>,
}

/// How a member waits for its pods before it leaves its pool.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Drain {
    pub timeout: SignedDuration,
    /// Its taint is only PreferNoSchedule, so it still takes pods that have no other node.
    pub is_soft: bool,
}

impl Drain {
    /// With `releaseNodes` and `releaseTimeoutSeconds` left out.
    pub const DEFAULT: Self = Self { timeout: SignedDuration::MAX, is_soft: true };

    pub fn effect(self) -> &'static str {
        if self.is_soft { "PreferNoSchedule" } else { "NoSchedule" }
    }
}

/// What a node's label says of it in one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Membership {
    /// It has no label.
    Unassigned,
    Default,
    /// By the pool's position, which is its priority.
    Pool(usize),
    /// Its label names a pool that the group does not have.
    Dropped,
}

impl Membership {
    pub fn pool(self) -> Option<usize> {
        match self {
            Self::Pool(pool) => Some(pool),
            _ => None,
        }
    }

    pub fn is_free(self) -> bool {
        matches!(self, Self::Unassigned | Self::Default)
    }
}

impl Layout {
    pub(super) fn empty(group: &str) -> Self {
        Self {
            selector: None,
            keys: Keys::new(group),
            graces: Graces::default(),
            moves_per_minute: None,
            startup_taint: None,
            pools: Vec::new(),
            default: None,
            memberships: HashMap::new(),
        }
    }

    pub(super) fn new(group: &str, spec: &GroupSpec) -> Self {
        let pools = spec.assignments.iter().enumerate().map(|(at, it)| (it.name.clone(), Membership::Pool(at)));
        let default = spec.default_assignment.iter().map(|it| (it.name.clone(), Membership::Default));
        Self {
            selector: Some(Selector::compile(&spec.target_labels, spec.target_selector.as_ref())),
            keys: Keys { member: spec.key(group), ..Keys::new(group) },
            graces: Graces {
                cordoned: SignedDuration::from_secs(spec.cordon_grace_seconds.into()),
                not_ready: SignedDuration::from_secs(spec.not_ready_grace_seconds.into()),
            },
            moves_per_minute: Some(spec.max_moves_per_minute as usize).filter(|&limit| limit > 0),
            startup_taint: spec.startup_taint.clone(),
            pools: spec.assignments.iter().map(Pool::new).collect(),
            default: spec.default_assignment.as_ref().map(Pool::new),
            memberships: pools.chain(default).collect(),
        }
    }

    pub fn matches(&self, node: &Node) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&node.labels)) && !Self::is_protected(node)
    }

    pub fn is_protected(node: &Node) -> bool {
        node.label(PROTECTED_NODE_LABEL) == Some("true")
    }

    /// The keys of the node labels that decide which pool gets a node.
    pub fn labels_read(&self) -> impl Iterator<Item = &str> {
        let selectors = self.selector.iter().chain(self.all_pools().map(|pool| &pool.selector));
        let keys = selectors.flat_map(Selector::requirements).map(|requirement| &*requirement.key);
        keys.chain(self.pools.iter().filter_map(|pool| pool.spread_by.as_deref()))
    }

    pub fn membership_of(&self, node: &Node) -> Membership {
        let named = |name| self.memberships.get(name).copied().unwrap_or(Membership::Dropped);
        node.label(&self.keys.member).map_or(Membership::Unassigned, named)
    }

    /// Where the node goes if no pool takes it.
    pub fn leftover(&self, node: &Node) -> Membership {
        if self.default.as_ref().is_some_and(|default| default.selects(node)) {
            Membership::Default
        } else {
            Membership::Unassigned
        }
    }

    pub fn pool(&self, membership: Membership) -> Option<&Pool> {
        match membership {
            Membership::Pool(at) => self.pools.get(at),
            Membership::Default => self.default.as_ref(),
            Membership::Unassigned | Membership::Dropped => None,
        }
    }

    /// The value of the label that goes with a membership.
    pub fn label(&self, membership: Membership) -> Option<&str> {
        self.pool(membership).map(|pool| &*pool.name)
    }

    /// The pools by falling priority, the default last.
    pub fn all_pools(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().chain(&self.default)
    }

    /// The position of a membership among [`Self::all_pools`].
    pub fn position(&self, membership: Membership) -> Option<usize> {
        if membership == Membership::Default { Some(self.pools.len()) } else { membership.pool() }
    }

    /// The value and effect of the taint that goes with a membership.
    pub fn taint(&self, membership: Membership) -> Option<(&str, &'static str)> {
        self.pool(membership).and_then(|pool| Some((&*pool.name, pool.effect?)))
    }

    pub fn is_elastic(&self) -> bool {
        self.pools.iter().any(|pool| pool.idle_limit.is_some())
    }

    pub fn packs(&self) -> bool {
        self.all_pools().any(|pool| pool.packing.is_some())
    }
}

impl Pool {
    pub fn selects(&self, node: &Node) -> bool {
        self.selector.matches(&node.labels)
    }

    fn new(assignment: &Assignment) -> Self {
        let effect = (assignment.mode == Mode::LabelAndTaint).then_some(match assignment.taint_effect {
            TaintEffect::PreferNoSchedule => "PreferNoSchedule",
            TaintEffect::NoExecute => "NoExecute",
            _ => "NoSchedule",
        });
        let seconds = |seconds: u32| SignedDuration::from_secs(seconds.into());
        let capacity = assignment.capacity_desired.iter();
        Self {
            name: assignment.name.clone(),
            selector: Selector::compile(&Labels::new(), assignment.target_selector.as_ref()),
            effect,
            idle_limit: assignment.elastic.as_ref().map(|it| seconds(it.idle_seconds.unwrap_or(IDLE_SECONDS))),
            access: assignment.access,
            release_nodes: assignment.release_nodes,
            drain: (assignment.release_nodes != Some(ReleaseNodes::Now)).then(|| Drain {
                timeout: assignment.release_timeout_seconds.map_or(SignedDuration::MAX, seconds),
                is_soft: assignment.release_nodes.is_none(),
            }),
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
