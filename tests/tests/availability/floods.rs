//! Whoever can reach a port can neither stop reviews and probes nor use up the memory.

use valet_tests::{Cluster, Endpoint, Flood, Options, Program};

use crate::support::{Connection, SHARED, marking_rule, pod_for, review, side_webhook, under_traffic};

fn cluster(options: Options) -> Cluster {
    let cluster = options.cert_files().without_validate().without_controller().start();
    cluster.create(marking_rule("flooded"));
    cluster.sync_webhook();
    cluster
}

/// Each request comes on a new connection, as a probe does, and as a review does from an API server that has just started.
#[track_caller]
pub fn assert_serves(webhook: &Program) {
    let probe = Endpoint::new(&format!("http://127.0.0.1:{}", webhook.admin_port())).get("/readyz");
    assert_eq!(probe.unwrap().code, 200);
    assert_eq!(webhook.https().post("/mutate", review(pod_for("flooded")).to_string()).unwrap().code, 200);
}

#[track_caller]
pub fn assert_shed(program: &Program, port: &str, limit: &str) {
    let shed = program.metric("valet_shed_total", &[("port", port), ("limit", limit)]);
    assert!(shed > Some(0.0), "nothing was shed for {limit} on the {port} port");
}

/// A name, a number of connections, and what opens them.
type NamedFlood<'a> = (&'a str, usize, &'a dyn Fn(usize) -> Flood);

/// Runs each flood in turn while the API server creates pods.
fn withstands(cluster: &Cluster, floods: &[NamedFlood]) {
    let webhook = cluster.webhook();
    let before = webhook.peak_memory_mib();
    under_traffic(cluster, "flooded", || {
        for (name, count, start) in floods {
            let flood = start(*count);
            assert_serves(&webhook);
            let growth = webhook.peak_memory_mib() - before;
            println!("{name}: {} connections, and the peak has grown by {growth:.1} MiB", flood.opened());
            assert!(growth < 64.0, "{name} raised the peak by {growth} MiB");
            assert!(flood.opened() * 10 > count * 9, "{name}: only {} connections were accepted", flood.opened());
        }
    });
    assert!(!webhook.log().contains("cannot accept"), "the descriptors ran out");
}

/// An HTTP/2 connection with 128 requests that each send `sent` bytes and stall. Its window for answers is zero.
fn streams(path: &str, sent: usize) -> Vec<u8> {
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
    };
    let (data, headers, settings, end_headers) = (0, 1, 4, 4);
    let mut bytes = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
    bytes.extend(frame(settings, 0, 0, &[0, 4, 0, 0, 0, 0]));
    // HPACK for POST, https and the path.
    let head = [&[0x83, 0x87, 0x04, path.len() as u8], path.as_bytes()].concat();
    for stream in (1..256).step_by(2) {
        bytes.extend(frame(headers, end_headers, stream, &head));
        bytes.extend(frame(data, 0, stream, &vec![b' '; sent]));
    }
    bytes
}

#[test]
#[ignore = "needs the cores to itself: `make test-tenant`"]
fn stalled_handshakes_headers_streams_and_answers_fail_no_pod() {
    // Through a Service the API server speaks HTTP/1.1.
    let cluster = cluster(Options::new().behind_service());
    let webhook = cluster.webhook();
    let half_a_record = [&[22, 3, 1, 0x40, 0][..], &[1; 16_000]].concat();
    let half_a_head = format!("POST /mutate HTTP/1.1\r\nhost: {}", "x".repeat(15_000)).into_bytes();
    withstands(
        &cluster,
        &[
            ("handshakes", 1_500, &|count| Flood::tcp(webhook.port(), count, half_a_record.clone())),
            ("headers", 700, &|count| Flood::https(&webhook, count, "http/1.1", half_a_head.clone())),
            ("streams", 40, &|count| Flood::https(&webhook, count, "h2", streams("/mutate", 16_000))),
            ("discarded bodies and unread answers", 200, &|count| {
                Flood::https(&webhook, count, "h2", streams("/other", 1))
            }),
        ],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn both_ports_keep_serving_at_a_limit_of_256_descriptors() {
    let cluster = cluster(Options::new());
    let usual = cluster.webhook();
    let command = std::fs::read_to_string(format!("/proc/{}/cmdline", usual.pid())).unwrap();
    let words = ["-c", "ulimit -n 256 && exec \"$@\"", "sh"].into_iter().chain(command.split_terminator('\0'));
    usual.kill();
    let (admin, port) = (usual.admin_port(), usual.port());
    let words = words.map(str::to_owned).collect();
    let webhook = Program::start(cluster.sandbox(), "limited-webhook", "sh".into(), words, Some(admin), Some(port));
    webhook.wait_ready();
    cluster.wait_webhook_reachable();

    under_traffic(&cluster, "flooded", || {
        let _floods = [
            Flood::tcp(admin, 300, Vec::new()),
            Flood::tcp(port, 300, Vec::new()),
            Flood::bodies(&webhook, 300, 100, 1),
        ];
        assert_serves(&webhook);
    });
    assert!(!webhook.log().contains("cannot accept"), "the descriptors ran out");
    assert_shed(&webhook, "admin", "connections");
    assert_shed(&webhook, "https", "connections");
}

#[test]
fn stalled_large_bodies_give_way_to_a_large_review() {
    let webhook = side_webhook(&SHARED, &[], &[]);
    webhook.wait_ready();
    // More than the socket's buffers hold, so that the webhook is reading each body once it has been sent.
    let mut stalled = [(); 2].map(|()| Connection::open(&webhook));
    for connection in &mut stalled {
        connection.announce(8 << 20).send(vec![b' '; (8 << 20) - 1]);
    }
    let large = review(pod_for("no-rule")).to_string() + &" ".repeat(1 << 20);
    let response = Connection::open(&webhook).post(&large);
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    assert_shed(&webhook, "https", "large_bodies");
}
