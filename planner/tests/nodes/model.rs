//! A generated cluster in plain numbers, which shares no logic with the planner.

use rand::{Rng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use valet_planner::catalog::Group;
use valet_planner::cluster::Node;

use crate::story::{self, Cluster, KEY, Object, at};

pub const POOL_NAMES: [&str; 4] = ["p", "q", "r", "s"];
pub const DEFAULT: &str = "rest";
pub const CORDON_GRACE: i64 = 10;
pub const NOT_READY_GRACE: i64 = 40;

#[derive(Clone, Debug)]
pub struct Machine {
    pub name: String,
    pub selected: bool,
    pub zone: Option<u8>,
    /// CPUs and GPUs.
    pub capacity: [u32; 2],
    pub cordoned_at: Option<i64>,
    pub failed_at: Option<i64>,
    pub doomed: bool,
    /// Each requests one CPU.
    pub pods: u32,
}

#[derive(Clone, Debug)]
pub struct Wish {
    pub name: &'static str,
    pub num: usize,
    pub percent: usize,
    pub capacity: [u32; 2],
    pub max: usize,
    pub spread: bool,
    pub take: &'static str,
    pub effect: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub now: i64,
    pub machines: Vec<Machine>,
    pub wishes: Vec<Wish>,
    pub has_default: bool,
    pub pace: usize,
}

/// For each machine, its label.
pub type Layout<'a> = [Option<&'a str>];

impl Machine {
    pub fn random(rng: &mut StdRng, name: String) -> Self {
        let mut outage = || rng.random_ratio(1, 10).then(|| rng.random_range(-60..=0));
        Self {
            name,
            cordoned_at: outage(),
            failed_at: outage(),
            selected: rng.random_ratio(19, 20),
            zone: rng.random_ratio(9, 10).then(|| rng.random_range(0..3)),
            capacity: [4 << rng.random_range(0..3), rng.random_range(0..5_u32).saturating_sub(2)],
            doomed: rng.random_ratio(1, 40),
            pods: rng.random_range(0..5_u32).saturating_sub(1),
        }
    }

    pub fn is_available(&self) -> bool {
        !self.doomed && self.cordoned_at.is_none() && self.failed_at.is_none()
    }

    fn counts(&self, now: i64, not_ready_grace: i64) -> bool {
        !self.doomed
            && self.cordoned_at.is_none_or(|since| now < since + CORDON_GRACE)
            && self.failed_at.is_none_or(|since| now < since + not_ready_grace)
    }

    /// With this label and these taints of the group's.
    pub fn view(&self, pool: Option<&str>, mut taints: Vec<Value>) -> Node {
        let mut node = story::node(&self.name).offering("cpu", &self.capacity[0].to_string());
        node = node.offering("example.com/gpu", &self.capacity[1].to_string());
        let zone = self.zone.map(|zone| zone.to_string());
        for (key, value) in [("worker", self.selected.then_some("")), ("zone", zone.as_deref()), (KEY, pool)] {
            node = value.into_iter().fold(node, |node, value| node.label(key, value));
        }
        if let Some(since) = self.cordoned_at {
            taints.push(
                json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": at(since)}),
            );
            node = node.cordoned();
        }
        if self.doomed {
            taints.push(json!({"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}));
        }
        self.failed_at.into_iter().fold(node, Object::not_ready_since).set("spec.taints", taints).view()
    }
}

impl Wish {
    pub fn random(rng: &mut StdRng, name: &'static str) -> Self {
        let mut sometimes = |most: u32| if rng.random_ratio(1, 4) { rng.random_range(1..=most) } else { 0 };
        Self {
            name,
            percent: sometimes(60) as usize,
            capacity: [sometimes(30), sometimes(3)],
            max: (sometimes(5) as usize).checked_sub(1).unwrap_or(1000),
            num: rng.random_range(0..4),
            spread: rng.random_ratio(2, 5),
            take: ["Any", "Any", "Free", "Empty"].choose(rng).unwrap(),
            effect: *[None, None, Some("NoSchedule"), Some("NoExecute")].choose(rng).unwrap(),
        }
    }
}

impl Model {
    /// A model, and labels for it that need make no sense.
    pub fn random(rng: &mut StdRng, machines: usize, wishes: usize) -> (Self, Vec<Option<&'static str>>) {
        let model = Self {
            now: 0,
            machines: (0..machines).map(|at| Machine::random(rng, format!("n{at:02}"))).collect(),
            wishes: POOL_NAMES[..wishes].iter().map(|name| Wish::random(rng, name)).collect(),
            has_default: rng.random(),
            pace: 0,
        };
        let labels = [None, None, Some(DEFAULT), Some("p"), Some("p"), Some("q"), Some("r"), Some("s")];
        (model, (0..machines).map(|_| *labels.choose(rng).unwrap()).collect())
    }

    pub fn group(&self) -> Group {
        let assignment = |wish: &Wish| {
            json!({
                "name": wish.name, "numDesired": wish.num, "percentDesired": wish.percent, "maxDesired": wish.max,
                "capacityDesired": {"cpu": wish.capacity[0].to_string(), "example.com/gpu": wish.capacity[1].to_string()},
                "spreadBy": wish.spread.then_some("zone"), "takeNodes": wish.take,
                "mode": wish.effect.map(|_| "LabelAndTaint"), "taintEffect": wish.effect,
            })
        };
        let spec = json!({
            "targetLabels": {"worker": ""}, "maxMovesPerMinute": self.pace,
            "cordonGraceSeconds": CORDON_GRACE, "notReadyGraceSeconds": NOT_READY_GRACE,
            "assignments": Vec::from_iter(self.wishes.iter().map(assignment)),
            "defaultAssignment": self.has_default.then(|| json!({"name": DEFAULT})),
        });
        story::group(spec).view()
    }

    pub fn pods(&self) -> impl Iterator<Item = Object> {
        self.machines.iter().flat_map(|it| std::iter::repeat_n(story::pod("1").on(&it.name), it.pods as usize))
    }

    pub fn cluster(&self, layout: &Layout) -> Cluster {
        Cluster {
            nodes: self.machines.iter().zip(layout).map(|(machine, pool)| machine.view(*pool, Vec::new())).collect(),
            groups: vec![self.group()],
            ..Cluster::default()
        }
        .running(self.pods())
    }

    /// Whether most of the group's machines are not Ready, and this one failed no later than ten minutes into that.
    pub fn is_in_outage(&self, machine: &Machine) -> bool {
        let selected = || self.machines.iter().filter(|it| it.selected);
        let mut failures: Vec<_> = selected().filter_map(|it| it.failed_at).collect();
        failures.sort_unstable();
        failures.get(selected().count() / 2).zip(machine.failed_at).is_some_and(|(began, failed)| failed <= began + 600)
    }

    pub fn counts(&self, machine: &Machine) -> bool {
        machine.counts(self.now, NOT_READY_GRACE + if self.is_in_outage(machine) { 600 } else { 0 })
    }

    /// The label of a machine that no pool has.
    pub fn leftover(&self, machine: &Machine) -> Option<&'static str> {
        (self.has_default && machine.selected).then_some(DEFAULT)
    }

    pub fn rank(&self, label: Option<&str>) -> Option<usize> {
        self.wishes.iter().position(|wish| Some(wish.name) == label)
    }
}

pub fn layout(cluster: &Cluster) -> Vec<Option<&'static str>> {
    let known = |label: &String| *POOL_NAMES.iter().chain(&[DEFAULT]).find(|name| *name == label).unwrap();
    cluster.nodes.iter().map(|node| node.labels.get(KEY).map(known)).collect()
}
