//! The server's settings. Each is a flag and an environment variable.

use crate::domain::{names::Name, planner::Policy};

// No `Debug`: two of these are secrets.
#[derive(Clone, clap::Args)]
pub struct Settings {
    /// The address to listen on
    #[arg(long, env = "EBBTIDE_LISTEN", default_value = "127.0.0.1:8080")]
    pub listen: String,

    /// The Postgres database
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    pub database_url: String,

    /// The admin's bearer token
    #[arg(long, env = "EBBTIDE_ADMIN_TOKEN", hide_env_values = true)]
    pub admin_token: String,

    /// The cluster's name, which is bound for good to the cluster that it first leads to
    #[arg(long, env = "EBBTIDE_CLUSTER_NAME", default_value = "default")]
    pub cluster_name: String,

    /// The names of emptyDir volumes that hold nothing worth keeping [default: Istio's]
    #[arg(long, env = "EBBTIDE_SCRATCH_VOLUMES", value_delimiter = ',')]
    pub scratch_volumes: Option<Vec<String>>,
}

impl Settings {
    pub fn policy(&self) -> Policy {
        let mut policy = Policy::default();
        if let Some(names) = &self.scratch_volumes {
            policy.scratch_volumes = names.iter().map(|name| Name::from(name.trim())).collect();
        }
        policy
    }
}
