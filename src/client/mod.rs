//! A typed client of the REST API. It retries the calls that are safe to repeat while the server is unavailable.

mod calls;
mod connection;
mod error;
mod events;
pub mod local;
mod token;

pub use calls::DrainCommand;
pub use connection::{Client, Contact};
pub use error::Error;
pub use reqwest::Url;
pub use token::Token;
