//! Where programs and data are, and running a command to its end.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("a workspace")
}

/// A pinned tool, fetched on first use. `K8S` chooses the version of Kubernetes.
pub fn tool(name: &str) -> PathBuf {
    static FOUND: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut found = FOUND.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let fetch = || {
        let mut script = Command::new(repository().join("scripts/tools.sh"));
        let output = script.arg(name).stderr(Stdio::inherit()).output().expect("scripts/tools.sh");
        assert!(output.status.success(), "cannot fetch {name}");
        Path::new(String::from_utf8_lossy(&output.stdout).trim()).join(name)
    };
    found.entry(name.to_owned()).or_insert_with(fetch).clone()
}

/// The folder of the programs as they ship, if `VALET_PROGRAMS` names it.
pub fn shipped_programs() -> Option<PathBuf> {
    std::env::var_os("VALET_PROGRAMS").filter(|dir| !dir.is_empty()).map(|dir| repository().join(dir))
}

/// One of the workspace's programs: from [`shipped_programs`], or else from the profile of the running test or program.
pub fn binary(name: &str) -> PathBuf {
    let running = std::env::current_exe().expect("the path of this program");
    let beside = || running.ancestors().skip(1).take(2).map(Path::to_owned).collect();
    let folders: Vec<_> = shipped_programs().map_or_else(beside, |dir| vec![dir]);
    let mut candidates = folders.iter().map(|dir| dir.join(name));
    candidates
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is not built: run `cargo build --workspace` first"))
}

/// valetctl with no cluster, to be given arguments and passed to [`run`].
pub fn valetctl() -> Command {
    let mut command = Command::new(binary("valetctl"));
    command.env("KUBECONFIG", "/dev/null").env_remove("KUBERNETES_SERVICE_HOST");
    command
}

/// A folder of the outside data in `VALET_DATA`. Without it, says that the test was skipped.
pub fn data_dir(name: &str) -> Option<PathBuf> {
    let Some(root) = std::env::var_os("VALET_DATA").filter(|root| !root.is_empty()) else {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("a test");
        // Written directly, because the test runner hides what a passing test prints.
        let _ = writeln!(std::io::stderr(), "skipped {test}: VALET_DATA is not set");
        return None;
    };
    let dir = repository().join(root).join(name);
    assert!(dir.is_dir(), "VALET_DATA is set, but {} is missing", dir.display());
    Some(dir)
}

#[derive(Debug, Clone)]
pub struct Output {
    /// -1 when a signal ended the command.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output, of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "the command failed:\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Standard error, of a command that must have failed.
    #[track_caller]
    pub fn failure(self) -> String {
        assert_ne!(self.code, 0, "the command succeeded:\n{}{}", self.stdout, self.stderr);
        self.stderr
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

/// Runs a command to its end, in the repository's root unless it names a folder.
pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    if command.get_current_dir().is_none() {
        command.current_dir(repository());
    }
    let piped = without_proxy(command).stdin(Stdio::piped()).stdout(Stdio::piped());
    let child = piped.stderr(Stdio::piped()).spawn();
    let mut child = child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let (mut stdin, input) = (child.stdin.take().expect("a pipe"), input.as_ref());
    let output = std::thread::scope(|scope| {
        // A command may end without reading its input.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().expect("the command's output")
    });
    Output {
        code: output.status.code().unwrap_or(-1),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// Everything here is on loopback, where a developer's proxy cannot reach.
pub(crate) fn without_proxy(command: &mut Command) -> &mut Command {
    for name in ["http_proxy", "https_proxy", "all_proxy"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    command
}

/// The files of `examples/`, without their tests.
pub fn recipes() -> Vec<PathBuf> {
    let files = std::fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let mut recipes: Vec<_> = files.filter(|path| !path.to_string_lossy().ends_with(".test.yaml")).collect();
    recipes.sort();
    recipes
}
