//! The planner's small and large cases in turn, so that a drift in the machine's speed falls on both.

use std::time::{Duration, Instant};

use crate::cases::{Work, pairs};
use crate::report::{Targets, percentile, table};

const TURN: Duration = Duration::from_millis(20);
/// For each unit of effort, after which a slow case gets no more rounds.
const PATIENCE: Duration = Duration::from_millis(400);

pub fn run(named: &str, effort: usize, targets: &mut Targets) {
    let rows = pairs().filter(|pair| pair.name.contains(named)).map(|pair| {
        let work = pair.sizes.map(pair.prepare);
        let deadline = Instant::now() + PATIENCE * effort as u32;
        let rounds = (0..4 * effort).take_while(|&round| round < 5 || Instant::now() < deadline);
        let times = Vec::from_iter(rounds.map(|_| work.each_ref().map(micros)));
        let median = |figure: fn(&[f64; 2]) -> f64| percentile(times.iter().map(figure).collect(), 50);
        let ([small, large], ratio) = (pair.sizes, median(|times| times[1] / times[0]));
        let what = format!("{}: {large} against {small}", pair.name);
        pair.limit.into_iter().for_each(|limit| targets.at_most(&what, ratio, limit, "×"));
        format!("{what} | {:.1} | {:.1} | {ratio:.2}×", median(|times| times[0]), median(|times| times[1]))
    });
    table("The planner", "Case | Small, µs | Large, µs | Ratio", rows);
}

fn micros(work: &Work) -> f64 {
    let (start, mut runs) = (Instant::now(), 0.0);
    while start.elapsed() < TURN {
        work();
        runs += 1.0;
    }
    start.elapsed().as_secs_f64() * 1e6 / runs
}
