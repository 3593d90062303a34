//! Finding out that the webhook has caught up.
//!
//! A watch delivers in order. So once a replica knows a marker that was written just now, it knows
//! all that came before on the same watch. The markers select no pod but the probe, and no node.

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Cluster, Endpoint, NAMESPACE, Program, cluster_rule, group, pod, rule};

impl Cluster {
    /// Waits until every running replica of the webhook has seen all the rules, groups and
    /// namespace labels written so far, deletions included.
    pub fn sync_webhook(&self) {
        let running: Vec<_> = self.webhooks().into_iter().filter(Program::is_running).collect();
        wait(self, &running);
    }

    /// Applies PriorityClasses and RuntimeClasses, and waits until the webhook knows them.
    pub fn apply_classes(&self, classes: impl IntoIterator<Item = Value>) {
        for class in classes.into_iter().map(|class| self.apply(class)) {
            let field = if class["kind"] == "PriorityClass" { "priorityClassName" } else { "runtimeClassName" };
            let naming = rule("default", "probe", json!({"scheduling": {field: class["metadata"]["name"]}}));
            self.eventually("the webhook knows the class", || {
                self.dry_run(naming.clone()).unwrap().warnings.is_empty()
            });
        }
    }
}

fn wait(cluster: &Cluster, replicas: &[Program]) {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("sync-marker-{}", NEXT.fetch_add(1, Ordering::Relaxed));
    let label = json!({&name: "yes"});
    let local = json!({"targetLabels": label, "scheduling": {"pools": [{"group": name}]}});
    let mut global = local.clone();
    global["namespaceSelector"] = json!({"matchLabels": label});

    cluster.patch("Namespace", NAMESPACE, json!({"metadata": {"labels": label}}));
    cluster.create(group(&name, json!({"existingLabel": "sync.test/pool", "assignments": [{"name": "a"}]})));
    cluster.create(rule(NAMESPACE, &name, local));
    cluster.create(cluster_rule(&name, global));

    let probe = pod("probe").namespace(NAMESPACE).label(&name, "yes").json();
    // The pool's key shows in the patch only once the group is known.
    let signs = [format!("cpar/{name}"), format!(",par/{name}"), "sync.test/pool".to_owned()];
    for replica in replicas {
        let endpoint = replica.https();
        cluster.eventually("the webhook has caught up", || {
            let patch = patch_for(&endpoint, &probe)?;
            anyhow::ensure!(signs.iter().all(|sign| patch.contains(sign)), "the patch is {patch}");
            Ok(())
        });
    }

    cluster.delete("ClusterPodAssignmentRule", &name);
    cluster.delete("PodAssignmentRule", &format!("{NAMESPACE}/{name}"));
    cluster.delete("NodeAssignmentGroup", &name);
    cluster.patch("Namespace", NAMESPACE, json!({"metadata": {"labels": {&name: null}}}));
}

fn patch_for(webhook: &Endpoint, pod: &Value) -> anyhow::Result<String> {
    let review = json!({
        "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "request": {
            "uid": "probe", "operation": "CREATE", "dryRun": true, "namespace": NAMESPACE,
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "userInfo": {"username": "probe"}, "object": pod,
        },
    });
    let body = webhook.post("/mutate", review.to_string())?.body;
    let answer: Value = serde_json::from_str(&body)?;
    let patch = answer["response"]["patch"].as_str().ok_or_else(|| anyhow::anyhow!("{body}"))?;
    Ok(String::from_utf8(BASE64_STANDARD.decode(patch)?)?)
}
