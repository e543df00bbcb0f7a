//! Exit codes, and what a failed command says.

mod advice;
mod failure;

pub use advice::{flag_for, long_name, refused_pods};
pub use failure::{Exit, Failure, HELP};
