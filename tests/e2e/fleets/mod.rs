//! Drains of many nodes, and several drains at once.

mod capacity;
mod conflicts;
mod parallelism;
mod rolling;
