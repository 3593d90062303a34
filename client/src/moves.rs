//! The one place where pods are moved, and the calls that come before it.

use kube::api::PostParams;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use valet_api::keys::MOVED_BY_ANNOTATION;
use valet_planner::catalog::Registration;
use valet_planner::cluster::{ClusterState, Kind, Node, Owner, Pod};
use valet_planner::k8s::OwnerReference;
use valet_planner::moves::{FailedMove, Move, Step};

use crate::core_events::CoreEvent;
use crate::error::CallError;
use crate::{client::Client, deadline::once, query::Query, resource::Resource};

#[derive(Debug)]
pub enum MoveOutcome {
    Made,
    /// The pod, its node, its workload or a claim is no longer what the move was decided from.
    Outdated,
    Refused(CallError),
    /// The call failed, and may have been carried out all the same.
    Unknown(CallError),
}

#[derive(Deserialize)]
pub(crate) struct Stored {
    pub metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Version {
    uid: String,
    pub resource_version: String,
}

impl Client {
    /// Reads the pod, its node, its workload and its claims again, and makes the step if none has changed. `by` is for
    /// the Events.
    pub async fn move_pod(&self, planned: &Move, by: &str) -> MoveOutcome {
        let pod = match self.read_again(planned).await {
            Ok(Some(version)) => version,
            Ok(None) => return MoveOutcome::Outdated,
            Err(error) => return MoveOutcome::Refused(error),
        };
        let (namespace, name) = (Some(&*planned.pod.class.namespace), &*planned.pod.name);
        let answer = match &planned.step {
            Step::Evict => {
                // Budgets do not protect a Pending pod, so it must not have started meanwhile. Nor must a replaced one have been
                // given back. Any other goes by its UID alone: its version changes with its status, and a precondition that
                // fails would spend its budget for nothing.
                let version =
                    (!planned.pod.has_started || planned.pod.replaced.is_some()).then_some(&pod.resource_version);
                let eviction = json!({
                    "apiVersion": "policy/v1", "kind": "Eviction",
                    "metadata": {"namespace": namespace, "name": name, "annotations": {MOVED_BY_ANNOTATION: by}},
                    "deleteOptions": {"preconditions": {"uid": pod.uid, "resourceVersion": version}},
                });
                let requests = Resource::PODS.requests(namespace);
                let request =
                    requests.create_subresource("eviction", name, &PostParams::default(), eviction.to_string().into());
                // kube would retry a budget's 429 until the deadline.
                self.call::<IgnoredAny>("evict", Resource::PODS, once(request)).await
            }
            Step::Release(mark) => {
                self.merge_strategically(Resource::PODS, &planned.pod.key(), &mark.release(&pod.resource_version)).await
            }
        };
        match answer {
            Ok(IgnoredAny) => {}
            Err(error) if error.kind().is_stale() => return MoveOutcome::Outdated,
            Err(error) if error.kind().is_ambiguous() => return MoveOutcome::Unknown(error),
            Err(error) => return MoveOutcome::Refused(error),
        }
        let pod = OwnerReference {
            api_version: "v1".into(),
            kind: "Pod".into(),
            name: name.into(),
            uid: pod.uid,
            controller: false,
        };
        let post = |object| {
            let (namespace, message) = (namespace.map(Into::into), planned.message(by));
            self.post_event(CoreEvent {
                name: None,
                namespace,
                object,
                is_warning: planned.is_alarming,
                reason: "MovedByPlacement",
                message,
            })
        };
        if planned.has_event() {
            futures::join!(post(pod), post(planned.workload.clone()));
        }
        MoveOutcome::Made
    }

    /// The version of the pod. `None` if the move no longer holds.
    async fn read_again(&self, planned: &Move) -> Result<Option<Version>, CallError> {
        let namespace = Some(&*planned.pod.class.namespace);
        let read = async |wanted: Option<(Resource, Option<&str>, &str)>| match wanted {
            Some((resource, namespace, name)) => self.get::<Box<RawValue>>(resource, namespace, name).await,
            None => Ok(None),
        };
        let owner = planned.owner.as_ref().map(Owner::kind_and_name);
        let read_claims = async {
            let mut fresh = ClusterState::default();
            for claim in planned.pod.lasting_claims() {
                let query = Query::named(Resource::of_kind(Kind::PersistentVolumeClaim), namespace, claim.name());
                self.list_into(&mut fresh, Kind::PersistentVolumeClaim, query).await?;
            }
            Ok(fresh.storage)
        };
        let (pod, node, workload, claims) = futures::try_join!(
            read(Some((Resource::PODS, namespace, &planned.pod.name))),
            read(planned.pod.node.as_deref().map(|name| (Resource::NODES, None, name))),
            read(owner.map(|(kind, name)| (Resource::of_kind(kind), namespace, name))),
            read_claims,
        )?;
        fn decode<'a, T: Deserialize<'a>>(raw: &'a Option<Box<RawValue>>) -> Option<T> {
            serde_json::from_str(raw.as_ref()?.get()).ok()
        }
        let owner = owner.zip(workload.as_ref()).and_then(|((kind, _), raw)| Owner::decode(kind, raw.get()).ok());
        let holds = decode::<Pod>(&pod)
            .is_some_and(|pod| planned.still_holds(&pod, decode::<Node>(&node).as_ref(), owner.as_ref(), &claims));
        Ok(decode::<Stored>(&pod).filter(|_| holds).map(|stored| stored.metadata))
    }

    pub async fn report_failure(&self, failed: &FailedMove, by: &str) {
        if let Some(object) = failed.workload.clone() {
            let (namespace, message) = (Some(failed.record.namespace.clone()), failed.message(by));
            self.post_event(CoreEvent {
                name: None,
                namespace,
                object,
                is_warning: true,
                reason: "MoveFailed",
                message,
            })
            .await;
        }
    }

    /// Finds out whether the API server reaches the webhook now, by the dry run of a rule in `namespace`.
    pub async fn probe_webhook(&self, namespace: &str) -> Result<Registration, String> {
        let read = |resource| self.get::<Value>(resource, None, Registration::CONFIGURATION);
        let configurations = futures::try_join!(read(Resource::MUTATING_WEBHOOKS), read(Resource::VALIDATING_WEBHOOKS));
        let (mutating, validating) = configurations
            .map_err(|error| format!("cannot read the webhook's configurations: {}", error.describe()))?;
        let dry_run = PostParams { dry_run: true, ..PostParams::default() };
        let request =
            Resource::RULES.requests(Some(namespace)).create(&dry_run, Registration::probe().to_string().into());
        let answer = self.call::<IgnoredAny>("create", Resource::RULES, once(request)).await;
        Registration::new(mutating.as_ref(), validating.as_ref(), answer.err().map(|it| it.describe()).as_deref())
    }
}
