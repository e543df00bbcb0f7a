//! Ebbtide from outside: its binary, called over REST, on a real control plane and a real Postgres.
//!
//! Each test has its own namespace, nodes, database and server. Verdicts come from the API server's audit log and from
//! what the stand-in kubelets saw. `./dev test` installs the tools; after that, `cargo test --test e2e` will do.

mod api;
mod cli;
mod dashboard;
mod fleets;
mod nodes;
mod operating;
mod pods;
mod recovery;
mod security;
mod support;
