//! `valet_planner`, a module for each of its own.

mod root {
    use valet_api::LabelSelector;
    use valet_planner::{Labels, Problem, Selector};

    use crate::rust::prelude::*;

    structs! {
        Problem { field: String, message: String }
    }

    functions! {
        Selector::new(&Labels, Option<&LabelSelector>) -> Selector;
        Selector.matches(&Selector, &Labels) -> bool;
        Selector.is_empty(&Selector) -> bool;
    }

    traits! {
        impl (Is<valet_api::Labels>) for Labels;
        impl (Auto + Clone + Debug + PartialEq + Eq + Display) for Problem;
        impl (Auto + Clone + Debug + Default + PartialEq + Display) for Selector;
    }
}

mod diagnose {
    use std::collections::{BTreeSet, HashMap};

    use serde_json::Value;
    use valet_planner::diagnose::{
        Admitted, Candidate, Cause, CauseKind, Exclusion, Explanation, Origin, RuleReport, RuleState, Rulebook, Site,
        Stage, StoredPod, envelope, roles, template_pointer, zone,
    };
    use valet_planner::pods::{Refusal, Source, Verdict};
    use valet_planner::scope::{OutOfScope, Scope};
    use valet_planner::{Labels, Problem, nodes::Node};

    use crate::rust::prelude::*;

    structs! {
        Admitted { pod: Value, warnings: Vec<String>, .. }
        Cause { kind: CauseKind, message: String, .. }
        Exclusion { by: String, from: String, nodes: Vec<String>, .. }
        Explanation {
            node: Option<String>, out_of_scope: Option<String>, refused: Option<String>, warnings: Vec<String>,
            rules: Vec<RuleReport>, fitting: Vec<String>, excluded: Vec<Exclusion>, causes: Vec<Cause>,
            misplaced: Vec<String>, outdated: Vec<String>, ..
        }
        RuleReport { name: String, state: RuleState, details: Vec<String>, newer_than_pod: bool, .. }
        Site { name: String, .. }
    }

    enums! {
        Stage<'a> { Unscheduled, Running(&'a str), Over }
    }

    serialized_enums! {
        CauseKind { NoNodes, EmptyPool, Affinity, ExclusivePool, Taint, PackLeft, .. }
        RuleState { Applied, NotApplied, Outdated, Gone, Audited, Missed, Refuses, Invalid, .. }
    }

    functions! {
        envelope(&str, &str, &Value) -> Option<Vec<Problem>>;
        roles(&Labels) -> BTreeSet<&str>;
        template_pointer(&str, &str) -> Result<Option<&'static str>, Problem>;
        zone(&Labels) -> Option<&str>;

        Candidate::new(&str, &str, &str, &Value) -> Result<Candidate, Problem>;
        Candidate.pod(&Candidate) -> &Value;

        Origin::of(&Value) -> Origin;

        [I: IntoIterator<Item = (&'a Source, &'a Value)>] Rulebook::new(Scope, HashMap<String, Labels>, I) -> Rulebook;
        Rulebook.admit(&Rulebook, &Candidate) -> Result<Admitted, Refusal>;
        Rulebook.excludes(&Rulebook, &str) -> Option<OutOfScope>;
        Rulebook.explain(&Rulebook, &StoredPod<'_>, &[Site]) -> Explanation;
        Rulebook.foresee(&Rulebook, &Candidate, &[Site]) -> Explanation;
        Rulebook.held(&Rulebook, &StoredPod<'_>, &[Site]) -> Vec<String>;
        Rulebook.lacks_labels_of(&Rulebook, &str) -> bool;
        Rulebook.misplaced(&Rulebook, &StoredPod<'_>, &Site) -> Vec<String>;
        Rulebook.selecting(&Rulebook, &StoredPod<'_>) -> Vec<Source>;

        StoredPod::new(&'a Value, Option<&'a Origin>) -> StoredPod<'a>;
        StoredPod::controller_of(&Value) -> Option<&Value>;
        StoredPod.stage(&StoredPod<'a>) -> Stage<'a>;
    }

    traits! {
        impl (Auto) for Rulebook;
        impl (Auto + Clone + Debug) for
            Admitted, Candidate, Cause, CauseKind, Exclusion, Explanation, Origin, RuleReport, RuleState, Site,
            Stage<'a>, StoredPod<'a>;
        impl (Copy) for CauseKind, RuleState, Stage<'a>, StoredPod<'a>;
        impl (Default) for Explanation, Origin;
        impl (PartialEq + Eq) for Cause, CauseKind, RuleState, Stage<'a>;
        impl (PartialOrd + Ord) for Cause, CauseKind;
        impl (Serialize) for Cause, CauseKind, Exclusion, Explanation, RuleReport, RuleState;
        impl (From<Verdict>) for RuleReport;
        impl (DeserializeOwned + From<&'a Node>) for Site;
    }
}

mod fit {
    use valet_planner::Labels;
    use valet_planner::fit::{Constraints, Misfit, Taint};

    use crate::rust::prelude::*;

    structs! {
        Taint { key: String, value: String, effect: String }
    }

    enums! {
        Misfit {
            NodeSelector { key: String, value: String }, Affinity { key: String, clause: String }, EmptyTerm,
            Taint(Taint), ..
        }
    }

    functions! {
        Constraints.selects(&Constraints, &str, &Labels) -> bool;
        Constraints.tolerates(&Constraints, &Taint) -> bool;
        [I: IntoIterator<Item = &'a Taint>] Constraints.misfits(&Constraints, &str, &Labels, I) -> Vec<Misfit>;
    }

    traits! {
        impl (Auto + Clone + Debug + PartialEq) for Constraints, Misfit, Taint;
        impl (Default + DeserializeOwned) for Constraints, Taint;
        impl (Eq + PartialOrd + Ord + Hash + Display) for Misfit, Taint;
        impl (Serialize) for Taint;
    }
}

mod nodes {
    use jiff::Timestamp;
    use serde_json::Value;
    use valet_api::{GroupSpec, GroupStatus};
    use valet_planner::nodes::{
        Footprint, Fullness, Group, Move, Node, NodeWrite, Outcome, PackState, Packed, Plan, Reason, Snapshot,
        Workload, cleanup, plan, target,
    };
    use valet_planner::{Labels, fit::Taint};

    use crate::rust::prelude::*;

    structs! {
        Group { name: String, uid: String, resource_version: String, spec: Option<GroupSpec>, status: GroupStatus, .. }
        Move {
            group: String, node: String, from: Option<String>, to: Option<String>, reason: Reason, paced: bool,
            held: bool, ..
        }
        Node { name: String, resource_version: String, labels: Labels, .. }
        NodeWrite { node: String, moves: Vec<usize>, .. }
        Outcome { name: String, status: GroupStatus, finished: bool, .. }
        Packed { group: String, assignment: String, node: String, state: PackState, fullness: Fullness, .. }
        Plan {
            moves: Vec<Move>, writes: Vec<NodeWrite>, groups: Vec<Outcome>, packed: Vec<Packed>, needs_pods: bool,
            again_at: Option<Timestamp>, ..
        }
    }

    enums! {
        PackState { Use, Avoid, Deny }
    }

    serialized_enums! {
        Reason {
            Short, TakenByHigher, Surplus, Cordoned, NotReady, Removal, Spread, LeftOver, AssignmentDropped, LeftGroup,
            GroupDeleted, Retainted, ..
        }
    }

    functions! {
        cleanup(&Node) -> Option<NodeWrite>;
        plan(&Snapshot<'_>, Timestamp) -> Plan;
        target(&Snapshot<'_>, Timestamp) -> Plan;

        Footprint.is_weightless(&Footprint) -> bool;
        Fullness.ratio(Fullness) -> f64;

        Group.plans_like(&Group, &Group) -> bool;
        Group.finalizers_to_hold(&Group) -> Option<Vec<String>>;
        Group.finalizers_once_released(&Group) -> Option<Vec<String>>;

        Node.follow(&mut Node, Option<&Node>, Timestamp);
        Node.plans_like(&Node, &Node) -> bool;
        Node.is_available(&Node) -> bool;
        Node.taints(&Node) -> Vec<Taint>;

        NodeWrite.patch(&NodeWrite) -> Value;
        NodeWrite.apply(&NodeWrite, &mut Node);

        Outcome.refund(&mut Outcome, usize);
        PackState.as_str(PackState) -> &'static str;

        [N: IntoIterator<Item = &'a Node>, G: IntoIterator<Item = &'a Group>]
        Snapshot::new(N, G, Option<&'a Workload>) -> Snapshot<'a>;

        Workload.add(&mut Workload, &Footprint);
        Workload.remove(&mut Workload, &Footprint);
        Workload.share(&mut Workload, Footprint) -> Footprint;
        Workload.fullness(&Workload, &Node) -> Fullness;
    }

    traits! {
        impl (Auto + Clone + Debug) for
            Footprint, Fullness, Group, Move, Node, NodeWrite, Outcome, PackState, Packed, Plan, Reason, Snapshot<'a>,
            Workload;
        impl (Copy) for Fullness, PackState, Reason;
        impl (Default) for Fullness, Plan, Workload;
        impl (PartialEq) for Footprint, Fullness, Move, Node, NodeWrite, PackState, Packed, Reason;
        impl (Eq) for Fullness, Move, PackState, Reason;
        impl (PartialOrd + Ord) for Fullness, Reason;
        impl (DeserializeOwned) for Footprint, Group, Node;
        impl (Serialize + Display) for Reason;
        impl (FromIterator<Footprint>) for Workload;
    }
}

mod pods {
    use std::{error::Error, sync::Arc};

    use serde::Deserialize;
    use serde_json::Value;
    use valet_planner::pods::{
        Admission, DAEMON_SET_CONTROLLER, Effect, Miss, NODE_USER_PREFIX, Outcome, Pod, Policy, Refusal, Request,
        RuleId, Source, Verdict,
    };
    use valet_planner::{Labels, Problem, fit::Constraints, validate::RuleKind};

    use crate::rust::prelude::*;

    constants! {
        DAEMON_SET_CONTROLLER = "system:serviceaccount:kube-system:daemon-set-controller";
        NODE_USER_PREFIX = "system:node:";
    }

    structs! {
        Admission { patch: Option<String>, warnings: Vec<String>, applied: Vec<Source>, audited: Vec<Source>, .. }
        Effect { lines: Vec<String>, constraints: Constraints, .. }
        Request<'a> { namespace: &'a str, namespace_labels: &'a Labels, username: &'a str }
        Verdict { source: Source, outcome: Outcome, .. }
    }

    enums! {
        Miss {
            PodLabel(String), NamespaceLabel(String), OwnerKind(String), ExcludedOwnerKind(String),
            Resources(Vec<String>), MirrorPod, DaemonSetPod, DaemonSetNamespace, NodeNameSet, OptedOut, Granted, ..
        }
        Outcome { Applies(Effect), Audited(Effect), Missed(Miss), Refuses(Refusal), Invalid(Vec<Problem>), .. }
        Refusal {
            MissingNamespaceLabel { rule: RuleId, namespace: String, label: String },
            InvalidEnforcedRule { rule: RuleId, cause: String }, Conflict { rule: RuleId, cause: String },
            RuntimeClass { rule: RuleId, key: String, value: String }, TooManyTerms(Source), TooMuchWork(RuleId),
            Unreadable { field: String, cause: String }, ..
        }
        Source { Rule(RuleId), Group(Arc<str>) }
    }

    functions! {
        Policy.admit(&Policy, &Pod<'_>, &Request<'_>) -> Result<Admission, Refusal>;
        Policy.explain(&Policy, &Pod<'_>, &Request<'_>) -> Vec<Verdict>;
        Policy.set_rule(&mut Policy, RuleId, &Value) -> Vec<Problem>;
        Policy.remove_rule(&mut Policy, &RuleId);
        Policy.set_group(&mut Policy, &str, &Value) -> Vec<Problem>;
        Policy.remove_group(&mut Policy, &str);
        Policy.reads_namespaces(&Policy) -> bool;

        RuleId::new(Option<&str>, &str) -> RuleId;
        RuleId.namespace(&RuleId) -> Option<&str>;
        RuleId.name(&RuleId) -> &str;
        RuleId.kind(&RuleId) -> RuleKind;
    }

    traits! {
        impl (Auto + Debug + Deserialize<'a>) for Pod<'a>;
        impl (Auto + Clone + Debug) for
            Admission, Effect, Miss, Outcome, Policy, Refusal, Request<'a>, RuleId, Source, Verdict;
        impl (Copy) for Request<'a>;
        impl (Default) for Admission, Effect, Policy;
        impl (PartialEq + Eq) for Admission, Miss, Refusal, RuleId, Source;
        impl (PartialOrd + Ord + Hash) for RuleId, Source;
        impl (Display) for Miss, Refusal, RuleId, Source;
        impl (Error) for Refusal;
    }
}

mod quantity {
    use std::ops::{Add, AddAssign, Sub, SubAssign};
    use std::{error::Error, iter::Sum};

    use valet_planner::quantity::{Quantity, QuantityError};

    use crate::rust::prelude::*;

    enums! {
        QuantityError { NoNumber, UnknownSuffix, .. }
    }

    functions! {
        Quantity::parse(&str) -> Result<Quantity, QuantityError>;
        Quantity.is_positive(Quantity) -> bool;
        Quantity.is_negative(Quantity) -> bool;
    }

    traits! {
        impl (Auto + Clone + Debug + PartialEq + Eq + Display) for Quantity, QuantityError;
        impl (Copy + Default + PartialOrd + Ord + Hash + DeserializeOwned) for Quantity;
        impl (Add<Output = Quantity> + Sub<Output = Quantity> + AddAssign + SubAssign + Sum) for Quantity;
        impl (Error) for QuantityError;
    }
}

mod rule_status {
    use jiff::Timestamp;
    use valet_api::{GroupSpec, RuleStatus};
    use valet_planner::rule_status::StoredRule;

    use crate::rust::prelude::*;

    structs! {
        StoredRule { resource_version: String, status: RuleStatus, .. }
    }

    functions! {
        StoredRule.reports_like(&StoredRule, &StoredRule) -> bool;
        [F: Fn(&str) -> Option<&'a GroupSpec>] StoredRule.status_due(&StoredRule, F, Timestamp) -> RuleStatus;
    }

    traits! {
        impl (Auto + Clone + Debug + DeserializeOwned) for StoredRule;
    }
}

mod scope {
    use std::error::Error;

    use valet_planner::Labels;
    use valet_planner::scope::{OutOfScope, Scope};

    use crate::rust::prelude::*;

    enums! {
        OutOfScope { Excluded, Ignored, NotOptedIn, Bypassed(String), NotProcessed }
    }

    functions! {
        Scope::chart_default() -> Scope;
        Scope.excludes(&Scope, &str, &Labels) -> Option<OutOfScope>;
    }

    traits! {
        impl (Auto + Clone + Debug + Default + DeserializeOwned) for Scope;
        impl (Auto + Clone + Debug + PartialEq + Eq + Display + Error) for OutOfScope;
    }
}

mod validate {
    use serde_json::Value;
    use valet_api::{GroupSpec, RuleSpec};
    use valet_planner::Problem;
    use valet_planner::validate::{Report, RuleKind, group, rule, unknown_pools};

    use crate::rust::prelude::*;

    structs! {
        [T] Report<T> { errors: Vec<Problem>, warnings: Vec<Problem>, spec: Option<T>, .. }
    }

    enums! {
        RuleKind { Cluster, Namespaced }
    }

    functions! {
        group(&str, &Value) -> Report<GroupSpec>;
        rule(RuleKind, &Value) -> Report<RuleSpec>;
        [F: Fn(&str) -> Option<&'a GroupSpec>] unknown_pools(&RuleSpec, F) -> Vec<Problem>;
    }

    traits! {
        impl (Auto + Clone + Copy + Debug + PartialEq + Eq) for RuleKind;
        impl[T: Auto] (Auto) for Report<T>;
        impl[T: Send] (Send) for Report<T>;
        impl[T: Sync] (Sync) for Report<T>;
        impl[T: Clone] (Clone) for Report<T>;
        impl[T: Debug] (Debug) for Report<T>;
    }
}
