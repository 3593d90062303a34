//! The metrics of reviews and rules.

use std::time::Duration;

use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};
use valet_planner::catalog::Source;

use crate::{kind::WatchedKind, rule_series::RuleSeries};

#[derive(Clone, Copy)]
pub(crate) enum Endpoint {
    Mutate,
    Validate,
    Evict,
}

impl Endpoint {
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Mutate => "/mutate",
            Self::Validate => "/validate",
            Self::Evict => "/evict",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum ReviewOutcome {
    Patched,
    Allowed,
    Denied,
    BadRequest,
    Error,
}

/// The label values, in the order of the variants of `Endpoint` and `ReviewOutcome`.
const ENDPOINTS: [&str; 3] = ["mutate", "validate", "evict"];
const OUTCOMES: [&str; 5] = ["patched", "allowed", "denied", "bad_request", "error"];

type Fixed<const N: usize> = [(&'static str, &'static str); N];

#[derive(Clone)]
pub(crate) struct Metrics {
    /// Every series exists from the start, so that a rate sees the first error too.
    reviews: [[Counter; OUTCOMES.len()]; ENDPOINTS.len()],
    durations: [Histogram; ENDPOINTS.len()],
    matches: RuleSeries,
    audits: RuleSeries,
    objects: Family<Fixed<2>, Gauge>,
    pub(crate) handshake_failures: Counter,
    /// By the slow lane.
    pub(crate) turned_away: Counter,
}

impl Metrics {
    pub(crate) fn new(registry: &valet_runtime::Metrics) -> Self {
        let reviews =
            registry.register("valet_webhook_reviews", "Reviews answered", Family::<Fixed<2>, Counter>::default());
        let durations = registry.register(
            "valet_webhook_review_duration_seconds",
            "Time from a review's headers to its answer",
            Family::<Fixed<1>, Histogram>::new_with_constructor(|| Histogram::new(exponential_buckets(25e-6, 2.0, 19))),
        );
        Self {
            reviews: ENDPOINTS.map(|endpoint| {
                OUTCOMES.map(|outcome| reviews.get_or_create_owned(&[("endpoint", endpoint), ("outcome", outcome)]))
            }),
            durations: ENDPOINTS.map(|endpoint| durations.get_or_create_owned(&[("endpoint", endpoint)])),
            matches: RuleSeries::register(
                registry,
                "valet_webhook_rule_matches",
                "Reviews that a rule or pool was applied to",
            ),
            audits: RuleSeries::register(
                registry,
                "valet_webhook_audit_matches",
                "Reviews that an Audit rule or pool recorded",
            ),
            turned_away: registry.shed("https", "slow_reviews"),
            objects: registry.register("valet_webhook_objects", "Rules and groups loaded", Family::default()),
            handshake_failures: registry.register(
                "valet_webhook_handshake_failures",
                "TLS handshakes that either side refused",
                Counter::default(),
            ),
        }
    }

    pub(crate) fn reviewed(&self, endpoint: Endpoint, outcome: ReviewOutcome, took: Duration) {
        self.reviews[endpoint as usize][outcome as usize].inc();
        self.durations[endpoint as usize].observe(took.as_secs_f64());
    }

    pub(crate) fn matched(&self, applied: &[Source], audited: &[Source]) {
        applied.iter().cloned().for_each(|source| self.matches.count(source));
        audited.iter().cloned().for_each(|source| self.audits.count(source));
    }

    pub(crate) fn forget(&self, source: Source) {
        self.matches.forget(source.clone());
        self.audits.forget(source);
    }

    pub(crate) fn loaded(&self, kind: WatchedKind, valid: usize, invalid: usize) {
        for (state, count) in [("valid", valid), ("invalid", invalid)] {
            let gauge = self.objects.get_or_create(&[("kind", kind.short_name()), ("state", state)]);
            gauge.set(count.try_into().unwrap_or(i64::MAX));
        }
    }
}
