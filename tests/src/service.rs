//! Stands in for the webhook's Service: each new connection goes to the next ready replica, and
//! stays with it to the end.

use std::sync::{Arc, Mutex};

use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, spawn_blocking};

use crate::http::RUNTIME;
use crate::{Program, block_on};

pub(crate) type Replicas = Arc<Mutex<Vec<Program>>>;

pub(crate) fn start(port: u16, replicas: Replicas) -> AbortHandle {
    let listener = block_on(TcpListener::bind(("127.0.0.1", port))).expect("a reserved port");
    let accept = async move {
        for turn in 0.. {
            if let Ok((client, _)) = listener.accept().await {
                tokio::spawn(forward(client, replicas.clone(), turn));
            }
        }
    };
    RUNTIME.spawn(accept).abort_handle()
}

async fn forward(mut client: TcpStream, replicas: Replicas, turn: usize) -> anyhow::Result<()> {
    let ready = spawn_blocking(move || {
        let all = replicas.lock().unwrap().clone();
        all.iter().filter(|replica| replica.is_ready()).map(Program::port).collect::<Vec<_>>()
    });
    let ports = ready.await?;
    anyhow::ensure!(!ports.is_empty(), "no replica is ready");
    let mut server = TcpStream::connect(("127.0.0.1", ports[turn % ports.len()])).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    Ok(())
}
