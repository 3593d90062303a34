//! Who gets an answer, and what is in it.

use serde_json::json;
use valet_tests::{Endpoint, Options, cluster_rule, group, namespace, node, pod, rule};

use crate::site::{SITE, Site, words};

const PATHS: [&str; 10] = [
    "/",
    "/nodes",
    "/groups/workloads",
    "/rules",
    "/rules/cpar/jobs",
    "/workloads",
    "/pods/research/train",
    "/plan",
    "/simulate",
    "/nowhere",
];

#[test]
fn there_is_no_answer_without_a_valid_token_and_the_cookie_is_guarded() {
    let web = SITE.web.http();
    for path in PATHS {
        for reply in
            [web.get(path).unwrap(), SITE.get("forged", path), SITE.get(&SITE.reader[..SITE.reader.len() - 8], path)]
        {
            assert!(reply.code == 401 && words(&reply.body).contains("Sign in"), "{path}: {reply:?}");
            assert!(
                reply.headers["content-security-policy"]
                    .to_str()
                    .unwrap()
                    .starts_with("default-src 'none'; script-src 'self';")
            );
        }
    }
    assert_eq!(SITE.preview("forged", "a: b").code, 401);

    let sign_in = |token: &str, next: &str, more: (&str, &str)| {
        let headers = [("content-type", "application/x-www-form-urlencoded"), more];
        web.send_with("POST", "/sign-in", &headers, format!("token={token}&next={next}")).unwrap()
    };
    let https = ("x-forwarded-proto", "https");
    assert_eq!(sign_in("forged", "/", https).code, 401);
    assert_eq!(sign_in(&SITE.reader, "/", ("sec-fetch-site", "cross-site")).code, 403);
    for (next, location) in
        [("/rules", "/rules"), ("//example.com", "/"), ("/%5Cexample.com", "/"), ("https://example.com", "/")]
    {
        assert_eq!(sign_in(&SITE.reader, next, https).headers["location"], location);
    }
    let cookie = sign_in(&SITE.reader, "/", https).headers["set-cookie"].to_str().unwrap().to_owned();
    assert!(
        ["HttpOnly", "SameSite=Lax", "Secure"].iter().all(|it| cookie.split("; ").any(|part| part == *it)),
        "{cookie}"
    );
    assert_eq!(web.send_with("GET", "/", &[("cookie", cookie.split(';').next().unwrap())], "").unwrap().code, 200);
}

#[test]
fn valetctl_ui_wants_its_token_its_own_address_and_a_readers_rights() {
    let (ui, url) = SITE.cluster.start_ui();
    let (page, token): (Endpoint, _) = (ui.http(), url.split_once("token=").unwrap().1);
    let get = |token: &str, host: &str| {
        page.send_with(
            "GET",
            "/",
            &[("authorization", &format!("Bearer {token}")), ("host", &format!("{host}:{}", ui.port()))],
            "",
        )
        .unwrap()
        .code
    };
    SITE.cluster.eventually("it has read the cluster", || get(token, "127.0.0.1") == 200);
    assert_eq!(
        [get(token, "localhost"), get(token, "example.com"), get("0", "localhost"), get(&SITE.reader, "localhost")],
        [200, 403, 401, 401]
    );

    assert!(SITE.cluster.valetctl(&["ui", "--listen=0.0.0.0:0"]).failure().contains("is not a loopback address"));
    assert!(SITE.cluster.as_user("nobody", &[]).valetctl(&["ui"]).failure().contains("you lack the right"));
}

#[test]
fn pasted_text_has_the_limits_of_a_file_and_the_pages_role_changes_nothing() {
    let tiny_maps = format!("a: [{}]", "{a: 1},".repeat(200_000));
    for (text, refusal) in [
        ("- ".repeat(200), "nested more than 120 levels"),
        (tiny_maps, "MiB of memory; split it"),
        ("a: b".into(), "it needs apiVersion and kind"),
    ] {
        let page = words(&SITE.preview(&SITE.reader, &text).body);
        assert!(page.contains(refusal), "no {refusal} in {}", &page[page.len().saturating_sub(300)..]);
    }
    let rules = SITE.cluster.get("ClusterRole", "valet-web")["rules"].take();
    let writing = rules.as_array().unwrap().iter().filter(|rule| rule["verbs"] != json!(["get", "list", "watch"]));
    assert_eq!(Vec::from_iter(writing.map(|rule| &rule["resources"][0])), ["tokenreviews", "subjectaccessreviews"]);
}

/// Two tenants. All that is of the other has `globex` in its name: namespace, pool, taint, nodes, rules and pods.
fn two_tenants() -> Site {
    let cluster = Options::new().kubelets().values(json!({"web": {"enabled": true}})).start();
    let member = |name: &str, tenant| node(name).label("tenant", tenant);
    cluster.create_all([
        member("n1", "acme"),
        member("globex-2", "globex").taint("dedicated", "globex", "NoSchedule"),
        member("n3", "shared"),
    ]);
    cluster.create_all(["acme", "globex"].map(|name| namespace(name, &[("tenant", name)])));
    cluster.create(namespace("globex-lost", &[("tenant", "globex-typo")]));
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    cluster.create(pod("squatter").namespace("acme").on_node("n3"));
    cluster.patch("Node", "n3", json!({"metadata": {"labels": {"tenant": "globex"}}}));
    let pools = ["acme", "globex"].map(|name| json!({"name": name, "access": "Exclusive"}));
    cluster.create(group("tenants", json!({"existingLabel": "tenant", "assignments": pools})));
    let both =
        json!({"matchExpressions": [{"key": "tenant", "operator": "In", "values": ["acme", "globex", "globex-typo"]}]});
    let scheduling = json!({"pools": [{"group": "tenants", "assignmentFromNamespaceLabel": "tenant"}]});
    cluster.create(cluster_rule(
        "tenants",
        json!({"enforced": true, "namespaceSelector": both, "scheduling": scheduling}),
    ));
    cluster.create(cluster_rule(
        "for-globex",
        json!({"namespaceSelector": {"matchLabels": {"tenant": "globex"}}, "scheduling": tolerant}),
    ));
    cluster.create(rule("globex", "globex-own", json!({"scheduling": {"nodeSelector": {"tenant": "globex"}}})));
    cluster.create(valet_tests::policy("all", json!({})));
    cluster.sync_webhook();
    for (namespace, name) in [("acme", "shop"), ("globex", "globex-shop")] {
        cluster.create(pod(name).namespace(namespace).workload("Deployment", 2));
        cluster.create(pod(&format!("{name}-huge")).namespace(namespace).request("cpu", "99"));
        cluster
            .create(pod(&format!("{name}-lost")).namespace(namespace).spec(json!({"nodeSelector": {"disk": "ssd"}})));
    }
    let reader = cluster.token_of(valet_tests::NAMESPACE, "valet-web");
    Site { web: cluster.start_web(), reader, cluster }
}

#[test]
fn a_viewer_of_one_namespace_finds_no_name_of_another_and_loses_access_with_the_right() {
    let site = two_tenants();
    let token = site.viewer_of("acme", "viewer");
    site.cluster.eventually("the page has the pods", || {
        words(&site.get(&site.reader, "/").body).contains("Pods 9 Pending 4 Misplaced 1")
    });

    // Beside its own links, it tries every address that a reader of everything is shown.
    let all = site.crawl(&site.reader, &["/"]);
    assert!(all.iter().filter(|(path, _)| path.contains("globex")).count() > 10);
    assert_eq!(Vec::from_iter(all.iter().filter(|(_, page)| page.code != 200).map(|(path, _)| path)), [""; 0]);
    let start = Vec::from_iter(all.iter().map(|(path, _)| &**path).chain(["/workloads?q=glob", "/workloads?q=shop"]));
    for (path, page) in site.crawl(&token, &start) {
        let echoed = r#"name="namespace" value="globex""#;
        assert!(!page.body.replace(echoed, "").contains("globex"), "{path}: {}", words(&page.body));
        let is_anothers = path.split('?').next().unwrap().contains("globex")
            || path.starts_with("/nodes")
            || path.starts_with("/policies");
        assert_eq!(
            page.code,
            if is_anothers {
                404
            } else if path == "/plan" || path.starts_with("/simulate") {
                403
            } else {
                200
            },
            "{path}"
        );
    }
    assert!(site.crawl(&token, &["/"]).iter().all(|(_, page)| page.code == 200), "a link leads nowhere");
    assert_eq!(site.get(&token, "/pods/acme/..%2F..%2Fglobex%2Fpods%2Fglobex-shop-huge").code, 404);
    assert_eq!(site.preview(&token, "a: b").code, 403);
    let own = words(&site.get(&token, "/").body);
    for said in ["Nodes 3 Pods 5 Pending 2 Misplaced 1 Rules 1", "too little cpu free", "acme Exclusive 1 of 1 node"] {
        assert!(own.contains(said), "no {said} in {own}");
    }

    assert_eq!(site.get(&token, "/pods/acme/squatter").code, 200);
    site.cluster.delete("RoleBinding", "acme/viewer");
    let lost_at = std::time::Instant::now();
    site.cluster.eventually("the pod is hidden", || site.get(&token, "/pods/acme/squatter").code == 404);
    assert!(lost_at.elapsed().as_secs() < 60);
    assert!(words(&site.get(&token, "/").body).contains("You may not list pods in any namespace"));
}
