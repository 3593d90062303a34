//! The owners of pods, and the disruption budgets. Both are watched only while there is an eviction policy.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use futures::{StreamExt, future};
use tokio::sync::watch;
use valet_planner::k8s::{BoundedOwner, DisruptionBudget, Owner, Owners};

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
}

impl Workloads {
    pub fn set_needed(&self, needed: bool) {
        self.needed.send_if_modified(|was| std::mem::replace(was, needed) != needed);
    }

    /// `None` while any list is under way.
    pub fn read(&self) -> Option<Ref<'_, Data>> {
        Some(self.data.borrow())
            .filter(|data| data.budgets.is_complete() && data.by_kind.iter().all(Cache::is_complete))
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
                _ = future::join(future::join_all(owners), budgets) => {}
                _ = needed.wait_for(|needed| !needed) => {}
            }
            self.data.take();
        }
    }
}
