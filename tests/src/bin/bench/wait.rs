//! Waiting for what takes minutes on a large cluster.

use std::thread::sleep;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(1200);

pub fn until(what: &str, done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        // Each look costs the program that is measured something.
        sleep((start.elapsed() / 50).max(Duration::from_millis(100)));
    }
}
