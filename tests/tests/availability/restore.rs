//! Both servers follow etcd back to a backup.

use std::time::Instant;

use serde_json::{Value, json};
use valet_tests::{Cluster, Options, group, node};

use crate::proxy::Proxy;
use crate::support::{applies, marking_rule, side_webhook};

fn pool_of(size: usize) -> Value {
    json!({"assignments": [{"name": "p", "numDesired": size}]})
}

fn wait_size(cluster: &Cluster, size: usize) {
    let members = || cluster.list_labelled("Node", "nag.assignments.kube-valet.io/sized=p").len();
    cluster.eventually(&format!("the pool has {size} nodes"), || members() == size);
}

/// Makes one write, and returns etcd's revision.
fn write(cluster: &Cluster) -> u64 {
    let patch = json!({"metadata": {"annotations": {"noise": rand::random::<u64>().to_string()}}});
    cluster.patch("Namespace", "default", patch)["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

#[test]
fn after_a_restore_the_webhook_has_the_restored_rules_and_the_controller_the_restored_sizes() {
    let cluster = Options::new().cert_files().without_validate().start();
    cluster.create_all(["a", "b", "c", "d"].map(node));
    cluster.create(group("sized", pool_of(2)));
    cluster.create(marking_rule("restored"));
    wait_size(&cluster, 2);
    let proxy = Proxy::start(&cluster, "valet-webhook");
    let (direct, late) = (cluster.webhook(), side_webhook(&cluster, &[], &[&proxy.flag]));
    late.wait_ready();

    cluster.api_server().kill();
    cluster.back_up_etcd();
    cluster.start_api_server();
    // These put the watches so far ahead of the backup that etcd does not catch up by itself.
    (0..300).for_each(|_| _ = write(&cluster));
    cluster.eventually("rules are served again", || cluster.try_create(marking_rule("lost")));
    cluster.delete("ClusterPodAssignmentRule", "restored");
    cluster.patch("NodeAssignmentGroup", "sized", json!({"spec": pool_of(4)}));
    wait_size(&cluster, 4);
    for webhook in [&direct, &late] {
        webhook.wait_until("has the later rules", || applies(webhook, "lost") && !applies(webhook, "restored"));
    }
    let lost_revision = write(&cluster);

    proxy.cut();
    cluster.api_server().kill();
    cluster.restore_etcd();
    cluster.start_api_server();
    let returned = Instant::now();
    assert!(write(&cluster) < lost_revision);
    direct.wait_until("has the restored rules", || applies(&direct, "restored") && !applies(&direct, "lost"));
    println!("with etcd behind the watch, the rules were right after {:.2?}", returned.elapsed());

    // The backup's pool is complete, so the controller shows which size it holds only when a member goes.
    let member = cluster.list_labelled("Node", "nag.assignments.kube-valet.io/sized=p").remove(0);
    cluster.delete("Node", member["metadata"]["name"].as_str().unwrap());
    wait_size(&cluster, 2);
    let desired = [("group", "sized"), ("assignment", "p"), ("state", "desired")];
    cluster.eventually("wants two", || cluster.controller().metric("valet_pool_nodes", &desired) == Some(2.0));
    println!("the pool was right after {:.2?}", returned.elapsed());

    while write(&cluster) <= lost_revision {}
    proxy.mend();
    let mended = Instant::now();
    late.wait_until("has the restored rules", || applies(&late, "restored") && !applies(&late, "lost"));
    println!("with etcd past the watch, the rules were right after {:.2?}", mended.elapsed());
}
