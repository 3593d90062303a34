//! The problems of an invalid rule or group, as text.

use valet_planner::Problem;

/// A longer list nearly always repeats one mistake, so the rest are only counted.
pub(crate) const MOST_PROBLEMS: usize = 32;

/// All of an object's problems, in one message.
pub(crate) fn summary(problems: &[Problem]) -> String {
    let mut parts = Vec::from_iter(problems.iter().take(MOST_PROBLEMS).map(Problem::to_string));
    if problems.len() > MOST_PROBLEMS {
        parts.push(format!("and {} more", problems.len() - MOST_PROBLEMS));
    }
    parts.join(" | ")
}
