//! Whether a drain's nodes can be switched off now.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    codes::DesiredState,
    tolerant::{Open, UnknownFields},
};
use crate::domain::{
    names::{DrainId, NodeName, PodRef},
    switch_off::Hazard,
};

/// A pool that is back in service can have 100,000 pods.
const PODS_SHOWN: usize = 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CheckQuery {
    /// Checks only this node, as before its maintenance. A released node then fails in a rolling drain too.
    pub node: Option<NodeName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Check {
    /// Whether `failures` is empty.
    pub passed: bool,
    /// When the reads began.
    pub checked_at: Timestamp,
    /// The drain's `wish`, so that a maintenance loop starts no work after a pause or a cancel.
    #[schema(value_type = DesiredState)]
    pub wish: Open<DesiredState>,
    /// One for each node that cannot be switched off.
    pub failures: Vec<CheckFailure>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckFailure {
    pub node: NodeName,
    #[schema(value_type = CheckCode)]
    pub code: Open<CheckCode>,
    pub message: String,
    pub remedy: String,
    /// With `pods_on_node` and `joined_pool`, the first 20 of those pods.
    pub pods: Vec<PodRef>,
    /// How many such pods there are in all.
    pub pod_count: usize,
    #[serde(flatten)]
    #[schema(ignore)]
    pub unknown: UnknownFields,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckCode {
    NotDrained,
    Released,
    Uncordoned,
    RegisteredAgain,
    PodsOnNode,
    JoinedPool,
}

impl CheckFailure {
    /// `holder` is the drain, if it is active and still holds the node.
    pub fn of(node: &NodeName, hazard: &Hazard, holder: Option<DrainId>) -> Self {
        let (code, pods) = match hazard {
            Hazard::NotDrained(_) => (CheckCode::NotDrained, &[][..]),
            Hazard::Released => (CheckCode::Released, &[][..]),
            Hazard::Uncordoned => (CheckCode::Uncordoned, &[][..]),
            Hazard::RegisteredAgain => (CheckCode::RegisteredAgain, &[][..]),
            Hazard::PodsOnNode(pods) => (CheckCode::PodsOnNode, &pods[..]),
            Hazard::JoinedPool(pods) => (CheckCode::JoinedPool, &pods[..]),
        };
        Self {
            node: node.clone(),
            code: code.into(),
            message: hazard.message(node),
            remedy: hazard.remedy(node, holder),
            pods: pods.iter().take(PODS_SHOWN).cloned().collect(),
            pod_count: pods.len(),
            unknown: UnknownFields::default(),
        }
    }
}
