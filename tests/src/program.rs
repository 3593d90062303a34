//! A long-running process that a test can stop, kill and start again.

use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Endpoint, Outcome, Sandbox, wait};

/// Clones refer to the same process. Its arguments, ports and log last across restarts.
#[derive(Clone)]
pub struct Program(Arc<Inner>);

struct Inner {
    name: String,
    command: Mutex<Command>,
    child: Mutex<Child>,
    admin: Option<(u16, Endpoint)>,
    port: Option<u16>,
    sandbox: Arc<Sandbox>,
}

impl Program {
    /// `admin` is the plain HTTP port with `/readyz` and `/metrics`, and `port` the one that it serves.
    pub fn start(
        sandbox: &Arc<Sandbox>,
        name: &str,
        path: PathBuf,
        args: Vec<String>,
        admin: Option<u16>,
        port: Option<u16>,
    ) -> Self {
        let mut command = Command::new(path);
        command.args(args);
        Self::from_command(sandbox, name, command, admin, port)
    }

    pub(crate) fn from_command(
        sandbox: &Arc<Sandbox>,
        name: &str,
        mut command: Command,
        admin: Option<u16>,
        port: Option<u16>,
    ) -> Self {
        Self(Arc::new(Inner {
            name: name.to_owned(),
            child: Mutex::new(sandbox.spawn(name, &mut command)),
            command: Mutex::new(command),
            admin: admin.map(|port| (port, Endpoint::new(&format!("http://127.0.0.1:{port}")))),
            port,
            sandbox: sandbox.clone(),
        }))
    }

    pub fn pid(&self) -> u32 {
        self.0.child.lock().unwrap().id()
    }

    /// The most that was ever resident, its code included.
    pub fn peak_memory_mib(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).expect("a running program");
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse::<f64>().ok());
        peak.expect("a running program's VmHWM") / 1024.0
    }

    /// The CPU time of all its threads so far, in steps of 10 ms.
    pub fn cpu_time(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid())).expect("a running program");
        let fields = stat.rsplit_once(") ").expect("the program's name in brackets").1.split(' ');
        let ticks: u64 = fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().expect("utime and stime")).sum();
        Duration::from_millis(10 * ticks)
    }

    pub fn port(&self) -> u16 {
        self.0.port.expect("a program that serves HTTPS")
    }

    pub fn admin_port(&self) -> u16 {
        self.0.admin.as_ref().expect("a program with an admin port").0
    }

    /// A new client for the HTTPS port.
    pub fn https(&self) -> Endpoint {
        Endpoint::new(&format!("https://127.0.0.1:{}", self.port()))
    }

    /// A new client for the port of the page.
    pub fn http(&self) -> Endpoint {
        Endpoint::new(&format!("http://127.0.0.1:{}", self.port()))
    }

    pub fn admin(&self) -> &Endpoint {
        &self.0.admin.as_ref().expect("a program with an admin port").1
    }

    fn exit_status(&self) -> Option<ExitStatus> {
        self.0.child.lock().unwrap().try_wait().expect("a child to wait for")
    }

    pub fn is_running(&self) -> bool {
        self.exit_status().is_none()
    }

    pub fn is_ready(&self) -> bool {
        self.admin().get("/readyz").is_ok_and(|reply| reply.code == 200)
    }

    #[track_caller]
    pub fn wait_ready(&self) {
        self.wait_until("is ready", || self.is_ready());
    }

    /// Like `eventually`, but gives up at once if the program ends.
    #[track_caller]
    pub fn wait_until<O: Outcome>(&self, what: &str, mut check: impl FnMut() -> O) -> O::Value {
        let name = &self.0.name;
        let alive_and_check = || {
            if let Some(status) = self.exit_status() {
                panic!("{name} ended with {status}\n{}", self.log());
            }
            check()
        };
        wait::until(&format!("{name} {what}"), alive_and_check, || self.0.sandbox.log_tails())
    }

    /// Does nothing to a program that has ended, whose pid may be another's by now.
    pub fn signal(&self, signal: Signal) {
        let mut child = self.0.child.lock().unwrap();
        if matches!(child.try_wait(), Ok(None)) {
            kill(Pid::from_raw(child.id().cast_signed()), signal).expect("a signal to our child");
        }
    }

    /// Sends SIGTERM, without waiting.
    pub fn terminate(&self) {
        self.signal(Signal::SIGTERM);
    }

    #[track_caller]
    pub fn wait_exit(&self) -> ExitStatus {
        wait::until(&format!("{} ends", self.0.name), || self.exit_status(), || self.log())
    }

    /// Sends SIGTERM, and waits for the end.
    #[track_caller]
    pub fn stop(&self) -> ExitStatus {
        self.terminate();
        self.wait_exit()
    }

    /// `kill -9`, and waits for the end.
    pub fn kill(&self) {
        self.signal(Signal::SIGKILL);
        self.wait_exit();
    }

    /// Starts a program that has ended, without waiting for it to be ready.
    pub fn start_again(&self) {
        assert!(!self.is_running(), "{} is still running", self.0.name);
        let child = self.0.sandbox.spawn(&self.0.name, &mut self.0.command.lock().unwrap());
        *self.0.child.lock().unwrap() = child;
    }

    /// Stops it if it runs, starts it, and waits until it is ready.
    #[track_caller]
    pub fn restart(&self) {
        self.stop();
        self.start_again();
        self.wait_ready();
    }

    /// Standard output and standard error, of every run.
    pub fn log(&self) -> String {
        self.0.sandbox.log(&self.0.name)
    }

    #[track_caller]
    pub fn metrics(&self) -> String {
        self.admin().get("/metrics").expect("an answer from /metrics").body
    }

    /// The sum of the series of this name that have these labels, if there are any.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let value = |line: &str| {
            let (series, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
            let has = |(key, value): &(&str, &str)| {
                ['{', ','].iter().any(|before| series.contains(&format!("{before}{key}=\"{value}\"")))
            };
            let wanted = (series.is_empty() || series.starts_with('{')) && labels.iter().all(has);
            wanted.then(|| value.parse::<f64>().ok())?
        };
        self.metrics().lines().filter_map(value).reduce(|sum, value| sum + value)
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Ok(child) = self.child.get_mut() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
