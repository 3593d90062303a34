//! The planner's small and large cases in turn, so that a drift in the machine's speed falls on both.

use std::time::{Duration, Instant};

use crate::cases::{PAIRS, Work};
use crate::report::{Targets, percentile, table};

const TURN: Duration = Duration::from_millis(20);

pub fn run(effort: usize, targets: &mut Targets) {
    let rows = PAIRS.map(|pair| {
        let work = pair.sizes.map(pair.prepare);
        let rounds = Vec::from_iter((0..4 * effort).map(|_| work.each_ref().map(micros)));
        let median = |figure: fn(&[f64; 2]) -> f64| percentile(rounds.iter().map(figure).collect(), 50);
        let [small, large] = pair.sizes;
        let what = format!("{}: {large} against {small}", pair.name);
        targets.at_most(&what, median(|times| times[1] / times[0]), pair.limit, "×");
        format!("{what} | {:.1} | {:.1}", median(|times| times[1]), median(|times| times[0]))
    });
    table("The planner", "Case | Large, µs | Small, µs", rows);
}

fn micros(work: &Work) -> f64 {
    let (start, mut runs) = (Instant::now(), 0.0);
    while start.elapsed() < TURN {
        work();
        runs += 1.0;
    }
    start.elapsed().as_secs_f64() * 1e6 / runs
}
