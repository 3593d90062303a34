//! Seeded splits, scaled at random under a leader whose watch lags and whose writes are late, lost or unanswered.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use valet_planner::split::{Depth, PodWrite, SplitMemory, WriteFailure};

use crate::model::{Cluster, is_gated, records};

/// Its weight, min and max.
type Subset = (u32, usize, usize);

/// The manual's words, a pod at a time and in fractions.
fn expected(subsets: &[Subset], replicas: usize) -> Vec<usize> {
    let (mut counts, total) = (vec![0; subsets.len()], f64::from(subsets.iter().map(|it| it.0).sum::<u32>()));
    for pods in 1..=replicas {
        let open = Vec::from_iter((0..subsets.len()).filter(|&at| counts[at] < subsets[at].2));
        let lack = |at: usize| pods as f64 * f64::from(subsets[at].0) / total - counts[at] as f64;
        let weighted = open.iter().filter(|&&at| subsets[at].0 > 0);
        let furthest = weighted.reduce(|a, b| if lack(*b) > lack(*a) + 1e-9 { b } else { a });
        if let Some(&at) = open.iter().find(|&&at| counts[at] < subsets[at].1).or(furthest).or(open.first()) {
            counts[at] += 1;
        }
    }
    counts
}

fn random_split(rng: &mut StdRng) -> (Vec<Subset>, Value) {
    let subsets = Vec::from_iter((0..rng.random_range(1..5)).map(|_| {
        let min = rng.random_range(0..6usize).saturating_sub(3);
        (rng.random_range(0..5), min, if rng.random_bool(0.3) { min + rng.random_range(0..8) } else { 1000 })
    }));
    let json = |(at, (weight, min, max))| json!({"name": format!("s{at}"), "weight": weight, "min": min, "max": max});
    let split = json!({"subsets": Vec::from_iter(subsets.iter().copied().enumerate().map(json))});
    (subsets, split)
}

/// Until no pod is gated. Returns the name of each pod that was written.
fn lift_gates(cluster: &mut Cluster, rng: &mut StdRng) -> Vec<String> {
    let (mut seen, mut in_flight, mut written) = (records(&cluster.pods), Vec::<PodWrite>::new(), Vec::new());
    for _ in 0..10_000 {
        match rng.random_range(0..100) {
            _ if !cluster.pods.iter().any(is_gated) => return written,
            0..25 => {
                let depth = if rng.random() { Depth::Gates } else { Depth::Everything };
                in_flight.extend(cluster.plan(&seen, depth, rng.random_range(1..8)).0);
            }
            25..30 => seen = records(&cluster.pods),
            30..35 => cluster.wait(1),
            35..37 => cluster.schedule(),
            37 => (cluster.memory, seen, in_flight) = (SplitMemory::default(), records(&cluster.pods), Vec::new()),
            _ if in_flight.is_empty() => {}
            chance => {
                let write = in_flight.swap_remove(rng.random_range(0..in_flight.len()));
                let answer = if chance < 42 { Err(WriteFailure::Unknown) } else { cluster.write(&write) };
                written.extend(answer.is_ok().then(|| write.name.clone()));
                if let Some(failure) = answer.err().or((chance < 46).then_some(WriteFailure::Unknown)) {
                    cluster.memory.failed(&write, failure, cluster.now);
                }
            }
        }
    }
    panic!("a gate stays");
}

#[test]
fn a_workload_is_on_its_split_after_every_scaling_and_each_pod_is_written_once() {
    for seed in 0..20 {
        let mut rng = StdRng::seed_from_u64(seed);
        let (subsets, split) = random_split(&mut rng);
        let (mut cluster, mut written) = (Cluster::new(split.clone()), BTreeSet::new());
        for _ in 0..15 {
            let replicas = rng.random_range(1..30);
            cluster.scale(replicas);
            for name in lift_gates(&mut cluster, &mut rng) {
                assert!(written.insert(name), "seed {seed}: a pod was written twice");
            }
            assert_eq!(cluster.settle(), (0, 0), "seed {seed}");
            assert_eq!(cluster.counts(), expected(&subsets, replicas), "seed {seed}: {replicas} pods, {split}");
        }
    }
}
