//! What these tests share.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::client::ConfigExt;
use rustls::pki_types::CertificateDer;
use rustls::{ClientConnection, StreamOwned};
use serde_json::{Value, json};
use valet_tests::{Cluster, NAMESPACE, Options, PodBuilder, Program, binary, cluster_rule, pod};

/// For tests that break nothing but what they start themselves. Each has rules for its own pods only.
pub static SHARED: LazyLock<Cluster> =
    LazyLock::new(|| Options::new().cert_files().without_validate().without_controller().start());

/// Gives pods labelled `test=name` the node selector `name=yes`.
pub fn marking_spec(name: &str) -> Value {
    json!({"targetLabels": {"test": name}, "scheduling": {"nodeSelector": {name: "yes"}}})
}

pub fn marking_rule(name: &str) -> Value {
    cluster_rule(name, marking_spec(name))
}

pub fn pod_for(rule: &str) -> PodBuilder {
    pod("probe").label("test", rule)
}

/// The review that the API server sends for a new object.
pub fn review(object: impl Into<Value>) -> Value {
    let object = object.into();
    let group = object["apiVersion"].as_str().unwrap().split_once('/').unwrap_or_default().0;
    let request = json!({
        "uid": "the-uid", "operation": "CREATE", "kind": {"group": group, "kind": object["kind"]},
        "namespace": object["metadata"]["namespace"].as_str().unwrap_or_default(),
        "userInfo": {"username": "tester"}, "object": object,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

/// Posts a review straight to a replica, and returns the whole answer.
#[track_caller]
pub fn answer(webhook: &Program, path: &str, review: &Value) -> Value {
    let reply = webhook.https().post(path, review.to_string()).unwrap();
    assert_eq!(reply.code, 200, "{}", reply.body);
    serde_json::from_str(&reply.body).unwrap()
}

/// The bytes of a base64 field, as text; empty if it is absent.
pub fn decoded(field: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(field.as_str().unwrap_or_default()).unwrap()).unwrap()
}

/// Whether this replica applies the cluster rule `rule` to a pod that it selects.
#[track_caller]
pub fn applies(webhook: &Program, rule: &str) -> bool {
    decoded(&answer(webhook, "/mutate", &review(pod_for(rule)))["response"]["patch"]).contains(&format!("cpar/{rule}"))
}

/// A replica that the API server never calls, and that the cluster does not wait for. Of `flags`,
/// `--kubeconfig`, `--cert` and `--key` replace the usual ones.
pub fn side_webhook(cluster: &Cluster, variables: &[&str], flags: &[&str]) -> Program {
    let (port, admin) = (cluster.sandbox().port(), cluster.sandbox().port());
    let (cert, key) = cluster.cert_files();
    let account = cluster.as_service_account(NAMESPACE, "valet-webhook");
    let mut words = vec![
        format!("VALET_KUBECONFIG={}", account.kubeconfig().display()),
        format!("VALET_CERT={}", cert.display()),
        format!("VALET_KEY={}", key.display()),
        format!("VALET_LISTEN=127.0.0.1:{port}"),
        format!("VALET_ADMIN_LISTEN=127.0.0.1:{admin}"),
    ];
    let program = binary("valet-webhook").display().to_string();
    words.extend([variables, &[&program], flags].concat().into_iter().map(str::to_owned));
    Program::start(cluster.sandbox(), &format!("webhook-{port}"), "env".into(), words, Some(admin), Some(port))
}

/// An HTTP/1.1 connection whose every byte the test chooses.
pub struct Connection(BufReader<StreamOwned<ClientConnection, TcpStream>>);

pub fn tcp(port: u16) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    // Below the webhook's idle limit, so that only a shorter deadline can end a wait.
    stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    stream
}

impl Connection {
    /// Accepts any certificate.
    pub fn open(webhook: &Program) -> Self {
        Self::trusting(webhook, &[])
    }

    /// Checks the certificate against `authorities`, if there are any.
    pub fn trusting(webhook: &Program, authorities: &[CertificateDer]) -> Self {
        let mut config = kube::Config::new("https://127.0.0.1".parse().unwrap());
        config.accept_invalid_certs = authorities.is_empty();
        config.root_cert = Some(authorities.iter().map(|authority| authority.to_vec()).collect());
        let config = Arc::new(config.rustls_client_config().unwrap());
        let mut tls = ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap();
        let mut stream = tcp(webhook.port());
        tls.complete_io(&mut stream).unwrap();
        Self(BufReader::new(StreamOwned::new(tls, stream)))
    }

    pub fn certificate(&self) -> CertificateDer<'static> {
        self.0.get_ref().conn.peer_certificates().unwrap()[0].clone().into_owned()
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
        self
    }

    /// The head of a POST to `/mutate`.
    pub fn announce(&mut self, length: usize) -> &mut Self {
        self.send(format!("POST /mutate HTTP/1.1\r\nhost: test\r\ncontent-length: {length}\r\n\r\n"))
    }

    pub fn post(&mut self, body: &str) -> String {
        self.announce(body.len()).send(body).response()
    }

    /// One response, head and body.
    pub fn response(&mut self) -> String {
        let mut text = String::new();
        while !text.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut text).unwrap(), 0, "closed after {text:?}");
        }
        let length = text.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
        self.0.by_ref().take(length).read_to_string(&mut text).unwrap();
        text
    }

    #[track_caller]
    pub fn wait_closed(&mut self) {
        wait_closed(&mut self.0);
    }
}

#[track_caller]
pub fn wait_closed(stream: &mut impl Read) {
    if let Err(error) = stream.read_to_end(&mut Vec::new()) {
        assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock, "the server kept the connection open");
    }
}

/// Runs `story` while two clients create pods for the marking rule `rule` without a pause,
/// and asserts that every one is admitted and mutated.
pub fn under_traffic(cluster: &Cluster, rule: &str, story: impl FnOnce()) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }

    let (stop, created) = (AtomicBool::new(false), AtomicUsize::new(0));
    let client = || {
        while !stop.load(SeqCst) {
            // Among thousands of pods generated names collide, and older API servers do not try another.
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            let prefix = format!("traffic-{}-", NEXT.fetch_add(1, SeqCst));
            let pod = pod_for(rule).with(json!({"metadata": {"name": "", "generateName": prefix}}));
            assert_eq!(cluster.create(pod)["spec"]["nodeSelector"][rule], "yes");
            created.fetch_add(1, SeqCst);
        }
    };
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&stop);
        let clients = [scope.spawn(client), scope.spawn(client)];
        let flows = || {
            let goal = created.load(SeqCst) + 20;
            cluster.eventually("pods flow", || created.load(SeqCst) > goal || clients.iter().any(|c| c.is_finished()));
        };
        flows();
        story();
        flows();
    });
    println!("{} pods, all admitted and mutated", created.into_inner());
}
