//! Which pods go and in what order, which of them may be replaced first, and which requests are valid.

mod classes;
pub mod empty_cluster;
mod job;
pub mod order;
pub mod own_database;
pub mod replace_first;
pub mod validation;

pub use classes::*;

#[cfg(test)]
mod tests;
