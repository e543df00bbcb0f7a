//! The commands that call a server. They use only its REST API.
//!
//! Each module imports only from those above it in this list:
//!
//! - `terminal`: all output: lines, tables, JSON and progress bars.
//! - `exit`: exit codes, and what a failed command says.
//! - `input`: names, times and files, as people type them.
//! - `request`: a drain request from flags and from a file.
//! - `server`: which server to call, and which drain or pod is meant.
//! - `text`: drains, events and plans in words.
//! - `follow`: follows a drain to its end, and runs `--exec`.
//! - `commands`: one file for each command, or group of commands.
//! - `dispatch`: the list of the commands.

mod commands;
mod dispatch;
mod exit;
mod follow;
mod input;
mod request;
mod server;
mod terminal;
mod text;

pub use dispatch::{Command, run};
