//! The tables of docs/reference name just the fields, flags, chart values and metrics that the code has.
//!
//! A table is known by the heading of its first column, and that column has the names in backticks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use valet_tests::{binary, cluster_rule, pod, repository, run, yaml_documents};

/// The fields below these are Kubernetes' own, or those of another row.
const NOT_OPENED: [&str; 6] = [
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "targetSelector",
    "namespaceSelector",
    "defaultAssignment",
];

struct Row {
    name: String,
    /// The cells after the first.
    cells: Vec<String>,
}

fn in_backticks(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// A row for each name. Under a heading such as "Field of `spec`", the names get that prefix.
fn rows(page: &str, heading: &str) -> Vec<Row> {
    let page = fs::read_to_string(repository().join("docs/reference").join(page)).unwrap();
    let mut rows = Vec::new();
    for table in page.split("\n\n").filter(|block| block.starts_with(&format!("| {heading} "))) {
        let mut lines =
            table.lines().map(|line| Vec::from_iter(line[2..line.len() - 2].split(" | ").map(String::from)));
        let prefix = in_backticks(&lines.next().unwrap()[0]).map(|parent| format!("{parent}.")).collect::<String>();
        for cells in lines.skip(1) {
            let row = |name| Row { name: format!("{prefix}{name}"), cells: cells[1..].to_vec() };
            rows.extend(in_backticks(&cells[0]).map(row));
        }
    }
    rows
}

#[track_caller]
fn assert_same(documented: impl IntoIterator<Item = String>, real: impl IntoIterator<Item = String>) {
    let (documented, real) = (BTreeSet::from_iter(documented), BTreeSet::from_iter(real));
    let (missing, unknown) =
        (Vec::from_iter(real.difference(&documented)), Vec::from_iter(documented.difference(&real)));
    assert!(missing.is_empty() && unknown.is_empty(), "the reference lacks {missing:?}, and the code {unknown:?}");
}

/// The second column holds the default, if that is a number, a word or a truth value.
#[track_caller]
fn assert_default(row: &Row, default: &Value) {
    if default.is_number() || default.is_boolean() || default.as_str().is_some_and(|word| !word.is_empty()) {
        let is_shown =
            row.cells[0].split([' ', '`', ',', ';']).any(|word| word == default.to_string().trim_matches('"'));
        assert!(is_shown, "the default of {} is {default}, not {}", row.name, row.cells[0]);
    }
}

fn fields(schema: &Value, path: &str, found: &mut BTreeMap<String, Value>) {
    let properties = schema.get("items").unwrap_or(schema)["properties"].as_object();
    for (name, field) in properties.into_iter().flatten() {
        let inner = format!("{path}.{name}");
        if path != "status" && !NOT_OPENED.contains(&name.as_str()) {
            fields(field, &inner, found);
        }
        found.insert(inner, field.clone());
    }
}

#[test]
fn every_field_is_there_with_its_default_and_its_values() {
    for (page, kind) in [("groups.md", "nag"), ("rules.md", "cpar"), ("policies.md", "pep")] {
        let crds = valet_api::crds().map(|crd| serde_json::to_value(crd).unwrap());
        let crd = crds.iter().find(|crd| crd["spec"]["names"]["shortNames"].to_string().contains(kind)).unwrap();
        let mut real = BTreeMap::new();
        for part in ["spec", "status"] {
            fields(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part], part, &mut real);
        }
        let rows = rows(page, "Field");
        assert_same(rows.iter().map(|row| row.name.clone()), real.keys().cloned());
        for row in rows.iter().filter(|row| row.name.starts_with("spec.") && !row.name.ends_with(".days")) {
            let field = &real[&row.name];
            assert_default(row, &field["default"]);
            for value in
                field.get("items").unwrap_or(field)["enum"].as_array().into_iter().flatten().flat_map(Value::as_str)
            {
                assert!(row.cells.join(" ").contains(&format!("`{value}`")), "{} may be {value}", row.name);
            }
        }
    }
}

/// The long flags that `--help` lists, and the subcommands.
fn help(command: &str) -> (Vec<String>, Vec<String>) {
    let mut words = command.split(' ');
    let help = run(Command::new(binary(words.next().unwrap())).args(words).arg("--help"), "").success();
    let entries = help.lines().filter(|line| !line.starts_with("       ") && line.trim_start().starts_with('-'));
    let flags = entries.filter_map(|line| line.split([' ', '[', ',']).find(|word| word.starts_with("--")));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    (
        flags.filter(|flag| !["--help", "--version"].contains(flag)).map(String::from).collect(),
        commands.filter(|name| *name != "help").map(|name| format!("{command} {name}")).collect(),
    )
}

/// Each as `COMMAND FLAG`. The second column names the commands, or none if the flag is for `all` of them.
fn documented_flags(page: &str, prefix: &str, all: &[&str]) -> Vec<String> {
    let mut flags = Vec::new();
    for row in rows(page, "Flag").iter().filter(|row| row.name.starts_with("--")) {
        let named = Vec::from_iter(in_backticks(&row.cells[0]).map(|command| format!("{prefix}{command}")));
        let commands = if named.is_empty() { all.iter().map(|&command| command.to_owned()).collect() } else { named };
        flags
            .extend(commands.iter().map(|command| format!("{command} {}", row.name.split([' ', '[']).next().unwrap())));
    }
    flags
}

#[test]
fn every_command_and_flag_of_valetctl_is_there() {
    let (common, mut unread) = help("valetctl");
    let mut flags = Vec::from_iter(common.iter().map(|flag| format!("valetctl {flag}")));
    let mut commands = Vec::new();
    while let Some(command) = unread.pop() {
        let (own, subcommands) = help(&command);
        flags.extend(own.iter().filter(|flag| !common.contains(flag)).map(|flag| format!("{command} {flag}")));
        commands.extend(subcommands.is_empty().then_some(command));
        unread.extend(subcommands);
    }
    assert_same(rows("valetctl.md", "Command").iter().map(|row| format!("valetctl {}", row.name)), commands);
    assert_same(documented_flags("valetctl.md", "valetctl ", &["valetctl"]), flags);
}

#[test]
fn every_flag_of_the_servers_is_there() {
    let servers = ["valet-controller", "valet-webhook", "valet-web"];
    let flags =
        servers.iter().flat_map(|server| help(server).0.into_iter().map(move |flag| format!("{server} {flag}")));
    assert_same(documented_flags("servers.md", "valet-", &servers), flags);
}

fn leaves(value: &Value, pointer: &str) -> Vec<String> {
    match value.as_object().filter(|map| !map.is_empty()) {
        Some(map) => map.iter().flat_map(|(key, inner)| leaves(inner, &format!("{pointer}/{key}"))).collect(),
        None => vec![pointer.to_owned()],
    }
}

#[test]
fn every_chart_value_is_there_with_its_default() {
    let values = yaml_documents(&fs::read_to_string(repository().join("charts/valet/values.yaml")).unwrap()).remove(0);
    let mut undocumented = leaves(&values, "");
    for row in rows("chart.md", "Value") {
        for server in ["controller", "webhook", "web"] {
            let pointer = format!("/{}", row.name.replace('*', server).replace('.', "/"));
            assert_default(&row, values.pointer(&pointer).unwrap_or_else(|| panic!("the chart has no {pointer}")));
            undocumented.retain(|leaf| !format!("{leaf}/").starts_with(&format!("{pointer}/")));
        }
    }
    assert!(undocumented.is_empty(), "the reference lacks {undocumented:?}");
}

#[test]
fn every_metric_is_there() {
    let cluster = crate::empty_cluster();
    // The counters of a rule appear with its first match.
    let send = |name, action| cluster_rule(name, json!({"action": action, "scheduling": {"nodeSelector": {"a": "b"}}}));
    cluster.enact([send("applied", "Apply"), send("audited", "Audit")]);
    cluster.create(pod("web"));
    let pages = cluster.controller().metrics() + &cluster.webhook().metrics();
    let names = pages.lines().filter_map(|line| match line.strip_prefix("# TYPE ")?.split_once(' ')? {
        (name, "counter") => Some(format!("{name}_total")),
        (name, "info") => Some(format!("{name}_info")),
        (name, _) => Some(name.to_owned()),
    });
    assert_same(rows("metrics.md", "Metric").into_iter().map(|row| row.name), names);
}
