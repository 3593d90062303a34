//! Reviews sent straight to valet and to the floor, as fast as they answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper::{Request, StatusCode, body::Bytes};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use valet_tests::Program;

use crate::peers::Field;
use crate::process::cpu;
use crate::report::{Targets, percentile, table};

const CONNECTIONS: usize = 64;
const TURN: Duration = Duration::from_millis(400);
const LARGEST_REVIEW: usize = 8 << 20;

pub fn run(field: &Field, effort: usize, targets: &mut Targets) -> anyhow::Result<()> {
    let (floor, valet) = (field.floor(), field.cluster.webhook());
    let authority = field.cluster.authority().pem();
    let clients = [Client::new(&authority, false)?, Client::new(&authority, true)?];
    let mut review = field.review();
    let body = Bytes::from(review.to_string());
    // One thread, to leave the servers as much of the machine as can be.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;

    let mut runs = vec![("floor", &floor), ("valet", &valet)];
    runs.extend(field.other.iter().map(|program| ("the other build", program)));

    let mut rows = Vec::new();
    for client in &clients {
        let turns = || runs.iter().map(|(_, server)| runtime.block_on(client.turn(server, &body))).collect();
        let rounds = (0..2 * effort).map(|_| turns()).collect::<anyhow::Result<Vec<Vec<Turn>>>>()?;
        let median = |figure: &dyn Fn(&Vec<Turn>) -> f64| percentile(rounds.iter().map(figure).collect(), 50);
        for (at, (name, program)) in runs.iter().enumerate() {
            let (rate, cpu) = (median(&|turns| turns[at].rate), median(&|turns| turns[at].cpu_micros));
            let (protocol, peak) = (client.protocol(), program.peak_memory_mib());
            rows.push(format!("{name}, {protocol} | {rate:.0} | {cpu:.1} | {peak:.1}"));
        }
    }
    let title = format!("Direct load: {CONNECTIONS} connections, reviews of {} bytes", body.len());
    table(&title, "Server | Reviews a second | CPU a review, µs | Peak, MiB", rows);
    targets.at_most("direct load: the webhook's peak memory", valet.peak_memory_mib(), 64.0, " MiB");

    let padding = "x".repeat(LARGEST_REVIEW - body.len() - 32);
    review["request"]["object"]["metadata"]["annotations"]["padding"] = padding.into();
    let body = Bytes::from(review.to_string());
    let mut rows = Vec::new();
    // Several, to show whether the peak comes to rest.
    for client in clients.iter().cycle().take(6) {
        let patched = runtime.block_on(client.flood(&valet, &body))?;
        rows.push(format!("{} | {patched} | {:.1}", client.protocol(), valet.peak_memory_mib()));
    }
    let title = format!("{CONNECTIONS} reviews of 8 MiB at once");
    table(&title, "Wave | Patched | Peak so far, MiB", rows);
    let quarter_of_a_wave = ((CONNECTIONS * LARGEST_REVIEW) >> 20) as f64 / 4.0;
    targets.at_most(&format!("{title}: the webhook's peak memory"), valet.peak_memory_mib(), quarter_of_a_wave, " MiB");
    Ok(())
}

struct Turn {
    rate: f64,
    cpu_micros: f64,
}

struct Client {
    tls: TlsConnector,
    http2: bool,
}

impl Client {
    fn new(authority: &str, http2: bool) -> anyhow::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(authority.as_bytes())?)?;
        #[allow(deprecated, reason = "valet too uses ring")]
        let mut tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        tls.alpn_protocols = vec![if http2 { "h2" } else { "http/1.1" }.into()];
        Ok(Self { tls: Arc::new(tls).into(), http2 })
    }

    fn protocol(&self) -> &'static str {
        if self.http2 { "HTTP/2" } else { "HTTP/1.1" }
    }

    async fn connect(&self, port: u16) -> anyhow::Result<Connection> {
        let stream = TcpStream::connect(("127.0.0.1", port)).await?;
        stream.set_nodelay(true)?;
        let stream = TokioIo::new(self.tls.connect("127.0.0.1".try_into()?, stream).await?);
        Ok(if self.http2 {
            let (sender, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
            tokio::spawn(connection);
            Connection::Http2(sender)
        } else {
            let (sender, connection) = http1::handshake(stream).await?;
            tokio::spawn(connection);
            Connection::Http1(sender)
        })
    }

    async fn connect_all(&self, server: &Program) -> anyhow::Result<Vec<Connection>> {
        try_join_all((0..CONNECTIONS).map(|_| self.connect(server.port()))).await
    }

    async fn turn(&self, server: &Program, body: &Bytes) -> anyhow::Result<Turn> {
        let connections = self.connect_all(server).await?;
        let (cpu_before, start) = (cpu(server), Instant::now());
        let counts = try_join_all(connections.into_iter().map(async |mut connection| {
            let mut reviews = 0.0;
            while start.elapsed() < TURN {
                anyhow::ensure!(connection.review(body).await?, "a review was turned away");
                reviews += 1.0;
            }
            Ok(reviews)
        }));
        let reviews: f64 = counts.await?.iter().sum();
        let rate = reviews / start.elapsed().as_secs_f64();
        Ok(Turn { rate, cpu_micros: (cpu(server) - cpu_before).as_secs_f64() * 1e6 / reviews })
    }

    /// One review on each connection. Returns how many were patched.
    async fn flood(&self, server: &Program, body: &Bytes) -> anyhow::Result<usize> {
        let connections = self.connect_all(server).await?.into_iter();
        let answers = try_join_all(connections.map(async |mut connection| connection.review(body).await)).await?;
        Ok(answers.into_iter().filter(|&patched| patched).count())
    }
}

enum Connection {
    Http1(http1::SendRequest<Full<Bytes>>),
    Http2(http2::SendRequest<Full<Bytes>>),
}

impl Connection {
    /// True for a patch, and false if the server had no room in time. Any other answer is an error.
    async fn review(&mut self, body: &Bytes) -> anyhow::Result<bool> {
        let post = |uri| Request::post(uri).header("content-type", "application/json").body(Full::new(body.clone()));
        let response = match self {
            Self::Http1(sender) => {
                sender.ready().await?;
                sender.send_request(post("/mutate")?).await?
            }
            Self::Http2(sender) => sender.send_request(post("https://127.0.0.1/mutate")?).await?,
        };
        let (status, answer) = (response.status(), response.collect().await?.to_bytes());
        let answer = str::from_utf8(&answer)?;
        let patched = answer.contains("JSONPatch");
        let busy = [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status);
        anyhow::ensure!(patched || busy, "{status}: {answer}");
        Ok(patched)
    }
}
