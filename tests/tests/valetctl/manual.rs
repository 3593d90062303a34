//! Runs the commands that README.md and docs/ show, and compares what they print with the samples.
//!
//! How to write a page:
//!
//! - In a block fenced as `sh` or `bash`, every command that calls `valetctl` or `kubectl` is run.
//! - In a `console` block every line after `$ ` is run, and must print the lines below it: standard output and
//!   standard error together, and nothing if no line follows. A run of spaces counts as one, so columns may widen.
//! - In a sample, `...` stands for any text within a line, and a line of only `...` for any number of lines. Write it
//!   for whatever varies: an age as `...`, a generated name as `web-...`.
//! - A `text` block, or one with no language, fails the test, since it would hold output that nothing compares.
//! - A page's commands run in order, on a fresh cluster of its own that has valet and the demo's nodes, in a
//!   scratch folder that has `examples/` and `charts/`. A stand-in for the kubelets makes pods Ready.
//! - A command must exit with 0, or with N if it ends in the comment `# exits N`. Until its status and
//!   output are right it is tried again for a while, since the cluster may still be acting on the one before.
//! - A block fenced as `yaml file=NAME` is saved under that name for the commands after it.
//! - A block with `no-run` after its language is left out. That is for what needs a cloud, a container or the reader's
//!   own names.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use valet_tests::{Options, Output, repository};

const PATIENCE: Duration = Duration::from_secs(30);
const PROMPT: &str = "$ ";
const ANYTHING: &str = "...";

#[derive(Debug, PartialEq)]
enum Step {
    Save { name: String, content: String },
    Run(Example),
    UncheckedOutput { line: usize },
}

#[derive(Debug, PartialEq)]
struct Example {
    line: usize,
    script: String,
    status: i32,
    /// `None` in a block that shows no output.
    sample: Option<String>,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut lines = (1..).zip(page.lines());
    while let Some((line, fence)) = lines.next() {
        let Some((indent, info)) = fence.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) else {
            continue;
        };
        let block = lines.by_ref().take_while(|(_, line)| line.trim() != "```");
        let block: Vec<_> = block.map(|(number, line)| (number, line.strip_prefix(indent).unwrap_or(line))).collect();
        match info.split_whitespace().collect::<Vec<_>>()[..] {
            ["sh" | "bash" | "shell"] => steps.extend(commands(&block, None)),
            ["console"] if block.first().is_some_and(|(_, text)| text.starts_with(PROMPT)) => {
                steps.extend(commands(&block, Some(PROMPT)));
            }
            ["console" | "text"] | [] => steps.push(Step::UncheckedOutput { line }),
            [_, option] => steps.extend(option.strip_prefix("file=").map(|name| Step::Save {
                name: name.into(),
                content: block.iter().map(|(_, line)| format!("{line}\n")).collect(),
            })),
            _ => {}
        }
    }
    steps
}

fn commands(block: &[(usize, &str)], prompt: Option<&str>) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut lines = block.iter().peekable();
    while let Some(&(line, text)) = lines.next() {
        let mut script = text[prompt.map_or(0, str::len)..].to_owned();
        while is_unfinished(&script)
            && let Some((_, more)) = lines.next()
        {
            script = format!("{script}\n{more}");
        }
        let sample = prompt.map(|prompt| {
            let printed = std::iter::from_fn(|| lines.next_if(|(_, text)| !text.starts_with(prompt)));
            printed.map(|(_, text)| format!("{text}\n")).collect::<String>()
        });
        let code = script.split('#').next().unwrap();
        let calls_a_client = code.split([' ', '\n', '(', '|']).any(|word| word == "valetctl" || word == "kubectl");
        if sample.is_some() || (calls_a_client && !code.starts_with("cargo ")) {
            let status = script.rsplit_once("# exits ").map_or(0, |(_, status)| status[..1].parse().unwrap());
            steps.push(Step::Run(Example { line, script, status, sample }));
        }
    }
    steps
}

fn is_unfinished(script: &str) -> bool {
    let in_here_document = script.contains("<<") && !script.ends_with("\nEOF");
    let in_loop = script.starts_with("for ") && !script.ends_with("done");
    script.ends_with(['\\', '|']) || in_here_document || in_loop
}

fn sample_matches(sample: &str, output: &str) -> bool {
    let lines = |text: &str| Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    lines_match(&lines(sample), &lines(output))
}

fn lines_match(sample: &[String], output: &[String]) -> bool {
    match (sample, output) {
        ([first, rest @ ..], _) if first == ANYTHING => (0..=output.len()).any(|at| lines_match(rest, &output[at..])),
        ([first, rest @ ..], [line, others @ ..]) => line_matches(first, line) && lines_match(rest, others),
        _ => sample.is_empty() && output.is_empty(),
    }
}

fn line_matches(sample: &str, line: &str) -> bool {
    let Some((start, rest)) = sample.split_once(ANYTHING) else { return sample == line };
    line.strip_prefix(start)
        .is_some_and(|line| (0..=line.len()).filter_map(|at| line.get(at..)).any(|end| line_matches(rest, end)))
}

/// The first command of the page that does not do as the page says.
fn follow(page: &Path, steps: Vec<Step>) -> Result<(), String> {
    let cluster = Options::new().kubelets().start();
    cluster.create_all(valet_tests::demo_nodes());
    let folder = cluster.dir().join("reader");
    fs::create_dir(&folder).unwrap();
    for shown in ["examples", "charts"] {
        std::os::unix::fs::symlink(repository().join(shown), folder.join(shown)).unwrap();
    }
    for step in steps {
        match step {
            Step::Save { name, content } => {
                fs::create_dir_all(folder.join(&name).parent().unwrap()).unwrap();
                fs::write(folder.join(name), content).unwrap();
            }
            Step::UncheckedOutput { line } => {
                return Err(format!("{}:{line}: show this in a console block, below its command", page.display()));
            }
            Step::Run(Example { line, script, status, sample }) => {
                let start = Instant::now();
                // A command that creates something fails on every later try, so only its first try shows the fault.
                let mut first_try = None;
                cluster.eventually(&script, || {
                    let Output { code, stdout, .. } = cluster.shell(&folder, &script);
                    if code == status && sample.as_ref().is_none_or(|sample| sample_matches(sample, &stdout)) {
                        return Some(Ok(()));
                    }
                    let last = format!("exited with {code}:\n{stdout}");
                    let first = first_try.get_or_insert_with(|| last.clone());
                    (start.elapsed() > PATIENCE).then(|| {
                        let (page, sample) = (page.display(), sample.as_deref().unwrap_or("...\n"));
                        let expected = format!("{page}:{line}: {script}\nshould exit with {status}:\n{sample}");
                        Err(format!("{expected}The first try {first}The last try {last}"))
                    })
                })?;
                if script.contains("apply") || script.contains("rule create") {
                    cluster.sync_webhook();
                }
            }
        }
    }
    Ok(())
}

/// Every Markdown file of the manual, and those at the top of the repository.
fn pages() -> Vec<PathBuf> {
    let folders = ["", "docs", "docs/reference"].map(|folder| fs::read_dir(repository().join(folder)).unwrap());
    let files = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut pages = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|end| end == "md")));
    pages.sort();
    pages
}

#[test]
fn the_commands_in_the_readme_and_the_docs_work_and_print_their_samples() {
    const READERS: usize = 2;
    let pages = pages().into_iter().map(|page| (steps(&fs::read_to_string(&page).unwrap()), page));
    let pages = Vec::from_iter(pages.filter(|(steps, _)| steps.iter().any(|step| !matches!(step, Step::Save { .. }))));
    assert!(!pages.is_empty(), "no page shows a command");
    let (unread, failures) = (Mutex::new(pages), Mutex::new(Vec::new()));
    let next = || unread.lock().unwrap().pop();
    std::thread::scope(|scope| {
        for _ in 0..READERS {
            scope.spawn(|| {
                while let Some((steps, page)) = next() {
                    let failure = follow(&page, steps).err();
                    failures.lock().unwrap().extend(failure);
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// As GitHub names a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let page = fs::read_to_string(page).unwrap();
    let headings = page.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_kept = |letter: &char| letter.is_alphanumeric() || *letter == '-';
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_index_leads_to_every_page() {
    let (mut broken, mut indexed) = (Vec::new(), Vec::new());
    let index = repository().join("docs/README.md");
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            } else if page == index {
                indexed.push(target);
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    let mut manual = pages();
    manual.retain(|page| page.starts_with(index.parent().unwrap()) && *page != index && !indexed.contains(page));
    assert!(manual.is_empty(), "the index lacks {manual:?}");
}

#[test]
fn commands_are_found_in_fenced_blocks() {
    let page = "```sh\nmake demo\nkubectl get \\\n  pods\n```\n```sh no-run\nkubectl drain a\n```\n\
                ```yaml file=a.yaml\na: 1\n```\n  ```console\n  $ valetctl drift # exits 1\n  kubectl delete pod a\n  ```\n";
    let expected = [
        example(3, "kubectl get \\\n  pods", 0, None),
        Step::Save { name: "a.yaml".into(), content: "a: 1\n".into() },
        example(13, "valetctl drift # exits 1", 1, Some("kubectl delete pod a\n")),
    ];
    assert_eq!(steps(page), expected);
}

#[test]
fn no_block_of_output_escapes_the_comparison_unless_it_says_so() {
    let page = "```console\n$ true\n$ cat a\n1\n\n2\n```\n\
                ```text\n1\n```\n```\n1\n```\n```console\n1\n```\n```text no-run\n1\n```\n";
    let mut expected = vec![example(2, "true", 0, Some("")), example(3, "cat a", 0, Some("1\n\n2\n"))];
    expected.extend([8, 11, 14].map(|line| Step::UncheckedOutput { line }));
    assert_eq!(steps(page), expected);
}

fn example(line: usize, script: &str, status: i32, sample: Option<&str>) -> Step {
    Step::Run(Example { line, script: script.into(), status, sample: sample.map(String::from) })
}

#[test]
fn a_sample_may_differ_from_the_output_only_in_spacing_and_at_its_dots() {
    let output = "NAME        AGE\nweb-x7k2p   4s\n\n1 pod\n";
    for sample in ["NAME AGE\nweb-... ...\n\n1 pod", "...\n1 pod", "NAME AGE\n...", "...\nNAME ...\n...\n... pod\n..."]
    {
        assert!(sample_matches(sample, output), "{sample:?}");
    }
    for sample in ["", "NAME AGE", "NAME ...", "...\n2 pods", "...\n1 p", "...\ndb-...\n...", "...\n1 pod\nmore"] {
        assert!(!sample_matches(sample, output), "{sample:?}");
    }
}
