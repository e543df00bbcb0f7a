//! Carries out what the domain decides: holds the lease, replays, plans, commits, and only then acts.
//!
//! Each part imports only those above it.
//!
//! | Part | Job |
//! |---|---|
//! | `ports` | What the engine needs from the store and from a cluster |
//! | `replica` | [`Engine`]: one replica's store, clusters and clock |
//! | `clock_lead` | How far that clock is from a cluster's |
//! | `cluster` | Fresh reads of one cluster |
//! | `commands` | Creates and plans drains, on any replica |
//! | `check` | Checks that a drain's nodes can be switched off now, on any replica |
//! | `worker` | Drains one cluster, on the replica that holds its lease |
//! | `lease` | Competes for each cluster's lease, and runs the worker while it is held |

mod check;
mod clock_lead;
mod cluster;
mod commands;
mod lease;
mod own_database;
pub mod ports;
mod replica;
mod worker;

pub use commands::{Accepted, CreateError};
pub use lease::LEASE_SPAN;
pub use replica::{Clock, Engine, system_clock};
