//! Generated clusters with pods that come and go, a scheduler, drains, outages and nodes that refuse writes.
//!
//! The world is plain data and JSON, and takes the planner's patches as an API server would.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use valet_planner::pools::{Move, Reason};

use crate::story::{self, Cluster, KEY, LEAVING_KEY, Object, at};

const SEEDS: u64 = 30;
const POOLS: [&str; 3] = ["p", "q", "r"];
const GRACE: i64 = 40;
const PACE: usize = 4;
/// Each pod takes a half of a node.
const PODS_PER_NODE: usize = 2;

#[derive(Clone, Debug)]
struct Wish {
    num: usize,
    /// Above `num` for an elastic pool.
    max: usize,
    only_arm: bool,
    taints: bool,
    release: Option<&'static str>,
    timeout: Option<i64>,
}

#[derive(Debug)]
struct Machine {
    is_arm: bool,
    refuses: bool,
    is_cordoned: bool,
    is_ready: bool,
    changed_at: i64,
    label: Option<&'static str>,
    taints: Value,
    leaving_since: Option<i64>,
}

#[derive(Debug)]
struct Pod {
    pool: Option<&'static str>,
    /// The node of its volume.
    volume: Option<usize>,
    node: Option<usize>,
    since: i64,
}

struct World {
    rng: StdRng,
    now: i64,
    wishes: Vec<Wish>,
    machines: Vec<Machine>,
    pods: Vec<Pod>,
    cluster: Cluster,
    /// How often each thing that the test is about has happened.
    seen: BTreeMap<String, usize>,
}

impl Wish {
    fn random(rng: &mut StdRng) -> Self {
        let num = rng.random_range(0..3);
        Self {
            num,
            max: num + *[0, 3].choose(rng).unwrap(),
            only_arm: rng.random_ratio(1, 4),
            taints: rng.random(),
            release: *[None, None, Some("Idle"), Some("Idle"), Some("Now")].choose(rng).unwrap(),
            timeout: rng.random_ratio(1, 3).then_some(90),
        }
    }
}

impl Machine {
    fn is_available(&self) -> bool {
        self.is_ready && !self.is_cordoned
    }
}

fn name(node: usize) -> String {
    format!("n{node}")
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let wishes = POOLS.map(|_| Wish::random(&mut rng)).into();
        let machine = |node| Machine {
            is_arm: node % 3 != 0,
            refuses: false,
            is_cordoned: false,
            is_ready: true,
            changed_at: -999,
            label: None,
            taints: json!([]),
            leaving_since: None,
        };
        let cluster = story::cluster(story::pools(json!([])), []);
        let cluster = (0..10).fold(cluster, |cluster, node| cluster.with_volume(&name(node), &name(node)));
        let machines = (0..10).map(machine).collect();
        let mut world = Self { rng, now: 0, wishes, machines, pods: Vec::new(), cluster, seen: BTreeMap::new() };
        world.apply_group();
        world
    }

    fn apply_group(&mut self) {
        let pool = |(name, wish): (&&str, &Wish)| {
            json!({
                "name": name, "numDesired": wish.num, "maxDesired": wish.max, "mode": wish.taints.then_some("LabelAndTaint"),
                "elastic": (wish.max > wish.num).then(|| json!({"idleSeconds": 30})),
                "targetSelector": wish.only_arm.then(|| json!({"matchLabels": {"arm": "true"}})),
                "releaseNodes": wish.release, "releaseTimeoutSeconds": wish.timeout,
            })
        };
        let pools = story::pools(POOLS.iter().zip(&self.wishes).map(pool).collect());
        self.cluster.edit(pools.set("spec.notReadyGraceSeconds", GRACE).set("spec.maxMovesPerMinute", PACE));
    }

    fn wish(&self, pool: &str) -> &Wish {
        &self.wishes[POOLS.iter().position(|name| *name == pool).unwrap()]
    }

    fn labels(&self) -> Vec<Option<&'static str>> {
        self.machines.iter().map(|machine| machine.label).collect()
    }

    fn schedule(&mut self) {
        for at in 0..self.pods.len() {
            let pod = &self.pods[at];
            let takes = |(node, machine): &(usize, &Machine)| {
                let tolerated = |taint: &Value| {
                    taint["effect"] == "PreferNoSchedule"
                        || (taint["key"] == KEY && taint["value"].as_str() == pod.pool)
                };
                machine.is_available()
                    && pod.pool.is_none_or(|pool| machine.label == Some(pool))
                    && pod.volume.is_none_or(|volume| volume == *node)
                    && machine.taints.as_array().unwrap().iter().all(tolerated)
                    && self.pods.iter().filter(|other| other.node == Some(*node)).count() < PODS_PER_NODE
            };
            if let Some((node, _)) = self.machines.iter().enumerate().find(takes).filter(|_| pod.node.is_none()) {
                (self.pods[at].node, self.pods[at].since) = (Some(node), self.now);
            }
        }
    }

    fn show_to_planner(&mut self) {
        let view = |(node, machine): (usize, &Machine)| {
            let node = story::node(&name(node)).label("arm", &machine.is_arm.to_string());
            let node = machine.label.into_iter().fold(node, Object::in_pool).set("spec.taints", machine.taints.clone());
            let node = if machine.is_ready {
                node.ready_since(machine.changed_at)
            } else {
                node.not_ready_since(machine.changed_at)
            };
            node.set("spec.unschedulable", machine.is_cordoned).view()
        };
        self.cluster.nodes = self.machines.iter().enumerate().map(view).collect();
        self.cluster.run(self.pods.iter().map(|it| {
            let pod = it.pool.into_iter().fold(story::pod("5"), Object::requiring);
            let pod = it.volume.into_iter().fold(pod, |pod, node| pod.claiming(&name(node)));
            it.node.map_or_else(
                || pod.clone().unschedulable_since(it.since),
                |node| pod.clone().on(&name(node)).bound_at(it.since),
            )
        }));
    }

    /// One round of the controller. Returns whether it wrote or failed to, and when it wants the next.
    fn round(&mut self) -> (bool, Option<i64>) {
        self.schedule();
        self.show_to_planner();
        self.cluster.unwritable.forget_old(at(self.now));
        let mut plan = self.cluster.plan(self.now);
        let (mut failed, tried) = (Vec::new(), !plan.writes.is_empty());
        while let writes = plan.next_writes(&failed)
            && !writes.is_empty()
        {
            for write in writes {
                let node: usize = write.node[1..].parse().unwrap();
                if self.machines[node].refuses {
                    self.cluster.unwritable.failed(&write.node, at(self.now));
                    self.saw("refusal");
                    failed.push(write);
                } else {
                    self.cluster.unwritable.written(&write.node);
                    write.moves.iter().for_each(|&it| self.check(node, &plan.moves[it]));
                    self.patch(node, &write.patch());
                }
            }
        }
        failed.append(&mut plan.writes);
        plan.refund(&failed);
        (self.cluster.groups[0].status, self.cluster.memory) = (plan.groups.remove(0).status, plan.memory);
        (tried, plan.again_at.map(|time| time.duration_since(at(0)).as_secs()))
    }

    fn patch(&mut self, node: usize, patch: &Value) {
        let machine = &mut self.machines[node];
        if let Some(label) = patch["metadata"]["labels"].get(KEY) {
            machine.label = POOLS.into_iter().find(|pool| label == pool);
        }
        if let Some(taints) = patch["spec"]["taints"].as_array() {
            let is_leaving = taints.iter().any(|taint| taint["key"] == LEAVING_KEY);
            machine.leaving_since = machine.leaving_since.or(Some(self.now)).filter(|_| is_leaving);
            machine.taints = json!(taints);
        }
    }

    fn saw(&mut self, what: &str) {
        *self.seen.entry(what.to_owned()).or_default() += 1;
    }

    /// What must hold of a move that is about to be written.
    fn check(&mut self, node: usize, made: &Move) {
        self.saw(&format!("{:?}", made.reason));
        let (machine, context) = (&self.machines[node], || format!("{made:?} at {}\n{}", self.now, self.describe()));
        let here = |pod: &&Pod| pod.node.or(pod.volume) == Some(node);
        if made.from == made.to {
            return;
        }
        if let Some(pool) = made.to.as_deref() {
            assert!(machine.is_available() && (machine.is_arm || !self.wish(pool).only_arm), "{}", context());
            let is_hurt = |pod: &Pod| {
                pod.node == Some(node)
                    && pod.pool.map_or(self.wish(pool).taints, |own| own != pool && Some(own) == machine.label)
            };
            assert!(
                made.reason != Reason::Growth || !self.pods.iter().any(is_hurt),
                "growth hurt a pod: {}",
                context()
            );
        }
        let Some(pool) = machine.label.filter(|pool| self.pods.iter().filter(here).any(|pod| pod.pool == Some(pool)))
        else {
            return;
        };
        assert!(machine.is_available(), "an unavailable member lost its label under a pod: {}", context());
        if self.wish(pool).release != Some("Now") {
            let deadline = self.wish(pool).timeout.zip(machine.leaving_since).map(|(timeout, since)| since + timeout);
            assert!(
                deadline.is_some_and(|deadline| self.now >= deadline),
                "a pod lost its label before the timeout: {}",
                context()
            );
            self.saw("timeout");
        }
    }

    fn describe(&self) -> String {
        let lines = |all: Vec<String>| all.join("\n");
        let machines = self.machines.iter().enumerate().map(|(node, it)| format!("n{node} {it:?}")).collect();
        format!(
            "{:?}\n{}\n{}",
            self.wishes,
            lines(machines),
            lines(self.pods.iter().map(|it| format!("{it:?}")).collect())
        )
    }

    /// Runs the controller until that time.
    fn pass(&mut self, until: i64) {
        for rounds in 0.. {
            assert!(rounds < 400, "the controller does not come to rest\n{}", self.describe());
            match self.round() {
                (true, _) => {}
                (false, Some(again)) if again <= until => {
                    assert!(again > self.now, "it wants to plan again at once\n{}", self.describe());
                    self.now = again;
                }
                _ => break,
            }
        }
        self.now = until;
        if self.machines.iter().any(|machine| machine.leaving_since.is_some_and(|since| self.now > since + 10)) {
            self.saw("draining");
        }
    }

    fn event(&mut self) {
        let (node, now, begins) =
            (self.rng.random_range(0..self.machines.len()), self.now, self.rng.random_ratio(1, 3));
        let machine = &mut self.machines[node];
        match self.rng.random_range(0..100) {
            0..30 => {
                let pool =
                    *[None, Some("p"), Some("p"), Some("q"), Some("q"), Some("r")].choose(&mut self.rng).unwrap();
                let volume = (machine.label == pool && begins).then_some(node);
                self.pods.extend((0..self.rng.random_range(1..4)).map(|_| Pod {
                    pool,
                    volume,
                    node: None,
                    since: now,
                }));
            }
            30..60 => self.pods.retain(|_| self.rng.random_ratio(3, 4)),
            60..70 => {
                machine.is_cordoned = begins;
                let evicted = self.pods.iter_mut().filter(|pod| begins && pod.node == Some(node));
                evicted.for_each(|pod| (pod.node, pod.since) = (None, now));
            }
            70..80 if machine.is_ready == begins => (machine.is_ready, machine.changed_at) = (!begins, now),
            70..88 => machine.refuses = begins,
            88..91 => machine.is_arm ^= true,
            _ => {
                self.wishes[node % POOLS.len()] = Wish::random(&mut self.rng);
                self.apply_group();
            }
        }
    }

    /// With every fault mended and every pod gone, each pool must come to its size.
    fn come_to_rest(&mut self) {
        self.pods.clear();
        for machine in &mut self.machines {
            machine.changed_at = if machine.is_ready { machine.changed_at } else { self.now };
            (machine.refuses, machine.is_cordoned, machine.is_ready, machine.is_arm) = (false, false, true, true);
        }
        self.pass(self.now + 600);
        let sizes = POOLS.map(|pool| self.labels().iter().filter(|label| **label == Some(pool)).count());
        assert!(sizes.iter().eq(self.wishes.iter().map(|wish| &wish.num)), "{}", self.describe());
        assert!(self.machines.iter().all(|machine| machine.leaving_since.is_none()), "{}", self.describe());
    }

    fn wide_outage(&mut self) {
        let (before, spared) = (self.labels(), self.rng.random_range(0..5));
        let mut down: Vec<_> = (0..self.machines.len()).collect();
        rand::seq::SliceRandom::shuffle(&mut down[..], &mut self.rng);
        down.truncate(self.machines.len() - spared);
        down.iter()
            .for_each(|&node| (self.machines[node].is_ready, self.machines[node].changed_at) = (false, self.now));
        let length = self.rng.random_range(GRACE..600);
        self.pass(self.now + length);
        for node in down {
            (self.machines[node].is_ready, self.machines[node].changed_at) = (true, self.now);
            let pause = self.rng.random_range(0..GRACE / 10);
            self.pass(self.now + pause);
        }
        self.pass(self.now + 2 * GRACE);
        assert_eq!(self.labels(), before, "{}", self.describe());
    }
}

#[test]
fn no_pod_loses_a_label_that_it_depends_on_and_pools_come_to_rest_whatever_happens() {
    let mut seen = BTreeMap::<_, usize>::new();
    for seed in 0..SEEDS {
        let mut world = World::new(seed);
        for event in 1..=120 {
            world.event();
            let pause = world.rng.random_range(0..20);
            world.pass(world.now + pause);
            if event % 60 == 0 {
                world.come_to_rest();
                world.wide_outage();
            }
        }
        world.seen.into_iter().for_each(|(what, times)| *seen.entry(what).or_default() += times);
    }
    println!("{seen:?}");
    for what in [
        "Growth",
        "Idle",
        "Reclaimed",
        "NotSelected",
        "Surplus",
        "Cordoned",
        "NotReady",
        "draining",
        "timeout",
        "refusal",
    ] {
        assert!(seen.get(what) >= Some(&2), "too few cases of {what}: {seen:?}");
    }
}
