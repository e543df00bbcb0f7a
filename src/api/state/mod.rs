//! What the requests of one replica share.

mod api;
mod gauges;
pub mod limits;
pub mod tail;

pub use api::Api;
pub use limits::Limits;
