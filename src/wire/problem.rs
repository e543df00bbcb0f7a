//! The body of an error.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{pod::RefusedPod, tolerant::Open};
use crate::domain::names::{DrainId, NodeName};

/// An error, as RFC 9457 describes it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    #[schema(value_type = ProblemCode)]
    pub code: Open<ProblemCode>,
    pub detail: String,
    /// The field, parameter or header at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The drain that holds the nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain: Option<DrainId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pods: Vec<RefusedPod>,
}

/// Stable, for programs to act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProblemCode {
    MalformedJson,
    Unauthorized,
    Forbidden,
    NotFound,
    NameTaken,
    MethodNotAllowed,
    NodeHeld,
    WrongState,
    BodyTooLarge,
    InvalidField,
    UnknownNode,
    PodsRefused,
    WouldEmptyCluster,
    WouldStrandDatabase,
    IdempotencyKeyReused,
    SearchTooSlow,
    TooManyRequests,
    Internal,
    ClusterUnreachable,
    StoreUnavailable,
    IssuerUnreachable,
}

impl ProblemCode {
    fn status_and_title(self) -> (u16, &'static str) {
        match self {
            Self::MalformedJson => (400, "The body is not JSON"),
            Self::Unauthorized => (401, "A valid bearer token is needed"),
            Self::Forbidden => (403, "The token does not allow this"),
            Self::NameTaken => (409, "The name is taken"),
            Self::IssuerUnreachable => (503, "The token's issuer is out of reach"),
            Self::NotFound => (404, "Not found"),
            Self::MethodNotAllowed => (405, "Method not allowed"),
            Self::NodeHeld => (409, "A node belongs to another drain"),
            Self::WrongState => (409, "Not possible in this state"),
            Self::BodyTooLarge => (413, "The body is too large"),
            Self::InvalidField => (422, "A field is wrong"),
            Self::UnknownNode => (422, "No such node"),
            Self::PodsRefused => (422, "Some pods need a decision"),
            Self::WouldEmptyCluster => (422, "No schedulable node would be left"),
            Self::WouldStrandDatabase => (422, "Ebbtide's own Postgres could not start again"),
            Self::IdempotencyKeyReused => (422, "The idempotency key came with another request"),
            Self::SearchTooSlow => (422, "The search takes too long"),
            Self::TooManyRequests => (429, "A limit is reached"),
            Self::Internal => (500, "Internal error"),
            Self::ClusterUnreachable => (503, "The cluster is out of reach"),
            Self::StoreUnavailable => (503, "Postgres is unavailable"),
        }
    }
}

impl Problem {
    pub fn new(code: ProblemCode, detail: impl ToString) -> Self {
        let (status, title) = code.status_and_title();
        Self {
            kind: format!("urn:ebbtide:problem:{code}"),
            title: title.into(),
            status,
            code: code.into(),
            detail: detail.to_string(),
            field: None,
            drain: None,
            nodes: Vec::new(),
            pods: Vec::new(),
        }
    }
}
