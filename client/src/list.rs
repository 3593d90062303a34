//! Lists, a page at a time.

use std::time::Duration;

use futures::AsyncReadExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{client::Client, deadline, error::CallError, query::Query};

const PAGE_SIZE: u32 = 500;
/// The API server's own limit for a request. With a field selector, one page may scan every object.
const PAGE_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
pub(crate) struct Page<T> {
    pub(crate) metadata: ListMeta,
    pub(crate) items: Option<Vec<T>>,
}

impl<T> Page<T> {
    /// `None` on the last page.
    pub(crate) fn continue_token(&self) -> Option<String> {
        self.metadata.continue_.clone().filter(|token| !token.is_empty())
    }
}

impl Client {
    pub async fn list<T: DeserializeOwned>(&self, query: Query) -> Result<Vec<T>, CallError> {
        let mut all = Vec::new();
        self.each(query, |item| all.push(item)).await?;
        Ok(all)
    }

    /// Hands over one object at a time, so that a large cluster is never in memory whole.
    pub async fn each<T: DeserializeOwned>(&self, query: Query, mut visit: impl FnMut(T)) -> Result<(), CallError> {
        let (mut token, mut progress) = (None, None);
        loop {
            let page: Page<T> = (self.page_body(&query, PAGE_SIZE, token).await)
                .and_then(|body| serde_json::from_slice(&body).map_err(kube::Error::SerdeError))
                .map_err(|cause| self.error("list", query.resource, cause))?;
            token = page.continue_token();
            let items = page.items.unwrap_or_default();
            let size = items.len() as u64;
            items.into_iter().for_each(&mut visit);
            if token.is_none() {
                return Ok(());
            }
            if let Some(begin) = self.list_progress {
                let total = page.metadata.remaining_item_count.map(|left| left.unsigned_abs() + size);
                progress.get_or_insert_with(|| begin(query.resource, total))(size);
            }
        }
    }

    /// The JSON of one [`Page`].
    pub(crate) async fn page_body(&self, query: &Query, size: u32, token: Option<String>) -> kube::Result<Vec<u8>> {
        deadline::within(PAGE_DEADLINE, async {
            let mut stream = Box::pin(self.stream(query.list_request(size, token)).await?);
            let mut body = Vec::new();
            stream.read_to_end(&mut body).await.map_err(|error| kube::Error::Service(error.into()))?;
            Ok(body)
        })
        .await
    }
}
