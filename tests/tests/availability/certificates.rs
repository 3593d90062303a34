//! Certificates change while pods are being created.

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};
use valet_tests::{Cluster, NAMESPACE, Options, Program};

use crate::support::{Connection, SHARED, decoded, marking_rule, pod_for, side_webhook, under_traffic};

const CONFIGURATIONS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

fn secret() -> String {
    format!("{NAMESPACE}/valet-webhook-tls")
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect()
}

fn stored(cluster: &Cluster, field: &str) -> Vec<CertificateDer<'static>> {
    certificates(&decoded(&cluster.try_get("Secret", &secret()).unwrap_or_default()["data"][field]))
}

fn bundle(cluster: &Cluster, kind: &str) -> Vec<CertificateDer<'static>> {
    certificates(&decoded(&cluster.get(kind, "valet")["webhooks"][0]["clientConfig"]["caBundle"]))
}

fn served(webhook: &Program) -> CertificateDer<'static> {
    Connection::open(webhook).certificate()
}

fn wait_in_step(cluster: &Cluster, replicas: &[Program]) {
    cluster.eventually("the replicas and both bundles follow the Secret", || {
        replicas.iter().all(|replica| [served(replica)] == *stored(cluster, "tls.crt"))
            && CONFIGURATIONS.iter().all(|kind| bundle(cluster, kind) == stored(cluster, "ca.crt"))
    });
}

/// Two replicas that started at the same moment, with no Secret, and know the rule `traffic`.
fn two_replicas(flags: &[&str]) -> (Cluster, [Program; 2]) {
    let cluster = Options::new().webhooks(0).behind_service().without_controller().start();
    assert_eq!(cluster.try_get("Secret", &secret()).unwrap_err().code, 404);
    let replicas = [cluster.spawn_webhook(flags), cluster.spawn_webhook(flags)];
    replicas.iter().for_each(Program::wait_ready);
    cluster.wait_webhook_reachable();
    cluster.create(marking_rule("traffic"));
    cluster.sync_webhook();
    (cluster, replicas)
}

#[test]
fn no_pod_fails_or_slips_through_across_renewals_a_new_ca_and_a_drain() {
    let (cluster, replicas) = two_replicas(&["--cert-lifetime=10s", "--shutdown-delay=2s"]);
    let first_ca = stored(&cluster, "ca.crt").remove(0);

    under_traffic(&cluster, "traffic", || {
        // The API server checks a certificate only when it connects, so new connections check each one.
        let checked_bundle = || {
            let bundle = bundle(&cluster, CONFIGURATIONS[0]);
            assert!(!bundle.is_empty());
            replicas.iter().for_each(|replica| drop(Connection::trusting(replica, &bundle)));
            bundle
        };
        cluster.eventually("a second CA is trusted beside the first", || checked_bundle().get(1) == Some(&first_ca));
        cluster.eventually("the first CA is retired", || !checked_bundle().contains(&first_ca));
        for replica in &replicas {
            let loads = replica.metric("valet_certificate_loads_total", &[]).unwrap();
            assert!(loads > 5.0, "only {loads} certificates were served");
        }

        // The API server keeps to one connection, so only stopping both is sure to move it.
        let third = cluster.spawn_webhook(&["--cert-lifetime=10s"]);
        third.wait_ready();
        for replica in &replicas {
            assert!(replica.stop().success());
            assert!(replica.log().contains("drained"), "{}", replica.log());
        }
    });
}

#[test]
fn a_deleted_secret_and_a_wiped_bundle_heal_by_themselves() {
    let (cluster, replicas) = two_replicas(&[]);
    wait_in_step(&cluster, &replicas);
    let writes: usize = replicas.iter().map(|replica| replica.log().matches("stored new certificates").count()).sum();
    assert_eq!(writes, 1, "the replicas agree on the first Secret");

    under_traffic(&cluster, "traffic", || {
        let (before, began) = (stored(&cluster, "tls.crt"), Instant::now());
        cluster.delete("Secret", &secret());
        wait_in_step(&cluster, &replicas);
        println!("a deleted Secret was replaced and in use after {:.1?}", began.elapsed());
        assert_ne!(stored(&cluster, "tls.crt"), before);

        // What the manual says to do about a leaked key.
        let both = decoded(&cluster.get("Secret", &secret())["data"]["ca.crt"]);
        let first = both.split_inclusive("-----END CERTIFICATE-----\n").next().unwrap();
        cluster.patch("Secret", &secret(), json!({"data": {"ca.crt": BASE64_STANDARD.encode(first)}}));
        wait_in_step(&cluster, &replicas);
        assert_eq!((certificates(&both).len(), bundle(&cluster, CONFIGURATIONS[0]).len()), (2, 1));
    });

    for kind in CONFIGURATIONS {
        // Someone else's edit comes with the wipe, and must outlive the repair.
        let mut wanted = cluster.get(kind, "valet")["webhooks"].take();
        wanted[0]["objectSelector"] = json!({"matchExpressions": [{"key": "theirs", "operator": "DoesNotExist"}]});
        let mut wiped = wanted.clone();
        wiped[0]["clientConfig"]["caBundle"] = Value::Null;
        let began = Instant::now();
        cluster.patch(kind, "valet", json!({"webhooks": wiped}));
        cluster.eventually("caBundle is back", || !bundle(&cluster, kind).is_empty());
        println!("a wiped caBundle was back after {:.1?}", began.elapsed());
        assert_eq!(cluster.get(kind, "valet")["webhooks"], wanted);
    }
    cluster.wait_webhook_reachable();
    assert_eq!(cluster.create(pod_for("traffic"))["spec"]["nodeSelector"]["traffic"], "yes");
}

#[test]
fn files_are_reloaded_and_a_half_written_pair_keeps_the_old_one_in_use() {
    let [old, new] = [(); 2].map(|()| SHARED.authority().issue(&["127.0.0.1"]));
    let write = |name: &str, text: &str| SHARED.sandbox().write(name, text).display().to_string();
    let (cert, key) = (write("reload.crt", &old.cert), write("reload.key", &old.key));
    let webhook = side_webhook(&SHARED, &[], &["--cert", &cert, "--key", &key]);
    webhook.wait_ready();

    let cut_chain = format!("{}{}", old.cert, &new.cert[..200]);
    let faults = [
        ("reload.crt", cut_chain.as_str(), "the certificate is not complete"),
        ("reload.crt", &new.cert, "the key does not suit the certificate"),
        ("reload.key", &new.key[..100], "the key is not a complete"),
    ];
    for (file, text, cause) in faults {
        write(file, text);
        webhook.wait_until("names the fault", || webhook.log().contains(cause));
        assert_eq!([served(&webhook)], *certificates(&old.cert));
    }

    write("reload.key", &new.key);
    webhook.wait_until("serves the new pair", || [served(&webhook)] == *certificates(&new.cert));
}

#[test]
fn without_a_sound_pair_the_webhook_says_why_and_does_not_start() {
    let other_key = SHARED.sandbox().write("other.key", SHARED.authority().issue(&["127.0.0.1"]).key);
    for (key, cause) in [(other_key, "does not suit"), (SHARED.dir().join("absent.key"), "No such file")] {
        let key = key.to_str().unwrap();
        let webhook = side_webhook(&SHARED, &[], &["--key", key]);
        assert!(!webhook.wait_exit().success());
        assert!(webhook.log().contains(key) && webhook.log().contains(cause), "{}", webhook.log());
    }
}
