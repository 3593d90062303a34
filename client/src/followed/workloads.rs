//! The owners of pods, their claims and their disruption budgets. They are watched only while there is an eviction policy.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use futures::{StreamExt, future};
use tokio::sync::watch;
use valet_planner::k8s::{BoundedOwner, Claim, Claims, DisruptionBudget, Owner, Owners};

use crate::{cache::Cache, client::Client, query::Query, resource::Resource};

#[derive(Default)]
pub struct Workloads {
    needed: watch::Sender<bool>,
    data: RefCell<Data>,
}

#[derive(Default)]
pub struct Data {
    pub owners: Owners,
    pub budgets: Cache<DisruptionBudget>,
    by_kind: [Cache<Arc<Owner>>; crate::resource::REPLACING_KINDS],
    claims: Claims,
    stored_claims: Cache<Claim>,
    /// The page runs with the rights of whoever starts it, and can do without claims.
    are_claims_refused: bool,
}

impl Data {
    /// `None` if they may not be listed.
    pub fn claims(&self) -> Option<&Claims> {
        self.stored_claims.is_complete().then_some(&self.claims)
    }

    fn is_complete(&self) -> bool {
        self.budgets.is_complete()
            && self.by_kind.iter().all(Cache::is_complete)
            && (self.stored_claims.is_complete() || self.are_claims_refused)
    }
}

impl Workloads {
    pub fn set_needed(&self, needed: bool) {
        self.needed.send_if_modified(|was| std::mem::replace(was, needed) != needed);
    }

    /// `None` while any list is under way.
    pub fn read(&self) -> Option<Ref<'_, Data>> {
        Some(self.data.borrow()).filter(|data| data.is_complete())
    }

    pub async fn follow(&self, client: &Client, changed: impl Fn()) {
        let (mut needed, changed) = (self.needed.subscribe(), &changed);
        while needed.wait_for(|needed| *needed).await.is_ok() {
            let owners = Resource::REPLACING_OWNERS.into_iter().enumerate().map(|(kind, resource)| {
                client.watch::<BoundedOwner>(Query::all(resource)).for_each(move |event| {
                    let Data { owners, by_kind, .. } = &mut *self.data.borrow_mut();
                    by_kind[kind].apply(event.filter_map(|owner| Some(Arc::new(owner.0))), |_, old, new| {
                        old.into_iter().for_each(|owner| owners.remove(owner));
                        new.into_iter().for_each(|owner| owners.add(owner.clone()));
                        changed();
                    });
                    future::ready(())
                })
            });
            let budgets = client.watch(Query::all(Resource::BUDGETS)).for_each(async |event| {
                self.data.borrow_mut().budgets.apply(event, |_, _, _| changed());
            });
            tokio::select! {
                _ = future::join3(future::join_all(owners), budgets, self.follow_claims(client, changed)) => {}
                _ = needed.wait_for(|needed| !needed) => {}
            }
            self.data.take();
        }
    }

    async fn follow_claims(&self, client: &Client, changed: impl Fn()) {
        let query = Query::all(Resource::VOLUME_CLAIMS).metadata_only();
        let on_refusal = || self.data.borrow_mut().are_claims_refused = true;
        let mut events = client.watch(client.once_readable(query, "moves of pods with claims", on_refusal).await);
        self.data.borrow_mut().are_claims_refused = false;
        while let Some(event) = events.next().await {
            let Data { claims, stored_claims, .. } = &mut *self.data.borrow_mut();
            stored_claims.apply(event, |_, old, new| {
                old.into_iter().for_each(|claim| claims.remove(claim));
                new.into_iter().for_each(|claim| claims.add(claim.clone()));
                changed();
            });
        }
    }
}
