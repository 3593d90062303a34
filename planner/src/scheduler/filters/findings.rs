//! What the filters have found against one node.

use crate::scheduler::failure::FilterFailure;
use crate::scheduler::verdict::{Unknown, Verdict};

pub(in crate::scheduler) struct Findings {
    /// A search tests thousands of nodes, and needs none.
    wants_reasons: bool,
    has_failed: bool,
    failures: Vec<FilterFailure>,
    unknown: Option<Unknown>,
}

impl Findings {
    pub fn with_reasons() -> Self {
        Self { wants_reasons: true, ..Self::without_reasons() }
    }

    pub fn without_reasons() -> Self {
        Self { wants_reasons: false, has_failed: false, failures: Vec::new(), unknown: None }
    }

    pub fn fail(&mut self, reason: impl FnOnce() -> FilterFailure) {
        self.fail_all(|| vec![reason()]);
    }

    pub fn fail_all(&mut self, reasons: impl FnOnce() -> Vec<FilterFailure>) {
        self.has_failed = true;
        if self.wants_reasons {
            let new = Vec::from_iter(reasons().into_iter().filter(|reason| !self.failures.contains(reason)));
            self.failures.extend(new);
        }
    }

    pub fn cannot_judge(&mut self, unknown: Unknown) {
        self.unknown.get_or_insert(unknown);
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Whether further filters could add nothing that is wanted.
    pub fn is_settled(&self) -> bool {
        self.has_failed && !self.wants_reasons
    }

    pub fn into_failures(self) -> Vec<FilterFailure> {
        self.failures
    }

    pub fn into_verdict(self) -> Verdict {
        if self.has_failed {
            Verdict::Fails(self.failures)
        } else {
            self.unknown.map_or(Verdict::Fits, Verdict::Unknown)
        }
    }
}
