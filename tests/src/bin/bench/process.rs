//! What Linux has counted for a process.

use std::fs;
use std::time::Duration;

use nix::time::ClockId;
use nix::unistd::Pid;
use valet_tests::Program;

/// Of all its threads, those that have ended included.
pub fn cpu(program: &Program) -> Duration {
    let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(program.pid() as i32));
    clock.and_then(ClockId::now).expect("a running program").into()
}

/// Resident now, in MiB, its code included.
pub fn memory(program: &Program) -> f64 {
    mebibytes(&format!("/proc/{}/status", program.pid()), "VmRSS")
}

pub fn hardware() -> String {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let model = field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned());
    format!("{cores} cores of {model}, {:.0} GiB", mebibytes("/proc/meminfo", "MemTotal") / 1024.0)
}

fn mebibytes(file: &str, name: &str) -> f64 {
    let size = field(file, name).and_then(|size| size.strip_suffix(" kB")?.parse::<f64>().ok());
    size.unwrap_or_else(|| panic!("{file} has no {name}")) / 1024.0
}

fn field(file: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()))
}
