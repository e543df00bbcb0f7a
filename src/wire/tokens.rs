//! Callers and their tokens.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    codes::Role,
    tolerant::{Open, UnknownFields},
};
use crate::domain::{
    access,
    duration::Duration,
    names::{Actor, ClusterName, Name},
};

/// Who a token belongs to, and what it allows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    pub actor: Actor,
    #[schema(value_type = Role)]
    pub role: Open<Role>,
    /// Null for all clusters.
    pub clusters: Option<Vec<ClusterName>>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

impl From<access::Identity> for Identity {
    fn from(access::Identity { actor, role, clusters }: access::Identity) -> Self {
        Self { actor, role: role.into(), clusters, unknown: UnknownFields::default() }
    }
}

/// A named API token, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TokenView {
    pub name: Name,
    #[schema(value_type = Role)]
    pub role: Open<Role>,
    /// Null for all clusters.
    pub clusters: Option<Vec<ClusterName>>,
    pub created_by: Actor,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_by: Option<Actor>,
    pub revoked_at: Option<Timestamp>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

impl TokenView {
    /// `None` if the role is unknown. Such a token allows nothing.
    pub fn identity(self) -> Option<access::Identity> {
        let actor = format!("token:{}", self.name).into();
        Some(access::Identity { actor, role: self.role.known_as()?, clusters: self.clusters })
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    /// The token appears in the history as `token:NAME`.
    pub name: Name,
    pub role: Role,
    /// Limits the token to these clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Vec<ClusterName>>,
    /// If this is left out, the token lasts until it is revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_in: Option<Duration>,
}

// No `Debug`, so that the secret cannot reach a log.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub token: TokenView,
    pub secret: String,
}
