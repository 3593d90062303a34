//! The descheduler's memory on a cluster.

use std::path::Path;

use serde_json::json;
use valet_tests::{Cluster, Program};

use crate::wait::until;

/// In MiB, once it has listed the cluster and made one pass that finds nothing to evict.
pub fn peak_memory(cluster: &Cluster, program: &Path) -> f64 {
    let plugin = "RemovePodsViolatingNodeTaints";
    // It would take hours to evict the pods from the nodes that PackLeft has tainted.
    let config = json!({"name": plugin, "args": {"includedTaints": ["example.com/none"]}});
    let profile = json!({"name": "all", "pluginConfig": [config], "plugins": {"deschedule": {"enabled": [plugin]}}});
    let policy = json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]});
    let arguments = vec![
        format!("--policy-config-file={}", cluster.sandbox().write("descheduler.json", policy.to_string()).display()),
        format!("--kubeconfig={}", cluster.kubeconfig().display()),
        "--descheduling-interval=1h".into(),
        "--bind-address=127.0.0.1".into(),
        "--secure-port=0".into(),
        "--v=1".into(),
    ];
    let descheduler = Program::start(cluster.sandbox(), "descheduler", program.to_owned(), arguments, None, None);
    until("the descheduler's first pass", || {
        assert!(descheduler.is_running(), "{}", descheduler.log());
        descheduler.log().contains("Number of evictions")
    });
    descheduler.peak_memory_mib()
}
