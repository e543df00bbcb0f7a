//! Who may do what.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::names::{Actor, ClusterName, Name};

/// Each role may do all that the one before it may.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// Reads, and plans.
    Viewer,
    /// Starts and steers drains.
    Operator,
    /// Goes past budgets, takes nodes over, and manages tokens.
    Admin,
}

/// Who a token stands for, and what it allows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub actor: Actor,
    pub role: Role,
    /// Null for all clusters.
    pub clusters: Option<Vec<ClusterName>>,
}

impl Identity {
    /// The clusters to list: the one that was asked for or else all, as far as the token reaches.
    pub fn narrow(&self, asked: Option<ClusterName>) -> Option<Vec<ClusterName>> {
        match asked {
            Some(cluster) => Some(Some(cluster).filter(|cluster| self.reaches(cluster)).into_iter().collect()),
            None => self.clusters.clone(),
        }
    }

    pub fn reaches(&self, cluster: &ClusterName) -> bool {
        self.clusters.as_ref().is_none_or(|clusters| clusters.contains(cluster))
    }
}

/// A named API token, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TokenView {
    pub name: Name,
    pub role: Role,
    /// Null for all clusters.
    pub clusters: Option<Vec<ClusterName>>,
    pub created_by: Actor,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_by: Option<Actor>,
    pub revoked_at: Option<Timestamp>,
}

impl TokenView {
    pub fn identity(self) -> Identity {
        Identity { actor: format!("token:{}", self.name).into(), role: self.role, clusters: self.clusters }
    }
}
