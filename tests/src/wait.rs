//! Waiting on conditions.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Far more than anything needs, so that a busy machine fails no test. `VALET_TEST_SECONDS` makes a failure come sooner.
fn deadline() -> Duration {
    let given = std::env::var("VALET_TEST_SECONDS").ok().map(|seconds| seconds.parse().expect("a number of seconds"));
    Duration::from_secs(given.unwrap_or(120))
}

/// What a check may return. The last `Err` is shown when time runs out.
pub trait Outcome {
    type Value;
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).into_result()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "not yet".to_owned())
    }
}

impl<T, E: Debug> Outcome for Result<T, E> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:?}"))
    }
}

/// Polls until `check` gives `true`, `Some` or `Ok`. With a cluster, use its method, which shows logs.
#[track_caller]
pub fn eventually<O: Outcome>(what: &str, check: impl FnMut() -> O) -> O::Value {
    until(what, check, String::new)
}

#[track_caller]
pub(crate) fn until<O: Outcome>(what: &str, mut check: impl FnMut() -> O, logs: impl Fn() -> String) -> O::Value {
    let start = Instant::now();
    loop {
        match check().into_result() {
            Ok(value) => return value,
            Err(last) if start.elapsed() > deadline() => {
                eprintln!("{}", logs());
                panic!("gave up waiting until {what}: {last}");
            }
            // The pause grows with the wait, so a measured delay is at most a tenth too long.
            Err(_) => {
                std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(500)))
            }
        }
    }
}
