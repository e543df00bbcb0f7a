//! Networking on loopback: reserved ports, an HTTP client, and a link that a test can cut.

mod http;
mod link;
mod port;

pub(crate) use http::crypto_provider;
pub use http::{Call, Client, Lines, Reply};
pub use link::Link;
pub use port::Port;
