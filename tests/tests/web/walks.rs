//! What people do with the page, in a browser.

use serde_json::json;
use valet_tests::{Options, cluster_rule, group, namespace, node, pod, text};

use crate::browser::{Browser, ENTER, TAB};
use crate::site::SITE;

pub fn signed_in(token: &str, path: &str) -> Browser<'static> {
    let browser = Browser::start(&SITE.cluster);
    browser.open(&SITE.url(path));
    browser.sees("Sign in");
    browser.screenshot("sign-in");
    browser.fill("[name=token]", &format!("{token}{ENTER}"));
    browser.sees("Sign out");
    browser
}

#[test]
fn an_operator_finds_why_a_pod_is_pending_and_why_another_is_not_yet_moved() {
    let browser = signed_in(&SITE.reader, "/");
    assert_eq!(browser.evaluate("document.cookie"), "");
    browser.follow("pod/train");
    browser.sees_in(".findings", "cpar/training requires the pool accelerators/gpu, which has no node");
    browser.follow("cpar/training");
    browser.sees("requires: the pool gpu in nag/accelerators");

    // From here on by keyboard alone.
    browser.press("/");
    browser.sees_in("h1", "Workloads");
    browser.press(&format!("/cache{ENTER}"));
    SITE.cluster.eventually("the search is in the address", || {
        text(&browser.evaluate("location.search")).starts_with("?q=cache")
    });
    let tabs = (0..20).position(|_| {
        browser.press(TAB);
        browser.evaluate("document.activeElement.innerText") == "deployment/cache"
    });
    assert!(tabs.is_some(), "Tab does not reach the result");
    browser.press(ENTER);
    browser.sees_in(".findings", "it waits for its turn under pep/active-shop");
    browser.click(".findings a");
    browser.sees_in(".findings", "from par/maintenance");
    browser.follow("pep/active-shop");
    browser.sees("Moves under way");
    assert_eq!(browser.errors(), [""; 0]);

    browser.click(".viewer button");
    browser.sees("Sign in");
}

#[test]
fn an_edit_is_previewed_with_the_map_before_and_after_and_nothing_is_written() {
    let browser = signed_in(&SITE.reader, "/plan");
    let stored = SITE.cluster.get("NodeAssignmentGroup", "workloads");
    let mut edited = group("workloads", stored["spec"].clone());
    edited["spec"]["assignments"][0]["numDesired"] = 4.into();
    browser.fill("textarea", &edited.to_string().replace("numDesired", "numDesierd"));
    browser.click(".paste button");
    browser.sees("line 1: spec.assignments[0].numDesierd: unknown field; did you mean numDesired?");

    browser.fill("textarea", &edited.to_string());
    browser.click(".paste button");
    let planned = SITE.cluster.valetctl_with_input(&["plan", "-f", "-"], &edited.to_string()).stdout;
    let summary = planned.lines().last().unwrap();
    assert!(summary.starts_with("2 moves") && !summary.contains(" 0 running"), "{planned}");
    browser.sees(summary);
    browser.sees_in(".pair > :first-child", "jobs 2 nodes");
    browser.sees_in(".pair > :last-child", "jobs 4 nodes");
    browser.sees("Pods that would have to move");
    browser.screenshot("plan");
    assert_eq!(SITE.cluster.get("NodeAssignmentGroup", "workloads")["spec"], stored["spec"]);
}

#[test]
fn every_page_fits_a_phone_and_a_desktop_in_light_and_dark() {
    let browser = signed_in(&SITE.reader, "/");
    let pages = [
        ("overview", "/"),
        ("group", "/groups/workloads"),
        ("node", "/nodes/node-3"),
        ("rules", "/rules"),
        ("rule", "/rules/cpar/spot-with-a-floor"),
        ("workloads", "/workloads"),
        ("workload", "/workloads/shop/Deployment/cache"),
        ("pod", "/pods/research/train"),
        ("policy", "/policies/active-shop"),
        ("paste", "/plan"),
        ("simulate", "/simulate?lose=topology.kubernetes.io/zone%3Db&scale=deploy/cache%3D40&namespace=shop"),
    ];
    let mut backgrounds = Vec::new();
    for (device, width, scheme) in [("desktop", 1280, "light"), ("phone", 360, "dark")] {
        browser.resize(width, 800);
        browser.prefer(scheme);
        for (name, path) in pages {
            browser.open(&SITE.url(path));
            assert_eq!(browser.evaluate("performance.getEntriesByType('navigation')[0].responseStatus"), 200, "{path}");
            browser.screenshot(&format!("{name}-{device}"));
            assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), width, "{path} on a {device}");
        }
        backgrounds.push(browser.evaluate("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_pool_changes_without_a_reload_markup_stays_text_and_stale_data_says_so() {
    const MARKUP: &str = "<img src=x id=injected>\"'</td>";
    let cluster = Options::new().start();
    let browser = Browser::start(&cluster);
    let (ui, url) = cluster.start_ui();
    let at = |path: &str| format!("http://127.0.0.1:{}{path}", ui.port());
    browser.open(&url);
    browser.sees("There is no group yet");
    browser.screenshot("empty");
    assert_eq!(browser.evaluate("location.href"), at("/"));

    let of_size = |size: u32| {
        group(
            "work",
            json!({"assignments": [{"name": "jobs", "numDesired": size}], "defaultAssignment": {"name": "rest"}}),
        )
    };
    let nodes = |numbers: std::ops::Range<usize>| {
        numbers.map(|number| node(&format!("n{number}")).zone(["a", "b", "c"][number % 3]))
    };
    cluster.create_all(nodes(0..6));
    cluster.apply(of_size(1));
    browser.follow("work");
    browser.sees_in(".map", "jobs 1 node,");
    browser.evaluate("window.kept = document.querySelector('.pools .name > a'), kept.focus()");
    cluster.apply(of_size(3));
    browser.sees_in(".map", "jobs 3 nodes");
    browser.sees("from rest to jobs: the pool was short");
    // A warning comes above the link, and goes again once there are enough nodes.
    cluster.apply(of_size(7));
    browser.sees_in(".map", "jobs 6 nodes");
    assert_eq!(browser.evaluate("document.activeElement === window.kept"), true);
    cluster.create_all(nodes(6..90).chain([node("cordoned").zone("a").cordoned()]));
    cluster.create_all((0..40).map(|number| {
        pod(&format!("p{number}")).on_node(&format!("n{}", number * 2)).request("cpu", &format!("{}", 1 + number % 8))
    }));
    cluster
        .eventually("the nodes are tiles", || browser.evaluate("document.querySelectorAll('.tiles a').length") == 91);
    assert_eq!(browser.evaluate("document.activeElement === window.kept"), true);
    browser.screenshot("tiles");

    cluster.create(namespace("marked", &[]));
    cluster.create(cluster_rule(
        "marked",
        json!({"targetLabels": {"a": "b"}, "scheduling": {"annotations": {"note": MARKUP}}}),
    ));
    cluster.sync_webhook();
    let owner = json!({"apiVersion": "a/v1", "kind": MARKUP, "name": MARKUP, "uid": "1", "controller": true});
    cluster.create(
        pod("marked").namespace("marked").label("a", "b").with(json!({"metadata": {"ownerReferences": [owner]}})),
    );
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": format!("1 Insufficient {MARKUP}")});
    cluster.patch_status("Pod", "marked/marked", json!({"conditions": [condition]}));
    for path in ["/", "/rules/cpar/marked", "/workloads?namespace=marked", "/pods/marked/marked"] {
        browser.open(&at(path));
        browser.sees("<img src=x id=injected>");
        assert_eq!(browser.evaluate("document.getElementById('injected')"), json!(null), "{path}");
    }
    browser.click(".facts a");
    browser.sees_in("h1", MARKUP);
    browser.open(&at("/workloads"));
    browser.fill("[name=q]", &format!("{MARKUP}{ENTER}"));
    cluster.eventually("the search has run", || {
        browser.evaluate("document.querySelector('[name=q]').defaultValue") == MARKUP
    });
    assert_eq!(browser.errors(), [""; 0]);

    browser.open(&at("/"));
    cluster.api_server().kill();
    browser.sees("Stale. valet lost touch with the API server");
    browser.screenshot("stale");
    cluster.start_api_server();
    cluster.eventually("the page is current again", || {
        !text(&browser.evaluate("document.body.innerText")).contains("Stale")
    });
    ui.kill();
    browser.sees("Stale. valet does not answer");
}
