//! Drains of many nodes, and several drains at once.

mod capacity;
mod conflicts;
mod many_nodes;
mod parallelism;
mod rolling;
