//! valet's model of the scheduler, held against the real one on drawn clusters.

mod oracle;
mod pods;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use valet_planner::cluster::{ClusterState, Pod};
use valet_planner::scheduler::{ClaimProblem, FilterFailure, Simulation, Unknown, Verdict};
use valet_tests::{Cluster, Options, block_on, text};

use crate::world::World;

/// How often each thing has been seen: a filter as the only one that excludes a node, and each other outcome.
type Tally = BTreeMap<String, usize>;

const OF_EVERY_VERSION: [&str; 16] = [
    "Fits",
    "no node fits",
    "NodeSelector",
    "NodeAffinity",
    "Taint",
    "Insufficient",
    "HostPort",
    "PodAffinity",
    "PodAntiAffinity",
    "AntiAffinityOfOthers",
    "Spread",
    "Volume",
    "NoVolume",
    "NoCapacity",
    "UsedByAnotherPod",
    "AttachLimit",
];

#[test]
fn the_nodes_that_fit_300_pods_are_those_that_the_scheduler_finds() {
    // In the third cluster a nominated pod has anti-affinity.
    compare([0, 1, 102], 100);
}

#[test]
#[ignore = "takes minutes: make test-scheduler"]
fn the_nodes_that_fit_20_000_pods_are_those_that_the_scheduler_finds() {
    compare(100..120, 1000);
}

fn compare(seeds: impl IntoIterator<Item = u64>, pods: usize) {
    let (mut tally, mut disagreements, mut has_devices) = (Tally::new(), Vec::new(), false);
    for seed in seeds {
        let cluster = Options::new().without_webhook().without_controller().start();
        let mut world = World::create(&cluster, seed);
        let incoming = world.create_incoming(pods);
        // valet has to foresee the claims that are made from templates.
        let state = load(&cluster);
        world.create_claims_from_templates(&incoming);
        let (answers, simulation) = (oracle::ask(&cluster, &incoming), Simulation::new(&state));
        for (stored, real) in incoming.iter().zip(answers) {
            let [namespace, name] = ["namespace", "name"].map(|field| text(&stored["metadata"][field]));
            let pod = state.pods.get(namespace, name).expect("a pod that valet can read").exact();
            let may_be_unknown = stored["metadata"]["annotations"][pods::SUBTLE].is_string();
            for difference in judge(&simulation, &pod, &real, may_be_unknown, &mut tally) {
                println!("seed {seed}, {namespace}/{name}: {difference}");
                disagreements.push(format!("seed {seed}, {namespace}/{name}: {difference}\n  {}", stored["spec"]));
            }
        }
        has_devices = world.is_recent;
    }
    println!("{tally:?}");
    assert!(
        disagreements.is_empty(),
        "{} disagreements:\n{}",
        disagreements.len(),
        disagreements[..disagreements.len().min(8)].join("\n")
    );
    for outcome in OF_EVERY_VERSION.into_iter().chain(has_devices.then_some("Devices")) {
        assert!(tally.contains_key(outcome), "the pods never met {outcome}: {tally:?}");
    }
}

fn load(cluster: &Cluster) -> ClusterState {
    let client = cluster.valet_client();
    block_on(async move {
        let (mut state, _) = client.rules(None).await.unwrap();
        client.load_rest(&mut state, None).await.unwrap();
        state
    })
}

/// Returns how valet's verdicts differ from the nodes that the scheduler has found.
fn judge(
    simulation: &Simulation,
    pod: &Pod,
    real: &BTreeSet<String>,
    may_be_unknown: bool,
    tally: &mut Tally,
) -> Vec<String> {
    let (filters, mut differences, mut fitting) = (simulation.filters(pod), Vec::new(), Vec::new());
    let mut count = |outcome: &str| *tally.entry(outcome.to_owned()).or_default() += 1;
    for (id, node) in simulation.nodes() {
        let (verdict, is_real) = (filters.verdict(id), real.contains(&node.name));
        let agrees = match &verdict {
            Verdict::Fits => {
                count("Fits");
                fitting.push(id);
                is_real
            }
            Verdict::Unknown(unknown) => {
                count("Unknown");
                may_be_unknown && matches!(unknown, Unknown::Devices(_))
            }
            Verdict::Fails(failures) => {
                // The scheduler would bind such a pod, which would then never start.
                let is_schedulers = |failure: &&FilterFailure| {
                    !matches!(failure, FilterFailure::Claim(_, ClaimProblem::AttachedElsewhere))
                };
                let filters = BTreeSet::from_iter(failures.iter().filter(is_schedulers).map(name_of));
                filters.iter().filter(|_| filters.len() == 1).for_each(|only| count(only));
                is_real == filters.is_empty() || (filters.is_empty() && may_be_unknown)
            }
        };
        differences.extend(
            (!agrees).then(|| format!("on {}, valet says {verdict:?}, and the scheduler {is_real}", node.name)),
        );
    }
    if real.is_empty() {
        count("no node fits");
    }
    // A search passes over nodes that are alike, and must come to the same.
    let found = simulation.find(pod).ok();
    if found.map_or(!fitting.is_empty(), |node| !fitting.contains(&node)) {
        differences.push(format!("a search finds {found:?}, and {fitting:?} fit"));
    }
    differences
}

fn name_of(failure: &FilterFailure) -> String {
    match failure {
        FilterFailure::Claim(_, problem) => format!("{problem:?}"),
        other => format!("{other:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
    }
}
