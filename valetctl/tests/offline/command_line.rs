use std::net::TcpListener;
use std::process::Command;

use crate::{command, run, valetctl, with_files};

fn kubeconfig(port: u16) -> String {
    format!(
        "current-context: here
contexts: [{{name: here, context: {{cluster: here, user: me}}}}]
clusters: [{{name: here, cluster: {{server: 'https://127.0.0.1:{port}', insecure-skip-tls-verify: true}}}}]
users: [{{name: me, user: {{token: t}}}}]"
    )
}

#[test]
fn every_command_has_help_with_an_example() {
    let mut commands = vec![String::new()];
    let mut seen = 0;
    while let Some(path) = commands.pop() {
        let help = valetctl(&format!("{path} --help"), "").stdout;
        assert!(path.is_empty() || help.contains("Example") && help.contains(&format!("valetctl{path}")), "{help}");
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        commands.extend(names.filter(|name| !["", "help"].contains(name)).map(|name| format!("{path} {name}")));
        seen += 1;
    }
    assert_eq!(seen, 23);
}

#[test]
fn as_a_plugin_it_goes_by_kubectl_valet() {
    let help = Command::new(env!("CARGO_BIN_EXE_kubectl-valet")).args(["lint", "--help"]).output().unwrap();
    assert!(String::from_utf8_lossy(&help.stdout).contains("Usage: kubectl valet lint"), "{help:?}");
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(valetctl(&format!("completion {shell}"), "").stdout.contains("cleanup"), "{shell}");
    }
}

#[test]
fn the_crds_read_back_the_same_from_yaml() {
    let direct = valetctl("crds -o json", "").json();
    assert_eq!(direct["items"].as_array().unwrap().len(), 4);
    assert_eq!(
        valetctl("crds pep nag -o json", "").json()["items"],
        serde_json::json!([direct["items"][0], direct["items"][3]])
    );
    let read_back = valetctl("mutate --rules /dev/null -f - -o json", valetctl("crds", "").stdout).stdout;
    assert_eq!(read_back, format!("{direct:#}\n").replace(".0,\n", ",\n").replace(".0\n", "\n"));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = run(command("crds").stdout(writer), "");
    assert_eq!((output.code, &*output.stderr), (0, ""));
}

#[test]
fn a_pipe_gets_no_colour_unless_it_is_forced() {
    assert!(!valetctl("lint -f -", "a: [").stdout.contains('\x1b'));
    assert!(run(command("lint -f -").env("CLICOLOR_FORCE", "1"), "a: [").stdout.contains("\x1b[31merror"));
}

#[test]
fn an_unreachable_cluster_is_one_plain_line() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let output = with_files("drift -c config", &[("config", &kubeconfig(port))]);
    output.could_not_run(&format!("error: cannot reach the cluster at https://127.0.0.1:{port}: "));
    assert_eq!(output.stderr.lines().count(), 1);
}

#[test]
fn a_missing_kubeconfig_or_context_is_named() {
    with_files("drift -c gone", &[]).could_not_run("gone");
    with_files("drift -c config --context there", &[("config", &kubeconfig(0))]).could_not_run("it has: here");
    let home = tempfile::tempdir().unwrap();
    run(command("drift").env_remove("KUBECONFIG").env("HOME", home.path()), "")
        .could_not_run("no cluster is configured");
}

#[test]
fn a_broken_kubeconfig_is_not_quoted() {
    let output = with_files("drift -c config", &[("config", "users:\n- user:\n    token: sesame\n\tname: me\n")]);
    output.could_not_run("line 3");
    assert!(!output.stderr.contains("sesame"), "{output:?}");
}
