//! Which server to call, and which of its drains or pods is meant.

pub mod connection;
pub mod lookup;
