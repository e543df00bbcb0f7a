//! The real engine and planner against an in-memory cluster and store, on a simulated clock. See `docs/simulation.md`.
//!
//! Start reading at `run`, which plays one seed. `scenario` builds the seed's cluster and requests. `callers`,
//! `external_changes` and `fault_injection` then act on the `world`. The engine reaches the `cluster` and the `store`
//! only through a `replica`, which passes every call and commit to the `checks`.

mod callers;
mod checks;
mod cluster;
mod contract;
mod external_changes;
mod fault_injection;
mod faults;
mod logged_errors;
mod observations;
mod obstacles;
mod replica;
mod rng;
mod rules;
mod run;
mod scenario;
mod seeds;
mod store;
mod supervisor;
mod world;
