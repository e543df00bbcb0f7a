//! A Kubernetes cluster on loopback: the real control plane, and stand-in kubelets.

mod control_plane;
pub mod kubelets;
mod pod_history;

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::Result;
use nix::sys::signal::Signal;
use serde_json::json;

pub use self::{control_plane::AUDITED_NAMESPACE, pod_history::PodRecord};
use self::{
    control_plane::{ControlPlane, Environment},
    kubelets::Kubelets,
};
use crate::net::Client;

/// A real control plane whose nodes are run by stand-in kubelets.
pub struct Cluster {
    pub(crate) kubelets: Kubelets,
    control_plane: ControlPlane,
}

impl Cluster {
    pub fn start() -> Result<Arc<Self>> {
        let control_plane = ControlPlane::start()?;
        let api = &control_plane.admin;
        api.post("/api/v1/namespaces", &json!({"metadata": {"name": AUDITED_NAMESPACE}})).ok();
        control_plane.wait_for_controllers()?;
        Ok(Arc::new(Self { kubelets: Kubelets::start(api.clone()), control_plane }))
    }

    /// The Kubernetes API, as its administrator. These requests are not in the audit log.
    pub fn api(&self) -> &Client {
        &self.control_plane.admin
    }

    pub fn address(&self) -> SocketAddr {
        self.environment().address()
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.environment().admin_kubeconfig()
    }

    /// The API server's certificate and its authority, as PEM.
    pub fn certificate(&self) -> PathBuf {
        self.environment().certificate()
    }

    /// The key that signs service accounts' tokens, as PEM.
    pub fn signing_key(&self) -> PathBuf {
        self.environment().signing_key()
    }

    /// The id of the API server's process, while it runs.
    pub fn api_server_id(&self) -> Option<u32> {
        self.control_plane.api_server_id()
    }

    pub fn kill_api_server(&self) {
        self.control_plane.kill_api_server();
    }

    pub fn restart_api_server(&self) -> Result<()> {
        self.control_plane.restart_api_server()
    }

    /// Freezes the controller manager with SIGSTOP, so that it updates no object's status.
    pub fn freeze_controllers(&self) {
        self.control_plane.signal_controllers(Signal::SIGSTOP);
    }

    pub fn thaw_controllers(&self) {
        self.control_plane.signal_controllers(Signal::SIGCONT);
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.control_plane.environment
    }
}
