//! Finding out that the controller has caught up, so that a test can assert that it wrote nothing.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use valet_tests::{Cluster, cluster_rule, group, rule};

use crate::release::{address, kind};

/// Waits until the controller has made every write that the objects stored so far call for.
///
/// A marker gets its status in a round that has seen all older objects of its kind. That round's other writes may come
/// later, but not after the status of a second marker. The markers select no node and no pod.
pub fn wait_for_controller(cluster: &Cluster) {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    for _ in 0..2 {
        let name = format!("marker-{}", NEXT.fetch_add(1, Ordering::Relaxed));
        let spec = json!({"targetLabels": {&name: "yes"}, "scheduling": {"nodeSelector": {"a": "b"}}});
        let markers = [
            group(&name, json!({"existingLabel": "marker.test/pool", "assignments": [{"name": "a"}]})),
            cluster_rule(&name, spec.clone()),
            rule("default", &name, spec),
        ];
        for marker in markers {
            cluster.create(marker.clone());
            let (kind, address) = (kind(&marker), address(&marker));
            cluster.eventually("the marker has a status", || cluster.get(kind, &address)["status"].is_object());
            cluster.delete(kind, &address);
            cluster.eventually("the marker is gone", || cluster.try_get(kind, &address).is_err());
        }
    }
}
