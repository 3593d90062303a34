//! `valet_api`.

use std::collections::BTreeMap;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta};
use kube::core::object::{HasSpec, HasStatus};
use kube::core::{ClusterResourceScope, CustomResourceExt, NamespaceResourceScope, Resource};
use schemars::JsonSchema;
use valet_api::keys::{
    API_GROUP, API_VERSION, ASSIGNMENT_PREFIX, AUDIT_ANNOTATION, AUTOSCALER_SAFE_PREFIX, ENABLED_LABEL, FINALIZER,
    IGNORE_LABEL, PACK_LEFT_FINALIZER, PACK_LEFT_PREFIX, PLACEMENT_ANNOTATION, PROTECTED_NODE_LABEL,
    PROTECTED_POD_LABEL, RULES_ANNOTATION, SCOPE_ANNOTATION, assignment_key,
};
use valet_api::{
    Access, Action, Affinity, Assignment, AssignmentStatus, ClusterPodAssignmentRule, ClusterPodAssignmentRuleSpec,
    Condition, DeletionPolicy, FieldOperator, FieldRequirement, GroupSpec, GroupStatus, InclusionPolicy, LabelOperator,
    LabelRequirement, LabelSelector, Labels, MergeStrategy, Mode, NodeAffinity, NodeAntiAffinity, NodeAssignmentGroup,
    NodeOperator, NodeRequirement, NodeSelector, NodeSelectorTerm, OnConflict, PackLeft, Placement, PodAffinity,
    PodAffinityTerm, PodAssignmentRule, PodAssignmentRuleSpec, PoolRef, PreferredNodeTerm, PreferredPodTerm,
    RecentMoves, RuleSpec, RuleStatus, Scheduling, SchedulingMode, SpreadConstraint, TaintEffect, TakeNodes,
    Toleration, WhenUnsatisfiable, crds,
};

use super::prelude::*;

constants! {
    API_GROUP = "assignments.kube-valet.io";
    API_VERSION = "assignments.kube-valet.io/v1alpha1";
    ASSIGNMENT_PREFIX = "nag.assignments.kube-valet.io/";
    PACK_LEFT_PREFIX = "nag.packleft.scheduling.kube-valet.io/";
    AUTOSCALER_SAFE_PREFIX = "status-taint.cluster-autoscaler.kubernetes.io/";
    PROTECTED_NODE_LABEL = "nags.kube-valet.io/protected";
    PROTECTED_POD_LABEL = "pod.initializer.kube-valet.io/protected";
    IGNORE_LABEL = "kube-valet.io/ignore";
    ENABLED_LABEL = "kube-valet.io/enabled";
    RULES_ANNOTATION = "kube-valet.io/rules";
    PLACEMENT_ANNOTATION = "kube-valet.io/placement";
    AUDIT_ANNOTATION = "kube-valet.io/audit";
    SCOPE_ANNOTATION = "kube-valet.io/scope";
    FINALIZER = "nag.finalizer.kube-valet.io";
    PACK_LEFT_FINALIZER = "packleft.nag.finalizer.kube-valet.io";
}

structs! {
    Affinity {
        node_affinity: Option<NodeAffinity>, pod_affinity: Option<PodAffinity>, pod_anti_affinity: Option<PodAffinity>,
    }
    NodeAffinity { required: Option<NodeSelector>, preferred: Vec<PreferredNodeTerm> }
    NodeSelector { node_selector_terms: Vec<NodeSelectorTerm> }
    NodeSelectorTerm { match_expressions: Vec<NodeRequirement>, match_fields: Vec<FieldRequirement> }
    NodeRequirement { key: String, operator: NodeOperator, values: Vec<String> }
    FieldRequirement { key: String, operator: FieldOperator, values: Vec<String> }
    PreferredNodeTerm { weight: i32, preference: NodeSelectorTerm }
    PodAffinity { required: Vec<PodAffinityTerm>, preferred: Vec<PreferredPodTerm> }
    PodAffinityTerm {
        label_selector: Option<LabelSelector>, namespaces: Vec<String>, namespace_selector: Option<LabelSelector>,
        topology_key: String, match_label_keys: Vec<String>, mismatch_label_keys: Vec<String>,
    }
    PreferredPodTerm { weight: i32, pod_affinity_term: PodAffinityTerm }
    GroupSpec {
        target_labels: Labels, target_selector: Option<LabelSelector>, existing_label: Option<String>, paused: bool,
        not_ready_grace_seconds: u32, cordon_grace_seconds: u32, max_moves_per_minute: u32,
        deletion_policy: DeletionPolicy, startup_taint: Option<String>, daemon_set_namespaces: Vec<String>,
        assignments: Vec<Assignment>, default_assignment: Option<Assignment>,
    }
    NodeAssignmentGroup { metadata: ObjectMeta, spec: GroupSpec, status: Option<GroupStatus> }
    Assignment {
        name: String, mode: Mode, taint_effect: TaintEffect, num_desired: u32, percent_desired: u32,
        capacity_desired: BTreeMap<String, Quantity>, max_desired: Option<u32>, spread_by: Option<String>,
        take_nodes: TakeNodes, access: Access, scheduling_mode: Option<SchedulingMode>, pack_left: Option<PackLeft>,
    }
    PackLeft { full_percent: u32, num_avoid: u32, percent_avoid: u32, autoscaler_safe: bool }
    GroupStatus {
        observed_generation: Option<i64>, num_matched: u32, assignments: Vec<AssignmentStatus>, summary: String,
        recent_moves: Vec<RecentMoves>, conditions: Vec<Condition>,
    }
    AssignmentStatus { name: String, desired: u32, current: u32, available: u32 }
    RecentMoves { time: String, count: u32 }
    PodAssignmentRule { metadata: ObjectMeta, spec: PodAssignmentRuleSpec, status: Option<RuleStatus> }
    ClusterPodAssignmentRule { metadata: ObjectMeta, spec: ClusterPodAssignmentRuleSpec, status: Option<RuleStatus> }
    RuleSpec {
        target_labels: Labels, target_selector: Option<LabelSelector>, target_owner_kinds: Vec<String>,
        exclude_owner_kinds: Vec<String>, target_resources: Vec<String>, namespace_selector: Option<LabelSelector>,
        enforced: bool, priority: i32, action: Action, on_conflict: OnConflict, scheduling: Scheduling,
    }
    Scheduling {
        merge_strategy: MergeStrategy, node_selector: Labels, node_selector_from_namespace: Labels,
        affinity: Option<Affinity>, tolerations: Vec<Toleration>, topology_spread_constraints: Vec<SpreadConstraint>,
        scheduler_name: Option<String>, node_anti_affinity: Vec<NodeAntiAffinity>, pools: Vec<PoolRef>,
    }
    Toleration { key: String, operator: String, value: String, effect: String, toleration_seconds: Option<i64> }
    SpreadConstraint {
        max_skew: i32, topology_key: String, when_unsatisfiable: WhenUnsatisfiable,
        label_selector: Option<LabelSelector>, min_domains: Option<i32>, node_affinity_policy: Option<InclusionPolicy>,
        node_taints_policy: Option<InclusionPolicy>, match_label_keys: Vec<String>,
    }
    NodeAntiAffinity { key: String, values: Vec<String> }
    PoolRef {
        group: String, assignments: Vec<String>, assignment_from_namespace_label: Option<String>, placement: Placement,
        weight: Option<i32>,
    }
    LabelSelector { match_labels: Labels, match_expressions: Vec<LabelRequirement> }
    LabelRequirement { key: String, operator: LabelOperator, values: Vec<String> }
    RuleStatus { observed_generation: Option<i64>, conditions: Vec<Condition> }
    Condition {
        type_: String, status: String, reason: String, message: String, last_transition_time: String,
        observed_generation: Option<i64>,
    }
}

serialized_enums! {
    NodeOperator { In, NotIn, Exists, DoesNotExist, Gt, Lt }
    FieldOperator { In, NotIn }
    DeletionPolicy { Clean, Orphan }
    Mode { LabelOnly, LabelAndTaint }
    TaintEffect { NoSchedule, PreferNoSchedule, NoExecute }
    TakeNodes { Any, Free, Empty }
    Access { Open, Audit, Exclusive }
    SchedulingMode { PackLeft }
    Action { Apply, Audit }
    OnConflict { Warn, Deny }
    MergeStrategy { Merge, OverwriteAll, IfUnset }
    WhenUnsatisfiable { DoNotSchedule, ScheduleAnyway }
    InclusionPolicy { Honor, Ignore }
    Placement { Require, Prefer, Allow, Avoid, Forbid }
    LabelOperator { In, NotIn, Exists, DoesNotExist }
}

functions! {
    assignment_key(&str) -> String;
    crds() -> [CustomResourceDefinition; 3];
    GroupSpec.key(&GroupSpec, &str) -> String;
    GroupSpec.all_assignments(&'a GroupSpec) => impl Iterator<Item = &'a Assignment> + Auto;
    NodeAssignmentGroup::new(&str, GroupSpec) -> NodeAssignmentGroup;
    PodAssignmentRule::new(&str, PodAssignmentRuleSpec) -> PodAssignmentRule;
    ClusterPodAssignmentRule::new(&str, ClusterPodAssignmentRuleSpec) -> ClusterPodAssignmentRule;
    // The constructors of tuple structs.
    PodAssignmentRuleSpec(RuleSpec) -> PodAssignmentRuleSpec;
    ClusterPodAssignmentRuleSpec(RuleSpec) -> ClusterPodAssignmentRuleSpec;
}

const _: fn(PodAssignmentRuleSpec) -> RuleSpec = |PodAssignmentRuleSpec(spec)| spec;
const _: fn(ClusterPodAssignmentRuleSpec) -> RuleSpec = |ClusterPodAssignmentRuleSpec(spec)| spec;

traits! {
    impl (Is<BTreeMap<String, String>>) for Labels;
    impl (Auto + Clone + Debug + PartialEq + Serialize + DeserializeOwned + JsonSchema) for
        Affinity, NodeAffinity, NodeSelector, NodeSelectorTerm, NodeRequirement, FieldRequirement, PreferredNodeTerm,
        PodAffinity, PodAffinityTerm, PreferredPodTerm, GroupSpec, NodeAssignmentGroup, Assignment, PackLeft,
        GroupStatus, AssignmentStatus, RecentMoves, PodAssignmentRuleSpec, PodAssignmentRule,
        ClusterPodAssignmentRuleSpec, ClusterPodAssignmentRule, RuleSpec, Scheduling, Toleration, SpreadConstraint,
        NodeAntiAffinity, PoolRef, LabelSelector, LabelRequirement, RuleStatus, Condition;
    impl (Auto + Clone + Copy + Debug + PartialEq + Eq + Serialize + DeserializeOwned + JsonSchema) for
        NodeOperator, FieldOperator, DeletionPolicy, Mode, TaintEffect, TakeNodes, Access, SchedulingMode, Action,
        OnConflict, MergeStrategy, WhenUnsatisfiable, InclusionPolicy, Placement, LabelOperator;
    impl (Default) for
        Affinity, NodeAffinity, NodeSelector, NodeSelectorTerm, PodAffinity, PodAffinityTerm, GroupSpec, Assignment,
        PackLeft, GroupStatus, AssignmentStatus, RecentMoves, PodAssignmentRuleSpec, ClusterPodAssignmentRuleSpec,
        RuleSpec, Scheduling, Toleration, NodeAntiAffinity, PoolRef, LabelSelector, RuleStatus, Condition,
        DeletionPolicy, Mode, TaintEffect, TakeNodes, Access, Action, OnConflict, MergeStrategy, Placement;
    impl (CustomResourceExt) for NodeAssignmentGroup, PodAssignmentRule, ClusterPodAssignmentRule;
    impl (Resource<DynamicType = (), Scope = ClusterResourceScope>) for NodeAssignmentGroup, ClusterPodAssignmentRule;
    impl (Resource<DynamicType = (), Scope = NamespaceResourceScope>) for PodAssignmentRule;
    impl (HasSpec<Spec = GroupSpec> + HasStatus<Status = GroupStatus>) for NodeAssignmentGroup;
    impl (HasSpec<Spec = PodAssignmentRuleSpec> + HasStatus<Status = RuleStatus>) for PodAssignmentRule;
    impl (HasSpec<Spec = ClusterPodAssignmentRuleSpec> + HasStatus<Status = RuleStatus>) for ClusterPodAssignmentRule;
}
