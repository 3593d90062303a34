//! HTTPS: accepting connections, holding them to their deadlines, and draining them.

mod activity;
mod connection;
mod listener;

pub(crate) use listener::serve;
