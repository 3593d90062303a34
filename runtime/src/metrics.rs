//! The Prometheus registry behind `/metrics`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use prometheus_client::{
    collector::Collector,
    encoding::text,
    metrics::{counter::Counter, family::Family, info::Info},
    registry::{Metric, Registry},
};

type Shed = Family<[(&'static str, &'static str); 2], Counter>;

#[derive(Clone, Debug)]
pub struct Metrics {
    registry: Arc<Mutex<Registry>>,
    /// The mutex keeps `Metrics` unwind safe, which a bare family is not.
    shed: Arc<Mutex<Shed>>,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::default();
        let build = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        registry.register("valet_build", "The running version", build);
        let shed = Shed::default();
        registry.register("valet_shed", "Connections closed and bodies dropped to stay within a limit", shed.clone());
        Self { registry: Arc::new(Mutex::new(registry)), shed: Arc::new(Mutex::new(shed)) }
    }

    /// The series of `valet_shed_total` for one limit of one port.
    pub fn shed(&self, port: &'static str, limit: &'static str) -> Counter {
        self.shed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_create_owned(&[("port", port), ("limit", limit)])
    }

    /// Registers `metric` and hands it back. `name` is the whole name, except
    /// that a counter gains `_total`; `help` gains a full stop.
    pub fn register<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        self.registry().register(name, help, metric.clone());
        metric
    }

    /// Registers series that are computed at each scrape.
    pub fn collect(&self, collector: impl Collector) {
        self.registry().register_collector(Box::new(collector));
    }

    pub(crate) fn encode(&self) -> Result<String, std::fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry())?;
        Ok(page)
    }

    pub(crate) fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
