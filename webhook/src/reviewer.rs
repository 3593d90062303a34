//! Answers a review: on the spot if that is quick, and otherwise in the slow lane.

use std::{sync::Arc, time::Duration};

use hyper::{StatusCode, Uri};
use serde::de::IgnoredAny;
use valet_client::Client;
use valet_planner::{
    Labels, admission,
    catalog::{Catalog, RuleBudget},
    k8s::IncomingPod,
};
use valet_runtime::{Readiness, Runtime};

use crate::{
    answer::{AdmissionResponse, Answer, HttpError},
    body::BufferedBody,
    catalog::WatchedCatalog,
    claims,
    evictions::Evictions,
    lease,
    metrics::{Endpoint, Metrics},
    mutate::{self, Parsed},
    namespaces::Namespaces,
    policies::Policies,
    review,
    rule_sizes::RuleSizes,
    slow_lane::SlowLane,
    validate::Validator,
};

/// Decoding a larger body may take more than a millisecond by itself.
const QUICK_BYTES: usize = 64 << 10;
/// The API server's default.
const TIMEOUT_SECONDS: u64 = 10;

/// What every review shares.
pub(crate) struct Reviewer {
    pub(crate) metrics: Metrics,
    catalog: WatchedCatalog,
    sizes: Arc<RuleSizes>,
    namespaces: Namespaces,
    policies: Policies,
    client: Client,
    /// valet's own.
    namespace: String,
    readiness: Readiness,
    slow_lane: Arc<SlowLane>,
}

impl Reviewer {
    /// Starts the watches that reviews are answered from.
    pub(crate) fn start(runtime: &Runtime, metrics: Metrics, budget: RuleBudget) -> std::io::Result<Arc<Self>> {
        let (sizes, slow_lane) = (Arc::new(RuleSizes::new(budget)), SlowLane::start()?);
        let catalog = WatchedCatalog::start(runtime, &metrics, &sizes, &slow_lane);
        lease::follow(runtime, catalog.clone());
        Ok(Arc::new(Self {
            policies: Policies::start(runtime, catalog.clone()),
            namespace: runtime.namespace.clone(),
            catalog,
            namespaces: Namespaces::start(runtime),
            client: runtime.api.clone(),
            readiness: runtime.readiness.clone(),
            slow_lane,
            sizes,
            metrics,
        }))
    }

    pub(crate) async fn review(
        self: &Arc<Self>,
        endpoint: Endpoint,
        body: BufferedBody,
        uri: &Uri,
    ) -> Result<Answer, HttpError> {
        // Until every rule is loaded, an answer could admit a pod that a missing rule would refuse.
        if !self.readiness.is_ready() {
            return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "valet is starting and is not ready yet"));
        }
        if matches!(endpoint, Endpoint::Evict) {
            let Self { client, policies, namespaces, namespace, .. } = &**self;
            let has_leader = !self.catalog.read().is_leaderless;
            return Box::pin(Evictions { client, policies, namespaces, namespace, has_leader }.review(&body.bytes))
                .await;
        }
        if matches!(endpoint, Endpoint::Mutate)
            && body.bytes.len() <= QUICK_BYTES
            && let Some(answer) = self.mutate_quickly(&body.bytes).await?
        {
            return Ok(answer);
        }
        Box::pin(self.review_slowly(endpoint, body, patience(uri))).await
    }

    async fn mutate_quickly(&self, body: &[u8]) -> Result<Option<Answer>, HttpError> {
        let (request, pod) = match mutate::parse(body)? {
            Parsed::Pod(request, pod) => (request, pod),
            Parsed::Answered(answer) => return Ok(Some(answer)),
        };
        let mut labels = None;
        loop {
            {
                // One lock covers both the test and the decision, or a rule that reads namespaces could arrive
                // between them.
                let catalog = self.catalog.read();
                if labels.is_some() || !catalog.reads_namespaces() {
                    return self.decide_quickly(&catalog, &request, &pod, labels.as_deref()).transpose();
                }
            }
            labels = self.namespaces.labels(&request.namespace).await?;
            if labels.is_none() {
                return mutate::no_namespace(&request.namespace).answer(&request.uid).map(Some);
            }
        }
    }

    fn decide_quickly(
        &self,
        catalog: &Catalog,
        request: &review::Request<IncomingPod>,
        pod: &IncomingPod,
        labels: Option<&Labels>,
    ) -> Option<Result<Answer, HttpError>> {
        let attributes = mutate::attributes(request, labels);
        if !admission::claims_to_fetch(catalog, pod, &attributes).is_empty() {
            return None;
        }
        Some(match admission::admit_quickly(catalog, pod, &attributes)? {
            Err(refusal) => mutate::refuse(refusal, request),
            Ok(admission) => mutate::admit(admission, request, &self.metrics),
        })
    }

    async fn review_slowly(
        self: &Arc<Self>,
        endpoint: Endpoint,
        body: BufferedBody,
        patience: Duration,
    ) -> Result<Answer, HttpError> {
        let request = review::parse::<IgnoredAny>(&body.bytes)?;
        if matches!(endpoint, Endpoint::Mutate) && !mutate::creates_pod(&request) {
            return AdmissionResponse::UNCHANGED.answer(&request.uid);
        }
        let turn = match self.slow_lane.turn(&request.namespace, body.bytes.len(), patience).await {
            Ok(turn) => turn,
            // A denial, because an HTTP error would let the pod past every enforced rule under `failurePolicy: Ignore`.
            Err(busy) => {
                self.metrics.turned_away.inc();
                return AdmissionResponse::deny(StatusCode::TOO_MANY_REQUESTS, busy).answer(&request.uid);
            }
        };
        let (this, catalog) = (self.clone(), self.catalog.snapshot());
        let workers = tokio::runtime::Handle::current();
        let answer = match endpoint {
            Endpoint::Validate | Endpoint::Evict => {
                let work = move || {
                    let Self { namespaces, sizes, client, .. } = &*this;
                    Validator { catalog: &catalog, namespaces, sizes, client, workers }.validate(&body.bytes)
                };
                turn.run(work).await
            }
            Endpoint::Mutate => {
                let mut labels = None;
                if catalog.reads_namespaces() {
                    labels = self.namespaces.labels(&request.namespace).await?;
                    if labels.is_none() {
                        return mutate::no_namespace(&request.namespace).answer(&request.uid);
                    }
                }
                let work = move || match mutate::parse(&body.bytes)? {
                    Parsed::Answered(answer) => Ok(answer),
                    Parsed::Pod(request, mut pod) => {
                        let attributes = mutate::attributes(&request, labels.as_deref());
                        let wanted = admission::claims_to_fetch(&catalog, &pod, &attributes);
                        if !wanted.is_empty() {
                            // Within the namespace's turn, so that no tenant can multiply calls to the API server.
                            pod.set_claims(workers.block_on(claims::fetch(
                                &this.client,
                                &request.namespace,
                                wanted,
                            ))?);
                        }
                        let mut admitted = match admission::admit(&catalog, &pod, &attributes) {
                            Ok(admission) => admission,
                            Err(refusal) => return mutate::refuse(refusal, &request),
                        };
                        // A rule that was deleted meanwhile must not get its series back.
                        let current = this.catalog.read();
                        admitted.applied.retain(|source| current.contains(source));
                        admitted.audited.retain(|source| current.contains(source));
                        mutate::admit(admitted, &request, &this.metrics)
                    }
                };
                turn.run(work).await
            }
        };
        answer.map_err(|error| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
    }
}

/// How long a review may wait for its turn: half of the time that the API server has for it, which it gives in whole
/// seconds, as in `/mutate?timeout=10s`.
fn patience(uri: &Uri) -> Duration {
    let mut parameters = uri.query().unwrap_or_default().split('&');
    let seconds = parameters.find_map(|it| it.strip_prefix("timeout=")?.strip_suffix('s')?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(TIMEOUT_SECONDS).min(TIMEOUT_SECONDS)) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_review_waits_for_half_of_its_timeout_and_five_seconds_at_most() {
        for (uri, millis) in
            [("/m?timeout=1s", 500), ("/m?a=b&timeout=4s", 2000), ("/m?timeout=30s", 5000), ("/m", 5000)]
        {
            assert_eq!(patience(&Uri::from_static(uri)), Duration::from_millis(millis), "{uri}");
        }
    }
}
