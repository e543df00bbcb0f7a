//! What a drain would do, found by letting the real planner drain an ideal copy of the cluster.

mod budgets;
mod downtime;
mod fit;
mod ideal_cluster;
mod plan;
mod report;
mod rounds;
mod warnings;

pub use plan::plan;
pub use report::*;

#[cfg(test)]
mod tests;
