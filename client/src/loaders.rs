//! Fills a [`ClusterState`] by lists, for a program that reads the cluster once.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use valet_planner::catalog::{Group, Registration, Rule, Scope};
use valet_planner::cluster::{ClusterState, Gap, Kind};

use crate::classes::is_closed;
use crate::error::{CallError, ErrorKind};
use crate::{client::Client, load_warning::LoadWarning, query::Query, resource::Resource};

impl Client {
    /// A cluster of which only the groups have been read.
    pub async fn groups(&self) -> Result<ClusterState, CallError> {
        let mut cluster = ClusterState::unlisted();
        self.each(Query::all(Resource::GROUPS), |group: Group| cluster.catalog.insert_group(Arc::new(group))).await?;
        match self.cluster_autoscaler().await {
            // Those who may not read it plan as if none ran. The groups' status tells them otherwise.
            Err(error) if error.kind() == ErrorKind::Forbidden => {}
            status => cluster.catalog.cluster_autoscaler = status?,
        }
        Ok(cluster)
    }

    /// A cluster with all that admission reads for the pods of one namespace, or of all.
    pub async fn rules(&self, namespace: Option<&str>) -> Result<(ClusterState, Vec<LoadWarning>), CallError> {
        let mut cluster = self.groups().await?;
        for rules in [Query::all(Resource::CLUSTER_RULES), Query::within(Resource::RULES, namespace)] {
            self.each(rules, |rule: Rule| cluster.catalog.insert_rule(Arc::new(rule))).await?;
        }
        match namespace {
            // A role in a namespace can grant the right to get it, but not to list it.
            Some(name) => {
                self.get(Resource::NAMESPACES, None, name)
                    .await?
                    .into_iter()
                    .for_each(|own| cluster.namespaces.add(own));
                cluster.gaps.insert(Kind::Namespace, Gap::OtherNamespaces);
            }
            None => self.load(&mut cluster, Kind::Namespace, None).await?,
        }
        let mut warnings = Vec::from_iter(self.scope().await?.map(|scope| cluster.catalog.scope = scope).err());
        self.load_classes(&mut cluster.catalog).await?;
        let mut is_forbidden = false;
        for kind in [Kind::ResourceClaim, Kind::ResourceClaimTemplate] {
            match self.load(&mut cluster, kind, namespace).await {
                Err(error) if is_closed(&error) => is_forbidden |= error.kind() == ErrorKind::Forbidden,
                loaded => loaded?,
            }
        }
        if is_forbidden && cluster.catalog.reads_device_claims() {
            warnings.push(LoadWarning::Forbidden(Kind::ResourceClaim));
        }
        Ok((cluster, warnings))
    }

    async fn scope(&self) -> Result<Result<Scope, LoadWarning>, CallError> {
        let query = Query::named(Resource::MUTATING_WEBHOOKS, None, Registration::CONFIGURATION);
        Ok(match self.list::<Value>(query).await {
            Ok(all) => match all.iter().find_map(Scope::recorded_on) {
                Some(scope) => scope.map_err(LoadWarning::ScopeUnreadable),
                None => Err(LoadWarning::WebhookNotRegistered),
            },
            Err(error) if error.kind() == ErrorKind::Forbidden => Err(LoadWarning::ScopeForbidden),
            Err(error) => return Err(error),
        })
    }

    /// Reads all that the cluster still lacks for the pods of one namespace, or of all. It fails without the right to list
    /// nodes and those pods. Any other right that is missing leaves a gap.
    pub async fn load_rest(&self, cluster: &mut ClusterState, namespace: Option<&str>) -> Result<(), CallError> {
        for kind in Vec::from_iter(cluster.gaps.keys().copied()) {
            let mut loaded = self.load(cluster, kind, namespace.filter(|_| !kind.bears_on_other_namespaces())).await;
            let is_forbidden = loaded.as_ref().is_err_and(|error| error.kind() == ErrorKind::Forbidden);
            if is_forbidden && cluster.gaps.get(&kind) == Some(&Gap::OtherNamespaces) {
                continue;
            }
            if is_forbidden && namespace.is_some() && kind.is_namespaced() && kind.bears_on_other_namespaces() {
                loaded = self.load(cluster, kind, namespace).await;
            }
            match loaded {
                Err(error) if is_closed(&error) && !matches!(kind, Kind::Node | Kind::Pod) => {
                    cluster.gaps.insert(kind, Gap::Unavailable);
                }
                loaded => loaded?,
            }
        }
        Ok(())
    }

    /// Reads the objects of one kind, in one namespace or in all.
    pub async fn load(&self, cluster: &mut ClusterState, kind: Kind, namespace: Option<&str>) -> Result<(), CallError> {
        self.list_into(cluster, kind, Query::of_kind(kind, namespace)).await?;
        match namespace {
            Some(_) if kind.is_namespaced() => cluster.gaps.insert(kind, Gap::OtherNamespaces),
            _ => cluster.gaps.remove(&kind),
        };
        Ok(())
    }

    /// As in a watch, an object that cannot be decoded counts as absent.
    pub(crate) async fn list_into(
        &self,
        cluster: &mut ClusterState,
        kind: Kind,
        query: Query,
    ) -> Result<(), CallError> {
        self.each(query, |object: Box<RawValue>| drop(cluster.add(kind, object.get()))).await
    }
}
