//! The REST API. Each module imports only from those above it in this list:
//!
//! - `http`: bodies, queries, pages and errors.
//! - `auth`: who is calling, and which role each call needs.
//! - `state`: what the requests of one replica share.
//! - `middleware`: what happens to every request.
//! - `live`: answers that stay open: event streams and `?wait`.
//! - `handlers`: one function for each call.
//! - `routes`, then `openapi`: the list of the handlers, for the router and for the document.

mod auth;
mod handlers;
mod http;
mod live;
mod middleware;
mod openapi;
mod routes;
mod state;

pub use auth::{AdminToken, Authenticator, Issuer, IssuerConfig};
pub use middleware::{finish_on_disconnect, observe};
pub use openapi::document;
pub use routes::configure;
pub use state::{Api, Limits};
