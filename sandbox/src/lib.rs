//! A real Kubernetes control plane and a real Postgres on loopback, for tests, benchmarks and the demo.
//!
//! A [`Cluster`] is etcd, the API server, the controller manager and the scheduler, with stand-in kubelets that run no
//! containers. A [`Scene`] is one test's corner of it, and a [`Server`] is an `ebbtide serve` process.
//!
//! Every call blocks, and is safe inside or outside an async runtime. Starting a part returns an error that names the
//! cause. The steps of a test panic instead, so that a failure points at the test's own line.
//!
//! No process or folder outlives the program that started it, however that program ends.

mod account;
mod app;
mod autoscaler;
mod background;
pub mod chart;
mod cluster;
mod control_plane;
mod drain;
mod folder;
mod guard;
mod http;
mod kubelets;
mod link;
mod namespace;
mod node;
mod port;
mod postgres;
mod process;
mod record;
mod server;
pub mod shared;
pub mod tools;
pub mod wait;
mod webhook;

pub use account::{AuditEntry, ServiceAccount};
pub use app::App;
pub use autoscaler::Autoscaler;
pub use cluster::Cluster;
pub use drain::Drain;
pub use folder::Folder;
pub use http::{Call, Client, Lines, Reply, text};
pub use kubelets::Hold;
pub use link::Link;
pub use namespace::TestNamespace;
pub use nix::sys::signal::Signal;
pub use node::Node;
pub use port::Port;
pub use postgres::{Database, Postgres};
pub use process::Process;
pub use record::PodRecord;
pub use reqwest::Method;
pub use server::Server;
pub use webhook::{Admission, Webhook};
