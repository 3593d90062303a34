use serde_json::{Value, json};

use crate::valetctl;

fn scheduling(arguments: &str) -> Value {
    valetctl(&format!("rule create a {arguments} -N -o json"), "").json()["spec"]["scheduling"].clone()
}

#[test]
fn a_group_takes_numbers_percentages_and_a_default() {
    let group = valetctl("-N group create g -t a=b,worker= x:1:LabelAndTaint rest y:25% -o json", "").json();
    let spec = json!({
        "targetLabels": {"a": "b", "worker": ""},
        "assignments": [{"name": "x", "numDesired": 1, "mode": "LabelAndTaint"}, {"name": "y", "percentDesired": 25}],
        "defaultAssignment": {"name": "rest"},
    });
    assert_eq!((&group["kind"], &group["spec"]), (&json!("NodeAssignmentGroup"), &spec));
}

#[test]
fn names_that_look_like_other_types_stay_text() {
    let printed = valetctl("group create on -t y=010,n=1e3,a=1_0,b=0o7 true:1 no:1 null:DEFAULT -N", "").stdout;
    let linted = valetctl("lint -f -", &printed);
    assert_eq!(linted.code, 0, "{printed}{linted:?}");
}

#[test]
fn a_namespace_makes_the_rule_namespaced() {
    let rule = valetctl("rule create a nodes -S a=b -n team -N -o json", "").json();
    assert_eq!([&rule["kind"], &rule["metadata"]["namespace"]], ["PodAssignmentRule", "team"]);
    assert_eq!(valetctl("rule create a nodes -S a=b -N -o json", "").json()["kind"], "ClusterPodAssignmentRule");
}

#[test]
fn the_node_kinds_give_pools_affinity_or_a_selector() {
    let pool = json!({"group": "g", "assignments": ["a", "b"], "placement": "Require"});
    assert_eq!(scheduling("require -A g/a,b"), json!({"pools": [pool]}));
    assert_eq!(scheduling("prefer -A g"), json!({"pools": [{"group": "g", "placement": "Prefer", "weight": 100}]}));
    assert_eq!(scheduling("nodes -S a=b,c=d"), json!({"nodeSelector": {"a": "b", "c": "d"}}));
    let term = json!({"matchExpressions": [{"key": "k", "operator": "In", "values": ["x", "y"]}]});
    assert_eq!(
        scheduling("require -a k=x,y")["affinity"]["nodeAffinity"],
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}})
    );
    assert_eq!(
        scheduling("prefer -a k=x,y")["affinity"]["nodeAffinity"],
        json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]})
    );
}

#[test]
fn the_others_kinds_point_at_the_selected_pods() {
    let term = |key| json!({"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": key});
    let hard = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term("zone")]});
    let weighted = json!({"weight": 100, "podAffinityTerm": term("kubernetes.io/hostname")});
    let soft = json!({"preferredDuringSchedulingIgnoredDuringExecution": [weighted]});
    assert_eq!(scheduling("prefer-others -t app=db")["affinity"], json!({"podAffinity": soft}));
    assert_eq!(scheduling("avoid-others -t app=db")["affinity"], json!({"podAntiAffinity": soft}));
    assert_eq!(scheduling("require-others -t app=db -F zone")["affinity"], json!({"podAffinity": hard}));
    assert_eq!(scheduling("deny-others -t app=db -F zone")["affinity"], json!({"podAntiAffinity": hard}));
}

#[test]
fn arguments_that_make_no_sound_object_are_refused_with_the_cause() {
    for (arguments, cause) in [
        ("group create g a:many", "\"many\" is no size"),
        ("group create g a:101%", "percentDesired"),
        ("group create g a:1:Tainted", "LabelAndTaint"),
        ("group create g a b", "both DEFAULT"),
        ("group create g a:1 a:2", "spec.assignments[1].name"),
        ("group create G a:1", "metadata.name"),
        ("group create g a:1 -t disk", "KEY=VALUE"),
        ("group create g a:1 -t a=b,a=c", "a label has one value"),
        ("rule create a require", "need -A"),
        ("rule create a require -A g/", "assignments[0]"),
        ("rule create a nodes", "needs -S"),
        ("rule create a nodes -S a=b -A g", "-A goes only with"),
        ("rule create a deny-others", "need -t"),
    ] {
        valetctl(&format!("{arguments} --dry-run"), "").could_not_run(cause);
    }
}
