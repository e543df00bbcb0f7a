//! Turns the drains, the snapshot and the time into events, calls and the next wake-up.
//!
//! The planner is level-triggered: a reconcile works out from the beginning what its node needs, so recovery is the
//! same code as normal running. Only the nodes that a change concerns are reconciled, so the cost of a step does not
//! grow with the cluster.
//!
//! `planner/` runs the work queue. `drain/` and `node/` ask the gates and the moves for decisions, and `apply.rs` is
//! the only code that acts on one.

mod apply;
mod blockers;
mod deadlock;
mod drain;
mod loaded;
mod node;
mod pending;
mod planner;
mod step;
mod successors;
mod sweep;
mod waits;
mod work_queue;

pub use pending::Batch;
pub use planner::Planner;
pub use step::{Fault, Step};

pub use crate::decision::Policy;

#[cfg(test)]
mod tests;
