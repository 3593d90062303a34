//! One controller writes at a time.

use std::time::Instant;

use serde_json::{Value, json};
use valet_tests::{NAMESPACE, Options, Program, group, node};

use crate::support::SHARED;
use valet_tests::Proxy;

fn leads(controller: &Program) -> bool {
    controller.metric("valet_leader", &[]) == Some(1.0)
}

fn lease() -> String {
    format!("{NAMESPACE}/valet-controller")
}

#[test]
fn the_lease_passes_on_when_its_holder_is_cut_off_or_shuts_down() {
    let proxy = Proxy::start(&SHARED, "valet-controller");
    let first = SHARED.spawn_controller(&[&proxy.flag]);
    first.wait_ready();
    first.wait_until("leads", || leads(&first));
    let second = SHARED.spawn_controller(&[]);
    second.wait_ready();
    assert!(!leads(&second));

    // Deleting the Lease must not let the second start while the first may still write.
    second.wait_until("stands", || second.log().contains("following"));
    proxy.cut();
    SHARED.delete("Lease", &lease());
    second.wait_until("takes over", || leads(&second));
    assert!(!leads(&first));

    proxy.mend();
    let began = Instant::now();
    let holder = || SHARED.get("Lease", &lease())["spec"]["holderIdentity"].take();
    let before = holder();
    assert!(second.stop().success());
    assert_ne!(holder(), before, "the Lease is released, not left to expire");
    first.wait_until("leads again", || leads(&first));
    println!("a released Lease was taken after {:.1?}", began.elapsed());
    assert!(first.stop().success());
    assert_eq!(holder(), Value::Null);
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_although_it_still_could() {
    let cluster = Options::new().without_webhook().start();
    let controller = cluster.controller();
    let pool = |node| cluster.get("Node", node)["metadata"]["labels"]["nag.assignments.kube-valet.io/g"].take();
    cluster.create(group("g", json!({"defaultAssignment": {"name": "rest"}})));
    cluster.create(node("before"));
    cluster.eventually("the leader writes", || pool("before") == "rest");

    // The namespaced role holds the rights to the Lease; those to nodes stay.
    let role = format!("{NAMESPACE}/valet-controller");
    let rules = cluster.get("Role", &role)["rules"].take();
    cluster.patch("Role", &role, json!({"rules": []}));
    controller.wait_until("steps down", || !leads(&controller));
    cluster.create(node("after"));
    let failures = || controller.log().matches("cannot claim the Lease").count();
    let seen = failures();
    controller.wait_until("has had time to write", || failures() >= seen + 2);
    assert_eq!(pool("after"), Value::Null);

    cluster.patch("Role", &role, json!({"rules": rules}));
    cluster.eventually("it leads and writes again", || pool("after") == "rest");
}
