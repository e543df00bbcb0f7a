//! Who is calling, and which role each call needs.

mod authenticator;
mod caller;
mod oidc;
mod rules;

pub use authenticator::{AdminToken, Authenticator, TOKEN_PREFIX, digest};
pub use caller::Caller;
pub use oidc::{Issuer, IssuerConfig};
pub use rules::{Need, need};
