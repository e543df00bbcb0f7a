//! Prometheus metrics. No label is a pod, a node or a drain, so the number of series is bounded.

mod drain_gauges;
mod replica;
mod series;

pub use drain_gauges::DrainGauges;
pub use replica::{LeaseState, METRICS};
