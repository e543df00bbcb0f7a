use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ClusterName, Duration, Name, Role, TokenView};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    /// It appears in the history as `token:NAME`.
    pub name: Name,
    pub role: Role,
    /// Limits it to these clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Vec<ClusterName>>,
    /// Without it, the token lasts until it is revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_in: Option<Duration>,
}

// No `Debug`, for its secret.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub token: TokenView,
    pub secret: String,
}
