//! Ebbtide drains Kubernetes nodes. `docs/architecture.md` explains how these modules fit together.

pub mod api;
pub mod app;
pub mod cli;
pub mod client;
pub mod cluster;
pub mod dashboard;
pub mod domain;
pub mod engine;
pub mod metrics;
pub mod store;
pub mod webhooks;
pub mod wire;
