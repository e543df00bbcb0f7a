//! `ebbtide audit`.

mod command;
mod digest;

pub use command::{Command, run};
