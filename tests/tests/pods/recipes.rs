//! Each file of `examples/` does what its comment says.

use valet_tests::{namespace, pod};

use super::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";

fn on(node: &str) -> Value {
    json!({"nodeSelector": {"kubernetes.io/hostname": node}})
}

#[test]
fn the_quick_start_sends_jobs_to_their_pool_and_describe_shows_why() {
    let cluster = cluster();
    cluster
        .create_all([("w1", "a"), ("w2", "a"), ("w3", "b"), ("w4", "b")].map(|(name, zone)| worker(name).zone(zone)));
    cluster.apply_example("quickstart.yaml");
    cluster.create(pod("report").label("workload", "job").workload("Job", 3));
    cluster.create(pod("web").label("app", "web").workload("Deployment", 3));
    for (workload, pool) in [("report", "jobs"), ("web", "services")] {
        for node in cluster.nodes_of(workload, 3) {
            assert_eq!(cluster.pool_of(&node, "workloads"), pool);
        }
    }
    let described = cluster.kubectl(&["describe", "pod", "-l", "workload=job"]).success();
    for line in ["kube-valet.io/rules: cpar/jobs", "requires: nag.assignments.kube-valet.io/workloads in (jobs)"] {
        assert!(described.contains(line), "{described}");
    }
}

#[test]
fn tenants_get_their_own_nodes_and_others_the_rest() {
    let cluster = cluster();
    cluster.create_all(["t1", "t2", "t3", "t4"].map(worker));
    cluster.apply_example("tenants.yaml");
    for (name, tenant) in [("acme-shop", "acme"), ("globex-shop", "globex")] {
        cluster.create(namespace(name, &[("tenant", tenant)]));
        assert_eq!(cluster.pool_of(&cluster.place(pod("p").namespace(name)).unwrap(), "tenants"), tenant);
    }
    let open: Vec<_> =
        ["t1", "t2", "t3", "t4"].into_iter().filter_map(|node| cluster.place(pod(node).spec(on(node)))).collect();
    assert_eq!(open.iter().map(|node| cluster.pool_of(node, "tenants")).collect::<Vec<_>>(), ["shared"]);
}

#[test]
fn the_night_batch_fills_the_free_nodes_and_the_teams_keep_their_guarantee_and_grow_after_it() {
    let cluster = cluster();
    cluster.create_all((1..=6).map(|number| worker(&format!("e{number}"))));
    cluster.apply_example("elastic-teams.yaml");
    cluster.create_all(["web", "batch"].map(|team| namespace(&format!("team-{team}"), &[("team", team)])));
    let whole_node = |team: &str| pod(team).namespace(&format!("team-{team}")).request("cpu", "8");
    let wait_pools = |expected: &str| {
        cluster.eventually(expected, || cluster.get("NodeAssignmentGroup", "teams")["status"]["summary"] == expected);
    };

    cluster.create(whole_node("batch").workload("Job", 5));
    cluster.nodes_of("batch", 3);
    cluster.create(whole_node("web").workload("Deployment", 4));
    cluster.nodes_of("web", 2);
    wait_pools("web=2/2,data=1/1,batch=3/3");

    cluster.delete("Job", "team-batch/batch");
    cluster.eventually("the batch has ended", || {
        let pods = cluster.list_in("Pod", "team-batch");
        pods.iter().for_each(|pod| drop(cluster.try_delete("Pod", &id(pod))));
        pods.is_empty()
    });
    for node in cluster.nodes_of("web", 4) {
        assert_eq!(cluster.pool_of(&node, "teams"), "web");
    }
    wait_pools("web=4/4,data=1/1,batch=0/0");
}

#[test]
fn only_gpu_pods_get_an_autoscalers_gpu_nodes() {
    let cluster = cluster();
    let gpu = node("gpu").label("karpenter.sh/nodepool", "gpu").allocatable("nvidia.com/gpu", "4");
    cluster.create(gpu.taint("nvidia.com/gpu", "true", "NoSchedule"));
    cluster.create(node("cpu").label("karpenter.sh/nodepool", "general"));
    cluster.apply_example("gpu.yaml");
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    assert_eq!(cluster.place(pod("train").request("nvidia.com/gpu", "1")).as_deref(), Some("gpu"));
    assert_eq!(cluster.place(pod("web")).as_deref(), Some("cpu"));
    assert_eq!(cluster.place(pod("squatter").spec(on("gpu")).spec(tolerant.clone())), None);
    cluster.create(namespace("gpu-operator", &[]));
    cluster.create(pod("plugin").namespace("gpu-operator").spec(tolerant).workload("DaemonSet", 0));
    assert_eq!(cluster.nodes_of("plugin", 2), ["cpu", "gpu"]);
}

#[test]
fn spark_drivers_run_on_demand_and_executors_on_spot() {
    let cluster = cluster();
    cluster.create_all(["on-demand", "spot"].map(|kind| node(kind).label(CAPACITY_TYPE, kind)));
    cluster.apply_example("spark.yaml");
    for (role, node) in [("driver", "on-demand"), ("executor", "spot")] {
        cluster.create(pod(role).label("spark-role", role).workload("Job", 3));
        assert_eq!(cluster.nodes_of(role, 3), [node; 3]);
    }
}

#[test]
fn pods_keep_off_a_bad_zone_and_instance_type_even_if_they_ask_for_them() {
    let cluster = cluster();
    let small = node("small").zone("eu-west-1a").label("node.kubernetes.io/instance-type", "t3.micro");
    cluster.create_all([node("bad").zone("eu-west-1c"), small, node("good").zone("eu-west-1a")]);
    cluster.apply_example("keep-off.yaml");
    let either = requiring(json!([label_in(ZONE, "eu-west-1c"), label_in(ZONE, "eu-west-1a")]));
    cluster.create(pod("either").spec(either).workload("Deployment", 4));
    assert_eq!(cluster.nodes_of("either", 4), ["good"; 4]);
    assert_eq!(cluster.place(pod("insists").spec(on("bad"))), None);
}

#[test]
fn the_default_architecture_yields_to_a_pods_choice() {
    let cluster = cluster();
    cluster.create_all(["amd64", "arm64"].map(|arch| node(arch).label("kubernetes.io/arch", arch)));
    cluster.apply_example("default-architecture.yaml");
    cluster.create(pod("silent").workload("Deployment", 4));
    assert_eq!(cluster.nodes_of("silent", 4), ["amd64"; 4]);
    let chosen = requiring(json!([label_in("kubernetes.io/arch", "arm64")]));
    assert_eq!(cluster.place(pod("chosen").spec(chosen)).as_deref(), Some("arm64"));
}

#[test]
fn each_deployment_spreads_over_the_zones_against_its_own_preference() {
    let cluster = cluster();
    cluster.create_all(["a", "b", "c"].map(|zone| node(zone).zone(zone)));
    cluster.apply_example("spread-zones.yaml");
    let preferred = json!([{"weight": 100, "preference": label_in(ZONE, "a")}]);
    let affinity =
        json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}});
    cluster.create(pod("one").spec(affinity.clone()).workload("Deployment", 4));
    assert_eq!(cluster.nodes_of("one", 4), ["a", "a", "b", "c"]);
    // Were the first Deployment's pods counted, this one could not start in zone a.
    cluster.create(pod("two").spec(affinity).workload("Deployment", 1));
    assert_eq!(cluster.nodes_of("two", 1), ["a"]);
}

#[test]
fn a_zone_with_only_tainted_nodes_strands_no_pod() {
    let cluster = cluster();
    cluster.create_all([node("a").zone("a"), node("b").zone("b"), node("c").zone("c").taint("gpu", "", "NoSchedule")]);
    cluster.apply_example("spread-zones.yaml");
    cluster.create(pod("web").workload("Deployment", 6));
    assert_eq!(cluster.nodes_of("web", 6), ["a", "a", "a", "b", "b", "b"]);
}

#[test]
fn customers_images_run_in_the_sandbox_and_cannot_choose_another_runtime() {
    let cluster = cluster();
    cluster.create_all([node("plain"), node("sandboxed").label("example.com/gvisor", "true")]);
    cluster.apply_example("sandbox.yaml");
    let upload = |name| {
        pod(name).spec(json!({"initContainers": [{"name": "a", "image": "registry.example.com/customers/a/b:1"}]}))
    };
    cluster.create(upload("upload").workload("Deployment", 3));
    assert_eq!(cluster.nodes_of("upload", 3), ["sandboxed"; 3]);
    assert!(cluster.list("Pod").iter().all(|pod| pod["spec"]["runtimeClassName"] == "gvisor"));

    cluster.apply(json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "runc"}, "handler": "runc"}));
    cluster.eventually("a pod with another runtime is refused by valet", || {
        let refused = cluster.dry_run(upload("escape").spec(json!({"runtimeClassName": "runc"}))).unwrap_err();
        refused.message.contains("cpar/sandbox enforces the RuntimeClass gvisor")
    });
}

#[test]
fn the_batch_account_yields_its_place_to_an_ordinary_pod() {
    let cluster = cluster();
    cluster.create(node("only"));
    cluster.apply_example("batch-priority.yaml");
    let report = cluster.create(pod("report").request("cpu", "8").spec(json!({"serviceAccountName": "batch"})));
    assert_eq!(report["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"], "true");
    cluster.wait_bound("default/report");
    cluster.create(pod("web").request("cpu", "8"));
    cluster.eventually("the batch is preempted", || {
        condition(&cluster.get("Pod", "report"), "DisruptionTarget")["reason"] == "PreemptionByScheduler"
    });
}

#[test]
fn a_labelled_namespace_goes_to_another_scheduler() {
    let cluster = cluster();
    cluster.create(node("any"));
    cluster.apply_example("other-scheduler.yaml");
    cluster.create(namespace("batch", &[("scheduler", "yunikorn")]));
    assert!(cluster.place(pod("p").namespace("batch")).is_some());
    cluster.eventually("the other scheduler reports the binding", || {
        cluster.list_in("Event", "batch").iter().any(|event| event["reportingComponent"] == "yunikorn")
    });
    assert_eq!(cluster.create(pod("p"))["spec"]["schedulerName"], "default-scheduler");
}

#[test]
fn a_namespace_label_does_what_the_pod_node_selector_plugin_did() {
    let cluster = cluster();
    cluster.create_all(["prod", "test"].map(|env| node(env).label("env", env)));
    cluster.apply_example("pod-node-selector.yaml");
    cluster.create(namespace("live", &[("node-env", "prod")]));
    cluster.create(pod("app").namespace("live").workload("Deployment", 3));
    assert_eq!(cluster.nodes_of("app", 3), ["prod"; 3]);
    let refused =
        cluster.try_create(pod("p").namespace("live").spec(json!({"nodeSelector": {"env": "test"}}))).unwrap_err();
    assert!(
        refused.message.contains("cpar/pod-node-selector") && refused.message.contains("nodeSelector env"),
        "{refused}"
    );
}

#[test]
fn most_pods_run_on_spot_and_at_least_two_on_demand() {
    let cluster = cluster();
    cluster.create(node("on-demand").label(CAPACITY_TYPE, "on-demand"));
    cluster.create(node("spot").label(CAPACITY_TYPE, "spot").taint("spot", "true", "NoSchedule"));
    cluster.apply_example("spot-with-a-floor.yaml");
    for (name, on_demand, spot) in [("small", 2, 1), ("large", 3, 7)] {
        cluster.create(pod(name).label("spot", "allowed").workload("Deployment", (on_demand + spot) as u32));
        assert_eq!(
            cluster.nodes_of(name, on_demand + spot),
            [vec!["on-demand"; on_demand], vec!["spot"; spot]].concat()
        );
    }
}

#[test]
fn pods_take_reserved_nodes_then_spot_and_on_demand_only_when_spot_is_full() {
    let cluster = cluster();
    cluster.create_all(["reserved", "on-demand"].map(|kind| node(kind).label(CAPACITY_TYPE, kind)));
    cluster.create(node("spot").label(CAPACITY_TYPE, "spot").allocatable("pods", "2"));
    cluster.apply_example("ordered-fallback.yaml");
    cluster.create(pod("web").label("capacity", "cheapest").workload("Deployment", 7));
    let cheap = ["reserved", "reserved", "reserved", "reserved", "spot", "spot"];
    assert_eq!(cluster.nodes_of("web", 6), cheap);
    let impatient = json!({"spec": {"scheduling": {"split": {"fallbackSeconds": 1}}}});
    cluster.patch("ClusterPodAssignmentRule", "cheapest-first", impatient);
    assert_eq!(cluster.nodes_of("web", 7), [&["on-demand"], &cheap[..]].concat());
}
