//! `/evict`: holds an eviction from a node that is being drained, until the pod's replacement is available.
//!
//! Whatever goes wrong here, the eviction passes as it would without valet.

use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::time::{sleep, timeout};
use valet_api::v1alpha1::MoveReason;
use valet_client::{CallError, Client, Resource};
use valet_planner::cluster::{Kind, Node, Owner, Pod};
use valet_planner::moves::{Hold, HoldVerdict, Policy};

use crate::answer::{AdmissionResponse, Answer, HttpError};
use crate::{namespaces::Namespaces, policies::Policies, review};

/// Within the five seconds that the chart gives a review.
const DEADLINE: Duration = Duration::from_secs(4);
/// The pauses, in milliseconds, after which it looks for the controller's answer to a first ask.
const LOOKS: [u64; 5] = [100, 150, 250, 400, 600];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Eviction {
    metadata: Metadata,
    delete_options: Option<DeleteOptions>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    annotations: Option<Annotations>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "kube-valet.io/moved-by")]
    moved_by: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    dry_run: Option<Vec<IgnoredAny>>,
}

impl Eviction {
    /// `kubectl drain --dry-run=server` says so here, and not in its request.
    fn is_dry_run(&self) -> bool {
        self.delete_options.as_ref().and_then(|options| options.dry_run.as_ref()).is_some_and(|all| !all.is_empty())
    }

    fn is_valets(&self) -> bool {
        self.metadata.annotations.as_ref().is_some_and(|annotations| annotations.moved_by.is_some())
    }
}

pub(crate) struct Evictions<'a> {
    pub client: &'a Client,
    pub policies: &'a Policies,
    pub namespaces: &'a Namespaces,
    /// valet's own.
    pub namespace: &'a str,
    pub has_leader: bool,
}

impl Evictions<'_> {
    pub(crate) async fn review(&self, body: &[u8]) -> Result<Answer, HttpError> {
        let request = review::parse::<Eviction>(body)?;
        let policies = self.policies.all();
        let holds_any =
            self.has_leader && policies.iter().any(|policy| policy.evicts() && policy.moves_for(MoveReason::Drains));
        let is_real =
            |eviction: &&Eviction| request.dry_run != Some(true) && !eviction.is_dry_run() && !eviction.is_valets();
        let Some(eviction) = request.object.as_ref().filter(is_real).filter(|_| holds_any) else {
            return AdmissionResponse::UNCHANGED.answer(&request.uid);
        };
        let (namespace, pod) = (&*request.namespace, &*eviction.metadata.name);
        // Once the ask is on record, a slow look for its answer must not let the eviction pass.
        let mut verdict = HoldVerdict::Pass;
        let error = match timeout(DEADLINE, self.judge(namespace, pod, &policies, &mut verdict)).await {
            Ok(judged) => judged.err().map(|error| error.describe()),
            Err(_) => Some("the API server is too slow".to_owned()),
        };
        error.into_iter().for_each(|error| tracing::warn!(namespace, pod, error, "cannot judge an eviction"));
        let response = match verdict {
            HoldVerdict::Pass => AdmissionResponse::UNCHANGED,
            HoldVerdict::Hold(message) | HoldVerdict::Unanswered(message) => {
                AdmissionResponse::deny(StatusCode::TOO_MANY_REQUESTS, message)
            }
        };
        response.answer(&request.uid)
    }

    /// Reads each object only if those before it leave a hold possible.
    async fn judge(
        &self,
        namespace: &str,
        name: &str,
        policies: &[Arc<Policy>],
        verdict: &mut HoldVerdict,
    ) -> Result<(), CallError> {
        let client = self.client;
        let Some(pod) = client.get::<Pod>(Resource::PODS, Some(namespace), name).await? else { return Ok(()) };
        let Ok(Some(labels)) = self.namespaces.labels(namespace).await else { return Ok(()) };
        let Some(policy) = Hold::policy(&pod, &labels, policies.iter().map(Arc::as_ref)) else { return Ok(()) };
        let node = client.get::<Node>(Resource::NODES, None, pod.node.as_deref().unwrap_or_default()).await?;
        let Some(hold) = node.as_ref().and_then(|node| Hold::new(&pod, node, policy)) else { return Ok(()) };
        let (deployment, log) = futures::try_join!(self.deployment_of(&pod), client.drain_log(self.namespace))?;
        let Some(mut log) = log.filter(|_| !deployment.as_ref().is_some_and(Hold::is_ruled_out_by)) else {
            return Ok(());
        };

        if let Some(patch) = hold.asking(&log, Timestamp::now()) {
            log = client.patch_drain_log(self.namespace, &patch).await?;
        }
        *verdict = hold.verdict(&log, Timestamp::now());
        for pause in LOOKS {
            if !matches!(verdict, HoldVerdict::Unanswered(_)) {
                break;
            }
            sleep(Duration::from_millis(pause)).await;
            *verdict = hold.verdict(&client.drain_log(self.namespace).await?.unwrap_or_default(), Timestamp::now());
        }
        Ok(())
    }

    async fn deployment_of(&self, pod: &Pod) -> Result<Option<Owner>, CallError> {
        let Some(name) = pod.deployment_name() else { return Ok(None) };
        let (resource, namespace) = (Resource::of_kind(Kind::Deployment), Some(&*pod.class.namespace));
        let raw = self.client.get::<Box<RawValue>>(resource, namespace, name).await?;
        Ok(raw.and_then(|raw| Owner::decode(Kind::Deployment, raw.get()).ok()))
    }
}
