//! The types of release 0.1, at their paths. They are exhaustive, so they can never gain a member.
//!
//! Each one lists its members and nothing else. Its JSON, its defaults and its schema are those of its namesake in
//! [`crate::v1alpha1`]. Reading an object into one drops the fields that were added later.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::core::object::{HasSpec, HasStatus};
use kube::core::{ApiResource, CustomResourceExt, ObjectMeta, Resource};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::v1alpha1::{self, Labels};

/// Converts between a frozen type and today's.
#[doc(hidden)]
pub trait Frozen: Sized {
    type Current;
    fn to_current(&self) -> Self::Current;
    /// `None` if the value holds a variant that was added later.
    fn from_current(current: &Self::Current) -> Option<Self>;
}

impl<T: Frozen> Frozen for Option<T> {
    type Current = Option<T::Current>;
    fn to_current(&self) -> Self::Current {
        self.as_ref().map(T::to_current)
    }
    fn from_current(current: &Self::Current) -> Option<Self> {
        current.as_ref().map_or(Some(None), |value| T::from_current(value).map(Some))
    }
}

impl<T: Frozen> Frozen for Vec<T> {
    type Current = Vec<T::Current>;
    fn to_current(&self) -> Self::Current {
        self.iter().map(T::to_current).collect()
    }
    fn from_current(current: &Self::Current) -> Option<Self> {
        current.iter().map(T::from_current).collect()
    }
}

macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Frozen for $type {
            type Current = Self;
            fn to_current(&self) -> Self {
                self.clone()
            }
            fn from_current(current: &Self) -> Option<Self> {
                Some(current.clone())
            }
        }
    )*};
}

unchanged!(bool, i32, i64, u32, String, Labels, BTreeMap<String, Quantity>, ObjectMeta);

macro_rules! like_current {
    ($name:ident $($default:ident)?) => {
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.to_current().serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let too_new = concat!("only valet_api::v1alpha1::", stringify!($name), " can hold this value");
                Self::from_current(&Deserialize::deserialize(deserializer)?).ok_or_else(|| D::Error::custom(too_new))
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                v1alpha1::$name::schema_name()
            }
            fn schema_id() -> Cow<'static, str> {
                v1alpha1::$name::schema_id()
            }
            fn inline_schema() -> bool {
                v1alpha1::$name::inline_schema()
            }
            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                v1alpha1::$name::json_schema(generator)
            }
        }

        $(impl $default for $name {
            fn default() -> Self {
                Self::from_current(&Default::default()).expect("a default never changes")
            }
        })?
    };
}

macro_rules! enums {
    ($($name:ident $(: $default:ident)? { $($variant:ident),* })*) => {$(
        #[doc = concat!("[`v1alpha1::", stringify!($name), "`] as release 0.1 had it.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl Frozen for $name {
            type Current = v1alpha1::$name;
            fn to_current(&self) -> Self::Current {
                match self { $(Self::$variant => v1alpha1::$name::$variant),* }
            }
            fn from_current(current: &Self::Current) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|variant| variant.to_current() == *current)
            }
        }

        like_current!($name $($default)?);
    )*};
}

macro_rules! structs {
    ($($name:ident $(: $default:ident)? { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[doc = concat!("[`v1alpha1::", stringify!($name), "`] as release 0.1 had it.")]
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name { $(pub $field: $type),* }

        impl Frozen for $name {
            type Current = v1alpha1::$name;
            #[allow(clippy::needless_update, reason = "it fills in the fields that today's type gains")]
            fn to_current(&self) -> Self::Current {
                v1alpha1::$name { $($field: self.$field.to_current(),)* $(..$default::default())? }
            }
            fn from_current(current: &Self::Current) -> Option<Self> {
                Some(Self { $($field: Frozen::from_current(&current.$field)?),* })
            }
        }

        like_current!($name $($default)?);
    )*};
}

macro_rules! rule_specs {
    ($($name:ident),*) => {$(
        #[doc = concat!("[`v1alpha1::", stringify!($name), "`] as release 0.1 had it.")]
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name(pub RuleSpec);

        impl Frozen for $name {
            type Current = v1alpha1::$name;
            fn to_current(&self) -> Self::Current {
                self.0.to_current().into()
            }
            fn from_current(current: &Self::Current) -> Option<Self> {
                RuleSpec::from_current(&current.0).map(Self)
            }
        }

        like_current!($name Default);
    )*};
}

macro_rules! delegate {
    ($name:ident: $(fn $function:ident($($argument:ident: $type:ty)?) -> $result:ty;)*) => {$(
        fn $function($($argument: $type)?) -> $result {
            v1alpha1::$name::$function($($argument)?)
        }
    )*};
}

macro_rules! kinds {
    ($($name:ident($spec:ty, $status:ty))*) => {$(
        structs! { $name { metadata: ObjectMeta, spec: $spec, status: Option<$status> } }

        impl $name {
            pub fn new(name: &str, spec: $spec) -> Self {
                Self { metadata: ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() }, spec, status: None }
            }
        }

        impl Resource for $name {
            type DynamicType = ();
            type Scope = <v1alpha1::$name as Resource>::Scope;
            delegate! { $name:
                fn group(kind: &()) -> Cow<'_, str>;
                fn version(kind: &()) -> Cow<'_, str>;
                fn kind(kind: &()) -> Cow<'_, str>;
                fn plural(kind: &()) -> Cow<'_, str>;
            }
            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }
            fn meta_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }

        impl CustomResourceExt for $name {
            delegate! { $name:
                fn crd() -> CustomResourceDefinition;
                fn crd_name() -> &'static str;
                fn api_resource() -> ApiResource;
                fn shortnames() -> &'static [&'static str];
            }
        }

        impl HasSpec for $name {
            type Spec = $spec;
            fn spec(&self) -> &$spec {
                &self.spec
            }
            fn spec_mut(&mut self) -> &mut $spec {
                &mut self.spec
            }
        }

        impl HasStatus for $name {
            type Status = $status;
            fn status(&self) -> Option<&$status> {
                self.status.as_ref()
            }
            fn status_mut(&mut self) -> &mut Option<$status> {
                &mut self.status
            }
        }
    )*};
}

kinds! {
    NodeAssignmentGroup(GroupSpec, GroupStatus)
    PodAssignmentRule(PodAssignmentRuleSpec, RuleStatus)
    ClusterPodAssignmentRule(ClusterPodAssignmentRuleSpec, RuleStatus)
}

rule_specs!(PodAssignmentRuleSpec, ClusterPodAssignmentRuleSpec);

enums! {
    Access: Default { Open, Audit, Exclusive }
    Action: Default { Apply, Audit }
    DeletionPolicy: Default { Clean, Orphan }
    FieldOperator { In, NotIn }
    InclusionPolicy { Honor, Ignore }
    LabelOperator { In, NotIn, Exists, DoesNotExist }
    MergeStrategy: Default { Merge, OverwriteAll, IfUnset }
    Mode: Default { LabelOnly, LabelAndTaint }
    NodeOperator { In, NotIn, Exists, DoesNotExist, Gt, Lt }
    OnConflict: Default { Warn, Deny }
    Placement: Default { Require, Prefer, Allow, Avoid, Forbid }
    SchedulingMode { PackLeft }
    TaintEffect: Default { NoSchedule, PreferNoSchedule, NoExecute }
    TakeNodes: Default { Any, Free, Empty }
    WhenUnsatisfiable { DoNotSchedule, ScheduleAnyway }
}

structs! {
    GroupSpec: Default {
        target_labels: Labels, target_selector: Option<LabelSelector>, existing_label: Option<String>, paused: bool,
        not_ready_grace_seconds: u32, cordon_grace_seconds: u32, max_moves_per_minute: u32,
        deletion_policy: DeletionPolicy, startup_taint: Option<String>, daemon_set_namespaces: Vec<String>,
        assignments: Vec<Assignment>, default_assignment: Option<Assignment>,
    }
    Assignment: Default {
        name: String, mode: Mode, taint_effect: TaintEffect, num_desired: u32, percent_desired: u32,
        capacity_desired: BTreeMap<String, Quantity>, max_desired: Option<u32>, spread_by: Option<String>,
        take_nodes: TakeNodes, access: Access, scheduling_mode: Option<SchedulingMode>, pack_left: Option<PackLeft>,
    }
    PackLeft: Default { full_percent: u32, num_avoid: u32, percent_avoid: u32, autoscaler_safe: bool }
    GroupStatus: Default {
        observed_generation: Option<i64>, num_matched: u32, assignments: Vec<AssignmentStatus>, summary: String,
        recent_moves: Vec<RecentMoves>, conditions: Vec<Condition>,
    }
    AssignmentStatus: Default { name: String, desired: u32, current: u32, available: u32 }
    RecentMoves: Default { time: String, count: u32 }
    Condition: Default {
        type_: String, status: String, reason: String, message: String, last_transition_time: String,
        observed_generation: Option<i64>,
    }

    RuleSpec: Default {
        target_labels: Labels, target_selector: Option<LabelSelector>, target_owner_kinds: Vec<String>,
        exclude_owner_kinds: Vec<String>, target_resources: Vec<String>, namespace_selector: Option<LabelSelector>,
        enforced: bool, priority: i32, action: Action, on_conflict: OnConflict, scheduling: Scheduling,
    }
    RuleStatus: Default { observed_generation: Option<i64>, conditions: Vec<Condition> }
    Scheduling: Default {
        merge_strategy: MergeStrategy, node_selector: Labels, node_selector_from_namespace: Labels,
        affinity: Option<Affinity>, tolerations: Vec<Toleration>, topology_spread_constraints: Vec<SpreadConstraint>,
        scheduler_name: Option<String>, node_anti_affinity: Vec<NodeAntiAffinity>, pools: Vec<PoolRef>,
    }
    NodeAntiAffinity: Default { key: String, values: Vec<String> }
    PoolRef: Default {
        group: String, assignments: Vec<String>, assignment_from_namespace_label: Option<String>,
        placement: Placement, weight: Option<i32>,
    }

    LabelSelector: Default { match_labels: Labels, match_expressions: Vec<LabelRequirement> }
    LabelRequirement { key: String, operator: LabelOperator, values: Vec<String> }
    Toleration: Default { key: String, operator: String, value: String, effect: String, toleration_seconds: Option<i64> }
    SpreadConstraint {
        max_skew: i32, topology_key: String, when_unsatisfiable: WhenUnsatisfiable,
        label_selector: Option<LabelSelector>, min_domains: Option<i32>, node_affinity_policy: Option<InclusionPolicy>,
        node_taints_policy: Option<InclusionPolicy>, match_label_keys: Vec<String>,
    }
    Affinity: Default {
        node_affinity: Option<NodeAffinity>, pod_affinity: Option<PodAffinity>, pod_anti_affinity: Option<PodAffinity>,
    }
    NodeAffinity: Default { required: Option<NodeSelector>, preferred: Vec<PreferredNodeTerm> }
    NodeSelector: Default { node_selector_terms: Vec<NodeSelectorTerm> }
    NodeSelectorTerm: Default { match_expressions: Vec<NodeRequirement>, match_fields: Vec<FieldRequirement> }
    NodeRequirement { key: String, operator: NodeOperator, values: Vec<String> }
    FieldRequirement { key: String, operator: FieldOperator, values: Vec<String> }
    PreferredNodeTerm { weight: i32, preference: NodeSelectorTerm }
    PodAffinity: Default { required: Vec<PodAffinityTerm>, preferred: Vec<PreferredPodTerm> }
    PodAffinityTerm: Default {
        label_selector: Option<LabelSelector>, namespaces: Vec<String>, namespace_selector: Option<LabelSelector>,
        topology_key: String, match_label_keys: Vec<String>, mismatch_label_keys: Vec<String>,
    }
    PreferredPodTerm { weight: i32, pod_affinity_term: PodAffinityTerm }
}

impl GroupSpec {
    /// The node label that holds membership of this group, which is called `name`.
    pub fn key(&self, name: &str) -> String {
        self.existing_label.clone().unwrap_or_else(|| crate::keys::assignment_key(name))
    }

    /// The assignments by falling priority, the default last.
    pub fn all_assignments(&self) -> impl Iterator<Item = &Assignment> {
        self.assignments.iter().chain(&self.default_assignment)
    }
}
