//! Ebbtide from outside: its binary, called over REST, on a real control plane and a real Postgres.
//!
//! Each test has its own namespace, nodes, database and server. Verdicts come from the API server's audit log and from
//! what the stand-in kubelets saw. `./dev test` installs the tools; after that, `cargo test --test e2e` will do.

mod access;
mod audit_feed;
mod budgets;
mod capacity;
mod chart;
mod cli;
mod cli_access;
mod cli_audit;
mod cli_exec;
mod cli_mishaps;
mod cli_requests;
mod cli_steering;
mod clusters;
mod conflicts;
mod connections;
mod dashboard;
mod dashboard_selectors;
mod database;
mod evictions;
mod faults;
mod fleets;
mod hand_back;
mod held_nodes;
mod history;
mod keep_serving;
mod limits;
mod lists;
mod local_server;
mod many_nodes;
mod marks;
mod node_events;
mod oidc;
mod outages;
mod phases;
mod plans;
mod pod_rules;
mod reads;
mod rebuild;
mod replace_first;
mod replicas;
mod requests;
mod restarts;
mod rolling;
mod safe_endings;
mod settings;
mod stage;
mod steering;
mod telemetry;
mod timeouts;
mod tls;
mod webhooks;
