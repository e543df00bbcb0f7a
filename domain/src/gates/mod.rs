//! Every reason to wait. A gate only reads: it passes, or returns a [`Wait`](crate::decision::Wait).
//!
//! There is one ordered list of gates for each of three questions, in `lists.rs`. To add a rule, write its gate in a
//! file of its own, and add one line to a list.

mod allowance;
mod budget;
mod capacity;
pub mod cluster_cap;
mod controller;
pub mod cordon;
pub mod delay;
mod hand_back;
pub mod keep_serving;
pub mod leader;
mod lists;
mod min_ready;
mod parallel;
mod refused_pod;
pub mod replacement;
pub mod room;
mod running;
pub mod schedulable;
mod successors;
pub mod terminating;
mod tier;
mod verdict;
pub mod volumes;

pub use lists::{Disruption, Permit, disrupt_pod, finish_node, start_node};

#[cfg(test)]
mod tests;
