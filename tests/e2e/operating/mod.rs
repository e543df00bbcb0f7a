//! Installing, configuring and monitoring the server.

mod chart;
mod clusters;
mod local_server;
mod settings;
mod telemetry;
mod webhooks;
