//! Seeded draws.

use std::ops::RangeInclusive;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::Value;

pub struct Dice(StdRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.0.random_ratio(percent, 100)
    }

    pub fn number(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.random_range(range)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).expect("a choice").clone()
    }

    /// One or two different ones.
    pub fn some<T: Clone>(&mut self, choices: &[T]) -> Vec<T> {
        let count = self.number(1..=2);
        choices.choose_multiple(&mut self.0, count).cloned().collect()
    }

    /// Null otherwise, which the API server reads as a field that is left out.
    pub fn maybe<T: Into<Value>>(&mut self, percent: u32, draw: impl FnOnce(&mut Self) -> T) -> Value {
        if self.chance(percent) { draw(self).into() } else { Value::Null }
    }

    pub fn list(&mut self, length: RangeInclusive<usize>, mut draw: impl FnMut(&mut Self) -> Value) -> Value {
        (0..self.number(length)).map(|_| draw(self)).collect()
    }
}
