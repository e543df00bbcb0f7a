//! The JSON of the API, shared by the server and the client.
//!
//! A request is read strictly. A response may come from a later release, so it is read tolerantly: each code is an
//! [`Open`], each object keeps its [`UnknownFields`], and both are written out again unchanged.
//!
//! Only scalar values and the request itself are the domain's own types.

mod blocker;
mod blocker_group;
mod cause;
mod check;
mod codes;
mod drain;
mod drain_response;
mod event;
mod event_data;
mod facts;
mod health;
mod node;
mod plan;
mod pod;
mod problem;
mod progress;
mod query;
#[cfg(test)]
pub mod samples;
#[cfg(test)]
mod tests;
mod tokens;
mod tolerant;

pub use blocker::*;
pub use blocker_group::*;
pub use cause::*;
pub use check::*;
pub use codes::*;
pub use drain::*;
pub use drain_response::*;
pub use event::*;
pub use event_data::*;
pub use health::*;
pub use node::*;
pub use plan::*;
pub use pod::*;
pub use problem::*;
pub use progress::*;
pub use query::*;
use serde::{Deserialize, Serialize};
pub use tokens::*;
pub use tolerant::*;
use utoipa::ToSchema;

pub use crate::domain::{
    amount::{Amount, Percent},
    duration::Duration,
    names::{Actor, ClusterName, DrainId, Name, NodeName, PodRef, Uid, some_of},
    request::*,
    selector::SelectorText,
};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass this as `after` for the next page. Null on the last page.
    pub next: Option<String>,
}

/// The body of a command, which may be left out.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Justification {
    /// Why, for the history.
    pub reason: Option<String>,
}

/// The body of a node's release, which may be left out.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NodeReleaseRequest {
    /// Why, for the history.
    pub reason: Option<String>,
    /// For maintenance loops. A node that an earlier drain had left out of service stays cordoned, and returns to that
    /// drain.
    pub as_found: bool,
}

/// The body of a pause, which may be left out.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PauseRequest {
    /// Why, for the history.
    pub reason: Option<String>,
    /// Why, for programs. It is recorded in the event `pause_requested`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<PauseCause>,
}

/// The body of a resume, which may be left out.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ResumeRequest {
    /// Why, for the history.
    pub reason: Option<String>,
    /// Lifts only a pause with this cause. Any other pause stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<PauseCause>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Health {
    pub version: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Rebuilt {
    pub drains: usize,
}
