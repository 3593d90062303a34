//! All that valetctl does without a cluster, through the real program.

mod command_line;
mod create;
mod input;
mod limits;
mod lint;
mod mutate;
mod placement_tests;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

#[derive(Debug)]
struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Output {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    #[track_caller]
    fn could_not_run(&self, cause: &str) {
        assert!(self.code == 2 && self.stdout.is_empty() && self.stderr.contains(cause), "no {cause:?} in {self:?}");
    }
}

fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_valetctl"));
    command.args(arguments.split_whitespace()).env_clear().env("KUBECONFIG", "/dev/null");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let mut child = command.spawn().unwrap();
    // The program may refuse its input before it has read all of it.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    Output {
        code: output.status.code().expect("an exit, not a signal"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

fn valetctl(arguments: &str, input: impl AsRef<[u8]>) -> Output {
    run(&mut command(arguments), input)
}

/// Runs in a folder that has these files.
fn with_files(arguments: &str, files: &[(&str, &str)]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    run(command(arguments).current_dir(folder.path()), "")
}

/// A document of four lines and a `---`, with the spec on the fourth.
fn manifest(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "apiVersion: assignments.kube-valet.io/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {spec}\n---\n"
    )
}
