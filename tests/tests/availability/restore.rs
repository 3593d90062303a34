//! Both servers follow etcd back to a backup.

use std::time::Instant;

use serde_json::{Value, json};
use valet_tests::{Cluster, Options, Program, cluster_rule, group, node, pod, policy};

use crate::support::{applies, marking_rule, side_webhook};
use valet_tests::Proxy;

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

fn lists_of_pods(controller: &Program) -> f64 {
    controller.metric("valet_watch_lists_total", &[("resource", "pods")]).unwrap_or_default()
}

/// A leader behind a proxy, and a policy that counts the pods on the node `a` as misplaced.
fn counting_pods() -> (Cluster, Proxy, Program) {
    let cluster = Options::new().without_webhook().without_controller().start();
    let rule = json!({"enforced": true, "scheduling": {"nodeSelector": {"disk": "ssd"}}});
    cluster.create_all([node("a").json(), cluster_rule("ssd", rule), policy("all", json!({}))]);
    let proxy = Proxy::start(&cluster, "valet-controller");
    let controller = cluster.spawn_controller(&[&proxy.flag]);
    add_pod(&cluster, "first");
    wait_misplaced(&cluster, 1);
    (cluster, proxy, controller)
}

fn add_pod(cluster: &Cluster, name: &str) {
    cluster.eventually("pods are served", || cluster.try_create(pod(name).on_node("a")));
}

#[track_caller]
fn wait_misplaced(cluster: &Cluster, count: u64) {
    cluster.eventually(&format!("{count} pods are misplaced"), || {
        let counted = cluster.try_get("PodEvictionPolicy", "all").map(|it| it["status"]["misplaced"].clone());
        if counted.as_ref().is_ok_and(|counted| *counted == count) { Ok(()) } else { Err(counted) }
    });
}

#[test]
fn the_controller_goes_on_after_a_cut_with_no_list_and_so_does_the_next_leader() {
    let (cluster, proxy, controller) = counting_pods();
    proxy.cut();
    add_pod(&cluster, "second");
    proxy.mend();
    wait_misplaced(&cluster, 2);
    assert_eq!(lists_of_pods(&controller), 1.0);

    let standby = cluster.spawn_controller(&[]);
    standby.wait_ready();
    standby.wait_until("has the pods", || lists_of_pods(&standby) == 1.0);
    assert_eq!(standby.metric("valet_leader", &[]), Some(0.0));
    controller.stop();
    add_pod(&cluster, "third");
    wait_misplaced(&cluster, 3);
    assert_eq!(lists_of_pods(&standby), 1.0);
}

#[test]
fn the_controller_notices_a_restore_though_etcd_has_passed_its_watches_again() {
    let (cluster, proxy, controller) = counting_pods();
    cluster.api_server().kill();
    cluster.back_up_etcd();
    cluster.start_api_server();
    (0..100).for_each(|_| _ = write(&cluster));
    ["lost", "also-lost"].into_iter().for_each(|name| add_pod(&cluster, name));
    wait_misplaced(&cluster, 3);

    proxy.cut();
    let lost_revision = write(&cluster);
    cluster.api_server().kill();
    cluster.restore_etcd();
    cluster.start_api_server();
    add_pod(&cluster, "restored");
    while write(&cluster) <= lost_revision {}
    proxy.mend();
    let mended = Instant::now();
    wait_misplaced(&cluster, 2);
    println!("the restore was noticed after {:.2?}", mended.elapsed());
    assert!(controller.log().contains("etcd may have been restored"));
}
