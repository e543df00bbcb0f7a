//! One file for each command, or group of commands.

pub mod admin;
pub mod audit;
pub mod drain;
pub mod events;
pub mod plan;
pub mod status;
pub mod steer;
pub mod tokens;
pub mod watch;
