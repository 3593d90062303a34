//! Connections: their deadlines, their memory and their end.

use std::net::TcpStream;
use std::thread;

use valet_tests::Program;

use crate::support::{Connection, SHARED, pod_for, review, side_webhook, tcp, wait_closed};

fn body() -> String {
    review(pod_for("no-rule")).to_string()
}

#[track_caller]
fn assert_status(response: &str, code: u16) {
    assert!(response.starts_with(&format!("HTTP/1.1 {code}")), "{response}");
}

#[test]
fn a_stalled_handshake_head_or_body_is_cut_off() {
    let webhook = SHARED.webhook();
    let (mut no_handshake, mut no_probe) = (tcp(webhook.port()), tcp(webhook.admin_port()));
    let [mut half_a_head, mut half_a_second_head, mut half_a_body] = [(); 3].map(|()| Connection::open(&webhook));
    half_a_head.send("POST /mutate HTTP/1.1\r\nhost:");
    assert_status(&half_a_second_head.post(&body()), 200);
    half_a_second_head.send("POST /mut");
    half_a_body.announce(100).send("{");

    assert_status(&Connection::open(&webhook).post(&body()), 200);
    assert_status(&half_a_body.response(), 408);
    for mut connection in [half_a_head, half_a_second_head, half_a_body] {
        connection.wait_closed();
    }
    wait_closed(&mut no_handshake);
    wait_closed(&mut no_probe);
}

#[test]
fn a_body_past_the_limit_is_refused_before_its_end_whether_or_not_it_declares_a_length() {
    assert_status(&Connection::open(&SHARED.webhook()).announce((8 << 20) + 1).response(), 413);

    let mut chunked = Connection::open(&SHARED.webhook());
    chunked.send("POST /mutate HTTP/1.1\r\nhost: test\r\ntransfer-encoding: chunked\r\n\r\n1000000\r\n");
    assert_status(&chunked.send(vec![b' '; (8 << 20) + 1]).response(), 413);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the cores to itself: `make test-tenant`"]
fn memory_stays_bounded_when_64_clients_send_8_mib_each() {
    let peak_mib = |webhook: &Program| {
        let status = std::fs::read_to_string(format!("/proc/{}/status", webhook.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    };
    let webhook = side_webhook(&SHARED, &[], &[]);
    webhook.wait_ready();
    let before = peak_mib(&webhook);

    // No review, so that a build without optimisation spends no time on parsing it.
    let large = vec![0xff; 8 << 20];
    thread::scope(|scope| {
        for _ in 0..64 {
            scope.spawn(|| {
                let response = Connection::open(&webhook).announce(large.len()).send(&large).response();
                assert!(response.contains("not UTF-8") || response.starts_with("HTTP/1.1 429"), "{response}");
            });
        }
        assert_status(&Connection::open(&webhook).post(&body()), 200);
    });
    let growth = peak_mib(&webhook) - before;
    println!("512 MiB of bodies raised the peak by {growth} MiB");
    assert!(growth < 96, "{growth} MiB");

    let largest = body() + &" ".repeat((8 << 20) - body().len());
    assert_status(&Connection::open(&webhook).post(&largest), 200);
}

#[test]
fn sigterm_finishes_every_request_and_asks_clients_to_leave() {
    let webhook = side_webhook(&SHARED, &[], &["--shutdown-delay=3s"]);
    webhook.wait_ready();
    let [mut idle, mut reused, mut under_way] = [(); 3].map(|()| Connection::open(&webhook));
    assert!(!reused.post(&body()).contains("connection: close"));

    webhook.terminate();
    webhook.wait_until("is unready", || !webhook.is_ready());
    under_way.announce(body().len());
    for connection in [&mut reused, &mut Connection::open(&webhook)] {
        let response = connection.post(&body());
        assert_status(&response, 200);
        assert!(response.contains("connection: close"), "{response}");
    }

    idle.wait_closed();
    assert!(TcpStream::connect(("127.0.0.1", webhook.port())).is_err());
    assert_status(&under_way.send(body()).response(), 200);
    assert!(webhook.wait_exit().success());
}

#[test]
fn what_is_no_review_gets_a_plain_answer_and_an_error_ends_the_connection() {
    let (wrong_method, wrong_path) =
        ("POST an AdmissionReview", "the paths are /mutate, /validate, /evict and /healthz");
    for (request, code, text) in [
        ("GET /healthz", 200, "ok"),
        ("POST /healthz", 200, "ok"),
        ("GET /mutate", 405, wrong_method),
        ("PUT /validate?timeout=5s", 405, wrong_method),
        ("POST /mutate/", 404, wrong_path),
        ("GET /", 404, wrong_path),
        ("OPTIONS *", 404, wrong_path),
    ] {
        let mut connection = Connection::open(&SHARED.webhook());
        let response = connection.send(format!("{request} HTTP/1.1\r\nhost: test\r\n\r\n")).response();
        let header = |name| response.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        assert_status(&response, code);
        assert!(response.ends_with(&format!("\r\n\r\n{text}\n")), "{request}: {response}");
        assert_eq!(
            ["content-type", "allow", "connection"].map(header),
            [Some("text/plain; charset=utf-8"), (code == 405).then_some("POST"), (code != 200).then_some("close")],
            "{request}"
        );
    }
}
