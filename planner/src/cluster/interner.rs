//! Makes equal values share one allocation.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

#[derive(Debug)]
pub(crate) struct Interner<T: ?Sized> {
    values: HashSet<Arc<T>>,
    /// How many values were in use when the unused ones were last dropped.
    swept_to: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self { values: HashSet::default(), swept_to: 0 }
    }
}

impl<T: ?Sized> Clone for Interner<T> {
    fn clone(&self) -> Self {
        Self { values: self.values.clone(), swept_to: self.swept_to }
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    /// Points `value` at an equal one that was seen before, if there is one.
    pub fn share(&mut self, value: &mut Arc<T>) {
        match self.values.get(value) {
            Some(known) => *value = known.clone(),
            None => drop(self.values.insert(value.clone())),
        }
        if self.values.len() > 2 * self.swept_to {
            self.values.retain(|value| Arc::strong_count(value) > 1);
            self.swept_to = self.values.len();
        }
    }
}
