//! What Kubernetes' own controllers add to a template when they make a pod of it.

pub(crate) const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";
pub(crate) const POD_INDEX_LABEL: &str = "apps.kubernetes.io/pod-index";
/// The labels in which the pods of one StatefulSet or Job differ.
pub(crate) const POD_IDENTITY_LABELS: [&str; 3] =
    [POD_NAME_LABEL, POD_INDEX_LABEL, "batch.kubernetes.io/job-completion-index"];
/// By which a Deployment's ReplicaSets tell their pods apart.
pub(crate) const TEMPLATE_HASH_LABEL: &str = "pod-template-hash";
pub(crate) const REVISION_LABEL: &str = "controller-revision-hash";
pub(crate) const GENERATION_LABEL: &str = "pod-template-generation";
/// The taints of Kubernetes' own that a DaemonSet's pods tolerate beside the outages, without their prefix.
pub(crate) const DAEMON_TAINTS: [&str; 4] = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"];

/// The API version and the kind of what owns the pods of a workload of this kind.
pub(crate) fn owner_of_pods(kind: &str) -> (&'static str, &str) {
    match kind {
        "Deployment" => ("apps/v1", "ReplicaSet"),
        "CronJob" | "Job" => ("batch/v1", "Job"),
        "ReplicationController" => ("v1", kind),
        _ => ("apps/v1", kind),
    }
}

/// The labels that controllers add. A value that cannot be known ahead is left empty, which serves `Exists`.
pub(crate) fn controller_labels(kind: &str, name: &str) -> Vec<(&'static str, String)> {
    let job = |name: &str| {
        let named = ["job-name", "batch.kubernetes.io/job-name"].map(|key| (key, name.to_owned()));
        named
            .into_iter()
            .chain(["controller-uid", "batch.kubernetes.io/controller-uid"].map(|key| (key, String::new())))
    };
    match kind {
        "Deployment" => vec![(TEMPLATE_HASH_LABEL, String::new())],
        "DaemonSet" => vec![(REVISION_LABEL, String::new()), (GENERATION_LABEL, "1".into())],
        "StatefulSet" => {
            vec![(REVISION_LABEL, String::new()), (POD_NAME_LABEL, format!("{name}-0")), (POD_INDEX_LABEL, "0".into())]
        }
        "Job" => job(name).collect(),
        "CronJob" => job("").collect(),
        _ => Vec::new(),
    }
}
