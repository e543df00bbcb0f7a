//! The public JSON types, shared by the server and the client.

mod problem;
mod query;
mod tokens;

pub use problem::*;
pub use query::*;
use serde::{Deserialize, Serialize};
pub use tokens::*;
use utoipa::ToSchema;

pub use crate::domain::{
    access::{Identity, Role, TokenView},
    amount::{Amount, Percent},
    blocker::{Blocker, BlockerCode},
    drain::{DesiredState, DrainState, NodePhase, PodState, Progress},
    dry_run::{BudgetVerdict, Downtime, Fit, Method, Plan, PlannedPod},
    duration::Duration,
    names::{Actor, ClusterName, DrainId, Name, NodeName, PodRef, Uid, some_of},
    request::*,
    rules::{PodReason, validation::RefusedPod},
    selector::SelectorText,
    view::*,
};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `after` for the next page. Null on the last one.
    pub next: Option<String>,
}

/// The body of a command, which may be left out.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Justification {
    /// Why, for the history.
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub version: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Rebuilt {
    pub drains: usize,
}
