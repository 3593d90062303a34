//! Elastic pools with the real scheduler.

use std::time::Instant;

use serde_json::{Value, json};

use crate::site::*;

fn elastic(site: &Site, idle_seconds: u32) {
    let elastic = json!({"idleSeconds": idle_seconds});
    let pool = json!({"name": "p", "numDesired": 1, "maxDesired": 8, "elastic": elastic, "mode": "LabelAndTaint", "releaseNodes": "Idle"});
    site.set_group(json!({"assignments": [pool]}));
    site.wait_reason("Satisfied");
}

fn bound(site: &Site) -> usize {
    site.list_labelled("Pod", &format!("site={}", site.name))
        .iter()
        .filter(|pod| pod["spec"]["nodeName"].is_string())
        .count()
}

fn sizes(site: &Site, states: &[Vec<Value>]) -> Vec<usize> {
    let mut sizes: Vec<_> = states.iter().map(|nodes| members(nodes, &site.key(), "p")).collect();
    sizes.dedup();
    sizes
}

#[test]
fn a_burst_gets_the_five_nodes_that_it_needs_and_no_sixth_and_they_go_back_when_idle() {
    let site = Site::new("burst");
    site.add_nodes("abcdefghij");
    elastic(&site, 2);
    let recording = site.record();
    let names = Vec::from_iter((0..12).map(|number| number.to_string()));
    site.create_all(names.iter().map(|name| site.pod_in(name, "p").request("cpu", "4")));
    let created = Instant::now();
    site.eventually("every pod is bound", || equal(bound(&site), 12));
    println!("the burst was bound {:.2?} after its last pod was created", created.elapsed());
    site.eventually("the status has the size", || equal(site.wait_reason("Satisfied")["summary"].take(), "p=6/6"));
    let full = [("group", site.name), ("assignment", "p")];
    site.eventually("the pool is full", || equal(site.controller().metric("valet_pool_full_ratio", &full), Some(1.0)));

    names.iter().for_each(|name| site.delete("Pod", &site.id(name)));
    site.eventually("one node is left", || equal(members(&site.nodes(), &site.key(), "p"), 1));
    site.wait_reason("Satisfied");
    assert_eq!(sizes(&site, &recording.states()), [2, 3, 4, 5, 6, 5, 4, 3, 2, 1]);
}

#[test]
fn a_pod_whose_port_is_taken_gets_a_node_and_one_that_fits_nowhere_gets_none() {
    let site = Site::new("futile");
    site.add_nodes("abcde");
    elastic(&site, 1);
    let recording = site.record();
    let container =
        json!({"name": "main", "image": "example.com/app", "ports": [{"containerPort": 80, "hostPort": 80}]});
    site.create_all(["one", "two"].map(|name| site.pod_in(name, "p").spec(json!({"containers": [container]}))));
    site.eventually("both are bound", || equal(bound(&site), 2));

    let term = json!({"labelSelector": {"matchLabels": {"no": "pod"}}, "topologyKey": "kubernetes.io/hostname"});
    let lonely = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    site.create(site.pod_in("lonely", "p").spec(lonely));
    site.eventually("the scheduler has said no", || {
        site.get("Pod", &site.id("lonely"))["status"]["conditions"][0]["reason"] == "Unschedulable"
    });
    site.wait_caught_up();
    assert_eq!(sizes(&site, &recording.states()), [2]);
}

#[test]
fn a_pool_grows_in_the_zone_that_its_pods_spread_needs() {
    let site = Site::new("two-zones");
    site.create_all([("a", "x"), ("b", "x"), ("c", "x"), ("d", "y")].map(|(name, zone)| site.node(name).zone(zone)));
    elastic(&site, 300);
    site.wait_pools("p - - -");
    let selector = json!({"matchLabels": {"site": site.name}});
    let term = json!({"labelSelector": selector, "topologyKey": "topology.kubernetes.io/zone"});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let recording = site.record();
    site.create_all(["one", "two"].map(|name| site.pod_in(name, "p").spec(apart.clone())));
    site.eventually("both are bound", || equal(bound(&site), 2));
    site.wait_pools("p - - p");
    assert_eq!(sizes(&site, &recording.states()), [2]);
}

#[test]
fn no_node_is_taken_on_which_a_daemon_set_of_the_pool_would_leave_too_little_room() {
    let site = Site::new("agents");
    site.add_nodes("abc");
    site.create(site.node("d").allocatable("cpu", "16"));
    elastic(&site, 300);
    site.wait_pools("p - - -");
    site.create(site.pod_in("agent", "p").request("cpu", "3").workload("DaemonSet", 0));
    site.eventually("the first member has its agent", || equal(bound(&site), 1));
    let recording = site.record();
    site.create(site.pod_in("large", "p").request("cpu", "6"));
    assert_eq!(site.wait_bound(&site.id("large")), site.id("d"));
    site.wait_caught_up();
    assert_eq!(sizes(&site, &recording.states()), [2]);
}
