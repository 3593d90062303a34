use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use valet_tests::{Sandbox, eventually};

/// How many processes run in this folder, or name it in their arguments.
fn processes_in(dir: &Path) -> usize {
    let dir = dir.to_str().unwrap();
    let uses_dir = |process: &PathBuf| {
        std::fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.to_string_lossy().starts_with(dir))
            || std::fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.contains(dir))
    };
    std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()).filter(uses_dir).count()
}

/// Starts a command as a terminal would, and reads up to the line with `marker`. Returns what came
/// before the marker, and the path after it.
fn start(command: &mut Command, marker: &str) -> (Child, String, PathBuf) {
    let mut child = command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = String::new();
    let mut reader = BufReader::new(child.stdout.as_mut().unwrap());
    while !output.contains(marker) {
        assert_ne!(reader.read_line(&mut output).unwrap(), 0, "no {marker} in {output}");
    }
    let (before, path) = output.split_once(marker).unwrap();
    (child, before.to_owned(), path.trim().into())
}

fn end_and_expect_nothing_left(mut child: Child, signal: Option<Signal>, dir: &Path) {
    if let Some(signal) = signal {
        killpg(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
    }
    assert!(!child.wait().unwrap().success());
    eventually("the processes and the folder are gone", || processes_in(dir) == 0 && !dir.exists());
}

#[test]
fn a_sandbox_that_is_never_dropped_goes_with_its_process() {
    if std::env::var_os("HOLD_SANDBOX").is_some() {
        let sandbox = Box::leak(Box::new(Sandbox::new()));
        Box::leak(Box::new(sandbox.spawn("sleep", Command::new("sleep").arg("600").current_dir(sandbox.dir()))));
        println!("sandbox: {}", sandbox.dir().display());
        std::io::stdin().lines().next();
        panic!("a test fails");
    }
    for signal in [None, Some(Signal::SIGTERM), Some(Signal::SIGKILL)] {
        let mut this_test = Command::new(std::env::current_exe().unwrap());
        this_test.args([std::thread::current().name().unwrap(), "--nocapture"]).env("HOLD_SANDBOX", "1");
        let (child, _, dir) = start(this_test.stderr(Stdio::null()), "sandbox: ");
        eventually("the program and its janitor run", || processes_in(&dir) == 2);
        end_and_expect_nothing_left(child, signal, &dir);
    }
}

#[test]
fn the_demo_shows_a_placed_pod_and_leaves_nothing_after_ctrl_c() {
    // A shell that runs the tests in the background has them ignore SIGINT.
    let mut demo = Command::new("env");
    demo.args(["--default-signal=INT", env!("CARGO_BIN_EXE_demo"), "--stay"]);
    let (child, shown, kubeconfig) = start(&mut demo, "KUBECONFIG=");
    let described = shown.split_once("kubectl describe pod").unwrap().1;
    for expected in ["kube-valet.io/rules: cpar/", "requires: nag.assignments.kube-valet.io/", " node-"] {
        assert!(described.contains(expected), "no {expected} in {shown}");
    }
    let dir = kubeconfig.parent().unwrap();
    assert!(processes_in(dir) >= 6);
    end_and_expect_nothing_left(child, Some(Signal::SIGINT), dir);
}
