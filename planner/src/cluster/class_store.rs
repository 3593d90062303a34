//! The classes of many pods, each kept once and within a budget of memory.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use super::interner::Interner;
use super::pod::PodClass;
use crate::k8s::SchedulingSpec;

/// Every namespace has this much, whatever the others take.
const OWN_BYTES: usize = 1 << 20;
/// Beyond that it draws on what all have in common, up to the most that one may have.
const COMMON_BYTES: usize = 48 << 20;
const MOST_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, Default)]
pub(super) struct ClassStore {
    /// With how often each has been added.
    classes: HashMap<Arc<PodClass>, usize>,
    specs: Interner<SchedulingSpec>,
    bytes_by_namespace: HashMap<String, usize>,
    common_bytes: usize,
}

impl ClassStore {
    /// Points `class` at an equal one that is kept already. If its namespace has no room for a new one, that is stripped.
    pub fn add(&mut self, class: &mut Arc<PodClass>) {
        if self.add_known(class) {
            return;
        }
        if !self.has_room_for(class) {
            *class = Arc::new(class.stripped());
            if self.add_known(class) {
                return;
            }
        }
        self.specs.share(&mut Arc::make_mut(class).spec);
        self.set_bytes(&class.namespace, self.bytes_of(&class.namespace) + class.bytes);
        self.classes.insert(class.clone(), 1);
    }

    /// With one lookup, since a class takes long to hash.
    fn add_known(&mut self, class: &mut Arc<PodClass>) -> bool {
        let Entry::Occupied(mut known) = self.classes.entry(class.clone()) else { return false };
        *known.get_mut() += 1;
        *class = known.key().clone();
        true
    }

    pub fn remove(&mut self, class: &Arc<PodClass>) {
        let Some(uses) = self.classes.get_mut(class) else { return };
        *uses -= 1;
        if *uses == 0 {
            self.classes.remove(class);
            self.set_bytes(&class.namespace, self.bytes_of(&class.namespace) - class.bytes);
        }
    }

    fn has_room_for(&self, class: &PodClass) -> bool {
        let total = self.bytes_of(&class.namespace) + class.bytes;
        total <= OWN_BYTES || (total <= MOST_BYTES && self.common_bytes + class.bytes <= COMMON_BYTES)
    }

    fn bytes_of(&self, namespace: &str) -> usize {
        self.bytes_by_namespace.get(namespace).copied().unwrap_or(0)
    }

    fn set_bytes(&mut self, namespace: &str, bytes: usize) {
        self.common_bytes -= self.bytes_of(namespace).saturating_sub(OWN_BYTES);
        self.common_bytes += bytes.saturating_sub(OWN_BYTES);
        match bytes {
            0 => self.bytes_by_namespace.remove(namespace),
            _ => self.bytes_by_namespace.insert(namespace.to_owned(), bytes),
        };
    }
}
