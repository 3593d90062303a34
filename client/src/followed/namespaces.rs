//! The labels of namespaces. They are watched from the first time that something depends on them.

use std::cell::{Ref, RefCell};

use futures::StreamExt;
use tokio::sync::Notify;
use valet_planner::{Labels, k8s::Namespace};

use crate::{cache::Cache, client::Client, event::Event, query::Query, resource::Resource};

#[derive(Default)]
pub struct Namespaces {
    needed: Notify,
    labels: RefCell<Cache<Labels>>,
}

impl Namespaces {
    pub fn set_needed(&self) {
        self.needed.notify_one();
    }

    /// `None` until every namespace has been listed.
    pub fn labels(&self) -> Option<Ref<'_, Cache<Labels>>> {
        Some(self.labels.borrow()).filter(|labels| labels.is_loaded())
    }

    pub async fn follow(&self, client: &Client, changed: impl Fn()) {
        self.needed.notified().await;
        let mut events = client.watch::<Namespace>(Query::all(Resource::NAMESPACES).metadata_only());
        while let Some(event) = events.next().await {
            if matches!(event, Event::Listed) {
                changed();
            }
            self.labels.borrow_mut().apply(event.filter_map(|namespace| Some(namespace.labels)), |_, _, _| changed());
        }
    }
}
