//! Follows a drain to its end.

mod ending;
mod exec;
mod following;
mod interrupts;
mod narrator;
mod shell;

pub use following::Following;
pub use interrupts::Interrupts;
