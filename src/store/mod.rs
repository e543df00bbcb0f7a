//! Postgres: the events, their projections, and the leases. All SQL is here.
//!
//! The compiler checks each fixed query against its description in `.sqlx`. Run `./dev sql` after changing a query or
//! adding a migration.

mod append;
mod audit;
mod codec;
mod drained_nodes;
mod error;
mod format;
mod holdings;
mod installation;
mod leases;
mod outbox;
mod paging;
mod port;
mod postgres;
mod project;
mod reads;
mod rebuild;
mod signals;
mod tokens;
mod write;

pub use audit::EventFilter;
pub use drained_nodes::NodeRecord;
pub use outbox::OutboxMessage;
pub use paging::{Slice, Window};
pub use postgres::Postgres;
pub use reads::{DrainFilter, PodFilter};
pub use tokens::{Digest, NewToken};
