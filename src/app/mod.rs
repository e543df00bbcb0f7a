//! Settings, telemetry and wiring.

mod command;
mod config;
mod private_postgres;
mod serve;
mod settings;
mod startup;
mod state_folder;
mod telemetry;
mod tls;

pub use command::run;
pub use serve::serve;
pub use settings::Settings;
