//! Lists, a page at a time.

use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::page::{PAGE_DEADLINE, Page};
use crate::query::{BuiltRequest, Query};
use crate::{client::Client, deadline, error::CallError};

const PAGE_SIZE: u32 = 500;

impl Client {
    pub async fn list<T: DeserializeOwned>(&self, query: Query) -> Result<Vec<T>, CallError> {
        let mut all = Vec::new();
        self.each(query, |item| all.push(item)).await?;
        Ok(all)
    }

    /// Hands over one object at a time, so that a large cluster is never in memory whole.
    pub async fn each<T: DeserializeOwned>(&self, query: Query, mut visit: impl FnMut(T)) -> Result<(), CallError> {
        let (mut token, mut progress) = (None, None);
        let failed = |cause| self.error("list", query.resource, cause);
        loop {
            let mut page = self.page(query.list_request(PAGE_SIZE, token)).await.map_err(failed)?;
            let mut size = 0;
            while let Some(item) = page.next().await.map_err(failed)? {
                visit(item);
                size += 1;
            }
            let metadata = page.into_metadata().map_err(failed)?;
            token = metadata.continue_;
            if token.is_none() {
                return Ok(());
            }
            if let Some(begin) = self.list_progress {
                let total = metadata.remaining_item_count.map(|left| left.unsigned_abs() + size);
                progress.get_or_insert_with(|| begin(query.resource, total))(size);
            }
        }
    }

    pub(crate) async fn page(&self, request: BuiltRequest) -> kube::Result<Page> {
        let began = Instant::now();
        let body = deadline::within(PAGE_DEADLINE, self.stream(request)).await?;
        Ok(Page::new(Box::pin(body), PAGE_DEADLINE.saturating_sub(began.elapsed())))
    }
}
