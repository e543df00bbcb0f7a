//! The real engine and planner against an in-memory cluster and store, on a simulated clock. See `docs/simulation.md`.

mod callers;
mod checks;
mod cluster;
mod contract;
mod external_changes;
mod fault_injection;
mod faults;
mod observations;
mod replica;
mod rng;
mod rules;
mod run;
mod scenario;
mod seeds;
mod store;
mod supervisor;
mod world;
