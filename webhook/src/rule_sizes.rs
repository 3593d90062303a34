//! How much of its budget each namespace uses.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use valet_planner::{
    Problem,
    catalog::{RuleBudget, RuleId},
};

/// How long an admitted rule counts while the watch does not bring it. It may never come, if a later step refuses it.
const RESERVATION: Duration = Duration::from_secs(10);

pub(crate) struct RuleSizes {
    budget: RuleBudget,
    sizes: Mutex<Sizes>,
}

/// In bytes of JSON.
#[derive(Default)]
struct Sizes {
    stored: BTreeMap<RuleId, usize>,
    /// Without these, rules that are created side by side would not count against each other.
    admitted: BTreeMap<RuleId, (usize, Instant)>,
}

impl RuleSizes {
    pub(crate) fn new(budget: RuleBudget) -> Self {
        Self { budget, sizes: Mutex::default() }
    }

    /// The watch has brought the rule, or with `None` its deletion.
    pub(crate) fn stored(&self, id: &RuleId, size: Option<usize>) {
        let mut sizes = self.sizes();
        sizes.admitted.remove(id);
        match size {
            Some(size) => sizes.stored.insert(id.clone(), size),
            None => sizes.stored.remove(id),
        };
    }

    /// Checks a rule that is created or changed, and unless that is a dry run counts it from now on.
    pub(crate) fn admit(&self, id: &RuleId, old: Option<usize>, new: usize, is_dry_run: bool) -> Result<(), Problem> {
        let Some(namespace) = id.namespace() else { return Ok(()) };
        let mut sizes = self.sizes();
        sizes.admitted.retain(|_, (_, at)| at.elapsed() < RESERVATION);
        let first = RuleId::new(Some(namespace), "");
        let in_namespace = |(other, _): &(&RuleId, usize)| other.namespace() == Some(namespace);
        let stored = sizes.stored.range(&first..).map(|(id, size)| (id, *size));
        let mut others: BTreeMap<_, _> = stored.take_while(in_namespace).collect();
        for (other, size) in sizes.admitted.range(&first..).map(|(id, (size, _))| (id, *size)).take_while(in_namespace)
        {
            let counted = others.entry(other).or_default();
            *counted = size.max(*counted);
        }
        others.remove(id);
        self.budget.check(namespace, others.into_values(), old, new)?;
        if !is_dry_run {
            let size = sizes.admitted.get(id).map_or(new, |(earlier, _)| new.max(*earlier));
            sizes.admitted.insert(id.clone(), (size, Instant::now()));
        }
        Ok(())
    }

    fn sizes(&self) -> MutexGuard<'_, Sizes> {
        self.sizes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
