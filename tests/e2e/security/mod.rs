//! Who may call, and how they prove it.

mod access;
mod oidc;
mod tls;
