//! The server's settings that affect planning.

use crate::names::{InstallationId, Name};

#[derive(Clone, Debug)]
pub struct Policy {
    pub installation: InstallationId,
    /// The names of `emptyDir` volumes that hold nothing worth keeping.
    pub scratch_volumes: Vec<Name>,
    /// The most placeholders in one cluster.
    pub most_placeholders: usize,
    /// The most nodes being drained in one cluster, across all drains.
    pub most_draining: usize,
}

impl Default for Policy {
    fn default() -> Self {
        let istio = ["istio-envoy", "istio-data", "workload-socket", "credential-socket", "workload-certs"];
        Self {
            installation: InstallationId::default(),
            scratch_volumes: istio.map(Name::from).into(),
            most_placeholders: 500,
            most_draining: 50,
        }
    }
}
