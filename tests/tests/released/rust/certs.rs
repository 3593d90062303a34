//! `valet_certs`.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use rustls::{ServerConfig, server::ResolvesServerCert};
use valet_certs::{Error, Resolver, Settings, from_files, self_issued};
use valet_runtime::Runtime;

use super::prelude::*;

structs! {
    Settings { secret: String, names: Vec<String>, webhook_config: String, lifetime: Duration }
}

enums! {
    Error {
        Read { path: PathBuf, reason: io::Error }, Certificate, Key, Mismatch(rustls::Error), Name(String), NoName,
        Lifetime, Issue(rcgen::Error), Call { action: String, reason: Box<kube::Error> },
    }
}

functions! {
    from_files(&'a Runtime, PathBuf, PathBuf) => impl Future<Output = Result<Arc<Resolver>, Error>> + Send;
    self_issued(&Runtime, Settings) -> Result<Arc<Resolver>, Error>;
    Resolver.server_config(Arc<Resolver>) -> Result<ServerConfig, rustls::Error>;
}

traits! {
    impl (Auto + Clone + Debug) for Settings;
    impl (Send + Sync + Unpin + Debug + ResolvesServerCert) for Resolver;
    impl (Send + Sync + Unpin + Debug + Display + std::error::Error + From<rcgen::Error>) for Error;
}
