//! Today's servers start on what a release stored, and carry on from there.

use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use valet_tests::{Cluster, Program, pod};

use crate::markers::wait_for_controller;
use crate::release::{Release, VALET_KINDS, address, admit, cluster_without_servers, kind};
use crate::secret;

const CONFIGURATIONS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

pub static FROM_0_1_0: LazyLock<Upgrade> = LazyLock::new(|| Upgrade::start("0.1.0"));

pub struct Upgrade {
    pub cluster: Cluster,
    pub release: Release,
    /// The release's objects and the Secret, as the cluster had them before the servers started.
    objects: Vec<Value>,
    secret: Value,
}

impl Upgrade {
    fn start(version: &str) -> Self {
        let (cluster, release) = (cluster_without_servers(), Release::read(version));
        let (objects, secret) = (release.load(&cluster), cluster.create(secret::issue()));
        for kind in CONFIGURATIONS {
            let mut webhooks = cluster.get(kind, "valet")["webhooks"].take();
            for webhook in webhooks.as_array_mut().unwrap() {
                webhook["clientConfig"]["caBundle"] = secret["data"]["ca.crt"].clone();
            }
            cluster.patch(kind, "valet", json!({"webhooks": webhooks}));
        }

        [cluster.spawn_webhook(&[]), cluster.spawn_controller(&[])].iter().for_each(Program::wait_ready);
        cluster.eventually("the API server reaches the webhook", || {
            admit(&cluster, &pod("probe").json())["annotations"] != json!({})
        });
        // PackLeft decides nothing until the controller has listed the pods.
        cluster.eventually("the controller reports kubevalet_packleft_full_percent", || {
            cluster.controller().metric("kubevalet_packleft_full_percent", &[])
        });
        wait_for_controller(&cluster);
        Self { cluster, release, objects, secret }
    }

    /// Each recorded object of these kinds, with its form before the servers started and its form now.
    fn each(&self, kinds: &[&str]) -> Vec<(String, [Value; 3])> {
        let all = self.release.objects.iter().zip(&self.objects).filter(|(object, _)| kinds.contains(&kind(object)));
        let forms = all.map(|(recorded, loaded)| {
            let (kind, address) = (kind(recorded), address(recorded));
            (format!("{kind} {address}"), [recorded.clone(), loaded.clone(), self.cluster.get(kind, &address)])
        });
        let forms: Vec<_> = forms.collect();
        assert!(!forms.is_empty(), "no {kinds:?} is recorded");
        forms
    }
}

/// The AdmissionReview for creating the object.
pub fn review(object: &Value) -> String {
    let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap_or(("", "v1"));
    let resource = format!("{}s", kind(object).to_lowercase());
    let request = json!({
        "uid": "1", "operation": "CREATE", "userInfo": {"username": "admin"}, "object": object,
        "name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"].as_str().unwrap_or_default(),
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "resource": {"group": group, "version": version, "resource": resource},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string()
}

#[test]
fn groups_and_rules_keep_their_specs_statuses_and_finalizers() {
    for (name, [recorded, _, mut now]) in FROM_0_1_0.each(&VALET_KINDS) {
        // The release did not record which pools are exclusive.
        for pool in now.pointer_mut("/status/assignments").and_then(Value::as_array_mut).into_iter().flatten() {
            pool.as_object_mut().unwrap().remove("access");
        }
        // Its word for a pool was another.
        if let Some(message) = now.pointer_mut("/status/conditions/0/message") {
            *message = message.as_str().unwrap().replace("every pool", "every assignment").into();
        }
        for part in ["/spec", "/status", "/metadata/finalizers"] {
            assert_eq!(now.pointer(part), recorded.pointer(part), "{part} of {name}");
        }
    }
}

/// An object that a server skipped would be left unchanged too.
#[test]
fn both_servers_read_every_object() {
    let (controller, webhook) = (FROM_0_1_0.cluster.controller(), FROM_0_1_0.cluster.webhook());
    for server in [&controller, &webhook] {
        assert_eq!(server.metric("valet_watch_undecodable_total", &[]), Some(0.0), "{}", server.log());
    }
    assert_eq!(webhook.metric("valet_webhook_objects", &[("state", "invalid")]), Some(0.0), "{}", webhook.log());
    for (name, [group, ..]) in FROM_0_1_0.each(&["NodeAssignmentGroup"]) {
        let reason = group["status"]["conditions"][0]["reason"].as_str().unwrap();
        let series = || controller.metric("valet_group_ready", &[("group", &address(&group)), ("reason", reason)]);
        controller.wait_until(&format!("finds {name} {reason}"), series);
    }
}

#[test]
fn groups_and_rules_are_still_valid() {
    let webhook = FROM_0_1_0.cluster.webhook().https();
    for (name, [recorded, ..]) in FROM_0_1_0.each(&VALET_KINDS) {
        let answer = webhook.post("/validate", review(&recorded)).unwrap().body;
        assert_eq!(serde_json::from_str::<Value>(&answer).unwrap()["response"]["allowed"], true, "{name}: {answer}");
    }
}

#[test]
fn no_running_pod_is_written_and_no_node_but_for_what_pack_left_adds() {
    let mut packed = 0;
    for (name, [_, loaded, mut now]) in FROM_0_1_0.each(&["Node", "Pod"]) {
        let labels = loaded["metadata"]["labels"].as_object().into_iter().flatten();
        for (group, state) in
            labels.filter_map(|(key, state)| Some((key.strip_prefix(valet_api::keys::PACK_LEFT_PREFIX)?, state)))
        {
            packed += 1;
            let labels = now["metadata"]["labels"].as_object_mut().unwrap();
            assert!(labels.remove(&format!("node.packleft.kube-valet.io/{group}")).is_some(), "{name}");
            if state == "Deny" {
                let added = now["spec"]["taints"].as_array_mut().unwrap().pop().unwrap();
                assert_eq!((&added["value"], &added["effect"]), (&json!("Deny"), &json!("PreferNoSchedule")), "{name}");
            }
            for field in ["resourceVersion", "managedFields"] {
                now["metadata"][field] = loaded["metadata"][field].clone();
            }
        }
        assert_eq!(now, loaded, "{name}");
    }
    assert_ne!(packed, 0);
}

#[test]
fn pods_that_the_release_placed_have_not_drifted() {
    let report = FROM_0_1_0.cluster.valetctl(&["drift", "-o", "json"]).json();
    assert_eq!(report["checked"], FROM_0_1_0.each(&["Pod"]).len());
    assert_eq!([&report["misplaced"], &report["held"]], [&json!([]); 2]);
}

#[test]
fn new_pods_get_what_the_release_gave_them() {
    for admission in &FROM_0_1_0.release.admissions {
        let mut outcome = admit(&FROM_0_1_0.cluster, &admission.pod);
        // The release did not say what a rule overrode.
        if let Some(Value::String(words)) = outcome.pointer_mut("/annotations/kube-valet.io~1placement") {
            *words = Vec::from_iter(words.lines().filter(|line| !line.starts_with("overrode "))).join("\n");
        }
        assert_eq!(outcome, admission.outcome, "{}", address(&admission.pod));
    }
}

#[test]
fn the_webhook_serves_the_stored_certificate_and_replaces_nothing() {
    let Upgrade { cluster, release, secret: stored, .. } = &*FROM_0_1_0;
    assert_eq!(secret::layout(stored), release.secret, "the test's Secret is not laid out as the release's was");

    assert!(served(&cluster.webhook(), stored) == secret::blocks(stored, "tls.crt")[0].contents);
    let version = |secret: &Value| secret["metadata"]["resourceVersion"].clone();
    assert_eq!(version(&cluster.get("Secret", &secret::address())), version(stored), "the Secret was written");
    for kind in CONFIGURATIONS {
        assert_eq!(cluster.get(kind, "valet")["webhooks"][0]["clientConfig"]["caBundle"], stored["data"]["ca.crt"]);
    }
}

/// The certificate that the webhook shows to a client that trusts only the Secret's authority.
fn served(webhook: &Program, secret: &Value) -> Vec<u8> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(secret::blocks(secret, "ca.crt").remove(0).contents.into()).unwrap();
    #[allow(deprecated, reason = "valet too uses ring")]
    let config = rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let mut client = rustls::ClientConnection::new(Arc::new(config), Ipv4Addr::LOCALHOST.into()).unwrap();
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, webhook.port())).unwrap();
    client.complete_io(&mut socket).expect("a certificate from the Secret's authority");
    client.peer_certificates().unwrap()[0].to_vec()
}
