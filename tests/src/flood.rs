//! Many connections that hold a program's port and never finish.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use kube::client::ConfigExt;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_rustls::TlsConnector;

use crate::{Program, block_on};

/// How many connections are being opened at a time.
const AT_ONCE: usize = 32;
/// How long opening one connection may take, and opening all of one kind.
const ONE: Duration = Duration::from_secs(10);
const ALL: Duration = Duration::from_secs(240);

/// Holds the connections that the program keeps, until it is dropped.
#[must_use]
pub struct Flood {
    opened: usize,
    _held: JoinSet<()>,
}

type Stream = Pin<Box<dyn AsyncRead + Send>>;

impl Flood {
    /// Reviews that declare `length` bytes and stall after `sent`.
    pub fn bodies(webhook: &Program, count: usize, length: usize, sent: usize) -> Self {
        let head = format!("POST /mutate HTTP/1.1\r\nhost: flood\r\ncontent-length: {length}\r\n\r\n");
        Self::https(webhook, count, "http/1.1", [head.into_bytes(), vec![b' '; sent]].concat())
    }

    /// Connections that finish the handshake for `protocol`, send `bytes` and stall.
    pub fn https(webhook: &Program, count: usize, protocol: &str, bytes: Vec<u8>) -> Self {
        let mut config = kube::Config::new("https://127.0.0.1".parse().expect("a URL"));
        (config.accept_invalid_certs, config.root_cert) = (true, Some(Vec::new()));
        let mut tls = config.rustls_client_config().expect("a TLS configuration");
        tls.alpn_protocols = vec![protocol.into()];
        Self::open(webhook.port(), count, Some(Arc::new(tls).into()), bytes)
    }

    /// Connections to one of a program's ports that send `bytes` without TLS and stall.
    pub fn tcp(port: u16, count: usize, bytes: Vec<u8>) -> Self {
        Self::open(port, count, None, bytes)
    }

    /// How many connections were made, whether or not the program has kept them.
    pub fn opened(&self) -> usize {
        self.opened
    }

    fn open(port: u16, count: usize, tls: Option<TlsConnector>, bytes: Vec<u8>) -> Self {
        let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).expect("the descriptor limit");
        setrlimit(Resource::RLIMIT_NOFILE, hard, hard).expect("a soft limit up to the hard one");
        let bytes = Arc::<[u8]>::from(bytes);
        block_on(async move {
            let attempt = move |_| timeout(ONE, connect(port, tls.clone(), bytes.clone()));
            let mut attempts = stream::iter(0..count).map(attempt).buffer_unordered(AT_ONCE);
            let (end, mut opened, mut held) = (Instant::now() + ALL, 0, JoinSet::new());
            while let Ok(Some(attempt)) = timeout_at(end, attempts.next()).await {
                let Ok(Ok(mut stream)) = attempt else { continue };
                opened += 1;
                // Reading to the end frees the descriptor as soon as the program closes the connection.
                held.spawn(async move { drop(tokio::io::copy(&mut stream, &mut tokio::io::sink()).await) });
                while held.try_join_next().is_some() {}
            }
            Self { opened, _held: held }
        })
    }
}

/// A write fails if the program has shed the connection already, which is no failure to connect.
async fn connect(port: u16, tls: Option<TlsConnector>, bytes: Arc<[u8]>) -> anyhow::Result<Stream> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream.set_nodelay(true)?;
    let Some(tls) = tls else {
        let _ = stream.write_all(&bytes).await;
        return Ok(Box::pin(stream));
    };
    let mut stream = tls.connect("127.0.0.1".try_into()?, stream).await?;
    let _ = stream.write_all(&bytes).await;
    let _ = stream.flush().await;
    Ok(Box::pin(stream))
}
