//! Trouble on a cluster, and what a browser then shows.

use serde_json::{Value, json};
use valet_tests::{Cluster, Options, Program, cluster_rule, group, is_ready, node, pod, policy, text};

use crate::browser::Browser;

/// A browser on `valetctl ui`.
pub struct Visit<'a> {
    pub browser: Browser<'a>,
    ui: Program,
}

impl<'a> Visit<'a> {
    pub fn start(cluster: &'a Cluster) -> Self {
        let (browser, (ui, url)) = (Browser::start(cluster), cluster.start_ui());
        browser.open(&url);
        browser.sees("Overview");
        Self { browser, ui }
    }

    pub fn open(&self, path: &str) -> &Browser<'a> {
        self.browser.open(&format!("http://127.0.0.1:{}{path}", self.ui.port()));
        &self.browser
    }
}

fn to_pool(name: &str, group: &str, pool: &str) -> Value {
    let scheduling = json!({"pools": [{"group": group, "assignments": [pool]}]});
    cluster_rule(name, json!({"targetLabels": {"to": name}, "scheduling": scheduling}))
}

fn name_of(object: &Value) -> String {
    text(&object["metadata"]["name"]).to_owned()
}

fn running(cluster: &Cluster, workload: &str, count: usize) -> Vec<String> {
    cluster.eventually(&format!("{workload} runs"), || {
        let pods = cluster.list_labelled("Pod", &format!("workload-name={workload}"));
        (pods.iter().filter(|pod| is_ready(pod)).count() == count).then(|| pods.iter().map(name_of).collect())
    })
}

#[test]
fn full_and_short_pools_come_first_and_a_pending_pod_has_its_remedy_and_its_requests() {
    let cluster = Options::new().kubelets().start();
    let visit = Visit::start(&cluster);
    let own = |name: &str, pools: Value| group(name, json!({"targetLabels": {"for": name}, "assignments": pools}));
    let groups = ["calm0", "calm1", "calm2", "calm3", "failing", "full", "small"];
    cluster.create_all(groups.map(|name| node(name).label("for", name)));
    cluster.create_all((1..4).map(|number| node(&format!("failing{number}")).label("for", "failing")));
    cluster.create_all(groups[..4].iter().map(|name| own(name, json!([{"name": "p", "numDesired": 1}]))));
    cluster.create_all([
        own("failing", json!([{"name": "p", "numDesired": 4}])),
        own("full", json!([{"name": "p", "numDesired": 1}, {"name": "none", "numDesired": 0}])),
        to_pool("full", "full", "p"),
        to_pool("empty", "full", "none"),
    ]);
    cluster.sync_webhook();
    cluster.create(pod("filler").label("to", "full").request("memory", "32Gi").workload("Deployment", 1));
    let browser = visit.open("/");
    browser.sees_in(".findings", "Full full/p 100% of its available memory is requested Next give the pool more nodes");

    cluster.create(pod("last").on_node("failing").request("cpu", "8"));
    cluster.kubectl(&["wait", "--for=condition=Ready", "nag/failing", "--timeout=2m"]).success();
    cluster.kubectl(&["cordon", "failing1", "failing2"]).success();
    cluster.patch_status("Node", "failing3", node("failing3").ready(false).json()["status"].take());
    visit.open("/groups/failing").sees_in(".title", "failing Full");
    browser.sees_in(".pools", "100% cpu 2 cordoned 1 not Ready Full");
    browser.sees_in(".map", "failing3 0% cpu 0 pods not Ready");
    browser.screenshot("pool-full");

    cluster.create(own("small", json!([{"name": "p", "capacityDesired": {"cpu": "4", "memory": "48Gi"}}])));
    visit.open("/groups/small").sees_in(".findings", "p lacks 16Gi memory of its capacityDesired");
    browser.sees_in(".pools", "lacks 16Gi memory");

    let asking = |name: &str| pod(name).request("cpu", "1500m").request("memory", "1Gi");
    let lost = |name: &str| asking(name).spec(json!({"nodeSelector": {"disk": "ssd"}}));
    cluster.create_all([
        asking("for-empty").label("to", "empty"),
        asking("for-full").label("to", "full"),
        lost("for-label"),
    ]);
    for (name, next) in [
        ("for-empty", "give the pool a size in nag/full"),
        ("for-full", "add nodes that it may use, or request less memory"),
        ("for-label", "label a node so, or correct the selector"),
    ] {
        visit.open(&format!("/pods/default/{name}")).sees_in(".findings", &format!("Next {next}"));
        browser.sees_in(".facts", "Requests 1.5 cpu, 1Gi memory");
        let cause = cluster.valetctl(&["explain", name, "-o", "json"]).json()["pods"][0]["causes"][0].take();
        assert!(cause["severity"] == "Critical" && text(&cause["next"]).starts_with(next), "{cause}");
    }
    browser.screenshot("pod-pending");
    cluster.eventually("the Event says the same", || {
        let events = cluster.list_in("Event", "default");
        events.iter().any(|it| text(&it["message"]).contains("has no node. Next: give the pool a size in nag/full"))
    });
    visit.open("/groups/full?pool=p").sees("Workloads Workload Namespace Pods State Rules pod/for-full");
    browser.sees("deployment/filler");

    cluster.create_all((0..9).map(|number| lost(&format!("more{number}"))));
    visit.open("/");
    cluster.eventually("there are 15 findings", || {
        browser.evaluate("document.querySelectorAll('.findings li').length").as_u64() >= Some(14)
    });
    browser.sees("2 workloads more");
    browser.sees_in(".pools", "small / p");
    for (device, width) in [("desktop", 1280), ("phone", 360)] {
        browser.resize(width, 800);
        browser.screenshot(&format!("troubles-{device}"));
        let bottom = browser.evaluate("document.querySelector('.pools').getBoundingClientRect().bottom");
        assert!(bottom.as_f64() < Some(800.0), "on a {device} the pools in trouble end at {bottom}");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), width);
    }
    browser.resize(1280, 800);
    let rows = "new Set([...document.querySelectorAll('section:last-child .pools li')].map(it => it.offsetTop)).size";
    assert_eq!(browser.evaluate(rows), 1, "four groups share a row");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
fn a_pod_that_is_not_moved_says_why_and_until_when_and_a_stopped_controller_is_noticed() {
    let cluster = Options::new().kubelets().start();
    let visit = Visit::start(&cluster);
    cluster.create(node("old"));
    let names = ["delayed", "later", "refused", "moving"];
    cluster.create_all(names.map(|name| {
        pod(name)
            .label("case", name)
            .with(json!({"spec": {"containers": [{"name": "main", "image": name}]}}))
            .workload("StatefulSet", 2)
    }));
    let pods = names.map(|name| running(&cluster, name, 2).remove(0));
    cluster.create(node("new").label("disk", "ssd"));
    cluster.create(cluster_rule("ssd", json!({"scheduling": {"nodeSelector": {"disk": "ssd"}}})));
    cluster.sync_webhook();
    let evicting = |name: &str, more: Value| {
        let spec = json!({"action": "Evict", "afterSeconds": 0, "targetSelector": {"matchLabels": {"case": name}}});
        cluster.create(policy(name, valet_tests::with(spec, more)))
    };
    let at = |pod: &str| visit.open(&format!("/pods/default/{pod}"));
    let until = |browser: &Browser| -> jiff::Timestamp {
        text(&browser.evaluate("document.querySelector('.findings time').dateTime")).parse().unwrap()
    };

    let began = jiff::Timestamp::now();
    evicting("delayed", json!({"afterSeconds": 3600}));
    let browser = at(&pods[0]);
    browser.sees_in(".findings", "out of place for 3600 s (afterSeconds) Until");
    assert!((3595..3720).contains(&until(browser).duration_since(began).as_secs()));
    browser.screenshot("pod-delayed");
    let explained = cluster.valetctl(&["explain", &pods[0], "-o", "json"]).json()["pods"][0]["prospect"].take();
    assert_eq!(explained["until"], until(browser).to_string());

    let opens = jiff::Timestamp::from_second((began.as_second() / 3600 + 3) * 3600).unwrap();
    let [from, to] = [opens, opens + jiff::SignedDuration::from_hours(1)].map(|time| time.strftime("%R").to_string());
    evicting("later", json!({"windows": [{"from": from, "to": to}]}));
    at(&pods[1]).sees_in(".findings", "pep/later does not move it: no window is open Until");
    assert_eq!(until(browser), opens);

    cluster.kubelets().withhold_image_on("moving", "new");
    evicting("moving", json!({}));
    visit.open("/nodes").sees_in(".map", "statefulset/moving to new, for the rules");
    browser.sees("Moves under way Workload Namespace Old pod From To Why Since statefulset/moving default");
    browser.sees("old new for the rules");
    browser.screenshot("map-moves");

    let _refuser = cluster.eviction_refuser("default");
    evicting("refused", json!({}));
    at(&pods[2]).sees_in(".findings", "the operator moves this pod (429) Until");

    cluster.create(policy("calm", json!({"action": "Evict", "targetSelector": {"matchLabels": {"case": "none"}}})));
    visit.open("/policies/calm").sees_in(".title", "Settled");
    cluster.controller().stop();
    browser.sees("No controller runs.");
    browser.sees_in(".title", "pep/calm Unknown");
    for path in ["/", "/rules", "/plan"] {
        visit.open(path).sees("No controller runs.");
    }
    visit.open("/").screenshot("no-controller");
    cluster.controller().start_again();
    cluster.eventually("the notice goes", || {
        !text(&browser.evaluate("document.body.innerText")).contains("No controller")
    });
}

#[test]
fn splits_that_are_off_come_first_and_each_reason_of_a_workload_has_its_count() {
    let cluster = Options::new().kubelets().start();
    let visit = Visit::start(&cluster);
    cluster.create(node("b").label("kind", "b"));
    let split = |name: &str, subsets: [&str; 2], weights: [u32; 2]| {
        let subset =
            |at: usize| json!({"name": subsets[at], "weight": weights[at], "nodeSelector": {"kind": subsets[at]}});
        cluster_rule(
            name,
            json!({"targetLabels": {"to": name}, "scheduling": {"split": {"subsets": [subset(0), subset(1)]}}}),
        )
    };
    // These two are there before their rule, and so on the wrong node.
    for name in ["yy-off", "zz-off"] {
        cluster.create(pod(name).label("to", "many"));
        cluster.wait_bound(name);
    }
    cluster.create(node("a").label("kind", "a").allocatable("pods", "200"));
    let unused =
        cluster_rule("unused", json!({"targetLabels": {"to": "nobody"}, "scheduling": {"nodeSelector": {"a": "b"}}}));
    cluster.create_all([split("many", ["a", "b"], [1, 1]), split("nowhere", ["a", "gone"], [0, 1]), unused]);
    cluster.sync_webhook();
    cluster.create(pod("stuck").label("to", "nowhere").workload("Deployment", 7));
    cluster.create_all((0..119).map(|number| pod(&format!("on-split{number}")).label("to", "many")));

    let browser = visit.open("/rules/cpar/nowhere");
    browser.sees_in("td .badge.bad", "gone 7/7 (0 of 7 run)");
    visit.open("/rules/cpar/many").sees("Pods now/wanted pod/yy-off default a 0/1 b 1/0 pod/zz-off");
    browser.sees_in(".pager", "1 to 100 of 121");
    browser.follow("Next");
    browser.sees_in(".pager", "101 to 121 of 121");

    visit.open("/rules").sees("cpar/unused Unused");
    browser.sees("cpar/nowhere Valid");

    let owner = cluster.create(pod("mixed").workload("StatefulSet", 0));
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Herd", "name": "mixed", "uid": owner["metadata"]["uid"], "controller": true});
    let owned = |name: String| pod(&name).with(json!({"metadata": {"ownerReferences": [owner]}}));
    cluster.create_all((0..3).map(|at| owned(format!("huge{at}")).request("cpu", "99")));
    cluster.create_all((0..2).map(|at| owned(format!("lost{at}")).spec(json!({"nodeSelector": {"disk": "ssd"}}))));
    visit
        .open("/workloads/default/Herd/mixed")
        .sees_in(".findings", "3 pods nodes that it may use have too little cpu free");
    browser.sees_in(".findings", "2 pods no node matches nodeSelector disk=ssd");
    browser.screenshot("workload-reasons");
}
