//! etcd, the API server, and on request the scheduler and the controller manager.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Api, Authority, Options, Program, Sandbox, merge, pki, run, tool};

/// Those that tests rely on: each further one costs time at every start. The node lifecycle
/// controller must stay out, or it would taint the nodes, which have no kubelet.
const CONTROLLERS: &str = "deployment,replicaset,replicationcontroller,statefulset,daemonset,job,cronjob,namespace,\
    garbagecollector,serviceaccount,clusterrole-aggregation,disruption,resourcequota,resource-claim-controller";

pub(crate) struct ControlPlane {
    pub admin: Api,
    pub authority: Authority,
    pub api_server: Program,
    etcd: Program,
    etcd_port: u16,
    /// Held so that they keep running.
    others: Vec<Program>,
}

impl ControlPlane {
    pub fn start(sandbox: &Arc<Sandbox>, options: &Options) -> Self {
        let [client, peer, port] = [(); 3].map(|()| sandbox.port());
        let etcd = format!(
            "--data-dir=etcd --unsafe-no-fsync --logger=zap --log-level=warn
             --heartbeat-interval=50 --election-timeout=250 --quota-backend-bytes=8589934592
             --listen-client-urls=http://127.0.0.1:{client} --advertise-client-urls=http://127.0.0.1:{client}
             --listen-peer-urls=http://127.0.0.1:{peer}"
        );
        let etcd = launch(sandbox, "etcd", &etcd, &[]);

        let authority = Authority::generate();
        let ca_file = sandbox.write("ca.crt", authority.pem());
        for name in ["api-server", "webhook"] {
            let identity = authority.issue(&["127.0.0.1", "localhost"]);
            sandbox.write(&format!("{name}.crt"), identity.cert);
            sandbox.write(&format!("{name}.key"), identity.key);
        }
        let signer = pki::new_key();
        sandbox.write("accounts.key", signer.serialize_pem());
        sandbox.write("accounts.pub", signer.public_key_pem());
        let token = format!("{:032x}", rand::random::<u128>());
        sandbox.write("tokens.csv", format!("{token},admin,admin,system:masters\n"));

        // The API server waits a whole second before it tries etcd again.
        etcd.wait_until("listens", || std::net::TcpStream::connect(("127.0.0.1", client)));
        let flags = format!(
            "--etcd-servers=http://127.0.0.1:{client} --secure-port={port} --bind-address=127.0.0.1
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
             --tls-cert-file=api-server.crt --tls-private-key-file=api-server.key
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
             --service-account-issuer=https://kubernetes.default.svc --token-auth-file=tokens.csv
             --authorization-mode=RBAC --service-cluster-ip-range=127.1.0.0/16
             --disable-admission-plugins=ServiceAccount,TaintNodesByCondition
             --enable-priority-and-fairness=false"
        );
        let api_server = launch(sandbox, "kube-apiserver", &flags, &options.api_server_args);
        let url = format!("https://127.0.0.1:{port}");
        let admin = Api::with_token(&sandbox.dir().join("kubeconfig"), &url, &ca_file, &token);
        let mut plane = Self { admin, authority, api_server, etcd, etcd_port: client, others: Vec::new() };
        plane.wait_api_server();

        plane.others.extend(options.scheduler.clone().map(|config| start_scheduler(sandbox, config)));
        if options.controller_manager {
            // valet tells a DaemonSet's pods by their creator, hence the service accounts.
            let flags = format!(
                "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false --controllers={CONTROLLERS}
                 --use-service-account-credentials --kube-api-qps=500 --kube-api-burst=500"
            );
            plane.others.push(launch(sandbox, "kube-controller-manager", &flags, &[]));
        }
        plane
    }

    /// Stops etcd, replaces the folder `to` with a copy of `from`, and starts etcd again. Its own folder is `etcd`.
    pub fn copy_etcd_data(&self, from: &Path, to: &Path) {
        self.etcd.stop();
        if to.exists() {
            std::fs::remove_dir_all(to).unwrap();
        }
        run(Command::new("cp").arg("-R").args([from, to]), "").success();
        self.etcd.start_again();
        self.etcd.wait_until("listens", || std::net::TcpStream::connect(("127.0.0.1", self.etcd_port)));
    }

    pub fn wait_api_server(&self) {
        self.api_server.wait_until("is ready", || {
            self.admin.request("GET", "/readyz", &Value::Null)?;
            self.admin.try_get("Namespace", "default")
        });
    }

    pub fn wait_ready(&self, options: &Options) {
        if let Some(manager) = self.others.last().filter(|_| options.controller_manager) {
            manager.wait_until("has filled in the edit role", || {
                self.admin.get("ClusterRole", "edit")["rules"].to_string().contains("\"daemonsets\"")
            });
        }
    }
}

/// With these further fields of a KubeSchedulerConfiguration.
pub(crate) fn start_scheduler(sandbox: &Arc<Sandbox>, extra: Value) -> Program {
    let mut config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": false},
        "clientConnection": {"kubeconfig": sandbox.dir().join("kubeconfig"), "qps": 2000, "burst": 2000},
    });
    merge(&mut config, extra);
    sandbox.write("scheduler.json", config.to_string());
    launch(sandbox, "kube-scheduler", "--config=scheduler.json --secure-port=0", &[])
}

fn launch(sandbox: &Arc<Sandbox>, name: &str, flags: &str, extra: &[String]) -> Program {
    let mut command = Command::new(tool(name));
    command.current_dir(sandbox.dir()).args(flags.split_whitespace()).args(extra);
    // Much of a start is garbage collection. The limit keeps a large cluster within bounds.
    command.env("GOGC", "400").env("GOMEMLIMIT", "8GiB");
    if cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    Program::from_command(sandbox, name, command, None, None)
}
