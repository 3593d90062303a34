//! Runs the commands that README.md and docs/ show.
//!
//! How to write a page:
//!
//! - In a block fenced as `sh` or `bash`, every command that calls `valetctl` or `kubectl` is run. In a
//!   `console` block the commands are the lines after `$ `, and the rest is sample output.
//! - A page's commands run in order, on a fresh cluster of its own that has valet and the demo's nodes, in a
//!   scratch folder that has `examples/` and `charts/`. There is no kubelet.
//! - A command must exit with 0, or with N if it ends in the comment `# exits N`. It is tried again for a
//!   while, since the cluster may still be acting on the one before.
//! - A block fenced as `yaml file=NAME` is saved under that name for the commands after it.
//! - A block fenced as `sh no-run` is left out. That is for what needs a cloud, a kubelet or the reader's own names.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use valet_tests::{Cluster, Options, Output, binary, repository, run, tool};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq)]
enum Step {
    Save { name: String, content: String },
    Run { line: usize, script: String, status: i32 },
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut lines = (1..).zip(page.lines());
    while let Some((_, fence)) = lines.next() {
        let Some((indent, info)) = fence.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) else {
            continue;
        };
        let block = lines.by_ref().take_while(|(_, line)| line.trim() != "```");
        let block: Vec<_> = block.map(|(number, line)| (number, line.strip_prefix(indent).unwrap_or(line))).collect();
        match info.split_whitespace().collect::<Vec<_>>()[..] {
            ["sh" | "bash" | "shell"] => steps.extend(commands(&block, "")),
            ["console"] => steps.extend(commands(&block, "$ ")),
            [_, option] => steps.extend(option.strip_prefix("file=").map(|name| Step::Save {
                name: name.into(),
                content: block.iter().map(|(_, line)| format!("{line}\n")).collect(),
            })),
            _ => {}
        }
    }
    steps
}

fn commands(block: &[(usize, &str)], prompt: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut lines = block.iter();
    while let Some(&(line, text)) = lines.next() {
        let Some(mut script) = text.strip_prefix(prompt).map(String::from) else { continue };
        while is_unfinished(&script)
            && let Some((_, more)) = lines.next()
        {
            script = format!("{script}\n{more}");
        }
        let code = script.split('#').next().unwrap();
        if code.split([' ', '\n', '(', '|']).any(|word| word == "valetctl" || word == "kubectl")
            && !code.starts_with("cargo ")
        {
            let status = script.rsplit_once("# exits ").map_or(0, |(_, status)| status[..1].parse().unwrap());
            steps.push(Step::Run { line, script, status });
        }
    }
    steps
}

fn is_unfinished(script: &str) -> bool {
    let in_here_document = script.contains("<<") && !script.ends_with("\nEOF");
    let in_loop = script.starts_with("for ") && !script.ends_with("done");
    script.ends_with(['\\', '|']) || in_here_document || in_loop
}

fn shell(cluster: &Cluster, folder: &Path, script: &str) -> Output {
    let programs = [binary("valetctl"), tool("kubectl"), tool("helm")].map(|path| path.parent().unwrap().to_owned());
    let inherited = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(programs.into_iter().chain(std::env::split_paths(&inherited))).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-e", "-o", "pipefail", "-c", script]).current_dir(folder);
    run(bash.env("PATH", path).env("HOME", folder).env("KUBECONFIG", cluster.kubeconfig()), "")
}

/// The first command of the page that does not do as the page says.
fn follow(page: &Path, steps: Vec<Step>) -> Result<(), String> {
    let cluster = Options::new().scheduler().controller_manager().start();
    cluster.create_all(valet_tests::demo_nodes());
    let folder = cluster.dir().join("reader");
    fs::create_dir(&folder).unwrap();
    for shown in ["examples", "charts"] {
        std::os::unix::fs::symlink(repository().join(shown), folder.join(shown)).unwrap();
    }
    for step in steps {
        match step {
            Step::Save { name, content } => fs::write(folder.join(name), content).unwrap(),
            Step::Run { line, script, status } => {
                let start = Instant::now();
                cluster.eventually(&script, || match shell(&cluster, &folder, &script) {
                    output if output.code == status => Some(Ok(())),
                    _ if start.elapsed() < PATIENCE => None,
                    Output { code, stdout, stderr } => {
                        Some(Err(format!("{}:{line}: {script}\nexited with {code}:\n{stdout}{stderr}", page.display())))
                    }
                })?;
                if script.contains("apply") || script.contains("assignment create") {
                    cluster.sync_webhook();
                }
            }
        }
    }
    Ok(())
}

#[test]
fn the_commands_in_the_readme_and_the_docs_work() {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut pages: Vec<PathBuf> = docs.filter(|path| path.extension().is_some_and(|end| end == "md")).collect();
    pages.sort();
    pages.push(repository().join("README.md"));
    let (mut commands, mut failures) = (0, Vec::new());
    for page in pages {
        let steps = steps(&fs::read_to_string(&page).unwrap());
        let shown = steps.iter().filter(|step| matches!(step, Step::Run { .. })).count();
        if shown > 0 {
            println!("{}: {shown} commands", page.display());
            failures.extend(follow(&page, steps).err());
        }
        commands += shown;
    }
    assert!(commands > 0, "no page shows a command");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn commands_are_found_in_fenced_blocks() {
    let page = "```sh\nmake demo\nkubectl get \\\n  pods\n```\n```sh no-run\nkubectl drain a\n```\n\
                ```yaml file=a.yaml\na: 1\n```\n  ```console\n  $ valetctl drift # exits 1\n  kubectl delete pod a\n  ```\n";
    let expected = [
        Step::Run { line: 3, script: "kubectl get \\\n  pods".into(), status: 0 },
        Step::Save { name: "a.yaml".into(), content: "a: 1\n".into() },
        Step::Run { line: 13, script: "valetctl drift # exits 1".into(), status: 1 },
    ];
    assert_eq!(steps(page), expected);
}
