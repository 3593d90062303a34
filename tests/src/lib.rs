//! A real Kubernetes control plane on loopback, with valet running on it under the chart's own roles.
//!
//! Everything here blocks, so that a test is a plain `#[test]`, and panics when the set-up fails.
//! Objects are [`serde_json::Value`]s. Build the programs first: `cargo build --workspace`.
//!
//! ```no_run
//! use valet_tests::{Options, node, pod};
//!
//! let cluster = Options::new().scheduler().start();
//! cluster.create(node("a").label("disk", "ssd"));
//! cluster.apply_yaml("...a rule...");
//! cluster.sync_webhook();
//! cluster.create(pod("web").label("app", "web"));
//! assert_eq!(cluster.wait_bound("default/web"), "a");
//! ```
//!
//! Tests share a cluster through `static CLUSTER: LazyLock<Cluster>`, or one at a time through a
//! [`SharedCluster`]. Its processes end with the test process, however that ends.

mod api;
mod chart;
mod cluster;
mod command;
mod control_plane;
mod dice;
mod etcd;
mod flood;
mod http;
mod kubelets;
mod lively;
mod objects;
mod observer;
pub mod openb;
mod options;
mod other_webhook;
mod pki;
mod program;
mod proxy;
mod sandbox;
mod service;
mod shared;
mod sync;
mod wait;

pub use api::{Admitted, Api};
pub use chart::{NAMESPACE, helm_template, render_chart};
pub use cluster::Cluster;
pub use command::{Output, binary, data_dir, recipes, repository, run, shipped_programs, tool, valetctl};
pub use dice::Dice;
pub use etcd::Etcd;
pub use flood::Flood;
pub use http::{Background, Endpoint, Failure, Reply, block_on};
pub use kubelets::Kubelets;
pub use objects::{
    NodeBuilder, PodBuilder, bound_claim, cluster_rule, demo_nodes, group, is_ready, merge, namespace, node, pod,
    policy, rule, text, with, with_claims, yaml, yaml_documents,
};
pub use observer::{Observer, workload_of};
pub use options::Options;
pub use other_webhook::OtherWebhook;
pub use pki::{Authority, Identity};
pub use program::Program;
pub use proxy::Proxy;
pub use sandbox::Sandbox;
pub use shared::{LockedCluster, SharedCluster};
pub use wait::{Outcome, eventually};
