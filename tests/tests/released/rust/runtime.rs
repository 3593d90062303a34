//! `valet_runtime`.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::{io, net::SocketAddr, path::PathBuf, time::Duration};

use clap::{Args, FromArgMatches};
use futures::stream::BoxStream;
use kube::Resource;
use kube::config::{InferConfigError, KubeconfigError};
use prometheus_client::{collector::Collector, registry::Metric};
use tokio::net::{TcpListener, TcpStream};
use valet_runtime::watch::{Cache, Event, Key, Source, Watch};
use valet_runtime::{Backoff, Error, Flags, Gate, Leader, Metrics, Readiness, Runtime, Shutdown, accept, describe};

use super::prelude::*;

structs! {
    Runtime { client: kube::Client, namespace: String, metrics: Metrics, readiness: Readiness, shutdown: Shutdown, .. }
}

enums! {
    Error {
        Kubeconfig { path: PathBuf, source: KubeconfigError }, NoCluster(InferConfigError), Client(Box<kube::Error>),
        Listen { address: SocketAddr, source: io::Error }, Signals(io::Error),
    }
    [T] Event<T> { Listing, Applied(Key, T), Deleted(Key), Listed }
}

functions! {
    accept(&'a TcpListener) => impl Future<Output = TcpStream> + Send;
    describe(&kube::Error) -> String;

    Runtime::start(&'a Flags) => impl Future<Output = Result<Runtime, Error>> + Send;
    Runtime.started(&Runtime);
    [T: DeserializeOwned + Send + 'static] Runtime.watch<T>(&Runtime, Source) -> Watch<T>;

    Backoff.pause(&mut Backoff) -> Duration;
    Backoff.reset(&mut Backoff);

    Leader::elect(&Runtime, &str) -> Leader;
    Leader::unopposed(&Runtime) -> Leader;
    Leader.acquired(&'a Leader) => impl Future<Output = ()> + Send;
    [T, F: Future<Output = T>] Leader.while_leading<T>(&'a Leader, F) => impl Future<Output = Option<T>>;
    [T: Send, F: Future<Output = T> + Send] Leader.while_leading<T>(&'a Leader, F) => impl Send;
    Leader.release(&'a Leader) => impl Future<Output = ()> + Send;

    [M: Metric + Clone] Metrics.register<M>(&Metrics, &str, &str, M) -> M;
    [C: Collector] Metrics.collect(&Metrics, C);

    Readiness.gate(&Readiness, &'static str) -> Gate;
    Readiness.is_ready(&Readiness) -> bool;
    Gate.open(&Gate);

    Shutdown.requested(&'a Shutdown) => impl Future<Output = ()> + Send;
    Shutdown.is_requested(&Shutdown) -> bool;

    [V: PartialEq, F: FnMut(&Key, Option<&V>, Option<&V>)] Cache.apply(&mut Cache<V>, Event<V>, F);
    [V: PartialEq] Cache.is_loaded(&Cache<V>) -> bool;
    [V: PartialEq + 'a] Cache.get(&'a Cache<V>, &Key) -> Option<&'a V>;
    [V: PartialEq] Cache.count(&Cache<V>) -> usize;
    [V: PartialEq + 'a] Cache.iter(&'a Cache<V>) => impl Iterator<Item = (&'a Key, &'a V)>;
    [V: PartialEq + Sync + 'a] Cache.iter(&'a Cache<V>) => impl Send + Sync;

    [T, U, F: FnOnce(T) -> Option<U>] Event.filter_map<U>(Event<T>, F) -> Event<U>;

    Key::new(Option<&str>, &str) -> Key;
    Key.namespace(&Key) -> Option<&str>;
    Key.name(&Key) -> &str;

    [K: Resource<DynamicType = ()>] Source::all<K>() -> Source;
    [K: Resource<DynamicType = ()>] Source::named<K>(Option<&str>, &str) -> Source;
    Source.fields(Source, &str) -> Source;
    Source.metadata_only(Source) -> Source;
}

traits! {
    impl (Send + Sync + Unpin + Clone) for Runtime;
    impl (Send + Sync + Unpin + Debug + Display + std::error::Error) for Error;
    impl (Auto + Debug) for Backoff, Flags, Gate, Key, Leader, Metrics, Readiness, Shutdown, Source;
    impl (Clone) for Flags, Key, Leader, Metrics, Readiness, Shutdown, Source;
    impl (Default) for Backoff;
    impl (FromArgMatches + Args) for Flags;
    impl (PartialEq + Eq + PartialOrd + Ord + Hash + Display) for Key;

    impl (Is<BoxStream<'static, Event<u8>>>) for Watch<u8>;
    impl[T] (Default + Unpin) for Cache<T>;
    impl[T: Debug] (Debug) for Cache<T>, Event<T>;
    impl[T: Send] (Send) for Cache<T>, Event<T>;
    impl[T: Sync] (Sync) for Cache<T>, Event<T>;
    impl[T: RefUnwindSafe] (UnwindSafe + RefUnwindSafe) for Cache<T>;
    impl[T: Auto] (Auto) for Event<T>;
    impl[T: Clone] (Clone) for Event<T>;
    impl[T: PartialEq] (PartialEq) for Event<T>;
}
