//! `make demo`: valet at work on a real control plane. With `--stay`, it runs until Ctrl-C.

use anyhow::{Context, Result};
use valet_tests::{Cluster, Options, demo_nodes, pod, tool};

const EXAMPLE: &str = "examples/quickstart.yaml";
const WEB_PODS: u32 = 3;
const JOB_PODS: u32 = 2;

fn main() -> Result<()> {
    println!("Starting etcd, the API server, the scheduler, the controller manager and valet...");
    let cluster = Options::new().scheduler().controller_manager().start();
    cluster.create_all(demo_nodes());

    show(&cluster, &["apply", "-f", EXAMPLE]);
    show(&cluster, &["wait", "--for=condition=Ready", "nag", "--all", "--timeout=2m"]);
    cluster.sync_webhook();
    show(&cluster, &["get", "nag"]);
    println!("\n$ valetctl group report nodes");
    print!("{}", cluster.valetctl(&["group", "report", "nodes"]).success());

    println!("\nCreating the Deployment web and the Job report, with no word on where they should run...");
    cluster.create(pod("web").label("app", "web").workload("Deployment", WEB_PODS));
    cluster.create(pod("report").label("workload", "job").workload("Job", JOB_PODS));
    cluster.eventually("every pod is bound", || {
        let pods = cluster.list_in("Pod", "default");
        pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count() == (WEB_PODS + JOB_PODS) as usize
    });
    let columns =
        r"custom-columns=POD:.metadata.name,NODE:.spec.nodeName,RULES:.metadata.annotations.kube-valet\.io/rules";
    show(&cluster, &["get", "pods", "-o", columns]);

    let pods = cluster.list_labelled("Pod", "workload=job");
    let name = pods.first().and_then(|pod| pod["metadata"]["name"].as_str()).context("the Job made no pod")?;
    show(&cluster, &["describe", "pod", name]);
    println!("\nThe nodes have no kubelet, so pods are bound to them but stay Pending.");

    if std::env::args().any(|arg| arg == "--stay") {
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
    Ok(())
}

fn show(cluster: &Cluster, args: &[&str]) {
    println!("\n$ kubectl {}", args.join(" "));
    print!("{}", cluster.kubectl(args).success());
}
