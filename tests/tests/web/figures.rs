//! The page's figures beside valetctl's.

use serde_json::{Value, json};
use valet_tests::text;

use crate::site::{SITE, words};

fn report(command: &str, list: &str) -> Vec<Value> {
    let output = SITE.cluster.valetctl(&Vec::from_iter(command.split(' ').chain(["-o", "json"])));
    output.json()[list].as_array().unwrap_or_else(|| panic!("no {list} in {output:?}")).clone()
}

#[track_caller]
fn says(path: &str, wanted: &str) {
    SITE.cluster.eventually(&format!("{path} says {wanted:?}"), || {
        let page = words(&SITE.get(&SITE.reader, path).body);
        if page.contains(wanted) { Ok(()) } else { Err(page) }
    });
}

fn counted(number: &Value, noun: &str) -> String {
    format!("{number} {noun}{}", if *number == 1 { "" } else { "s" })
}

#[test]
fn every_figure_equals_valetctls() {
    let occupants = report("group report pods", "occupants");
    assert!(occupants.len() >= 3 && occupants.iter().any(|row| row["waiting"] == 1), "{occupants:?}");
    for row in &occupants {
        let (cpus, memory) =
            (row["cpuMillis"].as_f64().unwrap() / 1e3, row["memoryMebibytes"].as_f64().unwrap() / 1024.0);
        let figures = format!("{} {} {cpus:.2} {memory:.2}", row["pods"], row["waiting"]);
        let [group, pool, namespace] = ["group", "pool", "namespace"].map(|field| text(&row[field]));
        says(&format!("/groups/{group}"), &format!("{group}/{pool} {namespace} {figures}"));
    }
    for group in report("group report nags", "groups") {
        for pool in group["pools"].as_array().unwrap() {
            let full = match &pool["fullPercent"] {
                Value::Null => "No node".to_owned(),
                percent => format!("{percent}% {}", text(&pool["scarcestResource"])),
            };
            let pods: u64 =
                occupants.iter().filter(|row| row["pool"] == pool["name"]).filter_map(|row| row["pods"].as_u64()).sum();
            says(
                "/",
                &format!(
                    "{} of {}, {} {full}",
                    pool["current"],
                    counted(&pool["desired"], "node"),
                    counted(&pods.into(), "pod")
                ),
            );
        }
    }
    let nodes = report("group report nodes", "nodes");
    for node in &nodes {
        says(
            "/groups/workloads",
            &format!("{} {}% {}", text(&node["name"]), node["fullPercent"], text(&node["scarcestResource"])),
        );
    }
    let rules = report("rule report", "rules");
    for rule in &rules {
        let path =
            text(&rule["name"]).replace('/', &rule["namespace"].as_str().map_or("/".into(), |it| format!("/{it}/")));
        let last = rule["lastMatched"].as_str().map_or("none seen".into(), |time| time[..16].replace('T', " "));
        says(
            &format!("/rules/{path}"),
            &format!("Priority {} Running pods {} Last match {last}", rule["priority"], rule["pods"]),
        );
    }
    let misplaced: usize = report("drift", "misplaced").iter().map(|it| it["pods"].as_array().unwrap().len()).sum();
    assert!(misplaced > 0);
    let pods = SITE.cluster.list("Pod").len();
    says("/", &format!("Nodes {} Pods {pods} Pending 1 Misplaced {misplaced} Rules {}", nodes.len(), rules.len()));

    let checkout = SITE.cluster.list_labelled("Pod", "workload-name=checkout").remove(0);
    let name = text(&checkout["metadata"]["name"]);
    let explained = report(&format!("explain {name} -n shop"), "pods").remove(0);
    for share in explained["split"]["workload"]["subsets"].as_array().unwrap() {
        says(
            &format!("/pods/shop/{name}"),
            &format!("{} {}/{}", text(&share["name"]), share["current"], share["desired"]),
        );
    }
    for by in explained["excluded"].as_array().unwrap() {
        says(&format!("/pods/shop/{name}"), &format!("{} {}", by["nodes"].as_array().unwrap().len(), text(&by["by"])));
    }
}

#[test]
fn a_preview_names_the_idle_cron_job_that_plan_names() {
    let job = valet_tests::pod("nightly").label("app", "nightly").workload("Job", 1);
    let spec = json!({"schedule": "0 3 29 2 *", "jobTemplate": {"spec": job["spec"]}});
    SITE.cluster
        .create(json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec}));
    let spec = json!({"targetLabels": {"app": "nightly"}, "scheduling": {"nodeSelector": {"disk": "sdd"}}});
    let typo = valet_tests::cluster_rule("typo", spec).to_string();
    let planned = SITE.cluster.valetctl_with_input(&["plan", "-f", "-", "-o", "json"], &typo).json();
    assert_eq!(planned["idle"][0]["owner"], "cronjob/nightly");
    SITE.cluster.eventually("the page names it too", || {
        let page = words(&SITE.preview(&SITE.reader, &typo).body);
        if page.contains("1 idle workload with nowhere to go") && page.contains("cronjob/nightly") {
            Ok(())
        } else {
            Err(page)
        }
    });
}
