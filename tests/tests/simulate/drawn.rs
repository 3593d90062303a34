//! Draws a cluster and a question, asks, and then makes it happen.
//!
//! While the pods that compete for room are all of one size, the scheduler's order cannot change how many are left over, so
//! the count must match. With pods of several sizes, the verdict must.

use valet_tests::{Dice, NodeBuilder, PodBuilder, bound_claim, cluster_rule, group, node, pod, with_claims};

use super::*;

const QUESTIONS: [Question; 7] = [lose_a_zone, lose_spot, lose_each_node, drain, scale, scale_to_max, add_files];

/// Asks, makes it happen, and returns the scenario that was foretold.
type Question = fn(&Cluster, &mut World) -> Value;

struct World {
    dice: Dice,
    seed: u64,
    has_one_size: bool,
    /// The names of those outside the group.
    workers: Vec<String>,
    members: Vec<String>,
}

impl World {
    fn node(&mut self, name: &str, number: usize) -> NodeBuilder {
        let cpu = self.dice.pick(&["3250m", "4250m", "6250m"]);
        node(name).zone(["a", "b", "c"][number % 3]).allocatable("cpu", cpu)
    }

    fn worker(&mut self) -> NodeBuilder {
        let (number, name) = (self.workers.len(), format!("worker-{}", self.workers.len()));
        self.workers.push(name.clone());
        self.node(&name, number).label("capacity", ["on-demand", "spot"][number % 2])
    }

    fn pod(&mut self, name: &str) -> PodBuilder {
        let cpu = if self.has_one_size { "1" } else { self.dice.pick(&["500m", "1", "2"]) };
        pod(name).request("cpu", cpu).spec(json!({"terminationGracePeriodSeconds": 0}))
    }

    fn replicas(&mut self, most: usize) -> u32 {
        self.dice.number(most / 2..=most) as u32
    }

    /// Workers of two capacity types, and some nodes with a foreign taint from which a pool takes its members.
    fn build(cluster: &Cluster, seed: u64, has_one_size: bool) -> Self {
        let mut world = Self { dice: Dice::new(seed), seed, has_one_size, workers: Vec::new(), members: Vec::new() };
        let workers = Vec::from_iter((0..world.dice.number(4..=6)).map(|_| world.worker()));
        world.members = Vec::from_iter((0..3).map(|number| format!("batch-{number}")));
        let batch = world.members.clone().into_iter().enumerate();
        let batch =
            batch.map(|(at, name)| world.node(&name, at).label("for", "batch").taint("for", "batch", "NoSchedule"));
        cluster.create_all(Vec::from_iter(batch).into_iter().chain(workers).chain([node("cordoned").cordoned()]));

        let mut jobs = json!({"name": "jobs", "mode": "LabelAndTaint", "numDesired": world.dice.number(1..=2)});
        if world.dice.chance(50) {
            (jobs["elastic"], jobs["maxDesired"]) = (json!({}), 3.into());
        }
        let pools = json!({"targetLabels": {"for": "batch"}, "cordonGraceSeconds": 0, "assignments": [jobs]});
        let to_pool = json!({"pools": [{"group": "batch", "assignments": ["jobs"]}], "tolerations": [{"key": "for", "operator": "Exists"}]});
        let subsets = [("on-demand", 30), ("spot", 70)]
            .map(|(name, weight)| json!({"name": name, "weight": weight, "nodeSelector": {"capacity": name}}));
        let split = json!({"split": {"subsets": subsets, "fallbackSeconds": 1, "retrySeconds": 1}});
        cluster.apply(group("batch", pools));
        for (name, scheduling) in [("jobs", to_pool), ("split", split)] {
            cluster
                .apply(cluster_rule(name, json!({"targetLabels": {"workload-name": name}, "scheduling": scheduling})));
        }
        cluster.apply_classes([json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1000})]);
        cluster.sync_webhook();
        world.add_workloads(cluster);
        world
    }

    fn add_workloads(&mut self, cluster: &Cluster) {
        let high = json!({"priorityClassName": "high"});
        let on_workers = json!({"matchExpressions": [{"key": "capacity", "operator": "Exists"}]});
        let on_workers = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_workers]}}});
        let agent = pod("agent").request("cpu", "250m").spec(high.clone()).spec(json!({"affinity": on_workers}));
        let database = format!("db{}", self.seed);
        let zones = [0, 1].map(|_| self.dice.pick(&["a", "b", "c"]));
        cluster.create_all(
            (0..2).flat_map(|at| bound_claim("default", &format!("data-{database}-{at}"), (ZONE, zones[at]))),
        );
        let stateful = pod(&database).request("cpu", "1").spec(high).workload("StatefulSet", 2);
        cluster.create_all([
            agent.workload("DaemonSet", 0),
            with_claims(valet_tests::with(stateful, json!({"spec": {"podManagementPolicy": "Parallel"}}))),
        ]);
        if self.dice.chance(25) {
            cluster.create(pod("bare").spec(json!({"terminationGracePeriodSeconds": 0})));
        }
        wait_at_rest(cluster, "the first pods run", |missing| missing == 0);

        let own = |name| json!({"matchLabels": {"workload-name": name}});
        let apart = json!([{"labelSelector": own("apart"), "topologyKey": "kubernetes.io/hostname"}]);
        let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}});
        let spread = json!({"labelSelector": own("spread"), "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
        let spread = json!({"topologySpreadConstraints": [spread]});
        let workloads = [
            (pod("apart").spec(apart), 4),
            (pod("spread").spec(spread), 5),
            (self.pod("jobs"), 5),
            (self.pod("split"), 8),
            (self.pod("web"), 5),
            (self.pod("api"), 3),
        ];
        cluster.create_all(workloads.map(|(pod, most)| pod.workload("Deployment", self.replicas(most))));
        wait_at_rest(cluster, "the pods run that can", |_| true);
    }

    fn any_node(&mut self) -> String {
        self.dice.pick(&[&self.workers[..], &self.members].concat())
    }
}

fn only(cluster: &Cluster, arguments: &str, objects: &[Value]) -> Value {
    let (mut scenarios, code) = simulate(cluster, arguments, objects);
    assert_eq!((scenarios.as_array().unwrap().len(), code == 0), (1, scenarios[0]["survives"] == true));
    scenarios[0].take()
}

fn lose_a_zone(cluster: &Cluster, world: &mut World) -> Value {
    let selector = format!("{ZONE}={}", world.dice.pick(&["a", "b", "c"]));
    let foretold = only(cluster, &format!("--lose {selector}"), &[]);
    lose(cluster, &selector);
    foretold
}

fn lose_spot(cluster: &Cluster, _: &mut World) -> Value {
    let foretold = only(cluster, "--lose capacity=spot", &[]);
    lose(cluster, "capacity=spot");
    foretold
}

fn lose_each_node(cluster: &Cluster, world: &mut World) -> Value {
    let (scenarios, _) = simulate(cluster, "--lose-each kubernetes.io/hostname", &[]);
    assert_eq!(scenarios.as_array().unwrap().len(), cluster.list("Node").len());
    let selector = format!("kubernetes.io/hostname={}", world.any_node());
    lose(cluster, &selector);
    scenarios.as_array().unwrap().iter().find(|it| it["name"] == format!("lose {selector}")).unwrap().clone()
}

fn drain(cluster: &Cluster, world: &mut World) -> Value {
    let node = world.any_node();
    let foretold = only(cluster, &format!("--drain node/{node}"), &[]);
    cluster.kubectl(&["drain", &node, "--ignore-daemonsets", "--force"]).success();
    foretold
}

fn scale_to(cluster: &Cluster, name: &str, replicas: u64) {
    cluster.patch("Deployment", &format!("default/{name}"), json!({"spec": {"replicas": replicas}}));
}

fn scale(cluster: &Cluster, world: &mut World) -> Value {
    let (name, replicas) = (world.dice.pick(&["web", "split", "jobs", "apart"]), world.replicas(16));
    let foretold = only(cluster, &format!("--scale deployment/{name}={replicas}"), &[]);
    scale_to(cluster, name, replicas.into());
    foretold
}

/// So many fit, and one more does not.
fn scale_to_max(cluster: &Cluster, world: &mut World) -> Value {
    let name = world.dice.pick(&["web", "split", "jobs"]);
    let mut foretold = only(cluster, &format!("--scale deploy/{name}=max"), &[]);
    let own = foretold["workloads"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone();
    assert!(text(&own["cause"]).starts_with("one more: "), "{foretold}");
    let (most, waiting) = (own["placed"].as_u64().unwrap(), foretold["alreadyPending"].as_u64().unwrap());
    scale_to(cluster, name, most);
    wait_at_rest(cluster, &format!("{most} fit"), |missing| missing == waiting);
    scale_to(cluster, name, most + 1);
    (foretold["pending"], foretold["survives"]) = (1.into(), false.into());
    foretold
}

fn add_files(cluster: &Cluster, world: &mut World) -> Value {
    let (worker, replicas) = (world.worker().json(), world.replicas(12));
    let rule =
        json!({"targetLabels": {"workload-name": "new"}, "scheduling": {"nodeSelector": {"capacity": "on-demand"}}});
    let files = [worker, cluster_rule("new", rule), world.pod("new").workload("Deployment", replicas)];
    let foretold = only(cluster, "", &files);
    let [worker, rule, workload] = files;
    cluster.create_all([worker, rule]);
    cluster.sync_webhook();
    let agents = || cluster.list_labelled("Pod", "workload-name=agent").into_iter().filter(is_ready).count();
    cluster.eventually("the new node has its agent", || agents() == world.workers.len());
    wait_at_rest(cluster, "the pods that waited have had their turn", |_| true);
    cluster.create(workload);
    foretold
}

/// Returns how many scenarios were foretold to survive, and how many not.
fn compare(cluster: &'static SharedCluster, seeds: impl Iterator<Item = u64>, has_one_size: bool) -> (usize, usize) {
    let mut verdicts = (0, 0);
    for seed in seeds {
        let cluster = cluster.lock();
        let mut world = World::build(&cluster, seed, has_one_size);
        let bare_pods = || cluster.try_get("Pod", "default/bare").iter().count() as u64;
        let had = bare_pods();
        let foretold = QUESTIONS[seed as usize % QUESTIONS.len()](&cluster, &mut world);
        let [pending, waiting, lost] =
            ["pending", "alreadyPending", "lost"].map(|field| foretold[field].as_u64().unwrap());
        let is_expected =
            |missing| if has_one_size { missing == pending + waiting } else { (missing > waiting) == (pending > 0) };
        let missing = wait_at_rest(&cluster, &format!("seed {seed} ends as foretold: {foretold}"), is_expected);
        println!("seed {seed}, {}: {pending} + {waiting} Pending foretold, {missing} seen", foretold["name"]);
        assert_eq!((had - bare_pods(), &foretold["unknown"]), (lost, &0.into()), "seed {seed}: {foretold}");
        assert_eq!(foretold["survives"], pending + lost == 0, "seed {seed}");
        *(if foretold["survives"] == true { &mut verdicts.0 } else { &mut verdicts.1 }) += 1;
    }
    verdicts
}

#[test]
fn each_kind_of_loss_leaves_as_many_pods_pending_as_foretold() {
    static CLUSTER: SharedCluster = SharedCluster::new(start);
    let (survived, failed) = compare(&CLUSTER, 0..7, true);
    assert!(survived >= 2 && failed >= 2, "{survived} survive, {failed} do not");
}

#[test]
fn with_pods_of_several_sizes_the_verdict_is_as_foretold() {
    static CLUSTER: SharedCluster = SharedCluster::new(start);
    let (survived, failed) = compare(&CLUSTER, 7..12, false);
    assert!(survived >= 1 && failed >= 1, "{survived} survive, {failed} do not");
}

#[test]
#[ignore = "takes a quarter of an hour; make test-scheduler runs it"]
fn many_more_seeds_end_as_foretold() {
    static CLUSTERS: [SharedCluster; 3] = [const { SharedCluster::new(start) }; 3];
    std::thread::scope(|scope| {
        for (first, cluster) in (100..).step_by(100).zip(&CLUSTERS) {
            scope.spawn(move || println!("{:?}", compare(cluster, first..first + 28, first != 300)));
        }
    });
}
