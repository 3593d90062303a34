//! Nodes that the API server refuses to update, as under an admission policy.

use serde_json::{Value, json};

use crate::site::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const REFUSAL: &str = "this node is frozen";

/// Has the API server refuse every update of one of the site's nodes.
fn freeze(site: &Site, short: &str) {
    let node = site.id(short);
    let nodes = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes"]});
    let policy = json!({"metadata": {"name": site.name}, "spec": {
        "matchConstraints": {"resourceRules": [nodes]},
        "validations": [{"expression": format!("object.metadata.name != '{node}'"), "message": REFUSAL}],
    }});
    site.request("POST", &format!("/apis/{ADMISSION}/validatingadmissionpolicies"), &policy).unwrap();
    site.create(json!({
        "apiVersion": ADMISSION, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": site.name},
        "spec": {"policyName": site.name, "validationActions": ["Deny"]},
    }));
    site.eventually("the policy is in force", || site.try_patch("Node", &node, json!({})).is_err());
}

fn unfreeze(site: &Site) {
    let policy = format!("/apis/{ADMISSION}/validatingadmissionpolicies/{}", site.name);
    site.request("DELETE", &policy, &Value::Null).unwrap();
}

fn set_pool(site: &Site, size: usize, moves_per_minute: usize) {
    site.set_group(json!({"maxMovesPerMinute": moves_per_minute, "assignments": [{"name": "p", "numDesired": size}]}));
}

#[test]
fn a_node_that_cannot_join_gets_a_warning_event_and_another_takes_its_place() {
    let site = Site::new("cannot-join");
    site.add_nodes("abcde");
    freeze(&site, "a");
    let recording = site.record();
    set_pool(&site, 3, 0);

    site.wait_pools("- p p p -");
    site.wait_message("refusing writes: cannot-join-a");
    let event = site.eventually("the group has a MoveFailed Event", || {
        let events = site.list_in("Event", "default");
        events.into_iter().find(|it| it["involvedObject"]["name"] == site.name && it["reason"] == "MoveFailed")
    });
    let message = event["message"].as_str().unwrap();
    assert!(event["type"] == "Warning" && message.contains(&site.id("a")) && message.contains(REFUSAL), "{event}");
    assert!(!site.events().iter().any(|text| text.starts_with(&format!("Moved {}", site.id("a")))));

    unfreeze(&site);
    site.wait_reason("Satisfied");
    site.wait_caught_up();
    let sizes: Vec<_> = recording.states().iter().map(|nodes| members(nodes, &site.key(), "p")).collect();
    assert_eq!(sizes, [1, 2, 3]);
}

/// The pool shrinks to nothing, so that no other node can make the refused move instead.
#[test]
fn a_node_that_cannot_leave_is_not_counted_in_recent_moves_and_leaves_once_it_can() {
    let site = Site::alone("cannot-leave");
    site.add_nodes("abcdef");
    set_pool(&site, 4, 4);
    site.wait_pools("p p p p - -");
    freeze(&site, "a");
    let failed_writes = || site.controller().metric("valet_node_writes_total", &[("outcome", "error")]).unwrap();
    let before = failed_writes();

    set_pool(&site, 0, 4);
    site.wait_pools("p - - - - -");
    let recent_moves = || site.get(GROUP, site.name)["status"]["recentMoves"].as_array().unwrap().clone();
    let began = recent_moves()[0]["time"].clone();
    // The first entry's time is compared too, since a record that has expired and filled again could have any sum.
    let wait_recorded = |moves: u64| {
        site.eventually(&format!("{moves} moves are on record"), || {
            let recent = recent_moves();
            let sum: u64 = recent.iter().map(|entry| entry["count"].as_u64().unwrap()).sum();
            equal((sum, recent.first().map(|entry| entry["time"].clone())), (moves, Some(began.clone())))
        });
    };
    site.eventually("the node has been tried again", || failed_writes() >= before + 2.0);
    wait_recorded(3);

    unfreeze(&site);
    site.wait_pools("- - - - - -");
    site.wait_reason("Satisfied");
    wait_recorded(4);
}

#[test]
fn a_node_that_cannot_leave_does_not_keep_the_last_move_of_the_minute_from_another() {
    let site = Site::new("last-move");
    site.add_nodes("abc");
    set_pool(&site, 2, 1);
    site.wait_pools("p p -");
    freeze(&site, "a");

    set_pool(&site, 0, 1);
    site.wait_pools("p - -");
    // Otherwise its failed writes would show in the counters that other tests read.
    site.delete("Node", &site.id("a"));
}

#[test]
fn a_member_is_not_given_up_for_a_replacement_that_refuses() {
    let site = Site::new("unreplaced");
    site.add_nodes("ab");
    site.set_group(json!({"assignments": [{"name": "p", "numDesired": 1, "mode": "LabelAndTaint"}]}));
    site.wait_pools("p -");
    freeze(&site, "b");
    site.cordon("a", true);
    site.wait_message("refusing writes: unreplaced-b");
    site.wait_caught_up();
    assert_eq!(site.labels(&site.key()), "p -");
    unfreeze(&site);
    site.wait_pools("- p");
}
