//! A link to the API server that a test can break.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

use crate::{Cluster, NAMESPACE};

pub struct Proxy {
    state: Arc<Mutex<State>>,
    /// The flag that sends a server through this proxy.
    pub flag: String,
}

#[derive(Default)]
struct State {
    cut: bool,
    links: Vec<(TcpStream, Arc<AtomicBool>)>,
}

impl Proxy {
    pub fn start(cluster: &Cluster, account: &str) -> Self {
        let account = cluster.as_service_account(NAMESPACE, account);
        let mut config: Value = serde_json::from_slice(&std::fs::read(account.kubeconfig()).unwrap()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = &mut config["clusters"][0]["cluster"]["server"];
        let upstream = server.as_str().unwrap().replace("https://", "");
        *server = format!("https://{address}").into();
        let kubeconfig = cluster.sandbox().write(&format!("proxy-{}", address.port()), config.to_string());

        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                if let (false, Ok(server)) = (state.cut, TcpStream::connect(&upstream)) {
                    let silent = Arc::<AtomicBool>::default();
                    forward(&client, &server, &silent);
                    forward(&server, &client, &silent);
                    state.links.push((client, silent));
                }
            }
        });
        Self { state, flag: format!("--kubeconfig={}", kubeconfig.display()) }
    }

    /// Closes every connection, and each new one until [`Self::mend`].
    pub fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        state.cut = true;
        for (client, _) in state.links.drain(..) {
            client.shutdown(Shutdown::Both).ok();
        }
    }

    pub fn mend(&self) {
        self.state.lock().unwrap().cut = false;
    }

    /// Today's connections stay open and carry nothing more, not even a close. New ones work.
    pub fn silence(&self) {
        for (_, silent) in &self.state.lock().unwrap().links {
            silent.store(true, SeqCst);
        }
    }
}

fn forward(from: &TcpStream, to: &TcpStream, silent: &Arc<AtomicBool>) {
    let (mut from, mut to, silent) = (from.try_clone().unwrap(), to.try_clone().unwrap(), silent.clone());
    to.set_nodelay(true).ok();
    thread::spawn(move || {
        let mut buffer = [0; 16 << 10];
        while let Ok(count @ 1..) = from.read(&mut buffer) {
            if !silent.load(SeqCst) && to.write_all(&buffer[..count]).is_err() {
                break;
            }
        }
        if !silent.load(SeqCst) {
            to.shutdown(Shutdown::Both).ok();
        }
    });
}
