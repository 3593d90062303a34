//! `valetctl evict`.

use serde_json::json;

use crate::site::Site;
use crate::{strict_budget, text, wait_ready};

#[test]
fn evict_asks_first_and_moves_only_what_was_named() {
    let site = Site::new("command");
    let objects =
        [site.pod("web").workload("Deployment", 2), site.pod("one").workload("Deployment", 1), site.pod("bare").json()];
    let observer = site.run(objects, 4);
    assert_eq!(site.ctl("evict").success(), "0 pods out of place, of which 0 can be moved.\n");
    site.send_to("ssd");

    let dry_run = site.ctl("evict --dry-run --yes -o json");
    let actions =
        Vec::from_iter(dry_run.json()["pods"].as_array().unwrap().iter().map(|it| text(&it["action"]).to_owned()));
    assert_eq!((dry_run.code, actions), (1, ["Restart", "Evict", "Evict", "Stay"].map(String::from).into()));
    assert!(site.ctl("evict").failure().contains("pass --yes"));
    assert!(site.valetctl_with_input(&["evict", "-n", site.name], "n\n").stdout.ends_with("Nothing was changed.\n"));
    assert!(site.ctl("evict deploy/wbe").failure().contains("deployment/wbe has no pod in the namespace command"));
    assert!(observer.removed().is_empty());

    assert!(site.ctl("evict deployments.apps/web --yes").success().ends_with("Moved 2 pods; 0 left out of place.\n"));
    assert_eq!(observer.removed().len(), 2);
    let rest = site.ctl("evict --yes -o json");
    assert_eq!(
        (rest.code, &rest.json()["moved"], &rest.json()["left"][0]["reason"]),
        (1, &json!(1), &json!("BarePod"))
    );
    wait_ready(&site, site.name, 4);
    observer.assert_no_outage();
}

#[test]
fn evict_stops_at_a_replacement_that_is_not_ready() {
    let site = Site::new("command-fails");
    let app = site.pod("web").spec(json!({"containers": [{"name": "main", "image": "command/gone"}]}));
    let observer = site.run([app.workload("Deployment", 3)], 3);
    let before = site.pod_names();
    site.kubelets().break_image("command/gone");
    site.send_to("ssd");
    let output = site.ctl("evict --yes --replacement-timeout-seconds 2");
    assert!(output.code == 1 && output.stdout.contains("a replacement did not get Ready in time"), "{output:?}");
    site.wait_undone(&before);
    observer.assert_never_short(&["web"]);
}

#[test]
fn evict_does_not_wait_for_a_budget_that_can_never_allow_it() {
    let site = Site::new("command-budget");
    let workloads = [site.pod("db").workload("StatefulSet", 2), site.pod("web").workload("Deployment", 2)];
    let observer = site.run(workloads.into_iter().chain(["db", "web"].map(|name| strict_budget(site.name, name))), 4);
    site.send_to("ssd");
    let output = site.ctl("evict --yes -o json");
    let left = &output.json()["left"][0];
    assert_eq!((output.code, &output.json()["moved"], &left["action"]), (1, &json!(2), &json!("Stay")), "{output:?}");
    assert!(text(&left["message"]).ends_with("allows no disruption, even with every pod Ready"), "{left}");
    observer.assert_never_short(&["db", "web"]);
}

#[test]
fn an_interrupted_evict_undoes_its_move() {
    let site = Site::new("command-interrupted");
    let observer = site.run([site.fragile_pod("web").workload("Deployment", 1)], 1);
    let before = site.pod_names();
    site.kubelets().break_image(&site.path("web"));
    site.send_to("ssd");
    let script = format!(
        "valetctl -n {0} evict --yes & until [ $(kubectl -n {0} get pods -o name | wc -l) = 2 ]; do sleep 0.1; done; kill $!; wait $!",
        site.name
    );
    let output = site.shell(site.dir(), &script);
    assert!(output.code == 2 && output.stdout.contains("back to its ReplicaSet"), "{output:?}");
    assert!(site.replaced_pods().is_empty());
    site.wait_undone(&before);
    observer.assert_never_short(&["web"]);
}

#[test]
fn a_user_with_the_rights_of_the_last_release_gets_warnings_from_drift_and_an_error_from_evict() {
    let site = Site::new("command-rights");
    let observer = site.run([site.pod("web").workload("Deployment", 2)], 2);
    site.send_to("ssd");
    let resources = "--resource=nag,par,cpar,pods,namespaces,nodes,replicasets,statefulsets,daemonsets,jobs";
    site.kubectl(&["create", "clusterrole", "reader", "--verb=get,list", resources]).success();
    site.kubectl(&["create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader"]).success();
    let reader = site.as_user("reader", &[]);
    let drift = site.eventually("the reader has its rights", || {
        Some(reader.valetctl(&["drift", "-n", site.name])).filter(|it| it.code == 1)
    });
    assert!(drift.stderr.contains("warning: you may not list poddisruptionbudgets; advising no rollout"), "{drift:?}");
    assert!(drift.stdout.contains("2 misplaced") && !drift.stdout.contains("rollout restart"), "{drift:?}");

    let evict = reader.valetctl(&["evict", "-n", site.name, "--yes"]);
    assert!(evict.code == 2 && evict.stderr.contains("error: you lack the right to list deployments"), "{evict:?}");
    assert!(observer.removed().is_empty());
}
