//! Pods created without a pause.

use std::thread;

use serde_json::{Value, json};
use valet_tests::{Api, PodBuilder, pod};

/// A pod that the rule `web` selects, and that no scheduler will place.
pub fn probe() -> PodBuilder {
    pod("probe").label("app", "web").spec(json!({"schedulerName": "none"}))
}

pub fn mutated(pod: &Value) -> bool {
    pod["metadata"]["annotations"]["kube-valet.io/rules"] == "cpar/web"
        && pod["spec"]["affinity"].to_string().contains(crate::POOL_KEY)
}

/// Creates pods for as long as `change` takes, and fails if any was refused or not mutated.
pub fn under_load(api: &Api, change: impl FnOnce() + Send) {
    let (mut created, mut faults) = (0, Vec::new());
    thread::scope(|scope| {
        let change = scope.spawn(change);
        while !change.is_finished() {
            match api.try_create(probe()) {
                Ok(admitted) => {
                    created += 1;
                    faults.extend((!mutated(&admitted.object)).then(|| "not mutated".to_owned()));
                    api.delete("Pod", "probe");
                }
                Err(failure) => faults.push(failure.message),
            }
        }
    });
    println!("{created} pods created, {} faults", faults.len());
    faults.dedup();
    assert_eq!(faults, [""; 0]);
    assert!(created > 0);
}
