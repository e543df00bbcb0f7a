//! Follows a drain to its end.

mod exec;
mod following;
mod interrupts;
mod narrator;

pub use following::Following;
pub use interrupts::Interrupts;
