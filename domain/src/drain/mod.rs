//! A drain's state, the events that it is folded from, and the commands that callers can give it.

mod attach;
pub mod command;
pub mod event;
mod fold;
mod node;
mod node_sets;
mod ownership;
mod phase;
mod pod;
mod progress;
mod state;
mod transitions;

pub use attach::attaches;
pub use fold::ImpossibleHistory;
pub use node::*;
pub use node_sets::{NodeIndex, NodeSet};
pub use ownership::Ownership;
pub use phase::*;
pub use pod::*;
pub use progress::*;
pub use state::Drain;

#[cfg(test)]
mod tests;
