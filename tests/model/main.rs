//! Tests that need no service: the parsers, the fold, rare races, the layering and the OpenAPI document.

mod amounts;
mod durations;
mod history;
mod layering;
mod openapi;
mod races;
mod request_docs;
mod selectors;

use proptest::test_runner::{Config, RngSeed};

/// Every run tries the same cases, so a failure repeats without a file of regressions.
fn seeded() -> Config {
    Config { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
