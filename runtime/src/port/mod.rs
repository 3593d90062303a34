//! Bounds the connections of a listening port, and the bytes that they buffer.
//!
//! No client is authenticated, so refusing new connections at a limit would shut out the API server
//! and the kubelet. The port closes its least valuable connection instead.

mod connections;
mod limits;
mod ranking;

pub use connections::{Charge, Connection, Port};
pub use limits::Limits;
