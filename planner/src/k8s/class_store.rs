//! The classes of all pods, each kept once and within a budget of memory.

use std::collections::HashMap;
use std::sync::Arc;

use super::interner::Interner;
use super::pod_usage::SizedClass;
use super::scheduling::SchedulingSpec;

const NAMESPACE_BYTES: usize = 8 << 20;
const ALL_BYTES: usize = 48 << 20;
/// Stripped classes may take this much more than each of the two.
const RESERVE_PERCENT: usize = 25;
const STRIPPED_STEP: usize = 4 << 10;

#[derive(Clone, Debug, Default)]
pub(super) struct ClassStore {
    /// With the number of pods that have each.
    classes: HashMap<Arc<SizedClass>, usize>,
    specs: Interner<SchedulingSpec>,
    bytes: usize,
    bytes_by_namespace: HashMap<String, usize>,
}

impl ClassStore {
    /// An equal class that shares its memory. Beyond the budget, a stripped one, and then `None`.
    pub fn share(&mut self, sized: Arc<SizedClass>) -> Option<Arc<SizedClass>> {
        if !sized.class.is_stripped
            && let Some(shared) = self.share_within(&sized, 100)
        {
            return Some(shared);
        }
        // Rounded, so that pods whose labels differ in length still share one.
        let bytes = sized.bytes.next_multiple_of(STRIPPED_STEP);
        let class = if sized.class.is_stripped { sized.class.clone() } else { Arc::new(sized.class.stripped()) };
        self.share_within(&SizedClass { class, bytes }, 100 + RESERVE_PERCENT)
    }

    fn share_within(&mut self, sized: &SizedClass, percent: usize) -> Option<Arc<SizedClass>> {
        if let Some((known, _)) = self.classes.get_key_value(sized) {
            return Some(known.clone());
        }
        let in_namespace = self.bytes_by_namespace.get(&sized.class.namespace).copied().unwrap_or(0);
        let fits = |used: usize, limit: usize| used + sized.bytes <= limit / 100 * percent;
        (fits(in_namespace, NAMESPACE_BYTES) && fits(self.bytes, ALL_BYTES)).then(|| {
            let mut sized = sized.clone();
            self.specs.share(&mut Arc::make_mut(&mut sized.class).spec);
            Arc::new(sized)
        })
    }

    pub fn add(&mut self, sized: &Arc<SizedClass>) {
        let pods = self.classes.entry(sized.clone()).or_default();
        *pods += 1;
        if *pods == 1 {
            self.bytes += sized.bytes;
            *self.bytes_by_namespace.entry(sized.class.namespace.clone()).or_default() += sized.bytes;
        }
    }

    pub fn remove(&mut self, sized: &Arc<SizedClass>) {
        let Some(pods) = self.classes.get_mut(sized) else { return };
        *pods -= 1;
        if *pods > 0 {
            return;
        }
        self.classes.remove(sized);
        self.bytes -= sized.bytes;
        let namespace = &sized.class.namespace;
        match self.bytes_by_namespace.get_mut(namespace) {
            Some(bytes) if *bytes > sized.bytes => *bytes -= sized.bytes,
            _ => drop(self.bytes_by_namespace.remove(namespace)),
        }
    }
}
