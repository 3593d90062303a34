//! Reading request bodies within a deadline and a shared budget of memory.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody as _},
    http::StatusCode,
};
use http_body_util::BodyExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

const LIMIT: usize = 8 << 20;
/// A body up to this size, as nearly every review is, takes nothing from the budget and so never waits.
const SMALL: usize = 128 << 10;
/// The memory for all larger bodies together. A body that does not fit waits unread, in its sender's buffers.
const BUDGET: usize = 2 * LIMIT;
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the review is larger than the limit of {} MiB", LIMIT >> 20)]
    TooLarge,
    #[error("the body did not arrive within {DEADLINE:?}")]
    TooSlow,
    #[error("too many large reviews are under way")]
    NoRoom,
    #[error("the body is broken: {0}")]
    Broken(#[from] axum::Error),
}

impl Error {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::NoRoom => StatusCode::TOO_MANY_REQUESTS,
            Self::Broken(_) => StatusCode::BAD_REQUEST,
        }
    }
}

pub(crate) struct Budget(Semaphore);

/// A whole request body, which holds its share of the budget until it is dropped.
pub(crate) struct BufferedBody<'a> {
    pub(crate) bytes: Vec<u8>,
    share: Option<SemaphorePermit<'a>>,
}

impl Budget {
    pub(crate) fn new() -> Self {
        Self(Semaphore::new(BUDGET))
    }

    pub(crate) async fn read(&self, mut incoming: Body) -> Result<BufferedBody<'_>, Error> {
        let mut body = BufferedBody { bytes: Vec::new(), share: None };
        let mut queued = false;
        match timeout(DEADLINE, self.fill(&mut body, &mut incoming, &mut queued)).await {
            Ok(Ok(())) => Ok(body),
            Ok(Err(error)) => {
                discard(incoming);
                Err(error)
            }
            Err(_) if queued => {
                discard(incoming);
                Err(Error::NoRoom)
            }
            Err(_) => Err(Error::TooSlow),
        }
    }

    async fn fill<'a>(
        &'a self,
        body: &mut BufferedBody<'a>,
        incoming: &mut Body,
        queued: &mut bool,
    ) -> Result<(), Error> {
        let declared = incoming.size_hint().exact().map(|size| usize::try_from(size).unwrap_or(usize::MAX));
        let most = declared.unwrap_or(LIMIT);
        if most > LIMIT {
            return Err(Error::TooLarge);
        }
        body.bytes.reserve_exact(declared.unwrap_or(0).min(SMALL));
        while let Some(frame) = incoming.frame().await {
            let Ok(data) = frame?.into_data() else { continue };
            let size = body.bytes.len() + data.len();
            if size > most {
                return Err(Error::TooLarge);
            }
            // The whole share is taken at once, because bodies that each held a part could deadlock.
            if size > SMALL && body.share.is_none() {
                *queued = true;
                body.share = self.0.acquire_many(most as u32).await.ok();
                *queued = false;
                body.bytes.reserve_exact(most - body.bytes.len());
            }
            body.bytes.extend_from_slice(&data);
        }
        Ok(())
    }
}

/// Reads and drops the rest of a body in the background. Closing a socket with unread bytes
/// resets the connection, and the client would never see why it was refused.
pub(crate) fn discard(mut incoming: Body) {
    tokio::spawn(timeout(DEADLINE, async move { while let Some(Ok(_)) = incoming.frame().await {} }));
}
