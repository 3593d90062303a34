//! The names of the labels, taints, annotations and finalizers that valet reads and writes.

/// The API group of valet's kinds.
pub const API_GROUP: &str = "assignments.kube-valet.io";
/// Their `apiVersion`.
pub const API_VERSION: &str = "assignments.kube-valet.io/v1alpha1";

/// Followed by a group's name: the key of its members' label and taint.
pub const ASSIGNMENT_PREFIX: &str = "nag.assignments.kube-valet.io/";
/// Followed by a group's name: the key of the PackLeft label and taint.
pub const PACK_LEFT_PREFIX: &str = "nag.packleft.scheduling.kube-valet.io/";
/// Followed by a group's name: the key of the PackLeft taint under `autoscalerSafe`.
pub const AUTOSCALER_SAFE_PREFIX: &str = "status-taint.cluster-autoscaler.kubernetes.io/";
/// Followed by a group's name: the key of the taint on a member that waits for its pods before it leaves its pool.
pub const LEAVING_PREFIX: &str = "leaving.kube-valet.io/";
/// Followed by a group's name: the key of a label that tells the members of its PackLeft pools apart.
pub const PACKED_NODE_PREFIX: &str = "node.packleft.kube-valet.io/";

/// A node with this label set to `true` is in no group.
pub const PROTECTED_NODE_LABEL: &str = "nags.kube-valet.io/protected";
/// A pod with this label set to `true` opts out of ordinary rules.
pub const PROTECTED_POD_LABEL: &str = "pod.initializer.kube-valet.io/protected";
/// Takes a namespace out of the webhook's scope.
pub const IGNORE_LABEL: &str = "kube-valet.io/ignore";
/// Puts a namespace into the webhook's scope, where that is opt-in.
pub const ENABLED_LABEL: &str = "kube-valet.io/enabled";

/// On a pod: the rules and exclusive pools that applied, in order.
pub const RULES_ANNOTATION: &str = "kube-valet.io/rules";
/// On a pod: its affinity, for people to read.
pub const PLACEMENT_ANNOTATION: &str = "kube-valet.io/placement";
/// On a pod: the audited rules and pools that matched.
pub const AUDIT_ANNOTATION: &str = "kube-valet.io/audit";
/// On a pod: how to undo what valet changed in its scheduling fields, as JSON.
pub const UNDO_ANNOTATION: &str = "kube-valet.io/undo";
/// On a pod, as an annotation or a label set to `true`: it is moved only by a policy that includes OptedOut.
pub const DO_NOT_EVICT: &str = "kube-valet.io/do-not-evict";
/// The scheduling gate at which a pod waits for its subset.
pub const SPLIT_GATE: &str = "kube-valet.io/split";
/// The scheduling gate at which a replacement waits to be nominated to the node that was planned for it.
pub const MOVE_GATE: &str = "kube-valet.io/move";
/// On a pod that has left its ReplicaSet while its replacement starts: a label to find it by, and an annotation with the way
/// back, as JSON.
pub const REPLACED: &str = "kube-valet.io/replaced";
/// On an Eviction that valet asks for itself.
pub const MOVED_BY_ANNOTATION: &str = "kube-valet.io/moved-by";
/// The name of the ConfigMap in which the webhook and the controller keep the evictions that are held.
pub const DRAINS_CONFIG_MAP: &str = "valet-drains";
/// On a pod: the subset that it was given.
pub const SUBSET_LABEL: &str = "kube-valet.io/subset";
/// On a pod: other weights for a split that is tunable, as in `on-demand=50,spot=50`.
pub const WEIGHTS_ANNOTATION: &str = "kube-valet.io/weights";
/// On a pod: its slot in the split. It tells a deletion cost that valet wrote from one that the pod brought.
pub const SLOT_ANNOTATION: &str = "kube-valet.io/slot";
/// On a pod whose controller sets no label for its revision: its owner, for `spreadOver` to select by.
pub const OWNER_LABEL: &str = "kube-valet.io/owner";
/// The name of the controller's Lease.
pub const CONTROLLER_LEASE: &str = "valet-controller";
/// On that Lease, with its holder's identity: this leader lifts gates.
pub const LIFTS_GATES_ANNOTATION: &str = "kube-valet.io/lifts-gates";
/// On the mutating webhook configuration: the namespaces in scope, as JSON.
pub const SCOPE_ANNOTATION: &str = "kube-valet.io/scope";

/// Holds a deleted group until its nodes are clean.
pub const FINALIZER: &str = "nag.finalizer.kube-valet.io";
/// Left on groups by kube-valet. valet releases it and never adds it.
pub const PACK_LEFT_FINALIZER: &str = "packleft.nag.finalizer.kube-valet.io";

/// The key of the label and the taint of a group whose members valet picks.
pub fn assignment_key(group: &str) -> String {
    format!("{ASSIGNMENT_PREFIX}{group}")
}
