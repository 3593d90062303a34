//! The subcommands and flags of the three programs, as `--help` lists them.

use std::process::Command;

use valet_tests::{binary, run};

use crate::facts::Facts;

/// Command lines that print the same: one with an alias that `--help` does not list, and one without.
const ALIASES: [(&str, &str); 5] = [
    ("completions bash", "completion bash"),
    ("group report nag --help", "group report nags --help"),
    ("group report groups --help", "group report nags --help"),
    ("group report node --help", "group report nodes --help"),
    (
        "assignment create db deny-others -N -t app=db --topology-key zone",
        "assignment create db deny-others -N -t app=db --fault-key zone",
    ),
];

#[test]
fn every_released_subcommand_and_flag_is_offered() {
    let mut facts = Facts::default();
    for program in ["valetctl", "valet-controller", "valet-webhook"] {
        describe_command(program, &mut facts);
    }
    facts.check("flags.txt");
}

#[test]
fn unlisted_aliases_still_work() {
    for (alias, plain) in ALIASES {
        assert_eq!(printed(&format!("valetctl {alias}")), printed(&format!("valetctl {plain}")), "valetctl {alias}");
    }
    assert!(printed("kubectl-valet --help").contains("Usage: kubectl valet"));
}

fn printed(line: &str) -> String {
    let mut words = line.split(' ');
    // `--help` shows the values of variables, and the width of the terminal decides where it wraps.
    let output = run(Command::new(binary(words.next().unwrap())).args(words).env_clear(), "");
    assert_eq!(output.code, 0, "`{line}` failed: {}", output.stderr);
    output.stdout
}

fn describe_command(command: &str, facts: &mut Facts) {
    facts.add(command, "command");
    let mut position = 0;
    for (heading, entry) in entries(&printed(&format!("{command} --help"))) {
        let (names, text) = entry.split_once("  ").unwrap_or((&entry, ""));
        let subject = match heading.as_str() {
            "Commands:" if names != "help" => {
                let aliases = text.split_once("[alias: ").map(|(_, alias)| alias.trim_end_matches([']', ' ']));
                for name in [names].into_iter().chain(aliases) {
                    describe_command(&format!("{command} {name}"), facts);
                }
                continue;
            }
            "Arguments:" => {
                position += 1;
                format!("{command} argument {position}")
            }
            _ if names.starts_with('-') => {
                format!("{command} {}", names.split(' ').find(|word| word.starts_with("--")).unwrap_or(names))
            }
            _ => continue,
        };
        describe_argument(names, text).into_iter().for_each(|fact| facts.add(&subject, fact));
    }
}

/// Each entry with the heading above it. An entry's lines are joined, and two spaces follow its names.
fn entries(help: &str) -> Vec<(String, String)> {
    // A flag with no short name is indented the furthest of all entries.
    const MOST_INDENTED: usize = 6;
    let (mut heading, mut entries) = ("", Vec::<(String, String)>::new());
    for line in help.lines().filter(|line| !line.trim().is_empty()) {
        match line.len() - line.trim_start().len() {
            0 => heading = line,
            1..=MOST_INDENTED => entries.push((heading.to_owned(), format!("{}  ", line.trim()))),
            _ => entries.last_mut().unwrap().1 += &format!(" {}", line.trim()),
        }
    }
    entries
}

/// `names` is such as `-f, --filename <PATH>...` or `[POD]`.
fn describe_argument(names: &str, text: &str) -> Vec<String> {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let note = |label: &str| Some(text.split_once(&format!("[{label}: "))?.1.split_once(']')?.0);
    let value = names.split(' ').find(|word| word.starts_with(['<', '[']));

    let mut facts = vec![if value.is_some() { "takes a value" } else { "takes no value" }.to_owned()];
    facts.extend(value.filter(|value| value.starts_with('[')).map(|_| "value optional".to_owned()));
    facts.extend(value.filter(|value| value.ends_with("...")).map(|_| "several values".to_owned()));
    facts.extend(names.split_once(", --").map(|(short, _)| format!("short {short}")));
    facts.extend(note("env").map(|variable| format!("env {}", variable.trim_end_matches('='))));
    // A default with spaces in it is a description, which may be reworded.
    facts.extend(note("default").filter(|value| !value.contains(' ')).map(|value| format!("default {value}")));

    let in_line = note("possible values").into_iter().flat_map(|values| values.split(", "));
    let list = text.split_once("Possible values:").map_or("", |(_, list)| list);
    let described = list.split(" - ").filter_map(|item| Some(item.split_once(':')?.0));
    facts.extend(in_line.chain(described).map(|value| format!("accepts {value}")));
    facts
}
