//! Ebbtide drains Kubernetes nodes. `docs/architecture.md` explains how these modules fit together.

pub mod api;
pub mod app;
pub mod cli;
pub mod client;
pub mod dashboard;
pub mod engine;
pub mod kubernetes;
pub mod metrics;
pub mod store;
pub mod webhooks;
pub mod wire;

pub use ebbtide_domain as domain;

/// Every run tries the same cases, so a failure repeats without a file of regressions.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
