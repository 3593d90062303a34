//! Files that are large, or that would take far more memory or output than their size.

use std::process::{Command, Stdio};

use crate::{Output, manifest, run, valetctl, with_files};

const HEAD: &str = "apiVersion: v1\nkind: Sample\n";

/// Lints with 128 MiB for data. A program that needs more is ended by a signal, which fails the test.
fn lint_in_128_mib(input: &str) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d 131072 && exec "$0" lint -f -"#, env!("CARGO_BIN_EXE_valetctl")]);
    run(shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()), input)
}

#[test]
fn a_file_of_tiny_values_is_refused_once_before_it_fills_the_memory() {
    for (form, input) in [
        ("maps", format!("{HEAD}data:\n{}", "- a: 1\n".repeat(150_000))),
        ("maps in JSON", format!(r#"{{"data": [{}1]}}"#, r#"{"a":1},"#.repeat(150_000))),
        ("documents", "{kind: a, apiVersion: b}\n---\n".repeat(60_000)),
        ("items", format!("apiVersion: v1\nkind: PodList\nitems: [{}]", "1,".repeat(100_000))),
        ("anchors", format!("{HEAD}data: {}{}{}", "&a [".repeat(100), "{a: 1},".repeat(5000), "]".repeat(100))),
    ] {
        let output = lint_in_128_mib(&input);
        assert!(output.stdout.contains("MiB of memory; split it"), "{form}: {output:?}");
        assert!(output.code == 1 && output.stdout.ends_with(": 1 error, 0 warnings\n"), "{form}: {output:?}");
    }
}

#[test]
fn a_larger_file_may_take_more_memory() {
    let pod = "- apiVersion: v1
  kind: Pod
  metadata:
    labels:
      app: web
    name: web-5d9c7b8f6d-x2x7q
    namespace: default
  spec:
    containers:
    - image: nginx:1.27
      imagePullPolicy: IfNotPresent
      name: web
";
    let output = lint_in_128_mib(&format!("apiVersion: v1\nkind: List\nitems:\n{}", pod.repeat(8000)));
    assert_eq!(output.stdout, "0 groups and rules in 1 file: 0 errors, 0 warnings\n");
}

#[test]
fn empty_documents_cost_nothing() {
    let output = lint_in_128_mib(&"---\n".repeat(2_100_000));
    assert_eq!(output.stdout, "0 groups and rules in 1 file: 0 errors, 0 warnings\n");
}

#[test]
fn each_file_shows_a_thousand_findings_with_errors_first_and_all_are_counted() {
    let noisy = format!("{HEAD}{}---\n{}", "a: 1\n".repeat(1201), "untyped\n---\n".repeat(5));
    let faulty = manifest("PodAssignmentRule", "a", "{targetLabels: {a: b}, scheduling: {nodeSelector: {a: b}}, x: 1}");
    let files = [("a.yaml", &*noisy), ("b.yaml", &*faulty)];

    let table = with_files("lint -f a.yaml b.yaml", &files).stdout;
    let end = "a.yaml: 205 more findings not shown\n1 group or rule in 2 files: 6 errors, 1200 warnings\n";
    assert!(table.ends_with(end) && table.lines().count() == 1003, "{table}");

    let output = with_files("lint -f a.yaml b.yaml -o json", &files);
    let report = output.json();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!([&report["errors"], &report["warnings"]], [6, 1200]);
    assert_eq!((findings.len(), findings.iter().filter(|it| it["severity"] == "error").count()), (1001, 6));
    assert_eq!(output.stderr, "a.yaml: 205 more findings not shown\n");
}

#[test]
fn other_commands_bound_their_findings_too() {
    let output = valetctl("mutate -f -", "untyped\n---\n".repeat(1500));
    output.could_not_run("<stdin>: 500 more findings not shown\nerror: the input has 1500 errors");
    assert_eq!(output.stderr.lines().count(), 1002);
}
