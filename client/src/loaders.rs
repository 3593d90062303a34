//! Reads what the planner needs from a cluster, once.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use serde_json::value::RawValue;
use valet_planner::catalog::{Catalog, Group, Registration, Rule, Scope};
use valet_planner::drift::ClusterView;
use valet_planner::eviction::EvictionView;
use valet_planner::k8s::{
    Claims, ClusterUsage, DisruptionBudget, Namespaces, Node, Owner, Owners, Pod, PodInterner, PodUsage, Volumes,
};
use valet_planner::report::IdleWorkload;

use crate::error::{CallError, ErrorKind};
use crate::{client::Client, query::Query, resource::Resource};

/// All that a pod is judged against, or as much of it as the caller has loaded.
#[derive(Clone, Debug)]
pub struct ClusterState {
    pub catalog: Catalog,
    pub namespaces: Namespaces,
    pub nodes: Vec<Arc<Node>>,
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

/// The pods, and all that bears on moving them.
#[derive(Default)]
pub struct Population {
    pub pods: Vec<Pod>,
    pub idle: Vec<IdleWorkload>,
    usage: ClusterUsage,
    volumes: Volumes,
    claims: Option<Claims>,
    budgets: Option<Vec<DisruptionBudget>>,
}

impl Population {
    pub fn with_view<T>(&self, state: &ClusterState, look: impl FnOnce(EvictionView) -> T) -> T {
        look(EvictionView {
            cluster: state.view(),
            pods: &Vec::from_iter(&self.pods),
            usage: &self.usage,
            volumes: &self.volumes,
            claims: self.claims.as_ref(),
            budgets: self.budgets.as_deref(),
            splits: None,
            now: Timestamp::now(),
        })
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
    VolumeClaimsForbidden,
    BudgetsForbidden,
    OtherPodsForbidden,
    DeviceClaimsForbidden,
}

impl LoadWarning {
    /// What could not be listed, if no pod may be moved without it.
    pub fn needed_for_evictions(&self) -> Option<Resource> {
        match self {
            Self::VolumesForbidden => Some(Resource::VOLUMES),
            Self::BudgetsForbidden => Some(Resource::BUDGETS),
            Self::OwnersForbidden(owners) => Some(*owners).filter(|it| Resource::REPLACING_OWNERS.contains(it)),
            _ => None,
        }
    }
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
            Self::VolumeClaimsForbidden => {
                write!(f, "you may not list {}; pods that have one are left in place", Resource::VOLUME_CLAIMS)
            }
            Self::OwnersForbidden(owners) => write!(f, "you may not list {owners}; judging pods without them"),
            Self::BudgetsForbidden => write!(f, "you may not list {}; advising no rollout", Resource::BUDGETS),
            Self::DeviceClaimsForbidden => {
                write!(
                    f,
                    "you may not list {} and their templates; pods that have one are not judged",
                    Resource::DEVICE_CLAIMS
                )
            }
            Self::OtherPodsForbidden => {
                f.write_str("you may not list other namespaces' pods; nodes may have less room than is counted")
            }
        }
    }
}

impl Client {
    /// A catalog with the groups, and no rules.
    pub async fn groups(&self) -> Result<Catalog, CallError> {
        let mut catalog = ClusterState::default().catalog;
        self.each(Query::all(Resource::GROUPS), |group: Group| catalog.insert_group(Arc::new(group))).await?;
        match self.cluster_autoscaler().await {
            // Those who may not read it plan as if none ran. The groups' status tells them otherwise.
            Err(error) if error.kind() == ErrorKind::Forbidden => {}
            status => catalog.cluster_autoscaler = status?,
        }
        Ok(catalog)
    }

    /// The catalog and the namespaces, as far as they bear on the pods of one namespace or of all.
    pub async fn rules(&self, namespace: Option<&str>) -> Result<(ClusterState, Vec<LoadWarning>), CallError> {
        let mut state = ClusterState { catalog: self.groups().await?, ..ClusterState::default() };
        for rules in [Query::all(Resource::CLUSTER_RULES), Query::within(Resource::RULES, namespace)] {
            self.each(rules, |rule: Rule| state.catalog.insert_rule(Arc::new(rule))).await?;
        }
        let add = |namespace| state.namespaces.add(namespace);
        match namespace {
            Some(name) => self.get(Resource::NAMESPACES, None, name).await?.into_iter().for_each(add),
            None => self.each(Query::all(Resource::NAMESPACES), add).await?,
        }
        let mut warnings = Vec::from_iter(self.scope().await?.map(|scope| state.catalog.scope = scope).err());
        if self.load_classes(&mut state.catalog, namespace).await? && state.catalog.reads_device_claims() {
            warnings.push(LoadWarning::DeviceClaimsForbidden);
        }
        Ok((state, warnings))
    }

    async fn scope(&self) -> Result<Result<Scope, LoadWarning>, CallError> {
        Ok(
            match self.list::<Value>(Query::named(Resource::MUTATING_WEBHOOKS, None, Registration::CONFIGURATION)).await
            {
                Ok(all) => match all.iter().find_map(Scope::recorded_on) {
                    Some(scope) => scope.map_err(LoadWarning::ScopeUnreadable),
                    None => Err(LoadWarning::WebhookNotRegistered),
                },
                Err(error) if error.kind() == ErrorKind::Forbidden => Err(LoadWarning::ScopeForbidden),
                Err(error) => return Err(error),
            },
        )
    }

    pub async fn nodes(&self) -> Result<Vec<Arc<Node>>, CallError> {
        self.list(Query::all(Resource::NODES)).await
    }

    /// The workloads of one namespace or of all, and the pods of all. Gives `state` its nodes and owners.
    pub async fn population(
        &self,
        namespace: Option<&str>,
        state: &mut ClusterState,
    ) -> Result<(Population, Vec<LoadWarning>), CallError> {
        let (mut all, mut warnings) = (Population::default(), Vec::new());
        (state.nodes, state.owners) = (self.nodes().await?, Owners::default());
        for resource in Resource::owners() {
            let add = |raw: Box<RawValue>| {
                let Ok(owner) = serde_json::from_str::<Owner>(raw.get()) else { return };
                let object = owner.may_be_idle().then(|| serde_json::from_str(raw.get()).ok()).flatten();
                all.idle
                    .extend(object.and_then(|it| IdleWorkload::new(&resource.api_version(), &resource.kind(), &it)));
                state.owners.add(owner);
            };
            let listed = self.each(Query::within(resource, namespace), add).await;
            or_warn(listed, LoadWarning::OwnersForbidden(resource), &mut warnings)?;
        }
        let volumes = self.each(Query::all(Resource::VOLUMES), |volume| all.volumes.add(&volume)).await;
        or_warn(volumes, LoadWarning::VolumesForbidden, &mut warnings)?;
        let budgets = self.list(Query::within(Resource::BUDGETS, namespace)).await;
        all.budgets = or_warn(budgets, LoadWarning::BudgetsForbidden, &mut warnings)?;
        all.pods = match self.pods(None).await {
            Err(error) if error.kind() == ErrorKind::Forbidden && namespace.is_some() => {
                warnings.push(LoadWarning::OtherPodsForbidden);
                self.pods(namespace).await?
            }
            pods => pods?,
        };
        if all.pods.iter().any(Pod::has_lasting_claims) {
            let claims = self.volume_claims(namespace).await;
            all.claims = or_warn(claims, LoadWarning::VolumeClaimsForbidden, &mut warnings)?;
        }
        all.usage = all.pods.iter().map(PodUsage::from).collect();
        Ok((all, warnings))
    }

    /// Of one namespace or of all.
    pub(crate) async fn volume_claims(&self, namespace: Option<&str>) -> Result<Claims, CallError> {
        let mut claims = Claims::default();
        self.each(Query::within(Resource::VOLUME_CLAIMS, namespace).metadata_only(), |claim| claims.add(claim)).await?;
        Ok(claims)
    }

    /// The one pod's owner, if it has one that the caller may read.
    pub async fn owner_of(&self, pod: &Pod) -> Result<Owners, CallError> {
        let mut owners = Owners::default();
        let Some(reference) = &pod.class.owner else { return Ok(owners) };
        for resource in Resource::owners().filter(|resource| reference.kind == resource.kind()) {
            match self.get(resource, Some(&pod.class.namespace), &reference.name).await {
                Err(error) if error.kind() == ErrorKind::Forbidden => {}
                owner => owner?.into_iter().for_each(|owner: Owner| owners.add(owner)),
            }
        }
        Ok(owners)
    }

    pub async fn pods(&self, namespace: Option<&str>) -> Result<Vec<Pod>, CallError> {
        let (mut pods, mut interner) = (Vec::new(), PodInterner::default());
        self.each(Query::within(Resource::PODS, namespace), |pod| pods.push(interner.share(pod))).await?;
        Ok(pods)
    }

    /// Every pod, summed up by node.
    pub async fn usage(&self) -> Result<ClusterUsage, CallError> {
        let mut usage = ClusterUsage::default();
        self.each(Query::all(Resource::PODS), |pod: PodUsage| usage.add(&pod)).await?;
        Ok(usage)
    }
}

/// `None`, with the warning, if the caller lacks the right.
fn or_warn<T>(
    answer: Result<T, CallError>,
    warning: LoadWarning,
    all: &mut Vec<LoadWarning>,
) -> Result<Option<T>, CallError> {
    match answer {
        Err(error) if error.kind() == ErrorKind::Forbidden => {
            all.push(warning);
            Ok(None)
        }
        answer => answer.map(Some),
    }
}
