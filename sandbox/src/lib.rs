//! A real Kubernetes control plane and a real Postgres on loopback, for tests, benchmarks and the demo.
//!
//! A [`Cluster`] is etcd, the API server, the controller manager and the scheduler, with stand-in kubelets that run no
//! containers. A [`TestNamespace`] is one test's part of the cluster, and a [`Server`] is an `ebbtide serve` process.
//!
//! Every function blocks, and can be called inside or outside an async runtime. A function that starts a process
//! returns an error that names the cause. The steps of a test panic instead, so that a failure shows the test's line.
//!
//! No process or folder outlives the program that started it, however that program ends.

mod background;
mod cluster;
mod ebbtide;
mod json;
mod net;
mod os;
mod postgres;
mod resources;
pub mod shared;
pub mod tools;
pub mod wait;

pub use cluster::{Cluster, PodRecord, kubelets::Hold};
pub use ebbtide::{Drain, Server};
pub use json::text;
pub use net::{Call, Client, Lines, Link, Port, Reply};
pub use nix::sys::signal::Signal;
pub use os::{Folder, Process};
pub use postgres::{Database, Postgres};
pub use reqwest::Method;
pub use resources::{Admission, App, AuditEntry, Autoscaler, Node, ServiceAccount, TestNamespace, Webhook, chart};
