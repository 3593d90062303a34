//! The planner's small and large cases in turn, so that a drift in the machine's speed falls on both.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::cases::{Work, pairs};
use crate::report::{Targets, percentile, table};

const TURN: Duration = Duration::from_millis(20);
/// For each unit of effort, after which a slow case gets no more rounds.
const PATIENCE: Duration = Duration::from_millis(400);
/// Larger than the processor's caches.
const SWEPT_BYTES: usize = 96 << 20;

pub fn run(named: &str, effort: usize, targets: &mut Targets) {
    let mut swept = vec![0; SWEPT_BYTES];
    let rows = pairs().filter(|pair| pair.name.contains(named)).map(|pair| {
        let work = pair.sizes.map(pair.prepare);
        let deadline = Instant::now() + PATIENCE * effort as u32;
        let rounds = (0..4 * effort).take_while(|&round| round < 5 || Instant::now() < deadline);
        let round = |_| (work.each_ref().map(micros), work.each_ref().map(|work| cold_micros(work, &mut swept)));
        let (warm, cold): (Vec<_>, Vec<_>) = rounds.map(round).unzip();
        let median = |rounds: &[_], figure: fn(&[f64; 2]) -> f64| percentile(rounds.iter().map(figure).collect(), 50);
        let [ratio, cold_ratio] = [&warm, &cold].map(|rounds| median(rounds, |times| times[1] / times[0]));
        let [small, large] = pair.sizes;
        let what = format!("{}: {large} against {small}", pair.name);
        targets.at_most(&what, ratio, pair.limit, "×");
        let (small, large) = (median(&warm, |times| times[0]), median(&warm, |times| times[1]));
        format!("{what} | {small:.1} | {large:.1} | {cold_ratio:.1}×")
    });
    table("The planner", "Case | Small, µs | Large, µs | Ratio with cold caches", rows);
}

/// Run again and again, a small case stays in the processor's caches and a large one cannot. Here neither starts there.
fn cold_micros(work: &Work, swept: &mut [u8]) -> f64 {
    black_box(swept).iter_mut().step_by(64).for_each(|byte| *byte = byte.wrapping_add(1));
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e6
}

fn micros(work: &Work) -> f64 {
    let (start, mut runs) = (Instant::now(), 0.0);
    while start.elapsed() < TURN {
        work();
        runs += 1.0;
    }
    start.elapsed().as_secs_f64() * 1e6 / runs
}
