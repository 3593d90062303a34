//! Generated clusters, at one moment and over time.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::json;
use valet_planner::pools::{self, Plan};

use crate::model::{DEFAULT, Machine, Model, POOL_NAMES, Wish, layout};
use crate::points;
use crate::story::{Cluster, KEY, at};

#[test]
fn any_nodes_and_group_reach_the_points_in_one_plan_and_a_second_moves_nothing() {
    for seed in 0..1_000 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (model, before) = Model::random(rng, seed as usize % 25, 1 + seed as usize % 4);
        let mut cluster = model.cluster(&before);
        cluster.step(0);
        let after = layout(&cluster);
        points::check(&model, &before, &after);
        assert_eq!(cluster.plan(0).writes, [], "{}", points::describe(&model, &before, &after));
        for (at, &label) in after.iter().enumerate() {
            let effect = model.rank(label).and_then(|rank| model.wishes[rank].effect);
            let ours = cluster.taints(at).into_iter().filter(|taint| taint.starts_with(KEY));
            assert!(ours.eq(label.zip(effect).map(|(pool, effect)| format!("{KEY}={pool}:{effect}"))), "seed {seed}");
        }
    }
}

const LIVES: u64 = 100;
const EVENTS_IN_A_LIFE: usize = 500;

#[test]
fn fifty_thousand_events_keep_the_points_after_each_step() {
    for seed in 0..LIVES {
        let mut life = Life::new(seed, 0);
        for _ in 0..EVENTS_IN_A_LIFE {
            life.event();
            let before = layout(&life.cluster);
            let wrote = !life.step().writes.is_empty();
            points::check(&life.model, &before, &layout(&life.cluster));
            assert!(!wrote || life.step().writes.is_empty(), "seed {seed} oscillates");
        }
    }
}

#[test]
fn fifty_thousand_events_under_pacing_keep_the_pace_aim_at_the_points_and_come_to_rest() {
    for seed in 0..LIVES {
        let mut life = Life::new(LIVES + seed, 1 + seed as usize % 3);
        for event in 1..=EVENTS_IN_A_LIFE {
            life.event();
            let before = layout(&life.cluster);
            let mut target = before.clone();
            for planned in life.step().moves.into_iter().filter(|it| it.from != it.to) {
                let at = life.model.machines.iter().position(|it| it.name == planned.node).unwrap();
                let pool = POOL_NAMES.into_iter().find(|&name| Some(name) == planned.to.as_deref());
                target[at] = pool.or(planned.to.and(life.model.leftover(&life.model.machines[at])));
            }
            if let Err(point) = points::hold(&life.model, &before, &target) {
                panic!("broken: {point}\n{}", points::describe(&life.model, &before, &target));
            }
            if event % 25 == 0 {
                life.come_to_rest();
            }
        }
    }
}

struct Life {
    rng: StdRng,
    model: Model,
    cluster: Cluster,
    /// When each move that can hurt was made.
    hurt: Vec<i64>,
}

impl Life {
    fn new(seed: u64, pace: usize) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let (model, labels) = Model::random(&mut rng, 8, 3);
        let model = Model { pace, ..model };
        Self { rng, cluster: model.cluster(&labels), model, hurt: Vec::new() }
    }

    fn step(&mut self) -> Plan {
        let (before, now) = (layout(&self.cluster), self.model.now);
        let plan = self.cluster.step(now);
        if self.model.pace > 0 && !plan.writes.is_empty() {
            let evicts =
                |label| self.model.rank(label).is_some_and(|it| self.model.wishes[it].effect == Some("NoExecute"));
            // An empty node whose label names no pool counts as new.
            let is_new = |was: Option<&str>, pods| {
                pods == 0
                    && self.model.rank(was).is_none()
                    && was.is_some()
                    && was != self.model.has_default.then_some(DEFAULT)
            };
            let moves = before.into_iter().zip(layout(&self.cluster)).zip(&self.model.machines);
            let moves = moves.filter(|((was, is), it)| was != is && !is_new(*was, it.pods)).map(|(labels, _)| labels);
            let hurting = moves.filter(|&(was, is)| was.is_some_and(|it| POOL_NAMES.contains(&it)) || evicts(is));
            self.hurt.extend(hurting.map(|_| now));
            self.hurt.retain(|&time| time > now - 60);
            assert!(self.hurt.len() <= self.model.pace, "too fast: {:?}", self.hurt);
        }
        plan
    }

    /// With every grace over and nothing else happening, the paced moves must end, each node moving at most twice.
    fn come_to_rest(&mut self) {
        self.model.now += 61;
        let start = layout(&self.cluster);
        let mut moved = vec![0; start.len()];
        loop {
            let before = layout(&self.cluster);
            let plan = self.step();
            let after = layout(&self.cluster);
            (0..after.len()).for_each(|at| moved[at] += usize::from(before[at] != after[at]));
            assert!(
                moved.iter().all(|&times| times <= 2),
                "{moved:?}\n{}",
                points::describe(&self.model, &start, &after)
            );
            if plan.moves.is_empty() {
                return assert_eq!(pools::plan_unpaced(&self.cluster.snapshot(), at(self.model.now)).writes, []);
            }
            if plan.writes.is_empty() {
                let again =
                    plan.again_at.unwrap_or_else(|| panic!("stuck\n{}", points::describe(&self.model, &start, &after)));
                assert!(again > at(self.model.now));
                self.model.now = again.duration_since(at(0)).as_secs();
            }
        }
    }

    fn event(&mut self) {
        let Self { rng, model, cluster, .. } = self;
        model.now += rng.random_range(0..8);
        let now = model.now;
        let chosen = rng.random_range(0..model.machines.len());
        let size = model.machines.len();
        let machine = &mut model.machines[chosen];
        // Outages end more readily than they begin, so that most nodes are available.
        let begins = rng.random_ratio(1, 3);
        let flip = |outage: &mut Option<i64>| *outage = (outage.is_none() && begins).then_some(now);
        match rng.random_range(0..100) {
            0..20 => flip(&mut machine.cordoned_at),
            20..45 => flip(&mut machine.failed_at),
            45..47 => machine.doomed = begins,
            47..51 => machine.selected = !(machine.selected && begins),
            51..66 if machine.pods < 4 => {
                machine.pods += 1;
                return cluster.run(model.pods());
            }
            51..85 if machine.pods > 0 => {
                machine.pods -= 1;
                return cluster.run(model.pods());
            }
            66..85 => machine.zone = Some(rng.random_range(0..3)),
            85..96 if size > rng.random_range(4..12) => {
                model.machines.remove(chosen);
                cluster.run(model.pods());
                return drop(cluster.nodes.remove(chosen));
            }
            85..96 => {
                let name = format!("n{:016x}", rng.random::<u64>());
                let machine = Machine { pods: 0, ..Machine::random(rng, name) };
                cluster.nodes.push(machine.view(None, Vec::new()));
                return model.machines.push(machine);
            }
            _ => return self.edit_spec(),
        }
        let old = &cluster.nodes[chosen];
        let taints = old.taints().into_iter().filter(|taint| taint.key == KEY).map(|taint| json!(taint)).collect();
        cluster.nodes[chosen] = machine.view(old.labels.get(KEY).map(String::as_str), taints);
    }

    fn edit_spec(&mut self) {
        let Self { rng, model, cluster, .. } = self;
        let name = POOL_NAMES[rng.random_range(0..POOL_NAMES.len())];
        match (rng.random_range(0..6), model.rank(Some(name))) {
            (0, _) => model.wishes.shuffle(rng),
            (1, _) if model.pace == 0 => model.has_default ^= true,
            (2, Some(rank)) => drop(model.wishes.remove(rank)),
            (_, Some(rank)) => model.wishes[rank] = Wish::random(rng, name),
            (_, None) => model.wishes.push(Wish::random(rng, name)),
        }
        let status = std::mem::take(&mut cluster.groups[0].status);
        cluster.groups[0] = model.group();
        cluster.groups[0].status = status;
    }
}
