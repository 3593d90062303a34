//! The page behind `valetctl ui` and `valet-web`: watches in, the planner's reports, HTML out. It writes nothing.
//!
//! One thread follows the cluster and publishes a `snapshot` of all reports (`follower`). A request passes `guard`, which
//! finds its `viewer`, and one of the `pages` shows as much of the snapshot as that viewer's `sight` lets through.

mod app;
mod follower;
mod guard;
mod links;
mod local;
mod map;
mod pages;
mod parts;
mod reviews;
mod routes;
mod server;
mod sessions;
mod sight;
mod snapshot;
mod viewer;

pub use local::LocalPage;
pub use server::{Flags, run};
