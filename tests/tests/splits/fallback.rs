//! Subsets whose nodes vanish, stay away, and return.

use jiff::Timestamp;
use serde_json::{Value, json};
use valet_tests::{is_ready, text, with};

use crate::history::History;
use crate::site::{Site, spot_with_a_floor, subset};
use crate::{kind_of, subset_of};

#[test]
fn a_workload_falls_back_when_its_spot_nodes_vanish_and_returns_with_them_never_below_its_min() {
    let site = Site::new("vanish", &["on-demand", "spot", "outside"]);
    site.split(spot_with_a_floor(json!({"fallbackSeconds": 2, "retrySeconds": 5})));
    site.evict(json!({}));
    site.create(site.pod("web").workload("Deployment", 10));
    let pods = site.wait_for("web", &[("on-demand", 3), ("spot", 7)]);
    site.delete("Node", &site.node_name("spot"));
    for pod in pods.iter().filter(|pod| kind_of(pod) == "spot") {
        site.delete("Pod", &site.path(text(&pod["metadata"]["name"])));
    }
    site.wait_for("web", &[("on-demand", 10)]);
    site.eventually("the rule and the policy say why", || {
        let (shunned, policy) = (site.status()["shunned"][0].clone(), site.get("PodEvictionPolicy", site.name));
        let facts = json!([shunned["workload"], shunned["subset"], policy["status"]["blocked"][0]["reason"]]);
        (facts == json!(["deployment/web", "spot", "EmptySubset"])).then_some(()).ok_or(facts)
    });

    let history = History::start(&site);
    site.create(site.node("spot"));
    site.wait_for("web", &[("on-demand", 3), ("spot", 7)]);
    assert_eq!(history.seen().pods.len(), 17);
    assert_eq!(history.seen().fewest_ready["on-demand"], 3);
    site.eventually("nothing is shunned or off its split", || {
        site.status()["shunned"].is_null() && site.status()["offSplit"].is_null()
    });
}

#[test]
fn a_subset_that_stays_broken_is_tried_with_one_pod_in_each_retry() {
    let site = Site::new("broken", &["on-demand"]);
    site.split(spot_with_a_floor(json!({"fallbackSeconds": 1, "retrySeconds": 4})));
    site.create(site.pod("web").workload("Deployment", 5));
    site.wait_for("web", &[("on-demand", 5)]);
    let (history, mut replicas) = (History::start(&site), 5);
    let mut trials = site.eventually("spot has been tried three times", || {
        replicas += 1;
        site.scale("Deployment", "web", replicas);
        let created =
            |pod: &Value| text(&pod["metadata"]["creationTimestamp"]).parse::<Timestamp>().unwrap().as_second();
        let seen = history.seen();
        let trials = seen.pods.values().filter(|(pod, _)| subset_of(pod) == "spot").map(|(pod, _)| created(pod));
        Some(Vec::from_iter(trials)).filter(|trials| trials.len() >= 3)
    });
    trials.sort();
    assert!(trials.windows(2).all(|pair| pair[1] - pair[0] >= 4), "{trials:?}");
    site.wait_for("web", &[("on-demand", replicas)]);
}

#[test]
fn a_stateful_set_falls_back_too() {
    let site = Site::new("stateful", &["on-demand"]);
    site.split(spot_with_a_floor(json!({"fallbackSeconds": 1})));
    site.create(site.pod("db").workload("StatefulSet", 5));
    site.wait_for("db", &[("on-demand", 5)]);
}

#[test]
fn a_job_that_may_not_fail_is_split_and_never_evicted() {
    let site = Site::new("job", &[]);
    site.split(spot_with_a_floor(json!({"fallbackSeconds": 1})));
    site.evict(json!({"include": ["Jobs"]}));
    let history = History::start(&site);
    let job = |name| with(site.pod(name).workload("Job", 10), json!({"spec": {"backoffLimit": 0}}));
    site.create(job("early"));
    site.create(site.pod("bare"));
    site.eventually("the Job has its pods", || {
        site.pods("early").iter().filter(|it| !subset_of(it).is_empty()).count() == 10
    });
    // The Deployment only shows that the time to fall back has passed.
    site.create(site.pod("web").workload("Deployment", 1));
    site.eventually("the Deployment has given up on a subset", || site.status()["shunned"].is_array());
    site.create(site.node("on-demand"));
    site.wait_for("early", &[("on-demand", 10)]);
    site.eventually("the bare pod runs", || is_ready(&site.get("Pod", &site.path("bare"))));

    site.create(site.node("spot"));
    site.split(spot_with_a_floor(json!({})));
    site.create(job("late"));
    site.wait_for("late", &[("on-demand", 3), ("spot", 7)]);
    site.eventually("the policy leaves the early Job's pods where they are", || {
        site.get("PodEvictionPolicy", site.name)["status"]["blocked"][0]["reason"] == "JobWouldFail"
    });
    let of_jobs =
        history.seen().pods.values().filter(|(pod, _)| pod["metadata"]["labels"]["job-name"].is_string()).count();
    assert_eq!(of_jobs, 20);
    assert!(site.list_in("Job", site.name).iter().all(|job| job["status"]["failed"].is_null()));
}

#[test]
fn pods_that_wait_for_a_subset_fall_back_though_it_is_renamed() {
    let site = Site::new("renamed", &["on-demand"]);
    let mut split = spot_with_a_floor(json!({"fallbackSeconds": 3600}));
    site.split(split.clone());
    site.create(site.pod("web").workload("Deployment", 4));
    site.wait_for("web", &[("on-demand", 2), ("not Ready", 2)]);
    site.eventually("all have their subset", || site.pods("web").iter().all(|pod| !subset_of(pod).is_empty()));
    (split["subsets"][1]["name"], split["fallbackSeconds"]) = ("cheap".into(), 1.into());
    site.split(split);
    site.wait_for("web", &[("on-demand", 4)]);
    site.eventually("it is shunned under its new name", || site.status()["shunned"][0]["subset"] == "cheap");
}

#[test]
fn a_fallback_is_an_event_on_the_workload_and_a_warning_below_a_min_and_those_pods_return_first() {
    let site = Site::new("warned", &["spot"]);
    let spot = json!({"weight": 1, "tolerations": [{"key": "spot", "operator": "Exists"}]});
    let split = |min| json!({"subsets": [subset("on-demand", json!({"weight": 1, "min": min})), subset("spot", spot.clone())], "fallbackSeconds": 1, "retrySeconds": 1});
    site.split(split(0));
    let floor = json!({"priority": 1, "targetLabels": {"workload-name": "z-floor"}, "scheduling": {"split": split(1)}});
    site.create(valet_tests::rule(site.name, "floor", floor));
    site.sync_webhook();
    site.create_all(["a-plain", "z-floor"].map(|name| site.pod(name).workload("Deployment", 2)));
    for (name, kind) in [("a-plain", "Normal"), ("z-floor", "Warning")] {
        site.wait_for(name, &[("spot", 2)]);
        let event = site.eventually("there is an Event", || {
            site.events().into_iter().find(|it| it["involvedObject"]["name"] == name)
        });
        assert_eq!([&event["involvedObject"]["kind"], &event["type"]], ["Deployment", kind], "{event}");
    }
    site.create(site.node("on-demand"));
    site.evict(json!({"maxPerMinute": 1, "afterSeconds": 5}));
    site.wait_for("z-floor", &[("on-demand", 1), ("spot", 1)]);
    site.wait_for("a-plain", &[("spot", 2)]);
}
