//! The ways to move a pod. Each is a small state machine that proposes the next intent, and changes nothing itself.
//!
//! A move that wants to disrupt a pod asks the gates for a [`Permit`](crate::gates::Permit) first.

mod choose;
mod evict;
pub mod force;
pub mod placeholder;
pub mod replace_first;
mod shorten;

pub use choose::next;

#[cfg(test)]
mod tests;
