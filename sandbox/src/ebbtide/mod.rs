//! Ebbtide as its users see it: the binary and its REST API.

mod drain;
mod server;

pub use drain::Drain;
pub use server::Server;
