//! Counts the pods that really serve, while the watches still trail Ebbtide's own calls.
//!
//! One ledger serves all drains of a cluster, so that no allowance is spent twice. `debits.rs` keeps the entries,
//! `counts.rs` does the arithmetic, and the gates decide. `docs/architecture.md` has a worked example.

mod counts;
mod debits;
mod successors;
mod vacancies;

pub use counts::{Counts, ReplacementStatus};
pub use debits::{Ledger, Rank, groups_of};
pub use successors::{Host, Successor};
pub use vacancies::SMALLEST_QUORUM;

#[cfg(test)]
mod tests;
