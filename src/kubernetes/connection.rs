//! Finds the credentials for a cluster, and holds its client.

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use tokio::sync::Semaphore;

use super::{call_result::describe, clock::ClusterClock, placeholder::PlaceholderSettings};

#[derive(Clone)]
pub struct Kubernetes {
    pub(super) client: Client,
    pub(super) clock: Arc<ClusterClock>,
    pub(super) placeholders: PlaceholderSettings,
    /// From the last full list of nodes.
    pub(super) node_count: Arc<AtomicUsize>,
    /// Allows one scan of all pods at a time. See `node_pods`.
    pub(super) scan_permit: Arc<Semaphore>,
}

/// If neither field is set, the order is: `KUBECONFIG`, `~/.kube/config`, the pod's service account.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(String);

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        Self(match error {
            // The parser quotes the file, and the file holds credentials.
            KubeconfigError::Parse(_) => "the kubeconfig is not valid YAML, or not a kubeconfig".into(),
            other => format!("the kubeconfig cannot be used: {other}"),
        })
    }
}

impl Kubernetes {
    /// Reads the credentials, but makes no request: a cluster that is down must not keep the server from starting.
    pub async fn connect(access: &Access, placeholders: PlaceholderSettings) -> Result<Self, ConnectError> {
        let mut config = config(access).await?;
        // By default kube retries a refused eviction for minutes. The eviction could then happen after a cancel.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(5));
        let client = Client::try_from(config).map_err(|error| ConnectError(describe(&error)))?;
        Ok(Self {
            client,
            clock: Arc::default(),
            placeholders,
            node_count: Arc::default(),
            scan_permit: Arc::new(Semaphore::new(1)),
        })
    }
}

async fn config(access: &Access) -> Result<Config, ConnectError> {
    let found = match &access.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    };
    let none_named = access.kubeconfig.is_none()
        && access.context.is_none()
        && std::env::var_os("KUBECONFIG").is_none_or(|paths| paths.is_empty());
    match found {
        Err(missing @ (KubeconfigError::FindPath | KubeconfigError::ReadConfig(..))) if none_named => {
            Config::incluster()
                .map_err(|_| ConnectError(format!("no cluster is configured: set KUBECONFIG ({missing})")))
        }
        found => {
            let options = KubeConfigOptions { context: access.context.clone(), ..KubeConfigOptions::default() };
            Ok(Config::from_custom_kubeconfig(found?, &options).await?)
        }
    }
}
