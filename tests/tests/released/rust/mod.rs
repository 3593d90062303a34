//! The released Rust interface, a file for each crate. An error here means that a user's code would break too.

#![allow(dead_code, reason = "the declarations are compiled, and never called")]
#![allow(deprecated, reason = "a deprecated item still works")]
#![allow(clippy::extra_unused_lifetimes, reason = "every declaration is offered 'a")]

#[macro_use]
mod macros;

mod api;
mod api_json;
mod certs;
mod controller;
mod planner;
mod prelude;
mod runtime;
