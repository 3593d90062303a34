//! A folder, ports and processes that cannot outlive the test process.
//!
//! Destructors do not run for a static, nor after Ctrl-C or `kill -9`. So the clean-up belongs to a
//! small shell that waits on a pipe, which the kernel closes however this process ends.

use std::fs::{self, File};
use std::net::{TcpListener, UdpSocket};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

pub struct Sandbox {
    dir: PathBuf,
    /// Leads the process group that every program joins.
    anchor: Child,
    janitor: Child,
    reserved: Mutex<Vec<UdpSocket>>,
}

impl Sandbox {
    pub fn new() -> Arc<Self> {
        let dir = tempfile::Builder::new().prefix("valet-").tempdir();
        let dir = dir.expect("a temporary folder").keep();
        let anchor = on_hangup(":", &[]);
        let janitor = on_hangup(
            r#"kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#,
            &[&anchor.id().to_string(), &dir.to_string_lossy()],
        );
        Arc::new(Self { dir, anchor, janitor, reserved: Mutex::default() })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Writes a file in the folder, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.join(name);
        fs::write(&path, content).expect("a writable temporary folder");
        path
    }

    /// A TCP port that stays free while its program is down. It is below the range that the kernel
    /// hands out, and holding its UDP twin keeps other sandboxes off it.
    pub fn port(&self) -> u16 {
        loop {
            let address = ("127.0.0.1", rand::random_range(12_000..30_000));
            if let Ok(twin) = UdpSocket::bind(address)
                && TcpListener::bind(address).is_ok()
            {
                self.reserved.lock().unwrap().push(twin);
                return address.1;
            }
        }
    }

    /// Starts a process that ends with the sandbox, and appends its output to `NAME.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Child {
        let log = File::options().create(true).append(true).open(self.log_file(name));
        let log = log.expect("a writable log");
        crate::command::without_proxy(command)
            .process_group(self.anchor.id().cast_signed())
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("a second handle on the log"))
            .stderr(log)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"))
    }

    fn log_file(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}.log"))
    }

    pub fn log(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.log_file(name)).unwrap_or_default()).into_owned()
    }

    /// The end of every log, with more of valet's own.
    pub fn log_tails(&self) -> String {
        let files = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".log")?.to_owned())).collect();
        names.sort();
        let tail = |name: &String| {
            let log = self.log(name);
            let lines: Vec<_> = log.lines().collect();
            let keep = if name.starts_with("valet") { 40 } else { 6 };
            format!("--- {name}\n{}\n", lines[lines.len().saturating_sub(keep)..].join("\n"))
        };
        names.iter().map(tail).collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // `wait` closes the child's standard input first.
        let _ = self.janitor.wait();
        let _ = self.anchor.wait();
    }
}

/// A shell that runs `script` once its input closes. Its own process group shields it from Ctrl-C.
fn on_hangup(script: &str, args: &[&str]) -> Child {
    Command::new("sh")
        .args(["-c", &format!("read -r _; {script}"), "sh"])
        .args(args)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("a shell")
}
