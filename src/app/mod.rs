//! Settings, telemetry and wiring.

mod serve;
mod settings;
mod telemetry;

pub use serve::serve;
pub use settings::Settings;
