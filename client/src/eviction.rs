//! The one place where pods are moved, and the calls that come before it.

use jiff::Timestamp;
use kube::api::PostParams;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use valet_planner::catalog::Registration;
use valet_planner::cluster::{ClusterState, Kind, Node, Owner, Pod};
use valet_planner::eviction::{FailedMove, Method, Move};
use valet_planner::k8s::OwnerReference;

use crate::core_events::CoreEvent;
use crate::error::CallError;
use crate::{client::Client, deadline::once, event::Key, query::Query, resource::Resource};

/// What `kubectl rollout restart` writes, and the only field of a Deployment that the chart lets the controller write.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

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
struct Stored {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    uid: String,
    resource_version: String,
}

impl Client {
    /// Reads the pod, its node, its workload and its claims again, and moves the pod if none has changed. `by` is for
    /// the Events.
    pub async fn move_pod(&self, planned: &Move, by: &str) -> MoveOutcome {
        let (pod, workload) = match self.read_again(planned).await {
            Ok(Some(versions)) => versions,
            Ok(None) => return MoveOutcome::Outdated,
            Err(error) => return MoveOutcome::Refused(error),
        };
        let (namespace, name) = (Some(&*planned.pod.class.namespace), &*planned.pod.name);
        let answer = match planned.method {
            Method::Evict => {
                // Budgets do not protect a Pending pod, so it must not have started meanwhile. A running pod's version
                // changes with its status, and a precondition that fails would spend its budget for nothing.
                let version = planned.pod.node.is_none().then_some(&pod.resource_version);
                let eviction = json!({
                    "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": namespace, "name": name},
                    "deleteOptions": {"preconditions": {"uid": pod.uid, "resourceVersion": version}},
                });
                let requests = Resource::PODS.requests(namespace);
                let request =
                    requests.create_subresource("eviction", name, &PostParams::default(), eviction.to_string().into());
                // kube would retry a budget's 429 until the deadline.
                self.call::<IgnoredAny>("evict", Resource::PODS, once(request)).await
            }
            Method::Restart => {
                let annotations = json!({RESTARTED_AT: format!("{:.0}", Timestamp::now())});
                let patch = json!({
                    "metadata": {"resourceVersion": workload.map(|it| it.resource_version)},
                    "spec": {"template": {"metadata": {"annotations": annotations}}},
                });
                self.merge(Resource::of_kind(Kind::Deployment), &Key::new(namespace, &planned.workload.name), &patch)
                    .await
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
                is_warning: false,
                reason: "MovedByPlacement",
                message,
            })
        };
        futures::join!(post(pod), post(planned.workload.clone()));
        MoveOutcome::Made
    }

    /// The versions of the pod and of its workload. `None` if the move no longer holds.
    async fn read_again(&self, planned: &Move) -> Result<Option<(Version, Option<Version>)>, CallError> {
        let namespace = Some(&*planned.pod.class.namespace);
        let read = async |wanted: Option<(Resource, Option<&str>, &str)>| match wanted {
            Some((resource, namespace, name)) => self.get::<Box<RawValue>>(resource, namespace, name).await,
            None => Ok(None),
        };
        let kind = Kind::named(&planned.workload.kind).filter(|_| planned.has_known_workload());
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
            read(kind.map(|kind| (Resource::of_kind(kind), namespace, &*planned.workload.name))),
            read_claims,
        )?;
        fn decode<'a, T: Deserialize<'a>>(raw: &'a Option<Box<RawValue>>) -> Option<T> {
            serde_json::from_str(raw.as_ref()?.get()).ok()
        }
        let owner = kind.zip(workload.as_ref()).and_then(|(kind, raw)| Owner::decode(kind, raw.get()).ok());
        let holds = decode::<Pod>(&pod)
            .is_some_and(|pod| planned.still_holds(&pod, decode::<Node>(&node).as_ref(), owner.as_ref(), &claims));
        let [pod, workload] = [pod, workload].map(|raw| decode::<Stored>(&raw).map(|it| it.metadata));
        Ok(pod.filter(|_| holds).map(|pod| (pod, workload)))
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
