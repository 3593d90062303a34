//! Input that others wrote: kube-valet's examples, helm's and kubectl's output, and YAML as kubectl reads it.

use std::path::Path;
use std::process::Command;

use serde_json::json;
use valet_tests::{data_dir, group, helm_template, node, pod, run, tool, valetctl};

use crate::{empty_cluster, pool, send};

#[test]
fn of_kube_valets_examples_the_three_faulty_ones_are_reported_by_line() {
    let Some(folder) = data_dir("kube-valet") else { return };
    let output = run(valetctl().args(["lint", "-o", "json", "-f"]).arg(&folder), "");
    let report = output.json();
    let mut faulty = Vec::new();
    for error in report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error") {
        let (file, field) = (Path::new(error["file"].as_str().unwrap()), error["field"].as_str().unwrap());
        let text = std::fs::read_to_string(file).unwrap();
        let line = text.lines().nth(error["line"].as_u64().unwrap() as usize - 1).unwrap().trim();
        if error["message"].as_str().unwrap().starts_with("unknown field") {
            assert!(line.starts_with(field.rsplit('.').next().unwrap()), "{error} points at {line:?}");
            faulty.push(file.strip_prefix(&folder).unwrap().to_str().unwrap());
        }
        assert!(file.ends_with("affinity.yaml") || file.ends_with("podassignmentrules/simple.yaml"), "{error}");
    }
    assert_eq!(
        faulty,
        [
            "clusterpodassignmentrules/affinity.yaml",
            "podassignmentrules/affinity.yaml",
            "podassignmentrules/simple.yaml"
        ]
    );
    assert_eq!((output.code, &report["checked"]), (1, &json!(18)));
}

#[test]
fn yaml_is_read_and_written_as_kubectl_reads_it() {
    let words = "y N yes No ON off tRue ~ null Null 0 -0 +1 010 08 0o17 0x1F 0X1f 0b11 -0b11 1_000 _1 ._5 1. .5 -.5 2.0 1e3 1E-2 \
                 1e 0x 1:30 1.2.3 2001-01-01 2001-01-01T01:02:03Z 9223372036854775807 inf -inf nan 12e03 1e999 = 500m 1Gi";
    let entries = words.split(' ').map(|word| format!("- {word}\n- '{word}'\n- {{'{word}': 1}}\n"));
    let manifest = format!(
        "apiVersion: v1\nkind: Sample\nmetadata: {{name: a, labels: {{a: b}}}}\nkeys: {{on: 1, 010: 2, 1.5: 3}}\n\
         one: &one {{a: 1, b: 1}}\ntwo: &two {{b: 2, c: 2}}\nmerged: {{a: 0, <<: [*one, *two], c: 3}}\n\
         tagged: [!!str 1, !!int '2', !!binary aGk=]\ntexts: [\" a\", \"a\\n\", \"a\\n b\", \"\\ta\\n\\n\", \"\\u0085\", \"a\\u2028b\", '<<', '']\n\
         words:\n{}block: |\n  end",
        entries.collect::<String>()
    );
    let kubectl = |input: &str| {
        let mut kubectl = Command::new(tool("kubectl"));
        run(kubectl.env("KUBECONFIG", "/dev/null").args(["label", "--local", "-f", "-", "a=b", "-o", "json"]), input)
            .json()
    };
    let meant = kubectl(&manifest);
    assert_eq!(run(valetctl().args(["mutate", "-f", "-", "-o", "json"]), &manifest).json(), meant);
    assert_eq!(kubectl(&run(valetctl().args(["mutate", "-f", "-"]), meant.to_string()).success()), meant);
}

#[test]
fn the_encodings_that_kubectl_reads_are_read_and_those_that_it_refuses_are_refused() {
    let plain = "# A comment\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {a: b}}\ndata: {a: café}\n";
    let marked = format!("\u{FEFF}{plain}");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let half_a_pair = [0xFEFF, u16::from(b'#'), 0xD800].into_iter().flat_map(u16::to_le_bytes).collect();
    for (form, bytes, readable) in [
        ("UTF-8", plain.into(), true),
        ("UTF-8 with a mark", marked.clone().into(), true),
        ("UTF-16LE with a mark", utf16(&marked, u16::to_le_bytes), true),
        ("UTF-16BE with a mark", utf16(&marked, u16::to_be_bytes), true),
        ("Windows-1252 in a comment", [b"# \x96", plain.as_bytes()].concat(), true),
        ("broken UTF-16 in a comment", [half_a_pair, utf16(plain, u16::to_le_bytes)].concat(), true),
        ("UTF-16LE", utf16(plain, u16::to_le_bytes), false),
        ("UTF-16BE", utf16(plain, u16::to_be_bytes), false),
        ("UTF-32LE with a mark", marked.chars().flat_map(|it| u32::from(it).to_le_bytes()).collect(), false),
    ] {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl.env("KUBECONFIG", "/dev/null").args(["label", "--local", "-f", "-", "a=b", "-o", "json"]);
        let theirs = run(&mut kubectl, &bytes);
        let ours = run(valetctl().args(["mutate", "-f", "-", "-o", "json"]), &bytes);
        assert_eq!([theirs.code == 0, ours.code == 0], [readable; 2], "{form}: {}{}", theirs.stderr, ours.stderr);
        if readable {
            assert_eq!(ours.json(), theirs.json(), "{form}");
        } else {
            assert!(ours.stderr.contains("save the file as UTF-8"), "{form}: {}", ours.stderr);
        }
    }
}

#[test]
fn the_output_of_helm_template_is_read() {
    let rendered = helm_template("helm", &json!({"webhook": {"optIn": true}})).success();
    let output = run(valetctl().args(["mutate", "-f", "-"]), format!("{rendered}---\n{}\n", pod("web").json()));
    assert!(
        output.stderr.contains("the namespace default is out of the webhook's scope: the webhook is opt-in"),
        "{}",
        output.stderr
    );
    assert!(output.success().contains("# Source: valet/templates/"));
}

#[test]
fn the_output_of_kubectl_get_is_read() {
    let cluster = empty_cluster();
    cluster.create(node("a"));
    cluster.enact([group("g", json!({"defaultAssignment": {"name": "all"}})), send("web", pool("g", "all"))]);
    for format in ["yaml", "json"] {
        let stored = cluster.kubectl(&["get", "valet", "-A", "--show-managed-fields", "-o", format]).success();
        let linted = run(valetctl().args(["lint", "-f", "-"]), stored).success();
        assert_eq!(linted, "2 groups and rules in 1 file: 0 errors, 0 warnings\n");
    }
}
