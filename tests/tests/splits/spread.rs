//! A split keeps a workload's spread constraints over all its subsets.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use valet_tests::{is_ready, text, with};

use crate::site::{Site, subset};
use crate::{is_gated, kind_of};

const ZONE: &str = "topology.kubernetes.io/zone";
const ZONES: [&str; 3] = ["a", "b", "c"];

fn add_node(site: &Site, zone: &str, kind: &str) {
    site.create(site.node(&format!("{zone}.{kind}")).label("kind", kind).zone(zone));
}

fn zoned(name: &'static str, firm: &[&str], cheap: &[&str], split: Value) -> Site<'static> {
    let site = Site::new(name, &[]);
    firm.iter().for_each(|zone| add_node(&site, zone, "firm"));
    cheap.iter().for_each(|zone| add_node(&site, zone, "cheap"));
    site.split(split);
    site
}

fn weights(firm: u32, cheap: u32) -> Value {
    json!({"subsets": [subset("firm", json!({"weight": firm})), subset("cheap", json!({"weight": cheap}))]})
}

fn spread(site: &Site, name: &str, replicas: usize, fields: Value) -> Value {
    let selector = json!({"matchLabels": {"workload-name": name}});
    let hard =
        json!({"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector});
    let spec = json!({"topologySpreadConstraints": [with(hard, fields)]});
    site.pod(name).spec(spec).workload("Deployment", replicas as u32)
}

fn by_zone(pods: &[Value]) -> [usize; 3] {
    let is_in = |pod: &Value, zone| is_ready(pod) && text(&pod["spec"]["nodeName"]).split('.').nth(1) == Some(zone);
    ZONES.map(|zone| pods.iter().filter(|pod| is_in(pod, zone)).count())
}

#[test]
fn no_pair_of_replicas_ends_in_one_zone_under_a_hard_or_a_soft_constraint() {
    let site = zoned("pairs", &ZONES, &ZONES, weights(30, 70));
    let names = Vec::from_iter((0..12).map(|number| format!("app{number}")));
    let kind = |number: usize| json!({"whenUnsatisfiable": (["DoNotSchedule", "ScheduleAnyway"][number % 2])});
    site.create_all(names.iter().enumerate().map(|(number, name)| spread(&site, name, 2, kind(number))));
    for name in &names {
        assert!(!by_zone(&site.wait_for(name, &[("firm", 1), ("cheap", 1)])).contains(&2), "{name}");
    }
}

#[test]
fn min_domains_holds_over_the_whole_workload() {
    let site = zoned("domains", &["a", "b"], &["a", "b"], weights(50, 50));
    site.create(spread(&site, "web", 6, json!({"minDomains": 3})));
    site.eventually("one pod runs in each zone, and one waits where an autoscaler sees it", || {
        let pods = site.pods("web");
        let waiting = pods.iter().filter(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable").count();
        let state = (by_zone(&pods), waiting, pods.iter().filter(|pod| is_gated(pod)).count());
        (state == ([1, 1, 0], 1, 3)).then_some(()).ok_or(format!("{state:?}"))
    });
    ["firm", "cheap"].iter().for_each(|kind| add_node(&site, "c", kind));
    let pods = site.wait_for("web", &[("firm", 3), ("cheap", 3)]);
    assert_eq!(by_zone(&pods), [2, 2, 2]);
    assert!(!pods[0]["metadata"]["annotations"].to_string().contains("overrode"));
}

#[test]
fn where_both_cannot_hold_the_hard_constraint_wins_and_the_status_and_plan_say_so() {
    let site = zoned("wins", &ZONES, &["a"], weights(10, 90));
    site.evict(json!({}));
    site.create(spread(&site, "web", 6, json!({})));
    assert_eq!(by_zone(&site.wait_for("web", &[("firm", 4), ("cheap", 2)])), [2, 2, 2]);
    site.eventually("the status says why", || {
        text(&site.status()["offSplit"][0]["message"]).contains("constraint wins")
    });
    let plan = site.valetctl_with_input(&["plan", "-f", "-"], &site.rule(weights(0, 1)).to_string()).stdout;
    assert!(plan.contains("firm 4/0, cheap 2/6; its DoNotSchedule spread constraint wins"), "{plan}");
    assert_eq!(site.get("PodEvictionPolicy", site.name)["status"]["moved"], 0);
}

#[test]
fn a_pod_that_waits_for_a_full_zone_is_replaced_once_another_subset_has_room_there() {
    let site = zoned("stranded", &["a", "b"], &["a", "b"], weights(0, 1));
    let set_cpus = |node, cpus| site.patch_status("Node", &site.node_name(node), json!({"allocatable": {"cpu": cpus}}));
    ["b.firm", "b.cheap"].into_iter().for_each(|node| drop(set_cpus(node, "0")));
    let mut web = spread(&site, "web", 2, json!({}));
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": "1"}});
    site.create(web);
    site.wait_for("web", &[("cheap", 1), ("not Ready", 1)]);
    set_cpus("b.firm", "8");
    assert_eq!(by_zone(&site.wait_for("web", &[("cheap", 1), ("firm", 1)])), [1, 1, 0]);
}

struct Drawn {
    name: String,
    replicas: usize,
    max_skew: usize,
}

/// The most that fit on `cheap`, up to its share, with the zones within the skew. `firm` is in every zone.
fn best_on_cheap(drawn: &Drawn, share: usize, cheap: &[&str]) -> usize {
    let replicas = drawn.replicas;
    let all = (0..=replicas).flat_map(|a| (0..=replicas - a).map(move |b| [a, b, replicas - a - b]));
    let even = all.filter(|zones| zones.iter().max().unwrap() - zones.iter().min().unwrap() <= drawn.max_skew);
    let room = |zones: [usize; 3]| {
        ZONES.iter().zip(zones).filter(|(zone, _)| cheap.contains(zone)).map(|(_, pods)| pods).sum()
    };
    even.map(room).max().unwrap_or(0).min(share)
}

/// Of so many pods, as the manual defines it.
fn share_of_cheap(replicas: usize, min: usize, weight: usize) -> usize {
    (1..=replicas).fold(0, |cheap, slot| {
        let firm = slot - 1 - cheap;
        let lack = |weight: usize, pods: usize| (slot * weight) as i64 - 100 * pods as i64;
        cheap + usize::from(firm >= min && lack(weight, cheap) > lack(100 - weight, firm))
    })
}

fn scale_roll_and_lose_the_cheap_nodes(name: &'static str, seed: u64) {
    let random = &mut StdRng::seed_from_u64(seed);
    let (min, weight) = (random.random_range(0..3), [50, 70, 90][random.random_range(0..3)]);
    let cheap = &ZONES[..1 + (seed as usize + 1) % 3];
    let mut split = with(weights(100 - weight as u32, weight as u32), json!({"fallbackSeconds": 2, "retrySeconds": 3}));
    split["subsets"][0]["min"] = min.into();
    let site = zoned(name, &ZONES, cheap, split);
    site.evict(json!({"moveFor": ["Rules", "Spread"]}));
    let mut workloads = Vec::new();
    for number in 0..3 {
        let drawn = Drawn {
            name: format!("app{number}"),
            replicas: random.random_range(2..9),
            max_skew: random.random_range(1..3),
        };
        let fields = json!({
            "maxSkew": drawn.max_skew, "minDomains": random.random_bool(0.4).then_some(3),
            "matchLabelKeys": random.random_bool(0.5).then_some(["pod-template-hash"]),
        });
        site.create(spread(&site, &drawn.name, drawn.replicas, fields));
        workloads.push(drawn);
    }
    let check = |step: &str, workloads: &[Drawn], cheap: &[&str]| {
        for drawn in workloads {
            let wanted = best_on_cheap(drawn, share_of_cheap(drawn.replicas, min, weight), cheap);
            site.eventually(
                &format!("seed {seed}, {step}: {} has {wanted} of {} on cheap", drawn.name, drawn.replicas),
                || {
                    let (pods, mut kinds) = (site.pods(&drawn.name), BTreeMap::<_, usize>::new());
                    pods.iter().for_each(|pod| *kinds.entry(kind_of(pod)).or_default() += 1);
                    let zones = by_zone(&pods);
                    let is_even = zones.iter().max().unwrap() - zones.iter().min().unwrap() <= drawn.max_skew;
                    let is_whole = pods.len() == drawn.replicas && zones.iter().sum::<usize>() == drawn.replicas;
                    let is_right = is_even && is_whole && kinds.get("cheap").copied().unwrap_or(0) == wanted;
                    is_right
                        .then_some(())
                        .ok_or(format!("{zones:?}, {kinds:?}, {}", site.get("PodEvictionPolicy", name)["status"]))
                },
            );
        }
    };
    check("created", &workloads, cheap);
    for drawn in &mut workloads {
        drawn.replicas = random.random_range(1..11);
        site.scale("Deployment", &drawn.name, drawn.replicas);
    }
    check("scaled", &workloads, cheap);
    workloads.iter().for_each(|drawn| site.roll(&drawn.name, "next"));
    check("rolled", &workloads, cheap);

    cheap.iter().for_each(|zone| site.delete("Node", &site.node_name(&format!("{zone}.cheap"))));
    for pod in site.list_in("Pod", name).iter().filter(|pod| kind_of(pod) == "cheap") {
        let _ = site.try_delete("Pod", &site.path(text(&pod["metadata"]["name"])));
    }
    check("without the cheap nodes", &workloads, &[]);
    cheap.iter().for_each(|zone| add_node(&site, zone, "cheap"));
    check("with them again", &workloads, cheap);
}

#[test]
fn drawn_workloads_end_on_their_split_and_within_their_skew_whatever_happens() {
    let first: u64 = std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap());
    std::thread::scope(|scope| {
        for (name, seed) in ["drawn0", "drawn1", "drawn2"].into_iter().zip(first..) {
            scope.spawn(move || scale_roll_and_lose_the_cheap_nodes(name, seed));
        }
    });
}
