//! Has the API server admit a replacement without creating it.

use kube::api::PostParams;
use serde_json::Value;
use valet_planner::moves::{DryRun, DryRunAnswer, is_over_quota};

use crate::error::{CallError, ErrorKind};
use crate::{client::Client, deadline::once, query::Query, resource::Resource};

impl Client {
    /// `None` if the pod or its owner has gone. Whatever keeps the API server from answering would keep it from creating the
    /// replacement too, and so counts as a refusal.
    pub async fn dry_run(&self, dry_run: &DryRun) -> Option<DryRunAnswer> {
        let namespace = Some(&*dry_run.pod.class.namespace);
        let (old, manifest) = match self.manifest(dry_run).await {
            Ok(found) => found?,
            Err(error) if error.kind() == ErrorKind::Forbidden => return Some(DryRunAnswer::NotAllowed),
            Err(error) => return Some(DryRunAnswer::of_refusal(&error.describe(), &Value::Null, &[])),
        };
        let params = PostParams { dry_run: true, field_manager: self.field_manager.clone() };
        let request = Resource::PODS.requests(namespace).create(&params, manifest.to_string().into());
        let answer = match self.call::<Value>("create", Resource::PODS, once(request)).await {
            Ok(admitted) => return Some(DryRunAnswer::of_pod(&admitted)),
            Err(error) if error.kind() == ErrorKind::Forbidden => return Some(DryRunAnswer::NotAllowed),
            Err(error) => error.describe(),
        };
        let quotas = match is_over_quota(&answer) {
            // Without them, only the quota that the answer names is judged.
            true => self.list(Query::within(Resource::QUOTAS, namespace)).await.unwrap_or_default(),
            false => Vec::new(),
        };
        Some(DryRunAnswer::of_refusal(&answer, &old, &quotas))
    }

    /// The stored pod, and its replacement.
    async fn manifest(&self, dry_run: &DryRun) -> Result<Option<(Value, Value)>, CallError> {
        let namespace = Some(&*dry_run.pod.class.namespace);
        let Some(old) = self.get::<Value>(Resource::PODS, namespace, &dry_run.pod.name).await? else { return Ok(None) };
        let manifest = match &dry_run.owner {
            Some((kind, name)) => {
                let owner = self.get::<Value>(Resource::of_kind(*kind), namespace, name).await?;
                owner.map(|owner| dry_run.manifest(&old, Some(&owner)))
            }
            None => Some(dry_run.manifest(&old, None)),
        };
        Ok(manifest.map(|manifest| (old, manifest)))
    }
}
