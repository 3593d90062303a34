//! Signing in and out, and the two forms whose text and result are kept.

use serde_json::json;
use valet_tests::{Options, cluster_rule, group, namespace, node, pod, text};

use crate::browser::{Browser, ENTER};
use crate::site::{SITE, Site, words};
use crate::walks::signed_in;

fn sign_in(browser: &Browser, token: &str) {
    browser.fill("[name=token]", &format!("{token}{ENTER}"));
}

fn own_site() -> Site {
    let cluster = Options::new().kubelets().values(json!({"web": {"enabled": true}})).start();
    cluster.create(node("n1"));
    let reader = cluster.token_of(valet_tests::NAMESPACE, "valet-web");
    Site { web: cluster.start_web(), reader, cluster }
}

#[test]
fn a_preview_leads_with_what_valetctl_says_and_outlasts_a_restart_and_the_way_back() {
    let site = own_site();
    let template = pod("nightly").label("app", "nightly").workload("Job", 1)["spec"].take();
    let spec = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": template}});
    let metadata = json!({"name": "nightly", "namespace": "default"});
    site.cluster.create(json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec}));
    let browser = Browser::start(&site.cluster);
    browser.open(&site.url("/plan"));
    sign_in(&browser, &site.reader);

    let rule = |app: &str| {
        cluster_rule("typo", json!({"targetLabels": {"app": app}, "scheduling": {"nodeSelector": {"disk": "sdd"}}}))
    };
    let mut text_given = String::new();
    for (app, tone, said) in
        [("nigthly", "caution", "cpar/typo selects no pod"), ("nightly", "bad", "1 idle workload with nowhere to go")]
    {
        text_given = rule(app).to_string();
        let planned = site.cluster.valetctl_with_input(&["plan", "-f", "-"], &text_given).stdout;
        let summary = planned.lines().last().unwrap();
        assert!(summary.contains(said), "{planned}");
        browser.fill("textarea", &text_given);
        browser.click(".paste button");
        browser.sees_in(&format!("main section:first-of-type li:has(.{tone})"), &format!("Result {summary}"));
    }
    browser.sees_in(
        ".findings",
        "cronjob/nightly in default a replacement would fit no node: no node matches nodeSelector disk=sdd",
    );
    browser.screenshot("plan-stranded");

    let assert_kept = || {
        browser.sees_in(".findings", "1 idle workload with nowhere to go");
        assert_eq!(browser.evaluate("document.querySelector('textarea').value"), text_given);
    };
    browser.follow("Rules");
    browser.sees("There is no rule yet");
    browser.evaluate("history.back()");
    assert_kept();
    site.web.kill();
    browser.click(".paste button");
    browser.sees("valet does not answer now");
    assert_kept();
    site.web.start_again();
    site.web.wait_ready();
    browser.click(".paste button");
    browser.sees("Your sign-in has ended");
    assert_kept();
    browser.follow("Sign in again");
    sign_in(&browser, &site.reader);
    assert_kept();

    browser.click(".viewer button");
    browser.sees("A Kubernetes token");
    assert_eq!(browser.evaluate("sessionStorage.length"), 0);
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn the_form_returns_after_a_wrong_token_and_an_outage_and_an_old_cookie_is_refused() {
    let site = own_site();
    let browser = Browser::start(&site.cluster);
    browser.open(&site.url("/rules"));
    sign_in(&browser, "wrong");
    browser.sees("This token is not accepted");
    browser.open(text(&browser.evaluate("location.href")));
    browser.sees("A Kubernetes token");

    site.cluster.api_server().kill();
    sign_in(&browser, &site.reader);
    browser.sees("The API server does not answer, so your token cannot be checked");
    site.cluster.start_api_server();
    site.cluster.eventually("the token is accepted", || site.get(&site.reader, "/").code == 200);
    sign_in(&browser, &site.reader);
    browser.sees("Sign out");

    let cookie = browser.cookie("valet-token");
    let with_cookie =
        || site.web.http().send_with("GET", "/", &[("cookie", &format!("valet-token={cookie}"))], "").unwrap().code;
    assert!(!site.reader.contains(&cookie) && with_cookie() == 200 && site.get(&cookie, "/").code == 401);
    browser.click(".viewer button");
    browser.sees("A Kubernetes token");
    assert_eq!(with_cookie(), 401);
}

#[test]
fn a_tenant_whose_pod_waits_under_a_group_that_has_changed_sees_no_other_tenants_name() {
    let site = own_site();
    let cluster = &site.cluster;
    cluster.create(namespace("acme", &[]));
    let tenants =
        |access| group("tenants", json!({"assignments": [{"name": "globex", "numDesired": 1, "access": access}]}));
    cluster.create(tenants("Exclusive"));
    cluster.kubectl(&["wait", "--for=condition=Ready", "nag/tenants", "--timeout=2m"]).success();
    cluster.sync_webhook();
    assert!(cluster.create(pod("waiting").namespace("acme"))["spec"]["affinity"].to_string().contains("globex"));
    cluster.apply(tenants("Open"));
    cluster.eventually("a reader sees the name", || {
        words(&site.get(&site.reader, "/pods/acme/waiting").body).contains("notin (globex), from")
    });

    let (browser, token) = (Browser::start(cluster), site.viewer_of("acme", "viewer"));
    browser.open(&site.url("/pods/acme/waiting"));
    sign_in(&browser, &token);
    browser.sees_in(".findings", "its node affinity against some pools");
    assert!(!text(&browser.evaluate("document.documentElement.outerHTML")).contains("globex"));
    site.crawl(&token, &["/"]).iter().for_each(|(path, page)| assert!(!page.body.contains("globex"), "{path}"));
    assert_eq!(site.get(&token, "/simulate?lose=node/n1").code, 403);
}

#[test]
fn a_simulation_says_what_valetctl_does_and_shows_the_map_before_and_after() {
    let browser = signed_in(&SITE.reader, "/nodes/node-3");
    browser.follow("it is drained");
    browser.sees_in(".findings", "drain node/node-3");
    browser.sees_in(".pair > :last-child", "cordoned drained");

    browser.fill("[name=drain]", "");
    browser.fill("[name=lose-each]", &format!("topology.kubernetes.io/zone{ENTER}"));
    let said = SITE.cluster.valetctl(&["simulate", "--lose-each", "topology.kubernetes.io/zone"]).stdout;
    browser.sees_in(".findings", said.lines().next().unwrap());
    browser.screenshot("simulate-each");
    browser.follow("lose topology.kubernetes.io/zone=b");
    browser.sees_in(".pair > :first-child", "lost");
    assert!(!text(&browser.evaluate("document.querySelector('.pair > :last-child').innerText")).contains("node-2"));

    browser.fill("[name=scale]", "deployment/cache=max");
    browser.fill("[name=namespace]", &format!("shop{ENTER}"));
    browser.sees_in("table", "one more: ");
    browser.fill("[name=lose]", &format!("zone=b{ENTER}"));
    browser.sees_in(".findings", "no node matches \"zone=b\"");
    assert_eq!(browser.errors(), [""; 0]);
}
