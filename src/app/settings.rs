//! The server's settings. Each is a flag and an environment variable.

use std::{
    env,
    num::{NonZeroU32, NonZeroUsize},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};

use super::telemetry::LogFormat;
use crate::{
    client::local::DEFAULT_ADDRESS,
    domain::{
        names::{InstallationId, Name},
        reconcile::Policy,
    },
    kubernetes::PlaceholderSettings,
};

const MIN_TOKEN_LENGTH: usize = 16;

// No `Debug`: two of these are secrets.
#[derive(Clone, clap::Args)]
pub struct Settings {
    /// The address to listen on
    #[arg(long, env = "EBBTIDE_LISTEN", default_value = DEFAULT_ADDRESS)]
    pub listen: String,

    /// A PEM file with the certificate chain, to serve HTTPS
    #[arg(long, env = "EBBTIDE_TLS_CERT")]
    pub tls_cert: Option<PathBuf>,

    /// A PEM file with the certificate's private key
    #[arg(long, env = "EBBTIDE_TLS_KEY")]
    pub tls_key: Option<PathBuf>,

    /// The Postgres database [default: a private one, in the state folder]
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    pub database_url: Option<String>,

    /// The admin's bearer token [default: a random one, in the state folder]
    #[arg(long, env = "EBBTIDE_ADMIN_TOKEN", hide_env_values = true)]
    pub admin_token: Option<String>,

    /// How log lines are written
    #[arg(long, env = "EBBTIDE_LOG_FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,

    /// The state folder [default: ~/.local/state/ebbtide; for root, /var/lib/ebbtide]
    #[arg(long, env = "EBBTIDE_STATE_DIR")]
    pub state_dir: Option<PathBuf>,

    /// A YAML file with clusters, OIDC issuers and webhooks
    #[arg(long, env = "EBBTIDE_CONFIG")]
    pub config: Option<PathBuf>,

    /// The cluster's name, which is permanently bound to the first cluster that it is used for
    #[arg(long, env = "EBBTIDE_CLUSTER_NAME", default_value = "default")]
    pub cluster_name: String,

    /// The names of emptyDir volumes that hold nothing worth keeping [default: Istio's]
    #[arg(long, env = "EBBTIDE_SCRATCH_VOLUMES", value_delimiter = ',')]
    pub scratch_volumes: Option<Vec<String>>,

    /// The most nodes being drained in one cluster, across all drains
    #[arg(long, env = "EBBTIDE_MAX_DRAINING_NODES", default_value = "50")]
    pub max_draining_nodes: NonZeroUsize,

    /// The most requests that one caller may make of one replica in a second
    #[arg(long, env = "EBBTIDE_MAX_REQUESTS_PER_SECOND", default_value = "5000")]
    pub max_requests_per_second: NonZeroU32,

    /// The most event streams and waits that one replica keeps open
    #[arg(long, env = "EBBTIDE_MAX_STREAMS", default_value = "5000")]
    pub max_streams: usize,

    /// The namespace of placeholder pods
    #[arg(long, env = "EBBTIDE_PLACEHOLDER_NAMESPACE", default_value = "ebbtide")]
    pub placeholder_namespace: String,

    /// The PriorityClass of placeholder pods
    #[arg(long, env = "EBBTIDE_PLACEHOLDER_PRIORITY_CLASS", default_value = "ebbtide-placeholder")]
    pub placeholder_priority_class: String,

    /// The image of placeholder pods
    #[arg(long, env = "EBBTIDE_PLACEHOLDER_IMAGE", default_value = "registry.k8s.io/pause:3.10")]
    pub placeholder_image: String,

    /// The most placeholder pods in one cluster
    #[arg(long, env = "EBBTIDE_MAX_PLACEHOLDERS", default_value_t = Policy::default().most_placeholders)]
    pub max_placeholders: usize,
}

impl Settings {
    /// Checks what the parser cannot check, or could not refuse without quoting a secret.
    pub fn check(&self) -> Result<()> {
        if let Some(token) = &self.admin_token {
            check_token(token.trim()).context("EBBTIDE_ADMIN_TOKEN cannot be used")?;
        }
        match &self.database_url {
            Some(url) => ensure!(
                matches!(url.trim().split_once("://"), Some(("postgres" | "postgresql", _))),
                "DATABASE_URL does not start with postgres://"
            ),
            None => ensure!(
                env::var_os("KUBERNETES_SERVICE_HOST").is_none_or(|host| host.is_empty()),
                "set DATABASE_URL: inside a pod, a private Postgres would lose the history with the pod"
            ),
        }
        ensure!(self.tls_cert.is_some() == self.tls_key.is_some(), "set both EBBTIDE_TLS_CERT and EBBTIDE_TLS_KEY");
        ensure!(!self.cluster_name.trim().is_empty(), "EBBTIDE_CLUSTER_NAME is blank");
        Ok(())
    }

    pub fn placeholders(&self) -> PlaceholderSettings {
        PlaceholderSettings {
            namespace: self.placeholder_namespace.trim().into(),
            priority_class: self.placeholder_priority_class.trim().into(),
            image: self.placeholder_image.trim().into(),
        }
    }

    pub fn policy(&self, installation: InstallationId) -> Policy {
        let mut policy = Policy {
            installation,
            most_placeholders: self.max_placeholders,
            most_draining: self.max_draining_nodes.get(),
            ..Policy::default()
        };
        if let Some(names) = &self.scratch_volumes {
            policy.scratch_volumes = names.iter().map(|name| Name::from(name.trim())).collect();
        }
        policy
    }
}

pub(super) fn check_token(token: &str) -> Result<()> {
    ensure!(token.len() >= MIN_TOKEN_LENGTH, "it has fewer than {MIN_TOKEN_LENGTH} characters");
    ensure!(token.chars().all(|letter| letter.is_ascii_graphic()), "it has a space, or a character outside ASCII");
    Ok(())
}
