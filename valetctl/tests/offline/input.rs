//! The forms in which people keep manifests.

use serde_json::{Value, json};

use crate::{valetctl, with_files};

const FAULTY: &str = "# Caches want fast disks – always.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: PodAssignmentRule
metadata:
  name: cache
spec:
  scheduling:
    tolerations:
    - key: a
      efect: NoSchedule
";

/// The line and the field of each finding.
fn findings(input: impl AsRef<[u8]>) -> Vec<(u64, String)> {
    let report = valetctl("lint -f - -o json", input).json();
    let found = report["findings"].as_array().unwrap().iter();
    found.map(|it| (it["line"].as_u64().unwrap(), it["field"].as_str().unwrap().into())).collect()
}

fn misspelt_at(line: u64) -> (u64, String) {
    (line, "spec.scheduling.tolerations[0].efect".into())
}

#[track_caller]
fn refused(input: impl AsRef<[u8]>, message: &str) {
    let output = valetctl("lint -f -", input);
    assert!(output.code == 1 && output.stdout.contains(message), "no {message:?} in {output:?}");
}

fn read(data: &str) -> Value {
    let config_map = format!("apiVersion: v1\nkind: ConfigMap\n{data}\n");
    valetctl("mutate --rules /dev/null -f - -o json", config_map).json()["data"].clone()
}

#[test]
fn every_encoding_and_line_end_gives_the_same_finding() {
    let windows = FAULTY.replace('\n', "\r\n");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let (before, after) = FAULTY.split_once('–').unwrap();
    for (form, bytes) in [
        ("plain", FAULTY.into()),
        ("CRLF", windows.clone().into()),
        ("CR", FAULTY.replace('\n', "\r").into()),
        ("byte order mark", format!("\u{FEFF}{FAULTY}").into()),
        ("PowerShell", utf16(&format!("\u{FEFF}{windows}"), u16::to_le_bytes)),
        ("UTF-16 big-endian", utf16(&format!("\u{FEFF}{FAULTY}"), u16::to_be_bytes)),
        ("Windows-1252 in a comment", [before.as_bytes(), &[0x96], after.as_bytes()].concat()),
        ("no final line end", FAULTY.trim_end().into()),
    ] {
        assert_eq!(findings(bytes), [misspelt_at(10)], "{form}");
    }
}

#[test]
fn bytes_that_would_be_misread_are_refused_by_line() {
    refused(b"apiVersion: v1\nkind: ConfigMap\ndata: {a: caf\xE9}\n", "<stdin>:3: error: this line is not UTF-8");
    refused(format!("# one\n\0{FAULTY}"), "<stdin>:2: error: a zero byte");
    refused(b"\xFF\xFEa\0:", "broken UTF-16");
    let cut_short = "\u{FEFF}a: b\nc".encode_utf16().flat_map(u16::to_le_bytes).take(13);
    refused(cut_short.collect::<Vec<_>>(), "could not be decoded, so save the file as UTF-8");
}

#[test]
fn utf16_without_a_byte_order_mark_is_refused_with_the_way_to_save_it() {
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        refused(
            FAULTY.encode_utf16().flat_map(bytes).collect::<Vec<_>>(),
            "<stdin>:1: error: a zero byte, as in UTF-16 without a byte order mark, UTF-32 or a binary file; \
             save the file as UTF-8",
        );
    }
}

#[test]
fn lines_are_counted_across_empty_documents_and_joined_files() {
    let rendered = format!("%YAML 1.1\n---\n# Source: chart/empty.yaml\n---\n\n--- # next\n\u{FEFF}{FAULTY}...\n---\n");
    assert_eq!(findings(rendered), [misspelt_at(16)]);
}

#[test]
fn the_items_of_a_list_are_checked() {
    let item = FAULTY.replace('\n', "\n  ");
    assert_eq!(findings(format!("apiVersion: v1\nkind: List\nitems:\n- {item}")), [misspelt_at(13)]);
    assert_eq!(findings("apiVersion: v1\nkind: List\nitems: []\n"), []);
}

#[test]
fn json_values_in_a_row_have_lines_too() {
    let rule = json!({
        "apiVersion": "assignments.kube-valet.io/v1alpha1",
        "kind": "PodAssignmentRule",
        "metadata": {"name": "a"},
        "spec": {"scheduling": {"tolerations": [{"key": "a", "efect": ""}]}},
    });
    let other = r#"{"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "\ud83d\ude00"}}"#;
    assert_eq!(findings(format!("{other}\n{rule:#}").replace("  ", "\t")), [misspelt_at(12)]);
    let broken = with_files("lint -f a.json", &[("a.json", "{\n\"kind\": \"a\"\n\"b\": 1}")]);
    assert!(broken.stdout.starts_with("a.json:3: error: not valid JSON"), "{broken:?}");
}

#[test]
fn a_broken_document_hides_no_other() {
    assert_eq!(findings(format!("a: b\n c: d\n---\n{FAULTY}")), [(2, String::new()), misspelt_at(13)]);
}

#[test]
fn an_unrendered_template_is_recognised() {
    refused(
        "kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n",
        ":3: error: a key must be text; if this is a template",
    );
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let words =
        "data: [yes, Off, n, 'no', ~, 010, 08, 0x1F, 1_000, 2.0, 1e3, .5, 1:30, 2024-01-02, 1.2.3, !!str 1, tRue]";
    let meant = json!([
        true,
        false,
        false,
        "no",
        null,
        8,
        8,
        31,
        1000,
        2,
        1000,
        0.5,
        "1:30",
        "2024-01-02",
        "1.2.3",
        "1",
        "tRue"
    ]);
    assert_eq!(read(words), meant);
    assert_eq!(read("data: {on: a, 010: b}"), json!({"true": "a", "8": "b"}));
    refused("a: .inf", "put it in quotes");
}

#[test]
fn anchors_and_merge_keys_are_followed() {
    let data = read("data:\n  one: &one {a: 1, b: 1}\n  two: &two {b: 2, c: 2}\n  all: {<<: [*one, *two], a: 3}");
    assert_eq!(data["all"], json!({"a": 3, "b": 1, "c": 2}));
}

#[test]
fn a_repeated_key_is_warned_of() {
    let output = valetctl("lint -f -", "apiVersion: v1\nkind: Pod\nkind: Secret\n");
    assert!(output.code == 0 && output.stdout.contains(":3: warning: the key \"kind\" is repeated"), "{output:?}");
}

#[test]
fn alias_bombs_are_refused() {
    let levels = (1..40).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    refused(format!("a0: &a0 x\n{}", levels.collect::<String>()), "aliases expand to more than 32 MiB");
    refused(format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(1000)), "aliases expand");
    refused("a: &a [*a]", "an alias inside its own anchor");
}

#[test]
fn deep_nesting_is_refused() {
    refused("- ".repeat(100_000), "nested more than");
    refused(format!("{}1{}", "{\"a\":".repeat(10_000), "}".repeat(10_000)), "error");
    let chain = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1));
    refused(format!("a0: &a0 x\n{}", chain.collect::<String>()), "nested more than");
}

#[test]
fn endless_input_is_refused() {
    valetctl("lint -f /dev/zero", "").could_not_run("/dev/zero is larger than 32 MiB");
}

#[test]
fn folders_are_searched_for_manifests() {
    let files = [
        ("all/deep/rule.YML", FAULTY),
        ("all/values.yaml", "replicas: 2"),
        ("all/.git/old.yaml", FAULTY),
        ("all/notes.txt", "{"),
    ];
    let report = with_files("lint -f all -f all/deep -o json", &files).json();
    assert_eq!([&report["files"], &report["errors"], &report["warnings"]], [2, 1, 1]);
    assert_eq!(report["findings"][0]["file"], "all/deep/rule.YML");
    assert_eq!(with_files("lint -f all/values.yaml", &files).code, 1);
    with_files("lint -f all", &files[3..]).could_not_run("all has no .yaml");
    with_files("lint -f gone.yaml", &[]).could_not_run("cannot read gone.yaml");
}

#[test]
fn text_pasted_from_a_web_page_is_recognised() {
    refused(format!("```yaml\n{FAULTY}```\n"), "remove the Markdown fence");
    refused(FAULTY.replacen("kind: ", "kind:\u{A0}", 1), "a no-break space");
    for (pasted, advice) in [
        ("```json\n{\"kind\": \"Pod\"}\n```\n", "remove the Markdown fence"),
        ("// A pod\n{\"kind\": \"Pod\"}\n", "remove the // comment"),
    ] {
        let output = with_files("lint -f a.json", &[("a.json", pasted)]);
        assert!(
            output.stdout.starts_with("a.json:1: error: not valid JSON") && output.stdout.contains(advice),
            "{output:?}"
        );
    }
}

#[test]
fn a_whole_number_with_a_point_is_whole_in_json_too() {
    let object = r#"{"apiVersion": "v1", "kind": "Sample", "data": [300.0, 0.5, 18446744073709551615]}"#;
    assert_eq!(valetctl("mutate -f - -o json", object).json()["data"], json!([300, 0.5, u64::MAX]));
}
