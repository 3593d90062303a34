//! `make demo`: valet at work on a real control plane. With `--stay`, it runs until Ctrl-C. With `--empty`, it does
//! that with nothing but nodes on it.

use anyhow::{Context, Result, ensure};
use valet_tests::{Cluster, Options, demo_nodes, is_ready, pod, tool};

const EXAMPLE: &str = "examples/quickstart.yaml";
const POLICY: &str = "examples/follow-the-rules.yaml";
const WEB_PODS: u32 = 3;
const JOB_PODS: u32 = 2;

fn main() -> Result<()> {
    println!("Starting etcd, the API server, the scheduler, the controller manager and valet...");
    let cluster = Options::new().kubelets().start();
    cluster.create_all(demo_nodes());
    if std::env::args().any(|arg| arg == "--empty") {
        return stay(&cluster);
    }

    show(&cluster, &["apply", "-f", EXAMPLE]);
    show(&cluster, &["wait", "--for=condition=Ready", "nag", "--all", "--timeout=2m"]);
    cluster.sync_webhook();
    show(&cluster, &["get", "nag"]);
    show_valetctl(&cluster, &["group", "report", "nodes"]);

    println!("\nCreating the Deployment web and the Job report, with no word on where they should run...");
    cluster.create(pod("web").label("app", "web").workload("Deployment", WEB_PODS));
    cluster.create(pod("report").label("workload", "job").workload("Job", JOB_PODS));
    let wait_ready = || {
        cluster.eventually("every pod is Ready", || {
            let pods = cluster.list_in("Pod", "default");
            pods.len() == (WEB_PODS + JOB_PODS) as usize && pods.iter().all(is_ready)
        });
    };
    wait_ready();
    let columns =
        r"custom-columns=POD:.metadata.name,NODE:.spec.nodeName,RULES:.metadata.annotations.kube-valet\.io/rules";
    show(&cluster, &["get", "pods", "-o", columns]);

    let pods = cluster.list_labelled("Pod", "workload=job");
    let name = pods.first().and_then(|pod| pod["metadata"]["name"].as_str()).context("the Job made no pod")?;
    show(&cluster, &["describe", "pod", name]);

    println!("\nNow a rule changes: web is to keep off the zone b. An eviction policy has the running pods follow.");
    let off_b =
        r#"{"spec":{"scheduling":{"nodeAntiAffinity":[{"key":"topology.kubernetes.io/zone","values":["b"]}]}}}"#;
    show(&cluster, &["patch", "cpar/web", "--type=merge", "-p", off_b]);
    show_valetctl(&cluster, &["drift"]);
    show(&cluster, &["apply", "-f", POLICY]);
    show(&cluster, &["wait", "--for=condition=Ready", "pep/all", "--timeout=2m"]);
    wait_ready();
    show(&cluster, &["get", "pep"]);
    show(&cluster, &["get", "pods", "-o", columns]);
    show(&cluster, &["get", "events", "--field-selector=reason=MovedByPlacement,involvedObject.kind=Deployment"]);
    ensure!(cluster.get("PodEvictionPolicy", "all")["status"]["moved"].as_u64() > Some(0), "no pod had to move");
    show_drain(&cluster)?;
    println!("\nNo container runs here: a stand-in for the kubelets reports the pods as Ready.");

    if std::env::args().any(|arg| arg == "--stay") {
        println!("\nAdding a split, a Pending pod and a move that takes its time...");
        cluster.liven_up();
        let (_ui, url) = cluster.start_ui();
        println!("\nThe page:\n\n  {url}");
        stay(&cluster)?;
    }
    Ok(())
}

fn stay(cluster: &Cluster) -> Result<()> {
    let (kubectl, valetctl) = (tool("kubectl"), valet_tests::binary("valetctl"));
    let path = std::env::join_paths([kubectl.parent(), valetctl.parent()].into_iter().flatten())?;
    println!("\nIn another terminal:\n");
    println!("  export KUBECONFIG={}", cluster.kubeconfig().display());
    println!("  export PATH=\"{}:$PATH\"", path.display());
    println!("\nThe logs are beside the kubeconfig. Ctrl-C stops the cluster and removes its files.");
    loop {
        std::thread::park();
    }
}

fn show_drain(cluster: &Cluster) -> Result<()> {
    println!("\nLast, a node is drained under the only pod of the Deployment login. Its replacement starts first.");
    let mut login = pod("login").workload("Deployment", 1);
    login["spec"]["minReadySeconds"] = 2.into();
    cluster.create(login);
    cluster.kubectl(&["rollout", "status", "deployment/login", "--timeout=2m"]).success();
    let pods = cluster.list_labelled("Pod", "workload-name=login");
    let node = pods.first().and_then(|pod| pod["spec"]["nodeName"].as_str()).context("login has no pod")?;

    let drain = ["drain", node, "--pod-selector=workload-name=login", "--timeout=2m"];
    println!("\n$ kubectl {}", drain.join(" "));
    let printed = cluster.shell(cluster.dir(), &format!("kubectl {} 2>&1", drain.join(" "))).success();
    print!("{printed}");
    ensure!(printed.contains("replacement first"), "the eviction was not held");
    show(cluster, &["get", "events", "--field-selector=involvedObject.name=login,reason=MovedByPlacement"]);
    show(cluster, &["uncordon", node]);
    Ok(())
}

fn show(cluster: &Cluster, args: &[&str]) {
    println!("\n$ kubectl {}", args.join(" "));
    print!("{}", cluster.kubectl(args).success());
}

fn show_valetctl(cluster: &Cluster, args: &[&str]) {
    println!("\n$ valetctl {}", args.join(" "));
    let output = cluster.valetctl(args);
    assert!(output.code < 2, "{}", output.stderr);
    print!("{}", output.stdout);
}
