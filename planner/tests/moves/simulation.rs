//! Seeded clusters in which anything happens in any order. Every move is checked against the model's own facts.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::json;
use valet_planner::catalog::Registration;
use valet_planner::k8s::Uid;
use valet_planner::moves::{EvictionMemory, Move, MoveRefusal, PolicyPlan, Step};

use crate::model::{Cluster, Replica, Workload, workload};

const DISKS: [&str; 2] = ["hdd", "ssd"];
const PER_MINUTE: usize = 4;
const TIMEOUT: i64 = 90;

struct Simulation {
    seed: u64,
    rng: StdRng,
    cluster: Cluster,
    /// Goes up with each change of the rule, of a node or of the policy.
    cause: u32,
    /// For each workload, the causes of the moves whose replacements do not exist yet.
    owed: Vec<VecDeque<u32>>,
    /// The cause for which each replacement's predecessor was moved.
    replaced_for: BTreeMap<Uid, u32>,
    times: Vec<Timestamp>,
    seen: BTreeMap<String, usize>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let machines = Vec::from_iter((0..4).map(|at| (DISKS[at % 2], "a", rng.random_range(3..9))));
        let mut cluster = Cluster::new(&machines);
        cluster.allows_dry_runs = seed.is_multiple_of(2);
        for path in ["a/w", "a/x", "b/y", "b/z"] {
            let kind = ["Deployment", "Deployment", "StatefulSet", "ReplicaSet"][rng.random_range(0..4)];
            let min_available = rng.random_bool(0.4).then(|| rng.random_range(1..3));
            cluster.workloads.push(Workload {
                min_available,
                surges: rng.random_bool(0.7),
                ..workload(path, kind, rng.random_range(1..4))
            });
        }
        let (owed, replaced_for, seen) = (vec![VecDeque::new(); 4], BTreeMap::new(), BTreeMap::new());
        let mut simulation = Self { seed, rng, cluster, cause: 0, owed, replaced_for, times: Vec::new(), seen };
        simulation.edit_policy();
        simulation
    }

    fn edit_policy(&mut self) {
        let spec = json!({
            "afterSeconds": self.rng.random_range(0..10), "maxPerMinute": PER_MINUTE, "maxFailures": self.rng.random_range(1..3),
            "replacementTimeoutSeconds": TIMEOUT, "requireRoom": self.rng.random_bool(0.8),
        });
        self.cluster.set_policy("all", spec);
        self.cause += 1;
    }

    fn event(&mut self) {
        let (rng, cluster) = (&mut self.rng, &mut self.cluster);
        let (workload, disk) = (rng.random_range(0..4), DISKS[rng.random_range(0..2)]);
        let pod = (!cluster.pods.is_empty()).then(|| rng.random_range(0..cluster.pods.len()));
        match (rng.random_range(0..1000), pod) {
            (0..4, _) => {
                cluster.send_to(if rng.random_bool(0.1) { "typo" } else { disk });
                self.cause += 1;
            }
            (4..6, _) => {
                cluster.set_disk(rng.random_range(0..4), disk);
                self.cause += 1;
            }
            (6, _) => self.edit_policy(),
            (7..12, _) => {
                cluster.workloads[workload].replicas = rng.random_range(0..5);
                self.owed[workload].clear();
            }
            (12..22, _) => cluster.workloads[workload].is_broken = rng.random_bool(0.2),
            (22..32, _) => cluster.workloads[workload].is_undone = rng.random_bool(0.2),
            (32..38, _) => {
                cluster.webhook = if rng.random_bool(0.2) { Err("down".into()) } else { Ok(Registration::default()) };
            }
            (38..42, Some(pod)) => cluster.pods[pod].terminate(),
            (42..46, Some(pod)) if cluster.pods[pod].is_ready => cluster.pods[pod].set_ready(false),
            (46..170, _) => self.round(true),
            (170..270, _) => cluster.wait(rng.random_range(1..15)),
            (270..450, _) | (_, None) => self.reconcile(workload),
            (_, Some(pod)) => cluster.advance(pod),
        }
    }

    fn reconcile(&mut self, workload: usize) {
        let created = self.cluster.reconcile(workload);
        for pod in &self.cluster.pods[self.cluster.pods.len() - created..] {
            self.replaced_for.extend(self.owed[workload].pop_front().map(|cause| (pod.record.uid, cause)));
        }
    }

    /// With `mishaps`, the leader may die between the record and the moves, and the API server may refuse one.
    fn round(&mut self, mishaps: bool) {
        let PolicyPlan { moves, status, .. } = self.cluster.plan().policies.remove(0);
        let failures = status.failed_moves.iter().filter_map(|it| Some(format!("{:?}", it.failure?)));
        for word in status.blocked.iter().map(|it| it.reason.clone()).chain(failures) {
            *self.seen.entry(word).or_default() += 1;
        }
        for planned in moves {
            match if mishaps { self.rng.random_range(0..20) } else { 2 } {
                0 => return self.cluster.memory = EvictionMemory::default(),
                1 => {
                    let refusal = MoveRefusal { answer: "refused".into(), is_final: self.rng.random_bool(0.5) };
                    let status = &mut self.cluster.policies.get_mut("all").unwrap().status;
                    self.cluster.memory.unmade(&planned, Some(refusal), status, self.cluster.now);
                }
                _ => {
                    self.check(&planned);
                    self.cluster.make(&planned);
                }
            }
        }
    }

    fn check(&mut self, planned: &Move) {
        let cluster = &self.cluster;
        let pod = &cluster.pods[cluster.position(&planned.pod)];
        let (workload, ready) = (&cluster.workloads[pod.workload], cluster.ready(pod.workload));
        let context = format!("seed {}: {} of {workload:?} at {}", self.seed, pod.record.name, cluster.now);
        if pod.record.replaced.is_some() {
            assert!(ready >= workload.replicas, "{context} goes before its replacement is Ready");
            assert!(ready >= workload.min_available.unwrap_or(0) || !pod.is_ready, "{context} breaks its budget");
            return *self.seen.entry("Replaced".into()).or_default() += 1;
        }
        let mut failed = cluster.status("all").failed_moves.iter().filter(|it| it.pod.starts_with(&workload.name));
        let retry_time = failed.next().map(|record| record.retry_time.as_ref().unwrap().parse::<Timestamp>().unwrap());
        match retry_time {
            Some(time) => assert!(cluster.now >= time, "{context} is tried again too soon"),
            None => assert_ne!(self.replaced_for.get(&pod.record.uid), Some(&self.cause), "{context} is moved again"),
        }
        assert!(cluster.webhook.is_ok(), "{context} would not be replaced");
        assert!(cluster.machines.iter().any(|it| it.disk == cluster.disk), "{context} has nowhere to go");
        if pod.node.is_some() {
            assert!(is_misplaced(cluster, pod), "{context} is well placed");
            assert!(ready >= workload.replicas, "{context}: the workload is short");
            let least = workload.min_available.unwrap_or(0).max(1);
            let may_surge = workload.kind == "Deployment" && workload.surges;
            assert_eq!(planned.step != Step::Evict, may_surge, "{context}");
            assert!(may_surge || ready > least, "{context} cannot be spared");
        }
        self.times.push(cluster.now);
        let recent = self.times.iter().filter(|time| cluster.now.duration_since(**time) < SignedDuration::from_mins(1));
        assert!(recent.count() <= PER_MINUTE, "{context} is beyond the pace");
        self.owed[pod.workload].push_back(self.cause);
        let kind = match planned.step {
            Step::Release(_) => "Released",
            Step::Evict if pod.node.is_some() => "Evicted",
            Step::Evict => "Held",
        };
        *self.seen.entry(kind.into()).or_default() += 1;
    }

    /// Runs with no mishap and no new cause, until nothing has been moved for longer than any wait but a retry's.
    fn settle(&mut self) {
        let (before, mut quiet) = (self.times.len(), 0);
        while quiet < 2 * TIMEOUT {
            let moves = self.times.len();
            (0..4).for_each(|workload| self.reconcile(workload));
            self.cluster.catch_up();
            self.cluster.wait(30);
            self.round(false);
            quiet = if self.times.len() == moves { quiet + 30 } else { 0 };
            assert!(self.times.len() - before <= 3 * 16, "seed {}: more than three moves for each pod", self.seed);
        }
        let status = self.cluster.status("all").clone();
        self.round(false);
        assert_eq!(*self.cluster.status("all"), status, "seed {}: the status goes on changing", self.seed);
        let blocked: u32 = status.blocked.iter().map(|it| it.count).sum();
        assert_eq!((status.moving, blocked), (0, status.misplaced), "seed {}: {status:?}", self.seed);
    }

    /// Once all is mended, only a budget, a lack of room or being the only replica leaves a running pod misplaced.
    fn mend(&mut self) {
        self.cluster.webhook = Ok(Registration::default());
        self.cluster.workloads.iter_mut().for_each(|it| (it.is_broken, it.is_undone) = (false, false));
        self.cluster.send_to(self.cluster.machines[0].disk);
        self.cluster.machines.iter_mut().for_each(|machine| machine.cpus = 40);
        self.cluster.set_disk(0, self.cluster.disk);
        self.edit_policy();
        self.settle();
        let cluster = &self.cluster;
        for pod in &cluster.pods {
            let it = &cluster.workloads[pod.workload];
            let must_stay = match it.replicas {
                replicas if it.kind == "Deployment" && it.surges => it.min_available > Some(replicas),
                1 => true,
                replicas => it.min_available >= Some(replicas),
            };
            let is_right = pod.is_ready && (must_stay || !is_misplaced(cluster, pod));
            assert!(is_right, "seed {}: {} of {it:?}: {:?}", self.seed, pod.record.name, cluster.status("all"));
        }
        let misplaced = cluster.pods.iter().filter(|pod| is_misplaced(cluster, pod)).count();
        assert_eq!(cluster.status("all").misplaced as usize, misplaced, "seed {}", self.seed);
    }
}

fn is_misplaced(cluster: &Cluster, pod: &Replica) -> bool {
    pod.node.is_some_and(|node| cluster.machines[node].disk != cluster.disk)
}

#[test]
fn in_100_000_events_no_pod_is_moved_twice_for_one_cause_and_every_cluster_settles() {
    let mut seen = BTreeMap::<_, usize>::new();
    for seed in 0..50 {
        let mut simulation = Simulation::new(seed);
        (0..2_000).for_each(|_| simulation.event());
        simulation.settle();
        simulation.mend();
        simulation.seen.into_iter().for_each(|(word, count)| *seen.entry(word).or_default() += count);
    }
    println!("{seen:?}");
    let moves = ["Evicted", "Released", "Replaced", "Held"];
    let obstacles = ["NotReady", "MisplacedAgain", "Halted", "NoRoom", "NoNode", "DisruptionBudget", "NotWhole"];
    for word in moves.into_iter().chain(obstacles) {
        assert!(seen.get(word) >= Some(&20), "{word} is too rare to prove anything: {seen:?}");
    }
}
