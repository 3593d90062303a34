//! Helm, and the release's pods.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;
use valet_tests::{Api, NAMESPACE, eventually, run, tool};

use crate::load::{mutated, probe};

pub struct Release {
    api: Api,
    scratch: TempDir,
}

impl Release {
    /// Not by KUBECONFIG, which could be someone's real cluster.
    pub fn connect() -> Self {
        let kubeconfig = std::env::var_os("VALET_TEST_CLUSTER").expect("run this test with `make test-cluster`");
        Self { api: Api::from_kubeconfig(Path::new(&kubeconfig)), scratch: tempfile::tempdir().unwrap() }
    }

    fn command(&self, helm: &str, verb: &str) -> Command {
        let mut command = Command::new(tool(helm));
        command.env("KUBECONFIG", self.kubeconfig());
        command.args([verb, "valet", "--namespace", NAMESPACE, "--wait", "--timeout=3m"]);
        command
    }

    pub fn helm(&self, helm: &str, verb: &str, values: &Value) -> String {
        self.helm_chart(helm, verb, Path::new("charts/valet"), values)
    }

    pub fn helm_chart(&self, helm: &str, verb: &str, chart: &Path, values: &Value) -> String {
        run(self.command(helm, verb).arg(chart).arg("--values=-"), values.to_string()).success()
    }

    /// Ends the kubelet, which `scripts/cluster.sh` then starts again.
    pub fn restart_kubelet(&self) {
        let pid = || std::fs::read_to_string(self.kubeconfig().with_file_name("node.pid")).unwrap();
        let old = pid();
        kill(Pid::from_raw(old.trim().parse().unwrap()), Signal::SIGTERM).unwrap();
        eventually("another kubelet runs", || pid() != old);
    }

    pub fn uninstall(&self, helm: &str) {
        run(&mut self.command(helm, "uninstall"), "").success();
        eventually("valet's pods are gone", || self.list_in("Pod", NAMESPACE).is_empty());
    }

    /// A copy of the chart, with one file edited.
    pub fn chart_with(&self, file: &str, edit: impl FnOnce(String) -> String) -> PathBuf {
        let chart = self.scratch.path().join("valet");
        run(Command::new("cp").args(["-r", "charts/valet"]).arg(&chart), "").success();
        std::fs::write(chart.join(file), edit(std::fs::read_to_string(chart.join(file)).unwrap())).unwrap();
        chart
    }

    pub fn webhook_pods(&self) -> BTreeSet<String> {
        let pods = self.list_labelled("Pod", "app.kubernetes.io/component=webhook");
        pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Runs `change`, and waits until new pods are ready and the last old one has ended.
    pub fn replacing_webhook_pods(&self, change: impl FnOnce()) {
        let old = self.webhook_pods();
        assert_eq!(old.len(), 2);
        change();
        eventually("the old webhook pods are gone", || self.webhook_pods().is_disjoint(&old));
        eventually("two webhook pods are ready", || {
            self.get("Deployment", &format!("{NAMESPACE}/valet-webhook"))["status"]["readyReplicas"] == 2
        });
    }

    pub fn wait_mutating(&self) {
        eventually("pods are mutated", || self.dry_run(probe()).is_ok_and(|admitted| mutated(&admitted.object)));
    }
}

impl Deref for Release {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = ["logs", "-n", NAMESPACE, "--selector=app.kubernetes.io/name=valet", "--prefix", "--tail=30"];
            for args in [&logs[..], &["events", "-n", NAMESPACE]] {
                eprintln!("{}", self.kubectl(args).stdout);
            }
        }
    }
}
