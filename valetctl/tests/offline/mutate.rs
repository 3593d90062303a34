use serde_json::{Value, json};

use crate::{Output, manifest, valetctl, with_files};

const POD: &str =
    "apiVersion: v1\nkind: Pod\nmetadata: {name: web, namespace: shop}\nspec: {containers: [{name: a}]}\n";

fn rule(spec: &str) -> String {
    manifest("ClusterPodAssignmentRule", "a", spec)
}

fn on_ssd() -> String {
    rule("{targetOwnerKinds: [None], scheduling: {nodeSelector: {disk: ssd}}}")
}

fn mutate(flags: &str, rules: &str, manifests: &str) -> Output {
    with_files(
        &format!("mutate --rules rules.yaml -f app.yaml {flags}"),
        &[("rules.yaml", rules), ("app.yaml", manifests)],
    )
}

#[test]
fn each_kind_gets_the_rules_for_the_owner_that_its_pods_would_have() {
    let rules = ["None", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"].map(|owner| {
        let spec = format!("{{targetOwnerKinds: [{owner}], scheduling: {{nodeSelector: {{owner: {owner}}}}}}}");
        manifest("PodAssignmentRule", &owner.to_lowercase(), &spec)
    });
    let pod = json!({"spec": {"containers": [{"name": "a"}]}});
    let workload = json!({"spec": {"template": pod}});
    let cron_job = json!({"spec": {"jobTemplate": workload}});
    for (version, kind, body, at, owner) in [
        ("v1", "Pod", &pod, "", "None"),
        ("apps/v1", "Deployment", &workload, "/spec/template", "ReplicaSet"),
        ("apps/v1", "ReplicaSet", &workload, "/spec/template", "ReplicaSet"),
        ("apps/v1", "StatefulSet", &workload, "/spec/template", "StatefulSet"),
        ("apps/v1", "DaemonSet", &workload, "/spec/template", "DaemonSet"),
        ("batch/v1", "Job", &workload, "/spec/template", "Job"),
        ("batch/v1", "CronJob", &cron_job, "/spec/jobTemplate/spec/template", "Job"),
    ] {
        let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": body["spec"]});
        let mutated = mutate("-o json", &rules.concat(), &object.to_string()).json();
        let pod = mutated.pointer(at).unwrap();
        assert_eq!(pod["spec"]["nodeSelector"], json!({"owner": owner}), "{kind}");
        assert_eq!(pod["metadata"]["annotations"]["kube-valet.io/rules"], format!("par/{}", owner.to_lowercase()));
        assert_eq!([&pod["metadata"]["ownerReferences"], &pod["metadata"]["labels"]], [&Value::Null; 2]);
    }
}

#[test]
fn other_kinds_pass_through_as_they_were_written() {
    let others = "# Keep me.\nkind: Job\napiVersion: batch.volcano.sh/v1alpha1\nspec: {template: {spec: {z: 0x10, a: &a yes}}}\n";
    let output = mutate("", &on_ssd(), &format!("{others}---\n{POD}---\n{others}")).stdout;
    assert!(output.starts_with(&format!("{others}---\n")) && output.ends_with(&format!("---\n{others}")), "{output}");
}

#[test]
fn a_list_stays_a_list_and_a_second_pass_changes_nothing() {
    let list = format!("apiVersion: v1\nkind: List\nitems:\n- {}", POD.replace('\n', "\n  "));
    assert_eq!(mutate("-o json", &on_ssd(), &list).json()["items"][0]["spec"]["nodeSelector"], json!({"disk": "ssd"}));
    let once = mutate("", &on_ssd(), &list).stdout;
    assert_eq!(mutate("", &on_ssd(), &once).stdout, once);
    assert_eq!(mutate("--diff", &on_ssd(), &once).stdout, "");
}

#[test]
fn the_diff_shows_valets_changes_and_not_the_servers_defaults() {
    let output = mutate("--diff", &on_ssd(), POD);
    let changed: Vec<_> = output.stdout.lines().filter(|line| line.starts_with(['+', '-'])).collect();
    let expected = [
        "--- shop/pod/web",
        "+++ shop/pod/web (admitted)",
        "+  annotations:",
        "+    kube-valet.io/rules: cpar/a",
        "+  nodeSelector:",
        "+    disk: ssd",
    ];
    assert_eq!((output.code, changed), (0, expected.into()));
}

#[test]
fn a_rule_meets_the_servers_default_tolerations() {
    let rules = rule(
        "{scheduling: {mergeStrategy: IfUnset, tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]}}",
    );
    let spec = &mutate("-o json", &rules, POD).json()["spec"];
    let seconds: Vec<_> =
        spec["tolerations"].as_array().unwrap().iter().map(|it| it["tolerationSeconds"].as_u64()).collect();
    assert_eq!(seconds, [Some(300), None]);
    assert_eq!(spec["schedulerName"], "default-scheduler");
}

#[test]
fn namespaces_and_exclusive_pools_come_from_the_files() {
    let rules = rule("{scheduling: {nodeSelectorFromNamespace: {team: owner}}}")
        + &manifest("NodeAssignmentGroup", "g", "{existingLabel: pool, assignments: [{name: gpu, access: Exclusive}]}")
        + "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {owner: blue}}\n";
    let pod = mutate("-o json", &rules, POD).json();
    assert_eq!(pod["spec"]["nodeSelector"], json!({"team": "blue"}));
    assert_eq!(pod["metadata"]["annotations"]["kube-valet.io/placement"], "requires: pool notin (gpu)");
}

#[test]
fn a_refused_pod_is_a_finding_with_its_line() {
    let output = mutate("", &rule("{scheduling: {nodeSelectorFromNamespace: {team: owner}}}"), POD);
    assert_eq!((output.code, &*output.stdout), (1, POD));
    assert!(
        output.stderr.contains("app.yaml:4: error: spec: pod/web: refused: cpar/a needs the label owner"),
        "{output:?}"
    );
    assert!(output.stderr.contains("the input has no Namespace shop"), "{output:?}");
}

#[test]
fn a_namespace_out_of_scope_is_left_alone() {
    let scoped = r#"apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: valet, annotations: {kube-valet.io/scope: '{"bypassNamespaces": ["^sh"]}'}}"#;
    for (rules, pod, why) in [
        (on_ssd(), POD.replace("shop", "kube-system"), "always left alone"),
        (on_ssd() + scoped, POD.into(), "it matches ^sh"),
    ] {
        let output = mutate("--diff", &rules, &pod);
        assert!(output.stdout.is_empty() && output.stderr.contains(why), "{output:?}");
    }
}

#[test]
fn rules_may_come_in_the_same_stream() {
    let list = valetctl("mutate -f - -o json", on_ssd() + POD).json();
    assert_eq!(list["items"][1]["spec"]["nodeSelector"], json!({"disk": "ssd"}));
}

#[test]
fn faulty_input_prints_no_manifest() {
    mutate("", &rule("{scheduling: {nodeselector: {a: b}}}"), POD)
        .could_not_run("rules.yaml:4: error: spec.scheduling.nodes");
    let deployment =
        "apiVersion: apps/v1\nkind: Deployment\nspec:\n  template:\n    spec:\n      nodeSelector: {spot: true}\n";
    mutate("", &on_ssd(), deployment).could_not_run("app.yaml:6: error: spec.template.spec.nodeSelector.spot");
    for (right, wrong) in [
        ("{containers: [{name: a}]}", "3"),
        ("shop", "123"),
        ("{name: web, namespace: shop}", "[]"),
        ("containers: [{name: a}]", "tolerations: a"),
    ] {
        mutate("", &on_ssd(), &POD.replace(right, wrong)).could_not_run("app.yaml:");
    }
}

#[test]
fn a_workload_of_a_miswritten_type_does_not_pass_for_another_kind() {
    for (version, kind, cause) in [
        ("v1", "pod", "did you mean Pod?"),
        ("apps/v1", "Deployment.", "is not one of Deployment, ReplicaSet"),
        ("extensions/v1beta1", "Deployment", "a Deployment needs apps/v1"),
    ] {
        mutate("", &on_ssd(), &format!("apiVersion: {version}\nkind: {kind}\n")).could_not_run(cause);
    }
}
