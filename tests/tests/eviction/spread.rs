//! `moveFor: [Spread]`

use std::collections::BTreeMap;

use serde_json::{Value, json};
use valet_tests::{Observer, Options, bound_claim, node, pod};

use crate::site::Site;
use crate::{ZONE, apply_recipe, text, wait_foretold, wait_moved, wait_ready, with};

fn spread(workload: &str, when_unsatisfiable: &str) -> Value {
    let selector = json!({"matchLabels": {"workload-name": workload}});
    let constraint =
        json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": when_unsatisfiable, "labelSelector": selector});
    json!({"topologySpreadConstraints": [constraint]})
}

#[test]
fn four_deployments_are_even_after_eight_moves_once_a_zone_is_back_and_none_is_ever_short() {
    let cluster = Options::new().kubelets().start();
    let zone = |zone: &'static str| (1..=2).map(move |number| node(&format!("{zone}{number}")).zone(zone));
    cluster.create_all(zone("a").chain(zone("c")));
    apply_recipe(&cluster, "spread-zones.yaml", json!({}));
    let own =
        [("hard", "DoNotSchedule"), ("soft", "ScheduleAnyway")].map(|(name, kind)| pod(name).spec(spread(name, kind)));
    cluster
        .create_all(own.into_iter().chain([pod("ruled"), pod("ruled-too")]).map(|pod| pod.workload("Deployment", 6)));
    wait_ready(&cluster, "default", 24);
    let observer = Observer::start(&cluster, None);

    cluster.create_all(zone("b"));
    apply_recipe(&cluster, "rebalance.yaml", json!({"action": "Audit"}));
    cluster.eventually("all four are foretold", || wait_foretold(&cluster, "rebalance") == (8, 4));
    let metric = |name| cluster.controller().metric(name, &[("policy", "rebalance"), ("reason", "Spread")]);
    cluster.eventually("the metrics say so", || {
        (metric("valet_pods_to_move"), metric("valet_move_gain")) == (Some(8.0), Some(4.0))
    });
    assert_eq!(observer.removed().len(), 0);

    apply_recipe(&cluster, "rebalance.yaml", json!({}));
    wait_moved(&cluster, "rebalance", 8);
    wait_ready(&cluster, "default", 24);
    let mut by_zone = BTreeMap::<_, usize>::new();
    for pod in cluster.list("Pod") {
        let workload = text(&pod["metadata"]["labels"]["workload-name"]).to_owned();
        *by_zone.entry((workload, text(&pod["spec"]["nodeName"])[..1].to_owned())).or_default() += 1;
    }
    assert_eq!(Vec::from_iter(by_zone.values().copied()), [2; 12], "{by_zone:?}");
    assert_eq!((observer.short(), observer.removed().len()), (BTreeMap::new(), 8));
}

/// Two pods in the zone a, and then a node in the zone b.
fn uneven(site: &Site, pod: valet_tests::PodBuilder, cpus_in_b: &str) -> Observer {
    site.patch("Node", &site.id("old"), json!({"metadata": {"labels": {ZONE: "a"}}}));
    let observer =
        site.run([pod.request("cpu", "1").spec(spread("web", "ScheduleAnyway")).workload("Deployment", 2)], 2);
    site.create(site.node("b", "hdd").zone("b").allocatable("cpu", cpus_in_b));
    site.evict(json!({"moveFor": ["Spread"]}));
    observer
}

#[test]
fn a_pod_waits_for_room_in_the_zone_that_lacks_it_and_its_event_names_the_reason() {
    let site = Site::new("uneven");
    let observer = uneven(&site, site.pod("web"), "500m");
    site.assert_blocked(&observer, &[("NoRoom", 1)]);
    site.patch_status("Node", &site.id("b"), json!({"allocatable": {"cpu": "1"}}));
    site.assert_moves(&observer, 1);
    site.eventually("there is an Event", || {
        site.events("MovedByPlacement").concat().contains(&format!("(Spread) on uneven-old for its spread over {ZONE}"))
    });
}

#[test]
fn a_pod_that_is_opted_out_stays_and_so_does_one_whose_volume_has_no_other_zone() {
    let site = Site::new("uneven-opted");
    let observer = uneven(&site, site.pod("web").annotation("kube-valet.io/do-not-evict", "true"), "8");
    site.assert_blocked(&observer, &[("OptedOut", 1)]);

    let site = Site::new("uneven-volume");
    let shared = json!({"spec": {"accessModes": ["ReadWriteMany"]}});
    site.create_all(bound_claim(site.name, "data", (ZONE, "a")).map(|object| with(object, shared.clone())));
    let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let observer = uneven(&site, site.pod("web").spec(volumes), "8");
    site.sync_webhook();
    assert_eq!((&site.wait_status("Settled", &[])["reasons"], observer.removed().len()), (&Value::Null, 0));
}
