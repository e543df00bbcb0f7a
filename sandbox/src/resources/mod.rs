//! What a test adds to a cluster. Start with [`TestNamespace`].

mod app;
mod audit;
mod autoscaler;
pub mod chart;
mod namespace;
mod node;
mod service_account;
mod webhook;

pub use app::App;
pub use audit::AuditEntry;
pub use autoscaler::Autoscaler;
pub use namespace::TestNamespace;
pub use node::Node;
pub use service_account::ServiceAccount;
pub use webhook::{Admission, Webhook};
