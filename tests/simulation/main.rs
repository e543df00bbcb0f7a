//! The real engine and planner against an in-memory cluster and store, on a simulated clock. See `docs/simulation.md`.

mod callers;
mod checks;
mod cluster;
mod contract;
mod dice;
mod faults;
mod people;
mod replica;
mod run;
mod scenario;
mod seeds;
mod store;
mod world;
