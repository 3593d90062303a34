//! Tables, percentiles and verdicts.

use std::time::Duration;

/// Cells are separated by ` | `.
pub fn table(title: &str, header: &str, rows: impl IntoIterator<Item = String>) {
    println!("\n## {title}\n\n| {header} |\n|{}", "---|".repeat(header.split(" | ").count()));
    for row in rows {
        println!("| {row} |");
    }
}

/// By nearest rank.
pub fn percentile(mut samples: Vec<f64>, percent: usize) -> f64 {
    samples.sort_unstable_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100).saturating_sub(1)]
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

#[derive(Default)]
pub struct Targets(Vec<String>);

impl Targets {
    pub fn at_most(&mut self, what: &str, figure: f64, limit: f64, unit: &str) {
        self.judge(what, figure, &format!("at most {limit}"), unit, figure <= limit);
    }

    pub fn at_least(&mut self, what: &str, figure: f64, limit: f64, unit: &str) {
        self.judge(what, figure, &format!("at least {limit}"), unit, figure >= limit);
    }

    fn judge(&mut self, what: &str, figure: f64, target: &str, unit: &str, met: bool) {
        let digits = if unit == "×" { 2 } else { usize::from(figure.fract() != 0.0) };
        let verdict = if met { "met" } else { "**missed**" };
        self.0.push(format!("{what} | {figure:.digits$}{unit} | {target}{unit} | {verdict}"));
    }

    pub fn print(self) {
        table("Targets", "What | Measured | Target | Verdict", self.0);
    }
}
