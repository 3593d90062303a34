//! Readiness, as gates that each part of a server opens.

use std::collections::BTreeSet;

use tokio::sync::watch;

const START: &str = "start";

/// Ready once every gate is open. It never goes back: while the API server is
/// away, answering from memory is better than not answering.
#[derive(Clone, Debug)]
pub struct Readiness(watch::Sender<BTreeSet<&'static str>>);

/// Holds readiness back until it is opened. Dropping it leaves it shut.
#[derive(Debug)]
#[must_use = "the server is not ready until the gate is opened"]
pub struct Gate {
    name: &'static str,
    readiness: Readiness,
}

impl Readiness {
    pub(crate) fn new() -> Self {
        Self(watch::Sender::new(BTreeSet::from([START])))
    }

    /// `name` is unique to the gate, and is what `/readyz` says it is waiting for.
    pub fn gate(&self, name: &'static str) -> Gate {
        self.0.send_if_modified(|shut| shut.insert(name));
        Gate { name, readiness: self.clone() }
    }

    pub fn is_ready(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub(crate) fn waiting_for(&self) -> Vec<&'static str> {
        self.0.borrow().iter().copied().collect()
    }

    pub(crate) fn started(&self) {
        self.open(START);
    }

    fn open(&self, name: &str) {
        if self.0.send_if_modified(|shut| shut.remove(name)) && self.is_ready() {
            tracing::info!("ready");
        }
    }
}

impl Gate {
    /// Opening it again does nothing.
    pub fn open(&self) {
        self.readiness.open(self.name);
    }
}
