//! A control plane with valet on it.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::control_plane::{self, ControlPlane};
use crate::options::owned;
use crate::service::{self, Replicas};
use crate::{
    Api, Authority, Kubelets, NAMESPACE, Options, Outcome, Output, Program, Sandbox, binary, chart, cluster_rule, pod,
    run, tool, valetctl, wait,
};

/// Dereferences to the administrator's [`Api`].
pub struct Cluster {
    options: Options,
    plane: ControlPlane,
    /// Where the API server calls the webhook.
    webhook_port: u16,
    webhooks: Replicas,
    controllers: Mutex<Vec<Program>>,
    kubelets: Option<Kubelets>,
    service: Option<tokio::task::AbortHandle>,
    sandbox: Arc<Sandbox>,
}

impl Options {
    pub fn start(self) -> Cluster {
        Cluster::start(self)
    }
}

impl Cluster {
    fn start(options: Options) -> Self {
        let sandbox = Sandbox::new();
        let plane = ControlPlane::start(&sandbox, &options);
        let webhook_port = sandbox.port();
        let webhooks = Replicas::default();
        let service = (options.service || options.webhooks > 1).then(|| service::start(webhook_port, webhooks.clone()));
        let kubelets = options.kubelets.then(|| Kubelets::start(&plane.admin));
        let cluster =
            Self { options, plane, webhook_port, webhooks, controllers: Mutex::default(), kubelets, service, sandbox };
        let options = &cluster.options;

        let ca = options.cert_files.then(|| cluster.authority().pem());
        chart::install(&cluster, options, &cluster.webhook_url(), ca.as_deref());
        let webhooks = (0..options.webhooks).map(|_| cluster.spawn_webhook(&[]));
        let controllers = (0..options.controllers).map(|_| cluster.spawn_controller(&[]));
        for program in webhooks.chain(controllers).collect::<Vec<_>>() {
            program.wait_ready();
        }
        if options.webhooks > 0 {
            cluster.wait_webhook_reachable();
        }
        cluster.plane.wait_ready(options);
        cluster
    }

    /// Polls until `check` gives `true`, `Some` or `Ok`. Fails with the programs' logs.
    #[track_caller]
    pub fn eventually<O: Outcome>(&self, what: &str, check: impl FnMut() -> O) -> O::Value {
        wait::until(what, check, || self.sandbox.log_tails())
    }

    /// Waits for the scheduler to bind the pod `namespace/name`, and returns its node.
    #[track_caller]
    pub fn wait_bound(&self, pod: &str) -> String {
        self.eventually(&format!("{pod} is bound"), || {
            let pod = self.get("Pod", pod);
            let node = pod["spec"]["nodeName"].as_str().map(str::to_owned);
            node.ok_or_else(|| pod["status"].to_string())
        })
    }

    /// Waits until the API server's calls to the webhook succeed.
    pub fn wait_webhook_reachable(&self) {
        let rule = cluster_rule("probe", json!({"scheduling": {"nodeSelector": {"a": "b"}}}));
        for probe in [pod("probe").into(), rule] {
            self.eventually("the API server reaches the webhook", || match self.dry_run(probe.clone()) {
                Err(failure) if !(400..500).contains(&failure.code) => Err(failure),
                _ => Ok(()),
            });
        }
    }

    /// The first replica of the webhook.
    pub fn webhook(&self) -> Program {
        self.webhooks().first().expect("no webhook was started").clone()
    }

    /// The first replica of the controller.
    pub fn controller(&self) -> Program {
        self.controllers().first().expect("no controller was started").clone()
    }

    /// Every replica started so far, running or not.
    pub fn webhooks(&self) -> Vec<Program> {
        self.webhooks.lock().unwrap().clone()
    }

    /// Every replica started so far, running or not.
    pub fn controllers(&self) -> Vec<Program> {
        self.controllers.lock().unwrap().clone()
    }

    /// Starts one more replica, without waiting for it: see [`Program::wait_ready`].
    pub fn spawn_webhook(&self, extra: &[&str]) -> Program {
        self.spawn_webhook_from(binary("valet-webhook"), extra)
    }

    /// The same from another build.
    pub fn spawn_webhook_from(&self, program: PathBuf, extra: &[&str]) -> Program {
        let mut replicas = self.webhooks.lock().unwrap();
        let direct = replicas.is_empty() && self.service.is_none();
        let port = if direct { self.webhook_port } else { self.sandbox.port() };
        let mut args = vec![format!("--listen=127.0.0.1:{port}")];
        if self.options.cert_files {
            let (cert, key) = self.cert_files();
            args.push(format!("--cert={}", cert.display()));
            args.push(format!("--key={}", key.display()));
        } else {
            args.extend(owned(&["--cert-secret=valet-webhook-tls", "--cert-name=127.0.0.1", "--webhook-config=valet"]));
        }
        args.extend([self.options.webhook_args.clone(), owned(extra)].concat());
        let program = self.spawn_server("valet-webhook", program, replicas.len(), args, Some(port));
        replicas.push(program.clone());
        program
    }

    /// Starts one more replica, without waiting for it: see [`Program::wait_ready`].
    pub fn spawn_controller(&self, extra: &[&str]) -> Program {
        let mut replicas = self.controllers.lock().unwrap();
        let args = [self.options.controller_args.clone(), owned(extra)].concat();
        let program = self.spawn_server("valet-controller", binary("valet-controller"), replicas.len(), args, None);
        replicas.push(program.clone());
        program
    }

    /// For a cluster that was started without one, so that it sees all that has been created so far before its first pod.
    pub fn start_scheduler(&self, config: Value) -> Program {
        control_plane::start_scheduler(&self.sandbox, config)
    }

    /// Starts `valet-web`, whose role needs the chart's `web.enabled`.
    pub fn spawn_web(&self) -> Program {
        let port = self.sandbox.port();
        self.spawn_server(
            "valet-web",
            binary("valet-web"),
            port.into(),
            vec![format!("--listen=127.0.0.1:{port}")],
            Some(port),
        )
    }

    /// The same, and waits until it is ready.
    pub fn start_web(&self) -> Program {
        let web = self.spawn_web();
        web.wait_ready();
        web
    }

    /// Starts `valetctl ui` as the administrator, and returns it with the address that it prints.
    pub fn start_ui(&self) -> (Program, String) {
        let port = self.sandbox.port();
        let args = vec![
            "ui".into(),
            format!("--listen=127.0.0.1:{port}"),
            format!("--kubeconfig={}", self.kubeconfig().display()),
        ];
        let ui =
            Program::start(&self.sandbox, &format!("valetctl-ui-{port}"), binary("valetctl"), args, None, Some(port));
        let url = ui.wait_until("prints its address", || ui.log().split_once('\n').map(|(url, _)| url.to_owned()));
        (ui, url)
    }

    fn spawn_server(
        &self,
        name: &str,
        program: PathBuf,
        index: usize,
        mut args: Vec<String>,
        port: Option<u16>,
    ) -> Program {
        let admin = self.sandbox.port();
        // A test may bring a kubeconfig of its own, to put a proxy in between.
        if !args.iter().any(|arg| arg.starts_with("--kubeconfig")) {
            let account = self.as_service_account(NAMESPACE, name);
            args.push(format!("--kubeconfig={}", account.kubeconfig().display()));
        }
        args.push(format!("--namespace={NAMESPACE}"));
        args.push(format!("--admin-listen=127.0.0.1:{admin}"));
        let log = format!("{name}-{index}");
        Program::start(&self.sandbox, &log, program, args, Some(admin), port)
    }

    /// What the webhook configurations point at, without a path.
    pub fn webhook_url(&self) -> String {
        format!("https://127.0.0.1:{}", self.webhook_port)
    }

    /// A certificate and key for 127.0.0.1, from [`Self::authority`].
    pub fn cert_files(&self) -> (PathBuf, PathBuf) {
        (self.dir().join("webhook.crt"), self.dir().join("webhook.key"))
    }

    /// Signs the API server's certificate, and [`Self::cert_files`].
    pub fn authority(&self) -> &Authority {
        &self.plane.authority
    }

    pub fn kubelets(&self) -> &Kubelets {
        self.kubelets.as_ref().expect("no kubelets were started")
    }

    pub fn api_server(&self) -> &Program {
        &self.plane.api_server
    }

    /// Starts the API server after a test has killed it, and waits for it.
    pub fn start_api_server(&self) {
        self.api_server().start_again();
        self.plane.wait_api_server();
    }

    /// Copies etcd's data, for [`Self::restore_etcd`]. The API server must be down.
    pub fn back_up_etcd(&self) {
        self.plane.copy_etcd_data(&self.dir().join("etcd"), &self.dir().join("etcd-backup"));
    }

    /// Takes etcd back to the backup, its revision included. The API server must be down.
    pub fn restore_etcd(&self) {
        self.plane.copy_etcd_data(&self.dir().join("etcd-backup"), &self.dir().join("etcd"));
    }

    /// For further programs, ports and files that should go with the cluster.
    pub fn sandbox(&self) -> &Arc<Sandbox> {
        &self.sandbox
    }

    /// A scratch folder that goes with the cluster.
    pub fn dir(&self) -> &Path {
        self.sandbox.dir()
    }
}

/// The command-line tools, as the user of an [`Api`].
impl Api {
    pub fn kubectl(&self, args: &[&str]) -> Output {
        self.kubectl_with_input(args, "")
    }

    pub fn kubectl_with_input(&self, args: &[&str], input: &str) -> Output {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl.env("KUBECONFIG", self.kubeconfig());
        kubectl.env("KUBECACHEDIR", self.kubeconfig().with_file_name("kubectl-cache"));
        run(kubectl.args(args), input)
    }

    pub fn valetctl(&self, args: &[&str]) -> Output {
        self.valetctl_with_input(args, "")
    }

    pub fn valetctl_with_input(&self, args: &[&str], input: &str) -> Output {
        run(valetctl().env("KUBECONFIG", self.kubeconfig()).args(args), input)
    }

    /// Runs bash with valetctl, kubectl and helm. Standard error comes in `stdout`, as a terminal would show it.
    pub fn shell(&self, folder: &Path, script: &str) -> Output {
        let programs =
            [binary("valetctl"), tool("kubectl"), tool("helm")].map(|path| path.parent().unwrap().to_owned());
        let inherited = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths(programs.into_iter().chain(std::env::split_paths(&inherited))).unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", &format!("exec 2>&1\n{script}")]).current_dir(folder);
        run(bash.env("PATH", path).env("HOME", folder).env("KUBECONFIG", self.kubeconfig()), "")
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.plane.admin
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.sandbox.log_tails());
        }
        if let Some(service) = &self.service {
            service.abort();
        }
    }
}
