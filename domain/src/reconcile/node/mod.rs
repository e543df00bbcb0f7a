//! Reconciles one node of one drain. `reconciler.rs` has the order of the stages, and each other file decides some.

mod cleanup;
mod ending;
mod fresh_read;
mod marks;
mod phases;
mod reconciler;
mod records;
mod timeout;

pub use cleanup::CLEANUP_DEADLINE;
pub use reconciler::{NodeReconciler, OtherDrains};
