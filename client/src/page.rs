//! One page of a list, decoded an item at a time as it arrives.

use std::{pin::Pin, time::Duration};

use futures::{AsyncBufRead, AsyncBufReadExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::de::{DeserializeOwned, Error, IgnoredAny};
use tokio::time::Instant;

use crate::deadline;

/// The API server's own limit for a request. With a field selector, one page may scan every object.
pub(crate) const PAGE_DEADLINE: Duration = Duration::from_secs(60);
const READ_AHEAD_BYTES: usize = 256 << 10;

pub(crate) type Body = Pin<Box<dyn AsyncBufRead + Send>>;

/// Holds about twice the largest item, however long the page is.
pub(crate) struct Page {
    /// `None` once it has ended.
    body: Option<Body>,
    /// How much longer the API server may take. The time that the caller spends on items does not count.
    time_left: Duration,
    buffer: Vec<u8>,
    decoded: usize,
    /// Of the value that was decoded last.
    length: usize,
    largest: usize,
    position: Position,
    metadata: Option<ListMeta>,
}

#[derive(Clone, Copy)]
enum Position {
    Start,
    BeforeField,
    AfterField,
    BeforeItem,
    AfterItem,
}

impl Page {
    pub(crate) fn new(body: Body, time_left: Duration) -> Self {
        let (body, buffer) = (Some(body), Vec::new());
        Self { body, time_left, buffer, decoded: 0, length: 0, largest: 0, position: Position::Start, metadata: None }
    }

    /// `None` at the end of the page.
    pub(crate) async fn next<T: DeserializeOwned>(&mut self) -> kube::Result<Option<T>> {
        loop {
            let position = self.position;
            self.position = match position {
                Position::Start => self.expect(b'{').await.map(|()| Position::BeforeField)?,
                Position::BeforeField => self.field().await?,
                Position::AfterField if self.skip(b'}').await? => return Ok(None),
                Position::AfterField => self.expect(b',').await.map(|()| Position::BeforeField)?,
                Position::BeforeItem => {
                    self.position = Position::AfterItem;
                    return self.value().await.map(Some);
                }
                Position::AfterItem if self.skip(b']').await? => Position::AfterField,
                Position::AfterItem => self.expect(b',').await.map(|()| Position::BeforeItem)?,
            };
        }
    }

    /// The JSON of the item that [`Self::next`] has just returned.
    pub(crate) fn text(&self) -> &[u8] {
        &self.buffer[self.decoded - self.length..self.decoded]
    }

    /// Where the next page begins, if this one has said so yet. Kubernetes' own kinds say it before their items.
    pub(crate) fn continue_token(&self) -> Option<&str> {
        self.metadata.as_ref()?.continue_.as_deref().filter(|token| !token.is_empty())
    }

    /// For a page that has ended: in a list of custom resources, `metadata` follows `items`. The last page has no
    /// `continue_`.
    pub(crate) fn into_metadata(self) -> kube::Result<ListMeta> {
        let mut metadata = self.metadata.ok_or_else(|| kube::Error::SerdeError(Error::missing_field("metadata")))?;
        metadata.continue_.take_if(|token| token.is_empty());
        Ok(metadata)
    }

    async fn field(&mut self) -> kube::Result<Position> {
        let name: String = self.value().await?;
        self.expect(b':').await?;
        match &*name {
            "items" if self.skip(b'[').await? => {
                if !self.skip(b']').await? {
                    return Ok(Position::BeforeItem);
                }
            }
            "items" => self.value::<()>().await?,
            "metadata" => self.metadata = Some(self.value().await?),
            _ => self.value::<IgnoredAny>().await.map(drop)?,
        }
        Ok(Position::AfterField)
    }

    async fn expect(&mut self, byte: u8) -> kube::Result<()> {
        match self.skip(byte).await? {
            true => Ok(()),
            false => Err(kube::Error::SerdeError(Error::custom(format!("expected `{}` in a list", char::from(byte))))),
        }
    }

    /// Passes over white space, and then over `byte` if that comes next.
    async fn skip(&mut self, byte: u8) -> kube::Result<bool> {
        loop {
            match self.buffer.get(self.decoded) {
                Some(next) if next.is_ascii_whitespace() => self.decoded += 1,
                None if self.body.is_some() => self.read_more().await?,
                next => {
                    let found = next == Some(&byte);
                    self.decoded += usize::from(found);
                    return Ok(found);
                }
            }
        }
    }

    /// Decodes without first looking for the value's end, which would take a second pass over every byte. The buffer is
    /// kept longer than the largest value so far, so an attempt seldom runs out of input.
    async fn value<T: DeserializeOwned>(&mut self) -> kube::Result<T> {
        if self.buffer.len() - self.decoded <= self.largest && self.body.is_some() {
            self.read_more().await?;
        }
        loop {
            let mut text = &self.buffer[self.decoded..];
            // Half a number would pass for a whole one, or for a syntax error.
            while let (Some(_), [rest @ .., b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E']) = (&self.body, text) {
                text = rest;
            }
            match first_value(text) {
                Ok((value, length)) => {
                    (self.decoded, self.length) = (self.decoded + length, length);
                    self.largest = self.largest.max(length);
                    return Ok(value);
                }
                Err(_) if self.body.is_some() && is_incomplete(text) => {}
                Err(error) => return Err(kube::Error::SerdeError(error)),
            }
            self.read_more().await?;
        }
    }

    /// At least doubles what is left to decode, so that the attempts on a long value take linear time in all.
    async fn read_more(&mut self) -> kube::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.decoded));
        let goal = 2 * self.buffer.len().max(self.largest) + READ_AHEAD_BYTES;
        self.buffer.reserve_exact(goal - self.buffer.len());
        let began = Instant::now();
        deadline::within(self.time_left, async {
            while let Some(body) = self.body.as_mut().filter(|_| self.buffer.len() < goal) {
                let chunk = body.fill_buf().await.map_err(|error| kube::Error::Service(error.into()))?;
                let length = chunk.len().min(goal - self.buffer.len());
                self.buffer.extend_from_slice(&chunk[..length]);
                body.consume_unpin(length);
                if length == 0 {
                    self.body = None;
                }
            }
            Ok(())
        })
        .await?;
        self.time_left = self.time_left.saturating_sub(began.elapsed());
        Ok(())
    }
}

/// The value that `text` begins with, and its length.
fn first_value<T: DeserializeOwned>(text: &[u8]) -> serde_json::Result<(T, usize)> {
    let mut deserializer = serde_json::Deserializer::from_slice(text);
    let value = T::deserialize(&mut deserializer)?;
    Ok((value, deserializer.into_iter::<IgnoredAny>().byte_offset()))
}

fn is_incomplete(text: &[u8]) -> bool {
    first_value::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
}

#[cfg(test)]
mod tests {
    use futures::io::Cursor;
    use serde_json::{Value, json};

    use super::*;

    fn page(text: String) -> Page {
        Page::new(Box::pin(Cursor::new(text)), PAGE_DEADLINE)
    }

    async fn read(text: String) -> kube::Result<(Vec<Value>, Option<String>)> {
        let (mut page, mut items) = (page(text), Vec::new());
        while let Some(item) = page.next().await? {
            items.push(item);
        }
        Ok((items, page.into_metadata()?.continue_))
    }

    const LIST: &str = r#"{"n": -1.5e+3, "items": [ {"a": [-12.5e-1, true, null], "é\"]}": "\ud83d\ude00"} , {} ],
        "metadata": {"continue": "next"}}"#;

    #[tokio::test]
    async fn a_read_may_end_at_any_byte() {
        let whole: Value = serde_json::from_str(LIST).unwrap();
        for cut in 0..LIST.len() {
            let (items, token) = read(" ".repeat(READ_AHEAD_BYTES - cut) + LIST).await.unwrap();
            assert_eq!((&json!(items), token.as_deref()), (&whole["items"], Some("next")));
            let padded =
                format!(r#"{{"metadata":{{}},"items":[["{}",{LIST}]]}}"#, "x".repeat(READ_AHEAD_BYTES - 28 - cut));
            assert_eq!(read(padded).await.unwrap().0[0][1], whole);
        }
    }

    #[tokio::test]
    async fn only_a_whole_list_is_accepted() {
        for (cut, _) in LIST.char_indices() {
            assert!(read(LIST[..cut].into()).await.is_err(), "{cut}");
        }
        assert!(read(r#"{"items":[]}"#.into()).await.is_err());
        for empty in [r#"{"metadata":{"continue":""},"items":null}"#, r#"{"items":[],"metadata":{}}"#] {
            assert_eq!(read(empty.into()).await.unwrap(), (vec![], None));
        }
    }

    #[tokio::test]
    async fn memory_depends_on_the_largest_item_and_not_on_the_page() {
        let size = 1_500_000;
        let mut page = page(json!({"metadata": {}, "items": vec!["x".repeat(size); 12]}).to_string());
        for _ in 0..12 {
            assert_eq!(page.next::<String>().await.unwrap().unwrap().len(), size);
            assert!(page.buffer.capacity() < 3 * size);
        }
    }
}
