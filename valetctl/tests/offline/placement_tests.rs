//! `test`, `--strict` and `--custom-kinds`.

use crate::{Output, manifest, valetctl, with_files};

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, image: a}]}}\n";
const ROLLOUT: &str = "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata: {name: web}\n\
                       spec: {template: {spec: {containers: [{name: a, image: a}]}}}\n";

fn rule(spec: &str) -> String {
    manifest("ClusterPodAssignmentRule", "ssd", spec)
}

fn ssd() -> String {
    rule("{targetOwnerKinds: [None, ReplicaSet], scheduling: {nodeSelector: {disk: ssd}}}")
}

/// Runs a test whose cases begin on the fifth line.
fn run_cases(arguments: &str, cases: &str) -> Output {
    let test = format!(
        "apiVersion: assignments.kube-valet.io/v1alpha1\nkind: PlacementTest\nrules: [../rules]\ncases:\n{cases}"
    );
    let files = [
        ("rules/a.yaml", &*ssd()),
        ("tests/pod.yaml", POD),
        ("tests/rollout.yaml", ROLLOUT),
        ("tests/a.test.yaml", &test),
    ];
    with_files(arguments, &files)
}

fn expecting(expect: &str) -> Output {
    run_cases("test .", &format!("- name: case\n  workload: pod.yaml\n  expect: {expect}\n"))
}

#[test]
fn a_failing_case_says_what_was_expected_what_came_and_at_which_line() {
    let cases = "- name: passes
  workload: rollout.yaml
  expect: {rules: [cpar/ssd], fits: [{labels: {disk: ssd}}]}
- name: fails
  workload: pod.yaml
  expect:
    rules: [cpar/other]
    fits:
      - {labels: {disk: ssd}}
      - {labels: {disk: ssd}, taints: [{key: gpu, effect: NoSchedule}]}
    doesNotFit: [{labels: {disk: ssd}}]
    pod: {spec: {nodeSelector: {disk: hdd}}}
";
    let output = run_cases("test tests", cases);
    let expected = r#"tests/a.test.yaml:11: failed: fails (pod/web)
  expected: cpar/other applies
  got:      cpar/ssd applies
tests/a.test.yaml:14: failed: fails (pod/web)
  expected: the pod fits a node with disk=ssd, the taint gpu:NoSchedule
  got:      it is kept off by untolerated taint gpu:NoSchedule
tests/a.test.yaml:15: failed: fails (pod/web)
  expected: the pod does not fit a node with disk=ssd
  got:      it fits
tests/a.test.yaml:16: failed: fails (pod/web)
  expected: spec.nodeSelector.disk is "hdd"
  got:      it is "ssd"
2 cases in 1 file: 1 passed, 1 failed
"#;
    assert_eq!((output.code, &*output.stdout), (1, expected), "{output:?}");
}

#[test]
fn each_kind_of_expectation_can_pass_and_can_fail() {
    for (passing, failing) in [
        ("{refused: false}", "{refused: true}"),
        ("{rules: [cpar/ssd]}", "{rules: []}"),
        ("{pod: {spec: {priority: null}}}", "{pod: {spec: {nodeSelector: null}}}"),
        ("{pod: {spec: {tolerations: [{tolerationSeconds: 300}]}}}", "{pod: {spec: {tolerations: [{key: gpu}]}}}"),
        ("{pod: {spec: {volumes: []}}}", "{pod: {spec: {tolerations: []}}}"),
    ] {
        assert_eq!((expecting(passing).code, expecting(failing).code), (0, 1), "{passing}");
    }
}

#[test]
fn a_case_that_could_not_fail_or_is_misspelt_is_an_error() {
    for nothing in ["", "{}", "{fits: []}", "{rules: null}", "{pod: {spec: {}}}"] {
        expecting(nothing).could_not_run("a.test.yaml:7: error: cases[0].expect: the case expects nothing");
    }
    expecting("{refused: true, rules: []}").could_not_run("keep only refused");
    expecting("{fit: []}").could_not_run("a.test.yaml:7: error: cases[0].expect.fit: unknown field `fit`");
    expecting("{fits: [{disk: ssd}]}").could_not_run("unknown field `disk`");
    expecting("{fits: [{taints: [{key: a, effect: NoSchedul}]}]}").could_not_run("unknown variant");
    run_cases("test .", "  []").could_not_run("cases: is empty");
    run_cases("test .", "- {name: a, workload: gone.yaml, expect: {rules: []}}")
        .could_not_run("a.test.yaml:5: cannot read");
    run_cases("test .", "- {name: a, workload: ../rules, expect: {rules: []}}").could_not_run("no pod and no workload");
    run_cases("test rules", "").could_not_run("rules has no .test.yaml");
    run_cases("test rules/a.yaml", "").could_not_run("must be PlacementTest");
}

#[test]
fn junit_has_each_case_with_its_text_escaped_and_no_other_command_takes_it() {
    let cases = "- {name: \"<a> & \\\"b\\\" \\e\", workload: pod.yaml, expect: {rules: []}}\n- {name: c, workload: pod.yaml, expect: {refused: false}}";
    let output = run_cases("test tests -o junit", cases);
    let expected = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="1">
  <testsuite name="tests/a.test.yaml" tests="2" failures="1">
    <testcase name="&#60;a&#62; &#38; &#34;b&#34; \u{1b}" classname="tests/a.test.yaml" file="tests/a.test.yaml" line="5">
      <failure message="expected: no rule applies">tests/a.test.yaml:5: failed: "#;
    assert!(output.code == 1 && output.stdout.starts_with(expected), "{}", output.stdout);
    assert!(output.stdout.ends_with("line=\"6\"></testcase>\n  </testsuite>\n</testsuites>\n"), "{}", output.stdout);
    valetctl("lint -f - -o junit", "").could_not_run("only test takes -o junit");
}

#[test]
fn strict_turns_a_warning_or_an_unsatisfiable_pod_into_a_finding() {
    let codes = |command: &str, input: String| {
        ["", "--strict"].map(|flag| valetctl(&format!("{command} -f - {flag}"), &input).code)
    };
    let no_selector = || rule("{scheduling: {nodeSelector: {disk: ssd}}}");
    let forbidding = rule("{targetOwnerKinds: [None], scheduling: {nodeAntiAffinity: [{key: a, values: [b]}]}}");
    assert_eq!(codes("lint", ssd()), [0, 0]);
    assert_eq!(codes("lint", no_selector()), [0, 1]);
    assert_eq!(codes("mutate", ssd() + POD), [0, 0]);
    assert_eq!(codes("mutate", no_selector() + POD), [0, 1]);
    assert_eq!(codes("mutate", forbidding + &POD.replace("spec: {", "spec: {nodeSelector: {a: b}, ")), [0, 1]);
    assert_eq!(codes("mutate", ssd() + ROLLOUT), [0, 1]);
}

#[test]
fn mutate_handles_a_custom_kind_if_asked_and_otherwise_says_that_it_passed_it_over() {
    let passed = valetctl("mutate -f -", ssd() + ROLLOUT);
    assert!(passed.stdout.ends_with(ROLLOUT) && passed.stderr.contains("passed over the Rollout web"), "{passed:?}");
    let handled = valetctl("mutate -f - --custom-kinds --strict -o json", ssd() + ROLLOUT);
    assert_eq!((handled.code, &*handled.stderr), (0, ""));
    assert_eq!(handled.json()["items"][1]["spec"]["template"]["spec"]["nodeSelector"]["disk"], "ssd");
}

const JOB_SET: &str = "apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train}
spec:
  replicatedJobs:
  - template: {spec: {template: {spec: {containers: [{name: a, image: a}]}}}}
  - template:
      spec:
        template:
          spec: {nodeSelector: {disk: hdd}, containers: [{name: a, image: a}]}
";

#[test]
fn every_pod_template_of_a_custom_kind_is_found_at_any_depth() {
    let of_jobs = |conflict| {
        rule(&format!(
            "{{targetOwnerKinds: [Job], onConflict: {conflict}, scheduling: {{nodeSelector: {{disk: ssd}}}}}}"
        ))
    };
    let passed = valetctl("mutate -f - --strict", of_jobs("Deny") + JOB_SET);
    assert!(passed.code == 1 && passed.stderr.contains("passed over the JobSet train"), "{passed:?}");
    let refused = valetctl("mutate -f - --custom-kinds", of_jobs("Deny") + JOB_SET);
    let finding = ":15: error: spec.replicatedJobs[1].template.spec.template.spec: jobset/train: refused";
    assert!(refused.code == 1 && refused.stderr.contains(finding), "{refused:?}");

    let handled = valetctl("mutate -f - --custom-kinds -o json", of_jobs("Warn") + JOB_SET).json();
    for job in [0, 1] {
        let template = &handled["items"][1]["spec"]["replicatedJobs"][job]["template"]["spec"]["template"];
        assert_eq!(template["spec"]["nodeSelector"]["disk"], "ssd");
    }
}

#[test]
fn a_test_checks_every_pod_template_of_its_workload() {
    let test = "apiVersion: assignments.kube-valet.io/v1alpha1\nkind: PlacementTest\nrules: [rule.yaml]\n\
                cases: [{name: fits, workload: jobs.yaml, expect: {fits: [{labels: {disk: ssd}}]}}]\n";
    let output = with_files("test .", &[("rule.yaml", &ssd()), ("jobs.yaml", JOB_SET), ("a.test.yaml", test)]);
    let failure = "failed: fits (jobset/train at spec.replicatedJobs[1].template.spec.template)";
    assert!(output.code == 1 && output.stdout.contains(failure), "{output:?}");
    assert_eq!(output.stdout.matches("failed: ").count(), 1);
}

#[test]
fn what_only_looks_like_a_pod_is_no_template() {
    for (version, fields) in [
        ("kyverno.io/v1", "spec: {rules: [{pattern: {spec: {containers: [{image: '*'}]}}}]}"),
        ("monitoring.coreos.com/v1", "spec: {containers: [{name: sidecar}]}"),
        ("example.com/v1", "status: {last: {spec: {containers: []}}}"),
    ] {
        let object = format!("apiVersion: {version}\nkind: Other\nmetadata: {{name: other}}\n{fields}\n");
        let output = valetctl("mutate -f - --strict", ssd() + &object);
        assert_eq!((output.code, &*output.stderr), (0, ""), "{fields}");
    }
}
