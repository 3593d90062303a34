//! Undoes moves, by giving pods back to their ReplicaSets.

use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use valet_planner::cluster::{Phase, Pod};
use valet_planner::moves::surplus_after_giving_back;

use crate::error::{CallError, ErrorKind};
use crate::moves::Stored;
use crate::{client::Client, event::Key, query::Query, resource::Resource};

const ATTEMPTS: usize = 8;

impl Client {
    /// Those that still run, in one namespace or in all.
    pub async fn replaced_pods(&self, namespace: Option<&str>) -> Result<Vec<Pod>, CallError> {
        let mut pods: Vec<Pod> = self.list(Query::replaced_pods(namespace)).await?;
        pods.retain(|pod| pod.replaced.is_some() && pod.phase == Phase::Bound);
        Ok(pods)
    }

    /// Returns whether the pod was still to be given back.
    pub async fn give_back(&self, key: &Key) -> Result<bool, CallError> {
        for _ in 1..ATTEMPTS {
            match self.give_back_once(key).await {
                Err(error) if error.kind().is_stale() => {}
                end => return end,
            }
        }
        self.give_back_once(key).await
    }

    async fn give_back_once(&self, key: &Key) -> Result<bool, CallError> {
        let raw: Option<Box<RawValue>> = self.get(Resource::PODS, key.namespace(), key.name()).await?;
        let json = raw.as_ref().map_or("", |raw| raw.get());
        let (Ok(Pod { replaced: Some(mark), phase: Phase::Bound, .. }), Ok(Stored { metadata })) =
            (serde_json::from_str(json), serde_json::from_str(json))
        else {
            return Ok(false);
        };
        let siblings = self.list(Query::within(Resource::PODS, key.namespace()).labels(&mark.siblings())).await?;
        if let Some((surplus, patch)) = surplus_after_giving_back(&mark, &siblings) {
            // If this is refused, the ReplicaSet picks the pod that goes. That is better than leaving one outside it.
            match self.merge::<IgnoredAny>(Resource::PODS, &surplus.key(), &patch).await {
                Err(error) if error.kind() == ErrorKind::Unreachable => return Err(error),
                _ => {}
            }
        }
        self.merge_strategically::<IgnoredAny>(Resource::PODS, key, &mark.give_back(&metadata.resource_version))
            .await?;
        Ok(true)
    }
}
