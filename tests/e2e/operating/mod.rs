//! Installing, configuring and monitoring the server.

mod chart;
mod clusters;
mod installations;
mod local_server;
mod rights;
mod settings;
mod telemetry;
mod webhooks;
