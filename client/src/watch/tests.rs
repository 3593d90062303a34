//! Against scripted answers, and a clock that stands still.

use kube::client::Body;
use serde_json::json;

use super::{Event::*, *};
use crate::{history::History, resource::Resource};

#[derive(Debug, Deserialize, PartialEq)]
struct Record {
    size: u8,
}

/// A real API server stores nothing that valet's own records cannot decode, hence the script.
#[tokio::test]
async fn an_undecodable_object_counts_as_absent_and_the_watch_goes_on() {
    let object = |name, size| json!({"metadata": {"name": name, "resourceVersion": "2"}, "size": size});
    let page = json!({"metadata": {"resourceVersion": "1"}, "items": [object("a", -1), object("b", 1)]});
    let lines = [("b", -1), ("a", 2)]
        .map(|(name, size)| format!("{}\n", json!({"type": "MODIFIED", "object": object(name, size)})));
    let mut answers = [page.to_string(), lines.concat()].into_iter();
    let server = tower::service_fn(move |_| {
        let body = Body::from(answers.next().expect("no third request").into_bytes());
        std::future::ready(Ok::<_, tower::BoxError>(http::Response::new(body)))
    });
    let client = Client::from_kube(kube::Client::new(server, "default"), String::new());
    let mut watcher = Watcher::new(client, Query::all(Resource::NODES), |json| serde_json::from_str(json));

    let key = |name| Key::new(None, name);
    let applied = |name, size| Applied(key(name), Record { size });
    for expected in [Listing, Deleted(key("a")), applied("b", 1), Listed, Deleted(key("b")), applied("a", 2)] {
        assert_eq!(timeout(IDLE_DEADLINE, watcher.next()).await.unwrap(), expected);
    }
    assert_eq!(watcher.client.watch_metrics.undecodable_of("nodes").get(), 2);
}

#[derive(Clone, Copy)]
enum Answer {
    Fine,
    Code(u16),
    Refused,
    /// A watch that ends cleanly after so many seconds.
    Ends(u64),
    Breaks(u64),
    Expires,
    /// The Lease as the client knows it.
    SameLease,
}
use Answer::*;

/// The requests that `script` draws, the one after it included, and the milliseconds before each.
async fn requests(script: &[Answer]) -> (String, Vec<u128>) {
    requests_with(None, script).await
}

async fn requests_with(history: Option<Arc<History>>, script: &[Answer]) -> (String, Vec<u128>) {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let mut answers = Vec::from(script).into_iter();
    let server = tower::service_fn(move |request: http::Request<Body>| {
        let uri = request.uri().to_string();
        let verb = ["version", "watch", "leases"].into_iter().find(|verb| uri.contains(verb)).unwrap_or("list");
        sender.send((verb, Instant::now())).ok();
        let answer = answers.next().unwrap_or(Refused);
        async move {
            let (code, body) = match answer {
                Fine => (200, r#"{"metadata": {"resourceVersion": "1"}}"#),
                SameLease => (200, r#"{"items": [{"metadata": {"resourceVersion": "1"}}]}"#),
                Code(code) => (code, "no"),
                Refused => return Err(tower::BoxError::from("refused")),
                Expires => (200, "{\"type\": \"ERROR\", \"object\": {\"code\": 410}}\n"),
                Ends(seconds) | Breaks(seconds) => {
                    tokio::time::advance(Duration::from_secs(seconds)).await;
                    (200, if matches!(answer, Ends(_)) { "" } else { "{\n" })
                }
            };
            let response = http::Response::builder().status(code).header("Retry-After", "1");
            Ok(response.body(Body::from(body.as_bytes().to_vec()))?)
        }
    });
    let kube = crate::deadline::on_every_call(kube::Client::new(server, "default"), OPEN_DEADLINE);
    let mut client = Client::from_kube(kube, String::new());
    client.history = history;
    let mut watcher = Watcher::<Record>::new(client, Query::all(Resource::NODES), |json| serde_json::from_str(json));
    let (mut verbs, mut pauses, mut last) = (Vec::new(), Vec::new(), Instant::now());
    let watching = tokio::spawn(async move {
        loop {
            watcher.next().await;
        }
    });
    for _ in 0..=script.len() {
        let (verb, at) = receiver.recv().await.unwrap();
        verbs.push(verb);
        pauses.push((at - std::mem::replace(&mut last, at)).as_millis());
    }
    watching.abort();
    (verbs.join(" "), pauses)
}

#[tokio::test(start_paused = true)]
async fn a_watch_resumes_only_if_it_ended_on_time_and_the_api_server_is_still_there() {
    assert_eq!(requests(&[Fine, Ends(20), Code(429), Ends(21)]).await.0, "list watch watch watch watch");
    for end in [Ends(0), Ends(9), Ends(60), Breaks(20), Refused, Code(503)] {
        assert_eq!(requests(&[Fine, Ends(20), end, Fine]).await.0, "list watch watch version list");
    }
}

#[tokio::test(start_paused = true)]
async fn a_check_of_the_history_that_gets_no_answer_is_made_again_but_not_for_ever() {
    let after_a_cut = async |script: &[Answer]| {
        let history = Arc::<History>::default();
        history.note_lease(&Key::new(Some("valet"), "lease"), &json!({"metadata": {"resourceVersion": "1"}}));
        let (verbs, _) = requests_with(Some(history), &[&[Fine, Ends(9), Fine], script].concat()).await;
        verbs.strip_prefix("list watch version ").unwrap().to_owned()
    };
    assert_eq!(after_a_cut(&[SameLease]).await, "leases watch");
    assert_eq!(after_a_cut(&[Refused, Fine, SameLease]).await, "leases version leases watch");
    assert_eq!(after_a_cut(&[Fine]).await, "leases list");
    let never = [Refused, Fine].repeat(4);
    assert_eq!(after_a_cut(&never[..7]).await, format!("{}leases list", "leases version ".repeat(3)));
}

#[tokio::test(start_paused = true)]
async fn only_a_410_that_repeats_is_followed_by_a_pause() {
    let (verbs, pauses) = requests(&[Fine, Expires, Fine].repeat(8)).await;
    assert!(verbs.starts_with("list watch version list watch"), "{verbs}");
    assert_eq!(pauses[..5], [0; 5]);
    assert!(pauses[5] >= 50 && pauses[23] >= 1500, "{pauses:?}");
}

#[tokio::test(start_paused = true)]
async fn no_pause_grows_while_the_api_server_is_away_or_starting() {
    let starting = [Fine, Code(404), Fine, Code(503), Fine, Code(429), Fine, Code(429), Expires, Fine];
    let (_, pauses) = requests(&[&[Fine, Ends(0)][..], &[Refused; 200], &starting].concat()).await;
    assert!(pauses[3..210].iter().all(|pause| *pause <= 251), "{pauses:?}");
    assert!(pauses[3..203].iter().all(|pause| *pause >= 100), "{pauses:?}");
    assert_eq!(pauses[211..], [0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_lasts_is_retried_slowly() {
    let (_, pauses) = requests(&[&[Refused, Refused, Fine][..], &[Code(429); 320]].concat()).await;
    assert!(pauses.last() >= Some(&1500), "{pauses:?}");
}
