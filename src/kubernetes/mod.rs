//! A real cluster, through kube. Objects are trimmed to the domain's types as they arrive.

mod adapter;
mod call_result;
mod clock;
mod connection;
mod convert;
mod node_pods;
mod operations;
mod placeholder;
mod read;
mod rights;
mod watch;

pub use connection::{Access, ConnectError, Kubernetes};
pub use placeholder::PlaceholderSettings;
