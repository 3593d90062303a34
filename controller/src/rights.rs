//! What the chart's `controller.movePods` has granted.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;
use valet_client::{Client, Resource};

const WHILE_MISSING: Duration = Duration::from_secs(5);
const WHILE_GRANTED: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Rights(Cell<Option<Granted>>);

#[derive(Clone, Copy)]
pub struct Granted {
    pub evicts: bool,
    pub writes_pods: bool,
    pub ask_again_at: Instant,
}

impl Rights {
    /// From the last answer, while that is recent. `None` if the API server does not say.
    pub async fn ask(&self, client: &Client) -> Option<Granted> {
        if self.0.get().is_none_or(|known| known.ask_again_at <= Instant::now()) {
            let answers = futures::try_join!(
                client.may("create", Resource::PODS, "eviction"),
                client.may("patch", Resource::PODS, "")
            );
            let (evicts, writes_pods) =
                answers.inspect_err(|error| tracing::warn!(error = error.describe(), "cannot ask for rights")).ok()?;
            let pause = if evicts && writes_pods { WHILE_GRANTED } else { WHILE_MISSING };
            self.0.set(Some(Granted { evicts, writes_pods, ask_again_at: Instant::now() + pause }));
        }
        self.0.get()
    }
}
