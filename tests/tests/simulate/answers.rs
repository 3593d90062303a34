//! What `simulate` says, case by case.

use valet_tests::{Observer, cluster_rule, group, node, pod, policy, with};

use super::*;

fn run(cluster: &Cluster, objects: impl IntoIterator<Item = Value>) {
    cluster.create_all(objects);
    wait_at_rest(cluster, "all run", |missing| missing == 0);
}

fn assert_says(output: &str, wanted: &[&str]) {
    let words = Vec::from_iter(output.split_whitespace()).join(" ");
    wanted.iter().for_each(|wanted| assert!(words.contains(wanted), "no {wanted:?} in\n{output}"));
}

fn budget(name: &str, min_available: u32) -> Value {
    let spec = json!({"minAvailable": min_available, "selector": {"matchLabels": {"workload-name": name}}});
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name, "namespace": "default"}, "spec": spec})
}

fn findings(scenarios: &Value) -> Vec<String> {
    let all = scenarios[0]["findings"].as_array().unwrap().iter();
    all.map(|it| format!("{} {} {}", text(&it["severity"]), text(&it["reason"]), text(&it["name"]))).collect()
}

#[test]
fn the_verdict_leads_and_then_come_the_short_workloads_and_what_their_pool_lacks() {
    let cluster = empty_cluster();
    cluster.create_all([("n1", "a"), ("n2", "b"), ("n3", "b")].map(|(name, zone)| node(name).zone(zone)));
    let to_pool = json!({"pools": [{"group": "work", "assignments": ["jobs"]}]});
    cluster.enact([
        group("work", json!({"assignments": [{"name": "jobs", "numDesired": 2, "spreadBy": ZONE}]})),
        cluster_rule("jobs", json!({"scheduling": to_pool})),
    ]);
    run(&cluster, [pod("report").request("cpu", "4").request("memory", "1536Mi").workload("Deployment", 4)]);
    let before = [cluster.list("Node"), cluster.list("Pod")];

    let each = cluster.ctl(&format!("simulate --lose-each {ZONE}"));
    assert!(each.code == 1 && each.stdout.starts_with("1 of 2 scenarios would fail\n"), "{each:?}");
    assert_says(
        &each.stdout,
        &[
            "zone=b: does not survive (2 pods would stay Pending;",
            "default deployment/report 2/4 nodes that it may use have too little cpu free",
            "next: add nodes that it may use, or request less cpu",
            "Lacking: work/jobs lacks room for 2 pods: 8 cpu, 3Gi memory",
            "zone=a: survives (every pod would have a node",
        ],
    );
    assert_says(&cluster.ctl("simulate --lose node/n1").success(), &["goes from no pool to work/jobs"]);

    // A node from a file needs only a name and a size, and the pool takes it.
    let added = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "new"}, "status": {"capacity": {"cpu": 8, "memory": "8Gi"}}});
    assert_eq!(simulate(&cluster, &format!("--lose {ZONE}=b"), &[added]).1, 0);
    let (scenarios, _) = simulate(&cluster, "--lose node/n1 --scale deploy/report=5", &[]);
    let own = &scenarios[0]["workloads"][0];
    assert_eq!([&own["kind"], &own["replicas"], &own["placed"]], [&json!("Deployment"), &json!(5), &json!(4)]);
    assert_eq!(
        simulate(&cluster, &format!("--lose {ZONE}=b --scale deploy/report=2"), &[]).0[0]["workloads"][0]["placed"],
        2
    );
    assert_eq!([cluster.list("Node"), cluster.list("Pod")], before, "nothing is written");
}

#[test]
fn a_question_about_something_that_is_not_there_is_an_error_and_never_a_pass() {
    let cluster = empty_cluster();
    cluster.create(node("n1").zone("a"));
    for (arguments, error) in [
        ("--lose zone=a", "no node matches \"zone=a\""),
        ("--lose n1", "for that node, write node/n1"),
        ("--drain node/n2", "no node matches \"node/n2\""),
        ("--lose a:b", "is not the key of a label"),
        ("--lose-each zone", "no node has the label zone"),
        ("--lose-each zone=a", "is not the key of a label"),
        ("--scale deployment/web=3", "there is no deployment/web in the namespace default"),
        ("--scale deployment/web", "write it as KIND/NAME=REPLICAS"),
        ("--scale deployment/web=-1", "the replicas are max, or a number up to 150000"),
        ("--scale ds/agent=2", "has no replicas to scale"),
    ] {
        assert_says(&cluster.ctl(&format!("simulate {arguments}")).failure(), &[error]);
    }
    let sizeless = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "new"}});
    let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}});
    for (object, error) in [(sizeless, "must say what the node offers"), (config, "the input has no group, rule")] {
        assert_says(&cluster.ctl_with("simulate -f -", &object).failure(), &[error]);
    }
    let stranger = cluster.as_user("nobody", &[]).valetctl(&["simulate", "--lose", "node/n1"]);
    assert_says(&stranger.failure(), &["you lack the right"]);
}

#[test]
fn a_drain_is_blocked_and_dips_just_where_it_was_foretold_to() {
    let cluster = empty_cluster();
    cluster.create(node("old"));
    let scratch = json!({"volumes": [{"name": "scratch", "emptyDir": {}}]});
    let (guarded, single) =
        (pod("guarded").workload("Deployment", 1), pod("single").spec(scratch).workload("Deployment", 1));
    run(&cluster, [guarded, single, pod("db").workload("StatefulSet", 1)]);
    cluster.create_all([node("new").json(), budget("guarded", 1)]);
    cluster.eventually("the budget has counted", || {
        cluster.get("PodDisruptionBudget", "default/guarded")["status"]["currentHealthy"] == 1
    });

    let (scenarios, code) = simulate(&cluster, "--drain node/old", &[]);
    let expected =
        ["Critical BlocksDrain guarded", "Warning Dips single", "Warning Dips db", "Info LocalStorage single"];
    assert_eq!(
        (findings(&scenarios), &scenarios[0]["survives"], code),
        (expected.map(String::from).into(), &json!(true), 1)
    );
    let asked = cluster.kubectl(&["drain", "old", "--delete-emptydir-data", "--dry-run=server", "--timeout=1s"]);
    assert_says(&asked.failure(), &["would violate the pod's disruption budget"]);

    cluster.create(policy("drains", json!({"action": "Evict", "moveFor": ["Drains"]})));
    cluster.eventually("the policy is in force", || cluster.get("PodEvictionPolicy", "drains")["status"].is_object());
    cluster.sync_webhook();
    let (scenarios, code) = simulate(&cluster, "--drain node/old", &[]);
    assert_eq!(
        (findings(&scenarios), code),
        (["Warning Dips db", "Info LocalStorage single"].map(String::from).into(), 0)
    );
    let observer = Observer::start(&cluster, None);
    cluster.kubectl(&["drain", "old", "--delete-emptydir-data", "--timeout=2m"]).success();
    wait_at_rest(&cluster, "all run again", |missing| missing == 0);
    observer.assert_never_short(&["default/guarded", "default/single"]);
    assert_eq!(observer.fewest_ready("default/db"), 0);
    cluster.delete("PodDisruptionBudget", "default/guarded");
}

#[test]
fn a_budget_that_waits_for_replacements_without_a_node_blocks_a_drain() {
    let cluster = empty_cluster();
    cluster.create(node("old"));
    run(&cluster, [pod("large").request("cpu", "2").workload("Deployment", 4)]);
    cluster.create_all([node("small").allocatable("cpu", "4").json(), budget("large", 3)]);
    cluster.eventually("the budget has counted", || {
        cluster.get("PodDisruptionBudget", "default/large")["status"]["disruptionsAllowed"] == 1
    });
    let said = cluster.ctl("simulate --drain node/old").stdout;
    assert_says(&said, &["2 pods would stay Pending", "large would wait for replacements that have no node"]);
    cluster.delete("PodDisruptionBudget", "default/large");
}

#[test]
fn a_spread_that_counts_failed_nodes_is_named_and_the_scheduler_bears_it_out() {
    let cluster = empty_cluster();
    cluster.create_all(["a", "b"].map(|zone| node(zone).zone(zone)));
    let spread = |name, taints| {
        let own = json!({"matchLabels": {"workload-name": name}});
        let constraint = json!({"labelSelector": own, "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": taints});
        pod(name).spec(json!({"topologySpreadConstraints": [constraint]})).workload("Deployment", 2)
    };
    run(&cluster, [spread("held", "Ignore"), spread("free", "Honor")]);
    let (scenarios, code) = simulate(&cluster, "--lose node/b", &[]);
    assert_eq!((findings(&scenarios), code), (vec!["Warning WaitsForLostNodes held".into()], 0));

    cluster.patch(
        "Node",
        "b",
        json!({"spec": {"taints": [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}]}}),
    );
    for pod in cluster.list("Pod").iter().filter(|pod| pod["spec"]["nodeName"] == "b") {
        cluster.delete("Pod", &format!("default/{}", name_of(pod)));
    }
    wait_at_rest(&cluster, "one waits", |missing| missing == 1);
    lose(&cluster, "kubernetes.io/hostname=b");
    wait_at_rest(&cluster, "none waits", |missing| missing == 0);
}

#[test]
fn pods_that_nothing_would_replace_are_lost_and_another_schedulers_are_unknown() {
    let cluster = empty_cluster();
    cluster.create(node("old"));
    let job = with(pod("job").workload("Job", 1), json!({"spec": {"backoffLimit": 0}}));
    let pinned = pod("pinned").on_node("old").workload("Deployment", 1);
    let foreign = pod("foreign").spec(json!({"schedulerName": "other"})).workload("Deployment", 1);
    cluster.create_all([pod("bare").json(), job, pinned, foreign, pod("refused").workload("Deployment", 1)]);
    cluster.bind(&cluster.pods_of("foreign", 1)[0], "old");
    cluster.eventually("all run", || cluster.list("Pod").iter().filter(|pod| is_ready(pod)).count() == 5);
    cluster.create(node("new"));
    let by_namespace = json!({"pools": [{"group": "work", "assignmentFromNamespaceLabel": "team"}]});
    let rule = cluster_rule(
        "teams",
        json!({"enforced": true, "targetLabels": {"workload-name": "refused"}, "scheduling": by_namespace}),
    );
    let (scenarios, code) = simulate(&cluster, "--lose node/old", &[rule]);
    let counts = ["pending", "lost", "unknown"].map(|field| scenarios[0][field].as_u64().unwrap());
    assert_eq!((counts, code), ([0, 4, 1], 1));
    let causes = scenarios[0]["workloads"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{}: {}", text(&it["name"]), text(&it["cause"])));
    assert_says(
        &Vec::from_iter(causes).join("\n"),
        &[
            "bare: nothing would recreate",
            "job: the Job would count",
            "pinned: its template names its node",
            "refused: a new pod would be refused: cpar/teams needs the label team",
            "foreign: valet cannot tell whether a pod would fit: it is for the scheduler other",
        ],
    );
}

#[test]
fn bare_pods_that_are_alike_are_each_a_workload_of_their_own() {
    let cluster = empty_cluster();
    cluster.create(node("small"));
    let [a, b] = ["a", "b"].map(|name| pod(name).request("cpu", "1000").json());
    let (scenarios, _) = simulate(&cluster, "", &[a, b]);
    let rows =
        scenarios[0]["workloads"].as_array().unwrap().iter().map(|it| (text(&it["name"]), it["replicas"].as_u64()));
    assert_eq!(Vec::from_iter(rows), [("a", Some(1)), ("b", Some(1))]);
}
