//! Reads what the planner needs from a cluster, once.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use valet_planner::catalog::{Catalog, Group, Rule, Scope};
use valet_planner::drift::ClusterView;
use valet_planner::k8s::{ClusterUsage, Namespaces, Node, Owners, Pod, PodInterner, PodUsage, Volumes};

use crate::error::{CallError, ErrorKind};
use crate::{client::Client, query::Query, resource::Resource};

/// All that a pod is judged against, or as much of it as the caller has loaded.
#[derive(Clone, Debug)]
pub struct ClusterState {
    pub catalog: Catalog,
    pub namespaces: Namespaces,
    pub nodes: Vec<Node>,
    pub owners: Owners,
}

/// An empty cluster with the chart's default scope.
impl Default for ClusterState {
    fn default() -> Self {
        let mut catalog = Catalog::default();
        catalog.scope = Scope::chart_default();
        Self { catalog, namespaces: Namespaces::default(), nodes: Vec::new(), owners: Owners::default() }
    }
}

impl ClusterState {
    pub fn view(&self) -> ClusterView<'_> {
        ClusterView { catalog: &self.catalog, namespaces: &self.namespaces, nodes: &self.nodes, owners: &self.owners }
    }
}

/// Something that a loader had to do without.
#[derive(Clone, Debug, PartialEq)]
pub enum LoadWarning {
    WebhookNotRegistered,
    ScopeUnreadable(String),
    ScopeForbidden,
    OwnersForbidden(Resource),
    VolumesForbidden,
}

impl fmt::Display for LoadWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ASSUMED: &str = "assuming the chart's default scope";
        match self {
            Self::WebhookNotRegistered => {
                write!(f, "valet's webhook is not registered, or not by the chart; {ASSUMED}")
            }
            Self::ScopeUnreadable(error) => write!(f, "{error}; {ASSUMED}"),
            Self::ScopeForbidden => write!(f, "you may not list {}; {ASSUMED}", Resource::MUTATING_WEBHOOKS),
            Self::VolumesForbidden => write!(f, "you may not list {}; planning without them", Resource::VOLUMES),
            Self::OwnersForbidden(owners) => {
                write!(f, "you may not list {owners}; judging their pods without their templates")
            }
        }
    }
}

impl Client {
    /// A catalog with the groups alone.
    pub async fn groups(&self) -> Result<Catalog, CallError> {
        let mut catalog = ClusterState::default().catalog;
        self.each(Query::all(Resource::GROUPS), |group: Group| catalog.insert_group(Arc::new(group))).await?;
        Ok(catalog)
    }

    /// The catalog and the namespaces, as far as they bear on the pods of one namespace or of all.
    pub async fn rules(&self, namespace: Option<&str>) -> Result<(ClusterState, Option<LoadWarning>), CallError> {
        let mut state = ClusterState { catalog: self.groups().await?, ..ClusterState::default() };
        for rules in [Query::all(Resource::CLUSTER_RULES), Query::within(Resource::RULES, namespace)] {
            self.each(rules, |rule: Rule| state.catalog.insert_rule(Arc::new(rule))).await?;
        }
        let add = |namespace| state.namespaces.add(namespace);
        match namespace {
            Some(name) => self.get(Resource::NAMESPACES, None, name).await?.into_iter().for_each(add),
            None => self.each(Query::all(Resource::NAMESPACES), add).await?,
        }
        let warning = self.scope().await?.map(|scope| state.catalog.scope = scope).err();
        Ok((state, warning))
    }

    async fn scope(&self) -> Result<Result<Scope, LoadWarning>, CallError> {
        Ok(match self.list::<Value>(Query::all(Resource::MUTATING_WEBHOOKS)).await {
            Ok(all) => match all.iter().find_map(Scope::recorded_on) {
                Some(scope) => scope.map_err(LoadWarning::ScopeUnreadable),
                None => Err(LoadWarning::WebhookNotRegistered),
            },
            Err(error) if error.kind() == ErrorKind::Forbidden => Err(LoadWarning::ScopeForbidden),
            Err(error) => return Err(error),
        })
    }

    pub async fn nodes(&self) -> Result<Vec<Node>, CallError> {
        self.list(Query::all(Resource::NODES)).await
    }

    pub async fn owners(&self, namespace: Option<&str>) -> Result<(Owners, Vec<LoadWarning>), CallError> {
        let (mut owners, mut warnings) = (Owners::default(), Vec::new());
        for resource in Resource::OWNERS {
            match self.each(Query::within(resource, namespace), |owner| owners.add(owner)).await {
                Err(error) if error.kind() == ErrorKind::Forbidden => {
                    warnings.push(LoadWarning::OwnersForbidden(resource))
                }
                listed => listed?,
            }
        }
        Ok((owners, warnings))
    }

    /// The one pod's owner, if it has one that the caller may read.
    pub async fn owner_of(&self, pod: &Pod) -> Result<Owners, CallError> {
        let mut owners = Owners::default();
        let Some(reference) = &pod.class.owner else { return Ok(owners) };
        for resource in Resource::OWNERS.into_iter().filter(|resource| reference.kind == resource.kind()) {
            match self.get(resource, Some(&pod.class.namespace), &reference.name).await {
                Err(error) if error.kind() == ErrorKind::Forbidden => {}
                owner => owner?.into_iter().for_each(|owner| owners.add(owner)),
            }
        }
        Ok(owners)
    }

    pub async fn pods(&self, namespace: Option<&str>) -> Result<Vec<Pod>, CallError> {
        let (mut pods, mut interner) = (Vec::new(), PodInterner::default());
        self.each(Query::within(Resource::PODS, namespace), |pod| pods.push(interner.share(pod))).await?;
        Ok(pods)
    }

    pub async fn volumes(&self) -> Result<Result<Volumes, LoadWarning>, CallError> {
        let mut volumes = Volumes::default();
        match self.each(Query::all(Resource::VOLUMES), |volume| volumes.add(&volume)).await {
            Err(error) if error.kind() == ErrorKind::Forbidden => Ok(Err(LoadWarning::VolumesForbidden)),
            listed => listed.map(|()| Ok(volumes)),
        }
    }

    /// Every pod, summed up by node.
    pub async fn usage(&self) -> Result<ClusterUsage, CallError> {
        let mut usage = ClusterUsage::default();
        self.each(Query::all(Resource::PODS), |pod: PodUsage| usage.add(&pod)).await?;
        Ok(usage)
    }
}
