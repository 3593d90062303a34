use serde_json::json;

use crate::{manifest, valetctl};

const SOUND: &str = "{targetLabels: {app: a}, scheduling: {nodeSelector: {disk: ssd}}}";

#[test]
fn a_sound_file_passes_whatever_other_kinds_it_has() {
    let file = manifest("PodAssignmentRule", "a", SOUND) + "apiVersion: v1\nkind: Service\nnonsense: 1\n";
    let output = valetctl("lint -f -", file);
    assert_eq!((output.code, &*output.stdout), (0, "1 group or rule in 1 file: 0 errors, 0 warnings\n"));
}

#[test]
fn all_faults_come_at_once_with_line_field_and_remedy() {
    let rule = "
  targetLabels:
    app.kubernetes.io/name: web
    app.kubernetes.io/name.canary: yes
  scheduling:
    NodeSelector: {a: b}";
    let file = manifest("PodAssignmentRule", "a", rule) + &manifest("NodeAssignmentGroup", "b", "{paused: maybe}");
    let output = valetctl("lint -f -", file);
    assert_eq!(output.code, 1);
    for expected in [
        "<stdin>:7: error: spec.targetLabels.app.kubernetes.io/name.canary: must be text",
        "<stdin>:9: error: spec.scheduling.NodeSelector: unknown field; did you mean nodeSelector?",
        "<stdin>:14: error: spec.paused: must be true or false",
    ] {
        assert!(output.stdout.contains(expected), "no {expected:?} in {}", output.stdout);
    }
}

#[test]
fn a_fault_outside_the_spec_does_not_hide_the_object() {
    let sound = manifest("PodAssignmentRule", "a", SOUND);
    for (right, wrong, expected) in [
        (
            "PodAssignmentRule",
            "PodAsignmentRule",
            ":2: error: kind: \"PodAsignmentRule\" is not one of valet's kinds; did you",
        ),
        ("v1alpha1", "v1", ":1: error: apiVersion: must be assignments.kube-valet.io/v1alpha1"),
        ("spec:", "Spec:", ":4: error: Spec: unknown field; did you mean spec?"),
        ("name: a", "name: a, namspace: b", ":3: error: metadata.namspace: unknown field; did you mean namespace?"),
        ("name: a", "name: A", ":3: error: metadata.name: \"A\" is not a name"),
        ("name: a", "name: 12", ":3: error: metadata.name: must be text"),
        ("name: a", "", ":3: error: metadata.name: is required"),
    ] {
        let output = valetctl("lint -f -", sound.replace(right, wrong));
        assert!(output.code == 1 && output.stdout.contains(expected), "no {expected:?} in {output:?}");
    }
}

#[test]
fn warnings_alone_do_not_fail() {
    let file = manifest("PodAssignmentRule", "a", "{scheduling: {pools: [{group: work, assignments: [job]}]}}")
        + &manifest("NodeAssignmentGroup", "work", "{assignments: [{name: jobs, numDesired: 1}]}");
    let output = valetctl("lint -f - -o json", file);
    let finding = json!({
        "file": "<stdin>",
        "line": 4,
        "severity": "warning",
        "field": "spec.scheduling.pools[0].assignments[0]",
        "message": "the group work has no pool \"job\"; did you mean jobs?",
    });
    assert_eq!(output.json(), json!({"files": 1, "checked": 2, "errors": 0, "warnings": 1, "findings": [finding]}));
    assert_eq!(output.code, 0);
}

#[test]
fn a_pool_with_no_size_is_warned_of_but_a_written_zero_is_not() {
    let spec = "{assignments: [{name: none}, {name: zero, numDesired: 0}, {name: share, percentDesired: 5}]}";
    let report = valetctl("lint -f - -o json", manifest("NodeAssignmentGroup", "g", spec)).json();
    assert_eq!((&report["warnings"], &report["findings"][0]["field"]), (&json!(1), &json!("spec.assignments[0]")));
    assert!(report["findings"][0]["message"].as_str().unwrap().contains("where kube-valet gave it one"));
}

#[test]
fn an_object_given_twice_is_warned_of() {
    let output = valetctl("lint -f -", manifest("PodAssignmentRule", "a", SOUND).repeat(2));
    assert!(output.stdout.contains(":8: warning: metadata.name: par/a is also at <stdin>:3"), "{output:?}");
}

#[test]
fn a_file_cannot_steer_the_terminal() {
    let output = valetctl("lint -f -", manifest("PodAssignmentRule", "a", r#"{"\e[2J\n": 1}"#));
    assert!(output.stdout.contains(r"spec.\u{1b}[2J\n: unknown field"), "{output:?}");
}
