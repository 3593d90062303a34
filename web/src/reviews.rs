//! From a Kubernetes token to a viewer, by a TokenReview and SubjectAccessReviews whose answers are kept for a while.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream, try_join};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use valet_client::{CallError, Client, Resource, User};
use valet_planner::cluster::Namespaces;

use crate::viewer::{NamespaceRights, Viewer};

/// A right that is taken away counts for this long at most.
const KEPT_FOR: Duration = Duration::from_secs(30);
const MAX_VIEWERS: usize = 256;
/// In a cluster with more, only those are asked about that the viewer names.
const MAX_NAMESPACES: usize = 200;
const CALLS_AT_ONCE: usize = 16;

pub struct Reviews {
    client: Client,
    /// By token. Only those that were accepted.
    known: Mutex<HashMap<String, Known>>,
    /// Anyone can send a token.
    token_reviews: Semaphore,
}

#[derive(Clone)]
struct Known {
    asked_at: Instant,
    user: Arc<User>,
    viewer: Arc<Viewer>,
}

impl Reviews {
    pub fn new(client: Client) -> Self {
        Self { client, known: Mutex::default(), token_reviews: Semaphore::new(4) }
    }

    /// `None` for a token that the cluster does not accept. `named` is the namespace that the request is about.
    pub async fn viewer(
        &self,
        token: &str,
        all: &Namespaces,
        named: Option<&str>,
    ) -> Result<Option<Arc<Viewer>>, CallError> {
        let earlier = self.known.lock().unwrap_or_else(PoisonError::into_inner).get(token).cloned();
        let mut known = match earlier.clone().filter(|known| known.asked_at.elapsed() < KEPT_FOR) {
            Some(known) => known,
            None => match self.review(token).await? {
                Some(known) => known,
                None => return Ok(None),
            },
        };
        if !known.viewer.everywhere.pods {
            let names = all.labels();
            let is_partly_known = names.len() > MAX_NAMESPACES;
            let mut wanted = BTreeSet::from_iter(names.iter().filter(|_| !is_partly_known).map(|(name, _)| *name));
            let allowed = earlier.iter().flat_map(|it| &it.viewer.namespaces).filter(|(_, rights)| rights.pods);
            let home = known
                .user
                .username
                .as_deref()
                .and_then(|name| name.strip_prefix("system:serviceaccount:")?.split(':').next());
            wanted.extend(allowed.map(|(name, _)| &**name).chain(named).chain(home).filter(|name| all.contains(name)));
            let unknown =
                Vec::from_iter(wanted.into_iter().filter(|name| !known.viewer.namespaces.contains_key(*name)));
            let asked = Vec::from_iter(unknown.into_iter().map(|name| self.in_namespace(&known.user, name.to_owned())));
            let answers: Vec<_> = stream::iter(asked).buffer_unordered(CALLS_AT_ONCE).try_collect().await?;
            if !answers.is_empty() || is_partly_known != known.viewer.is_partly_known {
                let viewer = Arc::make_mut(&mut known.viewer);
                viewer.namespaces.extend(answers);
                viewer.is_partly_known = is_partly_known;
            }
        }
        self.keep(token, known.clone());
        Ok(Some(known.viewer))
    }

    async fn review(&self, token: &str) -> Result<Option<Known>, CallError> {
        let (_turn, asked_at) = (self.token_reviews.acquire().await, Instant::now());
        let Some(user) = self.client.user_of(token).await? else { return Ok(None) };
        let may = |resource| self.client.lets_list(&user, resource, None);
        let (nodes, groups, cluster_rules, policies, namespace_objects, pods, rules) = try_join!(
            may(Resource::NODES),
            may(Resource::GROUPS),
            may(Resource::CLUSTER_RULES),
            may(Resource::POLICIES),
            may(Resource::NAMESPACES),
            may(Resource::PODS),
            may(Resource::RULES),
        )?;
        let (name, cluster) = (Some(user.username.clone().unwrap_or_default()), nodes && groups && cluster_rules);
        let everywhere = NamespaceRights { pods, rules };
        let viewer = Viewer { name, cluster, policies, namespace_objects, everywhere, ..Viewer::default() };
        Ok(Some(Known { asked_at, user: Arc::new(user), viewer: Arc::new(viewer) }))
    }

    async fn in_namespace(&self, user: &User, name: String) -> Result<(String, NamespaceRights), CallError> {
        let pods = self.client.lets_list(user, Resource::PODS, Some(&name)).await?;
        let rules = pods && self.client.lets_list(user, Resource::RULES, Some(&name)).await?;
        Ok((name, NamespaceRights { pods, rules }))
    }

    fn keep(&self, token: &str, new: Known) {
        let known = &mut *self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert(token.to_owned(), new);
        if known.len() > MAX_VIEWERS {
            let oldest = known.iter().min_by_key(|(_, it)| it.asked_at).map(|(token, _)| token.clone());
            oldest.into_iter().for_each(|token| drop(known.remove(&token)));
        }
    }
}
