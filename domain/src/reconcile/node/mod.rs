//! Reconciles one node of one drain. `reconciler.rs` runs the stages in order, and the other files make their decisions.

mod cleanup;
mod ending;
mod fresh_read;
mod marks;
mod phases;
mod reconciler;
mod records;
mod successors;
mod timeout;
mod uncordon;

pub use cleanup::CLEANUP_DEADLINE;
pub use reconciler::{NodeReconciler, OtherDrains};
